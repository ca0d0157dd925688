"""Columns of names: the labels in the target, the clusters, and categories among the features."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import compress
from typing import NamedTuple

import numpy as np

from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.cell_numbers import ERROR_VALUE, OTHER_MARK, is_missing, number_in
from sslmc_cli.tables.columns import Column, NamedColumns
from sslmc_cli.tables.options import ReadOptions

MAX_CLASSES = 500
MOST_SPELLINGS = 10_000  # far more than there can be classes

MAX_CATEGORIES, MAX_DECLARED = 100, 2000
_NUMBER = re.compile(r"[-+]?[0-9]{1,30}([.,][0-9]{1,30})?([eE][-+]?[0-9]{1,2})?")


OFTEN_CLASSES = ("none", "-1", "-")  # among the marks for no label


def is_unlabelled(cell: str) -> bool:
    return cell == "-1" or is_missing(cell)


def coded(cells: Iterable[str]) -> tuple[list[str], Array]:
    """The different cells in the order of their first rows, and each row's place among them."""
    places: dict[str, int] = {}
    codes = np.fromiter((places.setdefault(cell, len(places)) for cell in cells), np.int32)
    return list(places), codes


def spelling(text: str) -> str:
    """Without the differences that cannot be seen."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(text: str) -> str:
    """Equal for words that differ only in letter case, punctuation or Unicode form.

    What carries meaning stays: the signs in A+, A- and C#, and the marks in 1.5 and 1-2.
    """
    text = unicodedata.normalize("NFKC", text).casefold().replace("−", "-")
    text = "".join("-" if unicodedata.category(c) == "Pd" else c for c in text)
    meant = {found.start() for found in re.finditer(r"^-|-$|[#%]|(?<=\d)\W(?=\d)|^\.\d", text)}
    kept = (
        c
        for place, c in enumerate(text)
        if place in meant or not unicodedata.category(c).startswith(("P", "Z", "Cf"))
    )
    return "".join(kept) or text


def _value(label: str, decimal: str) -> Decimal | None:
    """None for a word, and for 1,000 in a file with decimal points."""
    label = label.replace("−", "-")
    may_be_thousands = re.fullmatch(rf"\+?[1-9]\d{{0,2}}\{OTHER_MARK[decimal]}\d{{3}}", label)
    if may_be_thousands or not _NUMBER.fullmatch(label):
        return None
    return Decimal(label.replace(",", "."))


def meanings(typed: Collection[str], classes: Sequence[str], decimal: str) -> dict[str, str]:
    """Programs write the label 1 as 1.0, 1.00 or 1e+00 in a column of floats."""
    values = {label: _value(label, decimal) for label in (*typed, *classes)}
    all_whole = all(value == int(value) for value in values.values() if value is not None)
    class_values = Counter(values[name] for name in classes)
    by_value = {values[name]: name for name in classes if class_values[values[name]] == 1}

    def meaning(label: str) -> str:
        value = values[label]
        if value is None or label in classes:
            return label
        if value in by_value:
            return by_value[value]
        is_code = label.isdigit()  # 007 keeps its zeros
        return str(int(value)) if value == -1 or (all_whole and not is_code) else label

    return {label: meaning(label) for label in typed}


def _refuse_strays(first_seen: dict[str, str], decimal: str, read_options: ReadOptions) -> None:
    option = read_options.option("classes")
    by_folded: dict[object, str] = {}
    named = list(map(spelling, read_options.classes))
    for label, where in first_seen.items():
        value = _value(label, decimal)
        other = by_folded.setdefault(folded(label) if value is None else value, label)
        if other != label and label not in named:
            if other.casefold() == label.casefold():
                difference = "letter case"
            else:
                difference = "punctuation or Unicode form" if value is None else "their zeros"
            raise InputError(
                f"the labels {quoted(other)} {first_seen[other]} and {quoted(label)} {where} "
                f"differ only in {difference}; make them the same, or list both in {option}"
            )
        if named and label not in named:
            mend = suggest(label, named)
            if "," in label and not read_options.in_config:
                mend = f"a comma ends a name, unless it is quoted, as in --classes '\"{label}\"'"
            ending = "" if mend.endswith("?") else "."
            raise InputError(
                f"the label {quoted(label)} {where} is not in {option}; {mend}{ending} "
                "If it stands for no label, leave the cell blank, or give "
                + read_options.written("missing", label)
            )


def _shared_start(one: str, other: str) -> int:
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _is_typo(one: str, other: str) -> bool:
    """One letter more, less or changed, or two exchanged. Short codes and numerals differ so."""
    start = _shared_start(one, other)
    end = _shared_start(one[start:][::-1], other[start:][::-1])
    slips = [name[start : len(name) - end] for name in (one, other)]
    longer = max(one, other, key=len)
    word = re.split(r"[\W\d_]", longer[:start])[-1] + re.split(r"[\W\d_]", longer[start:])[0]
    if not "".join(slips).isalpha() or re.fullmatch("[IVX]+", word):
        return False
    if len(slips[0]) == 2 and slips[0] == slips[1][::-1]:
        return len(word) >= 3
    return max(map(len, slips)) == 1 and len(word) >= 4


def _refuse_typos(
    counts: Counter[str], first_seen: dict[str, str], read_options: ReadOptions
) -> None:
    names = [name for name, _ in counts.most_common(MAX_CLASSES)]
    for place, label in enumerate(names):
        others = names[:place] if counts[label] == 1 else []
        if close := next((other for other in others if _is_typo(label, other)), None):
            raise InputError(
                f"is {quoted(label)} {first_seen[label]} a slip for {quoted(close)} "
                f"{first_seen[close]}, or a class with one label? "
                f"Mend it, or list all the classes in {read_options.option('classes')}"
            )


def _refuse_unclear_blanks(
    blanks: Counter[str], where: Callable[[str], str], options: ReadOptions
) -> None:
    """A column may have one mark for no label. In a config, whose rows mostly have a class, the
    mark must not be a word that often is one.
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
    """Each cell's label or None, and the classes, as given or else as seen.

    where(n) says where the nth cell stands, as "on line 7". A declared name is a class.
    """
    distinct, codes = coded(cells)
    if len(distinct) > MOST_SPELLINGS:
        raise InputError(
            f"{read_options.option('target')}: its {len(distinct):,} different values are too many "
            "for classes"
        )
    _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    named, typed = list(map(spelling, read_options.classes)), list(map(spelling, distinct))
    option, sure = read_options.option("classes"), {*named, *map(spelling, declared)}
    first_seen = dict.fromkeys(named, f"in {option}")
    meaning = meanings(typed, list(sure), decimal)
    # A number such as 9 may mark a gap in the features and still be a class.
    gaps = {
        own for own in read_options.missing if (number_in(own) or 0) < 0 or number_in(own) is None
    }
    gaps -= set(named)
    meant = ["" if {label, meaning[label]} & gaps else meaning[label] for label in typed]
    blanks, labelled = Counter[str](), Counter[str]()
    for label, first, count in zip(meant, firsts, counts, strict=True):
        if is_unlabelled(label) and label not in sure:
            blanks[label] += count
        else:
            labelled[label] += count
            first_seen.setdefault(label, where(first))
    if len(first_seen) > MAX_CLASSES and not read_options.in_config:
        raise InputError(f"--target: {len(first_seen):,} classes are more than {MAX_CLASSES}")
    if read_options.in_config and not named and len(labelled) == len(blanks) == 1:
        (word,) = blanks
        if word.lower() in OFTEN_CLASSES:  # as −1 beside 1: a config needs two classes
            first_seen[word], labelled[word] = where(firsts[meant.index(word)]), blanks.pop(word)
    if not named:
        _refuse_unclear_blanks(blanks, lambda word: where(firsts[meant.index(word)]), read_options)
    if named or not declared:
        _refuse_strays(first_seen, decimal, read_options)
    if not sure:
        _refuse_typos(labelled, first_seen, read_options)
    sheet.note(f"taken as no label, since not in {option}", list(filter(None, blanks)))
    sheet.note("labels read as numbers", [f"{a} as {b}" for a, b in meaning.items() if a != b])
    labels = np.array([None if label in blanks else label for label in meant], object)[codes]
    return labels, list(first_seen)


