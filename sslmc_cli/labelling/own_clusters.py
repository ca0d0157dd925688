"""The user's own clusters, named by plurality and asked about as by least_sure."""

from dataclasses import replace

import numpy as np

from sslmc_cli.choosers.least_sure import least_sure_region
from sslmc_cli.errors import InputError, quoted
from sslmc_cli.labelling.labelled_sheet import LabelledSheet
from sslmc_cli.learn.accuracy import Validation, accuracy_interval, judge, look_random, misfit
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.rules.plurality import leading_classes


class OwnClusters:
    def __init__(self, given: LabelledSheet, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.names, of_row = given.cluster_names(has_outliers=True)
        if not self.names:
            raise InputError(f"--clusters: column {quoted(given.clusters[0].name)} names none")
        self.of_row = of_row  # −1 for a row in no cluster
        self.sizes = np.bincount(of_row[of_row >= 0])
        self.is_labelled, self.classes = given.is_labelled, np.array(sorted(given.classes), object)
        self.labels = np.searchsorted(self.classes, given.labels[self.is_labelled])
        # [class, cluster]. A lone class has a rival that nobody has named yet.
        self.votes = np.zeros((max(len(self.classes), 2), len(self.names)), np.int32)
        self.of_label = of_row[self.is_labelled]
        inside = self.of_label >= 0
        np.add.at(self.votes, (self.labels[inside], self.of_label[inside]), 1)

    def _winners(self, votes: Array) -> Indices:
        """[cluster]: a class, drawn among those that tie; −1 without a vote."""
        drawn = (leading_classes(votes) * self.rng.uniform(1, 2, votes.shape)).argmax(axis=0)
        return np.where(votes.any(axis=0), drawn, -1)

    def naming(self) -> tuple[Array, Array]:
        """[cluster]: its class and that class's probability, or "" and NaN.

        One more vote is shared among all the classes, so that a single label is no certainty.
        """
        winners, K = self._winners(self.votes), len(self.votes)
        share = (self.votes.max(axis=0) + 1 / K) / (self.votes.sum(axis=0) + 1)
        return np.append(self.classes, "")[winners], np.where(winners < 0, np.nan, share)

    def tied(self) -> Array:
        return self.votes.any(axis=0) & (leading_classes(self.votes).sum(axis=0) > 1)

    def validate(
        self, at_random: Array, blanks: int = 0
    ) -> tuple[Validation, tuple[float, float], tuple[str, str]]:
        """The check, the accuracy's interval and the verdict. at_random masks the labels."""
        labels, inside = self.labels, self.of_label >= 0
        others = self.votes[:, self.of_label]  # [class, label]
        fits = leading_classes(others)[labels, np.arange(len(labels))]
        others[labels, np.arange(len(labels))] -= 1
        right, alone = inside & (self._winners(others) == labels), inside & ~others.any(axis=0)
        check = Validation(labels[at_random], right[at_random], alone[at_random])
        interval = accuracy_interval(check, int(np.sum(~self.is_labelled)), 0, blanks)
        held_out = (right | alone)[inside]
        evidence = misfit(labels[inside], at_random[inside], self.classes, fits[inside], held_out)
        # A row in no cluster gets no prediction, so it speaks against none.
        judged = replace(check, alone=(alone | ~inside)[at_random])
        count = int(at_random.sum())
        return check, interval, judge(judged, self.classes, count, interval[0], 0, evidence)

    def look_random(self) -> bool:
        """Two rows are apart if they are in different clusters."""

        def distances(rows: Indices, to: Indices) -> Array:
            return (self.of_row[rows, None] != self.of_row[to]).astype(float)

        return look_random(np.flatnonzero(self.is_labelled), len(self.of_row), distances, self.rng)

    def least_sure_rows(self, count: int) -> Indices:
        """Up to count unlabelled rows. Each is taken to vote for its cluster's leading class."""
        free = ~self.is_labelled & (self.of_row >= 0)
        left = np.bincount(self.of_row[free], minlength=len(self.names))
        votes, rows = np.sort(self.votes, axis=0)[-2:], []
        for _ in range(min(count, left.sum())):
            open_ = np.flatnonzero(left)
            (place,) = least_sure_region(votes[:, open_, None], self.sizes[open_, None], self.rng)
            cluster = open_[place]
            rows.append(self.rng.choice(np.flatnonzero(free & (self.of_row == cluster))))
            free[rows[-1]] = False
            left[cluster] -= 1
            votes[-1, cluster] += 1
        return np.array(rows, int)
