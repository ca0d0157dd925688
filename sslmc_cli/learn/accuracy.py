"""How many predictions are right, by labels that the model was not given; and the verdict."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr
from scipy.stats import beta, betabinom, rankdata

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.stage1.chunks import sample

FOLDS = 10
ENOUGH_CHECKS = 2000  # after which no further fold is fitted
TAIL = 0.025
# The folds' fits have fewer labels than the real one, and when one of them goes astray, it misses
# several labels at once. So, toward the upper end, a check counts as half.
WORTH_OF_A_MISS = 0.5
MANY_ROWS = 100_000  # their share is as good as the probability itself

GOOD_SHARE = 0.85  # of the labels, which clusters that fit must predict
VOUCHED_ACCURACY = 0.8  # which the whole interval must reach
WARNING_LEVEL = 0.1  # the chance of a warning, if the accuracy is just that
LABELS_PER_CLASS = 5  # fewer can be matched by almost any clustering
FEWEST_LABELS = 20  # fewer cannot lift the interval that high, even if all are right

RANDOM_SETS, MOST_TESTED, MEASURED_ROWS, DRAWN_ROWS = 200, 200, 600, 2000
FEWEST_WORSE = 4  # of the random sets; so 2% of random labels cover the table too poorly
NOT_RANDOM = "the labelled rows do not lie as random rows do"
UNVERIFIED, CONSISTENT = "unverified", "consistent"
MISFIT = "these clusters do not fit your classes"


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


def look_random(
    labelled: Indices,
    rows: int,
    distances: Callable[[Indices, Indices], Array],
    rng: np.random.Generator,
) -> bool:
    """By how near the rows are to a label, beside the same for random sets of rows.

    Labels that miss a part of the table cover it worse than those do, and typical rows better.
    In many dimensions all distances are alike, so a label's rank as a neighbour counts too.
    """
    labelled = labelled[sample(len(labelled), MOST_TESTED, rng)]
    drawn = np.append(labelled, np.setdiff1d(sample(rows, DRAWN_ROWS, rng), labelled))
    apart = distances(drawn, sample(rows, MEASURED_ROWS, rng)).round(4)
    sets = [np.arange(len(labelled))]
    sets += (rng.choice(len(drawn), len(labelled), replace=False) for _ in range(RANDOM_SETS))
    remoteness = np.zeros(len(sets))
    for measure in (apart, rankdata(apart, "min", axis=0)):
        means = np.array([measure[one].min(axis=0).mean() for one in sets])
        remoteness += (means - means[0]) / (means.std() + 1e-9)
    return bool(np.sum(remoteness[1:] >= 0) >= FEWEST_WORSE and remoteness[1:].min() <= 0)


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


def accuracy_interval(
    check: Validation, rows: int, far_rows: int, blanks: int = 0
) -> tuple[float, float]:
    """95%, for the share of the unlabelled rows that are right; of new rows, if there are none."""
    checks = len(check.right)
    # Random rows that were left blank may be the hard ones, and no label speaks for far rows.
    low = lowest_share(int(check.right.sum()), checks + blanks, rows)
    low *= 1 - far_rows / max(rows, 1)
    # A miss on a class that lost its only label says nothing against the fit that has it.
    wrong = int(np.sum(~check.right & ~check.alone))
    return low, 1 - lowest_share(WORTH_OF_A_MISS * wrong, WORTH_OF_A_MISS * checks, rows)


def labels_for_a_check(K: int) -> int:
    return max(LABELS_PER_CLASS * K, FEWEST_LABELS)


def _shortfall(
    labels: Indices, passes: Array, names: Array, share: float, level: float
) -> str | None:
    """Which labels pass less often than that share, by more than chance allows."""
    K = len(names)
    if passes.sum() < share * len(labels) and bdtr(passes.sum(), len(labels), share) < level:
        return f"{passes.sum()} of {len(labels)} labels"
    # Class by class too, or a large class would hide that a small one is missed.
    own, passing = np.bincount(labels, minlength=K), np.bincount(labels[passes], minlength=K)
    chance = bdtr(passing, own, share)
    if chance[worst := chance.argmin()] < 0.02 / K:
        return f"only {passing[worst]} of {own[worst]} labels of {names[worst]}"
    return None


def misfit(
    labels: Indices, at_random: Array, names: Array, in_named_cluster: Array, held_out: Array
) -> str | None:
    """The evidence against the clusters, if any. All but names have a value for each label."""
    if at_random.sum() >= LABELS_PER_CLASS * len(names):
        few = _shortfall(labels[at_random], held_out[at_random] > 0.5, names, GOOD_SHARE, 1)
        return few and f"{few} are predicted by the clusters alone"
    few = _shortfall(labels, in_named_cluster, names, GOOD_SHARE, 0.02)
    return few and f"{few} lie in their class's cluster"


def judge(
    check: Validation, names: Array, count: int, low: float, far_rows: int, misfit: str | None
) -> tuple[str, str]:
    """The verdict and its reason, given count labels on random rows. low starts the interval.

    The verdict is on the predictions. A misfit of the clusters only joins the reason.
    """
    labels, right = check.labels[~check.alone], check.right[~check.alone]
    if few := _shortfall(labels, right, names, VOUCHED_ACCURACY, WARNING_LEVEL):
        return MISFIT, f"{few} are predicted when held out"
    verdict, reason = _vouched(check, names, count, low, far_rows)
    return verdict, f"{reason}; the clusters fit poorly: {misfit}" if misfit else reason


def _vouched(
    check: Validation, names: Array, count: int, low: float, far_rows: int
) -> tuple[str, str]:
    K = len(names)
    if far_rows:
        return UNVERIFIED, f"{far_rows:,} rows lie far from every label, so a class may be missing"
    if count < LABELS_PER_CLASS * K or (count < FEWEST_LABELS and low < VOUCHED_ACCURACY):
        wanted = labels_for_a_check(K)
        return UNVERIFIED, f"a check takes {wanted} or more labels on random rows, not {count}"
    if low < VOUCHED_ACCURACY:
        return UNVERIFIED, (
            f"the accuracy may be under {VOUCHED_ACCURACY:.0%}; more random labels will tell"
        )
    own = np.bincount(check.labels, minlength=K)
    if (doubtful := names[2 * np.bincount(check.labels[check.right], minlength=K) <= own]).size:
        return UNVERIFIED, f"too few held-out labels bear out {doubtful[0]}"
    if low <= own.max() / own.sum():
        return UNVERIFIED, f"it may do no better than always to say {names[own.argmax()]}"
    return CONSISTENT, f"at least {VOUCHED_ACCURACY:.0%} of the predictions are right"
