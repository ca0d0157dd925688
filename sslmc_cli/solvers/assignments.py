"""What `ties: random` keeps for each trial: its scores, and one best assignment."""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.solvers.base import Problem, Ties
from sslmc_cli.solvers.compiler import aligned_zeros
from sslmc_cli.solvers.one_assignment import tie_noise

NOISE_STRIDE = 16


class Assignments(NamedTuple):
    """A class gets a row of scores with its first label. So no solver sees which class is which.

    The classes without a label share the last row, of zeros, and the columns that it holds are
    *spare*. They take those in a random order, which breaks their ties exactly uniformly.
    """

    scores: Array  # [trial, row, column]
    holder: Indices  # [trial, column]: the row that has it in a best assignment
    labelled: Indices  # [trial]: how many classes have a row
    class_at: Indices  # [trial, place]: the class of each row, and then the others, at random
    place_of: Indices  # [trial, class]: the inverse

    @classmethod
    def without_labels(cls, problem: Problem, columns: int, rng: np.random.Generator) -> Self:
        """Columns beyond K are padding."""
        K, trials = len(problem.regret), problem.trials
        rows = min(K, problem.l_max)
        class_at = rng.random((trials, K)).argsort(axis=1)
        place_of = np.empty_like(class_at)
        np.put_along_axis(place_of, class_at, np.arange(K), axis=1)
        scores = aligned_zeros((trials, rows + 1, columns))
        if problem.ties is Ties.EXACTLY and rows:
            # Drawing K² numbers would take longer than solving, so long rows overlap. Two scores
            # then share their noise only if their columns are far apart.
            stride = min(K, NOISE_STRIDE)
            noise = tie_noise(((rows - 1) * stride + K, trials), rng).T.copy()
            scores[:, :rows, :K] = sliding_window_view(noise, K, axis=1)[:, ::stride]
        holder = aligned_zeros((trials, columns), np.int64)
        holder += rows
        return cls(scores, holder, np.zeros(trials, np.int64), class_at, place_of)

    @property
    def K(self) -> int:
        return int(self.class_at.shape[1])

    @property
    def spare(self) -> int:
        """The row of the classes without a label."""
        return int(self.scores.shape[1] - 1)

    def classes(self, trials: Indices) -> Indices:
        """[column, trial]: the class that has it."""
        place = self.holder.take(trials, axis=0).T[: self.K].copy()
        labelled = self.labelled[trials]
        if labelled.min(initial=self.K) < self.K:
            is_spare = place == self.spare
            place += is_spare * (is_spare.cumsum(axis=0) + (labelled - 1 - self.spare))
        place += trials * self.K
        return self.class_at.take(place)

    def report(self, trials: Indices, problem: Problem, excess: Array, mismatch: Array) -> None:
        """Fill in these trials' regret and, if it is asked for, whether their match is wrong."""
        classes, columns = self.classes(trials), np.arange(self.K)[:, None]
        if problem.mismatch:
            mismatch[trials] = (classes != columns).any(axis=0)
        pairs, regret = classes * self.K + columns, problem.regret
        if regret.shape[-1] > 1:
            pairs = pairs * problem.trials + trials
        excess[trials] = regret.take(pairs).sum(axis=0)
