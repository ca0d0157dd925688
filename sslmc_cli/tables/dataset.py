"""A sheet as features and labels, with an account of how it was read."""

import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from itertools import chain, compress, repeat
from pathlib import Path

import numpy as np

from sslmc_cli.errors import InputError, about, listed
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.tables.embeddings import read_embeddings
from sslmc_cli.tables.features import Features, read_features
from sslmc_cli.tables.labels import is_unlabelled, read_labels, read_names, refuse_twins
from sslmc_cli.tables.numbers import decimal_marks, number_in
from sslmc_cli.tables.options import ReadOptions
from sslmc_cli.tables.rows import refuse_further_headers
from sslmc_cli.tables.sheet import LONG_ROWS, Sheet
from sslmc_cli.tables.suggestions import (
    DOUBTFUL,
    RANDOM,
    Answer,
    label_files,
    read_answers,
    with_answers,
)
from sslmc_cli.tables.text import Column

NEW_COLUMNS = ("predicted", "probability", "predicted_from")
USED, LEFT_OUT = "used", "left out"  # how the sheet's notes on the choice of features begin


class Dataset:
    """rows are those of the sheet that are data. Each has a line, features, and a label or None."""

    def __init__(self, path: Path, read_options: ReadOptions) -> None:
        if read_options.decimal not in (None, ".", ","):
            raise InputError("--decimal must be . or ,")
        encoding = None if read_options.in_config else read_options.encoding
        sheet = Sheet(
            path, encoding, read_options.target, may_be_one_column=bool(read_options.embeddings)
        )
        self.sheet, self.read_options = sheet, read_options
        self.target = self._find_target()
        self.clusters = [
            sheet.find(name, read_options.option("clusters")) for name in read_options.clusters
        ]
        if self.target in self.clusters:
            options = " and ".join(map(read_options.option, ("target", "clusters")))
            raise InputError(f"{options} name the same column; the labels need one of their own")
        self.features = self._read_features()
        self.rows = np.flatnonzero(self.features.is_data).astype(np.int32)
        self.lines = sheet.lines[self.rows]
        target = read_options.target or ""
        files = [own for path in read_options.labels for own in label_files(path, sheet, target)]
        answers = [own for path in files for own in read_answers(path, sheet, target)]
        self.labels, self.classes = self._read_labels([own for own in answers if own.label])
        self.at_random: Array | None = None  # a mask, if the answers say how rows were picked
        if any(answer.picked is not None for answer in answers):
            # A random row that was left blank, and labelled later as doubtful, is no check.
            late = {own.row for own in answers if own.picked == DOUBTFUL}
            drawn = [
                own.row
                for own in answers
                if own.picked == RANDOM and (own.label or own.row not in late)
            ]
            self.at_random = np.isin(self.rows, drawn)
        self.is_labelled = self.labels.astype(bool)

    def _find_target(self) -> Column | None:
        if (target := self.read_options.target) is None:
            return None
        names = [*map(str.casefold, self.sheet.names), "line", "picked"]  # which suggest adds
        is_new = not get_close_matches(target.strip().casefold(), names, cutoff=0.8)  # nor a typo
        if is_new and self.read_options.target_may_be_new:
            return None
        return self.sheet.find(target, self.read_options.option("target"))

    def _read_features(self) -> Features:
        sheet, read_options, rows = self.sheet, self.read_options, len(self.sheet.lines)
        known = [*self.clusters, *filter(None, [self.target])]
        skip = {*known, *(sheet.find(name, "--ignore") for name in read_options.ignore)}
        if set(NEW_COLUMNS[:2]) <= set(sheet.names):  # an earlier result, of any release
            skip |= {column for column in sheet.columns if column.name in NEW_COLUMNS}
        if read_options.features is not None:
            return read_features(sheet, read_options, skip, self.clusters)
        _, decimal = decimal_marks(sheet.columns, sheet.delimiter, read_options.decimal)
        if read_options.embeddings:
            with about(f"--embeddings {read_options.embeddings}"):
                X = read_embeddings(read_options.embeddings, sheet)
            sheet.note(f"used: the {X.shape[1]:,} axes of {read_options.embeddings}, as embeddings")
            return Features(X, [], np.ones(rows, bool), decimal, shares_scale=True)
        refuse_further_headers(sheet, known, np.arange(rows))
        is_filled = np.any([np.fromiter(map(bool, column), bool) for column in known], axis=0)
        is_data = sheet.pass_over(np.flatnonzero(~is_filled), "with no cluster")
        return Features(np.empty((is_data.sum(), 0)), [], is_data, decimal, shares_scale=False)

    def _read_labels(self, typed: list[Answer]) -> tuple[Array, list[str]]:
        """Those in the table and those in the files of labels, all by the same rules."""
        read_options, count = self.read_options, len(self.rows)
        own = compress(self.target, self.features.is_data) if self.target else repeat("", count)
        # A number such as 9 may mark a gap in the features and still be a class.
        gaps = {word for word in read_options.missing if number_in(word) is None} - {
            *read_options.classes
        }
        cells = ("" if cell in gaps else cell for cell in chain(own, (a.label for a in typed)))

        def where(place: int) -> str:
            return f"on line {self.lines[place]}" if place < count else typed[place - count].where

        labels, classes = read_labels(cells, where, self.features.decimal, read_options, self.sheet)
        if read_options.labels:
            labels = with_answers(self.sheet, self.rows, labels[:count], typed, labels[count:])
        return labels, classes

    def cluster_names(self, *, has_outliers: bool = False) -> tuple[list[str], Indices]:
        """Of the one column of clusters: its names, and each row's place among them or −1.

        HDBSCAN and BERTopic give negative numbers to the rows that they put in no cluster.
        """

        def is_no_cluster(name: str) -> bool:
            is_outlier = has_outliers and re.fullmatch(r"[-−]0*[1-9]\d*", name)
            return bool(is_outlier) or name in self.read_options.missing

        cells = compress(self.clusters[0], self.features.is_data)
        names, codes = read_names(cells, self.features.decimal, is_no_cluster)
        refuse_twins(names, codes, lambda row: f"on line {self.lines[row]}")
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
            option = self.read_options.option("features")
            yield f"{option} chooses other columns, and takes text as a category"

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
        widths = sheet.widths[self.rows]
        is_uneven = (widths != len(sheet.names)) & (widths != np.bincount(widths).argmax())
        if odd := self.lines[is_uneven].tolist():
            yield f"lines with too few or too many cells, which may be out of place: {listed(odd)}"
