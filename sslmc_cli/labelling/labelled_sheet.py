"""The table of `label` and `suggest`, with any files of labels and of embeddings."""

from collections.abc import Collection
from difflib import get_close_matches

import numpy as np

from sslmc_cli.errors import about
from sslmc_cli.labelling.label_files import (
    DOUBTFUL,
    RANDOM,
    label_files,
    read_answers,
    with_answers,
)
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.columns import Column
from sslmc_cli.tables.dataset import Dataset
from sslmc_cli.tables.embeddings import read_embeddings
from sslmc_cli.tables.features import Features
from sslmc_cli.tables.sheet import Sheet


class LabelledSheet(Dataset):
    sheet: Sheet
    at_random: Array | None = None  # a mask, if the files of labels say how rows were picked
    blanks = 0  # random rows that were passed over, in files that are otherwise filled in

    def _find_target(self) -> Column | None:
        target = self.read_options.target or ""
        names = [*map(str.casefold, self.sheet.names), "line", "picked"]  # which suggest adds
        is_new = not get_close_matches(target.strip().casefold(), names, cutoff=0.8)  # nor a typo
        return None if is_new and self.read_options.target_may_be_new else super()._find_target()

    def _read_features(self, skip: Collection[Column]) -> Features:
        if not (source := self.read_options.embeddings):
            return super()._read_features(skip)
        with about(f"--embeddings {source}"):
            X = read_embeddings(source, self.sheet)
        self.sheet.note(f"used: the {X.shape[1]:,} axes of {source}, as embeddings")
        return Features(X, [], np.ones(len(X), bool), self._decimal(), shares_scale=True)

    def _read_labels(self) -> tuple[Array, list[str]]:
        """Those in the table and those in the files of labels, all by the same rules."""
        sheet, paths, target = self.sheet, self.read_options.labels, self.read_options.target or ""
        self.label_files = [own for path in paths for own in label_files(path, sheet, target)]
        by_file = [list(read_answers(path, sheet, target)) for path in self.label_files]
        answers = [own for file in by_file for own in file]
        if any(answer.picked is not None for answer in answers):
            # A random row that was left blank, and labelled later as doubtful, is no check.
            late = {own.row for own in answers if own.picked == DOUBTFUL}
            drawn = (own for own in answers if own.picked == RANDOM)
            rows = [own.row for own in drawn if own.label or own.row not in late]
            self.at_random = np.isin(self.rows, rows)
        typed, count = [own for own in answers if own.label], len(self.rows)
        labels, classes = self._labels_with([(own.label, own.where) for own in typed])
        if paths:
            labels = with_answers(sheet, self.rows, labels[:count], typed, labels[count:])
        if self.at_random is not None:
            begun = [own.row for file in by_file if any(one.label for one in file) for own in file]
            is_blank = np.isin(self.rows, begun) & ~labels.astype(bool)
            self.blanks = int(np.sum(self.at_random & is_blank))
        return labels, classes
