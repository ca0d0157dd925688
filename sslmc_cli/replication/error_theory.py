"""Section 7: the error, and the bounds on it."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
from scipy.special import ndtr

from sslmc_cli.models.arrays import Array
from sslmc_cli.models.base import Mixture
from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.replication.check import SIGMAS, Check, agrees, confirmed, corrected, table
from sslmc_cli.result_table import where
from sslmc_cli.rules import RULES
from sslmc_cli.theory import bounds
from sslmc_cli.theory.bounds import disjoint_error

ASSIGNMENTS = np.array(list(permutations(range(3))))


def _assignment_errors(model: Mixture) -> Array:
    """Eq. 11, for three classes."""
    return 1 - model.region_mass(model)[np.arange(3), ASSIGNMENTS].sum(axis=1)


def assignments() -> Iterator[Check]:
    """By a direct simulation, with test points, that shares nothing with the engines."""
    model, rng, trials = build(MixtureSpec((1 / 3,) * 3, 1.0)), np.random.default_rng(0), 100_000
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


def disjoint_components() -> Iterator[Check]:
    exact = disjoint_error(4, 200)
    apart = table(components=[{"family": "uniform", "loc": 2 * i} for i in range(4)], l_max=10)
    holds = agrees(apart, "error", exact[apart["l"]], 1e-9) and np.abs(apart["gap"]).max() < 1e-12
    yield confirmed(
        "Thm 6: eq. 13 for l ≥ 1, K = 4", "both rules", "as simulated on disjoint uniforms", holds
    )
    rate = exact[200] / exact[199]
    yield confirmed(
        "Cor. 1: the factor per label, K = 4",
        "under 0.75",
        f"{rate:.4f} = 1 − 2/K",
        abs(rate - 0.5) < 1e-6,
    )


def upper_bound() -> Iterator[Check]:
    """Theorem 7 says something only where its bound is below 1."""
    labels = {(2, 1): 160, (2, 5): 25, (3, 1): 3800, (3, 5): 80}  # the bound is then under ½
    cases = [{"K": K, "delta": delta, "l": l} for (K, delta), l in labels.items()]
    rows = table(experiment="bounds", cases=cases, nRep=2000)
    bound = 10 ** rows["log10_upper"]
    yield confirmed(
        "Thm 7 where it gives ½: K = 2, 3, δ = 1, 5",
        f"≤ {bound.max():.2f}",
        f"{rows['excess'].max():.0e} or less, for both rules",
        (rows["excess_high"] < bound) & (bound < 0.5),
    )
    far = build(MixtureSpec((1 / 3,) * 3, 100.0))
    largest = bounds.margin(far.region_mass(far))
    yield corrected(
        "Eq. 18: λ for disjoint components, K = 3",
        "up to 1",
        f"{largest:.4f} = 1/K",
        abs(largest - 1 / 3) < 1e-12,
    )


def decay() -> Iterator[Check]:
    rows = table(experiment="bounds", K=3, delta=1, l=[30, "600..1200 by 100"])
    plain = table(K=3, delta=1, l=30, nRep=100_000)
    for method in ("pcssl", "voting"):
        own, direct = where(rows, method=method, l=30), where(plain, method=method)
        Z, fitted = own["exponent"][0], own["fitted_exponent"][0]
        # Importance sampling and Z share a formula, so plain trials must vouch for the former.
        vouched = agrees(own, "excess", direct["excess"], SIGMAS * direct["stderr"][0])
        yield confirmed(
            f"Cor. 2: decay of {method}, K = 3, δ = 1",
            "exponential",
            f"Z = {Z:.5f}, fitted {fitted:.5f}",
            vouched and abs(fitted / Z - 1) < 0.02,
        )

    # Two uniforms that share 2e_B of their length are confused only if every label falls there.
    ls, shared = np.array([4, 8, 12]), 2 * ndtr(-0.5)
    pair = [{"family": "uniform"}, {"family": "uniform", "loc": 1 - shared}]
    uniforms = table(components=pair, l=ls.tolist(), methods="pcssl", nRep=100_000)
    exponential = agrees(uniforms, "excess", (1 - shared) * shared**ls / 2)
    text = f"{shared:.3f} for each label"
    yield confirmed("7.2: the decay for uniforms", "exponential, no faster", text, exponential)
    exponent = -np.log(shared)
    gaussian = RULES["pcssl"].exponent(build(MixtureSpec((0.5, 0.5), 1.0)))
    yield corrected(
        "7.2: their exponent, beside Gaussians of equal e_B",
        f"≤ {gaussian:.3f}",
        f"{exponent:.3f}",
        exponential and gaussian is not None and exponent > 2 * gaussian,
    )


def lower_bound() -> Iterator[Check]:
    two = table(experiment="bounds", K=2, delta=1, l=9, methods="pcssl", nRep=100_000)
    exact, printed = 10 ** two["log10_lower"][0], 10 ** two["log10_lower_printed"][0]
    truth = (1 - 2 * two["bayes_error"][0]) * ndtr(-1.5)
    broken = printed > truth and abs(exact / truth - 1) < 1e-9 and agrees(two, "excess", truth)
    yield corrected(
        "Thm 8 as printed: K = 2, δ = 1, l = 9", f"≥ {printed:.6f}", f"{truth:.6f}", broken
    )
    rows = table(experiment="bounds", K=3, delta=1, l=[1, 2, 10, 100, 1200])
    above = np.log10(rows["excess"]) > rows["log10_lower"]
    yield confirmed("Thm 8 with the exact Φ, K = 3, δ = 1", "holds", "holds, to l = 1200", above)
    ten = where(rows, method="pcssl", l=10)
    low, high = ten["log10_lower"][0], ten["log10_upper"][0]
    text = f"{10**low:.0e} ≤ {ten['excess'][0]:.3f} ≤ {10**high:.2f}"
    yield corrected("The bounds at K = 3, δ = 1, l = 10", "close", text, high - low > 10)


def checks() -> Iterator[Check]:
    for group in (assignments, disjoint_components, upper_bound, decay, lower_bound):
        yield from group()
