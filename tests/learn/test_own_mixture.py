"""Stage 1 of the user's own: an estimator, a pipeline that ends in one, or one that is frozen."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import AgglomerativeClustering, Birch, KMeans, SpectralClustering
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sslmc_cli.learn import PCSSLClassifier

pytestmark = pytest.mark.filterwarnings("error")

IRIS, SPECIES = load_iris(return_X_y=True, as_frame=True)
PETALS = list(IRIS.columns[2:])
Y = np.where(np.isin(np.arange(150), [0, 60, 120]), SPECIES, -1)
MESSY = IRIS.assign(site="north", note="free text").set_axis(np.arange(150)[::-1] / 2)
MESSY.iloc[5, 2] = np.nan


def fit(mixture, X=IRIS):
    return PCSSLClassifier(random_state=0, mixture=mixture).fit(X, Y)


def by_name(last):
    columns = make_column_transformer((SimpleImputer(), PETALS), (OneHotEncoder(), ["site"]))
    return make_pipeline(columns, last)


@pytest.mark.parametrize(
    "mixture", [KMeans(30), GaussianMixture(30), make_pipeline(PCA(2), make_pipeline(KMeans(30)))]
)
def test_a_number_of_clusters_that_is_overridden_is_told(mixture):
    with pytest.warns(UserWarning, match="=30, but is fitted with 3, one for each") as caught:
        assert set(fit(mixture).clusters_) == {0, 1, 2}
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("mixture", [KMeans(), KMeans(3), GaussianMixture()])
def test_a_default_or_a_right_number_needs_no_warning(mixture):
    assert set(fit(mixture).clusters_) == {0, 1, 2}


def test_only_the_last_step_of_a_pipeline_is_sized():
    pipeline = make_pipeline(PCA(1), GaussianMixture(random_state=0))
    by_hand = fit(GaussianMixture(random_state=0), PCA(1).fit_transform(IRIS))
    np.testing.assert_allclose(fit(pipeline).label_distributions_, by_hand.label_distributions_)
    assert pipeline[-1].n_components == 1


@pytest.mark.parametrize("last", [GaussianMixture(random_state=0), KMeans(random_state=0)])
def test_a_pipeline_picks_columns_by_name_among_text_and_gaps(last, monkeypatch):
    monkeypatch.setattr("sslmc_cli.kernels.chunks.CHUNK_CELLS", 1500)
    model = fit(by_name(last), MESSY)
    by_hand = fit(last, by_name(last)[0].fit_transform(MESSY))
    np.testing.assert_allclose(model.label_distributions_, by_hand.label_distributions_)
    assert model.score(MESSY, SPECIES) > 0.9
    assert list(model.feature_names_in_) == list(MESSY.columns)
    with pytest.raises(ValueError, match="petal width"):
        model.predict(MESSY.drop(columns=PETALS[1]))


@pytest.mark.parametrize("container", [np.array, pd.DataFrame.copy])
def test_a_step_that_works_in_place_changes_neither_the_result_nor_the_table(container):
    X = container(IRIS)
    in_place, copying = (
        fit(make_pipeline(StandardScaler(copy=copy), KMeans()), X) for copy in (False, True)
    )
    np.testing.assert_allclose(in_place.predict_proba(X), copying.predict_proba(X))
    np.testing.assert_array_equal(X, IRIS)


def test_a_pipeline_may_end_in_a_step_that_is_switched_off():
    assert fit(make_pipeline(KMeans(3), "passthrough")).score(IRIS, SPECIES) > 0.85


@pytest.mark.parametrize("container", [list, pd.Series])
def test_a_pipeline_may_start_from_texts(container):
    words = ["small flower", "middling bloom", "large blossom"]
    texts = container([words[species] for species in SPECIES])
    model = fit(make_pipeline(TfidfVectorizer(), TruncatedSVD(3), KMeans()), texts)
    assert list(model.transduction_) == list(SPECIES)
    assert list(model.predict(["a large one"])) == [2]


@pytest.mark.parametrize("frozen", ["mixture", "pipeline", "last step"])
def test_a_frozen_mixture_is_not_fitted_again(frozen):
    X, users_mixture = IRIS, GaussianMixture(3, random_state=0)
    if frozen != "mixture":
        X, users_mixture = MESSY, by_name(users_mixture)
    users_mixture.fit(X.iloc[5::4])
    expected = users_mixture.predict(X)
    mixture = (
        by_name(FrozenEstimator(users_mixture[-1]))
        if frozen == "last step"
        else FrozenEstimator(users_mixture)
    )
    np.testing.assert_array_equal(fit(mixture, X).clusters_, expected)
    assert not np.array_equal(users_mixture.fit(X).predict(X), expected)  # the control


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mixture": FrozenEstimator(KMeans(5).fit(IRIS))}, "5 components, but there are 3"),
        ({"mixture": make_pipeline(StandardScaler(), PCA())}, "ends in one, and not 'PCA'"),
        ({"mixture": PCA()}, "ends in one, and not 'PCA'"),
        ({"mixture": "kmeans"}, "mixture: needs a scikit-learn clusterer"),
        ({"mixture": KMeans(), "embeddings": True}, "no effect"),
    ],
)
def test_a_mixture_that_cannot_serve_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        PCSSLClassifier(**options).fit(IRIS, Y)


@pytest.mark.parametrize(
    "mixture",
    [
        AgglomerativeClustering(),
        SpectralClustering(),
        make_pipeline(PCA(2), Birch()),
        FrozenEstimator(Birch().fit(IRIS)),
    ],
)
def test_any_clusterer_serves_and_places_new_rows(mixture):
    model = fit(mixture)
    assert np.mean(model.transduction_ == SPECIES) > 0.65
    assert np.mean(model.predict(IRIS + 0.01) == model.transduction_) > 0.95
