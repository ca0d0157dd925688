"""The posterior over matches, and the point that tells most about it, against their definitions."""

from itertools import permutations
from math import factorial

import numpy as np
import pytest
from scipy.special import entr, softmax

from sslmc_cli.choosers import informative
from sslmc_cli.choosers.informative import most_informative
from sslmc_cli.solvers.posterior import Posterior, with_label_noise


@pytest.mark.parametrize("scale", [0.1, 10, 1e6])
@pytest.mark.parametrize(("K", "trials"), [(2, 1), (3, 5), (5, 1700), (7, 3)])
def test_the_posterior_sums_over_all_matches(K, trials, scale):
    scores = scale * np.random.default_rng(K).standard_normal((K, K, trials))
    matches = np.array(list(permutations(range(K))))
    chances = softmax(scores[np.arange(K), matches].sum(axis=1), axis=0)
    found = Posterior(scores)
    scores += np.eye(K)[..., None]  # as when another label arrives
    expected = np.tensordot(np.eye(K)[matches], chances, (0, 0))
    np.testing.assert_allclose(found.pairs, expected, atol=1e-9)
    np.testing.assert_allclose(found.best, chances.max(axis=0), atol=1e-9)


def test_without_labels_all_matches_are_equally_likely():
    found = Posterior(np.zeros((12, 12, 2), np.float32))
    np.testing.assert_allclose(found.pairs, 1 / 12)
    np.testing.assert_allclose(found.best, 1 / factorial(12))


def by_definition(pairs, log_joint, noise):
    """[pool, trial]: H(P q) − H(q)."""
    q = with_label_noise(softmax(log_joint, axis=0), noise, len(pairs))
    return entr(np.einsum("cjt,jpt->cpt", pairs.astype(q.dtype), q)).sum(0) - entr(q).sum(0)


def choice_among(K, lead, spread, rng, trials=200):
    """The posterior, when some match leads by about so much for each class, and a pool."""
    leading = np.eye(K)[rng.permuted(np.tile(np.arange(K), (trials, 1)), axis=1)]
    scores = lead * leading.transpose(1, 2, 0) + rng.standard_normal((K, K, trials))
    return Posterior(scores).pairs, spread * rng.standard_normal((K, 50, trials))


def assert_most_informative(chosen, pairs, log_joint, noise):
    told = by_definition(pairs, log_joint.astype(float), noise)
    reached = told[chosen, np.arange(len(chosen))]
    assert np.all(reached >= told.max(axis=0) * (1 - 1e-5) - 1e-14), "another point tells more"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("lead", [0, 3, 12])
@pytest.mark.parametrize("K", [2, 4, 9])
def test_the_chosen_point_tells_most_however_sure_the_match_is(K, lead, noise, dtype):
    pairs, log_joint = choice_among(K, lead, 3, np.random.default_rng(K))
    log_joint = log_joint.astype(dtype)
    assert_most_informative(most_informative(pairs, log_joint, noise), pairs, log_joint, noise)


def test_the_check_sees_entropies_that_are_subtracted_in_single_precision():
    pairs, log_joint = choice_among(4, 12, 3, np.random.default_rng(0))
    chosen = by_definition(pairs, log_joint.astype(np.float32), 0).argmax(axis=0)
    with pytest.raises(AssertionError, match="tells more"):
        assert_most_informative(chosen, pairs, log_joint, 0)


@pytest.mark.parametrize("noise", [0, 1e-60, 0.1])
@pytest.mark.parametrize("lead", [0, 1e6])
def test_chances_of_zero_give_no_nan(lead, noise):
    rng = np.random.default_rng(0)
    pairs, log_joint = choice_among(4, lead, 1, rng)
    log_joint[rng.random(log_joint.shape) < 0.6] = -1e6
    with np.errstate(all="raise", under="ignore"):
        chosen = most_informative(pairs, log_joint, noise)
    assert_most_informative(chosen, pairs, log_joint, noise)


def test_tiles_change_no_choice_and_the_arguments_are_left_alone(monkeypatch):
    pairs, log_joint = choice_among(4, 2, 3, np.random.default_rng(0))
    log_joint = log_joint.astype(np.float32)
    pairs.flags.writeable = log_joint.flags.writeable = False
    expected = most_informative(pairs, log_joint, 0)
    monkeypatch.setattr(informative, "TILE_VALUES", 1400)
    np.testing.assert_array_equal(most_informative(pairs, log_joint, 0), expected)
