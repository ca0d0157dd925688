"""The exact excess risks on a small discrete mixture, by listing every labelled set."""

from itertools import combinations_with_replacement, permutations

import numpy as np
from scipy.special import gammaln

from sslmc_cli.models.discrete import DiscreteMixture, FiniteTable


def random_table(rng, K, values):
    """Draw joint[class, value] from small whole numbers, so that ties and zeros are common."""
    while True:
        counts = rng.integers(0, rng.choice([3, 5, 30]), (K, values))
        if not counts.any(axis=1).all():
            continue
        densities = counts / counts.sum(axis=1, keepdims=True)
        if len(np.unique(densities, axis=0)) == K:
            return densities / K if rng.random() < 0.4 else counts / counts.sum()


def table_mixture(joint):
    priors, values = joint.sum(axis=1), np.arange(joint.shape[1], dtype=float)
    return DiscreteMixture([FiniteTable(values, row / row.sum()) for row in joint], priors)


def _labelled_sets(shape, l):
    """Return counts[set, class, outcome] of every set of l labels, and its number of orders."""
    size = np.prod(shape)
    sets = combinations_with_replacement(range(size), l)
    counts = np.array([np.bincount(np.array(drawn, int), minlength=size) for drawn in sets])
    return counts.reshape(-1, *shape), np.exp(gammaln(l + 1) - gammaln(counts + 1).sum(axis=1))


def _chosen_regret(scores, regrets):
    best = scores >= scores.max(axis=1, keepdims=True) * (1 - 1e-11)
    return best @ regrets / best.sum(axis=1)


def exact_excess(joint, l):
    """Return the excess risk of PC_SSL, of Voting and of the best rule, after l labels."""
    K = len(joint)
    namings = np.array(list(permutations(range(K))))  # the first is the true one
    wins = joint >= joint.max(axis=0) * (1 - 1e-12)
    mass = joint @ (wins / wins.sum(axis=0)).T
    regrets = (np.diag(mass) - mass)[np.arange(K), namings].sum(axis=1)

    counts, orders = _labelled_sets(joint.shape, l)
    likelihoods = np.array([(joint[naming] ** counts).prod(axis=(1, 2)) for naming in namings]).T
    chances = orders * likelihoods[:, 0]
    pcssl = chances @ _chosen_regret(likelihoods, regrets)
    losses = np.einsum("sn,ncx->scx", likelihoods, (joint.max(axis=0) - joint)[namings])
    best = orders @ losses.min(axis=1).sum(axis=1) / len(namings)

    votes, orders = _labelled_sets(mass.shape, l)
    chances = orders * (mass**votes).prod(axis=(1, 2))
    voting = chances @ _chosen_regret(votes[:, np.arange(K), namings].sum(axis=2), regrets)
    return {"pcssl": pcssl, "voting": voting, "best": best}
