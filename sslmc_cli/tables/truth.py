"""A table as the truth of a simulation: a file, read as `sslmc label` reads it, or arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from sslmc_cli.errors import InputError, about, listed, quoted, require_extra, suggest
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.table import NO_CLASS, TableData
from sslmc_cli.tables.dataset import Dataset
from sslmc_cli.tables.numbers import decimal_marks, number_in, read_numbers
from sslmc_cli.tables.options import ReadOptions

ROUNDING = 0.005  # of each probability, when it is saved with two decimals
LEAST_SLACK, MOST_SLACK = 0.02, 0.1  # of their sum

BUNDLED = ("iris", "wine", "breast_cancer", "digits")


@dataclass(frozen=True)
class LoadedTable:
    data: TableData
    sha256: str  # of the file's bytes, or else of the arrays
    path: Path | None = None
    notes: tuple[str, ...] = ()  # on what was unusual in the file
    feature_notes: tuple[str, ...] = ()  # on which columns are features, where any are needed


def _probabilities(given: Dataset) -> Array:
    sheet, columns = given.sheet, given.clusters
    table = np.empty((len(given.rows), len(columns)))
    for place, mark in enumerate(decimal_marks(columns, sheet.delimiter)[0]):
        numbers = read_numbers(columns[place], mark, np.empty(len(sheet.lines)))
        table[:, place] = values = numbers.values[given.rows]
        if len(wrong := given.rows[~(values >= 0)]):
            kind = "negative" if numbers.values[wrong[0]] < 0 else "no number"
            raise InputError(f"{sheet.cell(columns[place], wrong[0])} is {kind}")
    sums, slack = table.sum(axis=1), np.clip(ROUNDING * len(columns), LEAST_SLACK, MOST_SLACK)
    if len(off := np.flatnonzero(np.abs(sums - 1) > slack + 1e-9)):
        raise InputError(
            f"line {given.lines[off[0]]}: {listed([column.name for column in columns], 5)} "
            f"sum to {sums[off[0]]:.4g}, and not to 1; list a probability for every cluster"
        )
    return table / sums[:, None]


def refuse_lone_probability(column: str, values: Sequence[object]) -> None:
    """values are the different ones in a column that is to name clusters."""
    shares = [value for value in values if isinstance(value, float) and 0 <= value <= 1]
    if len(shares) == len(values) and not set(shares) <= {0, 1}:
        raise InputError(f"{column} holds probabilities, not names; list one for every cluster")


def _memberships(given: Dataset) -> Array | None:
    if len(set(given.clusters)) < len(given.clusters):
        raise InputError("a column is listed twice")
    if len(given.clusters) != 1:
        return _probabilities(given) if given.clusters else None
    (column,), (names, codes) = given.clusters, given.cluster_names()
    refuse_lone_probability(column.name, [number_in(name) for name in names])
    if len(blank := given.rows[codes < 0]):
        raise InputError(f"{given.sheet.cell(column, blank[0])} is no cluster; each row needs one")
    return codes


def _read(path: Path, read_options: ReadOptions) -> tuple[Dataset, list[str]]:
    try:
        return Dataset(path, read_options), []
    except InputError as error:
        if read_options.features or not read_options.clusters:
            raise
        # Given clusters need no features. Any other fault is raised again by the second reading.
        return Dataset(path, replace(read_options, features=None)), [
            f"no features are used: {error}"
        ]


def read_truth(
    path: Path, target: str, features: Sequence[str] = (), memberships: Sequence[str] = ()
) -> LoadedTable:
    """memberships is one column of cluster names, or a column of probabilities for each cluster."""
    with about(path):
        read_options = ReadOptions(target, features=features, clusters=memberships, in_config=True)
        given, no_features = _read(path, read_options)
        if len(classes := sorted(given.classes)) < 2:
            found = f"only the class {classes[0]}" if classes else "no class"
            raise InputError(f"target: the column {target} holds {found}; it takes two or more")
        with about("memberships"):
            clusters = _memberships(given)
    choice = list(given.choice_of_features())
    if features and len(choice) == 1:  # those that were asked for
        choice = []
    notes, feature_notes = given.oddities(), [*choice, *given.gaps(), *no_features]
    for values in (X := given.features.X).T:
        values[np.isnan(values)] = np.nanmedian(values)
    places = {name: place for place, name in enumerate(classes)}
    labels = np.array([places.get(label, NO_CLASS) for label in given.labels])
    data, digest = (
        TableData(np.ascontiguousarray(X), labels, clusters),
        sha256(given.sheet.text.data),
    )
    return LoadedTable(data, digest.hexdigest(), path, tuple(notes), tuple(feature_notes))


def bundled(name: str, features: Sequence[str], memberships: Sequence[str]) -> TableData:
    if name not in BUNDLED:
        raise InputError(f"scikit-learn bundles no table {quoted(name)}; {suggest(name, BUNDLED)}")
    require_extra("learn", "sklearn")
    from sklearn import datasets

    table = getattr(datasets, f"load_{name}")()
    columns = dict(zip(map(str, table.feature_names), table.data.T, strict=True))
    return _array_data(columns, table.target, features, memberships)


def from_arrays(X: Any, y: Any, features: Sequence[str], memberships: Sequence[str]) -> TableData:
    """The columns of a DataFrame have their names, and those of an array their numbers."""
    if hasattr(X, "columns"):
        columns = {str(name): np.asarray(X[name]) for name in X.columns}
    else:
        X = X.toarray() if hasattr(X, "toarray") else np.asarray(X)
        if X.ndim not in (1, 2) or not X.size:
            raise InputError(f"X must be [row, feature], and has the shape {X.shape}")
        columns = {str(place): own for place, own in enumerate(X.reshape(len(X), -1).T)}
    return _array_data(columns, y, features, memberships)


def _numbers(columns: dict[str, Array], names: Sequence[str], rows: int) -> Array:
    table = np.empty((rows, len(names)))
    for place, name in enumerate(names):
        try:
            table[:, place] = columns[name]
        except (ValueError, TypeError):
            raise InputError(f"the column {quoted(name)} holds more than numbers") from None
    return table


def _numbered(values: Array) -> tuple[list[Any], Indices]:
    """The different values in order, and each one's place there. A blank has NO_CLASS."""
    listed = values.tolist()
    names = {value for value in listed if str(value) not in ("", "None", "nan", "<NA>")}
    places = {name: n for n, name in enumerate(sorted(names, key=lambda v: (str(type(v)), v)))}
    return list(places), np.array([places.get(value, NO_CLASS) for value in listed])


