"""`sampling: informative`: the candidate that tells most about the match, H(P q) − H(q).

q_j is the chance of a label under component j, and P the posterior of the pairs. Once a match is
nearly sure the two entropies agree in most digits, so they are not subtracted. With the classes
in the order of their components, P is near the identity and the change d = P q − q is small:

    H(q + d) − H(q) = −Σ d log q − Σ q (u log u − u + 1),  with u = 1 + d/q.

Each term is small when d is, and so single precision is always enough.
"""

from dataclasses import dataclass

import numpy as np

from sslmc_cli.arrays import Array, Indices, slices
from sslmc_cli.choosers.base import AmongCandidates, CandidatesState, ChooserState
from sslmc_cli.rules.base import Batch, BlockContext
from sslmc_cli.rules.noise_aware import POSTERIOR_NEEDS, MatchPosterior
from sslmc_cli.solvers.posterior import with_label_noise

TILE_VALUES = 1 << 15  # components × candidates × trials in one pass, so that it stays in the cache
LEAST_RATIO = 1e-6  # u stays above 0, whatever the rounding
NEGLIGIBLE = 1e-18  # a chance; the product of two is still a normal number in single precision
ROUNDING = 1e-5  # the relative error of the information, in single precision
CANDIDATE_VALUES = 1 << 18  # the most values of candidates that are scored at once


def most_informative(pairs: Array, log_joint: Array, noise: float) -> Indices:
    """Return the index of each trial's candidate whose label would tell most about the match.

    pairs[class, component, trial] is the posterior probability of each pair. log_joint[component,
    candidate, trial] must be finite. noise is the chance of a wrong label.
    """
    K, candidates, trials = log_joint.shape
    change, chosen = _change(pairs), np.empty(trials, np.intp)
    for part in slices(trials, K * candidates, TILE_VALUES):
        chance, log_chance = _chances(log_joint[..., part].swapaxes(1, 2), noise)
        information = _information(change[part], chance, log_chance)
        highest = information.max(axis=1)
        largest_change = np.abs(change[part]).max(axis=(1, 2))
        rounding = ROUNDING * (np.abs(highest) + largest_change / 10)
        # The candidates are in a random order, so the first of equally good points is any of them.
        chosen[part] = (information >= (highest - rounding)[:, None]).argmax(axis=1)
    return chosen


def _change(pairs: Array) -> Array:
    """Return the posterior pairs[class, component, trial] minus the identity matrix, P − I.

    The result is [trial, class, component], with the classes sorted by their likeliest components.
    """
    order = pairs.argmax(axis=1).argsort(axis=0, kind="stable")
    change = np.take_along_axis(pairs, order[:, None], axis=0)
    diagonal = np.diag_indices(len(pairs))
    change[change < NEGLIGIBLE] = change[diagonal] = 0
    # Subtracting 1 would lose the digits that matter.
    change[diagonal] = -change.sum(axis=0).clip(max=1 - LEAST_RATIO)
    return change.transpose(2, 0, 1).astype(np.float32, order="C")


def _chances(log_joint: Array, noise: float) -> tuple[Array, Array]:
    """Return q and log q: the chance that a candidate gets the label of each component's class.

    Both are [component, trial, candidate], like log_joint. noise is the chance of a wrong label.
    """
    relative = log_joint.copy(order="C")
    relative -= relative.max(axis=0)
    least = np.full(relative.shape[1:], np.log(NEGLIGIBLE), relative.dtype)  # a scalar is slower
    log_chance = np.maximum(relative, least, out=relative).astype(np.float32, copy=False)
    chance = np.exp(log_chance)
    total = chance.sum(axis=0)
    chance /= total
    if noise:
        chance = with_label_noise(chance, noise, len(chance))
        return chance, np.log(chance)
    log_chance -= np.log(total)
    return chance, log_chance


def _information(change: Array, chance: Array, log_chance: Array) -> Array:
    """Return the information H(P q) − H(q) in each label, as [trial, candidate] in nats.

    change is P − I, chance is q, and log_chance is log q. The module's docstring has the formula.
    """
    # In place, for speed: shift is d, ratio is u, and divergence is q (u log u − u + 1).
    shift = np.empty_like(chance)
    np.matmul(change, chance.swapaxes(0, 1), out=shift.swapaxes(0, 1))
    ratio = shift / chance
    ratio += 1
    divergence = np.log(ratio)
    divergence *= ratio
    ratio -= 1
    divergence -= ratio
    divergence *= chance
    shift *= log_chance
    shift += divergence
    return -shift.sum(axis=0)


class _InformativeState(CandidatesState):
    """The posterior of the match in each trial, from which candidates are scored."""

    def __init__(self, block: BlockContext, rng: np.random.Generator, candidates: int) -> None:
        super().__init__(block, rng, candidates)
        self._posterior = MatchPosterior(block)

    def groups(self, trials: Indices) -> list[Indices]:
        values_per_point = max((self.stage1.K, *self.stage1.true.point_shape))
        parts = slices(len(trials), self.candidates * values_per_point, CANDIDATE_VALUES)
        return [trials[part] for part in parts]

    def pick(self, points: Array, trials: Indices) -> Indices:
        log_joint = self.stage1.matching.for_trials(trials).log_joint(points)
        return most_informative(self._posterior.of(trials).pairs, log_joint, self.block.noise)

    def observe(self, batch: Batch, trials: Indices) -> None:
        self._posterior.add(batch, trials)


@dataclass(frozen=True)
class Informative(AmongCandidates):
    """A chooser that picks the candidate whose label would tell most about the match.

    It trusts the learnt model. If that model is wrong, it picks the points that mislead most.
    """

    needs = POSTERIOR_NEEDS

    def start(self, block: BlockContext, rng: np.random.Generator) -> ChooserState:
        return _InformativeState(block, rng, self.candidates)


INFORMATIVE = Informative("informative")
