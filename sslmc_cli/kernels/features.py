"""Stage 1 of `cluster_kernel`: measures of how alike two rows are, learnt without any label.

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

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.kernels.chunks import Matrix, StepCount, sample
from sslmc_cli.kernels.views import Scaling, scalings

COVARIANCES = ("full", "tied", "diag", "spherical")
CLUSTERINGS = len(COVARIANCES) + 1  # the first kernels; then the graph's, Matérn's and the linear
FITTED_ROWS = 10_000  # the sample that the mixtures are fitted to
NODES, NEIGHBOURS, EIGENVECTORS = 2000, 10, 150  # of the nearest-neighbour graph
LANDMARKS = 300  # the rows by which the Matérn kernel is approximated
MATERN_LENGTH = 0.35  # as a share of the median distance


def gaussian_mixture(K: int, covariance: str, rng: np.random.Generator) -> GaussianMixture:
    """Return an unfitted, regularised mixture of K Gaussians with this type of covariance."""
    seed = int(rng.integers(2**31))
    return GaussianMixture(K, covariance_type=covariance, reg_covar=0.01, random_state=seed)


class _View:
    """The eight kernels, fitted to one scaling of the table's columns."""

    def __init__(self, scaling: Scaling, X: Matrix, K: int, rng: np.random.Generator) -> None:
        """Fit the mixtures, the graph and the Matérn kernel to a sample of X, for K classes."""
        rows = rng.permutation(sample(X.shape[0], max(FITTED_ROWS, 100 * K), rng))
        self.scaling, fitted = scaling, scaling(X, rows)
        components = min(K, len(rows))
        self.mixtures = [
            gaussian_mixture(components, kind, rng).fit(fitted) for kind in COVARIANCES
        ]
        nodes = fitted[: max(NODES, 2 * K)]
        self._fit_graph(nodes, K, rng)

        self.landmarks = fitted[:LANDMARKS].astype(float)
        distances = euclidean_distances(self.landmarks)
        nonzero_distances = distances[distances > 1e-3]
        median_distance = np.median(nonzero_distances) if nonzero_distances.size else 1
        self.length = MATERN_LENGTH * float(median_distance)
        values, vectors = eigh(self._matern(self.landmarks))  # Nyström's method
        self.whitening = vectors / np.sqrt(values.clip(min=0) + 1e-3)

        # Each kernel's features are centred, and scaled to a mean square of 1.
        self.origins: list[Array | float] = [*[1 / K] * CLUSTERINGS, 0, 0, 0]
        self.sizes = [1.0] * len(self.origins)
        features, remoteness = self.features(X[rows[: len(nodes)]])
        self.origins[CLUSTERINGS:] = (block.mean(axis=0) for block in features[CLUSTERINGS:])
        features[CLUSTERINGS:] = (block - block.mean(axis=0) for block in features[CLUSTERINGS:])
        self.sizes = [float(np.sqrt(np.vecdot(block, block).mean())) + 1e-6 for block in features]

        # A row more remote than `reach` is far from the data. A few far rows must not stretch it.
        usual, farthest = np.quantile(remoteness, [0.9, 0.99])
        self.reach = max(float(min(farthest, 3 * usual)), self.length / 2)

    def _fit_graph(self, nodes: Array, K: int, rng: np.random.Generator) -> None:
        """Link the nodes to their nearest neighbours, and fit the graph's two kernels.

        One uses the graph's smoothest eigenvectors, and the other a spectral clustering into K
        clusters.
        """
        count = len(nodes)
        self.index = NearestNeighbors(n_neighbors=min(NEIGHBOURS, count - 1), algorithm="brute")
        self.index.fit(nodes)
        links = self.index.kneighbors_graph().toarray().astype(np.float32)
        links += links.T + 0.2 / count  # a faint link between all nodes joins the graph's pieces
        inverse_root_degree = links.sum(axis=1) ** -0.5
        links *= inverse_root_degree * inverse_root_degree[:, None]
        first_kept = max(count - max(EIGENVECTORS, K), 0)
        values, vectors = eigh(links, subset_by_index=(first_kept, count - 1))
        self.vectors = vectors * inverse_root_degree[:, None]
        self.smoothness = (1.002 - values.clip(max=1)) ** -0.75
        self.spectral = KMeans(K, n_init=2, random_state=int(rng.integers(2**31)))
        self.spectral.fit(normalize(self._on_graph(nodes)[0][:, -K:]))

    def _on_graph(self, Z: Array) -> tuple[Array, Array]:
        """Extend the graph's eigenvectors to scaled rows Z, by their mean over the nearest nodes.

        Also return each row's distance to the farthest of those nodes.
        """
        links = self.index.kneighbors_graph(Z, mode="distance")
        distances = links.data.reshape(len(Z), -1)
        links.data = np.full(links.nnz, 1 / distances.shape[1], np.float32)
        return links @ self.vectors, distances.max(axis=1)

    def _matern(self, Z: Array) -> Array:
        """Return the Matérn 3/2 kernel between scaled rows Z and the landmarks: [row, landmark]."""
        scaled = euclidean_distances(Z, self.landmarks) * (3**0.5 / self.length)
        return (1 + scaled) * np.exp(-scaled.clip(max=40))

    def features(self, X: Matrix) -> tuple[list[Array], Array]:
        """Return each kernel's features [row, feature], and each row's distance from the data.

        Each kernel's features are centred, and scaled to a mean squared length of 1.
        """
        Z, K = self.scaling(X), self.spectral.n_clusters
        on_graph, distances = self._on_graph(Z)
        features = [mixture.predict_proba(Z) for mixture in self.mixtures]
        features.append(np.eye(K)[self.spectral.predict(normalize(on_graph[:, -K:]))])
        features += [on_graph * self.smoothness, self._matern(Z) @ self.whitening, Z]
        parts = zip(features, self.origins, self.sizes, strict=True)
        scaled = [((block - origin) / size).astype(np.float32) for block, origin, size in parts]
        return scaled, np.hypot(distances, self.scaling.overshoot(X))


