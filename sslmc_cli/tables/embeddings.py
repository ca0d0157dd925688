"""Embeddings: features that share one scale, in a file, in one column of lists, or in many."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError
from sslmc_cli.tables.cell_numbers import LARGEST, Numbers
from sslmc_cli.tables.columns import Column, check_size
from sslmc_cli.tables.sheet import Sheet

FEWEST_NAMED, FEWEST_UNNAMED = 16, 64  # columns of an embedding, with and without a name like e0
LEAST_NEGATIVE_SHARE = 0.25  # of an embedding's values
MOST_SPREAD_RATIO = 10  # of an unnamed embedding's widest column to its median one
_LIST = re.compile(r"[\[({]\s*-?\.?\d[-+\d.eE]*[,;\s][-+\d.eE,;\s]+[\])}]")
_STEM = re.compile(r"(?i)(.*[ _.-])?(e|emb\w*|vec\w*|dim\w*|pca?|latent)[ _.-]?")


def holds_lists(column: Column) -> bool:
    """Tell whether a column's first cell is a list of numbers, such as [0.1, 0.2]."""
    return bool(_LIST.fullmatch(column[0]))


def _parse_list_column(sheet: Sheet, column: Column) -> Array:
    """Parse a column of lists, as Python, NumPy, JSON or a database writes them, to [row, axis]."""
    rows: list[Array] = []
    for row, cell in enumerate(column):
        try:
            numbers = re.split(r"\s*[,;]\s*|\s+", cell.strip("[](){} \r\n"))
            rows.append(np.array(numbers, float))
        except ValueError:
            advice = (
                "; NumPy cuts a long array short, so save row.tolist()" if "..." in cell else ""
            )
            raise InputError(
                f"{sheet.cell(column, row)} is not a list of numbers{advice}"
            ) from None
        if len(rows[row]) != len(rows[0]):
            counts = f"{len(rows[row]):,} numbers, but the first row has {len(rows[0]):,}"
            raise InputError(f"{sheet.cell(column, row)} has {counts}")
    return np.array(rows)


def _open_npy(path: Path) -> Array:
    """Open an .npy file as a read-only memory map, which never loads a pickle."""
    try:
        with np.errstate(over="raise"):
            return np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f"{error.strerror}") from None
    except Exception:  # its header is Python's text, and may claim any shape
        raise InputError(
            "this is not a complete .npy file of numbers; use numpy.save(name, numpy.stack(rows))"
        ) from None


def read_embeddings(source: str, sheet: Sheet) -> Array:
    """Read embeddings [row, axis] from the .npy file named source, or else from that column."""
    lines = sheet.lines
    if os.path.isfile(source) or source.strip().casefold() not in map(str.casefold, sheet.names):
        stored = _open_npy(Path(source))
    else:
        stored = _parse_list_column(sheet, sheet.find(source, "column"))
    if stored.ndim != 2 or stored.dtype.kind not in "fiub" or not stored.size:
        raise InputError(f"expected numbers as [row, axis], not {stored.dtype} as {stored.shape}")
    if len(stored) != len(lines):
        raise InputError(
            f"it has {len(stored):,} rows and the table {len(lines):,}, not counting empty ones; "
            "they must be the same rows, in the same order"
        )
    check_size(*stored.shape)
    X = np.array(stored, float)
    is_finite = (X.max(axis=1) < LARGEST) & (X.min(axis=1) > -LARGEST)
    if len(bad_rows := np.flatnonzero(~is_finite)):
        raise InputError(f"row {bad_rows[0]}, for line {lines[bad_rows[0]]}, holds NaN or infinity")
    if not np.ptp(X, axis=0).any():
        raise InputError("all its rows are the same, so they cannot tell the classes apart")
    return X


def embedding_columns(numeric: Sequence[Numbers]) -> list[Numbers]:
    """Return the numeric columns that look like the axes of an embedding.

    They are named as e0, e1, …, or are very many numbered columns of similar spread. They must
    often be negative, which a survey's answers and pixels are not.
    """
    series = defaultdict(list)
    for numbers in numeric:
        if (stem := numbers.column.name.rstrip("0123456789")) != numbers.column.name:
            series[stem].append(numbers)
    embedding = set()
    for stem, columns in series.items():
        is_named = _STEM.fullmatch(stem)
        if len(columns) < (FEWEST_NAMED if is_named else FEWEST_UNNAMED):
            continue
        values = [numbers.values for numbers in columns]
        spreads = [np.nanstd(axis) for axis in values]
        is_signed = np.mean([np.mean(axis < 0) for axis in values]) >= LEAST_NEGATIVE_SHARE
        if is_signed and (is_named or max(spreads) < MOST_SPREAD_RATIO * np.median(spreads)):
            embedding.update(columns)
    return [numbers for numbers in numeric if numbers in embedding]
