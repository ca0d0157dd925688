"""Keep a best assignment while labels arrive, with SciPy's solver: no compiler is needed.

It solves only at the wanted labels, only the trials that a label may have upset, and only the rows
that have labels.
"""

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.solvers.base import Evidence, Outcome, Problem, Votes
from sslmc_cli.solvers.matches import Matches
from sslmc_cli.solvers.rounding import tolerance_for
from sslmc_cli.solvers.tied_optima import chain_in_numpy, choose_uniformly


class Afresh:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self.rng, self.each = problem, rng, np.arange(problem.trials)
        self.matches = Matches.without_labels(problem, len(problem.regret), rng)
        self.is_solved = True  # whether the assignments were best before this label

    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        problem, matches = self.problem, self.matches
        excess, mismatch = np.empty((2, wanted.sum(), problem.trials))
        tolerance, report = tolerance_for(problem, evidence), 0
        for n in range(len(classes)):
            rows, is_first = self._rows_of(classes[n])
            in_block = self.each * matches.scores.shape[1] + rows
            if isinstance(evidence, Votes):
                matches.scores.ravel()[in_block * matches.K + evidence.component[n]] += 1
            else:
                matches.scores.reshape(-1, matches.K)[in_block] += evidence.values[:, n].T
            if wanted[n]:
                self._solve(
                    self._upset(rows, is_first, evidence, n) if self.is_solved else self.each
                )
                if tolerance:
                    prices = least_prices(matches, tolerance)
                    choose_uniformly(
                        matches, self.each, prices, tolerance, chain_in_numpy, self.rng
                    )
                excess[report], mismatch[report] = matches.outcome(self.each, problem.regret)
                report += 1
            self.is_solved = bool(wanted[n])
        return Outcome(excess, mismatch if problem.mismatch else None)

    def _rows_of(self, classes: Indices) -> tuple[Indices, Array]:
        """Each class's row, and whether it has only now been given one."""
        _, _, labelled, class_at, place_of = self.matches
        rows = place_of.take(self.each * self.matches.K + classes)
        is_first = rows >= labelled
        if (new := np.flatnonzero(is_first)).size:
            place, row, klass = rows[new], labelled[new], classes[new]
            other = class_at[new, row]
            class_at[new, place], place_of[new, other] = other, place
            class_at[new, row], place_of[new, klass] = klass, row
            rows[new], labelled[new] = row, row + 1
        return rows, is_first

    def _upset(self, rows: Indices, is_first: Array, evidence: Evidence, n: int) -> Indices:
        """The assignment stays best if label n favours its row's column, or a first one a spare."""
        matches = self.matches
        if isinstance(evidence, Votes):
            favourite = evidence.component[n]
        else:
            favourite = evidence.values[:, n].argmax(axis=0)
        new = np.flatnonzero(is_first)
        best = matches.scores[new, rows[new]].argmax(axis=1)
        is_free = matches.holder[new, best] == matches.spare
        matches.holder[new[is_free], best[is_free]] = rows[new[is_free]]
        is_upset = matches.holder[self.each, favourite] != rows
        is_upset[new] = ~is_free
        return np.flatnonzero(is_upset)

    def _solve(self, trials: Indices) -> None:
        from scipy.optimize import linear_sum_assignment  # slow to import

        scores, holder, labelled = self.matches[:3]
        holder[trials] = self.matches.spare
        for count in np.unique(labelled[trials]):
            own = trials[labelled[trials] == count]
            costs = np.negative(scores[own, :count])
            columns = [columns for _, columns in map(linear_sum_assignment, costs)]
            holder[own[:, None], np.array(columns)] = np.arange(count)


def least_prices(matches: Matches, tolerance: float) -> Array:
    """[trial, column]: prices at which each row likes its own column most (Bellman and Ford)."""
    scores, holder, K = matches.scores, matches.holder, matches.K
    prices, held = np.zeros(holder.shape), np.take_along_axis(scores, holder[:, None], axis=1)[:, 0]
    # Rounding must not raise the prices round a circle of ties for ever.
    least_rise = tolerance / K * (1 + np.abs(held).sum(axis=1, keepdims=True))
    has_risen = holder != matches.spare
    for _ in range(K):
        trial, column = np.nonzero(has_risen)
        if not len(trial):
            break
        bids = scores[trial, holder[trial, column]]
        bids += (prices - held)[trial, column, None]
        bidders, first = np.unique(trial, return_index=True)
        highest = np.maximum.reduceat(bids, first)
        has_risen = np.zeros(holder.shape, bool)
        has_risen[bidders] = highest > prices[bidders] + least_rise[bidders]
        prices[has_risen] = highest[has_risen[bidders]]
    return prices
