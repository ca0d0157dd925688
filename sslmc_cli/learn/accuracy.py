"""How many of the predictions are right, judged by labels that the model was not given."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import beta, betabinom

from sslmc_cli.models.arrays import Array, Indices

FOLDS = 10
ENOUGH_CHECKS = 2000  # after which no further fold is fitted
TAIL = 0.025
# The folds' fits have fewer labels than the real one, and when one of them goes astray, it misses
# several labels at once. So, toward the upper end, a check counts as half.
WORTH_OF_A_MISS = 0.5
MANY_ROWS = 100_000  # their share is as good as the probability itself


@dataclass(frozen=True)
class Validation:
    """A value for each label that was held out."""

    labels: Indices
    right: Array
    alone: Array  # no other label of its class was left


def cross_validate(
    labels: Indices,
    at_random: Array,
    predict: Callable[[Indices, Indices], Array],
    rng: np.random.Generator,
) -> Validation:
    """predict(kept, held) learns from the kept labels, and gives [held label, class] scores.

    All labels teach, but only those in the mask at_random are held out: a row that was chosen
    as typical is easier than the rest, and one chosen as doubtful is harder.
    """
    fold_of = np.full(len(labels), -1)
    fold_of[at_random] = rng.permutation(at_random.sum()) % FOLDS
    checked, right, alone = np.zeros((3, len(labels)), bool)
    for fold in range(fold_of.max() + 1):
        kept, held = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        if not len(kept) or checked.sum() >= ENOUGH_CHECKS:
            break
        checked[held] = True
        right[held] = predict(kept, held).argmax(axis=1) == labels[held]
        alone[held] = ~np.isin(labels[held], labels[kept])
    return Validation(labels[checked], right[checked], alone[checked])


def lowest_share(right: float, checks: float, rows: int) -> float:
    """The lower 2.5% bound on the share of other rows that are right.

    It is Clopper and Pearson's bound, widened by the chance in a finite number of rows.
    """
    if right == 0:
        return 0.0
    if not 0 < rows <= MANY_ROWS:
        return float(beta.ppf(TAIL, right, checks - right + 1))
    chance = betabinom.pmf(np.arange(rows + 1), rows, right, checks - right + 1)
    return float(np.searchsorted(chance.cumsum(), TAIL) / rows)


def accuracy_interval(check: Validation, rows: int, far_rows: int) -> tuple[float, float]:
    """95%, for the share of the unlabelled rows that are right; of new rows, if there are none."""
    checks = len(check.right)
    # No label speaks for the rows that lie far from them all.
    low = lowest_share(int(check.right.sum()), checks, rows) * (1 - far_rows / max(rows, 1))
    # A miss on a class that lost its only label says nothing against the fit that has it.
    wrong = int(np.sum(~check.right & ~check.alone))
    return low, 1 - lowest_share(WORTH_OF_A_MISS * wrong, WORTH_OF_A_MISS * checks, rows)
