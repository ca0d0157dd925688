"""The excess risk far into its tail, by importance sampling, for the paper's Gaussians.

A trial draws its labels from the true model, or from one tilted until a wrong assignment is as
good as the right one. Its weight is the true likelihood over that of the whole mixture of models,
which is bounded because the true model is among them. Both likelihoods depend on the scores
alone, so a trial jumps from one reported l to the next at a cost that does not grow with l.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import softmax

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.choosers.base import RANDOM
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

MOST_TILTS = 100  # tilted models in a proposal
TRUE_SHARE = 0.1  # of the trials, which draw their labels from the true model
SAMPLED_LS = 32  # about this many l, on each of two scales, decide which confusions matter


def _shares_of_excess(confusions: Confusions, ls: Sequence[int]) -> Array:
    """Return each wrong assignment's share of the excess risk, as [sampled l, confusion].

    The l are sampled from ls, both on a log scale and evenly.
    """
    places = np.unique(np.geomspace(1, len(ls), SAMPLED_LS).round().astype(int)) - 1
    sampled_ls = {*(ls[place] for place in places), *ls[:: 1 + len(ls) // SAMPLED_LS]}
    return softmax([confusions.log_terms(l) for l in sorted(sampled_ls)], axis=1)


class Proposal:
    """The mixture of models from which importance sampling draws the labels.

    Model 0 is the true one. Model m multiplies its density by exp(tilt[m] · scores), which makes
    one confusion (a wrong assignment) common. share[m] is the chance that a trial uses model m.
    """

    def __init__(self, model: Mixture, rule: Rule, ls: Sequence[int]) -> None:
        K, confusions = len(model.priors), rule.confusions(model)
        self.assignment, theta, self.share = np.arange(K)[None], np.zeros(1), np.ones(1)
        self.cost = self.exponent = np.empty(0)
        if confusions and len(confusions.cost):
            shares = _shares_of_excess(confusions, ls)
            chosen = np.argsort(-shares.max(axis=0), kind="stable")[:MOST_TILTS]
            confusions = confusions.only(chosen)
            mean_share = shares[:, chosen].mean(axis=0)
            # Half by share of the excess, and half evenly, so that a misjudged one gets trials too.
            tilted_share = (mean_share / mean_share.sum() + 1 / len(mean_share)) / 2
            self.share = np.append(TRUE_SHARE, (1 - TRUE_SHARE) * tilted_share)
            self.assignment = np.vstack([self.assignment, confusions.assignments(K)])
            theta = np.append(0, confusions.tilt)
            self.cost, self.exponent = confusions.cost, confusions.exponent
        self.tilt = theta[:, None, None] * (np.eye(K)[self.assignment] - np.eye(K))

    def largest_value(self, ls: Sequence[int]) -> Array:
        """Bound one trial's weighted excess risk, at each number of labels.

        Where confusion m wins, a trial weighs at most exp(−Z·l) / share (Chernoff). A confusion
        that could weigh more than 1 is common, and its trials are seen anyway.
        """
        largest, l = np.zeros(len(ls)), np.asarray(ls)
        for cost, exponent, share in zip(self.cost, self.exponent, self.share[1:], strict=True):
            weight = np.minimum(np.exp(-min(exponent, 1e200) * l) / share, 1)
            largest = np.maximum(largest, cost * weight)
        return largest

    def weight(self, scores: Array, l: int, normaliser: Array) -> Array:
        """Return each trial's importance weight: its true likelihood over the proposal's.

        scores is [class, component, trial] after l labels. normaliser has one value for each model.
        """
        log_ratio = self.tilt.reshape(len(self.tilt), -1) @ scores.reshape(-1, scores.shape[-1])
        log_ratio += (np.log(self.share) - l * np.log(normaliser))[:, None]
        peak = log_ratio.max(axis=0)
        return np.exp(-peak) / np.exp(np.maximum(log_ratio - peak, -50)).sum(axis=0)


# A walk gives each tilted model's normaliser, and the scores after each step of so many labels.
# Trial t draws its labels from model drawn[t].
Walk = tuple[Array, Iterator[Array]]


def _pcssl_walk(
    model: GaussianLine,
    proposal: Proposal,
    drawn: Indices,
    steps: Indices,
    rng: np.random.Generator,
) -> Walk:
    """Return the tilted models' normalisers, and PC_SSL's scores after each step of labels.

    Trial t draws from model drawn[t]. In a tilted model, both classes of a swapped pair are drawn
    halfway between their means. The scores are [class, component, trial].
    """
    partner, K = proposal.assignment, len(model.priors)
    mass = np.sqrt(model.priors * model.priors[partner])
    mass = np.maximum(mass * np.exp(model.log_bhattacharyya()[np.arange(K), partner]), 1e-300)
    chance = (mass / mass.sum(axis=1, keepdims=True))[drawn]
    means = ((model.means + model.means[partner]) / 2 - model.centre)[drawn].T

    def scores() -> Iterator[Array]:
        """Draw each step's count and sum of points for each class, and yield the scores so far."""
        counts, sums = np.zeros((2, K, len(drawn)))
        for step in steps:
            new_counts = rng.multinomial(step, chance).T
            counts += new_counts
            sums += new_counts * means + np.sqrt(new_counts) * rng.standard_normal(new_counts.shape)
            table = counts[:, None] * model.intercepts[:, None]
            table += sums[:, None] * model.slopes[:, None]
            # Measured from each class's own component, so that large scores do not cancel.
            yield table - table[np.arange(K), np.arange(K)][:, None]

    return mass.sum(axis=1), scores()


