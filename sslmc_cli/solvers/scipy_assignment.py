"""Keep a best assignment while labels arrive, with SciPy's solver: no compiler is needed.

It solves only at the wanted labels, only the trials that a label may have upset, and only the rows
that have labels.
"""

from collections.abc import Iterator

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.solvers.assignments import Assignments
from sslmc_cli.solvers.base import Evidence, Outcome, Problem, Votes, tolerance_for
from sslmc_cli.solvers.tied_optima import choose_uniformly

NO_TRIALS = np.empty(0, np.intp)


class ScipyAssignment:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self.rng, self.each = problem, rng, np.arange(problem.trials)
        self.matches = Assignments.without_labels(problem, len(problem.regret), rng)
        self.is_solved = True  # whether the assignments were best before this label
        self.latest = np.zeros((2, problem.trials))  # excess and mismatch
        self.matches.report(self.each, problem, *self.latest)

    def follow(self, classes: Indices, evidence: Evidence, wanted: Array) -> Outcome:
        problem, matches, K = self.problem, self.matches, self.matches.K
        tolerance, reports = tolerance_for(problem, evidence), []
        first_row, all_rows = self.each * (matches.spare + 1), matches.scores.reshape(-1, K)
        for n, (rows, new) in enumerate(self._rows_of(classes)):
            if isinstance(evidence, Votes):
                matches.scores.ravel()[(first_row + rows) * K + evidence.component[n]] += 1
            else:
                own = first_row + rows
                all_rows[own] = all_rows.take(own, axis=0) + evidence.values[:, n].T
            if wanted[n]:
                changed = upset = self.each
                if self.is_solved:
                    changed, upset = self._upset(rows, new, _favourite(evidence, n))
                self._solve(upset)
                if tolerance:
                    changed = self.each
                    choose_uniformly(matches, tolerance, self.rng)
                matches.report(changed, problem, *self.latest)
                reports.append(self.latest.copy())
            self.is_solved = bool(wanted[n])
        excess, mismatch = np.reshape(reports, (-1, 2, problem.trials)).swapaxes(0, 1)
        return Outcome(excess, mismatch if problem.mismatch else None)

    def _rows_of(self, classes: Indices) -> Iterator[tuple[Indices, Indices]]:
        """For each label: its class's row, and the trials in which that row is new."""
        _, _, labelled, class_at, place_of = self.matches
        is_complete = labelled.min() == self.matches.K
        for own, cells in zip(classes, self.each * self.matches.K + classes, strict=True):
            rows = place_of.take(cells)
            new = NO_TRIALS if is_complete else (rows >= labelled).nonzero()[0]
            if new.size:
                place, row, klass = rows[new], labelled[new], own[new]
                other = class_at[new, row]
                class_at[new, place], place_of[new, other] = other, place
                class_at[new, row], place_of[new, klass] = klass, row
                rows[new], labelled[new] = row, row + 1
            yield rows, new

    def _upset(self, rows: Indices, new: Indices, favourite: Indices) -> tuple[Indices, Indices]:
        """The trials whose assignment may change, and those of them that must be solved.

        It stays best if a label favours its row's column. A new row takes a spare favourite.
        """
        holder, columns = self.matches.holder.ravel(), self.each * self.matches.K + favourite
        may_change = holder.take(columns) != rows
        settled = new[holder.take(columns[new]) == self.matches.spare]
        holder[columns[settled]] = rows[settled]
        is_upset = may_change.copy()
        is_upset[settled] = False
        return may_change.nonzero()[0], is_upset.nonzero()[0]

    def _solve(self, trials: Indices) -> None:
        from scipy.optimize import linear_sum_assignment  # slow to import

        scores, holder, labelled = self.matches[:3]
        counts = labelled[trials]
        holder[trials] = self.matches.spare
        for count in np.bincount(counts).nonzero()[0]:
            own = trials[counts == count]
            costs = scores[own, :count]
            costs *= -1
            columns = np.concatenate([best for _, best in map(linear_sum_assignment, costs)])
            holder[own[:, None], columns.reshape(-1, count)] = np.arange(count)


def _favourite(evidence: Evidence, n: int) -> Indices:
    """[trial]: a column to which label n adds most."""
    if isinstance(evidence, Votes):
        return evidence.component[n]
    return evidence.values[:, n].argmax(axis=0)
