"""Weighted points that stand for a mixture of Gaussians, by quasi-Monte Carlo.

Points drawn from the components alone miss a rare error or a rare region. Where they do, points
from tilted Gaussians are brought in, and weighted by importance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import ndtri
from scipy.stats.qmc import Sobol

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.general import shares, winners
from sslmc_cli.models.tilting import Gaussian, Tilt, scores, toward_region

REPLICATES = 16  # independent scramblings, whose spread gives the standard error
BUDGET = 2**18  # of one replicate: its points, times the larger of K and the dimension
FEW_HITS = 8  # an event that fewer points hit can be missed, unnoticed by the standard error
MANY_HITS = 300  # an error that more points hit is measured well enough
TILTS_PER_CLASS = 8
COMMON_CHANCE = 0.1  # an error that is likelier than this needs no tilted Gaussian
NEAREST_CLASSES = 3  # how many classes are tilted toward a rare region


class Gaussians(Protocol):
    """A mixture of multivariate Gaussians, as the quadrature sees it."""

    priors: Array

    @property
    def gaussians(self) -> list[Gaussian]: ...

    def log_joint(self, x: Array) -> Array: ...


@dataclass(frozen=True)
class Quadrature:
    """Weighted points (nodes) of the true model, with the learnt model's scores at each."""

    x: Array  # [node, axis]
    replicate: Indices  # [node]
    mass: Array  # [class, node]
    learnt_log_joint: Array  # [component, node]
    unseen: float = 0.0  # the mass of rare errors that were not sampled

    @cached_property
    def share(self) -> Array:
        """Each region's share of each node, [region, node]: 1, or 1/m where m components tie."""
        return shares(self.learnt_log_joint)

    @cached_property
    def summed_masses(self) -> Array:
        """What each replicate adds to the regions' mass, as [replicate, class, region]."""
        parts = (self.replicate == replicate for replicate in range(REPLICATES))
        return np.array(
            [self.mass[:, part] @ shares(self.learnt_log_joint[:, part]).T for part in parts]
        )

    @cached_property
    def region_masses(self) -> Array:
        """The mass[replicate, class, region]. A class has the same total in every replicate."""
        mass = self.summed_masses
        return mass * self.mass.sum(axis=1)[:, None] / mass.sum(axis=2, keepdims=True)

    @property
    def homes(self) -> Indices:
        """Each class's home: the region that holds most of its mass."""
        return self.region_masses.sum(axis=0).argmax(axis=1)

    @property
    def strays(self) -> Array:
        """The mass[replicate, class, region] that lies outside each class's home region."""
        return self.region_masses * (1 - np.eye(len(self.mass))[self.homes])

    @property
    def stderr(self) -> float:
        """A bound on the standard error of any assignment's error, from the replicates' spread."""
        # The home's mass varies as much as the sum of the strays, whose spread rounding keeps.
        strays = self.strays
        masses = np.dstack([strays, strays.sum(axis=2)])
        scale = max(masses.max(), 1e-300)  # the square of a tiny mass would underflow
        spread = scale * (masses / scale).std(axis=0, ddof=1)
        return float(spread.max(axis=1).sum() / np.sqrt(REPLICATES) + self.unseen)


def _sample(
    sources: Sequence[Gaussian], K: int, budget: float, *, same_points: bool = False
) -> tuple[Array, Indices]:
    """Draw equally many Sobol points from each source, the same ones in every run.

    Return the points and each point's replicate. Each source has a stretch of the Sobol sequence to
    itself, unless `same_points` makes them all use one stretch.
    """
    dimension = len(sources[0].mean)
    points_per_source = budget / (len(sources) * max(K, dimension))
    log2_points = int(np.clip(np.log2(points_per_source), 2, 13))
    log2_stretches = 0 if same_points else (len(sources) - 1).bit_length()
    rng = np.random.default_rng(0)
    uniform = [
        Sobol(dimension, rng=rng).random_base2(log2_points + log2_stretches)
        for _ in range(REPLICATES)
    ]
    # Half a step of Sobol's grid is added, since a coordinate of 0 would give an infinite z.
    z = ndtri(np.reshape(uniform, (REPLICATES, -1, 1 << log2_points, dimension)) + 2.0**-31)
    x = np.stack(
        [source.at(z[:, 0 if same_points else i]) for i, source in enumerate(sources)], axis=1
    )
    replicate = np.arange(REPLICATES, dtype=np.uint8).repeat(len(sources) << log2_points)
    return x.reshape(-1, dimension), replicate


def _from_components(true: Gaussians, learnt: Gaussians) -> Quadrature:
    """Build a quadrature from points of the true components alone, with no tilting."""
    x, replicate = _sample(true.gaussians, len(true.priors), BUDGET, same_points=True)
    points_per_class = len(x) // REPLICATES // len(true.priors)  # in one replicate
    weight = np.tile(true.priors.repeat(points_per_class), REPLICATES)
    log_joint = true.log_joint(x)
    # A point counts for every class by its posterior, which is smoother than one hard class.
    mass = np.exp(log_joint)  # a softmax, in place to save memory; the best component scores 0
    mass /= mass.sum(axis=0)
    mass *= weight
    mass = _scaled_to_priors(mass, true.priors)
    return Quadrature(x, replicate, mass, log_joint if learnt is true else learnt.log_joint(x))


