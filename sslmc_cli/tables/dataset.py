"""A sheet as features and labels, with an account of how it was read."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from itertools import chain, compress, repeat
from pathlib import Path

import numpy as np

from sslmc_cli.errors import InputError, about, listed, quoted
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.tables.categories import read_names
from sslmc_cli.tables.column import Column
from sslmc_cli.tables.embeddings import read_embeddings
from sslmc_cli.tables.features import Features, read_features
from sslmc_cli.tables.labels import is_unlabelled, read_labels
from sslmc_cli.tables.numbers import decimal_marks, number_in
from sslmc_cli.tables.reading import Reading
from sslmc_cli.tables.rows import refuse_further_headers
from sslmc_cli.tables.sheet import Sheet
from sslmc_cli.tables.suggestions import RANDOM, read_answers

NEW_COLUMNS = ("predicted", "probability")


class Dataset:
    """rows are those of the sheet that are data. Each has a line, features, and a label or None."""

    def __init__(self, path: Path, reading: Reading) -> None:
        if reading.decimal not in (None, ".", ","):
            raise InputError("--decimal must be . or ,")
        encoding = None if reading.in_config else reading.encoding
        sheet = Sheet(path, encoding, reading.target, may_be_one_column=bool(reading.embeddings))
        self.sheet, self.reading = sheet, reading
        self.target = self._find_target()
        self.clusters = [sheet.find(name, reading.option("clusters")) for name in reading.clusters]
        self.features = self._read_features()
        self.rows = np.flatnonzero(self.features.is_data).astype(np.int32)
        self.lines = sheet.lines[self.rows]
        self.at_random: Array | None = (
            None  # a mask, if the files of labels say how rows were picked
        )
        self._read_labels()
        self.is_labelled = self.labels.astype(bool)

    def _find_target(self) -> Column | None:
        if (target := self.reading.target) is None:
            return None
        names = [name.casefold() for name in self.sheet.names]
        is_new = not get_close_matches(target.strip().casefold(), names, cutoff=0.8)  # nor a typo
        if is_new and self.reading.target_may_be_new:
            return None
        return self.sheet.find(target, self.reading.option("target"))

    def _read_features(self) -> Features:
        sheet, reading, rows = self.sheet, self.reading, len(self.sheet.lines)
        known = [*self.clusters, *filter(None, [self.target])]
        skip = {*known, *(sheet.find(name, "--ignore") for name in reading.ignore)}
        if set(NEW_COLUMNS) <= set(sheet.names):  # an earlier result
            skip |= {column for column in sheet.columns if column.name in NEW_COLUMNS}
        if reading.features is not None:
            return read_features(sheet, reading, skip)
        _, decimal = decimal_marks(sheet.columns, sheet.delimiter, reading.decimal)
        if reading.embeddings:
            with about(f"--embeddings {reading.embeddings}"):
                X = read_embeddings(reading.embeddings, sheet.lines)
            note = f"used: the {X.shape[1]:,} axes of {reading.embeddings}, on one scale"
            return Features(X, [], np.ones(rows, bool), decimal, [note], shares_scale=True)
        refuse_further_headers(sheet, known, np.arange(rows))
        is_data = np.any([np.fromiter(map(bool, column), bool) for column in known], axis=0)
        return Features(np.empty((is_data.sum(), 0)), [], is_data, decimal)

    def _read_labels(self) -> None:
        """Those in the table and those in the files of labels, all by the same rules."""
        reading, count = self.reading, len(self.rows)
        files = [read_answers(path, self.sheet, reading.target or "") for path in reading.labels]
        answers = list(chain(*files))
        typed = [answer for answer in answers if answer.label]
        own = compress(self.target, self.features.is_data) if self.target else repeat("", count)
        # A number such as 9 may mark a gap in the features and still be a class.
        gaps = {word for word in reading.missing if number_in(word) is None} - {*reading.classes}
        cells = ("" if cell in gaps else cell for cell in chain(own, (a.label for a in typed)))

        def where(place: int) -> str:
            return f"on line {self.lines[place]}" if place < count else typed[place - count].where

        labels, self.classes, self._notes = read_labels(
            cells, where, self.features.decimal, reading
        )
        self.labels, sources = labels[:count], np.arange(count)
        for place, answer in enumerate(typed, count):
            if labels[place] is None:
                continue
            if not self.features.is_data[answer.row]:
                raise InputError(f"the label {answer.where} is for a row that is passed over")
            row = np.searchsorted(self.rows, answer.row)
            if self.labels[row] not in (None, labels[place]):
                raise InputError(
                    f"the row on line {self.lines[row]} has two labels: {quoted(self.labels[row])} "
                    f"{where(sources[row])} and {quoted(labels[place])} {answer.where}; keep one"
                )
            self.labels[row], sources[row] = labels[place], place
        if files:
            self._notes.insert(0, f"rows with a label from --labels: {np.sum(sources >= count):,}")
        if any(answer.picked is not None for answer in answers):
            drawn = [answer.row for answer in answers if answer.picked == RANDOM]
            self.at_random = np.isin(self.rows, drawn)

    def cluster_names(self, gaps: Collection[str] = ()) -> tuple[list[str], Indices]:
        """Of the one column of clusters: its names, and each row's place among them or −1."""
        cells = compress(self.clusters[0], self.features.is_data)
        return read_names(cells, self.features.decimal, {*gaps, *self.reading.missing})

    def account(self) -> Iterator[str]:
        sheet, features = self.sheet, self.features
        yield f"{len(self.rows):,} rows, {self.is_labelled.sum():,} with a label"
        yield from self._notes
        yield from features.notes
        if empty := np.isnan(features.X).sum():
            yield f"empty cells, which count as their column's median: {empty:,}"
        others = np.setdiff1d(np.flatnonzero(~features.is_data), features.summaries)
        for reason, lines in {
            f"above the header on line {sheet.header.line}": sheet.title_lines,
            "that repeat the header": sheet.repeated_headers,
            "that sum up other rows": sheet.lines[features.summaries].tolist(),
            f"with no {'features' if features.names else 'cluster'}": sheet.lines[others].tolist(),
        }.items():
            if lines:
                yield f"lines passed over, {reason}: {listed(lines)}"
        if self.target and len(others):
            has_label = ~np.fromiter(map(is_unlabelled, self.target), bool)
            if lost := sheet.lines[others[has_label[others]]].tolist():
                yield f"of those, lines whose label is therefore not used: {listed(lost)}"
        yield from sheet.notes(self.rows)
