"""A sheet as features and labels, with an account of how it was read."""

from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from sslmc_cli.errors import InputError, listed
from sslmc_cli.tables.features import read_features
from sslmc_cli.tables.labels import UNLABELLED, Target, read_target
from sslmc_cli.tables.numbers import number_in
from sslmc_cli.tables.sheet import Sheet

NEW_COLUMNS = ("predicted", "probability")


class Dataset:
    def __init__(
        self,
        path: Path,
        target: str | None,
        classes: Sequence[str],
        *,
        only: Sequence[str] = (),
        ignore: Sequence[str] = (),
        encoding: str = "utf-8",
        decimal: str | None = None,
        missing: Sequence[str] = (),
    ) -> None:
        if decimal not in (None, ".", ","):
            raise InputError("--decimal must be . or ,")
        gaps = [gap for gap in map(number_in, missing) if gap is not None]
        if len(gaps) < len(missing):
            raise InputError("--missing takes numbers, such as -999")
        sheet = self.sheet = Sheet(path, encoding, target)
        place = self._target_place = None if target is None else sheet.find(target, "--target")
        skip = {place, *(sheet.find(name, "--ignore") for name in ignore)}
        if set(NEW_COLUMNS) <= set(sheet.names):  # an earlier result
            skip |= {sheet.names.index(name) for name in NEW_COLUMNS}
        chosen = [sheet.find(name, "--features") for name in only]
        self._overruled = [sheet.names[n] for n in chosen if n in skip]
        self.features = read_features(sheet, skip=skip, only=chosen, decimal=decimal, gaps=gaps)
        self.rows = np.flatnonzero(self.features.is_data).astype(np.int32)  # of the sheet
        self.lines = sheet.lines[self.rows]
        self._target = Target(np.full(len(self.rows), None), [], [], {})
        if place is not None:
            cells = compress(sheet.columns[place], self.features.is_data)
            self._target = read_target(cells, self.lines, classes, self.features.decimal)
        self.labels, self.classes = self._target.labels, self._target.classes
        self.is_labelled = self.labels.astype(bool)

    def account(self) -> Iterator[str]:
        yield f"{len(self.rows):,} rows, {self.is_labelled.sum():,} with a label"
        if words := self._target.blank_words:
            yield f"taken as no label, since not in --classes: {listed(words)}"
        if respelt := self._target.respelt:
            pairs = [f"{typed} as {meant}" for typed, meant in respelt.items()]
            yield f"labels read as numbers: {listed(pairs, 5)}"
        yield from self._of_columns()
        yield from self._of_lines()
        yield from self._of_gaps()

    def _of_columns(self) -> Iterator[str]:
        features = self.features
        yield f"used: {listed(features.used)}"
        if self._overruled:
            yield f"left out (the target, ignored or predicted): {listed(self._overruled)}"
        for reason, names in features.left_out.items():
            yield f"left out ({reason}): {listed(names)}"
        if "text" in features.left_out:
            yield "--features and --ignore choose other columns; text in --features is a category"
        elif set(features.left_out) & {"identifier", "date", "mostly empty"}:
            yield "--features and --ignore choose other columns"
        if self.sheet.has_row_names:
            yield "the first cell of each row is read as its name, which the header leaves out"
        for way, names in features.unusual.items():
            yield f"read {way}: {listed(names)}"

    def _of_lines(self) -> Iterator[str]:
        sheet, summaries = self.sheet, self.features.summaries
        featureless = np.setdiff1d(np.flatnonzero(~self.features.is_data), summaries)
        for reason, lines in {
            f"above the header on line {sheet.header.line}": sheet.title_lines,
            "that repeat the header": sheet.repeated_headers,
            "that sum up other rows": sheet.lines[summaries].tolist(),
            "with no features": sheet.lines[featureless].tolist(),
        }.items():
            if lines:
                yield f"lines passed over, {reason}: {listed(lines)}"
        if self._target_place is not None and len(featureless):
            cells = sheet.columns[self._target_place]
            has_label = np.fromiter((cell.lower() not in UNLABELLED for cell in cells), bool)
            if lost := sheet.lines[featureless[has_label[featureless]]].tolist():
                yield f"of those, lines whose label is therefore not used: {listed(lost)}"
        if sheet.long_rows:
            starts = listed(sheet.long_rows)
            yield f"lines where a quotation mark opens a cell of several lines: {starts}"
        widths = sheet.widths[self.rows]
        uneven = (widths != len(sheet.names)) & (widths != np.bincount(widths).argmax())
        if uneven.any():
            odd = listed(self.lines[uneven].tolist())
            yield f"lines with too few or too many cells, which may be out of place: {odd}"

    def _of_gaps(self) -> Iterator[str]:
        if empty := self.features.empty_cells:
            yield f"empty cells, which count as their column's median: {empty:,}"
        for code, cells in list(self.features.gap_codes.items())[:5]:
            yield (
                f"{code:.15g} stands apart from the other values, in {cells.total():,} cells of "
                f"{listed(list(cells), 10)}, and is used as a number; if it marks a gap, "
                f"give --missing={code:.15g}, or empty those cells"
            )
