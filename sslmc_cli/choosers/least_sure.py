"""`sampling: least_sure`: ask where the vote is closest. It trusts no model, and serves any M."""

import numpy as np

from sslmc_cli.choosers.base import Chooser, ChooserState, Chosen
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.rules.base import Batch, BlockContext

SAME_SIZE = 1e-9  # relative; regions that symmetry makes equal differ by rounding
NEVER = np.iinfo(np.int32).max  # the lead of an empty region


def _closest(lead: Array, sizes: Array, rng: np.random.Generator) -> Indices:
    """[trial]: the least lead[region, trial]; of equals, the largest region, and then any."""
    size = (lead == lead.min(axis=0)) * sizes
    is_equal = size >= size.max(axis=0) * (1 - SAME_SIZE)
    narrow = np.min_scalar_type(len(lead))
    counted = is_equal.astype(narrow)
    for region in range(1, len(lead)):  # far faster than cumsum along the first axis
        counted[region] += counted[region - 1]
    skipped = (rng.random(lead.shape[1]) * counted[-1]).astype(narrow)
    return (counted <= skipped).sum(axis=0, dtype=narrow)


def least_sure_region(votes: Array, sizes: Array, rng: np.random.Generator) -> Indices:
    """[trial], from votes[class, region, trial] and sizes[region, trial or 1]."""
    *_, second, top = np.sort(np.concatenate([0 * votes[:1], votes]), axis=0)
    return _closest(np.where(sizes > 0, top - second, NEVER), sizes, rng)


class _VoteCounts(ChooserState):
    """A label changes one region's vote, so the leads are kept up and not searched for."""

    draws_by = "region"

    def __init__(self, block: BlockContext, rng: np.random.Generator) -> None:
        super().__init__(block, rng)
        self._votes = np.zeros((self.stage1.K, self.stage1.M, block.trials), np.int32)
        self._top = np.zeros_like(self._votes[0])
        self._lead = np.where(self.stage1.sizes > 0, self._top, np.int32(NEVER))

    def choose(self, labels: int, trials: Indices) -> Chosen:
        lead, sizes = self._lead, self.stage1.sizes
        if self.stage1.split:  # a region that has run out is passed over
            lead = np.where(self.has_points(), lead, np.int32(NEVER))
        if len(trials) < self.block.trials:
            lead, sizes = lead[:, trials], sizes[:, trials] if sizes.shape[1] > 1 else sizes
        return self.in_groups(_closest(lead, sizes, self.rng)[None], trials)

    def observe(self, batch: Batch, trials: Indices) -> None:
        cell = batch.regions[0].astype(np.intp) * self.block.trials + trials
        own = batch.classes[0].astype(np.intp) * self._top.size + cell
        all_votes, top, lead = self._votes.reshape(-1), self._top.take(cell), self._lead.take(cell)
        all_votes[own] = votes = all_votes.take(own) + 1
        self._lead.put(cell, np.where(votes > top, lead + 1, np.minimum(lead, top - votes)))
        self._top.put(cell, np.maximum(top, votes))


class LeastSure(Chooser):
    """A random point of the region whose leading class has the smallest lead in votes."""

    is_adaptive = True

    def start(self, block: BlockContext, rng: np.random.Generator) -> ChooserState:
        return _VoteCounts(block, rng)


LEAST_SURE = LeastSure("least_sure")