def _voting_walk(
    model: GaussianLine,
    proposal: Proposal,
    drawn: Indices,
    steps: Indices,
    rng: np.random.Generator,
) -> Walk:
    """Return the tilted models' normalisers, and Voting's votes after each step of labels.

    Trial t draws from model drawn[t]. The votes are [class, region, trial].
    """
    K = len(model.priors)
    mass = (model.region_mass(model) * np.exp(proposal.tilt)).reshape(-1, K * K)
    chance = (mass / mass.sum(axis=1, keepdims=True))[drawn]

    def scores() -> Iterator[Array]:
        """Draw each step's votes, and yield the total so far, as [class, region, trial]."""
        votes = np.zeros((K, K, len(drawn)), np.int32)
        for step in steps:
            votes += rng.multinomial(step, chance).T.reshape(votes.shape)
            yield votes

    return mass.sum(axis=1), scores()


WALKS = {pcssl.RULE.name: _pcssl_walk, voting.RULE.name: _voting_walk}


def _weighted_excess(
    model: GaussianLine, rule: Rule, ls: Sequence[int], rng: np.random.Generator, trials: int
) -> Iterator[Array]:
    """Yield, for each l, every trial's excess risk times its importance weight."""
    proposal, cost = Proposal(model, rule, ls), regret(model, model)[..., None]
    drawn = rng.choice(len(proposal.share), size=trials, p=proposal.share)
    normaliser, walk = WALKS[rule.name](model, proposal, drawn, np.diff(ls, prepend=0), rng)
    for l, scores in zip(ls, walk, strict=True):
        if l == 0:
            yield np.full(trials, cost.sum() / len(cost))
        else:
            yield mean_outcome(scores, cost).loss * proposal.weight(scores, l, normaliser)


class Importance(MonteCarlo):
    """Importance sampling: the labels are drawn so that rare failures are common, and weighted."""

    name = "importance"
    max_classes = exponents.MAX_CYCLED
    sees_rare_failures = True
    least_excess = 1e-150

    def supports(self, part: Part) -> bool:
        """Accept only the paper's setting, since this draws and scores the labels itself."""
        if isinstance(part, MixtureSpec):
            return part.components is None
        if isinstance(part, Measurements):
            return part == Measurements(part.ls, reference=part.reference)
        in_the_paper = (TrueModel(), RANDOM, Annotator(), AVERAGED_TIES)
        return isinstance(part, ClassicRule) or part in in_the_paper

    def block_size(self, scenario: Scenario) -> int:
        return 1000

    def farthest(self, scenario: Scenario, rule: Rule) -> Array | float:
        """Bound how far a trial that was not seen could lie from the mean, at each l."""
        proposal = Proposal(scenario.mixture, rule, scenario.measurements.ls)
        if not len(proposal.cost):  # nothing is tilted, so the trials are plain
            return Plain().farthest(scenario, rule)
        return proposal.largest_value(scenario.measurements.ls)

    def interval(self, moments: Moments, limits: TrialBounds) -> tuple[Array, Array]:
        """Return the mean's 95% interval, widened to reach 0 where its spread underflows."""
        low, high = super().interval(moments, limits)
        underflows = moments.mean < self.least_excess
        return np.where(underflows, 0, low), np.where(
            underflows, high.clip(self.least_excess), high
        )

    def estimate(self, scenario: Scenario, rng: np.random.Generator, trials: int) -> Estimates:
        """Estimate each rule's excess risk at each l, from labels tilted toward its errors."""
        model, rules, curves = scenario.mixture, scenario.computed_rules, []
        assert isinstance(model, GaussianLine)
        ls, reference = scenario.measurements.ls, scenario.measurements.reference
        # A rule keeps its stream, whichever is the reference.
        rng_by_rule = dict(zip(WALKS, rng.spawn(len(WALKS)), strict=True))
        for rule in rules:
            curves.append(_weighted_excess(model, rule, ls, rng_by_rule[rule.name], trials))
        return Estimates.side_by_side(
            moments_of(
                {rule: Outcome(loss[None]) for rule, loss in zip(rules, at_l, strict=True)},
                reference,
            )
            for at_l in zip(*curves, strict=True)
        )


MONTE_CARLO_KINDS: dict[str, MonteCarlo] = {kind.name: kind for kind in (Plain(), Importance())}


def deepest_monte_carlo(scenario: Scenario) -> MonteCarlo:
    """Return importance sampling if it supports the scenario, and otherwise plain Monte Carlo."""
    return Importance() if Importance().refusal(scenario) is None else Plain()
