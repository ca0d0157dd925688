"""Whether the labels bear out the clusters. A posterior cannot tell: it assumes that they do."""

import numpy as np
from scipy.special import bdtr

from sslmc_cli.arrays import Array, Indices

GOOD_SHARE = 0.85
LABELS_PER_CLASS = 5  # fewer can be matched by almost any clustering

UNVERIFIED, CONSISTENT, MISFIT = (
    "unverified",
    "consistent",
    "these clusters do not fit your classes",
)


def judge(
    labels: Indices, names: Array, in_named_cluster: Array, held_out: Array, agreement: float
) -> tuple[str, str]:
    """The verdict and its reason. in_named_cluster and held_out have a value for each label."""
    K, count = len(names), len(labels)
    enough = count >= LABELS_PER_CLASS * K
    fits = held_out > 0.5 if enough else in_named_cluster
    how = (
        "are predicted by the clusters when held out" if enough else "lie in their class's cluster"
    )
    tally = f"{fits.sum()} of {count} labels {how}"
    if fits.mean() < GOOD_SHARE and (enough or bdtr(fits.sum(), count, GOOD_SHARE) < 0.02):
        return MISFIT, tally
    # Class by class too, or a large class would hide that a small one is missed.
    own, own_fits = np.bincount(labels, minlength=K), np.bincount(labels[fits], minlength=K)
    chance = bdtr(own_fits, own, GOOD_SHARE)
    if chance[worst := chance.argmin()] < 0.02 / K:
        return MISFIT, f"only {own_fits[worst]} of {own[worst]} labels of {names[worst]} {how}"
    if not enough:
        wanted = LABELS_PER_CLASS * K
        return UNVERIFIED, f"a check takes about {wanted} labels on random rows, not {count}"
    if agreement < GOOD_SHARE:
        return UNVERIFIED, f"{tally}, but the clusterings agree on only {agreement:.0%} of rows"
    if (doubtful := names[2 * own_fits <= own]).size:
        return UNVERIFIED, f"{tally}, but too few of them bear out {doubtful[0]}"
    return CONSISTENT, f"{tally}; that is a fair check only if the rows were picked at random"
