"""The swap bound: the excess risk of any rule that favours no class's name, from below.

It is Theorem B of docs/findings/close-bounds.md, whose equation numbers stand beside the code.
"""

from functools import cached_property
from itertools import permutations

import numpy as np
from scipy.special import log_ndtr, logsumexp

from sslmc_cli.arrays import Array
from sslmc_cli.models.base import Mixture
from sslmc_cli.theory import craig
from sslmc_cli.theory.cycle_bound import CLASSES_PER_SKIPPED_NODE, scaled_weights
from sslmc_cli.theory.exponents import MAX_CYCLED
from sslmc_cli.theory.integrals import LOG_ZERO, ROUNDING, finite_log, integrals_of

LEAST_NODE_RATIO = 1e-30  # of a node's scale to the first, so that no term underflows


class SwapBound:
    """The swap bound on one mixture. It holds for any fewer labels, too."""

    def __init__(self, mixture: Mixture) -> None:
        self.integrals = integrals_of(mixture)
        self.K = len(mixture.priors)
        self.upper_nodes = craig.FROM_ABOVE if self.integrals.is_gaussian else craig.CHERNOFF

    def log_excess(self, l: int) -> float:
        """Bound from below the log of any rule's excess risk after l labels (eq. B1)."""
        stakes, log_chance = self.integrals.stakes, self.log_swap_chance(l)
        log_share = -np.logaddexp(0, self._log_third_classes(l) - log_chance)
        log_terms = finite_log(stakes.values) + log_chance[stakes.regions]
        one_swap = log_terms.max(axis=1)
        all_swaps = logsumexp(log_terms + log_share[stakes.regions], axis=1)
        log_bound = float(logsumexp(np.maximum(one_swap, all_swaps)))
        return log_bound - ROUNDING * abs(log_bound) if log_bound > LOG_ZERO / 2 else -np.inf

    def log_swap_chance(self, l: int) -> Array:
        """Bound from below the log of P[j, k], the least error of a test for that swap."""
        integrals = self.integrals
        log_unlabelled = l * finite_log(integrals.other_priors) - np.log(2)
        even_l = l + l % 2
        exponent = -integrals.log_swap_affinity(integrals.log_overlap.low)
        log_tail = log_ndtr(-np.sqrt((2 * even_l + 1) * exponent))
        log_chance = np.maximum(log_unlabelled, log_tail + finite_log(even_l / (even_l + 0.5)) / 2)
        if integrals.is_gaussian:  # eq. B2 is exact for two classes with one prior
            is_exact, log_affinities, place = self._exact_swaps
            log_exact = craig.FROM_BELOW.log_integral(l * log_affinities)[place]
            log_chance[is_exact] = np.maximum(log_chance[is_exact], log_exact)
        return log_chance

    @cached_property
    def _exact_swaps(self) -> tuple[Array, Array, Array]:
        """The pairs with equal priors, log affinities[node, kind], and each such pair's kind."""
        priors, log_overlap = self.integrals.priors, self.integrals.log_overlap.low
        is_exact = priors[:, None] == priors
        kinds = (priors + 1j * log_overlap)[is_exact]  # on a line, many pairs are of one kind
        _, first, place = np.unique(kinds, return_index=True, return_inverse=True)
        log_affinities = [
            self.integrals.log_swap_affinity(s * log_overlap)[is_exact][first]
            for s in craig.FROM_BELOW.s
        ]
        return is_exact, np.array(log_affinities), place

    def _log_third_classes(self, l: int) -> Array:
        """Bound from above the log of Σ_m O[j, k, m], over the cycles of j, k and m (eq. B1)."""
        if self.K == 2:
            return np.full((2, 2), -np.inf)
        if self.K <= MAX_CYCLED:
            log_overlaps = self.upper_nodes.log_integral(l * self._log_triple_affinities)
            log_sums = np.full((self.K, self.K), LOG_ZERO)
            by_pair = log_overlaps.reshape(-1, self.K - 2)
            log_sums[~np.eye(self.K, dtype=bool)] = logsumexp(by_pair, axis=1)
            return np.log(2) + log_sums
        # The sum falls with s. So with many classes one node stands for the next few, too.
        nodes, stride = self.upper_nodes, 1 + self.K // CLASSES_PER_SKIPPED_NODE
        starts = np.arange(0, len(nodes.s), stride)
        log_scales, total = [], np.zeros((self.K, self.K))
        for s, weight in zip(nodes.s[starts], np.add.reduceat(nodes.weights, starts), strict=True):
            drops = self.integrals.move_drops(s * self.integrals.log_overlap.high)
            weights, log_scale = scaled_weights(l * np.log1p(-drops))
            log_scales.append(3 * log_scale)
            ratio = max(np.exp(log_scales[-1] - log_scales[0]), LEAST_NODE_RATIO)
            total += weight * ratio * weights * (weights @ weights)
        return np.log(2) + log_scales[0] + finite_log(total)

    @cached_property
    def _log_triple_affinities(self) -> Array:
        """The log affinities of the cycles j → k → m → j, as [node, (j, k, m)] in that order."""
        triples = np.array(list(permutations(range(self.K), 3)))
        assignments = np.tile(np.arange(self.K), (len(triples), 1))
        np.put_along_axis(assignments, triples, np.roll(triples, -1, axis=1), axis=1)
        log_overlap = self.integrals.log_overlap.high
        return np.array(
            [
                self.integrals.log_cycle_affinity(s * log_overlap, assignments)
                for s in self.upper_nodes.s
            ]
        )
