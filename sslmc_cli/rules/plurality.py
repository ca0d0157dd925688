"""Plurality: each cluster gets the commonest class of its labels, for any number of clusters."""

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.rules.base import (
    Batch,
    BlockContext,
    LabelDistribution,
    Rule,
    Tracker,
    naming_tracker,
)
from sslmc_cli.solvers.base import Outcome, Votes
from sslmc_cli.stage1.base import Stage1

SAME_VOTES = 1e-9  # the relative difference below which two counts of votes tie


def leading_classes(votes: Array) -> Array:
    """Mark the classes with the most votes in each cluster, given votes[class, cluster, ...]."""
    return votes >= votes.max(axis=0) * (1 - SAME_VOTES)


def chance_of_match(stage1: Stage1, votes: Array, top: Array, leaders: Array) -> Array:
    """Return each trial's chance that every cluster gets its true class, with random ties.

    votes is [class, cluster, trial]. top[cluster, trial] is the most votes that a class has, and
    leaders[cluster, trial] is how many classes have that many.
    """
    true_class_votes = votes[stage1.true_match.argsort(), np.arange(stage1.M)]
    return ((true_class_votes >= top * (1 - SAME_VOTES)) / leaders).prod(axis=0)


class _VoteCounts:
    """Each class's votes in each cluster, for a block of trials.

    A label changes only one cluster, so the leading classes are updated and not searched for.
    """

    def __init__(self, block: BlockContext) -> None:
        self.block, stage1, trials = block, block.stage1, block.trials
        self.votes = np.zeros((stage1.K, stage1.M, trials), np.int32)
        self.regret = np.broadcast_to(stage1.regret, self.votes.shape)
        # [cluster, trial]: the most votes, how many classes have them, and their summed regret.
        self.top = np.zeros((stage1.M, trials), np.int32)
        self.leaders = np.full((stage1.M, trials), stage1.K)
        self.leaders_regret = self.top + stage1.regret.sum(axis=0)

    def _count(self, classes: Array, regions: Array) -> None:
        """Add one vote in each trial, for classes[trial] in regions[trial], and update leaders."""
        # Flat indices, into arrays [cluster, trial] and [class, cluster, trial].
        cluster_index = regions.astype(np.intp) * len(classes) + np.arange(len(classes))
        vote_index = classes.astype(np.intp) * self.top.size + cluster_index
        all_votes, top = self.votes.reshape(-1), self.top.take(cluster_index)
        all_votes[vote_index] = votes = all_votes.take(vote_index) + 1
        now_leads, others_stay = votes >= top, votes <= top
        regret = self.regret[classes, regions, np.arange(len(classes))]
        self.leaders.put(cluster_index, self.leaders.take(cluster_index) * others_stay + now_leads)
        kept_regret = self.leaders_regret.take(cluster_index) * others_stay
        self.leaders_regret.put(cluster_index, kept_regret + regret * now_leads)
        self.top.put(cluster_index, np.maximum(top, votes))

    def track(self, batch: Batch) -> Outcome:
        """Count a batch's votes, and return the excess risk after each wanted label."""
        block, excess, match_chances = self.block, [], []
        for classes, regions, is_wanted in zip(
            batch.classes, batch.regions, batch.wanted, strict=True
        ):
            self._count(classes, regions)
            if is_wanted:
                excess.append((self.leaders_regret / self.leaders).sum(axis=0))
                if block.mismatch:
                    chance = chance_of_match(block.stage1, self.votes, self.top, self.leaders)
                    match_chances.append(chance)
        return Outcome(np.array(excess), 1 - np.array(match_chances) if block.mismatch else None)


class Plurality(Rule):
    """The rule that gives each cluster its commonest label. Tied classes share the decision."""

    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker:
        """Return a tracker that counts each class's labels in each cluster."""
        if block.needs_namings or block.takes_one_optimum:
            return naming_tracker(
                block, rng, lambda batch: Votes(batch.regions), is_one_to_one=False
            )
        return _VoteCounts(block).track

    def guess(self, K: int, M: int, trials: int, rng: np.random.Generator) -> Indices:
        """Draw a class [cluster, trial] for each cluster by itself, since all classes tie."""
        return rng.integers(K, size=(M, trials))

    def chance_of_match_without_labels(self, K: int) -> float:
        """Return the chance that K clusters, each given a random class, all get the true one."""
        return float(K) ** -K

    def limit(self, stage1: Stage1, labels: LabelDistribution) -> Array | None:
        """Return the excess risk when each region has its commonest class, or None if unknown.

        Labels that are random within each region reveal that class, whatever the noise.
        """
        if labels.is_uniform_in_region and stage1.matching is stage1.classifying:
            return stage1.regret.min(axis=0).sum(axis=0)
        return None


RULE = Plurality("plurality", "Plurality")
