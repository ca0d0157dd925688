"""Estimate the accuracy of the predictions from held-out labels, and give a verdict on them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr
from scipy.stats import beta, betabinom, rankdata

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.kernels.chunks import sample

FOLDS = 10
ENOUGH_CHECKS = 2000  # held-out labels, after which no further fold is fitted
TAIL = 0.025  # the probability beyond each end of the 95% interval
# The folds' fits have fewer labels than the real one, and when one of them goes astray, it misses
# several labels at once. So, for the interval's upper end, a held-out label counts as half.
UPPER_END_WEIGHT = 0.5
MANY_ROWS = 100_000  # beyond this, the share of right rows is as good as the probability itself

GOOD_SHARE = 0.85  # of the labels, which clusters that fit must predict
MISFIT_LEVEL = 0.02  # the significance level of a test that the clusters fall short of that share
REQUIRED_ACCURACY = 0.8  # which the whole interval must reach for the verdict "consistent"
WARNING_LEVEL = 0.1  # the chance of the verdict MISFIT, if the accuracy is just the required one
LABELS_PER_CLASS = 5  # fewer can be matched by almost any clustering
FEWEST_LABELS = 20  # fewer cannot lift the interval that high, even if all are right

# The test of whether the labelled rows look random.
RANDOM_SETS = 200  # of rows, with which the labelled set is compared
MOST_TESTED = 200  # labelled rows
DRAWN_ROWS = 2000  # from which the random sets are taken
MEASURED_ROWS = 600  # whose distance to each set is measured
FEWEST_WORSE = 4  # random sets that cover the table no better; so 2% of random labels fail

NOT_RANDOM = "the labelled rows do not look randomly picked"
UNVERIFIED, CONSISTENT = "unverified", "consistent"
MISFIT = "these clusters do not fit your classes"


@dataclass(frozen=True)
class Validation:
    """The outcome of cross-validation, with one value for each label that was held out."""

    labels: Indices
    right: Array  # it was predicted correctly
    alone: Array  # no other label of its class was left


def cross_validate(
    labels: Indices,
    at_random: Array,
    predict: Callable[[Indices, Indices], Array],
    rng: np.random.Generator,
) -> Validation:
    """Predict each label on a random row from the other labels, in up to FOLDS folds.

    predict(kept, held) learns from the kept labels, and returns scores [held label, class]. Any
    label may be used for training, but only those in the mask at_random are held out: a row that
    was chosen as typical is easier than the rest, and one chosen as doubtful is harder.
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
    row_count: int,
    distances: Callable[[Indices, Indices], Array],
    rng: np.random.Generator,
) -> bool:
    """Test whether the labelled rows cover the table as a random set of rows would.

    Cover is the mean distance from a row to the nearest in the set. Labels that miss a part of the
    table cover it worse than random sets do, and typical rows better. In many dimensions all
    distances are alike, so the rank as a neighbour counts too. distances(a, b) returns [row of a,
    row of b].
    """
    labelled = labelled[sample(len(labelled), MOST_TESTED, rng)]
    candidates = np.append(labelled, np.setdiff1d(sample(row_count, DRAWN_ROWS, rng), labelled))
    distance = distances(candidates, sample(row_count, MEASURED_ROWS, rng)).round(4)
    sets = [np.arange(len(labelled))]  # the labelled set comes first
    sets += (rng.choice(len(candidates), len(labelled), replace=False) for _ in range(RANDOM_SETS))
    remoteness = np.zeros(len(sets))
    for measure in (distance, rankdata(distance, "min", axis=0)):
        means = np.array([measure[members].min(axis=0).mean() for members in sets])
        remoteness += (means - means[0]) / (means.std() + 1e-9)
    # A random set's remoteness is positive if it covers the table worse than the labelled set.
    is_not_too_poor = np.sum(remoteness[1:] >= 0) >= FEWEST_WORSE
    is_not_too_good = remoteness[1:].min() <= 0
    return bool(is_not_too_poor and is_not_too_good)


