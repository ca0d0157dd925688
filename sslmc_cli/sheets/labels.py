"""The labels in a sheet's target column."""

import re
import unicodedata
from collections.abc import Sequence

from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.sheets.sheet import Record, column

UNLABELLED = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?", "-", "-1"}


def _tidy(label: str) -> str:
    """Spreadsheets and pandas turn the label 1 into 1.0 when its column has blanks."""
    text = " ".join(unicodedata.normalize("NFC", label).split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def read_labels(
    rows: Sequence[Record], place: int, classes: Sequence[str]
) -> tuple[list[str | None], list[str]]:
    """Each row's label or None, and all the classes: those given, or else those seen."""
    named = list(dict.fromkeys(map(_tidy, classes)))
    blanks = UNLABELLED - set(named)
    labels = [None if label in blanks else label for label in map(_tidy, column(rows, place))]
    first_seen = dict.fromkeys(named, "in --classes")
    for label, row in zip(labels, rows, strict=True):
        if label is not None and label not in first_seen:
            first_seen[label] = f"on line {row.line}"

    by_case: dict[str, str] = {}
    for label, where in first_seen.items():
        if (other := by_case.setdefault(label.casefold(), label)) != label and label not in named:
            raise InputError(
                f"the labels {quoted(other)} {first_seen[other]} and {quoted(label)} {where} "
                "differ only in letter case; make them the same, or list both in --classes"
            )
        if named and label not in named:
            raise InputError(
                f"the label {quoted(label)} {where} is not in --classes; {suggest(label, named)}"
            )
    return labels, list(first_seen)
