"""The default model: many clusterings, each named by the labels, and rivals where none fits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.mixture import GaussianMixture

from sslmc_cli.learn.accuracy import cross_validate
from sslmc_cli.learn.chunks import Matrix, StepCount, sample
from sslmc_cli.learn.discriminant import Discriminant, held_out_probability
from sslmc_cli.learn.graph import MAX_NODES, Graph, Spreading
from sslmc_cli.learn.naming import SAMPLED_MATCHES, TEMPER, name_components, pool, with_noise
from sslmc_cli.learn.targets import Target
from sslmc_cli.learn.views import Scaling, scalings
from sslmc_cli.models.arrays import Array, Indices

COVARIANCES = ("full", "tied", "diag", "spherical")
SEEDS = 2
MAX_FITTED_ROWS = 10_000  # more rows hardly move a mixture
CLUSTERS_HEAD_START = 3.0  # in log weight: with few labels, only clusters can name every class
# Views of embeddings are all about as good, so a few labels pick a winner among them by chance.
EVEN_SHARE = 0.6  # of the weight, which all the models of embeddings share equally
MATCHES_IN_A_FOLD = 4  # so that all the folds together cost less than the fit


@dataclass(frozen=True)
class _Seen:
    """Some rows, as one view sees them."""

    Z: Array
    nodes: Indices
    responsibilities: list[Array]  # [row, component] for each clustering


class _View:
    """Stage 1 on one scaling of the columns. It knows nothing of the labels."""

    def __init__(
        self,
        scaling: Scaling,
        X: Matrix,
        K: int,
        covariances: Sequence[str],
        rng: np.random.Generator,
        steps: StepCount,
    ) -> None:
        self.scaling, self.mixtures = scaling, []
        fitted = scaling(X, sample(X.shape[0], max(MAX_FITTED_ROWS, 100 * K), rng))
        for kind in covariances:
            self.mixtures.append(gaussian_mixture(K, kind, rng).fit(fitted))
            steps.advance()
        self.graph = Graph(scaling(X, sample(X.shape[0], MAX_NODES, rng)))
        embedded = self.graph.embedding(K)
        on_graph = [gaussian_mixture(K, "spherical", rng).fit(embedded) for _ in range(SEEDS)]
        self.node_clusters = [mixture.predict_proba(embedded) for mixture in on_graph]

    def see(self, X: Matrix) -> _Seen:
        Z = self.scaling(X)
        nodes = self.graph.node_of(Z)
        by_mixtures = [mixture.predict_proba(Z) for mixture in self.mixtures]
        return _Seen(Z, nodes, by_mixtures + [clusters[nodes] for clusters in self.node_clusters])


class _Named:
    """All that some of the labels teach: the clusters' names, the rivals, and the weight of each.

    A model is weighed by how well it predicts each label from the others.
    """

    def __init__(
        self,
        known: Sequence[_Seen],
        spreadings: Sequence[Spreading],
        target: Target,
        kept: Indices,
        rng: np.random.Generator,
        samples: int,
        even_share: float,
    ) -> None:
        classes, K = target.classes[kept], target.K
        self.namings = [
            name_components(own[kept], classes, rng, samples)
            for seen in known
            for own in seen.responsibilities
        ]
        self.clustering_weights, self.held_out = pool(self.namings)
        self.spreads, self.discriminants, rivals = [], [], []
        for seen, spreading in zip(known, spreadings, strict=True):
            spread, spread_held_out = spreading(seen.nodes[kept], classes, K)
            self.spreads.append(spread)
            self.discriminants.append(Discriminant(seen.Z[kept], classes, K))
            rivals += [spread_held_out, held_out_probability(seen.Z[kept], classes, K)]
        log_weights = TEMPER * np.log([self.held_out, *with_noise(np.array(rivals), K)]).sum(axis=1)
        log_weights[0] += CLUSTERS_HEAD_START
        weights = softmax(log_weights)
        if len(np.unique(classes)) == K:  # or else the rivals would outvote a class they never saw
            weights += even_share * (weights.mean() - weights)
        self.cluster_weight, *self.rival_weights = weights

    def probability(self, views: Sequence[_Seen], rows: Indices | slice) -> Array:
        """[row, class]"""
        clusterings = (own[rows] for seen in views for own in seen.responsibilities)
        parts = zip(self.clustering_weights, self.namings, clusterings, strict=True)
        pooled = sum(weight * own @ naming.posterior.T for weight, naming, own in parts)
        rivals = []
        for seen, spread, linear in zip(views, self.spreads, self.discriminants, strict=True):
            rivals += [spread[seen.nodes[rows]], linear.predict_proba(seen.Z[rows])]
        return self.cluster_weight * pooled + np.tensordot(self.rival_weights, rivals, 1)


class Ensemble:
    def __init__(
        self,
        X: Matrix,
        embeddings: bool,
        target: Target,
        rng: np.random.Generator,
        steps: StepCount,
    ) -> None:
        found, covariances, even_share = list(scalings(X, embeddings)), COVARIANCES * SEEDS, 0.0
        if embeddings:  # more starts of the simplest shape vary less from seed to seed
            covariances, even_share = ("spherical",) * len(covariances), EVEN_SHARE
        self.scaling = found[0]
        steps.left += len(found) * len(covariances)
        self.views = [_View(scaling, X, target.K, covariances, rng, steps) for scaling in found]
        known = [view.see(X[target.rows]) for view in self.views]
        spreadings = [
            Spreading(view.graph, seen.nodes) for view, seen in zip(self.views, known, strict=True)
        ]
        everything = np.arange(len(target.rows))
        self.named = _Named(known, spreadings, target, everything, rng, SAMPLED_MATCHES, even_share)
        self.leader = int(self.named.clustering_weights.argmax())
        self.match = self.named.namings[self.leader].best
        self.held_out, self.cluster_weight = self.named.held_out, self.named.cluster_weight

        def predict(kept: Indices, held: Indices) -> Array:
            named = _Named(known, spreadings, target, kept, rng, MATCHES_IN_A_FOLD, even_share)
            return named.probability(known, held)

        self.check = cross_validate(target.classes, target.at_random, predict, rng)

    def predict(self, X: Matrix) -> tuple[Array, Indices]:
        """[row, class] probabilities, and each row's component in the leading clustering."""
        views = [view.see(X) for view in self.views]
        leading = [own for seen in views for own in seen.responsibilities][self.leader]
        return self.named.probability(views, slice(None)), leading.argmax(axis=1)


def gaussian_mixture(K: int, covariance: str, rng: np.random.Generator) -> GaussianMixture:
    seed = int(rng.integers(2**31))
    return GaussianMixture(K, covariance_type=covariance, reg_covar=0.01, random_state=seed)