def _scaled_to_priors(mass: Array, priors: Array) -> Array:
    """Scale mass[class, node] in place so that each class sums to its prior, and return it."""
    mass *= (priors / mass.sum(axis=1))[:, None]
    return mass


def _importance_weights(true: Gaussians, sources: Sequence[Gaussian], x: Array) -> Array:
    """Return [class, node]: η_c f_c(x) divided by the sum of the sources' densities at x.

    These are the importance weights if each source gave one point.
    """
    log_proposal = np.full(len(x), -np.inf)
    for source in sources:
        log_proposal = np.logaddexp(log_proposal, source.log_density(x))
    log_ratios = [gaussian.log_density(x) - log_proposal for gaussian in true.gaussians]
    return true.priors[:, None] * np.exp(log_ratios)


def _error_chances(true: Gaussians, learnt: Gaussians, homes: Indices) -> Array:
    """Estimate [class, component]: how often the component outscores the class's home region."""
    chances = []
    for source, home in zip(true.gaussians, homes, strict=True):
        score = scores(source, learnt.gaussians, learnt.priors)
        chances.append(Tilt(score - score[home]).probability)
    return np.nan_to_num(chances) * (1 - np.eye(len(homes))[homes])


def _with_rare_errors(quadrature: Quadrature, true: Gaussians, learnt: Gaussians) -> Quadrature:
    """Sample anew, with Gaussians tilted toward the rare errors, if those were poorly measured.

    Otherwise return the quadrature as it is.
    """
    K, homes, stderr = len(true.priors), quadrature.homes, quadrature.stderr
    nodes_per_class = len(quadrature.x) / K
    error = quadrature.strays.sum() / REPLICATES
    max_node_mass = true.priors.max() / nodes_per_class
    is_imprecise = error < MANY_HITS * max_node_mass and stderr > error / 50
    if not is_imprecise and stderr > FEW_HITS * max_node_mass:  # stderr covers any miss
        return quadrature
    chances = _error_chances(true, learnt, homes)
    error_masses = true.priors[:, None] * chances
    if not is_imprecise and error_masses[chances < FEW_HITS / nodes_per_class].sum() <= stderr / 2:
        return quadrature

    error_masses[chances > COMMON_CHANCE] = 0  # the untilted components' points find these
    ranked = np.argsort(-error_masses, axis=None)[: TILTS_PER_CLASS * K]
    sources = list(true.gaussians)
    negligible_mass = 1e-6 * error_masses.max()
    for klass, rival in zip(*np.unravel_index(ranked, error_masses.shape), strict=True):
        if error_masses[klass, rival] > negligible_mass:
            score = scores(sources[klass], learnt.gaussians, learnt.priors)
            sources.append(Tilt(score[rival] - score[homes[klass]]).of(sources[klass]))
            error_masses[klass, rival] = 0
    x, replicate = _sample(sources, K, BUDGET)
    mass = _scaled_to_priors(_importance_weights(true, sources, x), true.priors)
    return Quadrature(x, replicate, mass, learnt.log_joint(x), unseen=error_masses.sum())


def _with_rare_region(
    quadrature: Quadrature, true: Gaussians, learnt: Gaussians, region: int
) -> Quadrature:
    """Replace the nodes of one rarely hit region with points that are tilted toward it.

    The other regions' nodes stay. If the region proves to be empty, nothing changes.
    """
    K, component = len(true.priors), learnt.gaussians[region]
    nearest = np.argsort(-true.log_joint(component.mean[None])[:, 0])[:NEAREST_CLASSES]
    tilted = [
        toward_region(true.gaussians[klass], learnt.gaussians, learnt.priors, region)
        for klass in nearest
    ]
    sources = [component, *(source for source in tilted if source)]
    x, replicate = _sample(sources, K, BUDGET / (4 * K))
    learnt_log_joint = learnt.log_joint(x)
    inside = learnt_log_joint.argmax(axis=0) == region
    mass = _importance_weights(true, sources, x[inside]) * len(sources) / len(x)
    if not mass.any():
        return quadrature
    kept = quadrature.learnt_log_joint.argmax(axis=0) != region
    return Quadrature(
        np.vstack([quadrature.x[kept], x[inside]]),
        np.append(quadrature.replicate[kept], replicate[inside]),
        _scaled_to_priors(np.hstack([quadrature.mass[:, kept], mass]), true.priors),
        np.hstack([quadrature.learnt_log_joint[:, kept], learnt_log_joint[:, inside]]),
        quadrature.unseen,
    )


def quadrature_for(true: Gaussians, learnt: Gaussians) -> Quadrature:
    """Build weighted points of the true model that measure the regions of the learnt one."""
    quadrature = _with_rare_errors(_from_components(true, learnt), true, learnt)
    is_inside = winners(quadrature.learnt_log_joint)
    node_mass = quadrature.mass.sum(axis=0) / is_inside.sum(axis=0)
    by_region = (inside * node_mass for inside in is_inside)  # one at a time, to save memory
    is_rarely_hit = [weights.sum() <= FEW_HITS * weights.max() for weights in by_region]
    for region in np.flatnonzero(is_rarely_hit):
        quadrature = _with_rare_region(quadrature, true, learnt, int(region))
    return quadrature
