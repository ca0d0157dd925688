"""A tracker follows one rule through a block of trials, as their labels arrive in batches."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.rules.matching import best_assignment, tie_noise


class Tracker(Protocol):
    def follow(self, classes: Indices, evidence: Array, wanted: Array) -> Array:
        """Add evidence[component, label, trial] to the scores of classes[label, trial].

        Votes come as evidence[label, trial]: the one component that gains 1.
        Returns the excess risk [wanted label, trial] after each label that is wanted.
        """


class VectorisedTracker:
    """Solves all trials at once, on a last axis. For a few classes."""

    def __init__(self, solve: Callable[[Array], Array], K: int, l_max: int) -> None:
        self.solve, self.K, self.l_max = solve, K, l_max
        self.scores: Array | int = 0

    def _additions(self, classes: Indices, evidence: Array) -> Array:
        """In the narrowest type in which l_max labels neither overflow nor lose their digits."""
        K = self.K
        if evidence.ndim == 2:
            cells = np.arange(K * K, dtype=np.uint8).reshape(K, K, 1, 1)
            hit = classes * np.uint8(K) + evidence == cells
            return hit.view(np.uint8).astype(np.min_scalar_type(self.l_max), copy=False)
        dtype = evidence.dtype if self.l_max <= 2000 else float
        is_class = classes == np.arange(K, dtype=classes.dtype)[:, None, None]
        return is_class.astype(dtype)[:, None] * evidence.astype(dtype, copy=False)

    def follow(self, classes: Indices, evidence: Array, wanted: Array) -> Array:
        labels, trials = classes.shape
        scores = self._additions(classes, evidence)
        for n in range(labels):
            scores[:, :, n] += self.scores
            self.scores = scores[:, :, n]
        if not wanted.any():
            return np.empty((0, trials))
        reported = scores if wanted.all() else scores[:, :, wanted]
        return self.solve(reported.reshape(self.K, self.K, -1)).reshape(-1, trials)


class ScipyTracker:
    """Solves each trial afresh, at the wanted labels only. For any K.

    can_tie says whether classes that have labels can tie. Those without always do.
    """

    def __init__(
        self, regret: Array, trials: int, rng: np.random.Generator, *, can_tie: bool
    ) -> None:
        shape = (trials, len(regret), len(regret))
        self.regret = np.moveaxis(regret.reshape(*shape[1:], -1), -1, 0)
        self.scores, self.rng = tie_noise(shape, rng) if can_tie else np.zeros(shape), rng

    def follow(self, classes: Indices, evidence: Array, wanted: Array) -> Array:
        trials, K, _ = self.scores.shape
        each_trial, each_class = np.arange(trials), np.arange(K)
        regret, excess = np.broadcast_to(self.regret, self.scores.shape), []
        for n in range(len(classes)):
            if evidence.ndim == 2:
                self.scores[each_trial, classes[n], evidence[n]] += 1
            else:
                self.scores[each_trial, classes[n]] += evidence[:, n].T
            if wanted[n]:
                best = np.array([best_assignment(scores, self.rng) for scores in self.scores])
                excess.append(regret[each_trial[:, None], each_class, best].sum(axis=1))
        return np.reshape(excess, (-1, trials))


class CompiledTracker(ScipyTracker):
    """Repairs each trial's assignment instead of solving afresh. Needs numba."""

    def __init__(
        self, regret: Array, trials: int, rng: np.random.Generator, *, can_tie: bool
    ) -> None:
        super().__init__(regret, trials, rng, can_tie=can_tie)
        self.regret, self.prices = (
            np.ascontiguousarray(self.regret),
            np.zeros((trials, len(regret))),
        )
        self.seen = np.zeros_like(self.prices)
        # With no labels every assignment is a best one. A random one hides the truth.
        self.column_of = rng.random(self.prices.shape).argsort(axis=1)

    def follow(self, classes: Indices, evidence: Array, wanted: Array) -> Array:
        from sslmc_cli.rules.augmenting import follow_labels

        # One set of types, so that numba compiles once.
        classes = classes.astype(np.uint16, copy=False)
        if evidence.ndim == 2:
            rows, votes = np.empty((0, 0, 0)), evidence.astype(np.uint16, copy=False)
        else:
            rows, votes = np.ascontiguousarray(evidence.transpose(1, 2, 0), float), classes
        state = self.scores, self.seen, self.prices, self.column_of
        return follow_labels(classes, rows, votes, wanted, self.regret, *state)
