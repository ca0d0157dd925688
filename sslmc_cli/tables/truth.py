"""A table as the truth of a simulation: a file, read as `sslmc label` reads it, or arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from sslmc_cli.errors import InputError, about, listed, quoted, require_extra, suggest
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.table import NO_CLASS, TableData, fill_with_medians
from sslmc_cli.tables.dataset import Dataset
from sslmc_cli.tables.labels import refuse_twins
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


def _rescaled(table: Array, where: Callable[[int], str]) -> tuple[Array, list[str]]:
    """Probabilities [row, cluster] that sum to 1, and a note if some were left to no cluster."""
    sums, slack = table.sum(axis=1), np.clip(ROUNDING * table.shape[1], LEAST_SLACK, MOST_SLACK)
    if len(over := np.flatnonzero(sums > 1 + slack + 1e-9)):
        raise InputError(f"{where(over[0])} sum to {sums[over[0]]:.4g}, and not to 1 or less")
    notes = []
    if sums.min() < 1 - slack - 1e-9:
        notes.append(
            f"the memberships sum to between {sums.min():.3g} and {sums.max():.3g}, so each row is "
            "rescaled to 1, and a row of zeros is even; is a cluster's column missing?"
        )
    table = np.where(sums[:, None] > 0, table, 1)
    return table / table.sum(axis=1, keepdims=True), notes


def _probabilities(given: Dataset) -> tuple[Array, list[str]]:
    sheet, columns = given.sheet, given.clusters
    table = np.empty((len(given.rows), len(columns)))
    for place, mark in enumerate(decimal_marks(columns, sheet.delimiter)[0]):
        numbers = read_numbers(columns[place], mark, np.empty(len(sheet.lines)))
        table[:, place] = values = numbers.values[given.rows]
        if len(wrong := given.rows[~(values >= 0)]):
            kind = "negative" if numbers.values[wrong[0]] < 0 else "no number"
            raise InputError(f"{sheet.cell(columns[place], wrong[0])} is {kind}")
    names = listed([column.name for column in columns], 5)
    return _rescaled(table, lambda row: f"line {given.lines[row]}: {names}")


def refuse_lone_probability(column: str, values: Sequence[object]) -> None:
    """values are the different ones in a column that is to name clusters."""
    shares = [value for value in values if isinstance(value, float) and 0 <= value <= 1]
    if len(shares) == len(values) and not set(shares) <= {0, 1}:
        raise InputError(f"{column} holds probabilities, not names; list one for every cluster")


def _memberships(given: Dataset) -> tuple[Array | None, list[str]]:
    if len(set(given.clusters)) < len(given.clusters):
        raise InputError("a column is listed twice")
    if len(given.clusters) != 1:
        return _probabilities(given) if given.clusters else (None, [])
    (column,), (names, codes) = given.clusters, given.cluster_names()
    refuse_lone_probability(column.name, [number_in(name) for name in names])
    if len(blank := given.rows[codes < 0]):
        raise InputError(f"{given.sheet.cell(column, blank[0])} is no cluster; each row needs one")
    return codes, []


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


def with_medians(table: TableData) -> TableData:
    """In the gaps of a table that was just read."""
    if not (gaps := np.isnan(table.x)).any():
        return table
    fill_with_medians(table.x, gaps)
    return replace(table, gaps=gaps)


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
            clusters, cluster_notes = _memberships(given)
    choice = list(given.choice_of_features())
    if features and len(choice) == 1:  # those that were asked for
        choice = []
    notes = [*given.oddities(), *cluster_notes]
    feature_notes = [*choice, *given.gaps(), *no_features]
    places = {name: place for place, name in enumerate(classes)}
    labels = np.array([places.get(label, NO_CLASS) for label in given.labels])
    data, digest = (
        with_medians(TableData(np.ascontiguousarray(given.features.X), labels, clusters)),
        sha256(given.sheet.text.data),
    )
    return LoadedTable(data, digest.hexdigest(), path, tuple(notes), tuple(feature_notes))


def bundled(name: str, features: Sequence[str], memberships: Sequence[str]) -> LoadedTable:
    if name not in BUNDLED:
        raise InputError(f"scikit-learn bundles no table {quoted(name)}; {suggest(name, BUNDLED)}")
    require_extra("learn", "sklearn")
    from sklearn import datasets

    table = getattr(datasets, f"load_{name}")()
    columns = dict(zip(map(str, table.feature_names), table.data.T, strict=True))
    return from_columns(columns, table.target, features, memberships)


def from_arrays(X: Any, y: Any, features: Sequence[str], memberships: Sequence[str]) -> LoadedTable:
    """The columns of a DataFrame have their names, and those of an array their numbers."""
    if hasattr(X, "columns"):
        columns = {str(name): np.asarray(X[name]) for name in X.columns}
        if len(columns) < len(X.columns):
            raise InputError("two columns of X have the same name")
    else:
        X = X.toarray() if hasattr(X, "toarray") else np.asarray(X)
        if X.ndim not in (1, 2) or not X.size:
            raise InputError(f"X must be [row, feature], and has the shape {X.shape}")
        columns = {str(place): own for place, own in enumerate(X.reshape(len(X), -1).T)}
    return from_columns(columns, y, features, memberships, X if hasattr(X, "iloc") else None)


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


def _array_memberships(
    columns: dict[str, Array], names: Sequence[str], rows: int
) -> tuple[Array, list[str]]:
    if len(names) > 1:
        given = _numbers(columns, names, rows)
        if (is_wrong := ~(given >= 0).all(axis=1)).any():
            raise InputError(
                f"row {is_wrong.argmax()} of X has a membership that is negative or NaN"
            )
        return _rescaled(given, lambda row: f"row {row} of X: its memberships")
    values, given = _numbered(columns[names[0]])
    refuse_lone_probability(names[0], values)
    refuse_twins(list(map(str, values)), given, lambda row: f"in row {row} of X")
    if (given == NO_CLASS).any():
        raise InputError(f"row {given.argmin()} of X has no cluster")
    return given, []


def _holds_numbers(column: Array) -> bool:
    try:
        return column.astype(float, copy=False).ndim == 1
    except (ValueError, TypeError):
        return False


def require_columns(columns: dict[str, Array], names: Sequence[str]) -> None:
    for name in names:
        if name not in columns:
            raise InputError(f"no column is named {quoted(name)}; {suggest(name, columns)}")


def from_columns(
    columns: dict[str, Array],
    y: Any,
    features: Sequence[str],
    memberships: Sequence[str],
    frame: Any = None,
) -> LoadedTable:
    """With the user's DataFrame, a column may hold text, for an estimator of their own."""
    require_columns(columns, [*features, *memberships])
    y, rows = np.asarray(y, object), len(next(iter(columns.values()), ()))
    if y.shape not in ((rows,), (rows, 1)):
        raise InputError(f"X has {rows:,} rows, and y the shape {y.shape}; give a class for each")
    names, texts = list(dict.fromkeys(features)) or [n for n in columns if n not in memberships], []
    if frame is not None:
        places = {name: place for place, name in enumerate(columns)}
        frame = frame.iloc[:, [places[name] for name in names]]
        texts = [name for name in names if not _holds_numbers(columns[name])]
    x = _numbers(columns, [name for name in names if name not in texts], rows)
    given, notes = _array_memberships(columns, memberships, rows) if memberships else (None, [])
    data = TableData(x, _classes(y.ravel()), given, frame, tuple(texts))
    left_out = [f"only your own estimators get the text in {listed(texts)}"] if texts else []
    return LoadedTable(data, data.digest, None, tuple(notes), tuple(left_out))
