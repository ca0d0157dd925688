"""One best assignment for one table of scores, on SciPy's solver."""

import numpy as np

from sslmc_cli.models.arrays import Array, Indices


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
