"""Columns of names: the labels in the target, the clusters, and categories among the features."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import compress
from typing import NamedTuple

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.tables.cell_numbers import ERROR_VALUE, OTHER_MARK, is_missing, number_in
from sslmc_cli.tables.columns import Column, NamedColumns
from sslmc_cli.tables.options import ReadOptions

MAX_CLASSES = 500
MOST_SPELLINGS = 10_000  # far more than there can be classes

MAX_CATEGORIES = 100  # values of a text column that is a feature
MAX_DECLARED = 2000  # the same, where the file's header lists the values
# The letters that a word needs before two exchanged letters, or one wrong one, count as a typo.
SHORTEST_WITH_SWAP, SHORTEST_WITH_WRONG_LETTER = 3, 4
_NUMBER = re.compile(r"[-+]?[0-9]{1,30}([.,][0-9]{1,30})?([eE][-+]?[0-9]{1,2})?")


OFTEN_CLASSES = ("none", "-1", "-")  # marks for no label that are often a class instead


def is_unlabelled(cell: str) -> bool:
    """Tell whether a cell of the target marks a row without a label: a gap, or -1."""
    return cell == "-1" or is_missing(cell)


def _factorise(cells: Iterable[str]) -> tuple[list[str], Array]:
    """Return the different cells in order of appearance, and each row's index among them."""
    index_of: dict[str, int] = {}
    codes = np.fromiter((index_of.setdefault(cell, len(index_of)) for cell in cells), np.int32)
    return list(index_of), codes


def spelling(text: str) -> str:
    """Normalise the differences in a text that cannot be seen: Unicode form and spacing."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(text: str) -> str:
    """Return a key that is equal for words that differ only in case, punctuation or Unicode form.

    What carries meaning stays: the signs in A+, A- and C#, and the marks in 1.5 and 1-2.
    """
    text = unicodedata.normalize("NFKC", text).casefold().replace("−", "-")
    text = "".join(
        "-" if unicodedata.category(character) == "Pd" else character for character in text
    )
    meaningful = {match.start() for match in re.finditer(r"^-|-$|[#%]|(?<=\d)\W(?=\d)|^\.\d", text)}
    kept = (
        character
        for position, character in enumerate(text)
        if position in meaningful
        or not unicodedata.category(character).startswith(("P", "Z", "Cf"))
    )
    return "".join(kept) or text


def _numeric_value(label: str, decimal: str) -> Decimal | None:
    """Return a label's exact number, or None for a word or a possible thousands mark (1,000)."""
    label = label.replace("−", "-")
    may_be_thousands = re.fullmatch(rf"\+?[1-9]\d{{0,2}}\{OTHER_MARK[decimal]}\d{{3}}", label)
    if may_be_thousands or not _NUMBER.fullmatch(label):
        return None
    return Decimal(label.replace(",", "."))


def canonical_labels(
    typed: Collection[str], classes: Sequence[str], decimal: str
) -> dict[str, str]:
    """Map each typed label to the name that it stands for, so that 1.0, 1.00 and 1e+00 are 1.

    Programs write whole labels so in a column of floats. A number that equals one of the classes
    gets that class's spelling.
    """
    values = {label: _numeric_value(label, decimal) for label in (*typed, *classes)}
    all_whole = all(value == int(value) for value in values.values() if value is not None)
    class_values = Counter(values[name] for name in classes)
    by_value = {values[name]: name for name in classes if class_values[values[name]] == 1}

    def meaning(label: str) -> str:
        """Return the name that one typed label stands for."""
        value = values[label]
        if value is None or label in classes:
            return label
        if value in by_value:
            return by_value[value]
        is_code = label.isdigit()  # 007 keeps its zeros
        return str(int(value)) if value == -1 or (all_whole and not is_code) else label

    return {label: meaning(label) for label in typed}


