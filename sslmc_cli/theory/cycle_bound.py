"""The cycle bound: the excess risk of PC_SSL or Voting, from above.

    excess ≤ Σ over cycles c of regret(c) · P(c outscores the true assignment)

It is Theorem A of docs/findings/close-bounds.md, whose equation numbers stand beside the code.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.base import Mixture
from sslmc_cli.theory import craig
from sslmc_cli.theory.exponents import MAX_CYCLED, cycles
from sslmc_cli.theory.integrals import LOG_ZERO, ROUNDING, finite_log, integrals_of, log_one_minus

# Weights are raised to these floors, since arithmetic on the verge of underflow is slow.
LOG_LEAST_RATIO = -200  # of a weight to the largest
LOG_LEAST_SCALE = -40  # of the largest weight, for the moves after the third
CLASSES_PER_SKIPPED_NODE = 200
VOTING_TILTS = np.geomspace(1e-5, 40, 400)


def scaled_weights(log_weights: Array) -> tuple[Array, float]:
    """Return the weights [i, j] of the moves divided by the largest, and the log of the largest."""
    is_move = ~np.eye(len(log_weights), dtype=bool)
    log_scale = float(log_weights[is_move].max())
    return np.exp((log_weights - log_scale).clip(LOG_LEAST_RATIO, 0)) * is_move, log_scale


def log_long_walks(regret: Array, log_weights: Array) -> float:
    """Return the log of Σ regret · Π weights over closed walks of three moves or more (eq. A5).

    The result is inf if that sum diverges.
    """
    weights, log_scale = scaled_weights(log_weights)
    if log_scale > -LOG_LEAST_SCALE:
        return np.inf
    step = np.eye(len(weights)) - np.exp(max(log_scale, LOG_LEAST_SCALE)) * weights
    try:
        ways_back = np.linalg.solve(step, np.c_[weights @ weights, np.ones(len(weights))])
    except np.linalg.LinAlgError:
        return np.inf
    # The spectral radius of W is under 1 just if (I − W)x = 1 has a positive solution.
    if not ways_back[:, -1].min() > 0:
        return np.inf
    return 3 * log_scale + float(finite_log((regret * weights * ways_back[:, :-1].T).sum()))


class CycleBound(ABC):
    """The cycle bound of one rule on one mixture. Its value at l holds for more labels, too."""

    def __init__(self, mixture: Mixture) -> None:
        self.integrals = integrals_of(mixture)
        self.K = len(mixture.priors)

    def log_excess(self, l: int) -> float:
        """Return the log of a bound from above on the rule's excess risk after l labels."""
        log_sum = self._log_listed_sum(l) if self.K <= MAX_CYCLED else self._log_walk_sum(l)
        if log_sum < LOG_ZERO / 2:
            return -np.inf
        log_bound = min(log_sum, float(finite_log(self.integrals.largest_excess)))
        return log_bound + ROUNDING * abs(log_bound)

    @abstractmethod
    def _log_listed_sum(self, l: int) -> float:
        """Return the log of the sum over all cycles, one by one."""

    @abstractmethod
    def _log_walk_sum(self, l: int) -> float:
        """Return the log of the sum over the swaps, and over closed walks for the longer cycles."""

    @cached_property
    def _log_cycle_regrets(self) -> Array:
        return finite_log(self.integrals.regret[np.arange(self.K), cycles(self.K)].sum(axis=1))

    @cached_property
    def _pairs(self) -> tuple[Indices, ...]:
        return np.triu_indices(self.K, 1)

    @cached_property
    def _log_swap_regrets(self) -> Array:
        return finite_log((self.integrals.regret + self.integrals.regret.T)[self._pairs])


