"""`sampling: per_region`: as many labels in each learnt region as in any other."""

import numpy as np

from sslmc_cli.choosers.base import Chooser, ChooserState, InRounds
from sslmc_cli.rules.base import BlockContext


class _PerRegionState(InRounds):
    draws_by = "region"


class PerRegion(Chooser):
    """A chooser that takes one point from each non-empty learnt region in every round.

    It needs no knowledge of the classes.
    """

    def start(self, block: BlockContext, rng: np.random.Generator) -> ChooserState:
        return _PerRegionState(block, rng)


PER_REGION = PerRegion("per_region")
