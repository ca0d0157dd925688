"""The table of `label` and `suggest`, with any files of labels and of embeddings."""

from collections.abc import Collection
from difflib import get_close_matches

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import about
from sslmc_cli.labelling.label_files import (
    DOUBTFUL,
    RANDOM,
    label_files,
    read_answers,
    with_answers,
)
from sslmc_cli.tables.columns import Column
from sslmc_cli.tables.dataset import Dataset
from sslmc_cli.tables.embeddings import read_embeddings
from sslmc_cli.tables.features import Features
from sslmc_cli.tables.sheet import Sheet

TYPO_SIMILARITY = 0.8  # a target whose name is this close to a column's is not a new column


class LabelledSheet(Dataset):
    """A CSV table's features and labels, with those from --embeddings and --labels."""

    sheet: Sheet
    at_random: Array | None = None  # a mask, if the files of labels say how rows were picked
    blanks = 0  # random rows that the user left blank, in files that are otherwise filled in

    def _find_target(self) -> Column | None:
        """Return the column of labels, or None if the table may lack it and has no similar name."""
        target = self.read_options.target or ""
        names = [*map(str.casefold, self.sheet.names), "line", "picked"]  # which suggest adds
        is_new = not get_close_matches(target.strip().casefold(), names, cutoff=TYPO_SIMILARITY)
        return None if is_new and self.read_options.target_may_be_new else super()._find_target()

    def _read_features(self, skip: Collection[Column]) -> Features:
        """Read the features from --embeddings if it is given, and else from the columns."""
        if not (source := self.read_options.embeddings):
            return super()._read_features(skip)
        with about(f"--embeddings {source}"):
            X = read_embeddings(source, self.sheet)
        self.sheet.note(f"used: the {X.shape[1]:,} axes of {source}, as embeddings")
        return Features(X, [], np.ones(len(X), bool), self._decimal(), shares_scale=True)

    def _read_labels(self) -> tuple[Array, list[str]]:
        """Return each row's label and the classes, from the table and the files of labels.

        Also set label_files, at_random and blanks.
        """
        sheet, paths, target = self.sheet, self.read_options.labels, self.read_options.target or ""
        self.label_files = [file for path in paths for file in label_files(path, sheet, target)]
        by_file = [list(read_answers(path, sheet, target)) for path in self.label_files]
        answers = [answer for file in by_file for answer in file]
        if any(answer.picked is not None for answer in answers):
            # A random row that was left blank, and labelled later as doubtful, is no check.
            doubtful_rows = {answer.row for answer in answers if answer.picked == DOUBTFUL}
            drawn = (answer for answer in answers if answer.picked == RANDOM)
            random_rows = [
                answer.row for answer in drawn if answer.label or answer.row not in doubtful_rows
            ]
            self.at_random = np.isin(self.rows, random_rows)
        typed, row_count = [answer for answer in answers if answer.label], len(self.rows)
        labels, classes = self._labels_with([(answer.label, answer.where) for answer in typed])
        if paths:
            labels = with_answers(sheet, self.rows, labels[:row_count], typed, labels[row_count:])
        if self.at_random is not None:
            begun_files = (file for file in by_file if any(answer.label for answer in file))
            offered_rows = [answer.row for file in begun_files for answer in file]
            is_blank = np.isin(self.rows, offered_rows) & ~labels.astype(bool)
            self.blanks = int(np.sum(self.at_random & is_blank))
        return labels, classes
