"""One best assignment for one table of scores, on SciPy's solver."""

import numpy as np

from sslmc_cli.arrays import Array, Indices

TIE_NOISE = 1e-6  # the mean of the noise that breaks ties; far below one vote


def best_assignment(scores: Array, rng: np.random.Generator) -> Indices:
    """Return the component π(i) of each class i that maximises Σ_i scores[i, π(i)].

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
    """Draw tiny noise to add to scores, so that tied best assignments are about equally likely.

    Shuffling alone is uniform only for classes with no label: it raises Voting's error by about
    0.001.
    """
    return TIE_NOISE * rng.standard_exponential(shape)


def class_scores(evidence: Array, labels: Indices, classes: int) -> Array:
    """Sum evidence[point, component] over the points of each class, as [class, component]."""
    scores = np.zeros((classes, evidence.shape[1]))
    np.add.at(scores, labels, evidence)
    return scores
