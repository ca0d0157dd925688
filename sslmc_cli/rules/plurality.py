"""Plurality: each cluster gets the class that it holds most often. It serves any M."""

import numpy as np

from sslmc_cli.models.arrays import Array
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


def leading_classes(votes: Array) -> Array:
    """[class, cluster, ...]: whether the class has the most votes there, but for rounding."""
    return votes >= votes.max(axis=0) * (1 - 1e-9)


def chance_of_match(stage1: Stage1, votes: Array, top: Array, leaders: Array) -> Array:
    """[trial]: that every cluster gets its true class, if each draws one of its leaders."""
    own = votes[stage1.true_match.argsort(), np.arange(stage1.M)]
    return ((own >= top * (1 - 1e-9)) / leaders).prod(axis=0)


class _VoteCounts:
    """A label changes one cluster, so the leaders are kept up and not searched for."""

    def __init__(self, block: BlockContext) -> None:
        self.block, stage1, trials = block, block.stage1, block.trials
        self.votes = np.zeros((stage1.K, stage1.M, trials), np.int32)
        self.regret = np.broadcast_to(stage1.regret, self.votes.shape)
        # [cluster, trial]: the most votes, how many classes have them, and their summed regret.
        self.top = np.zeros((stage1.M, trials), np.int32)
        self.leaders = np.full((stage1.M, trials), stage1.K)
        self.summed = self.top + stage1.regret.sum(axis=0)

    def _count(self, classes: Array, regions: Array) -> None:
        cell = regions.astype(np.intp) * len(classes) + np.arange(len(classes))
        own = classes.astype(np.intp) * self.top.size + cell
        all_votes, top = self.votes.reshape(-1), self.top.take(cell)
        all_votes[own] = votes = all_votes.take(own) + 1
        joins, others_stay = votes >= top, votes <= top
        regret = self.regret[classes, regions, np.arange(len(classes))]
        self.leaders.put(cell, self.leaders.take(cell) * others_stay + joins)
        self.summed.put(cell, self.summed.take(cell) * others_stay + regret * joins)
        self.top.put(cell, np.maximum(top, votes))

    def track(self, batch: Batch) -> Outcome:
        block, excess, hits = self.block, [], []
        for classes, regions, wanted in zip(
            batch.classes, batch.regions, batch.wanted, strict=True
        ):
            self._count(classes, regions)
            if wanted:
                excess.append((self.summed / self.leaders).sum(axis=0))
                if block.mismatch:
                    hits.append(chance_of_match(block.stage1, self.votes, self.top, self.leaders))
        return Outcome(np.array(excess), 1 - np.array(hits) if block.mismatch else None)


class Plurality(Rule):
    """Ties, as in a cluster without labels, are averaged."""

    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker:
        if block.needs_namings:
            return naming_tracker(
                block, rng, lambda batch: Votes(batch.regions), is_one_to_one=False
            )
        return _VoteCounts(block).track

    def chance_of_match_without_labels(self, K: int) -> float:
        return float(K) ** -K

    def limit(self, stage1: Stage1, labels: LabelDistribution) -> Array | None:
        """Fair labels reveal each region's commonest class, whatever the noise."""
        if labels.is_uniform_in_region and stage1.matching is stage1.classifying:
            return stage1.regret.min(axis=0).sum(axis=0)
        return None


RULE = Plurality("plurality", "Plurality")
