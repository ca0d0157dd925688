"""A table as the truth of a simulation, read as `sslmc label` reads it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

import numpy as np

from sslmc_cli.errors import InputError, about, listed
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.tables.dataset import Dataset
from sslmc_cli.tables.numbers import decimal_marks, read_numbers
from sslmc_cli.tables.reading import Reading

ROUNDING = 0.005  # of each probability, when it is saved with two decimals
LEAST_SLACK, MOST_SLACK = 0.02, 0.1  # of their sum


@dataclass(frozen=True)
class LabelledTable:
    X: Array | None  # [row, axis]; a gap holds its column's median
    feature_names: list[str]
    shares_scale: bool  # the features are embeddings
    labels: Indices  # [row]: a place in classes, or −1
    classes: list[str]
    probabilities: Array | None  # [row, cluster], if the memberships are probabilities
    clusters: Indices | None  # [row], if they are names
    cluster_names: list[str]
    sha256: str
    notes: list[str]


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


def _clusters(given: Dataset) -> tuple[list[str], Indices]:
    (column,), (names, codes) = given.clusters, given.cluster_names()
    if len(blank := given.rows[codes < 0]):
        raise InputError(f"{given.sheet.cell(column, blank[0])} is no cluster; each row needs one")
    return names, codes


def _read(path: Path, reading: Reading) -> tuple[Dataset, list[str]]:
    try:
        return Dataset(path, reading), []
    except InputError as error:
        if reading.features or not reading.clusters:
            raise
        # Given clusters need no features. Any other fault is raised again by the second reading.
        return Dataset(path, replace(reading, features=None)), [f"no features are used: {error}"]


def read_truth(
    path: Path, target: str, features: Sequence[str] = (), memberships: str | Sequence[str] = ()
) -> LabelledTable:
    """memberships is one column of cluster names, or a column of probabilities for each cluster."""
    columns = [memberships] if isinstance(memberships, str) else list(memberships)
    with about(path):
        given, notes = _read(
            path, Reading(target, features=features, clusters=columns, in_config=True)
        )
        if len(classes := sorted(given.classes)) < 2:
            found = f"only the class {classes[0]}" if classes else "no class"
            raise InputError(f"target: the column {target} holds {found}; it takes two or more")
        probabilities = clusters = None
        with about("memberships"):
            if len(set(given.clusters)) < len(columns):
                raise InputError("a column is listed twice")
            if len(columns) == 1:
                columns, clusters = _clusters(given)
            elif columns:
                probabilities = _probabilities(given)
    notes[:0] = given.account()
    for values in (X := given.features.X).T:
        values[np.isnan(values)] = np.nanmedian(values)
    places = {name: place for place, name in enumerate(classes)}
    return LabelledTable(
        X=np.ascontiguousarray(X) if X.size else None,
        feature_names=given.features.names,
        shares_scale=given.features.shares_scale,
        labels=np.array([places.get(label, -1) for label in given.labels]),
        classes=classes,
        probabilities=probabilities,
        clusters=clusters,
        cluster_names=columns,
        sha256=sha256(given.sheet.text.data).hexdigest(),
        notes=notes,
    )
