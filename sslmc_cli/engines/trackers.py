"""A tracker follows one rule through a block of trials, as their labels arrive in batches."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.rules.matching import best_assignment


class Tracker(Protocol):
    def follow(self, classes: Indices, evidence: Array, wanted: Array) -> Array:
        """Add evidence[component, label, trial] to the scores of classes[label, trial].

        Returns the excess risk [wanted label, trial] after each label that is wanted.
        """


class VectorisedTracker:
    """Solves all trials at once, on a last axis. For a few classes."""

    def __init__(self, solve: Callable[[Array], Array], l_max: int) -> None:
        self.solve, self.l_max = solve, l_max
        self.scores: Array | int = 0

    def _score_type(self, evidence: Array) -> np.dtype:
        """The narrowest type in which l_max labels neither overflow nor lose their digits."""
        if evidence.dtype == bool:
            return np.min_scalar_type(self.l_max)
        return evidence.dtype if self.l_max <= 2000 else np.dtype(float)

    def follow(self, classes: Indices, evidence: Array, wanted: Array) -> Array:
        K, labels, trials = evidence.shape
        dtype = self._score_type(evidence)
        is_class = classes == np.arange(K, dtype=classes.dtype)[:, None, None]
        scores = is_class.astype(dtype)[:, None] * evidence.astype(dtype, copy=False)
        for n in range(labels):
            scores[:, :, n] += self.scores
            self.scores = scores[:, :, n]
        if not wanted.any():
            return np.empty((0, trials))
        reported = scores if wanted.all() else scores[:, :, wanted]
        return self.solve(reported.reshape(K, K, -1)).reshape(-1, trials)


class ScipyTracker:
    """Solves each trial afresh, at the wanted labels only. For any K."""

    def __init__(self, regret: Array, trials: int, rng: np.random.Generator) -> None:
        K = len(regret)
        self.regret = np.broadcast_to(regret.reshape(K, K, -1), (K, K, trials))
        self.scores = np.zeros((trials, K, K))
        self.rng = rng

    def follow(self, classes: Indices, evidence: Array, wanted: Array) -> Array:
        trials, K, _ = self.scores.shape
        each_trial, each_class = np.arange(trials), np.arange(K)
        excess = []
        for n in range(len(classes)):
            self.scores[each_trial, classes[n]] += evidence[:, n].T
            if wanted[n]:
                best = np.array([best_assignment(scores, self.rng) for scores in self.scores])
                excess.append(self.regret[each_class, best, each_trial[:, None]].sum(axis=1))
        return np.reshape(excess, (-1, trials))


class CompiledTracker:
    """Repairs each trial's assignment after every label. For any K; needs numba."""

    def __init__(self, regret: Array, trials: int, rng: np.random.Generator) -> None:
        K = len(regret)
        self.regret = np.ascontiguousarray(regret.reshape(K, K, -1))
        self.scores, self.prices = np.zeros((trials, K, K)), np.zeros((trials, K))
        in_order = np.tile(np.arange(K), (trials, 1))
        self.component_of = rng.permuted(in_order, axis=1)
        self.column_of = rng.permuted(in_order, axis=1)

    def follow(self, classes: Indices, evidence: Array, wanted: Array) -> Array:
        from sslmc_cli.rules.augmenting import follow_labels

        return follow_labels(
            classes.T,
            evidence.transpose(0, 2, 1),
            wanted,
            self.regret,
            self.component_of,
            self.scores,
            self.prices,
            self.column_of,
        )
