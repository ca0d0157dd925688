"""Section 9.3: the assignment with the least total distance from the labels to the centres."""

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.models.base import Mixture
from sslmc_cli.rules.base import AssignmentRule, Batch, BlockContext, Needs
from sslmc_cli.solvers.base import Weights
from sslmc_cli.stage1.base import Stage1


def _is_line(stage1: Stage1) -> bool:
    """Return whether the points have only one dimension."""
    return stage1.true.point_shape in ((), (1,))


def _distances(stage1: Stage1, x: Array) -> Array:
    """Return the distance from each point to each cluster's centre, as [cluster, label, trial].

    A constant may be missing from all the distances of one point.
    """
    centres = stage1.centres
    if not _is_line(stage1):
        return np.array([np.linalg.norm(x - centre, axis=-1) for centre in centres])
    centres = centres.reshape(len(centres), 1, -1)
    # Beyond the last centre all distances grow alike, and would only lose their digits.
    clipped_x = x.reshape(x.shape[:2]).astype(float).clip(centres.min(axis=0), centres.max(axis=0))
    return np.abs(clipped_x - centres)


def _can_tie(stage1: Stage1) -> bool:
    """Return whether two assignments can have exactly the same total distance.

    On a line they can: two points on one side of two centres give the same total either way.
    """
    is_table = not isinstance(stage1.true, Mixture)  # one row can get two labels
    return _is_line(stage1) or is_table or len(np.unique(stage1.centres, axis=0)) < stage1.K


class Centroid(AssignmentRule):
    """The rule that matches each class to a cluster whose centre is near its labelled points."""

    needs = Needs(one_to_one=True, features=True)

    def evidence(self, batch: Batch, block: BlockContext) -> Weights:
        """Score each label for each cluster by minus its distance from the cluster's centre."""
        # In units of the centres' spread, so that the solvers' tolerance for ties suits any scale.
        spread = np.ptp(batch.stage1.centres, axis=0).max() or 1.0
        distances = _distances(batch.stage1, batch.x)
        return Weights((distances.min(axis=0) - distances) / spread, _can_tie(block.stage1))


RULE = Centroid("centroid", "Centroid")
