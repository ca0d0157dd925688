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
from sslmc_cli.engines.curves import paired_moments
from sslmc_cli.engines.moments import Moments
from sslmc_cli.mixtures.base import regret
from sslmc_cli.mixtures.gaussian_line import GaussianLine
from sslmc_cli.mixtures.spec import Spec, build
from sslmc_cli.rules.averaging import mean_regret
from sslmc_cli.theory.exponents import Confusions, confusions

BLOCK_SIZE = 1000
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


def _pcssl_walk(
    model: GaussianLine,
    proposal: Proposal,
    drawn: Indices,
    steps: Indices,
    rng: np.random.Generator,
) -> tuple[Array, Iterator[Array]]:
    """Tilted, both classes of a swapped pair are drawn halfway between their means."""
    partner, K = proposal.assignment, len(model.priors)
    mass = np.sqrt(model.priors * model.priors[partner])
    mass = np.maximum(mass * model.bhattacharyya()[np.arange(K), partner], 1e-300)
    chance = (mass / mass.sum(axis=1, keepdims=True))[drawn]
    means = ((model.means + model.means[partner]) / 2 - model.centre)[drawn].T

    def scores() -> Iterator[Array]:
        count, total = np.zeros((2, K, len(drawn)))
        for step in steps:
            new = rng.multinomial(step, chance).T
            count += new
            total += new * means + np.sqrt(new) * rng.standard_normal(new.shape)
            table = (
                count[:, None] * model.intercepts[:, None] + total[:, None] * model.slopes[:, None]
            )
            # Measured from each class's own component, so that large scores do not cancel.
            yield table - table[np.arange(K), np.arange(K)][:, None]

    return mass.sum(axis=1), scores()


def _voting_walk(
    model: GaussianLine,
    proposal: Proposal,
    drawn: Indices,
    steps: Indices,
    rng: np.random.Generator,
) -> tuple[Array, Iterator[Array]]:
    K = len(model.priors)
    mass = (model.region_mass(model) * np.exp(proposal.tilt)).reshape(-1, K * K)
    chance = (mass / mass.sum(axis=1, keepdims=True))[drawn]

    def scores() -> Iterator[Array]:
        votes = np.zeros((K, K, len(drawn)), np.int32)
        for step in steps:
            votes += rng.multinomial(step, chance).T.reshape(votes.shape)
            yield votes

    return mass.sum(axis=1), scores()


WALKS = {"pcssl": _pcssl_walk, "voting": _voting_walk}


def _weighted_excess(
    model: GaussianLine, method: str, ls: Sequence[int], rng: np.random.Generator, trials: int
) -> Iterator[Array]:
    proposal = Proposal(confusions(method, model).least(MOST_TILTS), len(model.priors))
    drawn = rng.choice(len(proposal.share), size=trials, p=proposal.share)
    normaliser, walk = WALKS[method](model, proposal, drawn, np.diff(ls, prepend=0), rng)
    cost = regret(model, model)
    for l, scores in zip(ls, walk, strict=True):
        if l == 0:
            yield np.full(trials, cost.sum() / len(cost))
        else:
            yield mean_regret(scores, cost) * proposal.weight(scores, l, normaliser)


def tail_curves(
    spec: Spec, methods: Sequence[str], ls: Sequence[int], rng: np.random.Generator, trials: int
) -> Moments:
    """As error_curves, but each rule has labelled sets of its own, tilted toward its own errors."""
    model = build(spec)
    assert isinstance(model, GaussianLine)
    streams = dict(zip(WALKS, rng.spawn(len(WALKS)), strict=True))
    curves = [_weighted_excess(model, method, ls, streams[method], trials) for method in methods]
    return Moments.side_by_side(
        paired_moments({method: excess[None] for method, excess in zip(methods, at_l, strict=True)})
        for at_l in zip(*curves, strict=True)
    )
