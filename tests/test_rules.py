"""Each solver against a naive one, or against SciPy's optimum."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax
from support import assert_close, naive_mean_regret

from sslmc_cli import match_components
from sslmc_cli.mixtures.spec import Spec, build
from sslmc_cli.solvers.averaged_ties import AveragedTies
from sslmc_cli.solvers.averaging import mean_outcome
from sslmc_cli.solvers.base import Problem, Ties, Votes, Weights
from sslmc_cli.solvers.random_ties import CompiledSolver, ScipySolver
from sslmc_cli.solvers.subsets import posterior

SEEDS = st.integers(0, 2**32 - 1)
SEPARATIONS = st.sampled_from([1e-90, 1e-6, 0.011, 0.25, 1, 5, 7, 1e4, 1e90])


def mean_regret(scores, regret, **options):
    return mean_outcome(scores, regret[..., None], **options).excess


@given(st.integers(2, 7), st.sampled_from([1, 2, 4, 1000]), SEEDS)
def test_tied_optima_are_averaged_exactly(K, levels, seed):
    rng = np.random.default_rng(seed)
    scores, regret = rng.integers(levels, size=(K, K, 4)).astype(np.uint16), rng.random((K, K))
    scores[rng.random(K) < 0.3] = 0  # classes without a label
    expected = [naive_mean_regret(scores[..., t], regret) for t in range(4)]
    np.testing.assert_allclose(mean_regret(scores, regret), expected, rtol=1e-12)
    rounded = scores * 0.1 + 1e-15 * rng.random(scores.shape)
    np.testing.assert_allclose(
        mean_regret(rounded, regret, rounded_ties=True), expected, rtol=1e-12
    )


@pytest.mark.parametrize("K", [6, 7, 9, 10, 12])
def test_counts_of_ties_do_not_overflow(K):
    regret = np.random.default_rng(K).random((K, K))
    assert mean_regret(np.zeros((K, K, 1), np.uint8), regret) == pytest.approx(regret.sum() / K)


@given(st.integers(2, 6), st.sampled_from([0.1, 10, 1e5]), SEEDS)
def test_the_posterior_sums_over_all_assignments(K, scale, seed):
    scores = scale * np.random.default_rng(seed).standard_normal((K, K))
    assignments = np.array(list(permutations(range(K))))
    weights = softmax(scores[np.arange(K), assignments].sum(axis=1))
    expected = np.einsum("a,acj->cj", weights, np.eye(K)[assignments])
    np.testing.assert_allclose(posterior(scores[..., None])[..., 0], expected, atol=1e-9)


def one_trial(K, separation, labels, votes, rng):
    """Classes and evidence for a tracker, and the scores that they add up to."""
    model = build(Spec((1 / K,) * K, separation))
    classes, x = model.draw(rng, (labels, 1))
    evidence = model.log_joint(x)
    rows = evidence[..., 0].T.astype(float)
    if votes:
        evidence = model.region(x, evidence, rng)
        rows = np.eye(K)[evidence[:, 0]]
    scores = np.zeros((K, K))
    np.add.at(scores, classes[:, 0], rows)
    return classes, evidence, scores


def assert_reaches_the_optimum(solver, trial, votes, wanted, tolerance, rng=None):
    """The solver's regret is the final scores, so it reports the score of its assignment."""
    classes, evidence, scores = trial
    problem = Problem(scores[..., None], 1, len(classes), Ties.EXACTLY if votes else Ties.NEVER)
    follower, kind = solver.start(problem, rng), Votes if votes else Weights
    wanted[-1], cut = True, len(classes) // 2
    for part in (slice(0, cut), slice(cut, None)):
        reported = follower.follow(classes[part], kind(evidence[..., part, :]), wanted[part])
    best = scores[linear_sum_assignment(scores, maximize=True)].sum()
    assert abs(reported.excess[-1, 0] - best) <= tolerance * np.abs(scores).max()


@pytest.mark.parametrize("solver", [CompiledSolver(), ScipySolver()], ids=lambda own: own.name)
@given(st.integers(2, 60), SEPARATIONS, st.integers(1, 400), st.booleans(), st.floats(0, 1), SEEDS)
def test_random_ties_reach_scipys_optimum(solver, K, separation, labels, votes, share, seed):
    rng = np.random.default_rng(seed)
    trial = one_trial(K, separation, labels, votes, rng)
    assert_reaches_the_optimum(solver, trial, votes, rng.random(labels) < share, 1e-10, rng)


@given(
    st.integers(2, 8), SEPARATIONS, st.sampled_from([1, 3, 255, 256, 2000]), st.booleans(), SEEDS
)
def test_narrow_types_reach_scipys_optimum(K, separation, labels, votes, seed):
    trial = one_trial(K, separation, labels, votes, np.random.default_rng(seed))
    assert_reaches_the_optimum(AveragedTies(), trial, votes, np.zeros(labels, bool), 1e-5)


@pytest.mark.parametrize("votes", [False, True])
def test_very_many_labels_do_not_overflow(votes):
    trial = one_trial(3, 5.0, 70_000, votes, np.random.default_rng(0))
    assert_reaches_the_optimum(AveragedTies(), trial, votes, np.zeros(70_000, bool), 1e-9)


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
