"""`sampling: least_sure`: label a point in the region where the vote is closest.

It trusts no model, and supports any number M of clusters.
"""

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.choosers.base import Chooser, ChooserState, Chosen
from sslmc_cli.rules.base import Batch, BlockContext

SAME_SIZE = 1e-9  # relative; regions that symmetry makes equal differ by rounding
EMPTY_LEAD = np.iinfo(np.int32).max  # the lead of an empty region, so that it is never picked


def _closest_region(lead: Array, sizes: Array, rng: np.random.Generator) -> Indices:
    """Return the region with the least lead[region, trial] in each trial.

    A tie goes to the largest region, and among regions of one size to a random one.
    """
    size_if_closest = (lead == lead.min(axis=0)) * sizes
    is_tied = size_if_closest >= size_if_closest.max(axis=0) * (1 - SAME_SIZE)
    index_type = np.min_scalar_type(len(lead))
    tied_so_far = is_tied.astype(index_type)
    for region in range(1, len(lead)):  # far faster than cumsum along the first axis
        tied_so_far[region] += tied_so_far[region - 1]
    skipped = (rng.random(lead.shape[1]) * tied_so_far[-1]).astype(index_type)
    return (tied_so_far <= skipped).sum(axis=0, dtype=index_type)


def least_sure_region(votes: Array, sizes: Array, rng: np.random.Generator) -> Indices:
    """Return, for each trial, the non-empty region whose top class leads by the fewest votes.

    votes is [class, region, trial], and sizes is [region, trial or 1].
    """
    no_votes = np.zeros_like(votes[:1])  # the runner-up, if there is only one class
    *_, second, top = np.sort(np.concatenate([no_votes, votes]), axis=0)
    return _closest_region(np.where(sizes > 0, top - second, EMPTY_LEAD), sizes, rng)


class _VoteCounts(ChooserState):
    """Each region's votes, its top class's count and that class's lead, in every trial.

    A label changes one region's vote, so the leads are updated rather than recomputed.
    """

    draws_by = "region"

    def __init__(self, block: BlockContext, rng: np.random.Generator) -> None:
        super().__init__(block, rng)
        self._votes = np.zeros((self.stage1.K, self.stage1.M, block.trials), np.int32)
        self._top = np.zeros_like(self._votes[0])
        self._lead = np.where(self.stage1.sizes > 0, self._top, np.int32(EMPTY_LEAD))

    def choose(self, labels: int, trials: Indices) -> Chosen:
        """Draw one point for each trial, from the region whose vote is closest."""
        lead, sizes = self._lead, self.stage1.sizes
        if self.stage1.split:  # a region that has run out is passed over
            lead = np.where(self.has_points(), lead, np.int32(EMPTY_LEAD))
        if len(trials) < self.block.trials:
            lead = lead[:, trials]
            if sizes.shape[1] > 1:
                sizes = sizes[:, trials]
        return self.in_groups(_closest_region(lead, sizes, self.rng)[None], trials)

    def observe(self, batch: Batch, trials: Indices) -> None:
        """Add each trial's new label to its region's votes, and update that region's lead."""
        region_cell = batch.regions[0].astype(np.intp) * self.block.trials + trials
        class_cell = batch.classes[0].astype(np.intp) * self._top.size + region_cell
        all_votes = self._votes.reshape(-1)
        top, lead = self._top.take(region_cell), self._lead.take(region_cell)
        all_votes[class_cell] = votes = all_votes.take(class_cell) + 1
        self._lead.put(region_cell, np.where(votes > top, lead + 1, np.minimum(lead, top - votes)))
        self._top.put(region_cell, np.maximum(top, votes))


class LeastSure(Chooser):
    """A chooser that picks a random point of the region whose top class has the least lead."""

    is_adaptive = True

    def start(self, block: BlockContext, rng: np.random.Generator) -> ChooserState:
        return _VoteCounts(block, rng)


LEAST_SURE = LeastSure("least_sure")
