"""Stage 1 by scikit-learn: the built-in clusterers, and a user's own."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import special, stats
from sklearn import cluster, datasets
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from support import assert_close

from sslmc_cli.errors import InputError
from sslmc_cli.learners import clusterer, gaussian
from sslmc_cli.learners.clusterer import Clusterer
from sslmc_cli.models.general import IMPOSSIBLE

pytestmark = pytest.mark.filterwarnings("error")
built_in = pytest.mark.parametrize("name", ["gaussian", "kmeans"])
IRIS, SPECIES = datasets.load_iris(return_X_y=True)


def floor(regions, classes):
    counts = stats.contingency.crosstab(classes, regions).count
    return 1 - counts.max(axis=0).sum() / len(classes)


def own(estimator, clusters=None):
    return Clusterer("own", clusters, estimator)


@pytest.mark.parametrize(
    ("table", "name", "clusters", "most"),
    [
        ("digits", "kmeans", 10, 0.28),
        ("digits", "kmeans", 30, 0.11),
        ("wine", "kmeans", 3, 0.06),  # 0.3 without scaling
        ("wine", "gaussian", 3, 0.06),
        ("iris", "gaussian", 3, 0.04),
        ("breast_cancer", "gaussian", 2, 0.1),  # 0.2 with three times the ridge
    ],
)
def test_the_defaults_find_real_classes(table, name, clusters, most):
    x, classes = getattr(datasets, f"load_{table}")(return_X_y=True)
    fit = Clusterer(name, clusters).fit(x, 0)
    assert fit.converged
    assert floor(fit.region(x), classes) < most


@built_in
def test_units_and_constant_columns_change_nothing(name):
    plain = Clusterer(name, 3).fit(IRIS, 0)
    x = np.column_stack([IRIS * [1e-9, 1, 1e12, 3] + [0, 1e6, 0, 0], np.full(150, 7.0)])
    fit = Clusterer(name, 3).fit(x, 0)
    x[:, -1] = 1e12  # the column was constant only among the fitted rows
    np.testing.assert_array_equal(fit.region(x), plain.region(IRIS))
    np.testing.assert_allclose(fit.log_joint(x), plain.log_joint(IRIS), atol=1e-5)


@built_in
@pytest.mark.parametrize("rows", [[0, 1, 50, 100], [0, 50] * 9, [0] * 5])
def test_few_or_equal_points_give_finite_scores(name, rows):
    fit = Clusterer(name, 3).fit(IRIS[rows], 0)
    scores = fit.log_joint(IRIS)
    assert scores.shape == (fit.count, 150) == (3, 150)
    assert scores.min() >= IMPOSSIBLE
    assert not scores.max(axis=0).any()


MIXTURES = {
    "line": ([[0], [3]], [1, 2], [0.8, 0.2]),
    "one far away": ([[0], [4], [3000]], [1, 1, 1], [0.5, 0.3, 0.2]),
    "tilted": ([[0, 0], [3, 0]], [[[1, 0.9], [0.9, 1]], [[1, -0.5], [-0.5, 2]]], [0.7, 0.3]),
}


def gain_over_the_truth(means, covariances, priors, u=20_000):
    """Twice the log-likelihood ratio, and its mean for the likeliest fit (Wilks's theorem)."""
    rng = np.random.default_rng(0)
    parts = [stats.multivariate_normal(*part) for part in zip(means, covariances, strict=True)]
    counts = rng.multinomial(u, priors)
    x = np.vstack([p.rvs(n, rng).reshape(n, -1) for p, n in zip(parts, counts, strict=True)])
    model = Clusterer("gaussian", len(priors)).fit(x, 0).model
    fitted = model.score(x) + np.log(model[0].scale_).sum()
    true = np.log(np.dot(priors, [part.pdf(x) for part in parts])).mean()
    K, d = np.shape(means)
    return 2 * u * (fitted - true), K * (1 + d + d * (d + 1) / 2) - 1


@pytest.mark.parametrize("mixture", MIXTURES)
def test_gaussian_converges_to_the_true_mixture(mixture):
    gain, parameters = gain_over_the_truth(*MIXTURES[mixture])
    assert gain > 0
    assert_close(gain, np.sqrt(2 * parameters), parameters)


@pytest.mark.parametrize(
    ("constant", "value", "mixture"),
    [("LEAST_GAIN", 20, "line"), ("LEAST_RIDGE", 1e-6, "one far away")],
)
def test_scikit_learns_own_defaults_fail_that_check(monkeypatch, constant, value, mixture):
    monkeypatch.setattr(gaussian, constant, value)
    assert gain_over_the_truth(*MIXTURES[mixture])[0] < 0


@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_scores_are_the_estimators_probabilities(covariance, monkeypatch):
    monkeypatch.setattr(clusterer, "CHUNK_VALUES", 200)
    mixture = GaussianMixture(covariance_type=covariance)
    fit = own(make_pipeline(StandardScaler(), make_pipeline(mixture)), 3).fit(IRIS, 0)
    scores = fit.log_joint(IRIS)
    np.testing.assert_allclose(special.softmax(scores, axis=0).T, fit.model.predict_proba(IRIS))
    np.testing.assert_array_equal(scores.argmax(axis=0), fit.region(IRIS))


def test_gaussians_are_scored_beyond_where_probabilities_underflow():
    assert IMPOSSIBLE < Clusterer("gaussian", 3).fit(IRIS, 0).log_joint(3 * IRIS).min() < -1000


@pytest.mark.parametrize(
    ("estimator", "clusters", "before", "after", "is_soft", "scores_new_points"),
    [
        (cluster.KMeans(5), None, 5, 5, False, True),
        (make_pipeline(PCA(2), cluster.KMeans(5)), 4, 4, 4, False, True),
        (GaussianMixture(2), 4, 4, 4, True, True),
        (cluster.MeanShift(bandwidth=2, bin_seeding=True), None, None, 2, False, True),
        (cluster.AgglomerativeClustering(), 3, 3, 3, False, False),
        (cluster.SpectralClustering(n_components=2), 3, 3, 3, False, False),
        (cluster.DBSCAN(), None, None, 3, False, False),
        (cluster.DBSCAN(eps=1e-3), None, None, 1, False, False),
    ],
)
def test_a_users_estimator(estimator, clusters, before, after, is_soft, scores_new_points):
    untouched = repr(estimator)
    learner = own(estimator, clusters)
    assert (learner.count, learner.is_soft) == (before, is_soft)
    assert learner.scores_new_points == scores_new_points
    fit = learner.fit(IRIS, 0)
    assert fit.count == after
    assert set(fit.region(IRIS)) == set(range(after))
    np.testing.assert_array_equal(fit.log_joint(IRIS).argmax(axis=0), fit.region(IRIS))
    assert (set(fit.log_joint(IRIS).ravel()) <= {0, IMPOSSIBLE}) != is_soft
    assert repr(estimator) == untouched


def test_noise_is_the_last_cluster():
    labels = own(cluster.DBSCAN()).fit(IRIS, 0).labels
    np.testing.assert_array_equal(labels == 2, cluster.DBSCAN().fit_predict(IRIS) == -1)


def test_the_features_arrive_as_they_are_and_stay_so():
    x = IRIS * [1, 100, 1, 1]
    expected = cluster.KMeans(3, random_state=4).fit_predict(x)
    np.testing.assert_array_equal(own(cluster.KMeans(3)).fit(x, 4).region(x), expected)
    own(make_pipeline(StandardScaler(copy=False), cluster.KMeans(3))).fit(x, 0).region(x)
    np.testing.assert_array_equal(x, IRIS * [1, 100, 1, 1])


@pytest.mark.parametrize(
    "learner",
    [
        Clusterer("kmeans", 9),
        Clusterer("gaussian", 5),
        own(
            make_pipeline(GaussianRandomProjection(1, random_state=0), cluster.Birch(threshold=0.1))
        ),
    ],
)
def test_the_seed_decides_the_fit(learner):
    first, again, other = (learner.fit(IRIS, seed).log_joint(IRIS) for seed in (1, 1, 2**63))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_clusterer_is_known_by_every_parameter():
    def learner(power=1, centre=0.0):
        centres = np.zeros((2, 1000))
        centres[1, 500] = centre  # scikit-learn's repr would hide it
        step = FunctionTransformer(lambda x: x**power)
        return own(make_pipeline(step, cluster.KMeans(2, init=centres)))

    assert len({learner(), learner(), learner(power=2), learner(centre=1.0)}) == 3
    assert len({repr(learner()), repr(learner()), repr(learner(power=2))}) == 2
    plain = own(cluster.KMeans(), 3)
    assert pickle.loads(pickle.dumps(plain)) == plain != own(cluster.KMeans(), 4)


@pytest.mark.parametrize(
    ("estimator", "clusters", "message"),
    [
        (cluster.KMeans, None, r"such as KMeans\(\)"),
        (LogisticRegression(), None, "not 'LogisticRegression'"),
        (IsolationForest(), None, "not 'IsolationForest'"),
        (make_pipeline(cluster.KMeans(), PCA()), None, "not 'PCA'"),
        (len, None, "needs a scikit-learn clusterer"),
        (cluster.DBSCAN(), 3, "its own number of clusters"),
        (cluster.KMeans(200), None, "the learner own failed: n_samples=150"),
    ],
)
def test_what_cannot_serve_is_refused(estimator, clusters, message):
    with pytest.raises(InputError, match=message):
        own(estimator, clusters).fit(IRIS, 0)


@pytest.mark.parametrize("kind", [GaussianMixture, cluster.KMeans])
def test_a_fit_that_stops_short_says_so_without_a_warning(kind):
    assert not own(kind(max_iter=1), 5).fit(IRIS, 0).converged
    assert own(kind(), 5).fit(IRIS, 0).converged


@built_in
def test_a_fit_is_small_and_places_many_points_in_little_memory(name, monkeypatch):
    monkeypatch.setattr(clusterer, "CHUNK_VALUES", 1 << 17)
    x = np.tile(IRIS, (600, 1))
    assert len(pickle.dumps(Clusterer(name, 2).fit(x[:6000], 0))) < 6000
    fit = Clusterer(name, 30).fit(IRIS, 0)
    tracemalloc.start()
    fit.region(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 30 * len(x) / 2
