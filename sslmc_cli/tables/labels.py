"""The labels in a sheet's target column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.numbers import MISSING, OTHER_MARK

UNLABELLED = MISSING | {"-1"}
MOST_SPELLINGS = 10_000  # far more than there can be classes
_NUMBER = re.compile(r"[-+]?[0-9]{1,30}([.,][0-9]{1,30})?([eE][-+]?[0-9]{1,2})?")


@dataclass(frozen=True)
class Target:
    labels: Array  # of text, with None for no label
    classes: list[str]  # those given, or else those seen
    blank_words: list[str]  # such as NA, where they stand for no label
    respelt: dict[str, str]  # such as 1.00, for the class 1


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


def _meanings(typed: Collection[str], classes: Sequence[str], decimal: str) -> dict[str, str]:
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


def _refuse_strays(first_seen: dict[str, str], named: Sequence[str], decimal: str) -> None:
    by_look: dict[object, str] = {}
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
                f"differ only in {difference}; make them the same, or list both in --classes"
            )
        if named and label not in named:
            mend = suggest(label, named)
            raise InputError(f"the label {quoted(label)} {where} is not in --classes; {mend}")


def read_target(cells: Iterable[str], lines: Array, classes: Sequence[str], decimal: str) -> Target:
    """cells and lines are those of the rows that are data."""
    places: dict[str, int] = {}
    codes = np.fromiter((places.setdefault(cell, len(places)) for cell in cells), np.int32)
    if len(places) > MOST_SPELLINGS:
        raise InputError(f"--target: its {len(places):,} different values are too many for classes")
    _, first_rows, counts = np.unique(codes, return_index=True, return_counts=True)
    named, typed = list(dict.fromkeys(map(spelling, classes))), list(map(spelling, places))
    meanings = _meanings(typed, named, decimal)
    meant = [meanings[label] for label in typed]

    blanks: Counter[str] = Counter()
    first_seen = dict.fromkeys(named, "in --classes")
    for label, row, count in zip(meant, first_rows, counts, strict=True):
        if label.lower() in UNLABELLED and label not in named:
            blanks[label] += count
        else:
            first_seen.setdefault(label, f"on line {lines[row]}")
    if len(blanks) > 1 and not named:
        word = quoted([word for word, _ in blanks.most_common() if word][-1])
        raise InputError(f"is {word} a class, or no label? List all the classes in --classes")
    _refuse_strays(first_seen, named, decimal)
    labels = np.array([None if label in blanks else label for label in meant], object)[codes]
    respelt = {label: meaning for label, meaning in meanings.items() if label != meaning}
    return Target(labels, list(first_seen), [word for word in blanks if word], respelt)
