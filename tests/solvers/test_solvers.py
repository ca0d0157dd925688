"""Each solver against a naive one, or against SciPy's optimum."""

from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from support import assert_close, naive_mean_regret

from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.solvers import tied_optima
from sslmc_cli.solvers.averaged_ties import AveragedTies, mean_outcome
from sslmc_cli.solvers.base import Problem, Votes, Weights
from sslmc_cli.solvers.random_ties import RandomTies

SEEDS = st.integers(0, 2**32 - 1)
SEPARATIONS = st.sampled_from([1e-90, 1e-6, 0.011, 0.25, 1, 5, 7, 1e4, 1e90])


def averaged(problem, rng):
    return AveragedTies(problem)


def mean_regret(scores, regret, **options):
    return mean_outcome(scores, regret[..., None], **options).loss


@given(st.integers(2, 7), st.sampled_from([1, 2, 4, 1000]), SEEDS)
def test_tied_optima_are_averaged_exactly(K, levels, seed):
    rng = np.random.default_rng(seed)
    scores, regret = rng.integers(levels, size=(K, K, 4)).astype(np.uint16), rng.random((K, K))
    scores[rng.random(K) < 0.3] = 0  # classes without a label
    expected = [naive_mean_regret(scores[..., t], regret) for t in range(4)]
    np.testing.assert_allclose(mean_regret(scores, regret), expected, rtol=1e-12)
    rounded = scores * 0.1 + 1e-15 * rng.random(scores.shape)
    np.testing.assert_allclose(mean_regret(rounded, regret, tolerance=1e-12), expected, rtol=1e-12)


@pytest.mark.parametrize("K", [6, 7, 9, 10, 12])
def test_counts_of_ties_do_not_overflow(K):
    regret = np.random.default_rng(K).random((K, K))
    assert mean_regret(np.zeros((K, K, 1), np.uint8), regret) == pytest.approx(regret.sum() / K)


def one_trial(K, separation, labels, votes, rng):
    """Classes and evidence for a tracker, and the scores that they add up to."""
    model = build(MixtureSpec((1 / K,) * K, separation))
    classes, x = model.draw(rng, (labels, 1))
    evidence = model.log_joint(x)
    rows = evidence[..., 0].T.astype(float)
    if votes:
        evidence = model.region(x, lambda: model.log_joint(x), rng)
        rows = np.eye(K)[evidence[:, 0]]
    scores = np.zeros((K, K))
    np.add.at(scores, classes[:, 0], rows)
    return classes, evidence, scores


def assert_reaches_the_optimum(solver, trial, votes, wanted, tolerance, rng=None):
    """The solver's regret is the final scores, so it reports the score of its assignment."""
    classes, evidence, scores = trial
    problem = Problem(scores[..., None], 1, len(classes))
    follower, kind = solver(problem, rng), Votes if votes else partial(Weights, can_tie=False)
    wanted[-1], cut = True, len(classes) // 2
    for part in (slice(0, cut), slice(cut, None)):
        reported = follower.follow(classes[part], kind(evidence[..., part, :]), wanted[part])
    best = scores[linear_sum_assignment(scores, maximize=True)].sum()
    assert abs(reported.loss[-1, 0] - best) <= tolerance * np.abs(scores).max()


@given(st.integers(2, 60), SEPARATIONS, st.integers(1, 400), st.booleans(), st.floats(0, 1), SEEDS)
def test_random_ties_reach_scipys_optimum(K, separation, labels, votes, share, seed):
    rng = np.random.default_rng(seed)
    trial = one_trial(K, separation, labels, votes, rng)
    tolerance = 1e-5 if trial[1].dtype == np.float32 else 1e-10
    assert_reaches_the_optimum(RandomTies, trial, votes, rng.random(labels) < share, tolerance, rng)


@given(
    st.integers(2, 8), SEPARATIONS, st.sampled_from([1, 3, 255, 256, 2000]), st.booleans(), SEEDS
)
def test_narrow_types_reach_scipys_optimum(K, separation, labels, votes, seed):
    trial = one_trial(K, separation, labels, votes, np.random.default_rng(seed))
    assert_reaches_the_optimum(averaged, trial, votes, np.zeros(labels, bool), 1e-5)


