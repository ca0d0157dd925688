"""A table as the truth of a simulation, from any format: its features, classes and clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.errors import InputError, SettingError, about, listed, quoted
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
    """A table that is ready for a simulation, with its digests and the notes on reading it."""

    data: TableData
    # Each sha256 by which a manifest may know it. A text has one for each kind of line end.
    digests: tuple[str, ...]
    rows: Indices = field(compare=False)  # each data row's number in the file, or in X
    path: Path | None = None
    notes: tuple[str, ...] = ()  # on what was unusual in the file
    feature_notes: tuple[str, ...] = ()  # on which columns are features, where any are needed
    unsupported_keys: tuple[str, ...] = ()  # the config keys that have no effect on its format

    @property
    def sha256(self) -> str:
        """Return the digest of its text with LF line ends, of its .npz file, or of its arrays."""
        return self.digests[0]


def _numbers(dataset: Dataset, columns: Sequence[Column]) -> Array:
    """Return these columns as numbers [data row, column], with NaN for text and gaps."""
    sheet = dataset.sheet
    marks, _ = decimal_marks(columns, sheet.delimiter, dataset.read_options.decimal)
    values = (
        read_numbers(column, mark, np.empty(len(sheet.lines))).values[dataset.rows]
        for column, mark in zip(columns, marks, strict=True)
    )
    return np.column_stack(list(values))


def _refuse_missing_cluster(dataset: Dataset, shortfall: Array, slack: float) -> None:
    """Refuse memberships that an unlisted column would bring to a sum of 1.

    shortfall is what each row's memberships lack of 1, and slack is the tolerance.
    """
    options = dataset.read_options
    known = {*dataset.clusters, *(dataset.sheet.find(name, "ignore") for name in options.ignore)}
    for column in dataset.sheet.columns:
        if column in known:
            continue
        if np.all(np.abs(_numbers(dataset, [column])[:, 0] - shortfall) <= slack):
            raise InputError(
                f"they sum to 1 only with {column.name}. If that is a cluster, list it too; "
                f"if it is the chance of no cluster, write ignore: {column.name}"
            )


def _membership_probabilities(dataset: Dataset) -> Array:
    """Read the columns of memberships as [row, cluster], with each row rescaled to sum to 1.

    Refuse a cell that is negative or no number, and a row whose sum is over 1.
    """
    sheet, table = dataset.sheet, _numbers(dataset, dataset.clusters)
    for column, values in zip(dataset.clusters, table.T, strict=True):
        if len(bad_rows := np.flatnonzero(~(values >= 0))):
            kind = "negative" if values[bad_rows[0]] < 0 else "not a number"
            raise InputError(f"{sheet.cell(column, dataset.rows[bad_rows[0]])} is {kind}")
    sums = table.sum(axis=1)
    slack = np.clip(ROUNDING * table.shape[1], LEAST_SLACK, MOST_SLACK) + 1e-9
    if len(over := np.flatnonzero(sums > 1 + slack)):
        place, names = (
            sheet.place(dataset.rows[over[0]]),
            [column.name for column in dataset.clusters],
        )
        raise InputError(
            f"{place}: {listed(names, 5)} sum to {sums[over[0]]:.4g}, and not to 1 or less"
        )
    if sums.min() < 1 - slack:
        _refuse_missing_cluster(dataset, 1 - sums, slack)
        sheet.note(
            f"the memberships sum to between {sums.min():.3g} and {sums.max():.3g}, so each row is "
            "rescaled to 1, and a row of zeros gets equal probabilities"
        )
    table = np.where(sums[:, None] > 0, table, 1)
    return table / table.sum(axis=1, keepdims=True)


def _memberships(dataset: Dataset) -> Array | None:
    """Return each row's cluster from one column of names, or [row, cluster] from several.

    Return None if the user gave no columns of memberships.
    """
    if len(set(dataset.clusters)) < len(dataset.clusters):
        raise InputError("a column is listed twice")
    if len(dataset.clusters) != 1:
        return _membership_probabilities(dataset) if dataset.clusters else None
    (column,), (names, codes) = dataset.clusters, dataset.cluster_names()
    shares = [number for number in map(number_in, names) if number is not None and 0 <= number <= 1]
    if len(shares) == len(names) and not set(shares) <= {0, 1}:
        raise InputError(
            f"{column.name} holds probabilities, not names; list one for every cluster"
        )
    if len(blank := dataset.rows[codes < 0]):
        raise InputError(
            f"{dataset.sheet.cell(column, blank[0])} names no cluster; each row needs one"
        )
    return codes


def _class_indices(dataset: Dataset) -> Array:
    """Return each row's class as an index, or NO_CLASS. Refuse fewer than two classes.

    Classes that are numbers are ordered by value, and the others by name.
    """
    if absent := set(dataset.classes) - set(dataset.labels):
        raise InputError(f"classes: no row has the class {quoted(min(absent))}")
    values = {name: number_in(name) for name in dataset.classes}
    classes = sorted(values, key=lambda name: (values[name] is None, values[name] or 0, name))
    if len(classes) < 2:
        assert dataset.target
        contents = f"only the class {classes[0]}" if classes else "no class"
        raise InputError(
            f"target: the column {dataset.target.name} holds {contents}; two or more are needed"
        )
    index_of = {name: index for index, name in enumerate(classes)}
    return np.array([index_of.get(label, NO_CLASS) for label in dataset.labels])


def _group_indices(dataset: Dataset, name: str) -> Indices:
    """Return each row's group as an index, from the named column. Every row needs a group."""
    column = dataset.sheet.find(name, "groups")
    cells = compress(column, dataset.features.is_data)
    names, groups = read_names(
        cells, dataset.features.decimal, declared=column.declared, real_values=column.real_values
    )
    if len(blank := dataset.rows[groups < 0]):
        raise InputError(
            f"groups: {dataset.sheet.cell(column, blank[0])} names no group; each row needs one"
        )
    if len(names) < 2:
        raise InputError(f"groups: the column {name} holds one group only; two or more are needed")
    return groups


