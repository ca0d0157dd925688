"""PC_SSL (eq. 8): the assignment of components to classes under which the labels are most likely.

    π = argmax over π of Σ_n log(η_j f_j(x_n)),  where j = π(class of label n)

The paper prints the class's prior η_i there, which cancels. The component's weight belongs there.
"""

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.base import Clustering, Mixture, Truth
from sslmc_cli.rules.base import Batch, BlockContext, ClassicRule
from sslmc_cli.solvers.base import Weights
from sslmc_cli.solvers.one_assignment import best_assignment, class_scores
from sslmc_cli.theory.cycle_bound import PCSSLBound
from sslmc_cli.theory.exponents import Confusions, pcssl_confusions


def match(log_joint: Array, labels: Indices, rng: np.random.Generator) -> Indices:
    """Return the component of each class under which one labelled set is most likely (eq. 8).

    log_joint[n, j] is log(η_j f_j(x_n)), and may be −inf. labels[n] is the class of point n.
    """
    scores = class_scores(_finite(log_joint), labels, log_joint.shape[1])  # [class, component]
    return best_assignment(scores, rng)


def _finite(log_joint: Array) -> Array:
    """Return log_joint[label, component] less each label's maximum, with −inf made finite.

    One impossible label then costs more than all the possible ones together.
    """
    is_possible, top = np.isfinite(log_joint), log_joint.max(axis=1, keepdims=True)
    relative = np.where(is_possible, log_joint - np.where(np.isfinite(top), top, 0), 0)
    return np.where(is_possible, relative, relative.min(axis=1).sum() - 1)


class PCSSL(ClassicRule):
    """PC_SSL in many trials at once. A solver sums the evidence, and finds each best π."""

    def evidence(self, batch: Batch, block: BlockContext) -> Weights:
        """Score each label for each cluster by its log-likelihood."""
        return Weights(batch.log_likelihood(block), block.stage1.matching.can_tie)

    def expected_evidence(self, true: Truth, learnt: Clustering) -> Array | None:
        """Return the mean log joint density that a random label adds to each score."""
        return true.expected_log_joint(learnt)

    def confusions(self, model: Mixture) -> Confusions:
        """Return the ways in which PC_SSL confuses the model's classes, with their exponents."""
        return pcssl_confusions(model.priors, model.log_bhattacharyya(), model.region_mass(model))

    def cycle_bound(self, model: Mixture) -> PCSSLBound:
        """Return the bound from above on PC_SSL's excess risk."""
        return PCSSLBound(model)


RULE = PCSSL("pcssl", "PC_SSL")
