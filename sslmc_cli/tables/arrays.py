"""A table that is in memory already: scikit-learn's bundled ones, and (X, y) from Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sslmc_cli.errors import InputError, quoted, require_extra, suggest
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.data import NO_CLASS, Data
from sslmc_cli.tables.truth import LEAST_SLACK, refuse_lone_probability

BUNDLED = ("iris", "wine", "breast_cancer", "digits")


def bundled(name: str, features: Sequence[str], memberships: Sequence[str]) -> Data:
    if name not in BUNDLED:
        raise InputError(f"scikit-learn bundles no table {quoted(name)}; {suggest(name, BUNDLED)}")
    require_extra("learn", "sklearn")
    from sklearn import datasets

    table = getattr(datasets, f"load_{name}")()
    columns = dict(zip(map(str, table.feature_names), table.data.T, strict=True))
    return _data(columns, table.target, features, memberships)


def from_arrays(X: Any, y: Any, features: Sequence[str], memberships: Sequence[str]) -> Data:
    """The columns of a DataFrame have their names, and those of an array their numbers."""
    if hasattr(X, "columns"):
        columns = {str(name): np.asarray(X[name]) for name in X.columns}
    else:
        X = X.toarray() if hasattr(X, "toarray") else np.asarray(X)
        if X.ndim not in (1, 2) or not X.size:
            raise InputError(f"X must be [row, feature], and has the shape {X.shape}")
        columns = {str(place): own for place, own in enumerate(X.reshape(len(X), -1).T)}
    return _data(columns, y, features, memberships)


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


def _memberships(columns: dict[str, Array], names: Sequence[str], rows: int) -> Array:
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


def _data(
    columns: dict[str, Array], y: Any, features: Sequence[str], memberships: Sequence[str]
) -> Data:
    for name in (*features, *memberships):
        if name not in columns:
            raise InputError(f"no column is named {quoted(name)}; {suggest(name, columns)}")
    y, rows = np.asarray(y, object), len(next(iter(columns.values()), ()))
    if y.shape not in ((rows,), (rows, 1)):
        raise InputError(f"X has {rows:,} rows, and y the shape {y.shape}; give a class for each")
    x = _numbers(columns, features or [name for name in columns if name not in memberships], rows)
    given = _memberships(columns, memberships, rows) if memberships else None
    return Data(x, _classes(y.ravel()), given)
