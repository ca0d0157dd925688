"""A sheet as features and labels, with an account of how it was read."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sslmc_cli.errors import InputError, listed
from sslmc_cli.sheets.features import read_features
from sslmc_cli.sheets.labels import Target, read_target
from sslmc_cli.sheets.sheet import Sheet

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
    ) -> None:
        if decimal not in (None, ".", ","):
            raise InputError("--decimal must be . or ,")
        sheet = self.sheet = Sheet(path, encoding, target)
        place = None if target is None else sheet.find(target, "--target")
        skip = {place, *(sheet.find(name, "--ignore") for name in ignore)}
        if set(NEW_COLUMNS) <= set(sheet.names):  # an earlier result
            skip |= {sheet.names.index(name) for name in NEW_COLUMNS}
        chosen = [sheet.find(name, "--features") for name in only]
        self.features = read_features(sheet, skip=skip, only=chosen, decimal=decimal)
        self.rows = [sheet.rows[n] for n in np.flatnonzero(self.features.is_data)]
        found = Target([None] * len(self.rows), [], [])
        if place is not None:
            found = read_target(self.rows, place, classes)
        self.labels, self.classes, self._blank_words = (
            found.labels,
            found.classes,
            found.blank_words,
        )
        self.is_labelled = np.array([label is not None for label in self.labels])

    def account(self) -> Iterator[str]:
        features = self.features
        yield f"{len(self.rows):,} rows, {self.is_labelled.sum():,} with a label"
        if self._blank_words:
            yield f"taken as no label, since not in --classes: {listed(self._blank_words)}"
        yield f"used: {listed(features.used)}"
        for reason, names in features.left_out.items():
            yield f"left out ({reason}): {listed(names)}"
        if set(features.left_out) & {"identifier", "date", "mostly empty"}:
            yield "--features and --ignore choose other columns"
        if long := [row.line for row in self.rows if any("\n" in cell for cell in row.cells)]:
            yield f"lines where a quotation mark opens a cell of several lines: {listed(long)}"
        if skipped := [self.sheet.rows[n].line for n in np.flatnonzero(~features.is_data)]:
            yield f"lines passed over, with no features or with totals: {listed(skipped)}"
        if empty := np.isnan(features.X).sum():
            yield f"empty cells, which count as their column's median: {empty:,}"
