"""What the classifiers of a comparison share. They name no clusters, but predict each test row."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.split import Split
from sslmc_cli.rules.base import Batch, BlockContext, Needs, Rule, Tracker
from sslmc_cli.solvers.base import Outcome

TABULATED_PAIRS = 1 << 23  # of a pool row and a test row
CACHED_SCORES = 1 << 17

# From pool rows, [trial], to what a label there gives its class at each test row: [trial, row].
Influence = Callable[[Indices], Array]


class ClassifierRule(Rule):
    needs = Needs(features=True, test_rows=True)
    makes_match = False
    uses_clusters = False


class Refitted(ClassifierRule):
    """It is fitted anew to the labels so far, wherever the table has a row."""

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
            errors = np.array([own.excess for own in outcomes])
            unconverged = np.array([own.unconverged for own in outcomes])
            return Outcome(errors, unconverged=unconverged if self.reports_convergence else None)

        return track


def tabulated(influence: Influence, split: Split) -> Influence:
    """Looked up, where the table is small."""
    if len(split.pool_x) * len(split.test_x) > TABULATED_PAIRS:
        return influence
    return np.ascontiguousarray(influence(np.arange(len(split.pool_x)))).__getitem__


def running_scores(
    split: Split, trials: int, influence: Influence, combine: np.ufunc, least: np.floating
) -> Tracker:
    """For a classifier in which a label only combines its influence with its class's scores."""
    scores = np.full((trials, split.K, len(split.test_x)), least)
    has_label, tolerance = np.zeros((trials, split.K), bool), max(1e-9, 8 * np.finfo(least).eps)
    size = max(8, CACHED_SCORES // scores[0].size)

    def track(batch: Batch) -> Outcome:
        errors = np.empty((batch.wanted.sum(), trials))
        for part in (slice(start, start + size) for start in range(0, trials, size)):
            own, seen, found = scores[part], has_label[part], iter(errors[:, part])
            each = np.arange(len(own))
            for labels, rows, is_wanted in zip(
                batch.classes[:, part], batch.points[:, part], batch.wanted, strict=True
            ):
                own[each, labels] = combine(own[each, labels], influence(rows))
                seen[each, labels] = True
                if is_wanted:
                    next(found)[:] = split.error_of_scores(own, seen, tolerance)
        return Outcome(errors)

    return track


def centred(split: Split) -> tuple[Array, Array]:
    """The pool and the test rows, in a unit in which their distances fit single precision."""
    origin, unit = split.pool_x.mean(axis=0), np.ptp(split.pool_x, axis=0).max() or 1
    return (split.pool_x - origin) / unit, (split.test_x - origin) / unit


def squared_distances(x: Array, to: Array) -> Array:
    """[row of x, row of to]. Both must be centred, or the digits cancel."""
    squares = np.vecdot(x, x)[:, None] + np.vecdot(to, to)
    distances = squares - 2 * x @ to.T
    distances[distances < 1e-12 * squares] = 0  # so that equal rows tie
    return distances