def _refuse_unlisted_or_similar(
    first_seen: dict[str, str], decimal: str, read_options: ReadOptions
) -> None:
    """Refuse a label that is not a listed class, or that is another label spelt differently.

    first_seen says where each label first stands, as "on line 7".
    """
    option = read_options.option("classes")
    by_folded: dict[object, str] = {}
    listed_classes = list(map(spelling, read_options.classes))
    for label, where in first_seen.items():
        value = _numeric_value(label, decimal)
        other = by_folded.setdefault(folded(label) if value is None else value, label)
        if other != label and label not in listed_classes:
            if other.casefold() == label.casefold():
                difference = "letter case"
            else:
                difference = "punctuation or Unicode form" if value is None else "their zeros"
            raise InputError(
                f"the labels {quoted(other)} {first_seen[other]} and {quoted(label)} {where} "
                f"differ only in {difference}; make them the same, or list both in {option}"
            )
        if listed_classes and label not in listed_classes:
            advice = suggest(label, listed_classes)
            if "," in label and not read_options.in_config:
                advice = f"a comma ends a name, unless it is quoted, as in --classes '\"{label}\"'"
            ending = "" if advice.endswith("?") else "."
            raise InputError(
                f"the label {quoted(label)} {where} is not in {option}; {advice}{ending} "
                "If it stands for no label, leave the cell blank, or give "
                + read_options.written("missing", label)
            )


def _common_prefix_length(first: str, second: str) -> int:
    differences = (
        position for position, (a, b) in enumerate(zip(first, second, strict=False)) if a != b
    )
    return next(differences, min(len(first), len(second)))


def _is_typo(first: str, second: str) -> bool:
    """Tell whether two names differ by one letter added, lost or changed, or by two exchanged.

    Short words and Roman numerals do not count, since different classes are often named so.
    """
    start = _common_prefix_length(first, second)
    end = _common_prefix_length(first[start:][::-1], second[start:][::-1])
    differences = [name[start : len(name) - end] for name in (first, second)]
    longer = max(first, second, key=len)
    word = re.split(r"[\W\d_]", longer[:start])[-1] + re.split(r"[\W\d_]", longer[start:])[0]
    if not "".join(differences).isalpha() or re.fullmatch("[IVX]+", word):
        return False
    if len(differences[0]) == 2 and differences[0] == differences[1][::-1]:
        return len(word) >= SHORTEST_WITH_SWAP
    return max(map(len, differences)) == 1 and len(word) >= SHORTEST_WITH_WRONG_LETTER


def _refuse_typos(
    counts: Counter[str], first_seen: dict[str, str], read_options: ReadOptions
) -> None:
    """Refuse a label that occurs only once and looks like a typo of another label."""
    names = [name for name, _ in counts.most_common(MAX_CLASSES)]
    for rank, label in enumerate(names):
        others = names[:rank] if counts[label] == 1 else []
        if close := next((other for other in others if _is_typo(label, other)), None):
            raise InputError(
                f"is {quoted(label)} {first_seen[label]} a typo for {quoted(close)} "
                f"{first_seen[close]}, or a class with one label? "
                f"Correct it, or list all the classes in {read_options.option('classes')}"
            )


def _refuse_unclear_blanks(
    blanks: Counter[str], where: Callable[[str], str], options: ReadOptions
) -> None:
    """Ask whether a word that seems to mean no label, such as NA or None, is a class.

    blanks counts the rows of each such word. A column may have only one. In a config, whose rows
    mostly have a class, it must not be a word that often names a class.
    """
    words = [word for word, _ in blanks.most_common() if not ERROR_VALUE.fullmatch(word)]
    unclear = [word for word in words if options.in_config and word.lower() in OFTEN_CLASSES]
    if len(words) > 1:
        unclear += filter(None, reversed(words))
    if unclear:
        word = unclear[0]
        raise InputError(
            f"is {quoted(word)} a class, or no label, as {where(word)}? If it is a class, list all "
            f"the classes in {options.option('classes')}; if not, "
            f"give {options.written('missing', word)}"
        )