@pytest.mark.parametrize("votes", [False, True])
def test_very_many_labels_do_not_overflow(votes):
    trial = one_trial(3, 5.0, 70_000, votes, np.random.default_rng(0))
    assert_reaches_the_optimum(averaged, trial, votes, np.zeros(70_000, bool), 1e-9)


def random_block(K, kind, trials, rng, per_trial=False, labels=14):
    """A problem, its labels, and which are wanted. The kinds of evidence differ in their ties."""
    classes = rng.integers(K, size=(labels, trials)).astype(np.uint8)
    shape = K, labels, trials
    if kind == "votes":
        values = rng.integers(K, size=classes.shape).astype(np.uint8)
    elif kind.startswith("rounded"):
        values = 0.1 * rng.integers(3, size=shape)
        values = values.astype(np.float32 if kind == "rounded32" else float)
    else:
        values = rng.standard_normal(shape).astype(kind)
    regret = rng.random((K, K, trials if per_trial else 1))
    return Problem(regret, trials, labels, True), classes, values, rng.random(labels) < 0.6


def follow(solver, problem, classes, values, wanted):
    """Excess and mismatch, from three batches of labels."""
    follower, parts = solver(problem, np.random.default_rng(0)), []
    kind = Votes if values.ndim == 2 else partial(Weights, can_tie=len(np.unique(values)) < 10)
    for part in (slice(0, 1), slice(1, 6), slice(6, None)):
        parts.append(follower.follow(classes[part], kind(values[..., part, :]), wanted[part]))
    return np.vstack([part.loss for part in parts]), np.vstack([part.mismatch for part in parts])


def listed(problem, classes, values, wanted):
    """[wanted label, trial, assignment]: whether it is a best one; and [trial, assignment]: regret.

    The first assignment is the identity.
    """
    K = len(problem.regret)
    rows = np.eye(K)[values] if values.ndim == 2 else values.transpose(1, 2, 0).astype(float)
    scores = (np.eye(K)[classes][..., None] * rows[:, :, None]).cumsum(axis=0)[wanted]
    pairs = np.arange(K), np.array(list(permutations(range(K))))
    totals = scores[..., *pairs].sum(axis=-1)
    return totals >= totals.max(axis=-1, keepdims=True) - 2e-6, problem.regret[pairs].sum(axis=1).T


@pytest.mark.parametrize("per_trial", [False, True])
@pytest.mark.parametrize("kind", ["votes", "float32", "float64", "rounded", "rounded32"])
@pytest.mark.parametrize("K", [2, 3, 4, 6])
def test_averaged_ties_equal_a_list_of_all_assignments(K, kind, per_trial):
    block = random_block(K, kind, 70, np.random.default_rng(K), per_trial)
    is_best, regret = listed(*block)
    optima = is_best.sum(axis=-1)
    excess, mismatch = follow(averaged, *block)
    np.testing.assert_allclose(excess, (is_best * regret).sum(axis=-1) / optima, rtol=1e-12)
    np.testing.assert_allclose(mismatch, 1 - is_best[..., 0] / optima, atol=1e-15)


@pytest.mark.parametrize("kind", ["votes", "float32", "rounded", "rounded32"])
@pytest.mark.parametrize(("K", "per_trial"), [(2, False), (4, True), (6, False)])
def test_random_ties_take_one_of_the_best_assignments(K, per_trial, kind):
    block = random_block(K, kind, 70, np.random.default_rng(K), per_trial)
    (is_best, regret), (excess, mismatch) = listed(*block), follow(RandomTies, *block)
    taken = np.abs(regret - excess[..., None]).argmin(axis=-1)
    assert np.abs(regret - excess[..., None]).min(axis=-1).max() < 1e-12
    assert np.take_along_axis(is_best, taken[..., None], axis=-1).all()
    np.testing.assert_array_equal(mismatch, taken != 0)