class PCSSLBound(CycleBound):
    """The cycle bound of PC_SSL (eq. A2)."""

    def __init__(self, mixture: Mixture) -> None:
        super().__init__(mixture)
        self.nodes = craig.FROM_ABOVE if self.integrals.is_gaussian else craig.CHERNOFF
        is_symmetric = self.integrals.is_gaussian and np.ptp(mixture.priors) == 0
        self.log_long_factor = 0.0 if is_symmetric else np.log(2)  # κ of a cycle that is no swap

    @cached_property
    def _log_affinities(self) -> Array:
        """What one label multiplies each cycle's chance by, in logs, as [node, cycle]."""
        log_overlap, assignments = self.integrals.log_overlap.high, cycles(self.K)
        return np.array(
            [self.integrals.log_cycle_affinity(s * log_overlap, assignments) for s in self.nodes.s]
        )

    @cached_property
    def _log_cycle_factors(self) -> Array:
        is_long = (cycles(self.K) != np.arange(self.K)).sum(axis=1) > 2
        return self._log_cycle_regrets + np.where(is_long, self.log_long_factor, 0)

    def _log_listed_sum(self, l: int) -> float:
        log_terms = self._log_cycle_factors + l * self._log_affinities
        return float(self.nodes.log_integral(logsumexp(log_terms, axis=1)))

    def _log_walk_sum(self, l: int) -> float:
        integrals, log_overlap = self.integrals, self.integrals.log_overlap.high

        def log_sum_at(s: float) -> float:
            log_weights = l * np.log1p(-integrals.move_drops(s * log_overlap))
            log_walks = self.log_long_factor + log_long_walks(integrals.regret, log_weights)
            log_affinities = integrals.log_swap_affinity(s * log_overlap)[self._pairs]
            return np.logaddexp(logsumexp(self._log_swap_regrets + l * log_affinities), log_walks)

        # With many classes the sum is computed at a few nodes. Its log is convex in s, so the
        # chords between them bound it at the others.
        s = self.nodes.s
        computed_s = np.unique(np.r_[s[:: 1 + self.K // CLASSES_PER_SKIPPED_NODE], s[-1]])
        log_sums = []
        for node in computed_s:
            log_sums.append(log_sum_at(node))
            if log_sums[-1] == np.inf:
                return np.inf
        return float(self.nodes.log_integral(np.interp(s, computed_s, log_sums)))


class LostVotes:
    """The chance that votes for a cycle outnumber those against it, with half the ties (eq. A3).

    against and in_favour are arrays of the chances that one label votes so.
    """

    def __init__(self, against: Array, in_favour: Array) -> None:
        # Widened by their errors, the chances may be in the wrong order or add up to over 1.
        # The true chance of losing is at most ½, which is what equal chances give.
        in_favour = np.minimum(in_favour, 0.5)
        against = np.maximum(np.minimum(against, 1 - in_favour), in_favour)
        # On a line most cycles share their chances with others.
        chances, self.place = np.unique(against + 1j * in_favour, return_inverse=True)
        against, in_favour = chances.real, chances.imag
        voting, s = against + in_favour, craig.FROM_ABOVE.s[:, None]
        neutral = np.maximum(1 - voting, 0)
        log_lead = finite_log(against - in_favour)
        log_gamma = 2 * log_lead - finite_log(4 * against) - finite_log(in_favour)
        log_gamma = np.where(against > in_favour, log_gamma, LOG_ZERO)
        log_y = -np.logaddexp(0, log_gamma + np.log(s)) / 2  # [node, cycle]
        log_votes = finite_log(voting) + log_y
        neutral = np.broadcast_to(neutral, log_y.shape)
        self.log_base = log_one_minus(-voting * np.expm1(log_y), neutral, log_votes)
        self.y = np.exp(log_y)
        # The second term of eq. A3 is the first, times (1 − y)/(1 + y) · ratio^l.
        self.ratio = -np.tanh((log_votes - finite_log(neutral)) / 2)

    def log_chance(self, l: int) -> Array:
        """Return the log of each cycle's chance after l labels."""
        power = self.ratio**l
        # Where the power is near −1 the sum is small, so its rounding error is added.
        factor = (1 + power + self.y * (1 - power)) / 2 + l * np.finfo(float).eps
        return craig.FROM_ABOVE.log_integral(l * self.log_base + np.log(factor))[self.place]


class VotingBound(CycleBound):
    """The cycle bound of Voting."""

    @cached_property
    def _cycle_votes(self) -> LostVotes:
        mass, classes, assignments = self.integrals.mass, np.arange(self.K), cycles(self.K)
        is_moved = assignments != classes
        in_favour = (mass.high[classes, assignments] * is_moved).sum(axis=1)
        return LostVotes(is_moved @ np.diag(mass.low), in_favour)

    @cached_property
    def _swap_votes(self) -> LostVotes:
        mass, (i, j) = self.integrals.mass, self._pairs
        return LostVotes(mass.low[i, i] + mass.low[j, j], mass.high[i, j] + mass.high[j, i])

    @cached_property
    def _move_drops(self) -> Array:
        """The exponent of each move's weight (eq. A4), at the tilt that makes the least largest."""
        against = np.diag(self.integrals.mass.low)
        in_favour = self.integrals.mass.high * (1 - np.eye(self.K))

        def drops(tilt: Array, in_favour: Array) -> Array:
            return -against * np.expm1(-tilt) - in_favour * np.expm1(tilt)

        least_drops = drops(VOTING_TILTS[:, None], in_favour.max(axis=0))[:, against > 0]
        return drops(VOTING_TILTS[least_drops.min(axis=1).argmax()], in_favour)

    def _log_listed_sum(self, l: int) -> float:
        return float(logsumexp(self._log_cycle_regrets + self._cycle_votes.log_chance(l)))

    def _log_walk_sum(self, l: int) -> float:
        log_walks = log_long_walks(self.integrals.regret, -l * self._move_drops)
        if log_walks == np.inf:
            return np.inf
        log_swaps = logsumexp(self._log_swap_regrets + self._swap_votes.log_chance(l))
        return float(np.logaddexp(log_swaps, log_walks))
