"""The public functions for a labelled set: match_components and match_posterior."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy.special import softmax
from support import assert_close

from sslmc_cli import match_components, match_posterior


def test_match_components_where_the_rules_differ():
    # Two labels lean slightly toward component 0, and one strongly toward component 1.
    log_joint = np.log([[0.55, 0.45], [0.55, 0.45], [0.01, 0.99]])
    assert list(match_components(log_joint, [0, 0, 0])) == [1, 0]
    assert list(match_components(log_joint, [0, 0, 0], rule="voting")) == [0, 1]


def test_match_components_gives_the_component_of_each_class():
    with np.errstate(divide="ignore"):
        log_joint = np.log(np.eye(3)[[1, 2]])
    assert list(match_components(log_joint, [0, 1])) == [1, 2, 0]
    assert list(match_components(log_joint[[0, 0, 1, 1]], [0, 0, 0, 1])) == [1, 2, 0]


@pytest.mark.parametrize("rule", ["pcssl", "voting"])
def test_match_components_breaks_ties_uniformly(rule):
    draws = Counter(
        tuple(match_components(np.empty((0, 3)), [], rule, random_state=s)) for s in range(1200)
    )
    assert len(draws) == 6
    assert_close(list(draws.values()), np.sqrt(1200 * 5 / 36), 200)


@pytest.mark.parametrize(
    "arguments", [([[0, 0]], [2]), ([[0, np.nan]], [0]), ([0, 0], [0]), ([[0, 0]], [0], "best")]
)
def test_match_components_refuses(arguments):
    with pytest.raises(ValueError, match="must"):
        match_components(*arguments)


def listed(log_joint, labels, noise):
    """Bayes' theorem for one labelled set, over all K! matches."""
    K, share = log_joint.shape[1], softmax(log_joint, axis=1)
    chance = (1 - noise) * share + noise * (1 - share) / (K - 1)
    matches = np.array(list(permutations(range(K))))
    likelihood = chance[np.arange(len(labels)), matches[:, labels]].prod(axis=1)
    return np.einsum("m,mcj->cj", likelihood / likelihood.sum(), np.eye(K)[matches])


@pytest.mark.parametrize("noise", [0, 0.2])
@pytest.mark.parametrize(("K", "l"), [(2, 1), (3, 0), (4, 9), (6, 4)])
def test_match_posterior_equals_a_list_of_all_matches(K, l, noise):
    rng = np.random.default_rng(K)
    log_joint, labels = 2 * rng.standard_normal((5, l, K)), rng.integers(K, size=(5, l))
    one_match = rng.permutation(K)[labels][..., None] == np.arange(K)
    log_joint[(rng.random(log_joint.shape) < 0.2) & ~one_match] = -np.inf
    expected = [listed(*trial, noise) for trial in zip(log_joint, labels, strict=True)]
    together = match_posterior(log_joint, labels, label_noise=noise)
    np.testing.assert_allclose(together, expected, rtol=1e-10, atol=0)
    alone = match_posterior(log_joint[0], labels[0], label_noise=noise)
    np.testing.assert_allclose(alone, expected[0], rtol=1e-10, atol=0)


def test_match_posterior_of_no_labels_or_no_trials():
    np.testing.assert_allclose(match_posterior(np.empty((0, 12)), []), np.full((12, 12), 1 / 12))
    assert match_posterior(np.empty((0, 2, 3)), np.empty((0, 2))).shape == (0, 3, 3)


def test_match_posterior_keeps_the_fewest_impossible_labels():
    sure, leaning, nowhere = [0, -np.inf], np.log([0.25, 0.75]), [-np.inf, -np.inf]
    expected = [[0.25, 0.75], [0.75, 0.25]]
    np.testing.assert_allclose(match_posterior([sure, sure, leaning], [0, 1, 0]), expected)
    np.testing.assert_allclose(match_posterior([nowhere, leaning], [0, 0]), expected)
    all_but_impossible = [np.finfo(float).min, 0]
    found = match_posterior([sure, all_but_impossible, all_but_impossible], [0, 0, 0])
    np.testing.assert_array_equal(found, np.eye(2))


@pytest.mark.parametrize(
    ("log_joint", "labels", "noise", "message"),
    [
        (np.zeros((1, 13)), [0], 0, "2 to 12 components, not 13"),
        (np.zeros((2, 1, 3)), [0], 0, "leading axis of trials"),
        ([[0, np.nan]], [0], 0, "NaN"),
        ([[0, 0]], [0.5], 0, "whole numbers from 0 to 1"),
        ([[0, 0]], [0], np.nan, "label_noise must be"),
        ([[0, 0]], [0], 1, "label_noise must be"),
    ],
)
def test_match_posterior_refuses(log_joint, labels, noise, message):
    with pytest.raises(ValueError, match=message):
        match_posterior(log_joint, labels, label_noise=noise)
