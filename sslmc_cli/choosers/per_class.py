"""`sampling: per_class`: as many labels of each class as of any other."""

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.choosers.base import Chooser, ChooserState, InRounds
from sslmc_cli.rules.base import BlockContext


class _PerClassState(InRounds):
    draws_by = "class"


class PerClass(Chooser):
    """A chooser that takes one point of each class in every round.

    In practice this needs someone who can find a point of a given class.
    """

    uses_clusters = False
    chooses_class = True
    is_uniform_in_region = False

    def start(self, block: BlockContext, rng: np.random.Generator) -> ChooserState:
        return _PerClassState(block, rng)

    def class_weights(self, priors: Array) -> Array:
        """Return each class's share of the labels, 1/K, divided by its prior."""
        return 1 / (len(priors) * priors)


PER_CLASS = PerClass("per_class")
