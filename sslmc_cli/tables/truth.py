"""A table as the truth of a simulation, from any format: its features, classes and clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from sslmc_cli.errors import InputError, SettingError, about, listed, quoted
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.real_table import NO_CLASS, TableData, fill_with_medians
from sslmc_cli.tables.arff import Arff
from sslmc_cli.tables.arrays import Arrays, from_npz
from sslmc_cli.tables.cell_numbers import decimal_marks, number_in, read_numbers
from sslmc_cli.tables.columns import Column, NamedColumns
from sslmc_cli.tables.dataset import Dataset
from sslmc_cli.tables.features import NoFeaturesError
from sslmc_cli.tables.labels import read_names
from sslmc_cli.tables.options import ReadOptions
from sslmc_cli.tables.sheet import Sheet
from sslmc_cli.tables.text import Text, file_bytes, format_of

ROUNDING = 0.005  # of each probability, when it is saved with two decimals
LEAST_SLACK, MOST_SLACK = 0.02, 0.1  # of their sum


@dataclass(frozen=True)
class LoadedTable:
    data: TableData
    # Each sha256 by which a manifest may know it. A text has one for each kind of line end.
    digests: tuple[str, ...]
    rows: Indices = field(compare=False)  # each one's number in the file, or in X
    path: Path | None = None
    notes: tuple[str, ...] = ()  # on what was unusual in the file
    feature_notes: tuple[str, ...] = ()  # on which columns are features, where any are needed
    idle: tuple[str, ...] = ()  # the keys that its format has no use for

    @property
    def sha256(self) -> str:
        """Return the digest of its text with LF line ends, of its .npz file, or of its arrays."""
        return self.digests[0]


def _numbers(given: Dataset, columns: Sequence[Column]) -> Array:
    """[row, column], with NaN for text."""
    sheet = given.sheet
    marks, _ = decimal_marks(columns, sheet.delimiter, given.read_options.decimal)
    read = (
        read_numbers(column, mark, np.empty(len(sheet.lines))).values[given.rows]
        for column, mark in zip(columns, marks, strict=True)
    )
    return np.column_stack(list(read))


def _refuse_missing_cluster(given: Dataset, rest: Array, slack: float) -> None:
    """rest is what each row's memberships lack of 1."""
    options = given.read_options
    known = {*given.clusters, *(given.sheet.find(name, "ignore") for name in options.ignore)}
    for column in (own for own in given.sheet.columns if own not in known):
        if np.all(np.abs(_numbers(given, [column])[:, 0] - rest) <= slack):
            raise InputError(
                f"they sum to 1 only with {column.name}. If that is a cluster, list it too; "
                f"if it is the chance of no cluster, write ignore: {column.name}"
            )


def _probabilities(given: Dataset) -> Array:
    """[row, cluster], summing to 1."""
    sheet, table = given.sheet, _numbers(given, given.clusters)
    for column, values in zip(given.clusters, table.T, strict=True):
        if len(wrong := np.flatnonzero(~(values >= 0))):
            kind = "negative" if values[wrong[0]] < 0 else "no number"
            raise InputError(f"{sheet.cell(column, given.rows[wrong[0]])} is {kind}")
    sums = table.sum(axis=1)
    slack = np.clip(ROUNDING * table.shape[1], LEAST_SLACK, MOST_SLACK) + 1e-9
    if len(over := np.flatnonzero(sums > 1 + slack)):
        place, names = sheet.place(given.rows[over[0]]), [own.name for own in given.clusters]
        raise InputError(
            f"{place}: {listed(names, 5)} sum to {sums[over[0]]:.4g}, and not to 1 or less"
        )
    if sums.min() < 1 - slack:
        _refuse_missing_cluster(given, 1 - sums, slack)
        sheet.note(
            f"the memberships sum to between {sums.min():.3g} and {sums.max():.3g}, so each row is "
            "rescaled to 1, and a row of zeros is even"
        )
    table = np.where(sums[:, None] > 0, table, 1)
    return table / table.sum(axis=1, keepdims=True)


def _memberships(given: Dataset) -> Array | None:
    if len(set(given.clusters)) < len(given.clusters):
        raise InputError("a column is listed twice")
    if len(given.clusters) != 1:
        return _probabilities(given) if given.clusters else None
    (column,), (names, codes) = given.clusters, given.cluster_names()
    shares = [own for own in map(number_in, names) if own is not None and 0 <= own <= 1]
    if len(shares) == len(names) and not set(shares) <= {0, 1}:
        raise InputError(
            f"{column.name} holds probabilities, not names; list one for every cluster"
        )
    if len(blank := given.rows[codes < 0]):
        raise InputError(f"{given.sheet.cell(column, blank[0])} is no cluster; each row needs one")
    return codes


def _classes(given: Dataset) -> Array:
    """Numbered in the order of their values, if they are numbers, and else of their names."""
    if absent := set(given.classes) - set(given.labels):
        raise InputError(f"classes: no row has the class {quoted(min(absent))}")
    values = {name: number_in(name) for name in given.classes}
    classes = sorted(values, key=lambda name: (values[name] is None, values[name] or 0, name))
    if len(classes) < 2:
        assert given.target
        found = f"only the class {classes[0]}" if classes else "no class"
        raise InputError(
            f"target: the column {given.target.name} holds {found}; it takes two or more"
        )
    places = {name: place for place, name in enumerate(classes)}
    return np.array([places.get(label, NO_CLASS) for label in given.labels])


