"""The labels in a sheet's target column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.sheets.numbers import MISSING
from sslmc_cli.sheets.sheet import Record, column

UNLABELLED = MISSING | {"-1"}


@dataclass(frozen=True)
class Target:
    labels: list[str | None]
    classes: list[str]  # those given, or else those seen
    blank_words: list[str]  # such as NA, where they stand for no label


def _spellings(typed: set[str]) -> dict[str, str]:
    tidy = {text: " ".join(unicodedata.normalize("NFC", text).split()) for text in typed}
    if any(re.fullmatch(r"-?\d+[.,](?!0$)\d+", label) for label in tidy.values()):
        return tidy
    # Spreadsheets and pandas turn the label 1 into 1.0 when its column has blanks.
    return {text: re.sub(r"^(-?\d+)[.,]0$", r"\1", label) for text, label in tidy.items()}


def read_target(rows: Sequence[Record], place: int, classes: Sequence[str]) -> Target:
    cells = column(rows, place)
    spelt = _spellings({*cells, *classes})
    named, cells = list(dict.fromkeys(map(spelt.__getitem__, classes))), [spelt[c] for c in cells]
    blanks = Counter(c for c in cells if c.lower() in UNLABELLED and c not in named)
    if len(blanks) > 1 and not named:
        word = quoted([word for word, _ in blanks.most_common() if word][-1])
        raise InputError(f"is {word} a class, or no label? List all the classes in --classes")

    first_seen = dict.fromkeys(named, "in --classes")
    for label, row in zip(cells, rows, strict=True):
        if label not in blanks and label not in first_seen:
            first_seen[label] = f"on line {row.line}"
    by_case: dict[str, str] = {}
    for label, where in first_seen.items():
        if (other := by_case.setdefault(label.casefold(), label)) != label and label not in named:
            raise InputError(
                f"the labels {quoted(other)} {first_seen[other]} and {quoted(label)} {where} "
                "differ only in letter case; make them the same, or list both in --classes"
            )
        if named and label not in named:
            mend = suggest(label, named)
            raise InputError(f"the label {quoted(label)} {where} is not in --classes; {mend}")
    labels = [None if label in blanks else label for label in cells]
    return Target(labels, list(first_seen), [word for word in blanks if word])
