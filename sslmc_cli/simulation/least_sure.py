"""Ask in the region whose vote is closest. It needs no model to be right, and serves any M."""

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.rules.base import Batch, Briefing
from sslmc_cli.simulation.choosers import Chooser, Choosing, Chosen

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


class _Counting(Choosing):
    """A label changes one region's vote, so the leads are kept up and not searched for."""

    def __init__(self, briefing: Briefing, rng: np.random.Generator) -> None:
        super().__init__(briefing, rng)
        self._votes = np.zeros((self.models.K, self.models.M, briefing.trials), np.int32)
        self._top = np.zeros_like(self._votes[0])
        self._lead = np.where(self.models.sizes > 0, self._top, np.int32(NEVER))

    def choose(self, labels: int, trials: Indices) -> Chosen:
        lead, sizes = self._lead, self.models.sizes
        if len(trials) < self.briefing.trials:
            lead, sizes = lead[:, trials], sizes[:, trials] if sizes.shape[1] > 1 else sizes
        return self.in_regions(_closest(lead, sizes, self.rng)[None], trials)

    def hear(self, batch: Batch, trials: Indices) -> None:
        cell = batch.regions[0].astype(np.intp) * self.briefing.trials + trials
        own = batch.classes[0].astype(np.intp) * self._top.size + cell
        all_votes, top, lead = self._votes.reshape(-1), self._top.take(cell), self._lead.take(cell)
        all_votes[own] = votes = all_votes.take(own) + 1
        self._lead.put(cell, np.where(votes > top, lead + 1, np.minimum(lead, top - votes)))
        self._top.put(cell, np.maximum(top, votes))


class LeastSure(Chooser):
    """A random point of the region whose leading class has the smallest lead in votes."""

    is_adaptive = True

    def start(self, briefing: Briefing, rng: np.random.Generator) -> Choosing:
        return _Counting(briefing, rng)


LEAST_SURE = LeastSure("least_sure")
