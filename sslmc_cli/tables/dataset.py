"""A sheet as features and labels, with an account of how it was read."""

from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import numpy as np

from sslmc_cli.errors import InputError, listed
from sslmc_cli.tables.features import Features, read_features
from sslmc_cli.tables.labels import Target, is_unlabelled, read_target
from sslmc_cli.tables.numbers import decimal_marks, number_in
from sslmc_cli.tables.reading import Reading
from sslmc_cli.tables.rows import refuse_further_headers
from sslmc_cli.tables.sheet import Sheet

NEW_COLUMNS = ("predicted", "probability")


class Dataset:
    def __init__(self, path: Path, reading: Reading) -> None:
        if reading.decimal not in (None, ".", ","):
            raise InputError("--decimal must be . or ,")
        encoding = None if reading.in_config else reading.encoding
        sheet = self.sheet = Sheet(path, encoding, reading.target)
        self.target = None
        if reading.target is not None:
            self.target = sheet.find(reading.target, reading.option("target"))
        self.clusters = [sheet.find(name, reading.option("clusters")) for name in reading.clusters]
        self.features = self._read_features(reading)
        self.rows = np.flatnonzero(self.features.is_data).astype(np.int32)  # of the sheet
        self.lines = sheet.lines[self.rows]
        self.labels, self.classes, self._label_notes = self._read_labels(reading)
        self.is_labelled = self.labels.astype(bool)

    def _read_features(self, reading: Reading) -> Features:
        sheet, rows = self.sheet, len(self.sheet.lines)
        known = [*self.clusters, *filter(None, [self.target])]
        skip = {*known, *(sheet.find(name, "--ignore") for name in reading.ignore)}
        if set(NEW_COLUMNS) <= set(sheet.names):  # an earlier result
            skip |= {column for column in sheet.columns if column.name in NEW_COLUMNS}
        if reading.features is not None:
            return read_features(sheet, reading, skip)
        is_data = np.any([np.fromiter(map(bool, column), bool) for column in known], axis=0)
        refuse_further_headers(sheet, known, np.arange(rows))
        _, decimal = decimal_marks(sheet.columns, sheet.delimiter, reading.decimal)
        return Features(np.empty((is_data.sum(), 0)), [], is_data, decimal)

    def _read_labels(self, reading: Reading) -> Target:
        if self.target is None:
            return Target(np.full(len(self.rows), None), [], [])
        # A number such as 9 may mark a gap in the features and still be a class.
        words = [word for word in reading.missing if number_in(word) is None]
        cells = compress(
            self.target.without(set(words) - set(reading.classes)), self.features.is_data
        )
        return read_target(
            cells, lambda n: f"on line {self.lines[n]}", self.features.decimal, reading
        )

    def account(self) -> Iterator[str]:
        sheet, features = self.sheet, self.features
        yield f"{len(self.rows):,} rows, {self.is_labelled.sum():,} with a label"
        yield from self._label_notes
        yield from features.notes
        if empty := np.isnan(features.X).sum():
            yield f"empty cells, which count as their column's median: {empty:,}"
        featureless = np.setdiff1d(np.flatnonzero(~features.is_data), features.summaries)
        for reason, lines in {
            f"above the header on line {sheet.header.line}": sheet.title_lines,
            "that repeat the header": sheet.repeated_headers,
            "that sum up other rows": sheet.lines[features.summaries].tolist(),
            "with no features": sheet.lines[featureless].tolist(),
        }.items():
            if lines:
                yield f"lines passed over, {reason}: {listed(lines)}"
        if self.target and len(featureless):
            has_label = ~np.fromiter(map(is_unlabelled, self.target), bool)
            if lost := sheet.lines[featureless[has_label[featureless]]].tolist():
                yield f"of those, lines whose label is therefore not used: {listed(lost)}"
        yield from sheet.notes(self.rows)
