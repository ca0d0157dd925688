"""Embeddings: features that share one scale, in a file, in one column of lists, or in many."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sslmc_cli.errors import InputError
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.cell_numbers import LARGEST, Numbers
from sslmc_cli.tables.columns import Column, check_size
from sslmc_cli.tables.sheet import Sheet

FEWEST_NAMED, FEWEST_UNNAMED = 16, 64  # columns
_LIST = re.compile(r"[\[({]\s*-?\.?\d[-+\d.eE]*[,;\s][-+\d.eE,;\s]+[\])}]")
_STEM = re.compile(r"(?i)(.*[ _.-])?(e|emb\w*|vec\w*|dim\w*|pca?|latent)[ _.-]?")


def holds_lists(column: Column) -> bool:
    return bool(_LIST.fullmatch(column[0]))


def _in_cells(sheet: Sheet, column: Column) -> Array:
    """As Python, NumPy, JSON and databases write a list."""
    rows: list[Array] = []
    for row, cell in enumerate(column):
        try:
            rows.append(np.array(re.split(r"\s*[,;]\s*|\s+", cell.strip("[](){} \r\n")), float))
        except ValueError:
            mend = "; NumPy cuts a long array short, so save row.tolist()" if "..." in cell else ""
            raise InputError(f"{sheet.cell(column, row)} is no list of numbers{mend}") from None
        if len(rows[row]) != len(rows[0]):
            counts = f"{len(rows[row]):,} numbers, and the first row {len(rows[0]):,}"
            raise InputError(f"{sheet.cell(column, row)} has {counts}")
    return np.array(rows)


def _in_file(path: Path) -> Array:
    """A file that is mapped cannot be a pickle."""
    try:
        with np.errstate(over="raise"):
            return np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f"{error.strerror}") from None
    except Exception:  # its header is Python's text, and may claim any shape
        raise InputError(
            "this is no whole .npy file of numbers; use numpy.save(name, numpy.stack(rows))"
        ) from None


def read_embeddings(source: str, sheet: Sheet) -> Array:
    """[row, axis], from the file of that name, or else from the sheet's column."""
    lines = sheet.lines
    if os.path.isfile(source) or source.strip().casefold() not in map(str.casefold, sheet.names):
        stored = _in_file(Path(source))
    else:
        stored = _in_cells(sheet, sheet.find(source, "column"))
    if stored.ndim != 2 or stored.dtype.kind not in "fiub" or not stored.size:
        raise InputError(f"expected numbers as [row, axis], not {stored.dtype} as {stored.shape}")
    if len(stored) != len(lines):
        raise InputError(
            f"it has {len(stored):,} rows and the table {len(lines):,}, not counting empty ones; "
            "they must be the same rows, in the same order"
        )
    check_size(*stored.shape)
    X = np.array(stored, float)
    if len(wrong := np.flatnonzero(~((X.max(axis=1) < LARGEST) & (X.min(axis=1) > -LARGEST)))):
        raise InputError(f"row {wrong[0]}, for line {lines[wrong[0]]}, holds NaN or infinity")
    if not np.ptp(X, axis=0).any():
        raise InputError("all its rows are the same")
    return X


def embedding_columns(numeric: Sequence[Numbers]) -> list[Numbers]:
    """Columns named as e0, e1, …, or very many numbered ones of like spread.

    They must often be negative, as answers to questions and pixels are not.
    """
    series = defaultdict(list)
    for numbers in numeric:
        if (stem := numbers.column.name.rstrip("0123456789")) != numbers.column.name:
            series[stem].append(numbers)
    found = set()
    for stem, columns in series.items():
        is_named = _STEM.fullmatch(stem)
        if len(columns) < (FEWEST_NAMED if is_named else FEWEST_UNNAMED):
            continue
        values = [numbers.values for numbers in columns]
        spreads = [np.nanstd(own) for own in values]
        is_signed = np.mean([np.mean(own < 0) for own in values]) >= 0.25
        if is_signed and (is_named or max(spreads) < 10 * np.median(spreads)):
            found.update(columns)
    return [numbers for numbers in numeric if numbers in found]