def _groups(given: Dataset, name: str) -> Indices:
    column = given.sheet.find(name, "groups")
    cells = compress(column, given.features.is_data)
    names, groups = read_names(cells, given.features.decimal, declared=column.declared)
    if len(blank := given.rows[groups < 0]):
        raise InputError(
            f"groups: {given.sheet.cell(column, blank[0])} is no group; each row needs one"
        )
    if len(names) < 2:
        raise InputError(f"groups: the column {name} holds one group only")
    return groups


def _test_rows(given: Dataset, name: str, groups: Indices | None) -> Array:
    column = given.sheet.find(name, "test")
    names, codes = read_names(compress(column, given.features.is_data), given.features.decimal)
    marks = [n for n, own in enumerate(names) if own.lower() in ("1", "true", "test")]
    is_test = np.isin(codes, marks)
    if is_test.all() or not (is_test & given.is_labelled).any():
        raise InputError(
            f"test: {name} must be 1, true or test in some rows that have a class, and not in all; "
            f"it holds {listed(names, 5)}"
        )
    if groups is not None and (both := is_test & np.isin(groups, groups[~is_test])).any():
        raise InputError(
            f"test: {given.sheet.place(given.rows[both.argmax()])} is a test row, "
            "but its group is in the pool too"
        )
    if len(names) > 2 or "2" in names:  # as folds, or 1 for training
        given.sheet.note(
            f"the test rows are the {is_test.sum():,} where {name} is {names[marks[0]]}"
        )
    return is_test


def _with_features(sheet: NamedColumns, options: ReadOptions) -> tuple[Dataset, str | None]:
    """And why it has none. Given clusters need none, and a DataFrame's text may be enough."""
    notes = {heading: list(items) for heading, items in sheet.notes.items()}
    try:
        return Dataset(sheet, options), None
    except InputError as error:
        has_text = sheet.keeps_text and isinstance(error, NoFeaturesError)
        if not has_text and (options.features or not options.clusters):
            raise
        sheet.notes = notes
        # Any other fault is raised again by the second reading.
        return Dataset(sheet, replace(options, features=None)), str(error)


def _frame(given: Dataset, options: ReadOptions, x: Array) -> tuple[Any, tuple[int, ...]]:
    """The user's DataFrame for their own estimators, and where the first axes of x stand in it."""
    sheet, names = given.sheet, given.features.names
    if not isinstance(sheet, Arrays) or sheet.frame is None:
        return None, ()
    if options.wants_all(sheet.names):
        return type(sheet.frame)(x, columns=names), tuple(range(len(names)))
    chosen = [sheet.find(name, "features").name for name in options.features or ()]
    wanted = [name for name in dict.fromkeys(chosen or sheet.names) if name not in given.unused]
    frame = sheet.frame.iloc[:, [sheet.names.index(name) for name in wanted]]
    return frame, tuple(wanted.index(name) for name in names if name in wanted)


def read_truth(sheet: NamedColumns, options: ReadOptions) -> LoadedTable:
    given, fault = _with_features(sheet, options)
    with about("memberships"):
        memberships = _memberships(given)
    choice = list(given.choice_of_features())
    if len(choice) == 1 and (options.features or isinstance(sheet, Arrays)):
        choice = []  # those that were asked for
    feature_notes = (*choice, *given.gaps(), *([f"no features are used: {fault}"] if fault else []))
    x = np.ascontiguousarray(given.features.X)
    if (gaps := np.isnan(x)).any():
        fill_with_medians(x, gaps)
    frame, frame_axes = _frame(given, options, x)
    groups = None if options.groups is None else _groups(given, options.groups)
    is_test = None if options.test is None else _test_rows(given, options.test, groups)
    classes, filled = _classes(given), gaps if gaps.any() else None
    data = TableData(x, classes, memberships, frame, frame_axes, filled, fault, groups, is_test)
    notes = tuple(given.oddities())
    idle = sheet.idle_options
    return LoadedTable(data, (data.digest,), given.rows, None, notes, feature_notes, idle)


def read_file(path: Path, options: ReadOptions) -> LoadedTable:
    with about(path):
        suffix = format_of(path)
        content = file_bytes(path, is_binary=suffix == ".npz")
        if suffix == ".npz":
            truth = read_truth(from_npz(content, options.classes), options)
            return replace(truth, digests=(sha256(content).hexdigest(),), path=path)
        sheet: NamedColumns | None = None
        if (text := Text(content, options.encoding, "encoding")).is_arff or suffix == ".arff":
            sheet = Arff(text, options)
        elif options.target is not None:
            sheet = Sheet(text, options.target)
        if sheet:
            return replace(read_truth(sheet, options), digests=text.digests(), path=path)
    raise SettingError("target", "this key is required with a CSV file: its column of classes")
