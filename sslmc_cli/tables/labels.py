"""The labels in a sheet's target column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Decimal

import numpy as np

from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.numbers import ERROR_VALUE, OTHER_MARK, is_missing
from sslmc_cli.tables.reading import Reading
from sslmc_cli.tables.sheet import Sheet

MAX_CLASSES = 500
MOST_SPELLINGS = 10_000  # far more than there can be classes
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


def look(text: str) -> str:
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


def _refuse_strays(first_seen: dict[str, str], decimal: str, reading: Reading) -> None:
    by_look: dict[object, str] = {}
    named = list(map(spelling, reading.classes))
    for label, where in first_seen.items():
        value = _value(label, decimal)
        other = by_look.setdefault(look(label) if value is None else value, label)
        if other != label and label not in named:
            if other.casefold() == label.casefold():
                difference = "letter case"
            else:
                difference = "punctuation or Unicode form" if value is None else "their zeros"
            raise InputError(
                f"the labels {quoted(other)} {first_seen[other]} and {quoted(label)} {where} "
                f"differ only in {difference}; make them the same"
                + reading.hint(", or list both in --classes")
            )
        if named and label not in named:
            mend = suggest(label, named)
            raise InputError(f"the label {quoted(label)} {where} is not in --classes; {mend}")


def read_labels(
    cells: Iterable[str], where: Callable[[int], str], decimal: str, reading: Reading, sheet: Sheet
) -> tuple[Array, list[str]]:
    """Each cell's label or None, and the classes, as given or else as seen.

    where(n) says where the nth cell stands, as "on line 7".
    """
    distinct, codes = coded(cells)
    if len(distinct) > MOST_SPELLINGS:
        raise InputError(
            f"{reading.option('target')}: its {len(distinct):,} different values are too many "
            "for classes"
        )
    _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    named, typed = list(map(spelling, reading.classes)), list(map(spelling, distinct))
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
            + reading.hint(", or list all the classes in --classes")
        )
    _refuse_strays(first_seen, decimal, reading)

    since = reading.hint(", since not in --classes")
    sheet.note(f"taken as no label{since}", list(filter(None, blanks)))
    sheet.note("labels read as numbers", [f"{a} as {b}" for a, b in meaning.items() if a != b])
    labels = np.array([None if label in blanks else label for label in meant], object)[codes]
    return labels, list(first_seen)
