"""What `ties: random` keeps for each trial: its scores, and one best assignment."""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.solvers.base import Problem, Ties
from sslmc_cli.solvers.single import tie_noise

NOISE_STRIDE = 16


class Matches(NamedTuple):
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
        scores = np.zeros((trials, rows + 1, columns))
        if problem.ties is Ties.EXACTLY and rows:
            # Drawing K² numbers would take longer than solving, so long rows overlap. Two scores
            # then share their noise only if their columns are far apart.
            stride = min(K, NOISE_STRIDE)
            noise = tie_noise(((rows - 1) * stride + K, trials), rng).T.copy()
            scores[:, :rows, :K] = sliding_window_view(noise, K, axis=1)[:, ::stride]
        holder = np.full((trials, columns), rows)
        return cls(scores, holder, np.zeros(trials, np.int64), class_at, place_of)

    @property
    def K(self) -> int:
        return int(self.class_at.shape[1])

    @property
    def spare(self) -> int:
        """The row of the classes without a label."""
        return int(self.scores.shape[1] - 1)

    def outcome(self, trials: Indices, regret: Array) -> tuple[Array, Array]:
        """These trials' regret, and whether their assignment is not the identity."""
        K, holder, each = self.K, self.holder[trials, : self.K], trials[:, None]
        is_spare = holder == self.spare
        place = np.where(is_spare, is_spare.cumsum(axis=1) + (self.labelled[each] - 1), holder)
        classes, columns = self.class_at.take(each * K + place), np.arange(K)
        costs = regret[classes, columns, each if regret.shape[-1] > 1 else 0]
        return costs.sum(axis=1), (classes != columns).any(axis=1)
