"""Stage 2, made robust: name the components of several clusterings, and weigh the clusterings."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.rules.noise_aware import with_label_noise
from sslmc_cli.solvers.one_assignment import best_assignment, class_scores
from sslmc_cli.solvers.posterior import MAX_CLASSES, relative_weights

NOISE = 0.1  # the chance that a label has nothing to do with its row's component
TEMPER = 0.5  # every model here is wrong, so evidence counts as its square root
SAMPLED_MATCHES = 16


@dataclass(frozen=True)
class Naming:
    best: Indices  # [class]: PC_SSL's match
    posterior: Array  # [class, component]
    log_evidence: float
    held_out: Array  # [label]: its probability given the other labels


def name_components(responsibility: Array, labels: Indices, rng: np.random.Generator) -> Naming:
    """From responsibility[label, component]."""
    K = responsibility.shape[1]
    # So that no one label can outweigh all the others. A label at random is right once in K.
    likelihood = with_label_noise(responsibility.astype(float), NOISE * (K - 1) / K, K)
    scores = class_scores(np.log(likelihood), labels, K)
    best = best_assignment(scores, rng)
    if K <= MAX_CLASSES:
        pairs = relative_weights(scores[..., None])[..., 0]
        log_evidence = np.log(pairs[0].sum())
    else:  # too many assignments to sum: take the best ones under Gumbel noise
        noisy = (scores + rng.gumbel(size=(K, K)) / 2 for _ in range(SAMPLED_MATCHES))
        pairs, log_evidence = np.zeros((K, K)), 0.0
        for own in noisy:
            pairs[np.arange(K), best_assignment(own, rng)] += 1
    posterior = pairs / pairs[0].sum()
    # Dividing a label's likelihood out of the posterior leaves the posterior without that label.
    held_out = 1 / (posterior[labels] / likelihood).sum(axis=1)
    return Naming(best, posterior, float(log_evidence + scores[np.arange(K), best].sum()), held_out)


def pool(namings: list[Naming]) -> tuple[Array, Array]:
    """The weight of each clustering, and each label's probability given the other labels."""
    evidence = np.array([naming.log_evidence for naming in namings])
    held_out = np.array([naming.held_out for naming in namings])
    weights_without = softmax(TEMPER * (evidence[:, None] - np.log(held_out)), axis=0)
    return softmax(TEMPER * evidence), (weights_without * held_out).sum(axis=0)
