"""Columns of names: the labels in the target, the clusters, and categories among the features."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import compress

import numpy as np

from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.numbers import ERROR_VALUE, OTHER_MARK, is_missing
from sslmc_cli.tables.options import ReadOptions
from sslmc_cli.tables.sheet import Sheet
from sslmc_cli.tables.text import Column

MAX_CLASSES = 500
MOST_SPELLINGS = 10_000  # far more than there can be classes

MAX_CATEGORIES = 100
_NUMBER = re.compile(r"[-+]?[0-9]{1,30}([.,][0-9]{1,30})?([eE][-+]?[0-9]{1,2})?")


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
                f"differ only in {difference}; make them the same"
                + read_options.hint(", or list both in --classes")
            )
        if named and label not in named:
            mend = suggest(label, named)
            if "," in label:
                mend = f"a comma ends a name, unless it is quoted, as in --classes '\"{label}\"'"
            raise InputError(f"the label {quoted(label)} {where} is not in --classes; {mend}")


def read_labels(
    cells: Iterable[str],
    where: Callable[[int], str],
    decimal: str,
    read_options: ReadOptions,
    sheet: Sheet,
) -> tuple[Array, list[str]]:
    """Each cell's label or None, and the classes, as given or else as seen.

    where(n) says where the nth cell stands, as "on line 7".
    """
    distinct, codes = coded(cells)
    if len(distinct) > MOST_SPELLINGS:
        raise InputError(
            f"{read_options.option('target')}: its {len(distinct):,} different values are too many "
            "for classes"
        )
    _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    named, typed = list(map(spelling, read_options.classes)), list(map(spelling, distinct))
    first_seen = dict.fromkeys(named, "in --classes")
    meaning = meanings(typed, list(first_seen), decimal)
    meant = [meaning[label] for label in typed]

    blanks: Counter[str] = Counter()
    for label, first, count in zip(meant, firsts, counts, strict=True):
        if is_unlabelled(label) and label not in named:
            blanks[label] += count
        else:
            first_seen.setdefault(label, where(first))
    unclear = [word for word, _ in blanks.most_common() if not ERROR_VALUE.fullmatch(word)]
    if len(unclear) > 1 and not named:
        word = next(filter(None, reversed(unclear)))
        raise InputError(
            f"is {quoted(word)} a class, or no label? Empty its cells, as the one "
            f"{where(firsts[meant.index(word)])}, or rename it"
            + read_options.hint(", or list all the classes in --classes")
        )
    if len(first_seen) > MAX_CLASSES and not read_options.in_config:
        raise InputError(f"--target: {len(first_seen):,} classes are more than {MAX_CLASSES}")
    _refuse_strays(first_seen, decimal, read_options)

    since = read_options.hint(", since not in --classes")
    sheet.note(f"taken as no label{since}", list(filter(None, blanks)))
    sheet.note("labels read as numbers", [f"{a} as {b}" for a, b in meaning.items() if a != b])
    labels = np.array([None if label in blanks else label for label in meant], object)[codes]
    return labels, list(first_seen)


def is_gap(cell: str) -> bool:
    return is_missing(cell) and cell.lower() != "none"  # an answer, beside "some" and "much"


def read_names(
    cells: Iterable[str], decimal: str | None = None, is_left_out: Callable[[str], bool] = is_gap
) -> tuple[list[str], Array]:
    """The sorted names, and each cell's place among them, which is −1 for a gap.

    With a decimal mark, 1.0 is the name 1.
    """
    distinct, codes = coded(cells)
    typed = list(map(spelling, distinct))
    if decimal:
        typed = list(map(meanings(typed, [], decimal).__getitem__, typed))
    names = sorted({name for name in typed if not is_gap(name) and not is_left_out(name)})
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


def read_category(sheet: Sheet, column: Column, is_data: Array) -> Iterator[tuple[str, Array]]:
    """The name and the values of an axis for each value; of two values, one axis says it all."""
    names, codes = read_names(compress(column, is_data))
    subject = f"column {quoted(column.name)}"
    if len(names) > MAX_CATEGORIES:
        raise InputError(
            f"{subject} is text with over {MAX_CATEGORIES} values, too many for a category"
        )
    if len(names) < 2 or len(names) == len(codes):
        kind = "constant" if len(names) < 2 else "text that no two rows share, so no category"
        raise InputError(f"{subject} is {kind}")
    first_lines = {
        name: sheet.lines[is_data][np.argmax(codes == n)] for n, name in enumerate(names)
    }
    by_folded: dict[str, str] = {}
    for name in sorted(names, key=first_lines.__getitem__):
        # One or two letters, as in the genotypes Aa and aa, differ in case on purpose.
        if (other := by_folded.setdefault(folded(name), name)) != name and len(folded(name)) > 2:
            raise InputError(
                f"line {first_lines[name]}: {quoted(name)} in {column.name} is nearly "
                f"{quoted(other)} on line {first_lines[other]}; make them the same, or more "
                "different"
            )
    sheet.note("used", [f"{column.name} ({len(names)} categories)"])
    for word in sorted(filter(is_gap, set(column) - {""})):
        sheet.note(f"read with {word} as a gap, and not as a category", [column.name])
    for place, name in enumerate(names[:1] if len(names) == 2 else names):
        yield (
            f"{column.name}={name}",
            np.where(codes < 0, np.nan, codes == place).astype(np.float16),
        )
