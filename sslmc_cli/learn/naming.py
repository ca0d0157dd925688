"""Match the components of several clusterings to the classes, and weigh the clusterings."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.rules.noise_aware import with_label_noise
from sslmc_cli.solvers.one_assignment import best_assignment, class_scores
from sslmc_cli.solvers.posterior import MAX_CLASSES, relative_weights

NOISE = 0.1  # the chance that a label has nothing to do with its row's component
TEMPER = 0.5  # every model here is wrong, so evidence counts as its square root
SAMPLED_MATCHES = 16  # that stand in for the posterior, where the classes are too many to sum it


@dataclass(frozen=True)
class Naming:
    """What the labels say about which component of one clustering is which class."""

    best: Indices  # [class]: its component in the most likely assignment, as PC_SSL chooses it
    posterior: Array  # [class, component]
    log_evidence: float  # of the labels, under this clustering
    held_out: Array  # [label]: its probability given the other labels


def name_components(responsibility: Array, labels: Indices, rng: np.random.Generator) -> Naming:
    """Match components to classes, from responsibility[label, component] and noisy labels."""
    K = responsibility.shape[1]
    # So that no one label can outweigh all the others. A label at random is right once in K.
    likelihood = with_label_noise(responsibility.astype(float), NOISE * (K - 1) / K, K)
    scores = class_scores(np.log(likelihood), labels, K)
    best = best_assignment(scores, rng)
    if K <= MAX_CLASSES:
        pair_weights = relative_weights(scores[..., None])[..., 0]
        log_evidence = np.log(pair_weights[0].sum())
    else:  # too many assignments to sum: take the best ones under Gumbel noise
        noisy = (scores + rng.gumbel(size=(K, K)) / 2 for _ in range(SAMPLED_MATCHES))
        pair_weights, log_evidence = np.zeros((K, K)), 0.0
        for noisy_scores in noisy:
            pair_weights[np.arange(K), best_assignment(noisy_scores, rng)] += 1
    posterior = pair_weights / pair_weights[0].sum()
    # Dividing a label's likelihood out of the posterior leaves the posterior without that label.
    held_out = 1 / (posterior[labels] / likelihood).sum(axis=1)
    log_evidence += scores[np.arange(K), best].sum()  # the weights were relative to the best
    return Naming(best, posterior, float(log_evidence), held_out)


def weigh_clusterings(namings: list[Naming]) -> tuple[Array, Array]:
    """Return each clustering's weight, and each label's probability given the other labels."""
    evidence = np.array([naming.log_evidence for naming in namings])
    held_out = np.array([naming.held_out for naming in namings])
    # [clustering, label]: the weights as they would be without that label.
    weights_without = softmax(TEMPER * (evidence[:, None] - np.log(held_out)), axis=0)
    return softmax(TEMPER * evidence), (weights_without * held_out).sum(axis=0)
