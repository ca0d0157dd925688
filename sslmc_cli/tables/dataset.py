"""Turn the named columns of any format into features and labels, and report how they were read."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, compress, repeat

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.errors import InputError, listed, quoted
from sslmc_cli.tables.cell_numbers import decimal_marks
from sslmc_cli.tables.columns import Column, NamedColumns
from sslmc_cli.tables.features import EXCLUDED, Features, columns_to_skip, read_features
from sslmc_cli.tables.labels import is_unlabelled, read_labels, read_names, refuse_similar_clusters
from sslmc_cli.tables.options import ReadOptions
from sslmc_cli.tables.rows import refuse_further_headers
from sslmc_cli.tables.sheet import LONG_ROWS

NEW_COLUMNS = ("predicted", "probability", "predicted_from")
USED, LEFT_OUT = "used", "left out"  # how the sheet's notes on the choice of features begin


MOST_LISTED, MOST_LONG_ROWS_LISTED = 40, 5  # items in a note; long rows are ordinary among texts


class Dataset:
    """A table's features, labels and classes.

    rows holds the sheet's rows that are data. Each has a line number, features, and a label or
    None.
    """

    def __init__(self, sheet: NamedColumns, read_options: ReadOptions) -> None:
        if read_options.decimal not in (None, ".", ","):
            raise InputError(f"{read_options.option('decimal')} must be . or ,")
        real_values = read_options.real_values
        if both := sorted(real_values.intersection(read_options.missing)):
            raise InputError(
                f"{read_options.option('missing')} has both {quoted(both[0])} and "
                f"{quoted('not ' + both[0])}; keep one"
            )
        for column in sheet.columns:
            column.real_values = real_values
        self.sheet, self.read_options = sheet, read_options
        self.target = self._find_target()
        self.clusters = [
            sheet.find(name, read_options.option("clusters")) for name in read_options.clusters
        ]
        if self.target in self.clusters:
            options = " and ".join(map(read_options.option, ("target", "clusters")))
            raise InputError(f"{options} name the same column; the labels need a separate one")
        self._skipped = self._non_feature_columns()
        self.features = self._read_features(self._skipped)
        self.rows = np.flatnonzero(self.features.is_data).astype(np.int32)
        self.lines = sheet.lines[self.rows]
        sheet.check_rows(self.rows)
        self.labels, self.classes = self._read_labels()
        self.is_labelled = self.labels.astype(bool)

    def _find_target(self) -> Column | None:
        return self.sheet.target(self.read_options.target, self.read_options.option("target"))

    def _non_feature_columns(self) -> set[Column]:
        """Return the columns that are never features, as the target and the ignored ones."""
        sheet = self.sheet
        skip = {*columns_to_skip(sheet, self.read_options), *filter(None, [self.target])}
        if set(NEW_COLUMNS[:2]) <= set(sheet.names) and not sheet.inputs:  # a result of `label`
            skip |= {column for column in sheet.columns if column.name in NEW_COLUMNS}
        return skip

    @property
    def unused(self) -> set[object]:
        """The names of the columns that nothing may learn from."""
        notes = (self.sheet.notes.get(f"{LEFT_OUT} ({reason})", ()) for reason in EXCLUDED)
        skipped = (column.name for column in self.sheet.columns if column in self._skipped)
        return {*chain.from_iterable(notes), *skipped}

    def _decimal(self) -> str:
        """Return the decimal mark with which to write numbers into this file."""
        return decimal_marks(self.sheet.columns, self.sheet.delimiter, self.read_options.decimal)[1]

    def _read_features(self, skip: Collection[Column]) -> Features:
        """Read the features, leaving out the columns in skip.

        If the options ask for none, X has no axes, and the data are the rows with a cluster or a
        label.
        """
        sheet, is_data = self.sheet, np.ones(len(self.sheet.lines), bool)
        if self.read_options.features is not None:
            return read_features(sheet, self.read_options, skip, self.clusters)
        if sheet.has_stray_rows:
            label_and_cluster_columns = [*self.clusters, *filter(None, [self.target])]
            refuse_further_headers(sheet, label_and_cluster_columns, np.flatnonzero(is_data))
            is_filled = np.any(
                [np.fromiter(map(bool, column), bool) for column in label_and_cluster_columns],
                axis=0,
            )
            is_data = sheet.skip_rows(np.flatnonzero(~is_filled), "with no cluster")
        no_axes = np.empty((is_data.sum(), 0))
        return Features(no_axes, [], is_data, self._decimal(), shares_scale=False)

    def _where(self, index: int) -> str:
        """Say where the nth row of data stands in the file, as "on line 7"."""
        return f"on {self.sheet.place(self.rows[index])}"

    def _read_labels(self) -> tuple[Array, list[str]]:
        return self._labels_with([])

    def _labels_with(self, extra: Sequence[tuple[str, str]]) -> tuple[Array, list[str]]:
        """Read the target's labels, followed by extra ones, and return them with the classes.

        Each extra label comes with where it stands, for messages. A row without a label has None.
        """
        row_count, declared = len(self.rows), self.target.declared if self.target else ()
        cells = (
            compress(self.target, self.features.is_data) if self.target else repeat("", row_count)
        )
        return read_labels(
            chain(cells, (label for label, _ in extra)),
            lambda index: self._where(index) if index < row_count else extra[index - row_count][1],
            self.features.decimal,
            self.read_options,
            self.sheet,
            declared,
        )

    def cluster_names(self, *, has_outliers: bool = False) -> tuple[list[str], Indices]:
        """Return the names in the column of clusters, and each row's index among them or −1.

        With has_outliers a negative number means no cluster, as HDBSCAN and BERTopic write it.
        """

        column = self.clusters[0]

        def is_no_cluster(name: str) -> bool:
            if name in column.real_values:
                return False
            is_outlier = has_outliers and re.fullmatch(r"[-−]0*[1-9]\d*", name)
            return bool(is_outlier) or name in self.read_options.missing

        cells = compress(column, self.features.is_data)
        names, codes = read_names(
            cells, self.features.decimal, is_no_cluster, column.declared, column.real_values
        )
        refuse_similar_clusters(names, codes, self._where)
        return names, codes

    def account(self) -> Iterator[str]:
        """Yield the lines that tell the user how the table was read."""
        yield f"{len(self.rows):,} rows, {self.is_labelled.sum():,} with a label"
        yield from chain(self.feature_notes(), self.gaps(), self.reading_notes())

    def _notes(self, is_wanted: Callable[[str], bool]) -> Iterator[str]:
        """Yield a line for each of the sheet's notes whose heading is wanted."""
        for heading, items in self.sheet.notes.items():
            if is_wanted(heading):
                most = MOST_LONG_ROWS_LISTED if heading == LONG_ROWS else MOST_LISTED
                yield f"{heading}: {listed(items, most)}" if items else heading

    def feature_notes(self) -> Iterator[str]:
        """Yield the notes on which columns are features, and why others are left out."""
        yield from self._notes(lambda heading: heading.startswith(USED))
        if left_out := list(self._notes(lambda heading: heading.startswith(LEFT_OUT))):
            yield from left_out
            if self.read_options.in_config:
                yield "to use other columns, text too, list them in the features of this case"

    def gaps(self) -> Iterator[str]:
        """Yield a note that counts the empty cells among the features, if there are any."""
        empty_by_axis = np.isnan(self.features.X).sum(axis=0)
        if (column_of_axis := self.features.column_of_axis) is not None:
            # A text column's empty cell is a gap on each of its axes.
            empty_by_axis = empty_by_axis[np.unique(column_of_axis, return_index=True)[1]]
        if empty := empty_by_axis.sum():
            yield f"empty cells, which count as their column's median: {empty:,}"

    def reading_notes(self) -> Iterator[str]:
        """Yield the notes on anything unusual in the file, such as units and skipped lines."""
        sheet, features = self.sheet, self.features
        yield from self._notes(lambda heading: not heading.startswith((USED, LEFT_OUT)))
        if self.target and not features.is_data.all():
            is_lost = ~features.is_data & ~np.fromiter(map(is_unlabelled, self.target), bool)
            if lost := sheet.lines[is_lost].tolist():
                yield f"lines skipped, whose label is therefore not used: {listed(lost)}"