def is_gap(cell: str) -> bool:
    return is_missing(cell) and cell.lower() != "none"  # an answer, beside "some" and "much"


def read_names(
    cells: Iterable[str],
    decimal: str | None = None,
    is_left_out: Callable[[str], bool] = lambda name: False,
    declared: Collection[str] = (),
) -> tuple[list[str], Array]:
    """The sorted names, and each cell's place among them, which is −1 for a gap.

    With a decimal mark, 1.0 is the name 1.
    """
    distinct, codes = coded(cells)
    typed = list(map(spelling, distinct))
    if decimal and not declared:
        typed = list(map(meanings(typed, [], decimal).__getitem__, typed))
    kept = (own for own in typed if not is_left_out(own))
    names = sorted({own for own in kept if not (own == "" if declared else is_gap(own))})
    places = {name: place for place, name in enumerate(names)}
    return names, np.array([places.get(name, -1) for name in typed], np.int32)[codes]


def refuse_twins(names: Sequence[str], codes: Array, where: Callable[[int], str]) -> None:
    """Of clusters. As among labels, one RIGHT beside right is a slip, and not another one."""
    first: dict[str, int] = {}
    for place, name in enumerate(names):
        if (
            other := first.setdefault(unicodedata.normalize("NFKC", name).casefold(), place)
        ) != place:
            one, two = (
                f"{quoted(names[n])} {where(int(np.argmax(codes == n)))}" for n in (other, place)
            )
            raise InputError(
                f"the clusters {one} and {two} differ only in letter case; "
                "make them the same, or more different"
            )