def read_labels(
    cells: Iterable[str],
    where: Callable[[int], str],
    decimal: str,
    read_options: ReadOptions,
    sheet: NamedColumns,
    declared: Collection[str] = (),
) -> tuple[Array, list[str]]:
    """Return each cell's label or None, and the classes: those listed, or else those seen.

    where(n) says where the nth cell stands, as "on line 7". declared holds the classes that the
    file itself lists. Likely typos and unclear marks for no label are refused.
    """
    distinct, codes = _factorise(cells)
    if len(distinct) > MOST_SPELLINGS:
        raise InputError(
            f"{read_options.option('target')}: its {len(distinct):,} different values are too many "
            "for classes"
        )
    _, first_rows, counts = np.unique(codes, return_index=True, return_counts=True)
    listed_classes, typed = list(map(spelling, read_options.classes)), list(map(spelling, distinct))
    option, known_classes = (
        read_options.option("classes"),
        {*listed_classes, *map(spelling, declared)},
    )
    first_seen = dict.fromkeys(listed_classes, f"in {option}")
    canonical = canonical_labels(typed, list(known_classes), decimal)
    # A number such as 9 may mark a gap in the features and still be a class.
    gaps = {
        entry
        for entry in read_options.missing
        if (number_in(entry) or 0) < 0 or number_in(entry) is None
    }
    gaps -= set(listed_classes)
    names = ["" if {label, canonical[label]} & gaps else canonical[label] for label in typed]
    blanks, labelled = Counter[str](), Counter[str]()
    for label, first_row, count in zip(names, first_rows, counts, strict=True):
        if is_unlabelled(label) and label not in known_classes:
            blanks[label] += count
        else:
            labelled[label] += count
            first_seen.setdefault(label, where(first_row))
    if len(first_seen) > MAX_CLASSES and not read_options.in_config:
        raise InputError(f"--target: {len(first_seen):,} classes are more than {MAX_CLASSES}")
    if read_options.in_config and not listed_classes and len(labelled) == len(blanks) == 1:
        (word,) = blanks
        if word.lower() in OFTEN_CLASSES:  # as −1 beside 1: a config needs two classes
            first_seen[word], labelled[word] = (
                where(first_rows[names.index(word)]),
                blanks.pop(word),
            )
    if not listed_classes:
        _refuse_unclear_blanks(
            blanks, lambda word: where(first_rows[names.index(word)]), read_options
        )
    if listed_classes or not declared:
        _refuse_unlisted_or_similar(first_seen, decimal, read_options)
    if not known_classes:
        _refuse_typos(labelled, first_seen, read_options)
    sheet.note(f"taken as no label, since not in {option}", list(filter(None, blanks)))
    respelt = [f"{label} as {name}" for label, name in canonical.items() if label != name]
    sheet.note("labels read as numbers", respelt)
    labels = np.array([None if label in blanks else label for label in names], object)[codes]
    return labels, list(first_seen)


def is_gap(cell: str, real_values: Collection[str] = ()) -> bool:
    """Tell whether a cell of a text column is a missing value, and none of its real values."""
    if cell.lower() == "none":  # an answer, beside "some" and "much"
        return False
    return is_missing(cell) and cell not in real_values


def gap_words(column: Column) -> list[str]:
    """Return the words, such as NA, that are read as gaps in a text column."""
    words = () if column.declared else set(column) - {""}
    return sorted(word for word in words if is_gap(word, column.real_values))


def _as_value(word: str, read_options: ReadOptions) -> str:
    """Return the setting that makes a word for a gap a real value, as the user would type it."""
    return read_options.written("missing", ", ".join([*read_options.missing, f"not {word}"]))


def constant_reason(column: Column, read_options: ReadOptions) -> str:
    """Say that a text column is constant, and what to do if its word for a gap is a value."""
    if not (words := gap_words(column)):
        return "constant"
    setting = _as_value(words[0], read_options)
    return f"constant apart from {quoted(words[0])}, an empty cell unless you give {setting}"


