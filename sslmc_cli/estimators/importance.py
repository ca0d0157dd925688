"""The excess risk far into its tail, by importance sampling, for the paper's Gaussians.

A trial draws its labels from the true model, or from one tilted until a wrong assignment is as
good as the right one. Its weight is the true likelihood over that of the whole mixture of models,
which is bounded because the true model is among them. Both likelihoods depend on the scores
alone, so a trial jumps from one reported l to the next at a cost that does not grow with l.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import softmax

from sslmc_cli.arrays import Array
from sslmc_cli.engines.moments import Estimates
from sslmc_cli.estimators.base import Estimator, paired
from sslmc_cli.mixtures.base import regret
from sslmc_cli.mixtures.gaussian_line import GaussianLine
from sslmc_cli.mixtures.spec import build
from sslmc_cli.rules.base import ClassicRule, Tilts
from sslmc_cli.scenario import Part, Report, Scenario, Truth
from sslmc_cli.solvers import subsets
from sslmc_cli.solvers.averaged_ties import AveragedTies
from sslmc_cli.solvers.averaging import mean_outcome
from sslmc_cli.solvers.base import Outcome
from sslmc_cli.stages.learners import TrueModel
from sslmc_cli.stages.sources import RandomLabels
from sslmc_cli.theory import exponents
from sslmc_cli.theory.exponents import Confusions

MOST_TILTS = 100
TRUE_SHARE = 0.1


class Proposal:
    """Model 0 is the true one. Model m multiplies its density by exp(tilt[m] · scores)."""

    def __init__(self, wrong: Confusions, K: int) -> None:
        identity = np.eye(K)
        self.assignment = np.vstack([np.arange(K), wrong.assignment])
        theta = np.append(0, wrong.tilt)
        self.tilt = theta[:, None, None] * (identity[self.assignment] - identity)
        # Each confusion gets its share of the error, at four depths of the tail.
        exponent = wrong.exponent.clip(1e-12, 700)
        depths = np.array([[1], [4], [16], [64]]) / exponent.min(initial=700)
        share = softmax(-depths * exponent, axis=1).mean(axis=0) if len(exponent) else exponent
        self.share = np.append(TRUE_SHARE, (1 - TRUE_SHARE) * share + 1e-12)
        self.share /= self.share.sum()

    def weight(self, scores: Array, l: int, normaliser: Array) -> Array:
        log_ratio = self.tilt.reshape(len(self.tilt), -1) @ scores.reshape(-1, scores.shape[-1])
        log_ratio += (np.log(self.share) - l * np.log(normaliser))[:, None]
        top = log_ratio.max(axis=0)
        return np.exp(-top) / np.exp(np.maximum(log_ratio - top, -50)).sum(axis=0)


def _weighted_excess(
    model: GaussianLine, rule: ClassicRule, ls: Sequence[int], rng: np.random.Generator, trials: int
) -> Iterator[Array]:
    wrong = rule.confusions(model)
    assert wrong
    proposal = Proposal(wrong.least(MOST_TILTS), len(model.priors))
    drawn = rng.choice(len(proposal.share), size=trials, p=proposal.share)
    tilts, cost = Tilts(proposal.assignment, proposal.tilt), regret(model, model)[..., None]
    normaliser, walk = rule.tilted_walk(model, tilts, drawn, np.diff(ls, prepend=0), rng)
    for l, scores in zip(ls, walk, strict=True):
        if l == 0:
            yield np.full(trials, cost.sum() / len(cost))
        else:
            yield mean_outcome(scores, cost).excess * proposal.weight(scores, l, normaliser)


class Importance(Estimator):
    name = "importance"
    max_classes = exponents.MAX_CLASSES
    sees_rare_failures = True

    def supports(self, part: Part) -> bool:
        """It draws the labels and scores them itself, so it serves the paper's setting alone."""
        if isinstance(part, Truth):
            return part.spec.components is None
        if isinstance(part, Report):
            return part == Report(part.ls)
        return isinstance(part, ClassicRule) or part in (
            TrueModel(),
            RandomLabels(),
            AveragedTies(),
        )

    def block_size(self, K: int) -> int:
        return 1000

    def trial_seconds(self, scenario: Scenario) -> float:
        K = scenario.K
        return 1e-9 * len(scenario.report.ls) * (100 * K * K + 4 * subsets.steps(K))

    def estimate(self, scenario: Scenario, rng: np.random.Generator, trials: int) -> Estimates:
        """Each rule has labelled sets of its own, tilted toward its own errors."""
        model, rules, curves = build(scenario.truth.spec), scenario.computed_rules, []
        assert isinstance(model, GaussianLine)
        for rule, own in zip(rules, rng.spawn(len(rules)), strict=True):
            assert isinstance(rule, ClassicRule)
            curves.append(_weighted_excess(model, rule, scenario.report.ls, own, trials))
        return Estimates.side_by_side(
            paired({r.name: Outcome(excess[None]) for r, excess in zip(rules, at_l, strict=True)})
            for at_l in zip(*curves, strict=True)
        )
