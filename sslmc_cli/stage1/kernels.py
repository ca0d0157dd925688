"""Stage 1 of `cluster_kernel`: ways in which rows are alike, learnt without any label.

Each kernel is the inner product of some features, so the cost grows linearly with the rows.
"""

import warnings

import numpy as np
from scipy.linalg import eigh
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.stage1.chunks import Matrix, StepCount, sample
from sslmc_cli.stage1.views import Scaling, scalings

COVARIANCES = ("full", "tied", "diag", "spherical")
CLUSTERINGS = len(COVARIANCES) + 1  # the first kernels; then the graph's, Matérn's and the linear
FITTED_ROWS, NODES, LANDMARKS = 10_000, 2000, 300
NEIGHBOURS, EIGENVECTORS = 10, 150
MATERN_LENGTH = 0.35  # of the median distance


def gaussian_mixture(K: int, covariance: str, rng: np.random.Generator) -> GaussianMixture:
    seed = int(rng.integers(2**31))
    return GaussianMixture(K, covariance_type=covariance, reg_covar=0.01, random_state=seed)


class _View:
    """The kernels on one scaling of the columns."""

    def __init__(self, scaling: Scaling, X: Matrix, K: int, rng: np.random.Generator) -> None:
        rows = rng.permutation(sample(X.shape[0], max(FITTED_ROWS, 100 * K), rng))
        self.scaling, fitted = scaling, scaling(X, rows)
        K_at_most = min(K, len(rows))
        self.mixtures = [gaussian_mixture(K_at_most, own, rng).fit(fitted) for own in COVARIANCES]
        self._fit_graph(nodes := fitted[: max(NODES, 2 * K)], K, rng)
        self.landmarks = fitted[:LANDMARKS].astype(float)
        distances = euclidean_distances(self.landmarks)
        apart = distances[distances > 1e-3]
        self.length = MATERN_LENGTH * float(np.median(apart) if apart.size else 1)
        values, vectors = eigh(self._matern(self.landmarks))  # Nyström's method
        self.whitening = vectors / np.sqrt(values.clip(min=0) + 1e-3)
        # Each kernel's features are centred, and scaled to a mean square of 1.
        self.origins: list[Array | float] = [*[1 / K] * CLUSTERINGS, 0, 0, 0]
        self.sizes = [1.0] * len(self.origins)
        features, remoteness = self.features(X[rows[: len(nodes)]])
        self.origins[CLUSTERINGS:] = (own.mean(axis=0) for own in features[CLUSTERINGS:])
        features[CLUSTERINGS:] = (own - own.mean(axis=0) for own in features[CLUSTERINGS:])
        self.sizes = [float(np.sqrt(np.vecdot(own, own).mean())) + 1e-6 for own in features]
        # A few far rows must not stretch the reach to themselves.
        usual, farthest = np.quantile(remoteness, [0.9, 0.99])
        self.reach = max(float(min(farthest, 3 * usual)), self.length / 2)

    def _fit_graph(self, nodes: Array, K: int, rng: np.random.Generator) -> None:
        count = len(nodes)
        self.index = NearestNeighbors(n_neighbors=min(NEIGHBOURS, count - 1), algorithm="brute")
        self.index.fit(nodes)
        links = self.index.kneighbors_graph().toarray().astype(np.float32)
        links += links.T + 0.2 / count  # a faint link between all nodes joins the graph's pieces
        root = links.sum(axis=1) ** -0.5
        links *= root * root[:, None]
        first = max(count - max(EIGENVECTORS, K), 0)
        values, vectors = eigh(links, subset_by_index=(first, count - 1))
        self.vectors = vectors * root[:, None]
        self.smoothness = (1.002 - values.clip(max=1)) ** -0.75
        self.spectral = KMeans(K, n_init=2, random_state=int(rng.integers(2**31)))
        self.spectral.fit(normalize(self._on_graph(nodes)[0][:, -K:]))

    def _on_graph(self, Z: Array) -> tuple[Array, Array]:
        """The eigenvectors' mean over each row's nearest nodes, and the last node's distance."""
        links = self.index.kneighbors_graph(Z, mode="distance")
        distances = links.data.reshape(len(Z), -1)
        links.data = np.full(links.nnz, 1 / distances.shape[1], np.float32)
        return links @ self.vectors, distances.max(axis=1)

    def _matern(self, Z: Array) -> Array:
        scaled = euclidean_distances(Z, self.landmarks) * (3**0.5 / self.length)
        return (1 + scaled) * np.exp(-scaled.clip(max=40))

    def features(self, X: Matrix) -> tuple[list[Array], Array]:
        """[row, feature] for each kernel, with a mean square of 1; and how remote each row is."""
        Z, K = self.scaling(X), self.spectral.n_clusters
        on_graph, distances = self._on_graph(Z)
        features = [mixture.predict_proba(Z) for mixture in self.mixtures]
        features.append(np.eye(K)[self.spectral.predict(normalize(on_graph[:, -K:]))])
        features += [on_graph * self.smoothness, self._matern(Z) @ self.whitening, Z]
        parts = zip(features, self.origins, self.sizes, strict=True)
        scaled = [((own - origin) / size).astype(np.float32) for own, origin, size in parts]
        return scaled, np.hypot(distances, self.scaling.overshoot(X))


class Kernels:
    """Eight kernels, each the mean of its own over the views."""

    def __init__(
        self,
        X: Matrix,
        K: int,
        embeddings: bool,
        rng: np.random.Generator,
        steps: StepCount,
        column_of_axis: Indices | None = None,
    ) -> None:
        found, self.views = list(scalings(X, embeddings, column_of_axis)), []
        steps.left += len(found)
        for scaling in found:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                self.views.append(_View(scaling, X, K, rng))  # a poor fit just gets little weight
            steps.advance()
        self.K, self.scaling, self.are_embeddings = K, found[0], embeddings
        widths = [[own.shape[1] for own in view.features(X[:1])[0]] for view in self.views]
        self.widths = np.sum(widths, axis=0)  # [kernel]: its number of features

    def features(self, X: Matrix) -> tuple[Array, Array]:
        """[row, feature], kernel after kernel; and [row], its distance from the data."""
        by_view, remoteness = zip(*(view.features(X) for view in self.views), strict=True)
        features = np.hstack([own for kernel in zip(*by_view, strict=True) for own in kernel])
        features /= np.float32(np.sqrt(len(self.views)))
        return features, remoteness[0]

    def memberships(self, features: Array) -> list[Array]:
        """[row, cluster] for each clustering of each view."""
        root = np.sqrt(len(self.views))
        sizes = [view.sizes[n] * root for n in range(CLUSTERINGS) for view in self.views]
        parts = np.split(features[:, : len(sizes) * self.K], len(sizes), axis=1)
        return [(own * sizes[n] + 1 / self.K).clip(0, 1) for n, own in enumerate(parts)]
