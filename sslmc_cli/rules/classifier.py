"""What the classifiers of a comparison share. They name no clusters, but predict each test row."""

from abc import abstractmethod

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.split import Split
from sslmc_cli.rules.base import Batch, BlockContext, Needs, Rule, Tracker
from sslmc_cli.solvers.base import Outcome


class Refitted(Rule):
    """A classifier that is fitted anew to the labels so far, at each reported number of labels."""

    needs = Needs(features=True, test_rows=True)
    makes_match = False
    uses_clusters = False

    @abstractmethod
    def outcome(self, split: Split, rows: Indices, labels: Indices, seeds: Indices) -> Outcome:
        """Fit the classifier in each trial, and return its errors on the split's test rows.

        rows[trial, label] are the labelled rows of the pool, and labels[trial, label] their
        classes. seeds has a seed for each trial.
        """

    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker:
        """Return a tracker that keeps all labels so far, and refits after each wanted label."""
        split, seeds = block.stage1.split, rng.integers(2**31, size=block.trials)
        assert split
        rows, labels = np.empty((2, block.trials, block.l_max), int)
        labels_so_far = 0

        def track(batch: Batch) -> Outcome:
            """Record a batch, and return the refitted classifier's errors at each wanted label."""
            nonlocal labels_so_far
            ls = labels_so_far + 1 + np.flatnonzero(batch.wanted)
            new = slice(labels_so_far, labels_so_far + len(batch.wanted))
            labels_so_far = new.stop
            rows[:, new], labels[:, new] = batch.points.T, batch.classes.T
            outcomes = [self.outcome(split, rows[:, :l], labels[:, :l], seeds + l) for l in ls]
            errors = np.array([outcome.loss for outcome in outcomes])
            unconverged = np.array([outcome.unconverged for outcome in outcomes])
            # In reverse, so that the earliest message under each key is the one that is kept.
            messages = {
                key: text for outcome in outcomes[::-1] for key, text in outcome.messages.items()
            }
            reported = unconverged if self.reports_convergence else None
            return Outcome(errors, None, reported, dict(sorted(messages.items())))

        return track


def one_hot(labels: Indices, K: int) -> Array:
    """Encode labels[..., label] from 0 to K − 1 as indicators [..., label, class]."""
    return np.eye(K, dtype=np.float32)[labels]


def centred(split: Split) -> tuple[Array, Array]:
    """Return the pool and the test rows, centred and rescaled so that distances fit float32."""
    origin, unit = split.pool_x.mean(axis=0), np.ptp(split.pool_x, axis=0).max() or 1
    return (split.pool_x - origin) / unit, (split.test_x - origin) / unit
