"""Section 9.3: the assignment with the least total distance from the labels to the centres."""

import numpy as np

from sslmc_cli.models.arrays import Array
from sslmc_cli.models.base import Mixture
from sslmc_cli.rules.base import AssignmentRule, Batch, Block
from sslmc_cli.solvers.base import Ties, Weights


def _is_line(model: Mixture) -> bool:
    return model.point_shape in ((), (1,))


def _distances(model: Mixture, x: Array) -> Array:
    """[component, label, trial], up to a constant for each point."""
    if not _is_line(model):
        return np.array([np.linalg.norm(x - centre, axis=-1) for centre in model.centres])
    centres = model.centres.reshape(len(model.priors), 1, -1)
    # Beyond the last centre all distances grow alike, and would only lose their digits.
    within = x.reshape(x.shape[:2]).astype(float).clip(centres.min(axis=0), centres.max(axis=0))
    return np.abs(within - centres)


class Centroid(AssignmentRule):
    def evidence(self, batch: Batch, block: Block) -> Weights:
        # In units of the centres' spread, so that the solvers' tolerance for ties suits any scale.
        spread = np.ptp(batch.model.centres, axis=0).max() or 1.0
        distances = _distances(batch.model, batch.x)
        return Weights((distances.min(axis=0) - distances) / spread)

    def ties(self, block: Block) -> Ties:
        """On a line, two points on one side of two centres are as far from them either way."""
        model = block.models.matching
        if _is_line(model) or len(np.unique(model.centres, axis=0)) < block.models.K:
            return Ties.BUT_FOR_ROUNDING
        return Ties.NEVER


RULE = Centroid("centroid", "Centroid")
