"""Label spreading (Zhou et al., 2004), on a graph of the pool's near neighbours.

The scores are F = (I − αS)⁻¹ Y, and a test row takes the sum of its neighbours'. They are linear in
the labels Y, so for a small pool one inverse gives the influence of any label on every test row.

No label crosses between the pieces of a graph. So a small pool whose graph is in pieces gets the
authors' own, which links all rows by a Gaussian of their distance, with scikit-learn's settings.
"""

from typing import Any

import numpy as np

from sslmc_cli.arrays import Array, Indices, slices
from sslmc_cli.models.split import Split
from sslmc_cli.rules.classifier import Refitted, centred, one_hot
from sslmc_cli.rules.nearest_neighbour import nearest_classes, squared_distances
from sslmc_cli.solvers.base import Outcome

NEIGHBOURS = 10
ALPHA = 0.9  # the share of a score that moves on at each step
GAMMA, GAUSSIAN_ALPHA = 20, 0.2  # scikit-learn's defaults, for the Gaussian graph
MOST_INVERTED = 2500  # rows; a larger pool is solved by iteration
STEPS = 30  # of Chebyshev's iteration, which leave 2 / T_30(1/α) < 1e-5 of the scores
VALUES_AT_ONCE = 1 << 21
SAME_SCORE = 1e-6  # the relative difference below which two classes tie


def _graph(split: Split) -> tuple[Any, Any]:
    """Build the nearest-neighbour graph of the pool, and return two sparse matrices.

    The first is αS, where S holds the graph's normalised links. The second links each test row to
    its nearest rows of the pool.
    """
    from scipy.sparse import csr_array  # slow to import
    from sklearn.neighbors import NearestNeighbors

    # Rounded, so that a change of units does not choose other rows among those equally near.
    pool, test = (x.astype(np.float32).astype(float) for x in split.prepared(centred))
    # In a tiny pool ten neighbours would link every class with every other.
    neighbours = max(min(NEIGHBOURS, len(pool) // 10), 1)
    index = NearestNeighbors(n_neighbors=neighbours).fit(pool)
    links = csr_array(index.kneighbors_graph())
    links = links + links.T
    inverse_root_degree = links.sum(axis=1) ** -0.5
    propagation = ALPHA * links * inverse_root_degree * inverse_root_degree[:, None]
    return propagation.tocsr(), csr_array(index.kneighbors_graph(test))


def _label_influence(split: Split) -> tuple[Array, Array | None]:
    """Compute the influence of a label on any row of the pool, by inverting I − αS.

    If the neighbour graph is connected, return the influence as [pool row, test row], and None.
    Otherwise use the Gaussian graph, and return the influence as [pool row, pool row], and the
    links from the pool to the test rows.
    """
    from scipy.linalg import inv
    from scipy.sparse.csgraph import connected_components

    (propagation, to_test), (pool, test) = split.prepared(_graph), split.prepared(centred)
    if connected_components(propagation)[0] == 1:
        influence = to_test @ inv(np.eye(len(pool)) - propagation.toarray())
        return np.ascontiguousarray(influence.T, np.float32), None
    links = np.exp(-GAMMA * squared_distances(pool, pool).astype(float))
    distances = squared_distances(pool, test)
    np.fill_diagonal(links, 0)
    inverse_root_degree = links.sum(axis=1).clip(min=1e-300) ** -0.5
    propagation = GAUSSIAN_ALPHA * links * inverse_root_degree * inverse_root_degree[:, None]
    influence = inv(np.eye(len(pool)) - propagation).clip(min=0)
    exponents = -GAMMA * (distances - distances.min(axis=0))
    return influence, np.exp(exponents.clip(min=-40))  # less would be slow in single precision


def _spread(propagation: Any, sources: Array) -> Array:
    """Solve F = αSF + Y for the scores F, where propagation is αS and sources is Y.

    Chebyshev's iteration suits the system, as the eigenvalues of αS lie within ±α.
    """
    previous, scores, weight = np.zeros_like(sources), sources, 2.0
    for _ in range(STEPS):
        weight = 1 / (1 - ALPHA**2 * weight / 4)
        updated = propagation @ scores
        updated += sources
        updated -= previous
        updated *= weight
        updated += previous
        previous, scores = scores, updated
    return scores


def _scores(split: Split, rows: Indices, labels: Indices) -> Array:
    """Spread each trial's labels over the graph, and return scores[trial, class, test row]."""
    if len(split.pool_x) <= MOST_INVERTED:
        influence, to_test = split.prepared(_label_influence)
        scores = one_hot(labels, split.K).mT @ influence[rows]
        if to_test is None:
            return scores
        shares = scores / scores.sum(axis=1, keepdims=True).clip(min=1e-300)
        return np.where(shares > 1e-15, shares, 0).astype(np.float32) @ to_test
    propagation, links = (matrix.astype(np.float32) for matrix in split.prepared(_graph))
    sources = np.zeros((len(split.pool_x), len(rows), split.K), np.float32)
    sources[rows, np.arange(len(rows))[:, None], labels] = 1
    scores = links @ _spread(propagation, sources.reshape(len(sources), -1))
    return scores.T.reshape(len(rows), split.K, -1).clip(min=0)


class LabelSpreading(Refitted):
    """The classifier that spreads labels over a graph of the pool."""

    def outcome(self, split: Split, rows: Indices, labels: Indices, seeds: Indices) -> Outcome:
        """Spread the labels in each trial, and return the errors on the test rows.

        A test row that no label reaches takes the class of the nearest labelled row.
        """
        parts, errors = slices(len(rows), rows.shape[1] * len(split.test_x)), []
        if len(split.pool_x) > MOST_INVERTED:
            parts = slices(len(rows), split.K * len(split.pool_x), VALUES_AT_ONCE)
        for part in parts:
            scores = _scores(split, rows[part], labels[part])
            top = scores.max(axis=1, keepdims=True)
            shares = scores >= top * (1 - SAME_SCORE)
            if not top.all():
                shares = np.where(top > 0, shares, nearest_classes(split, rows[part], labels[part]))
            errors.append(split.error_of_shares(shares))
        return Outcome(np.concatenate(errors))


RULE = LabelSpreading("label_spreading", "Label spreading")
