"""A table as the truth of a simulation, read as `sslmc label` reads it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

import numpy as np

from sslmc_cli.errors import InputError, about, listed
from sslmc_cli.models.arrays import Array
from sslmc_cli.models.data import NO_CLASS, Data
from sslmc_cli.tables.dataset import Dataset
from sslmc_cli.tables.numbers import decimal_marks, number_in, read_numbers
from sslmc_cli.tables.reading import Reading

ROUNDING = 0.005  # of each probability, when it is saved with two decimals
LEAST_SLACK, MOST_SLACK = 0.02, 0.1  # of their sum


@dataclass(frozen=True)
class ReadTable:
    data: Data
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


def _read(path: Path, reading: Reading) -> tuple[Dataset, list[str]]:
    try:
        return Dataset(path, reading), []
    except InputError as error:
        if reading.features or not reading.clusters:
            raise
        # Given clusters need no features. Any other fault is raised again by the second reading.
        return Dataset(path, replace(reading, features=None)), [f"no features are used: {error}"]


def read_truth(
    path: Path, target: str, features: Sequence[str] = (), memberships: Sequence[str] = ()
) -> ReadTable:
    """memberships is one column of cluster names, or a column of probabilities for each cluster."""
    with about(path):
        reading = Reading(target, features=features, clusters=memberships, in_config=True)
        given, no_features = _read(path, reading)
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
    data, digest = Data(np.ascontiguousarray(X), labels, clusters), sha256(given.sheet.text.data)
    return ReadTable(data, digest.hexdigest(), path, tuple(notes), tuple(feature_notes))
