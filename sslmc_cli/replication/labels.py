"""Section 6: l_K, the expected number of labels until K − 1 classes are seen."""

from collections.abc import Iterator

import numpy as np

from sslmc_cli.replication.check import Check, agrees, confirmed, corrected, listed, table
from sslmc_cli.theory.min_labels import as_printed, for_priors, for_three_classes, min_labels


def equal_priors() -> Iterator[Check]:
    """Check eq. 9 for l_K, the labels until K − 1 classes are seen, and its growth with K."""
    worst = max(abs(float(as_printed(K)) / min_labels(K) - 1) for K in range(2, 121))
    sampled = table(experiment="min_labels", K=6, nRep=100_000)
    holds = worst < 1e-12 and agrees(sampled, "estimate", sampled["l_K"])
    yield confirmed(
        "Thm 3: eq. 9, in exact arithmetic", "l_K", "K(H_K − 1), and as simulated", holds
    )

    per_class = [min_labels(K) / K for K in (10, 1000, 100_000)]
    text = listed(per_class, 1)
    logarithmic = np.allclose(np.diff(per_class), np.log(100), rtol=0.02)
    yield corrected(
        "l_K / K at K = 10, 1e3, 1e5", "constant", f"{text}: grows as ln K", logarithmic
    )


def unequal_priors() -> Iterator[Check]:
    """Check how l_K, the labels until K − 1 classes are seen, depends on unequal priors."""
    rng = np.random.default_rng(0)
    three_priors = rng.dirichlet(np.ones(3), 1000)
    six_priors = rng.dirichlet(np.ones(6), 10_000)
    same = np.allclose(for_three_classes(three_priors), for_priors(three_priors), rtol=1e-10)
    yield confirmed(
        "Thm 4: eq. 10, on 1,000 random priors", "l_3", "equal to the general sum", same
    )

    uneven = table(experiment="min_labels", priors=[0.4, 0.3, 0.2, 0.1], nRep=200_000)
    exact = agrees(uneven, "estimate", uneven["l_K"])
    yield corrected(
        "l_K for priors 0.4, 0.3, 0.2, 0.1", "intractable", f"{uneven['l_K'][0]:.6f} exactly", exact
    )

    l_K = for_priors(six_priors)
    yield confirmed(
        "Equal priors need the fewest labels, K = 6",
        "8.7",
        f"random priors: {l_K.min():.2f} or more",
        l_K > 8.7,
    )
    by_variance = l_K[np.argsort(six_priors.var(axis=1))]
    medians = np.median(by_variance.reshape(5, -1), axis=1)
    text = listed(medians, 0)
    yield confirmed(
        "Median l_K in each fifth of the priors' variance, K = 6",
        "grows",
        text,
        np.diff(medians) > 0,
    )

    # As two priors vanish, Var(η) nears its greatest value, 2/9, and l_3 passes every bound.
    rare = np.array([0.01, 0.001, 0.0001])
    near_pole = for_priors(np.column_stack([1 - 2 * rare, rare, rare]))
    one_common, one_rare = np.array([[0.62, 0.19, 0.19], [0.495, 0.495, 0.01]])
    reverses = one_rare.var() > one_common.var() and min_labels(one_rare) < min_labels(one_common)
    yield corrected(
        "l_3 as Var(η) nears 2/9",
        "grows exponentially",
        f"{listed(near_pole, 0)}: a pole",
        reverses and np.allclose(2 * rare * near_pole, 1, atol=0.01),
    )


def checks() -> Iterator[Check]:
    """Run the checks of Section 6, on the labels needed to see K − 1 classes."""
    yield from equal_priors()
    yield from unequal_priors()
