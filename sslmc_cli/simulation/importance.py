"""The excess risk far into its tail, by importance sampling, for the paper's Gaussians.

A trial draws its labels from the true model, or from one tilted until a wrong assignment is as
good as the right one. Its weight is the true likelihood over that of the whole mixture of models,
which is bounded because the true model is among them. Both likelihoods depend on the scores
alone, so a trial jumps from one reported l to the next at a cost that does not grow with l.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import softmax

from sslmc_cli.choosers.base import RANDOM
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import Mixture, regret
from sslmc_cli.models.gaussian_line import GaussianLine
from sslmc_cli.models.spec import MixtureSpec
from sslmc_cli.rules import pcssl, voting
from sslmc_cli.rules.base import ClassicRule, Rule
from sslmc_cli.simulation.labelling import Annotator
from sslmc_cli.simulation.moments import Estimates, Moments, TrialBounds
from sslmc_cli.simulation.monte_carlo import MonteCarlo, Plain, moments_of
from sslmc_cli.simulation.scenario import Measurements, Part, Scenario
from sslmc_cli.solvers.averaged_ties import mean_outcome
from sslmc_cli.solvers.base import AVERAGED_TIES, Outcome
from sslmc_cli.stage1.base import TrueModel
from sslmc_cli.theory import exponents
from sslmc_cli.theory.exponents import Confusions

MOST_TILTS = 100
TRUE_SHARE = 0.1
DEPTHS = 32


def _shares_of_the_error(wrong: Confusions, ls: Sequence[int]) -> Array:
    """[depth, confusion], at depths that span the requested l."""
    places = np.unique(np.geomspace(1, len(ls), DEPTHS).round().astype(int)) - 1
    depths = {*(ls[place] for place in places), *ls[:: 1 + len(ls) // DEPTHS]}
    return softmax([wrong.log_terms(l) for l in sorted(depths)], axis=1)


class Proposal:
    """Model 0 is the true one. Model m multiplies its density by exp(tilt[m] · scores)."""

    def __init__(self, model: Mixture, rule: Rule, ls: Sequence[int]) -> None:
        K, wrong = len(model.priors), rule.confusions(model)
        self.assignment, theta, self.share = np.arange(K)[None], np.zeros(1), np.ones(1)
        self.cost = self.exponent = np.empty(0)
        if wrong and len(wrong.cost):
            shares = _shares_of_the_error(wrong, ls)
            chosen = np.argsort(-shares.max(axis=0), kind="stable")[:MOST_TILTS]
            wrong, need = wrong.only(chosen), shares[:, chosen].mean(axis=0)
            # Half by need, and half evenly, so that a misjudged confusion still gets its trials.
            tilted = (need / need.sum() + 1 / len(need)) / 2
            self.share = np.append(TRUE_SHARE, (1 - TRUE_SHARE) * tilted)
            self.assignment = np.vstack([self.assignment, wrong.assignments(K)])
            theta, self.cost, self.exponent = np.append(0, wrong.tilt), wrong.cost, wrong.exponent
        self.tilt = theta[:, None, None] * (np.eye(K)[self.assignment] - np.eye(K))

    def largest_value(self, ls: Sequence[int]) -> Array:
        """[l]: where confusion m wins, a trial weighs at most exp(−Z·l) / share (Chernoff).

        A confusion that could weigh more than 1 is common, and its trials are seen anyway.
        """
        largest, l = np.zeros(len(ls)), np.asarray(ls)
        for cost, exponent, share in zip(self.cost, self.exponent, self.share[1:], strict=True):
            weight = np.minimum(np.exp(-min(exponent, 1e200) * l) / share, 1)
            largest = np.maximum(largest, cost * weight)
        return largest

    def weight(self, scores: Array, l: int, normaliser: Array) -> Array:
        log_ratio = self.tilt.reshape(len(self.tilt), -1) @ scores.reshape(-1, scores.shape[-1])
        log_ratio += (np.log(self.share) - l * np.log(normaliser))[:, None]
        top = log_ratio.max(axis=0)
        return np.exp(-top) / np.exp(np.maximum(log_ratio - top, -50)).sum(axis=0)


# A walk gives each tilted model's normaliser, and the scores after each step of so many labels.
# Trial t draws its labels from model drawn[t].
Walk = tuple[Array, Iterator[Array]]


def _walk_of_pcssl(
    model: GaussianLine,
    proposal: Proposal,
    drawn: Indices,
    steps: Indices,
    rng: np.random.Generator,
) -> Walk:
    """Tilted, both classes of a swapped pair are drawn halfway between their means."""
    partner, K = proposal.assignment, len(model.priors)
    mass = np.sqrt(model.priors * model.priors[partner])
    mass = np.maximum(mass * np.exp(model.log_bhattacharyya()[np.arange(K), partner]), 1e-300)
    chance = (mass / mass.sum(axis=1, keepdims=True))[drawn]
    means = ((model.means + model.means[partner]) / 2 - model.centre)[drawn].T

    def scores() -> Iterator[Array]:
        count, total = np.zeros((2, K, len(drawn)))
        for step in steps:
            new = rng.multinomial(step, chance).T
            count += new
            total += new * means + np.sqrt(new) * rng.standard_normal(new.shape)
            table = count[:, None] * model.intercepts[:, None]
            table += total[:, None] * model.slopes[:, None]
            # Measured from each class's own component, so that large scores do not cancel.
            yield table - table[np.arange(K), np.arange(K)][:, None]

    return mass.sum(axis=1), scores()


def _walk_of_voting(
    model: GaussianLine,
    proposal: Proposal,
    drawn: Indices,
    steps: Indices,
    rng: np.random.Generator,
) -> Walk:
    K = len(model.priors)
    mass = (model.region_mass(model) * np.exp(proposal.tilt)).reshape(-1, K * K)
    chance = (mass / mass.sum(axis=1, keepdims=True))[drawn]

    def scores() -> Iterator[Array]:
        votes = np.zeros((K, K, len(drawn)), np.int32)
        for step in steps:
            votes += rng.multinomial(step, chance).T.reshape(votes.shape)
            yield votes

    return mass.sum(axis=1), scores()


WALKS = {pcssl.RULE.name: _walk_of_pcssl, voting.RULE.name: _walk_of_voting}


def _weighted_excess(
    model: GaussianLine, rule: Rule, ls: Sequence[int], rng: np.random.Generator, trials: int
) -> Iterator[Array]:
    proposal, cost = Proposal(model, rule, ls), regret(model, model)[..., None]
    drawn = rng.choice(len(proposal.share), size=trials, p=proposal.share)
    normaliser, walk = WALKS[rule.name](model, proposal, drawn, np.diff(ls, prepend=0), rng)
    for l, scores in zip(ls, walk, strict=True):
        if l == 0:
            yield np.full(trials, cost.sum() / len(cost))
        else:
            yield mean_outcome(scores, cost).loss * proposal.weight(scores, l, normaliser)


class Importance(MonteCarlo):
    name = "importance"
    max_classes = exponents.MAX_CYCLED
    sees_rare_failures = True
    least_excess = 1e-150

    def supports(self, part: Part) -> bool:
        """It draws the labels and scores them itself, so it serves the paper's setting alone."""
        if isinstance(part, MixtureSpec):
            return part.components is None
        if isinstance(part, Measurements):
            return part == Measurements(part.ls)
        in_the_paper = (TrueModel(), RANDOM, Annotator(), AVERAGED_TIES)
        return isinstance(part, ClassicRule) or part in in_the_paper

    def block_size(self, scenario: Scenario) -> int:
        return 1000

    def farthest(self, scenario: Scenario, rule: Rule) -> Array | float:
        proposal = Proposal(scenario.mixture, rule, scenario.measurements.ls)
        if not len(proposal.cost):  # nothing is tilted, so the trials are plain
            return Plain().farthest(scenario, rule)
        return proposal.largest_value(scenario.measurements.ls)

    def interval(self, moments: Moments, limits: TrialBounds) -> tuple[Array, Array]:
        low, high = super().interval(moments, limits)
        is_lost = moments.mean < self.least_excess
        return np.where(is_lost, 0, low), np.where(is_lost, high.clip(self.least_excess), high)

    def estimate(self, scenario: Scenario, rng: np.random.Generator, trials: int) -> Estimates:
        """Each rule has labelled sets of its own, tilted toward its own errors."""
        model, rules, curves = scenario.mixture, scenario.computed_rules, []
        assert isinstance(model, GaussianLine)
        for rule, own in zip(rules, rng.spawn(len(rules)), strict=True):
            curves.append(_weighted_excess(model, rule, scenario.measurements.ls, own, trials))
        return Estimates.side_by_side(
            moments_of({r: Outcome(excess[None]) for r, excess in zip(rules, at_l, strict=True)})
            for at_l in zip(*curves, strict=True)
        )


MONTE_CARLO_KINDS: dict[str, MonteCarlo] = {own.name: own for own in (Plain(), Importance())}


def deepest_monte_carlo(scenario: Scenario) -> MonteCarlo:
    """The one that sees the smallest excess risk, among those that support the scenario."""
    return Importance() if Importance().refusal(scenario) is None else Plain()