def _classes(y: Array) -> Indices:
    names, _ = _numbered(y)
    if -1 in names and len(names) > 2:  # scikit-learn's mark for a row without a class
        y = np.array([None if value == -1 else value for value in y.tolist()], object)
    names, classes = _numbered(y)
    if len(names) < 2:
        raise InputError(f"y holds {'one class only' if names else 'no class'}; it takes two")
    return classes


def _array_memberships(columns: dict[str, Array], names: Sequence[str], rows: int) -> Array:
    if len(names) == 1:
        values, given = _numbered(columns[names[0]])
        refuse_lone_probability(names[0], values)
        is_wrong, problem = given == NO_CLASS, "has no cluster"
    else:
        given = _numbers(columns, names, rows)
        is_wrong = ~(given >= 0).all(axis=1) | (np.abs(given.sum(axis=1) - 1) > LEAST_SLACK)
        problem = "has memberships that are negative, or do not sum to 1"
    if is_wrong.any():
        raise InputError(f"row {is_wrong.argmax()} of X {problem}")
    return given if given.ndim == 1 else given / given.sum(axis=1, keepdims=True)


def _array_data(
    columns: dict[str, Array], y: Any, features: Sequence[str], memberships: Sequence[str]
) -> TableData:
    for name in (*features, *memberships):
        if name not in columns:
            raise InputError(f"no column is named {quoted(name)}; {suggest(name, columns)}")
    y, rows = np.asarray(y, object), len(next(iter(columns.values()), ()))
    if y.shape not in ((rows,), (rows, 1)):
        raise InputError(f"X has {rows:,} rows, and y the shape {y.shape}; give a class for each")
    x = _numbers(columns, features or [name for name in columns if name not in memberships], rows)
    given = _array_memberships(columns, memberships, rows) if memberships else None
    return TableData(x, _classes(y.ravel()), given)
