"""The cycle bound and the swap bound are never wrong, and stay close."""

import numpy as np
import pytest
from check_bounds import random_components
from exact_excess import exact_excess, random_table, table_mixture
from scipy import stats
from scipy.integrate import quad
from scipy.special import log_ndtr, ndtr
from support import DATA, SIGMAS, table

from sslmc_cli.models.continuous import ContinuousMixture
from sslmc_cli.models.multivariate import MultivariateMixture
from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.theory import craig, cycle_bound, swap_bound
from sslmc_cli.theory.cycle_bound import LostVotes, PCSSLBound, VotingBound
from sslmc_cli.theory.integrals import integrals_of
from sslmc_cli.theory.label_bounds import labels_necessary, labels_sufficient
from sslmc_cli.theory.swap_bound import SwapBound

BOUNDS = (SwapBound, PCSSLBound, VotingBound)


def line(K, delta, priors=None):
    return build(MixtureSpec(priors or (1 / K,) * K, float(delta)))


def values(mixture, l):
    """Return the swap bound, and the cycle bounds of PC_SSL and of Voting."""
    return np.exp([bound(mixture).log_excess(l) for bound in BOUNDS])


def list_cycles_up_to(monkeypatch, K):
    monkeypatch.setattr(cycle_bound, "MAX_CYCLED", K)
    monkeypatch.setattr(swap_bound, "MAX_CYCLED", K)


def test_the_sums_enclose_craigs_integral():
    b = np.r_[0, np.geomspace(1e-12, 1e8, 2000)]
    exact = log_ndtr(-np.sqrt(2 * b))
    above, below = (
        nodes.log_integral(-np.outer(nodes.s, b)) for nodes in (craig.FROM_ABOVE, craig.FROM_BELOW)
    )
    assert np.all(below <= exact)
    assert np.all(exact <= above)
    assert (above - below)[(b > 1e-5) & (b < 700)].max() < 1e-4


