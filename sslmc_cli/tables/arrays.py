"""Read (X, y) as named columns, from a DataFrame, arrays, an .npz file or a bundled table."""

from collections.abc import Collection
from io import BytesIO
from math import prod
from typing import Any
from zipfile import ZipFile

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError, listed, quoted, suggest
from sslmc_cli.tables.columns import (
    MAX_VALUES,
    SEPARATOR,
    Column,
    NamedColumns,
    NumberColumn,
    as_cell,
    check_size,
)

BUNDLED = ("iris", "wine", "breast_cancer", "digits")
MAX_ARRAY_BYTES = 8 * MAX_VALUES  # long texts can pass it with few cells


def _cells(values: Array) -> list[str]:
    """Convert an array's values to cells of text, with "" for None, NaN and NaT."""

    def cell(value: Any) -> str:
        if value is None or str(value) in ("nan", "<NA>", "NaT"):
            return ""
        text = value.decode(errors="replace") if isinstance(value, bytes) else value
        if isinstance(text, float):
            return as_cell(float(text))
        return str(text).replace(SEPARATOR, " ")

    return [cell(value) for value in values.tolist()]


def _column(name: str, values: Array) -> Column:
    """Return the values as a column of numbers if they convert to floats, and else of text."""
    is_time_or_complex = values.dtype.kind in "mMc"
    if not is_time_or_complex:
        try:
            return NumberColumn(name, values.astype(float, copy=False))
        except (ValueError, TypeError):
            pass
    column = Column(name, is_text=is_time_or_complex)
    column.extend(_cells(values))
    return column


def _class_column(y: Array, listed_classes: Collection[str]) -> Column:
    """Return y as a column of classes.

    Beside two or more classes, −1 marks a row without a class, as in scikit-learn, unless it is
    listed.
    """
    cells = _cells(y)
    names = set(cells) - {"", "None"}  # that word may be a gap that has become text
    if "-1" in names and len(names) > 2 and "-1" not in listed_classes:
        cells = ["" if cell == "-1" else cell for cell in cells]
    column = Column("y", names & set(cells))
    column.extend(cells)
    return column


def _check_shape(shape: tuple[int, ...]) -> None:
    """Refuse an array of this shape if it is past the limits on a table's size."""
    if shape:
        check_size(shape[0], prod(shape[1:]))


class Arrays(NamedColumns):
    """X and y as columns. A DataFrame's keep their names, and an array's are named by number."""

    row_word = "row"
    unsupported_options = ("target", "encoding", "decimal")

    def __init__(self, X: Any, y: Any, classes: Collection[str], names: Any = None) -> None:
        if not hasattr(X, "shape"):
            X = np.asarray(X)
        _check_shape(X.shape)  # before a sparse or an int8 array becomes floats
        self.frame = X if hasattr(X, "iloc") and hasattr(X, "columns") else None
        self.has_names, self.keeps_text = hasattr(X, "columns"), self.frame is not None
        if self.has_names:
            if len(set(map(str, X.columns))) < len(X.columns):
                raise InputError("two columns of X have the same name; rename one")
            columns = [_column(str(name), np.asarray(X[name])) for name in X.columns]
        else:
            X = X.toarray() if hasattr(X, "toarray") else np.asarray(X)
            if X.ndim not in (1, 2) or not X.size:
                raise InputError(
                    f"X must be a table of rows and features, but has the shape {X.shape}"
                )
            axes = enumerate(X.reshape(len(X), -1).T)
            columns = [
                _column(str(axis if names is None else names[axis]), values)
                for axis, values in axes
            ]
        y, rows = np.asarray(y, object), len(X)
        if y.shape not in ((rows,), (rows, 1)):
            raise InputError(
                f"X has {rows:,} rows, but y has the shape {y.shape}; give one class for each row"
            )
        super().__init__(columns, np.arange(rows))
        self._y = _class_column(y.ravel(), classes)

    def target(self, name: str | None, option: str) -> Column:
        """Return y, which always holds the classes, whatever column is named."""
        return self._y


def _check_stored_size(archive: ZipFile, name: str) -> None:
    """Refuse an array of an .npz file that is past the limits, without unpacking it."""
    member = archive.getinfo(name if name in archive.namelist() else f"{name}.npy")
    with archive.open(member) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, _ = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, _ = np.lib.format.read_array_header_2_0(file)
        _check_shape(shape)
        if member.file_size - file.tell() > MAX_ARRAY_BYTES:
            raise InputError(f"{name} unpacks to more than the limit of {MAX_ARRAY_BYTES >> 30} GB")


def from_npz(content: bytes, classes: Collection[str]) -> Arrays:
    """Read the arrays X and y from the bytes of an .npz file. Pickled objects are refused."""
    try:
        archive = ZipFile(BytesIO(content))
        stored = np.load(BytesIO(content), allow_pickle=False)
        if not {"X", "y"} <= set(stored.files):
            raise InputError(f"it needs the arrays X and y, and has {listed(stored.files)}")
        for name in ("X", "y"):
            _check_stored_size(archive, name)
        X, y = stored["X"], stored["y"]
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each raise different errors
        raise InputError(
            f"this is not a complete .npz file of numbers or text ({quoted(error)}); "
            "use numpy.savez(name, X=X, y=y), with no array of objects"
        ) from None
    return Arrays(X, y, classes)


def bundled(name: str, classes: Collection[str]) -> Arrays:
    """Load one of the tables that come with scikit-learn, such as iris."""
    if name not in BUNDLED:
        raise InputError(f"scikit-learn bundles no table {quoted(name)}; {suggest(name, BUNDLED)}")
    from sklearn import datasets

    table = getattr(datasets, f"load_{name}")()
    return Arrays(table.data, table.target, classes, table.feature_names)
