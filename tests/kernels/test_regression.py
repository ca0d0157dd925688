"""The regression on the kernels, against a Gaussian process written out and against the truth."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.datasets import load_breast_cancer, load_iris

from sslmc_cli.kernels.chunks import StepCount
from sslmc_cli.kernels.features import Kernels
from sslmc_cli.kernels.regression import LOG_PRIOR, MODELS, Regression

IRIS, SPECIES = load_iris(return_X_y=True)


def features_of(X, K):
    kernels = Kernels(X, K, False, np.random.default_rng(0), StepCount())
    return kernels.features(X)[0], kernels.widths


def random_rows(count, l, trials):
    return np.array([np.random.default_rng(n).permutation(count)[:l] for n in range(trials)])


def test_trials_at_once_equal_a_gaussian_process_written_out():
    features, widths = features_of(IRIS, 3)
    grams = [
        block @ block.T for block in np.split(features.astype(float), widths.cumsum()[:-1], axis=1)
    ]
    terms = np.array([*grams, np.ones((150, 150))])
    labelled = random_rows(150, 7, trials=3)
    means = Regression(features[labelled], widths, SPECIES[labelled], 3).means(features)
    for rows, batched in zip(labelled, means, strict=True):
        targets, among = np.sqrt(3) * (np.eye(3)[SPECIES[rows]] - 1 / 3), np.ix_(rows, rows)
        free = targets @ np.linalg.svd(np.ones((1, 3)))[2][1:].T  # their K − 1 free directions

        def covariance(model, among=among):
            return np.tensordot(model[:-1], terms, 1)[among] + model[-1] * np.eye(7)

        likelihoods = [multivariate_normal(cov=covariance(m)).logpdf(free.T).sum() for m in MODELS]
        model = softmax(np.array(likelihoods) / np.sqrt(2) + LOG_PRIOR) @ MODELS
        shared = np.tensordot(model[:-1], terms, 1)[:, rows]
        written_out = shared @ np.linalg.solve(covariance(model), targets)
        np.testing.assert_allclose(batched.T, written_out, atol=1e-3)


@pytest.mark.parametrize(("sharpness", "is_true"), [(1, True), (4, False)])
def test_the_stated_probability_is_the_accuracy(sharpness, is_true):
    X, truth = load_breast_cancer(return_X_y=True)
    features, widths = features_of(X, 2)
    rows = random_rows(len(X), 10, trials=100)
    belief = Regression(features[rows], widths, truth[rows], 2).probabilities(features)
    belief = softmax(sharpness * np.log(belief), axis=1)  # the control is too sure
    gaps = (belief.max(axis=1) - (belief.argmax(axis=1) == truth)).mean(axis=1)
    assert (abs(gaps.mean()) < 0.03 + 2 * gaps.std() / np.sqrt(len(gaps))) == is_true