class Kernels:
    """Eight kernels fitted to a table, each averaged over several scalings of its columns."""

    def __init__(
        self,
        X: Matrix,
        K: int,
        embeddings: bool,
        rng: np.random.Generator,
        steps: StepCount,
        column_of_axis: Indices | None = None,
    ) -> None:
        """Fit the kernels to each view of X, for K classes, and count a step for each view.

        column_of_axis gives the table's column behind each column of X, where text was encoded.
        """
        all_scalings = list(scalings(X, embeddings, column_of_axis))
        self.views = []
        steps.left += len(all_scalings)
        for scaling in all_scalings:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                self.views.append(_View(scaling, X, K, rng))  # a poor fit just gets little weight
            steps.advance()
        self.K, self.scaling, self.are_embeddings = K, all_scalings[0], embeddings
        widths = [[block.shape[1] for block in view.features(X[:1])[0]] for view in self.views]
        self.widths = np.sum(widths, axis=0)  # [kernel]: its number of features

    def features(self, X: Matrix) -> tuple[Array, Array]:
        """Return all kernels' features [row, feature], and each row's distance from the data.

        The features come kernel after kernel, and `widths` says how many each kernel has.
        """
        by_view, remoteness = zip(*(view.features(X) for view in self.views), strict=True)
        features = np.hstack([block for kernel in zip(*by_view, strict=True) for block in kernel])
        features /= np.float32(np.sqrt(len(self.views)))
        return features, remoteness[0]

    def memberships(self, features: Array) -> list[Array]:
        """Recover each clustering's probabilities [row, cluster] from the rows' kernel features.

        The list has one array for each clustering of each view.
        """
        root = np.sqrt(len(self.views))
        sizes = [view.sizes[n] * root for n in range(CLUSTERINGS) for view in self.views]
        blocks = np.split(features[:, : len(sizes) * self.K], len(sizes), axis=1)
        return [(block * sizes[n] + 1 / self.K).clip(0, 1) for n, block in enumerate(blocks)]