def category_key(name: str) -> str:
    """Return a text that is equal for all spellings of one value of a category."""
    # One or two letters, as in the genotypes Aa and aa, differ in case on purpose.
    return key if len(key := folded(name)) > 2 else spelling(name)


def _refuse_near_twins(
    sheet: NamedColumns, column: Column, names: list[str], codes: Array, rows: Array
) -> None:
    first_rows = {name: rows[np.argmax(codes == n)] for n, name in enumerate(names)}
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
        for place, value in enumerate(self.values):
            axis = np.where(self.codes < 0, np.nan, self.codes == place)
            yield f"{self.name}={value}", axis.astype(np.float16)


def read_category(
    sheet: NamedColumns, column: Column, is_data: Array, *, is_required: bool
) -> Category | None:
    """Read a text column as a category. Return None, with a note, if it cannot be one."""
    names, codes = read_names(compress(column, is_data), declared=column.declared)
    fault = None
    if len(names) < 2 or len(names) == len(codes):
        fault = "constant" if len(names) < 2 else "text that no two rows share, so no category"
    elif len(names) > (MAX_DECLARED if column.declared else MAX_CATEGORIES):
        fault = f"text with {len(names):,} values, too many for a category"
    if fault and is_required:
        raise InputError(f"column {quoted(column.name)} is {fault}")
    if fault:
        sheet.note(f"left out ({fault})", [column.name])
        return None
    sheet.note("used", [f"{column.name} ({len(names)} categories)"])
    if not column.declared:
        _refuse_near_twins(sheet, column, names, codes, np.flatnonzero(is_data))
        for word in sorted(filter(is_gap, set(column) - {""})):
            sheet.note(f"read with {word} as a gap, and not as a category", [column.name])
    return Category(column.name, names[: axis_count(len(names))], codes)