@pytest.mark.parametrize(
    ("against", "in_favour"), [(0.3, 0.1), (0.9, 0.1), (0.6, 1e-9), (0.4, 0), (0.2, 0.2), (0, 0)]
)
def test_lost_votes_are_the_trinomial_sum(against, in_favour):
    lost = LostVotes(np.array([against], float), np.array([in_favour], float))
    for l in (0, 1, 2, 7, 40):
        votes = np.arange(l + 1)
        share = in_favour / (against + in_favour or 1)
        majority = stats.binom.sf(votes // 2, votes, share)
        tie = stats.binom.pmf(votes / 2, votes, share)
        exact = stats.binom.pmf(votes, l, against + in_favour) @ (majority + tie / 2)
        assert exact <= np.exp(lost.log_chance(l)[0]) <= exact * 1.001


def test_the_reference_values():
    for row in np.genfromtxt(DATA / "sharp_bounds.csv", delimiter=",", names=True):
        K, l = int(row["K"]), int(row["l"])
        mixture = line(K, row["delta"])
        lower, pcssl, voting = values(mixture, l)
        largest = integrals_of(mixture).largest_excess
        if K <= 8:
            expected = np.minimum([row["upper_pcssl"], row["upper_voting"]], largest)
            assert [pcssl, voting] == pytest.approx(expected, rel=1e-4, abs=0)
        else:  # the reference weighs a move by exp(−lh), and not by (1 − h)^l
            assert 0.99 < pcssl / row["upper_pcssl_by_walks"] < 1.0001
        # The reference takes one swap for each region, at its whole regret.
        mass = mixture.region_mass(mixture)
        regret = np.diag(mass) - mass + np.eye(K)
        chance = np.exp(SwapBound(mixture).log_swap_chance(l))[np.arange(K), regret.argmin(axis=0)]
        assert regret.min(axis=0) @ chance == pytest.approx(row["lower"], rel=1e-4, abs=0)
        assert lower > (0.97 if row["lower"] > 0.01 else 0.9999) * row["lower"]


@pytest.mark.parametrize(
    ("K", "target", "least_necessary", "for_pcssl", "for_voting"),
    [
        (3, 0.01, 21, 23, 63),
        (6, 0.01, 37, 46, 229),
        (6, 1e-6, 248, 256, 1745),
        (20, 1e-4, 446, 491, None),
    ],
)
def test_the_reference_labels(K, target, least_necessary, for_pcssl, for_voting):
    """They come from the computation behind sharp_bounds.csv, at δ = 1."""
    swap, pcssl, voting = (bound(line(K, 1)) for bound in BOUNDS)
    necessary = labels_necessary(swap, target)
    assert least_necessary <= necessary <= labels_sufficient(pcssl, target, necessary) == for_pcssl
    assert swap.log_excess(necessary) <= np.log(target) < swap.log_excess(necessary - 1)
    assert for_voting in (None, labels_sufficient(voting, target, necessary))


def test_labels_at_the_ends_of_their_range():
    assert labels_necessary(SwapBound(line(3, 1)), 0.9) == 0
    assert labels_sufficient(PCSSLBound(line(3, 1)), 0.9, 0) == 0
    assert labels_necessary(SwapBound(line(2, 1e-7)), 1e-100) == 10**15
    assert np.isnan(labels_sufficient(PCSSLBound(line(2, 1e-7)), 1e-100, 10**15))


def assert_enclose_the_exact_excess(tables):
    rng = np.random.default_rng(0)
    for _ in range(tables):
        K = rng.integers(2, 5)
        joint = random_table(rng, K, rng.integers(2, 5))
        mixture = table_mixture(joint)
        for l in {2: (0, 1, 2, 5, 8), 3: (0, 1, 2, 5), 4: (1, 3)}[K]:
            exact, (lower, pcssl, voting) = exact_excess(joint, l), values(mixture, l)
            assert lower <= exact["best"] + 1e-15
            assert exact["pcssl"] <= pcssl + 1e-15
            assert exact["voting"] <= voting + 1e-15


@pytest.mark.parametrize("listed", [8, 2])
def test_against_every_labelled_set(monkeypatch, listed):
    list_cycles_up_to(monkeypatch, listed)
    assert_enclose_the_exact_excess(30)


@pytest.mark.parametrize(
    ("bound", "log_factor"), [(SwapBound, 0.01), (PCSSLBound, -0.01), (VotingBound, -0.01)]
)
def test_that_check_fails_for_a_bound_one_percent_bolder(monkeypatch, bound, log_factor):
    log_excess = bound.log_excess
    monkeypatch.setattr(bound, "log_excess", lambda self, l: log_excess(self, l) + log_factor)
    with pytest.raises(AssertionError):
        assert_enclose_the_exact_excess(30)


def test_the_best_rule_beats_a_swaps_whole_regret():
    joint = np.array([[1, 0], [0, 1], [1, 1]]) / 4
    mixture = table_mixture(joint)
    assert exact_excess(joint, 4)["best"] == pytest.approx(1 / 1024)
    # At each of the two values, the first two classes differ by 1/4.
    swap_chance = np.exp(SwapBound(mixture).log_swap_chance(4)[0, 1])
    assert 2 * swap_chance / 4 >= 0.999 / 64
    assert values(mixture, 4)[0] <= 1 / 1024


@pytest.mark.parametrize("mixture", [line(6, 1), line(5, 2, (0.3, 0.1, 0.25, 0.15, 0.2))])
def test_walks_bound_the_listed_cycles_and_meet_them(monkeypatch, mixture):
    ls = (5, 50, 200, 4000)
    listed = np.array([values(mixture, l) for l in ls])
    list_cycles_up_to(monkeypatch, 2)
    walks = np.array([values(mixture, l) for l in ls])
    assert np.all(walks[:, 0] <= listed[:, 0] * (1 + 1e-9))
    assert np.all(walks[:, 1:] >= listed[:, 1:] * (1 - 1e-9))
    assert walks[-1] == pytest.approx(listed[-1], rel=0.01, abs=0)


def test_skipped_nodes_only_widen_the_bounds(monkeypatch):
    lower, upper, _ = values(line(20, 1), 300)
    monkeypatch.setattr(cycle_bound, "CLASSES_PER_SKIPPED_NODE", 4)
    monkeypatch.setattr(swap_bound, "CLASSES_PER_SKIPPED_NODE", 4)
    coarse_lower, coarse_upper, _ = values(line(20, 1), 300)
    assert 0.8 * lower < coarse_lower < lower < upper < coarse_upper < 1.2 * upper


def test_two_classes_are_exact_far_below_the_smallest_float():
    exact = np.log(1 - 2 * ndtr(-0.5)) + log_ndtr(-np.sqrt(8000) / 2)
    lower, upper = (bound(line(2, 1)).log_excess(8000) for bound in BOUNDS[:2])
    assert exact - 1e-3 < lower <= exact <= upper < exact + 1e-3 < -1000


@pytest.mark.parametrize(
    "mixture",
    [
        line(4, 2, (0.4, 0.3, 0.2, 0.1)),
        line(4, 1, (0.49, 0.01, 0.01, 0.49)),  # two regions are empty
        line(12, 5),
        ContinuousMixture([stats.gamma(2), stats.gamma(5), stats.cauchy(9)], np.full(3, 1 / 3)),
    ],
)
def test_the_two_bounds_have_one_exponent(mixture):
    lower, upper = (bound(mixture).log_excess(10**6) for bound in BOUNDS[:2])
    assert -np.inf < lower <= upper < 0.999 * lower


@pytest.mark.parametrize("delta", [1e-6, 1e-3, 30, 1e4])
@pytest.mark.parametrize("K", [2, 3, 9])
def test_extreme_separations_keep_the_order(K, delta):
    mixture = line(K, delta)
    for l in (0, 1, 1000, 10**15):
        lower, pcssl, voting = (bound(mixture).log_excess(l) for bound in BOUNDS)
        assert lower <= min(pcssl, voting) <= max(pcssl, voting) <= 1e-8


def test_the_stakes_lie_just_under_their_integrals():
    priors, means = np.array([0.2, 0.5, 0.3]), np.arange(3.0)

    def stake_in_middle_region(x, k):
        joint = priors * stats.norm.pdf(x - means)
        return min(joint[1] - joint[k], 2 * (joint[1] - joint[[0, 2]].max()))

    gaussians = line(3, 1, tuple(priors))
    exact = [quad(stake_in_middle_region, *gaussians.edges[1:3], (k,))[0] for k in (0, 2)]
    # Student's t with so many degrees of freedom is a Gaussian that is not recognised as one.
    by_cells = ContinuousMixture([stats.t(1e12, mean) for mean in means], priors)
    by_nodes = MultivariateMixture([stats.multivariate_normal([m, 0]) for m in means], priors)
    for mixture, share in ((gaussians, 0.9999), (by_cells, 0.99), (by_nodes, 0.99)):
        stakes = integrals_of(mixture).stakes
        ratio = stakes.values[stakes.regions == 1].sum(axis=0)[[0, 2]] / exact
        assert np.all((share < ratio) & (ratio <= 1))


def test_gaussians_given_as_components_are_as_sharp():
    priors, expected = np.full(3, 1 / 3), values(line(3, 1), 100)
    shuffled = ContinuousMixture([stats.norm(mean, 2) for mean in (9, 5, 7)], priors)
    assert values(shuffled, 100) == pytest.approx(expected, rel=1e-9, abs=0)
    root = np.array([[2.0, 0], [1, 1]])
    tilted = [stats.multivariate_normal(root @ [0.6 * i, 0.8 * i], root @ root.T) for i in range(3)]
    lower, pcssl, voting = values(MultivariateMixture(tilted, priors), 100) / expected
    assert 0.97 < lower <= 1 <= pcssl < 1.03
    assert 1 <= voting < 1.3


@pytest.mark.parametrize("kind", ["line", "densities", "counts", "one covariance"])
def test_against_simulation_of_a_random_mixture(kind):
    rng, methods = np.random.default_rng(1), ["predictive", "pcssl", "voting"]
    config = {"components": random_components(rng, kind, 3), "l": [1, 4, 15, 40], "nRep": 2000}
    if kind != "one covariance":
        config["priors"] = list(rng.dirichlet(np.full(3, 4)))
    rows = table(experiment="bounds", **config, methods=methods)
    margin = SIGMAS * rows["stderr"]
    most = np.maximum(rows["excess"] + margin, rows["excess_high"])
    assert np.all(10 ** rows["log10_swap_lower"] <= most)
    assert np.all(10 ** rows["log10_cycle_upper"] >= rows["excess"] - margin)


@pytest.mark.parametrize(("K", "delta", "l"), [(3, 0.25, 6000), (4, 1, 600), (6, 5, 25)])
def test_they_are_close_on_the_papers_grid(K, delta, l):
    rows = table(experiment="bounds", K=K, delta=delta, l=l, nRep=10_000)
    excess, margin = rows["excess"], SIGMAS * rows["stderr"]
    assert np.all(excess < 1e-3)
    assert np.all(np.abs(10 ** rows["log10_cycle_upper"] - excess) < 0.05 * excess + margin)
    assert 0.8 * (excess - margin)[1] < 10 ** rows["log10_swap_lower"][1] < (excess + margin)[1]
