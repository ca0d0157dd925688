"""Section 7: the error, and the bounds on it."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
from scipy.special import ndtr

from sslmc_cli.arrays import Array
from sslmc_cli.models.base import Mixture
from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.replication.check import SIGMAS, Check, agrees, confirmed, corrected, table
from sslmc_cli.result_table import where
from sslmc_cli.rules import RULES
from sslmc_cli.theory import bounds
from sslmc_cli.theory.bounds import disjoint_error

ASSIGNMENTS = np.array(list(permutations(range(3))))


def _assignment_errors(model: Mixture) -> Array:
    """Return the error of each of the six assignments of three classes to components (eq. 11)."""
    return 1 - model.region_mass(model)[np.arange(3), ASSIGNMENTS].sum(axis=1)


def assignments() -> Iterator[Check]:
    """Check eq. 12's error and Lemma 2's bound on the chance of each assignment.

    The check is a direct simulation with test points, which shares no code with the solvers.
    """
    model = build(MixtureSpec((1 / 3,) * 3, 1.0))
    rng, trials = np.random.default_rng(0), 100_000
    classes, x = model.draw(rng, (7, trials))  # six labelled points, and then a test point
    log_joint = model.log_joint(x).astype(float)
    totals = np.array(
        [
            np.take_along_axis(log_joint, assignment[classes][None], 0)[0, :-1].sum(axis=0)
            for assignment in ASSIGNMENTS
        ]
    )
    tie_noise = 1e-9 * rng.random(totals.shape)
    chosen = (totals + tie_noise).argmax(axis=0)
    test_error = (ASSIGNMENTS[chosen, classes[-1]] != log_joint[:, -1].argmax(axis=0)).mean()
    chance = np.bincount(chosen, minlength=len(ASSIGNMENTS)) / trials
    eq_12_error = chance @ _assignment_errors(model)
    close = abs(eq_12_error - test_error) < SIGMAS * 0.5 / np.sqrt(trials)
    yield confirmed(
        "Lemma 1, Thm 5: the error by eq. 12 (K = 3, δ = 1, l = 6)",
        f"{eq_12_error:.3f}",
        f"{test_error:.3f} on test points",
        close,
    )
    least_chance = np.exp(bounds.log_least_probability(3, 1, np.array(6)))
    yield confirmed(
        "Lemma 2: rarest assignment's chance (K = 3, δ = 1, l = 6)",
        f"≥ {least_chance:.1e}",
        f"{chance.min():.1e}",
        chance.min() >= least_chance,
    )


def disjoint_components() -> Iterator[Check]:
    """Check the exact error for components that do not overlap (Theorem 6), and its decay."""
    exact = disjoint_error(4, 200)
    simulated = table(components=[{"family": "uniform", "loc": 2 * i} for i in range(4)], l_max=10)
    holds = (
        agrees(simulated, "error", exact[simulated["l"]], 1e-9)
        and np.abs(simulated["gap"]).max() < 1e-12
    )
    yield confirmed(
        "Thm 6: the error without overlap (eq. 13), l ≥ 1, K = 4",
        "both rules",
        "as simulated on disjoint uniforms",
        holds,
    )
    rate = exact[200] / exact[199]
    yield confirmed(
        "Cor. 1: the error's factor per label, K = 4",
        "under 0.75",
        f"{rate:.4f} = 1 − 2/K",
        abs(rate - 0.5) < 1e-6,
    )


def upper_bound() -> Iterator[Check]:
    """Check Theorem 7's upper bound on the excess risk, and the range of its margin λ.

    The theorem says something only where its bound is below 1, so it is checked there.
    """
    labels = {(2, 1): 160, (2, 5): 25, (3, 1): 3800, (3, 5): 80}  # the bound is then under ½
    cases = [{"K": K, "delta": delta, "l": l} for (K, delta), l in labels.items()]
    rows = table(experiment="bounds", cases=cases, nRep=2000)
    bound = 10 ** rows["log10_upper"]
    yield confirmed(
        "Thm 7's upper bound, where it is ½: K = 2, 3, δ = 1, 5",
        f"≤ {bound.max():.2f}",
        f"{rows['excess'].max():.0e} or less, for both rules",
        (rows["excess_high"] < bound) & (bound < 0.5),
    )
    disjoint = build(MixtureSpec((1 / 3,) * 3, 100.0))
    largest_margin = bounds.margin(disjoint.region_mass(disjoint))
    yield corrected(
        "Eq. 18: the margin λ for disjoint components, K = 3",
        "up to 1",
        f"{largest_margin:.4f} = 1/K",
        abs(largest_margin - 1 / 3) < 1e-12,
    )


def decay() -> Iterator[Check]:
    """Check that the excess risk falls exponentially in l, for Gaussians and for uniforms."""
    rows = table(experiment="bounds", K=3, delta=1, l=[30, "600..1200 by 100"])
    plain = table(K=3, delta=1, l=30, nRep=100_000)
    for method in ("pcssl", "voting"):
        importance_sampled, plainly_sampled = (
            where(rows, method=method, l=30),
            where(plain, method=method),
        )
        Z, fitted = importance_sampled["exponent"][0], importance_sampled["fitted_exponent"][0]
        # Importance sampling and Z share a formula, so plain trials must confirm the sampling.
        samplers_agree = agrees(
            importance_sampled,
            "excess",
            plainly_sampled["excess"],
            SIGMAS * plainly_sampled["stderr"][0],
        )
        yield confirmed(
            f"Cor. 2: decay of {method}'s excess, K = 3, δ = 1",
            "exponential",
            f"exponent {Z:.5f}, fitted {fitted:.5f}",
            samplers_agree and abs(fitted / Z - 1) < 0.02,
        )

    # Two uniforms that share 2e_B of their length are confused only if every label falls there.
    label_counts, shared = np.array([4, 8, 12]), 2 * ndtr(-0.5)
    components = [{"family": "uniform"}, {"family": "uniform", "loc": 1 - shared}]
    uniforms = table(components=components, l=label_counts.tolist(), methods="pcssl", nRep=100_000)
    exponential = agrees(uniforms, "excess", (1 - shared) * shared**label_counts / 2)
    text = f"times {shared:.3f} for each label"
    yield confirmed(
        "7.2: decay of the excess for uniforms", "exponential, no faster", text, exponential
    )
    exponent = -np.log(shared)
    gaussian_exponent = RULES["pcssl"].exponent(build(MixtureSpec((0.5, 0.5), 1.0)))
    yield corrected(
        "7.2: uniforms' exponent, against Gaussians of equal e_B",
        f"≤ {gaussian_exponent:.3f}",
        f"{exponent:.3f}",
        exponential and gaussian_exponent is not None and exponent > 2 * gaussian_exponent,
    )


def lower_bound() -> Iterator[Check]:
    """Check Theorem 8's lower bound on the excess risk, and how far it is from the upper bound.

    As printed, with Page's approximation of Φ, the bound fails for K = 2. With the exact Φ it
    holds.
    """
    two_classes = table(experiment="bounds", K=2, delta=1, l=9, methods="pcssl", nRep=100_000)
    exact, printed = (
        10 ** two_classes["log10_lower"][0],
        10 ** two_classes["log10_lower_printed"][0],
    )
    truth = (1 - 2 * two_classes["bayes_error"][0]) * ndtr(-1.5)
    only_printed_fails = (
        printed > truth and abs(exact / truth - 1) < 1e-9 and agrees(two_classes, "excess", truth)
    )
    yield corrected(
        "Thm 8's lower bound, as printed: K = 2, δ = 1, l = 9",
        f"≥ {printed:.6f}",
        f"{truth:.6f}",
        only_printed_fails,
    )
    rows = table(experiment="bounds", K=3, delta=1, l=[1, 2, 10, 100, 1200])
    above = np.log10(rows["excess"]) > rows["log10_lower"]
    yield confirmed("Thm 8 with the exact Φ, K = 3, δ = 1", "holds", "holds, to l = 1200", above)
    ten_labels = where(rows, method="pcssl", l=10)
    low, high = ten_labels["log10_lower"][0], ten_labels["log10_upper"][0]
    text = f"{10**low:.0e} ≤ {ten_labels['excess'][0]:.3f} ≤ {10**high:.2f}"
    yield corrected(
        "The lower and upper bounds at K = 3, δ = 1, l = 10", "close", text, high - low > 10
    )


def close_bounds() -> Iterator[Check]:
    """Check the cycle bound and the swap bound, which answer Section 7.2's question."""
    # Plain trials share no formula with the bounds.
    plain = table(
        experiment="bounds",
        priors=[0.5, 0.3, 0.2],
        delta=1.5,
        l=[1, 5, 20],
        methods=["voting", "pcssl", "predictive"],
        estimator="plain",
    )
    margin = SIGMAS * plain["stderr"]
    yield confirmed(
        "7.2: the swap and cycle bounds, for unequal priors",
        "open",
        "they enclose three rules' excess",
        (10 ** plain["log10_swap_lower"] <= plain["excess"] + margin)
        & (10 ** plain["log10_cycle_upper"] >= plain["excess"] - margin),
    )
    rows = table(experiment="bounds", K=3, delta=1, l=100, methods="pcssl", nRep=100_000)
    lower, upper = 10 ** rows["log10_swap_lower"][0], 10 ** rows["log10_cycle_upper"][0]
    yield confirmed(
        "7.2: the swap and cycle bounds at K = 3, δ = 1, l = 100",
        "open",
        f"{lower:.1e} and {upper:.1e}; trials {rows['excess'][0]:.1e} ± {rows['stderr'][0]:.0e}",
        agrees(rows, "excess", upper) and 0.9 * upper < lower <= upper,
    )


def checks() -> Iterator[Check]:
    """Run the checks of Section 7, on the error and its bounds."""
    for group in (assignments, disjoint_components, upper_bound, decay, lower_bound, close_bounds):
        yield from group()
