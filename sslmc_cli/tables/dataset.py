"""Named columns of any format as features and labels, with an account of how it was read."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, compress, repeat

import numpy as np

from sslmc_cli.errors import InputError, listed
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.tables.cell_numbers import decimal_marks
from sslmc_cli.tables.columns import Column, NamedColumns
from sslmc_cli.tables.features import EXCLUDED, Features, columns_to_skip, read_features
from sslmc_cli.tables.labels import is_unlabelled, read_labels, read_names, refuse_twins
from sslmc_cli.tables.options import ReadOptions
from sslmc_cli.tables.rows import refuse_further_headers
from sslmc_cli.tables.sheet import LONG_ROWS

NEW_COLUMNS = ("predicted", "probability", "predicted_from")
USED, LEFT_OUT = "used", "left out"  # how the sheet's notes on the choice of features begin


class Dataset:
    """rows are those of the sheet that are data. Each has a line, features, and a label or None."""

    def __init__(self, sheet: NamedColumns, read_options: ReadOptions) -> None:
        if read_options.decimal not in (None, ".", ","):
            raise InputError(f"{read_options.option('decimal')} must be . or ,")
        self.sheet, self.read_options = sheet, read_options
        self.target = self._find_target()
        self.clusters = [
            sheet.find(name, read_options.option("clusters")) for name in read_options.clusters
        ]
        if self.target in self.clusters:
            options = " and ".join(map(read_options.option, ("target", "clusters")))
            raise InputError(f"{options} name the same column; the labels need one of their own")
        self._skipped = self._no_features()
        self.features = self._read_features(self._skipped)
        self.rows = np.flatnonzero(self.features.is_data).astype(np.int32)
        self.lines = sheet.lines[self.rows]
        sheet.check_rows(self.rows)
        self.labels, self.classes = self._read_labels()
        self.is_labelled = self.labels.astype(bool)

    def _find_target(self) -> Column | None:
        return self.sheet.target(self.read_options.target, self.read_options.option("target"))

    def _no_features(self) -> set[Column]:
        sheet = self.sheet
        skip = {*columns_to_skip(sheet, self.read_options), *filter(None, [self.target])}
        if set(NEW_COLUMNS[:2]) <= set(sheet.names) and not sheet.inputs:  # a result of `label`
            skip |= {column for column in sheet.columns if column.name in NEW_COLUMNS}
        return skip

    @property
    def unused(self) -> set[object]:
        """The names of the columns that nothing may learn from."""
        notes = (self.sheet.notes.get(f"{LEFT_OUT} ({reason})", ()) for reason in EXCLUDED)
        skipped = (own.name for own in self.sheet.columns if own in self._skipped)
        return {*chain.from_iterable(notes), *skipped}

    def _decimal(self) -> str:
        return decimal_marks(self.sheet.columns, self.sheet.delimiter, self.read_options.decimal)[1]

    def _read_features(self, skip: Collection[Column]) -> Features:
        sheet, is_data = self.sheet, np.ones(len(self.sheet.lines), bool)
        if self.read_options.features is not None:
            return read_features(sheet, self.read_options, skip, self.clusters)
        if sheet.has_stray_rows:
            known = [*self.clusters, *filter(None, [self.target])]
            refuse_further_headers(sheet, known, np.flatnonzero(is_data))
            is_filled = np.any([np.fromiter(map(bool, column), bool) for column in known], axis=0)
            is_data = sheet.pass_over(np.flatnonzero(~is_filled), "with no cluster")
        nothing = np.empty((is_data.sum(), 0))
        return Features(nothing, [], is_data, self._decimal(), shares_scale=False)

    def _where(self, place: int) -> str:
        return f"on {self.sheet.place(self.rows[place])}"

    def _read_labels(self) -> tuple[Array, list[str]]:
        return self._labels_with([])

    def _labels_with(self, more: Sequence[tuple[str, str]]) -> tuple[Array, list[str]]:
        """Those of the rows, and then some more, each given with where it stands."""
        count, declared = len(self.rows), self.target.declared if self.target else ()
        own = compress(self.target, self.features.is_data) if self.target else repeat("", count)
        return read_labels(
            chain(own, (label for label, _ in more)),
            lambda place: self._where(place) if place < count else more[place - count][1],
            self.features.decimal,
            self.read_options,
            self.sheet,
            declared,
        )

    def cluster_names(self, *, has_outliers: bool = False) -> tuple[list[str], Indices]:
        """Of the one column of clusters: its names, and each row's place among them or −1.

        HDBSCAN and BERTopic give negative numbers to the rows that they put in no cluster.
        """

        def is_no_cluster(name: str) -> bool:
            is_outlier = has_outliers and re.fullmatch(r"[-−]0*[1-9]\d*", name)
            return bool(is_outlier) or name in self.read_options.missing

        cells = compress(self.clusters[0], self.features.is_data)
        declared = self.clusters[0].declared
        names, codes = read_names(cells, self.features.decimal, is_no_cluster, declared)
        refuse_twins(names, codes, self._where)
        return names, codes

    def account(self) -> Iterator[str]:
        yield f"{len(self.rows):,} rows, {self.is_labelled.sum():,} with a label"
        yield from chain(self.choice_of_features(), self.gaps(), self.oddities())

    def _notes(self, is_wanted: Callable[[str], bool]) -> Iterator[str]:
        for heading, items in self.sheet.notes.items():
            if is_wanted(heading):
                most = 5 if heading == LONG_ROWS else 40  # in a table of texts, they are ordinary
                yield f"{heading}: {listed(items, most)}" if items else heading

    def choice_of_features(self) -> Iterator[str]:
        yield from self._notes(lambda heading: heading.startswith(USED))
        if left_out := list(self._notes(lambda heading: heading.startswith(LEFT_OUT))):
            yield from left_out
            if self.read_options.in_config:
                yield "features chooses other columns, and takes text as a category"

    def gaps(self) -> Iterator[str]:
        if empty := np.isnan(self.features.X).sum():
            yield f"empty cells, which count as their column's median: {empty:,}"

    def oddities(self) -> Iterator[str]:
        sheet, features = self.sheet, self.features
        yield from self._notes(lambda heading: not heading.startswith((USED, LEFT_OUT)))
        if self.target and not features.is_data.all():
            is_lost = ~features.is_data & ~np.fromiter(map(is_unlabelled, self.target), bool)
            if lost := sheet.lines[is_lost].tolist():
                yield f"lines passed over, whose label is therefore not used: {listed(lost)}"
