"""The theorems of Sections 4 to 7."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
from scipy.special import ndtr

from sslmc_cli.arrays import Array
from sslmc_cli.mixtures.base import Mixture
from sslmc_cli.mixtures.spec import Spec, build
from sslmc_cli.output.table import where
from sslmc_cli.replication.check import SIGMAS, Check, agrees, confirmed, corrected, table
from sslmc_cli.theory import bounds
from sslmc_cli.theory.disjoint import disjoint_error
from sslmc_cli.theory.min_labels import as_printed, for_priors, for_three_classes, min_labels

# Four-valued components, in twentieths, on which Voting beats PC_SSL with two labels.
COUNTER_EXAMPLE = ((5, 2, 9, 4), (7, 7, 3, 3), (8, 1, 5, 6), (1, 6, 8, 5))
ASSIGNMENTS = np.array(list(permutations(range(3))))


def _assignment_errors(model: Mixture) -> Array:
    """Eq. 11, for three classes."""
    return 1 - model.region_mass(model)[np.arange(3), ASSIGNMENTS].sum(axis=1)


def _rule_checks() -> Iterator[Check]:
    blind = _assignment_errors(build(Spec((0.6, 0.3, 0.1), 1.0))).mean()
    yield confirmed(
        "Thm 1: P_e(0), priors 0.6, 0.3, 0.1", "2/3", f"{blind:.6f}", abs(blind - 2 / 3) < 1e-12
    )

    one = table(priors=[0.9, 0.1], delta=1, l=1, methods="pcssl", nRep=200_000)
    least = one["bayes_error"][0]
    # With the class's prior, which cancels, one label misleads whenever it passes the midpoint.
    printed = least + (1 - 2 * least) * ndtr(-0.5)
    best = agrees(one, "error", 2 * least * (1 - least)) and one["error"][0] < printed
    yield corrected(
        "Eq. 8: error at η = 0.9, δ = 1, l = 1",
        f"{printed:.4f} with η_i",
        f"{one['error'][0]:.4f} with η_π(i)",
        best,
    )

    gain = table(K=3, delta=1, l=1, methods="predictive", nRep=100_000)
    beaten = gain["gap"] < -SIGMAS * gain["gap_stderr"]
    yield corrected(
        "Thm 2: least error (K = 3, δ = 1, l = 1)",
        "PC_SSL",
        f"predictive, by {-gain['gap'][0]:.4f}",
        beaten,
    )

    components = [{"family": "table", "p": [n / 20 for n in row]} for row in COUNTER_EXAMPLE]
    upset = table(components=components, l=2, methods="voting", nRep=400_000)
    wins = upset["gap"] < -SIGMAS * upset["gap_stderr"]
    yield corrected(
        "PC_SSL dominates Voting for every mixture",
        "always",
        f"one has Voting {-upset['gap'][0]:.4f} ahead",
        wins,
    )

    two = table(K=2, delta=1, l=[1, 5], methods="voting", nRep=100_000)
    part = two["gap"][0] == 0 and two["gap"][1] > SIGMAS * two["gap_stderr"][1]
    yield corrected(
        "Footnote 7: the rules' gap for K = 2",
        "0",
        f"0 at l = 1, {two['gap'][1]:.4f} at l = 5",
        part,
    )


def naming_checks() -> Iterator[Check]:
    yield from _rule_checks()
    worst = max(abs(float(as_printed(K)) / min_labels(K) - 1) for K in range(2, 121))
    sampled = table(experiment="min_labels", K=6, nRep=100_000)
    holds = worst < 1e-12 and agrees(sampled, "estimate", sampled["l_K"])
    yield confirmed(
        "Thm 3: eq. 9, in exact arithmetic", "l_K", "K(H_K − 1), and as simulated", holds
    )

    per_class = [min_labels(K) / K for K in (10, 1000, 100_000)]
    text = ", ".join(f"{value:.1f}" for value in per_class)
    logarithmic = np.allclose(np.diff(per_class), np.log(100), rtol=0.02)
    yield corrected("l_K / K at K = 10, 1e3, 1e5", "constant", f"{text}: as ln K", logarithmic)

    rng = np.random.default_rng(0)
    three, six = rng.dirichlet(np.ones(3), 1000), rng.dirichlet(np.ones(6), 10_000)
    same = np.allclose(for_three_classes(three), for_priors(three), rtol=1e-10)
    yield confirmed(
        "Thm 4: eq. 10, on 1,000 random priors", "l_3", "equal to the general sum", same
    )

    uneven = table(experiment="min_labels", priors=[0.4, 0.3, 0.2, 0.1], nRep=200_000)
    exact = agrees(uneven, "estimate", uneven["l_K"])
    yield corrected(
        "l_K for priors 0.4, 0.3, 0.2, 0.1", "intractable", f"{uneven['l_K'][0]:.6f} exactly", exact
    )

    l_K = for_priors(six)
    yield confirmed(
        "Equal priors need the fewest labels, K = 6",
        "8.7",
        f"random priors: {l_K.min():.2f} or more",
        l_K > 8.7,
    )
    medians = np.median(l_K[np.argsort(six.var(axis=1))].reshape(5, -1), axis=1)
    text = ", ".join(f"{value:.0f}" for value in medians)
    yield confirmed("l_K by fifths of Var(η), K = 6", "grows", text, np.diff(medians) > 0)


def _assignment_checks() -> Iterator[Check]:
    """By a direct simulation, with test points, that shares nothing with the engines."""
    model, rng, trials = build(Spec((1 / 3,) * 3, 1.0)), np.random.default_rng(0), 100_000
    classes, x = model.draw(rng, (7, trials))
    by_label = model.log_joint(x).astype(float)
    totals = np.array(
        [np.take_along_axis(by_label, a[classes][None], 0)[0, :-1].sum(axis=0) for a in ASSIGNMENTS]
    )
    chosen = (totals + 1e-9 * rng.random(totals.shape)).argmax(axis=0)
    missed = (ASSIGNMENTS[chosen, classes[-1]] != by_label[:, -1].argmax(axis=0)).mean()
    chance = np.bincount(chosen, minlength=6) / trials
    total = chance @ _assignment_errors(model)
    close = abs(total - missed) < SIGMAS * 0.5 / np.sqrt(trials)
    yield confirmed(
        "Lemma 1, Thm 5: eq. 12 (K = 3, δ = 1, l = 6)",
        f"{total:.3f}",
        f"{missed:.3f} on test points",
        close,
    )
    floor = np.exp(bounds.log_least_probability(3, 1, np.array(6)))
    yield confirmed(
        "Lemma 2: the rarest assignment there",
        f"≥ {floor:.1e}",
        f"{chance.min():.1e}",
        chance.min() >= floor,
    )


def _disjoint_checks() -> Iterator[Check]:
    exact = disjoint_error(4, 200)
    apart = table(components=[{"family": "uniform", "loc": 2 * i} for i in range(4)], l_max=10)
    holds = agrees(apart, "error", exact[apart["l"]], 1e-9) and np.abs(apart["gap"]).max() < 1e-12
    yield confirmed(
        "Thm 6: eq. 13 for l ≥ 1, K = 4", "both rules", "as simulated on disjoint uniforms", holds
    )
    yield corrected(
        "Eq. 13 at l = 0, K = 4", "0", f"{exact[0]}, summing from z = 0", exact[0] == 0.75
    )
    rate = exact[200] / exact[199]
    yield confirmed(
        "Cor. 1: the factor per label, K = 4",
        "under 0.75",
        f"{rate:.4f} = 1 − 2/K",
        abs(rate - 0.5) < 1e-6,
    )


def error_checks() -> Iterator[Check]:
    yield from _assignment_checks()
    yield from _disjoint_checks()
    rows = table(experiment="bounds", K=3, delta=1, l=[10, 50, "100..1200 by 100"])
    below = np.log10(rows["excess"]) < rows["log10_upper"]
    yield confirmed(
        "Thm 7: upper bound, K = 3, δ = 1", "holds", "holds for both rules, to l = 1200", below
    )
    far = build(Spec((1 / 3,) * 3, 100.0))
    largest = bounds.margin(far.region_mass(far))
    yield corrected(
        "Eq. 18: λ for disjoint components, K = 3",
        "up to 1",
        f"{largest:.4f} = 1/K",
        abs(largest - 1 / 3) < 1e-12,
    )
    for method in ("pcssl", "voting"):
        own = where(rows, method=method, l=1200)
        Z, fitted = own["exponent"][0], own["fitted_exponent"][0]
        text = f"Z = {Z:.5f}, fitted {fitted:.5f}"
        yield confirmed(
            f"Cor. 2: decay of {method}, K = 3, δ = 1",
            "exponential",
            text,
            abs(fitted / Z - 1) < 0.02,
        )

    two = table(experiment="bounds", K=2, delta=1, l=9, methods="pcssl", nRep=100_000)
    exact, printed = 10 ** two["log10_lower"][0], 10 ** two["log10_lower_printed"][0]
    truth = (1 - 2 * two["bayes_error"][0]) * ndtr(-1.5)
    broken = printed > truth and abs(exact / truth - 1) < 1e-9 and agrees(two, "excess", truth)
    yield corrected(
        "Thm 8 as printed: K = 2, δ = 1, l = 9", f"≥ {printed:.6f}", f"{truth:.6f}", broken
    )
    above = np.log10(rows["excess"]) > rows["log10_lower"]
    yield confirmed("Thm 8 with the exact Φ, K = 3, δ = 1", "holds", "holds, to l = 1200", above)
    ten = where(rows, method="pcssl", l=10)
    low, high = ten["log10_lower"][0], ten["log10_upper"][0]
    text = f"{10**low:.0e} ≤ {ten['excess'][0]:.3f} ≤ {10**high:.2f}"
    yield corrected("The bounds at K = 3, δ = 1, l = 10", "close", text, high - low > 10)