def read_names(
    cells: Iterable[str],
    decimal: str | None = None,
    is_left_out: Callable[[str], bool] = lambda name: False,
    declared: Collection[str] = (),
    real_values: Collection[str] = (),
) -> tuple[list[str], Array]:
    """Return a text column's different names, sorted, and each cell's index among them.

    The index is −1 for a gap, and for a name that is left out. With a decimal mark, 1.0 is the name
    1. None of the real values is a gap.
    """
    distinct, codes = _factorise(cells)
    typed = list(map(spelling, distinct))
    if decimal and not declared:
        canonical = canonical_labels(typed, [], decimal)
        typed = [canonical[name] for name in typed]
    kept = (name for name in typed if name and not is_left_out(name))
    names = sorted({name for name in kept if declared or not is_gap(name, real_values)})
    index_of = {name: index for index, name in enumerate(names)}
    return names, np.array([index_of.get(name, -1) for name in typed], np.int32)[codes]


def refuse_similar_clusters(
    names: Sequence[str], codes: Array, where: Callable[[int], str]
) -> None:
    """Refuse two names of clusters that differ only in letter case, as RIGHT and right."""

    def located(index: int) -> str:
        first_row = int(np.argmax(codes == index))
        return f"{quoted(names[index])} {where(first_row)}"

    first_index: dict[str, int] = {}
    for index, name in enumerate(names):
        other = first_index.setdefault(unicodedata.normalize("NFKC", name).casefold(), index)
        if other != index:
            raise InputError(
                f"the clusters {located(other)} and {located(index)} differ only in letter case; "
                "make them the same, or more different"
            )


def category_key(name: str) -> str:
    """Return a text that is equal for all spellings of one value of a category."""
    # One or two letters, as in the genotypes Aa and aa, differ in case on purpose.
    key = folded(name)
    return key if len(key) > 2 else spelling(name)


def _refuse_similar_categories(
    sheet: NamedColumns, column: Column, names: list[str], codes: Array, rows: Array
) -> None:
    """Refuse two values of a text column that differ only in letter case or punctuation."""
    first_rows = {name: rows[np.argmax(codes == index)] for index, name in enumerate(names)}
    by_folded: dict[str, str] = {}
    for name in sorted(names, key=first_rows.__getitem__):
        if (other := by_folded.setdefault(category_key(name), name)) != name:
            raise InputError(
                f"{sheet.place(first_rows[name])}: {quoted(name)} in {column.name} is nearly "
                f"{quoted(other)} on {sheet.place(first_rows[other])}; make them the same, or more "
                "different"
            )


def axis_count(values: int) -> int:
    """Return the number of axes that a category becomes. Of two values, one axis says it all."""
    return values if values > 2 else max(values - 1, 0)


class Category(NamedTuple):
    """A text column as a feature."""

    name: str
    values: list[str]  # those that get an axis
    codes: Array  # [data row]: its value's place among all the column's values, or −1 for a gap

    def axes(self) -> Iterator[tuple[str, Array]]:
        """Yield each axis's name, and its rows' 1, 0 or NaN."""
        for index, value in enumerate(self.values):
            axis = np.where(self.codes < 0, np.nan, self.codes == index)
            yield f"{self.name}={value}", axis.astype(np.float16)


def read_category(
    sheet: NamedColumns,
    column: Column,
    is_data: Array,
    read_options: ReadOptions,
    *,
    is_required: bool,
) -> Category | None:
    """Read a text column as a category. Return None, with a note, if it cannot be one."""
    names, codes = read_names(
        compress(column, is_data), declared=column.declared, real_values=column.real_values
    )
    reason = None
    if len(names) < 2:
        reason = constant_reason(column, read_options)
    elif len(names) == len(codes):
        reason = "text that differs in every row"
    elif len(names) > (MAX_DECLARED if column.declared else MAX_CATEGORIES):
        reason = f"text with {len(names):,} values, too many for a category"
    if reason and is_required:
        raise InputError(f"column {quoted(column.name)} is {reason}")
    if reason:
        sheet.note(f"left out ({reason})", [column.name])
        return None
    sheet.note("used", [f"{column.name} ({len(names)} categories)"])
    if not column.declared:
        _refuse_similar_categories(sheet, column, names, codes, np.flatnonzero(is_data))
        for word in gap_words(column):
            setting = _as_value(word, read_options)
            sheet.note(f"{word} counts as an empty cell, unless you give {setting}", [column.name])
    return Category(column.name, names[: axis_count(len(names))], codes)