def lowest_share(right: float, checks: float, rows: int) -> float:
    """Return the lower 2.5% bound on the accuracy over `rows` other rows, from right of checks.

    It is Clopper and Pearson's bound, widened by the chance variation in a finite number of rows.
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
    """Return a 95% interval for the share of the unlabelled rows that are predicted correctly.

    rows counts the unlabelled rows; with none, the interval is for new rows. far_rows counts those
    far from every label, and blanks the random rows that the user left blank. Both lower the lower
    end.
    """
    checks = len(check.right)
    # Random rows that were left blank may be the hard ones, and no label speaks for far rows.
    low = lowest_share(int(check.right.sum()), checks + blanks, rows)
    low *= 1 - far_rows / max(rows, 1)
    # A miss on a class that lost its only label says nothing against the fit that has it.
    wrong = int(np.sum(~check.right & ~check.alone))
    high = 1 - lowest_share(UPPER_END_WEIGHT * wrong, UPPER_END_WEIGHT * checks, rows)
    return low, high


def labels_for_a_check(K: int) -> int:
    """Return how many labels on random rows it takes to check the accuracy with K classes."""
    return max(LABELS_PER_CLASS * K, FEWEST_LABELS)


def _shortfall(
    labels: Indices, passes: Array, names: Array, share: float, level: float
) -> str | None:
    """Say which labels pass less often than the share, as "3 of 10 labels", or return None.

    passes has a boolean for each label. All labels together get a binomial test at this level, and
    then each class gets one.
    """
    K = len(names)
    if passes.sum() < share * len(labels) and bdtr(passes.sum(), len(labels), share) < level:
        return f"{passes.sum()} of {len(labels)} labels"
    # Class by class too, or a large class would hide that a small one is missed.
    class_sizes = np.bincount(labels, minlength=K)
    passing = np.bincount(labels[passes], minlength=K)
    p_values = bdtr(passing, class_sizes, share)
    worst = p_values.argmin()
    if p_values[worst] < MISFIT_LEVEL / K:
        return f"only {passing[worst]} of {class_sizes[worst]} labels of {names[worst]}"
    return None


def misfit(
    labels: Indices, at_random: Array, names: Array, in_named_cluster: Array, held_out: Array
) -> str | None:
    """Describe the evidence that the clusters do not match the classes, or return None.

    names holds the classes. The other arrays have a value for each label: held_out is its
    probability by the clusters and the other labels. With too few random labels, in_named_cluster
    is tested instead.
    """
    if at_random.sum() >= LABELS_PER_CLASS * len(names):
        is_predicted = held_out[at_random] > 0.5
        shortfall = _shortfall(labels[at_random], is_predicted, names, GOOD_SHARE, level=1)
        return shortfall and f"{shortfall} follow from their row's cluster alone"
    shortfall = _shortfall(labels, in_named_cluster, names, GOOD_SHARE, MISFIT_LEVEL)
    return shortfall and f"{shortfall} lie in their class's cluster"


def judge(
    check: Validation,
    names: Array,
    random_labels: int,
    low: float,
    far_rows: int,
    misfit: str | None,
) -> tuple[str, str]:
    """Return the verdict on the predictions, and its reason.

    random_labels counts the labels on random rows, and low is the lower end of the accuracy's
    interval. Evidence of a misfit of the clusters is only added to the reason.
    """
    labels, right = check.labels[~check.alone], check.right[~check.alone]
    if shortfall := _shortfall(labels, right, names, REQUIRED_ACCURACY, WARNING_LEVEL):
        return MISFIT, f"{shortfall} are predicted correctly when held out"
    verdict, reason = _verdict_from_interval(check, names, random_labels, low, far_rows)
    return verdict, f"{reason}; the clusters fit poorly: {misfit}" if misfit else reason


def _verdict_from_interval(
    check: Validation, names: Array, random_labels: int, low: float, far_rows: int
) -> tuple[str, str]:
    """Return CONSISTENT if the labels show the required accuracy, else UNVERIFIED; and why."""
    K = len(names)
    if far_rows:
        return UNVERIFIED, f"{far_rows:,} rows lie far from every label, so a class may be missing"
    if random_labels < LABELS_PER_CLASS * K or (
        random_labels < FEWEST_LABELS and low < REQUIRED_ACCURACY
    ):
        wanted = labels_for_a_check(K)
        return (
            UNVERIFIED,
            f"a check needs {wanted} or more labels on random rows, not {random_labels}",
        )
    if low < REQUIRED_ACCURACY:
        return UNVERIFIED, (
            f"the accuracy may be under {REQUIRED_ACCURACY:.0%}; label more random rows to find out"
        )
    class_sizes = np.bincount(check.labels, minlength=K)
    right_by_class = np.bincount(check.labels[check.right], minlength=K)
    doubtful = names[2 * right_by_class <= class_sizes]  # half of their labels or more were missed
    if doubtful.size:
        return UNVERIFIED, f"too few held-out labels of {doubtful[0]} are predicted correctly"
    if low <= class_sizes.max() / class_sizes.sum():
        commonest = names[class_sizes.argmax()]
        return UNVERIFIED, f"it may do no better than always predicting {commonest}"
    return CONSISTENT, f"at least {REQUIRED_ACCURACY:.0%} of the predictions are right"
