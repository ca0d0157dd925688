"""`sampling: random`: the paper's own labelled set."""

import numpy as np

from sslmc_cli.choosers.base import Chooser, ChooserState, Chosen
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.rules.base import BlockContext


class _RandomState(ChooserState):
    def choose(self, labels: int, trials: Indices) -> Chosen:
        return self.at_random(labels, trials)


class AtRandom(Chooser):
    """The paper's labelled set: independent points of the mixture."""

    uses_clusters = False

    def start(self, block: BlockContext, rng: np.random.Generator) -> ChooserState:
        return _RandomState(block, rng)

    def class_weights(self, priors: Array) -> Array:
        return np.ones(len(priors))


RANDOM = AtRandom("random")
