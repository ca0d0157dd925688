"""The rule with the least error: average over assignments instead of choosing one.

It decides argmax_c Σ_j M[c, j] η_j f_j(x), where M[c, j] is the posterior probability that class
c is component j. That is no assignment, so eq. 11 does not give its error; a sum over cells does.
"""

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.mixtures.base import Cells, Mixture
from sslmc_cli.mixtures.coarsening import coarse_cells
from sslmc_cli.rules import pcssl
from sslmc_cli.rules.base import Batch, Block, Rule, Tracker
from sslmc_cli.solvers import subsets
from sslmc_cli.solvers.base import Outcome, Solver, Weights
from sslmc_cli.solvers.running_scores import RunningScores
from sslmc_cli.stages.learners import Learner, Models, TrueModel, WrongModel
from sslmc_cli.stages.sources import LabelSource
from sslmc_cli.theory.exponents import Confusions

TILE_VALUES = 1 << 16


def predictive_regret(log_likelihood: Array, cells: Cells) -> Array:
    """[trial]: its error minus that of giving each learnt region its own class."""
    K, _, trials = log_likelihood.shape
    loss = (cells.share * cells.true_mass).sum(axis=0) - cells.true_mass  # [decision, cell]
    result = np.empty(trials)
    tile = max(32, TILE_VALUES // max(loss.size, K * 2 ** (K - 2)))
    for start in range(0, trials, tile):
        match = subsets.posterior(log_likelihood[..., start : start + tile].astype(float))
        belief = match.transpose(0, 2, 1) @ cells.learnt_mass  # [class, trial, cell]
        # Classes without a label tie, and share the decision.
        chosen = belief >= belief.max(axis=0) * (1 - 1e-9)
        total = np.einsum("ctg,cg->tg", chosen, loss)
        result[start : start + tile] = (total / chosen.sum(axis=0, dtype=np.uint8)).sum(axis=1)
    return result


class Predictive(Rule):
    """With many labels the posterior settles on one match, so it ends as PC_SSL does."""

    max_classes = subsets.MAX_CLASSES
    makes_match = False

    def accepts(self, learner: Learner) -> bool:
        """The cells are cut once, so all trials must believe one model."""
        return isinstance(learner, TrueModel | WrongModel)

    def start(self, block: Block, rng: np.random.Generator) -> Tracker:
        models, scores = block.models, RunningScores(block.models.K, block.l_max)
        cells, floor = coarse_cells(models.true, models.classifying), np.trace(models.regret)

        def track(batch: Batch) -> Outcome:
            log_likelihood = scores.add(batch.classes, Weights(batch.log_joint), batch.wanted)
            excess = floor + predictive_regret(log_likelihood, cells)
            # Rounding must not take it below the Bayes error.
            return Outcome(excess.clip(min=0).reshape(-1, block.trials))

        return track

    def seconds(self, solver: Solver, K: int, labels: int, reports: int) -> float:
        return 1e-9 * (labels * 2 * K * K + reports * (200 * K * K + 12 * subsets.steps(K)))

    def limit(self, models: Models, source: LabelSource) -> float | None:
        return pcssl.RULE.limit(models, source)

    def confusions(self, model: Mixture) -> Confusions:
        return pcssl.RULE.confusions(model)


RULE = Predictive("predictive", "Predictive")
