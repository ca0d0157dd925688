"""The rule with the least error: average over assignments instead of choosing one.

It decides argmax_c Σ_j M[c, j] η_j f_j(x), where M[c, j] is the posterior probability that class
c is component j. That is no assignment, so eq. 11 does not give its error; a sum over cells does.
"""

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.mixtures.base import Cells
from sslmc_cli.rules.subsets import posterior

TILE_VALUES = 1 << 16


def predictive_regret(log_likelihood: Array, cells: Cells) -> Array:
    """[trial]: its error minus that of giving each learnt region its own class."""
    K, _, trials = log_likelihood.shape
    loss = (cells.share * cells.true_mass).sum(axis=0) - cells.true_mass  # [decision, cell]
    result = np.empty(trials)
    tile = max(32, TILE_VALUES // max(loss.size, K * 2 ** (K - 2)))
    for start in range(0, trials, tile):
        match = posterior(log_likelihood[..., start : start + tile].astype(float))
        belief = match.transpose(0, 2, 1) @ cells.learnt_mass  # [class, trial, cell]
        # Classes without a label tie, and share the decision.
        chosen = belief >= belief.max(axis=0) * (1 - 1e-9)
        total = np.einsum("ctg,cg->tg", chosen, loss)
        result[start : start + tile] = (total / chosen.sum(axis=0, dtype=np.uint8)).sum(axis=1)
    return result
