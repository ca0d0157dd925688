"""Whether the labels vouch for the predictions. A posterior cannot tell: it assumes so."""

import numpy as np
from scipy.special import bdtr

from sslmc_cli.learn.accuracy import Validation
from sslmc_cli.models.arrays import Array, Indices

GOOD_SHARE = 0.85  # of the labels, which clusters that fit must predict
VOUCHED_ACCURACY = 0.8  # which the whole interval must reach
LABELS_PER_CLASS = 5  # fewer can be matched by almost any clustering
FEWEST_LABELS = 20  # fewer cannot lift the interval that high, even if all are right

UNVERIFIED, CONSISTENT, MISFIT = (
    "unverified",
    "consistent",
    "these clusters do not fit your classes",
)


def labels_for_a_check(K: int) -> int:
    return max(LABELS_PER_CLASS * K, FEWEST_LABELS)


def misfit(
    labels: Indices, at_random: Array, names: Array, in_named_cluster: Array, held_out: Array
) -> str | None:
    """The evidence against the clusters, if any. All but names have a value for each label."""
    K, fits = len(names), in_named_cluster
    if enough := at_random.sum() >= LABELS_PER_CLASS * K:
        labels, fits = labels[at_random], held_out[at_random] > 0.5
    count = len(labels)
    how = (
        "are predicted by the clusters when held out" if enough else "lie in their class's cluster"
    )
    if fits.mean() < GOOD_SHARE and (enough or bdtr(fits.sum(), count, GOOD_SHARE) < 0.02):
        return f"{fits.sum()} of {count} labels {how}"
    # Class by class too, or a large class would hide that a small one is missed.
    own, own_fits = np.bincount(labels, minlength=K), np.bincount(labels[fits], minlength=K)
    chance = bdtr(own_fits, own, GOOD_SHARE)
    if chance[worst := chance.argmin()] < 0.02 / K:
        return f"only {own_fits[worst]} of {own[worst]} labels of {names[worst]} {how}"
    return None


def judge(
    check: Validation, names: Array, count: int, low: float, far_rows: int
) -> tuple[str, str]:
    """The verdict and its reason, given count labels on random rows. low starts the interval."""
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
    return CONSISTENT, (
        f"at least {VOUCHED_ACCURACY:.0%} of the predictions are right, "
        "if the labelled rows were picked at random"
    )
