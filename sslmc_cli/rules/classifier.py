"""What the classifiers of a comparison share. They name no clusters, but predict each test row."""

from abc import abstractmethod

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.split import Split
from sslmc_cli.rules.base import Batch, BlockContext, Needs, Rule, Tracker
from sslmc_cli.solvers.base import Outcome


class Refitted(Rule):
    """It is fitted anew to the labels so far, wherever the table has a row."""

    needs = Needs(features=True, test_rows=True)
    makes_match = False
    uses_clusters = False

    @abstractmethod
    def outcome(self, split: Split, rows: Indices, labels: Indices, seeds: Indices) -> Outcome:
        """Of each [trial], from rows and labels [trial, label]."""

    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker:
        split, seeds = block.stage1.split, rng.integers(2**31, size=block.trials)
        assert split
        rows, labels = np.empty((2, block.trials, block.l_max), int)
        given = 0

        def track(batch: Batch) -> Outcome:
            nonlocal given
            ls = given + 1 + np.flatnonzero(batch.wanted)
            new = slice(given, given := given + len(batch.wanted))
            rows[:, new], labels[:, new] = batch.points.T, batch.classes.T
            outcomes = [self.outcome(split, rows[:, :l], labels[:, :l], seeds + l) for l in ls]
            errors = np.array([own.loss for own in outcomes])
            unconverged = np.array([own.unconverged for own in outcomes])
            messages = {key: text for own in outcomes[::-1] for key, text in own.messages.items()}
            reported = unconverged if self.reports_convergence else None
            return Outcome(errors, None, reported, dict(sorted(messages.items())))

        return track


def one_hot(labels: Indices, K: int) -> Array:
    """[..., label, class]"""
    return np.eye(K, dtype=np.float32)[labels]


def centred(split: Split) -> tuple[Array, Array]:
    """The pool and the test rows, in a unit in which their distances fit single precision."""
    origin, unit = split.pool_x.mean(axis=0), np.ptp(split.pool_x, axis=0).max() or 1
    return (split.pool_x - origin) / unit, (split.test_x - origin) / unit