def _test_rows(dataset: Dataset, name: str, groups: Indices | None) -> Array:
    """Return a mask of the test rows: those where the named column is 1, true or test."""
    column = dataset.sheet.find(name, "test")
    names, codes = read_names(compress(column, dataset.features.is_data), dataset.features.decimal)
    test_codes = [
        index for index, value in enumerate(names) if value.lower() in ("1", "true", "test")
    ]
    is_test = np.isin(codes, test_codes)
    if is_test.all() or not (is_test & dataset.is_labelled).any():
        raise InputError(
            f"test: {name} must be 1, true or test in some rows that have a class, and not in all; "
            f"it holds {listed(names, 5)}"
        )
    if (
        groups is not None
        and (is_in_split_group := is_test & np.isin(groups, groups[~is_test])).any()
    ):
        raise InputError(
            f"test: {dataset.sheet.place(dataset.rows[is_in_split_group.argmax()])} is a test row, "
            "but its group also has rows outside the test set; keep each group on one side"
        )
    if len(names) > 2 or "2" in names:  # as folds, or 1 for training
        dataset.sheet.note(
            f"the test rows are the {is_test.sum():,} where {name} is {names[test_codes[0]]}"
        )
    return is_test


def _read_dataset(sheet: NamedColumns, options: ReadOptions) -> tuple[Dataset, str | None]:
    """Return the dataset and, if it has no features, the reason.

    A table may lack features if the user gave its clusters, or if it is a DataFrame of text.
    """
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


def _user_frame(dataset: Dataset, options: ReadOptions, x: Array) -> tuple[Any, tuple[int, ...]]:
    """Return the DataFrame that a user's estimators get, and the column of each first axis of x.

    The DataFrame is None if the table did not come as one.
    """
    sheet, names = dataset.sheet, dataset.features.names
    if not isinstance(sheet, Arrays) or sheet.frame is None:
        return None, ()
    if options.wants_all(sheet.names):
        return type(sheet.frame)(x, columns=names), tuple(range(len(names)))
    chosen = [sheet.find(name, "features").name for name in options.features or ()]
    wanted = [name for name in dict.fromkeys(chosen or sheet.names) if name not in dataset.unused]
    frame = sheet.frame.iloc[:, [sheet.names.index(name) for name in wanted]]
    return frame, tuple(wanted.index(name) for name in names if name in wanted)


def read_truth(sheet: NamedColumns, options: ReadOptions) -> LoadedTable:
    """Build a simulation's table from named columns. Gaps take their column's median."""
    dataset, why_no_features = _read_dataset(sheet, options)
    with about("memberships"):
        memberships = _memberships(dataset)
    choice = list(dataset.feature_notes())
    if len(choice) == 1 and (options.features or isinstance(sheet, Arrays)):
        choice = []  # it would only repeat the columns that the user gave
    feature_notes = (*choice, *dataset.gaps())
    if why_no_features:
        feature_notes += (f"no features are used: {why_no_features}",)
    x = np.ascontiguousarray(dataset.features.X)
    if (gaps := np.isnan(x)).any():
        fill_with_medians(x, gaps)
    frame, frame_axes = _user_frame(dataset, options, x)
    groups = None if options.groups is None else _group_indices(dataset, options.groups)
    is_test = None if options.test is None else _test_rows(dataset, options.test, groups)
    classes = _class_indices(dataset)
    filled = gaps if gaps.any() else None
    data = TableData(
        x, classes, memberships, frame, frame_axes, filled, why_no_features, groups, is_test
    )
    notes = tuple(dataset.reading_notes())
    unsupported = sheet.unsupported_options
    return LoadedTable(data, (data.digest,), dataset.rows, None, notes, feature_notes, unsupported)


def read_file(path: Path, options: ReadOptions) -> LoadedTable:
    """Read a simulation's table from a CSV, ARFF, KEEL or .npz file."""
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
