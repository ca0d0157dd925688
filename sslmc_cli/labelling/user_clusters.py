"""For --clusters: name the user's clusters by majority vote, and choose rows to label next."""

from dataclasses import replace

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.choosers.least_sure import least_sure_region
from sslmc_cli.errors import InputError, quoted
from sslmc_cli.labelling.labelled_sheet import LabelledSheet
from sslmc_cli.learn.accuracy import Validation, accuracy_interval, judge, look_random, misfit
from sslmc_cli.rules.plurality import leading_classes


class UserClusters:
    """A user's column of clusters, with the votes that the labels cast for each one's class."""

    def __init__(self, given: LabelledSheet, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.names, of_row = given.cluster_names(has_outliers=True)
        if not self.names:
            raise InputError(
                f"--clusters: column {quoted(given.clusters[0].name)} names no cluster"
            )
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
        """Return each cluster's most voted class, or −1 without a vote. Ties are drawn by lot."""
        drawn = (leading_classes(votes) * self.rng.uniform(1, 2, votes.shape)).argmax(axis=0)
        return np.where(votes.any(axis=0), drawn, -1)

    def naming(self) -> tuple[Array, Array]:
        """Return each cluster's class and that class's probability, or "" and NaN without a vote.

        One more vote is shared among all the classes, so that a single label is no certainty.
        """
        winners, K = self._winners(self.votes), len(self.votes)
        share = (self.votes.max(axis=0) + 1 / K) / (self.votes.sum(axis=0) + 1)
        return np.append(self.classes, "")[winners], np.where(winners < 0, np.nan, share)

    def tied(self) -> Array:
        """Return a mask of the clusters in which two classes share the most votes."""
        return self.votes.any(axis=0) & (leading_classes(self.votes).sum(axis=0) > 1)

    def validate(
        self, at_random: Array, blanks: int = 0
    ) -> tuple[Validation, tuple[float, float], tuple[str, str]]:
        """Predict each label from the others in its cluster, to judge the naming.

        Return that check, the accuracy's interval, and the verdict with its reason. at_random masks
        the labels on random rows, and blanks counts the random rows that were left blank.
        """
        labels, has_cluster = self.labels, self.of_label >= 0
        votes = self.votes[:, self.of_label]  # [class, label]
        is_leading = leading_classes(votes)[labels, np.arange(len(labels))]
        votes[labels, np.arange(len(labels))] -= 1  # leave out each label's vote
        right = has_cluster & (self._winners(votes) == labels)
        alone = has_cluster & ~votes.any(axis=0)
        check = Validation(labels[at_random], right[at_random], alone[at_random])
        interval = accuracy_interval(check, int(np.sum(~self.is_labelled)), 0, blanks)
        held_out = (right | alone)[has_cluster]
        evidence = misfit(
            labels[has_cluster],
            at_random[has_cluster],
            self.classes,
            is_leading[has_cluster],
            held_out,
        )
        # A row in no cluster gets no prediction, so it speaks against none.
        judged = replace(check, alone=(alone | ~has_cluster)[at_random])
        random_labels = int(at_random.sum())
        return check, interval, judge(judged, self.classes, random_labels, interval[0], 0, evidence)

    def look_random(self) -> bool:
        """Test whether the labels are spread over the clusters as random rows would be."""

        def distances(rows: Indices, to: Indices) -> Array:
            return (self.of_row[rows, None] != self.of_row[to]).astype(float)

        return look_random(np.flatnonzero(self.is_labelled), len(self.of_row), distances, self.rng)

    def least_sure_rows(self, count: int) -> Indices:
        """Choose up to count unlabelled rows, each from the cluster whose class is least sure.

        Each chosen row is assumed to vote for its cluster's leading class, so that the next may go
        elsewhere.
        """
        free = ~self.is_labelled & (self.of_row >= 0)
        free_counts = np.bincount(self.of_row[free], minlength=len(self.names))
        top_votes, rows = np.sort(self.votes, axis=0)[-2:], []
        for _ in range(min(count, free_counts.sum())):
            available = np.flatnonzero(free_counts)
            (choice,) = least_sure_region(
                top_votes[:, available, None], self.sizes[available, None], self.rng
            )
            cluster = available[choice]
            rows.append(self.rng.choice(np.flatnonzero(free & (self.of_row == cluster))))
            free[rows[-1]] = False
            free_counts[cluster] -= 1
            top_votes[-1, cluster] += 1
        return np.array(rows, int)
