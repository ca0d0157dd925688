"""Stage 1 by scikit-learn: the built-in clusterers, and a user's own."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import special, stats
from sklearn import cluster, datasets
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from support import assert_close

from sslmc_cli.errors import InputError
from sslmc_cli.models.general import IMPOSSIBLE
from sslmc_cli.models.real_table import FeatureScaling, TableData
from sslmc_cli.stage1 import clusterer, gaussian
from sslmc_cli.stage1.clusterer import Clusterer, FittedClusters

pytestmark = pytest.mark.filterwarnings("error")
built_in = pytest.mark.parametrize("name", ["gaussian", "kmeans"])
IRIS, SPECIES = datasets.load_iris(return_X_y=True)


def floor(regions, classes):
    counts = stats.contingency.crosstab(classes, regions).count
    return 1 - counts.max(axis=0).sum() / len(classes)


def users_clusterer(estimator, clusters=None):
    return Clusterer.of_user("own", clusters, estimator)


def clustered(clusterer, x, seed=0, *, fitted=slice(None), scale=None):
    """The clusters of all rows, and whether the fit converged."""
    scale = scale or ("none" if clusterer.user_estimator else "range")
    table, scaling = TableData(x, np.zeros(len(x), int)), FeatureScaling.of(x[fitted], scale)
    learner = FittedClusters(clusterer, np.inf)
    clusters, reports = learner.cluster(table, fitted, slice(None), scaling, seed)
    return clusters, not reports["unconverged"]


def scores(*arguments, **options):
    clusters, _ = clustered(*arguments, **options)
    return clusters.log_joint(np.arange(len(arguments[1]))[None])[:, 0]


def regions(*arguments, **options):
    return scores(*arguments, **options).argmax(axis=0)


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
    assert clustered(Clusterer(name, clusters), x)[1]
    assert floor(regions(Clusterer(name, clusters), x), classes) < most


@built_in
@pytest.mark.parametrize("scale", ["range", "standard"])
def test_units_and_constant_columns_change_nothing(name, scale):
    x = np.column_stack([IRIS * [1e-9, 1, 1e12, 3] + [0, 1e6, 0, 0], np.full(150, 7.0)])
    x[140:, -1] = 1e12  # the column is constant only among the fitted rows
    options = {"fitted": slice(140), "scale": scale}
    plain, changed = (scores(Clusterer(name, 3), features, **options) for features in (IRIS, x))
    np.testing.assert_allclose(changed, plain, atol=1e-5)


@built_in
@pytest.mark.parametrize("rows", [[0, 1, 50, 100], [0, 50] * 9, [0] * 5])
def test_few_or_equal_points_give_finite_scores(name, rows):
    found = scores(Clusterer(name, 3), IRIS, fitted=np.array(rows))
    assert found.shape == (3, 150)
    assert found.min() >= IMPOSSIBLE
    assert not found.max(axis=0).any()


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
    scaling = FeatureScaling.of(x, "range")
    fitted = gaussian.fit(scaling(x), len(priors), 0).score(scaling(x)) - np.log(scaling.unit).sum()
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
    fit = users_clusterer(make_pipeline(StandardScaler(), make_pipeline(mixture)), 3).fit(IRIS, 0)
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
    learner = users_clusterer(estimator, clusters)
    assert (learner.count, learner.is_soft) == (before, is_soft)
    assert learner.scores_new_points == scores_new_points
    assert (
        set(regions(learner, IRIS)) == set(range(after)) == set(range(len(scores(learner, IRIS))))
    )
    assert (set(scores(learner, IRIS).ravel()) <= {0, IMPOSSIBLE}) != is_soft
    assert repr(estimator) == untouched


@pytest.mark.parametrize(
    "estimator", [cluster.DBSCAN(), cluster.MeanShift(bandwidth=1, cluster_all=False)]
)
def test_noise_is_the_last_cluster_whether_or_not_it_can_predict(estimator):
    found, is_noise = (
        regions(users_clusterer(estimator), IRIS),
        clone(estimator).fit_predict(IRIS) == -1,
    )
    assert is_noise.any()
    np.testing.assert_array_equal(found == found.max(), is_noise)


def test_the_features_arrive_as_they_are_and_stay_so():
    x = IRIS * [1, 100, 1, 1]
    expected = cluster.KMeans(3, random_state=4).fit_predict(x)
    np.testing.assert_array_equal(regions(users_clusterer(cluster.KMeans(3)), x, 4), expected)
    regions(users_clusterer(make_pipeline(StandardScaler(copy=False), cluster.KMeans(3))), x)
    np.testing.assert_array_equal(x, IRIS * [1, 100, 1, 1])


@pytest.mark.parametrize("as_pipeline", [False, True])
def test_the_centres_are_those_that_were_learnt_and_not_means_of_other_rows(as_pipeline):
    means, fitted = cluster.KMeans(3, random_state=0), np.arange(0, 150, 10)
    learner = users_clusterer(
        make_pipeline(FunctionTransformer(np.negative), means) if as_pipeline else means
    )
    centres = clustered(learner, IRIS, fitted=fitted)[0].centres
    np.testing.assert_allclose(centres, clone(means).fit(IRIS[fitted]).cluster_centers_)


def test_a_frozen_clusterer_is_not_fitted_again():
    means = cluster.KMeans(3, random_state=0).fit(IRIS[:60])
    np.testing.assert_array_equal(
        regions(users_clusterer(FrozenEstimator(means)), IRIS), means.predict(IRIS)
    )


@pytest.mark.parametrize(
    "learner",
    [
        Clusterer("kmeans", 9),
        Clusterer("gaussian", 5),
        users_clusterer(
            make_pipeline(GaussianRandomProjection(1, random_state=0), cluster.Birch(threshold=0.1))
        ),
    ],
)
def test_the_seed_decides_the_fit(learner):
    first, again, other = (scores(learner, IRIS, seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_clusterer_is_known_by_every_parameter():
    def learner(power=1, centre=0.0):
        centres = np.zeros((2, 1000))
        centres[1, 500] = centre  # scikit-learn's repr would hide it
        step = FunctionTransformer(lambda x: x**power)
        return users_clusterer(make_pipeline(step, cluster.KMeans(2, init=centres)))

    assert len({learner(), learner(), learner(power=2), learner(centre=1.0)}) == 3
    assert len({repr(learner()), repr(learner()), repr(learner(power=2))}) == 2
    plain = users_clusterer(cluster.KMeans(), 3)
    assert pickle.loads(pickle.dumps(plain)) == plain != users_clusterer(cluster.KMeans(), 4)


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
        clustered(users_clusterer(estimator, clusters), IRIS)


@pytest.mark.parametrize("kind", [GaussianMixture, cluster.KMeans])
def test_a_fit_that_stops_short_says_so_without_a_warning(kind):
    assert not clustered(users_clusterer(kind(max_iter=1), 5), IRIS)[1]
    assert clustered(users_clusterer(kind(), 5), IRIS)[1]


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
