"""Stage 2 for one labelled set: PC_SSL (eq. 8) and Voting (eq. 7), on SciPy's solver."""

import numpy as np
from numpy.typing import ArrayLike

from sslmc_cli.arrays import Array, Indices


def best_assignment(scores: Array, rng: np.random.Generator) -> Indices:
    """The component of each class that maximises Σ_i scores[i, π(i)].

    SciPy breaks ties toward the identity, which in a simulation is the truth. Shuffling the rows
    and the columns hides it.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and a few classes need none

    rows, columns = rng.permutation(scores.shape[0]), rng.permutation(scores.shape[1])
    _, chosen = linear_sum_assignment(scores[np.ix_(rows, columns)], maximize=True)
    assignment = np.empty_like(rows)
    assignment[rows] = columns[chosen]
    return assignment


def tie_noise(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Add this to scores that can tie, to choose among the best assignments almost uniformly.

    Shuffling is uniform only for classes with no label: it raises Voting's error by about 0.001.
    """
    return 1e-6 * rng.standard_exponential(shape)


def class_scores(evidence: Array, labels: Indices, classes: int) -> Array:
    """[class, component]: evidence[n, component] summed over the labels of each class."""
    scores = np.zeros((classes, evidence.shape[1]))
    np.add.at(scores, labels, evidence)
    return scores


def _likelihoods(log_joint: Array) -> Array:
    # Eq. 8 prints the class's prior η_i, which cancels. The component's weight belongs there.
    possible = np.isfinite(log_joint)
    top = log_joint.max(axis=1, keepdims=True)
    relative = np.where(possible, log_joint - np.where(np.isfinite(top), top, 0), 0)
    # One impossible label costs more than all the possible ones together.
    return np.where(possible, relative, relative.min(axis=1).sum() - 1)


def _votes(log_joint: Array) -> Array:
    in_region = log_joint == log_joint.max(axis=1, keepdims=True)
    return in_region / in_region.sum(axis=1, keepdims=True)


EVIDENCE = {"pcssl": _likelihoods, "voting": _votes}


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
    if rule not in EVIDENCE:
        raise ValueError(f"rule must be one of {', '.join(EVIDENCE)}, not {rule!r}")
    log_joint, labels = np.asarray(log_joint, dtype=float), np.asarray(labels)
    if log_joint.ndim != 2 or log_joint.shape[1] == 0 or labels.shape != log_joint.shape[:1]:
        raise ValueError("log_joint must have shape (n, K), and labels shape (n,)")
    if not np.all(log_joint < np.inf):
        raise ValueError("log_joint must not hold NaN or +inf")
    K = log_joint.shape[1]
    if not np.isin(labels, np.arange(K)).all():
        raise ValueError(f"labels must be whole numbers from 0 to {K - 1}")
    scores = class_scores(EVIDENCE[rule](log_joint), labels.astype(int), K)
    rng = np.random.default_rng(random_state)
    return best_assignment(scores + tie_noise(scores.shape, rng) * (rule == "voting"), rng)