@pytest.mark.parametrize("kind", ["votes", "float32", "float64"])
@pytest.mark.parametrize(("K", "labels"), [(8, 40), (9, 5), (17, 90), (70, 100)])
def test_every_trial_of_a_block_reaches_scipys_optimum(K, labels, kind):
    problem, classes, values, _ = random_block(
        K, kind, 130, np.random.default_rng(K), labels=labels
    )
    rows = np.eye(K)[values] if kind == "votes" else values.transpose(1, 2, 0).astype(float)
    scores = np.einsum("ntc,ntj->cjt", np.eye(K)[classes], rows)
    reached, _ = follow(
        RandomTies, replace(problem, regret=scores), classes, values, np.ones(labels, bool)
    )
    best = [matrix[linear_sum_assignment(matrix, maximize=True)].sum() for matrix in scores.T]
    np.testing.assert_allclose(reached[-1], best, atol=1e-4 if kind == "float32" else 1e-9)


@pytest.mark.parametrize("solver", [averaged, RandomTies])
def test_mismatch_is_left_out_unless_it_is_asked_for(solver):
    problem, classes, values, wanted = random_block(4, "votes", 3, np.random.default_rng(0))
    follower = solver(replace(problem, mismatch=False), np.random.default_rng(0))
    assert follower.follow(classes, Votes(values), wanted).mismatch is None


# Each class that has a label, with the components that it likes equally. The others have none.
TIED = {
    "a chain into spare components": (5, [[0, 1], [1, 2], [2, 3]]),
    "nested supports": (6, [[0, 1], [0, 1, 2], [0, 1, 2, 3], [0, 1, 2, 3, 4], [0, 1, 2, 3, 4, 5]]),
    "no two can swap": (5, [[0, 1], [1, 2], [2, 0, 3], [3, 4], [4, 0]]),
    "two pairs": (5, [[0, 1], [0, 1], [1, 2, 3], [2, 3]]),
}


def assert_uniform(solver, K, liked, trials=6000):
    """The regret spells out the assignment, in base K."""
    regret = np.outer(K ** np.arange(K), np.arange(K)).astype(float)
    values = np.full((K, len(liked), trials), -1e6)
    for klass, components in enumerate(liked):
        values[components, klass] = -0.1 * klass
    classes = np.tile(np.arange(len(liked))[:, None], trials)
    problem = Problem(regret[..., None], trials, len(liked), True)
    excess, _ = follow(solver, problem, classes, values, np.arange(len(liked)) == len(liked) - 1)
    best = [
        regret[range(K), assignment].sum()
        for assignment in permutations(range(K))
        if all(j in favourites for j, favourites in zip(assignment, liked, strict=False))
    ]
    counts, share = (best == excess.T).sum(axis=0), 1 / len(best)
    assert counts.sum() == trials
    assert_close(counts, np.sqrt(trials * share * (1 - share)), trials * share)


@pytest.mark.parametrize("name", TIED)
def test_tied_assignments_are_equally_likely(name):
    assert_uniform(RandomTies, *TIED[name])


def test_the_check_of_uniformity_sees_a_solver_without_the_chain(monkeypatch):
    monkeypatch.setattr(tied_optima, "MOVES_PER_OPTION", 0)
    with pytest.raises(AssertionError, match="tolerance"):
        assert_uniform(RandomTies, *TIED["nested supports"])


@pytest.mark.parametrize("kind", ["votes", "float32"])
def test_classes_without_a_label_take_the_other_components_uniformly(kind):
    K, trials = 5, 12_000
    regret = np.outer(K ** np.arange(K), np.arange(K)).astype(float)[..., None]
    votes, classes = np.full((2, trials), [[3], [1]], np.uint8), np.full((2, trials), [[0], [4]])
    noise = np.random.default_rng(0).random((K, 2, trials))
    values = (
        votes if kind == "votes" else (2 * np.eye(K)[votes].transpose(2, 0, 1) + noise).astype(kind)
    )
    excess, _ = follow(
        RandomTies, Problem(regret, trials, 2, True), classes, values, np.arange(2) == 1
    )
    _, counts = np.unique(excess, return_counts=True)
    assert len(counts) == 6
    assert_close(counts, np.sqrt(trials * 5 / 36), trials / 6)
