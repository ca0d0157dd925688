"""Stage 2 for a user's labelled set: the best match of classes to components, or its posterior."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.rules import pcssl, voting
from sslmc_cli.solvers.posterior import MAX_CLASSES, Posterior, with_label_noise

LEAST_FINITE = -1e100  # a floor on log-likelihoods, so that their sums stay finite
UNDERFLOW = -1000  # its exponential is 0


def match_components(
    log_joint: ArrayLike,
    labels: ArrayLike,
    rule: str = "pcssl",
    *,
    random_state: int | np.random.Generator | None = None,
) -> Indices:
    """Return the component of each class, from labelled points.

    log_joint[n, j] is log(η_j f_j(x_n)), and may be −inf. labels[n] is in 0..K−1. rule is "pcssl"
    or "voting". Ties, as between classes with no label, are broken at random by random_state.
    """
    matchers = {"pcssl": pcssl.match, "voting": voting.match}
    if rule not in matchers:
        raise ValueError(f"rule must be one of {', '.join(matchers)}, not {rule!r}")
    return matchers[rule](*_checked(log_joint, labels), np.random.default_rng(random_state))


def match_posterior(log_joint: ArrayLike, labels: ArrayLike, *, label_noise: float = 0) -> Array:
    """Return P[c, j], the probability that class c is component j, given labelled points.

    log_joint and labels are those of match_components, for K up to 12. With a leading axis of
    trials in both, the result is [trial, K, K]. label_noise is the chance that a label has been
    replaced by another class. All matches are equally likely beforehand. If the labels rule out
    every match, those with the fewest impossible labels remain.
    """
    log_joint, labels = _checked(log_joint, labels, allow_trials=True)
    K = log_joint.shape[-1]
    if not 2 <= K <= MAX_CLASSES:
        raise ValueError(f"log_joint must have 2 to {MAX_CLASSES} components, not {K}")
    if not 0 <= label_noise < 1:
        raise ValueError(f"label_noise must be at least 0 and below 1, not {label_noise}")
    is_class = labels[..., None, :] == np.arange(K)[:, None]
    scores = is_class.astype(float) @ _log_likelihood(log_joint, label_noise)
    if not scores.size:
        return scores
    pairs = Posterior(np.moveaxis(scores.reshape(-1, K, K), 0, -1)).pairs
    return np.moveaxis(pairs, -1, 0).reshape(scores.shape)


def _log_likelihood(log_joint: Array, noise: float) -> Array:
    """Return the log-likelihood [..., n, j] of label n if its class is component j.

    Each value is finite, and correct up to a constant for each label. noise is the chance that a
    label is wrong.
    """
    # A point that no component can produce says nothing.
    log_joint = np.where(np.isneginf(log_joint).all(axis=-1, keepdims=True), 0, log_joint)
    if noise:
        return np.log(with_label_noise(softmax(log_joint, axis=-1), noise, log_joint.shape[-1]))
    is_possible, top = np.isfinite(log_joint), log_joint.max(axis=-1, keepdims=True)
    relative = np.where(is_possible, log_joint - top, 0).clip(min=LEAST_FINITE)
    # One impossible label costs far more than all the possible ones together.
    worst_total = relative.min(axis=-1, keepdims=True).sum(axis=-2, keepdims=True)
    return np.where(is_possible, relative, 2 * worst_total + UNDERFLOW)


def _checked(
    log_joint: ArrayLike, labels: ArrayLike, *, allow_trials: bool = False
) -> tuple[Array, Indices]:
    """Return log_joint and labels as arrays. Raise ValueError for a wrong shape or value."""
    log_joint, labels = np.asarray(log_joint, dtype=float), np.asarray(labels)
    allowed_ndims = (2, 3) if allow_trials else (2,)
    has_components = log_joint.ndim in allowed_ndims and log_joint.shape[-1] > 0
    if not has_components or labels.shape != log_joint.shape[:-1]:
        expected = "log_joint must have shape (n, K), and labels shape (n,)"
        if allow_trials:
            expected += ", or both a leading axis of trials"
        raise ValueError(f"{expected}; they have {log_joint.shape} and {labels.shape}")
    if not np.all(log_joint < np.inf):
        raise ValueError("log_joint must not hold NaN or +inf")
    K = log_joint.shape[-1]
    if not np.isin(labels, np.arange(K)).all():
        raise ValueError(f"labels must be whole numbers from 0 to {K - 1}")
    return log_joint, labels.astype(int)
