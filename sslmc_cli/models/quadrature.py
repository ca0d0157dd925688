"""Weighted points that stand for a mixture of Gaussians, by quasi-Monte Carlo.

Points drawn from the components alone miss a rare error or a rare region. Where they do, points
from tilted Gaussians are brought in, and weighted by importance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import ndtri, softmax
from scipy.stats.qmc import Sobol

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.general import shares
from sslmc_cli.models.tilting import Gaussian, Tilt, scores, toward_region

REPLICATES = 16  # independent scramblings, whose spread gives the standard error
BUDGET = 2**18  # of one replicate: its points, times the larger of K and the dimension
FEW = 8  # an event that fewer points hit can be missed, and then leaves no spread
MANY = 300  # an error that more points hit is measured well enough
TILTS_PER_CLASS = 8


class Gaussians(Protocol):
    priors: Array

    @property
    def gaussians(self) -> list[Gaussian]: ...

    def log_joint(self, x: Array) -> Array: ...


@dataclass(frozen=True)
class Quadrature:
    x: Array  # [node, axis]
    replicate: Indices  # [node]
    mass: Array  # [class, node]
    believed: Array  # [component, node]: the learnt model's log_joint
    unseen: float = 0.0  # the mass of rare errors that were not sampled

    @cached_property
    def share(self) -> Array:
        return shares(self.believed)

    @cached_property
    def region_masses(self) -> Array:
        """[replicate, class, region], each class with the same total in every replicate."""
        parts = (self.replicate == replicate for replicate in range(REPLICATES))
        mass = np.array([self.mass[:, part] @ self.share[:, part].T for part in parts])
        return mass * self.mass.sum(axis=1)[:, None] / mass.sum(axis=2, keepdims=True)

    @property
    def homes(self) -> Indices:
        """[class]: the region that holds most of it."""
        return self.region_masses.sum(axis=0).argmax(axis=1)

    @property
    def strays(self) -> Array:
        """region_masses, without each class's home."""
        return self.region_masses * (1 - np.eye(len(self.mass))[self.homes])

    @property
    def stderr(self) -> float:
        # The home's mass varies as the rest does, whose spread survives rounding.
        strays = self.strays
        masses = np.dstack([strays, strays.sum(axis=2)])
        scale = max(masses.max(), 1e-300)  # the square of a tiny mass would underflow
        spread = scale * (masses / scale).std(axis=0, ddof=1)
        return float(spread.max(axis=1).sum() / np.sqrt(REPLICATES) + self.unseen)


def _sample(
    sources: Sequence[Gaussian], K: int, budget: float, *, alike: bool = False
) -> tuple[Array, Indices]:
    """Equally many points of each source, and their replicates: the same in every run.

    Each source has a stretch of the Sobol sequence to itself, unless they are sampled alike.
    """
    dimension = len(sources[0].mean)
    power = int(np.clip(np.log2(budget / (len(sources) * max(K, dimension))), 2, 13))
    extra = 0 if alike else (len(sources) - 1).bit_length()
    rng = np.random.default_rng(0)
    unit = [Sobol(dimension, rng=rng).random_base2(power + extra) for _ in range(REPLICATES)]
    z = ndtri(np.reshape(unit, (REPLICATES, -1, 1 << power, dimension)) + 2.0**-31)
    x = np.stack([source.at(z[:, 0 if alike else i]) for i, source in enumerate(sources)], axis=1)
    return x.reshape(-1, dimension), np.arange(REPLICATES).repeat(len(sources) << power)


def _from_components(true: Gaussians, learnt: Gaussians) -> Quadrature:
    x, replicate = _sample(true.gaussians, len(true.priors), BUDGET, alike=True)
    weight = np.tile(true.priors.repeat(len(x) // REPLICATES // len(true.priors)), REPLICATES)
    log_joint = true.log_joint(x)
    # A point counts for every class by its posterior, which is smoother than its own class.
    mass = _scaled(weight * softmax(log_joint, axis=0), true.priors)
    return Quadrature(x, replicate, mass, log_joint if learnt is true else learnt.log_joint(x))


def _scaled(mass: Array, priors: Array) -> Array:
    return mass * (priors / mass.sum(axis=1))[:, None]


def _weighed(true: Gaussians, sources: Sequence[Gaussian], x: Array) -> Array:
    """[class, node]: η_c f_c over the summed densities of the sources, for one point of each."""
    drawn = np.full(len(x), -np.inf)
    for source in sources:
        drawn = np.logaddexp(drawn, source.log_density(x))
    return true.priors[:, None] * np.exp([g.log_density(x) - drawn for g in true.gaussians])


def _error_chances(true: Gaussians, learnt: Gaussians, homes: Indices) -> Array:
    """[class, component]: about how often that component outscores the class's home."""
    chances = []
    for source, home in zip(true.gaussians, homes, strict=True):
        score = scores(source, learnt.gaussians, learnt.priors)
        chances.append(Tilt(score - score[home]).probability)
    return np.nan_to_num(chances) * (1 - np.eye(len(homes))[homes])


def _with_rare_errors(quadrature: Quadrature, true: Gaussians, learnt: Gaussians) -> Quadrature:
    K, homes, stderr = len(true.priors), quadrature.homes, quadrature.stderr
    per_class = len(quadrature.x) / K
    error, heaviest = quadrature.strays.sum() / REPLICATES, true.priors.max() / per_class
    is_vague = error < MANY * heaviest and stderr > error / 50
    if not is_vague and stderr > FEW * heaviest:  # whatever was missed is lost in stderr
        return quadrature
    chances = _error_chances(true, learnt, homes)
    masses = true.priors[:, None] * chances
    if not is_vague and masses[chances < FEW / per_class].sum() <= stderr / 2:
        return quadrature

    masses[chances > 0.1] = 0  # the components' own points find these
    ranked = np.argsort(-masses, axis=None)[: TILTS_PER_CLASS * K]
    sources, least = list(true.gaussians), 1e-6 * masses.max()
    for klass, rival in zip(*np.unravel_index(ranked, masses.shape), strict=True):
        if masses[klass, rival] > least:
            score = scores(sources[klass], learnt.gaussians, learnt.priors)
            sources.append(Tilt(score[rival] - score[homes[klass]]).of(sources[klass]))
            masses[klass, rival] = 0
    x, replicate = _sample(sources, K, BUDGET)
    mass = _scaled(_weighed(true, sources, x), true.priors)
    return Quadrature(x, replicate, mass, learnt.log_joint(x), unseen=masses.sum())


def _with_rare_region(
    quadrature: Quadrature, true: Gaussians, learnt: Gaussians, region: int
) -> Quadrature:
    """The region's nodes are replaced, unless it proves to be empty. All others stay."""
    K, own = len(true.priors), learnt.gaussians[region]
    nearest = np.argsort(-true.log_joint(own.mean[None])[:, 0])[:3]
    tilted = [
        toward_region(true.gaussians[c], learnt.gaussians, learnt.priors, region) for c in nearest
    ]
    sources = [own, *(source for source in tilted if source)]
    x, replicate = _sample(sources, K, BUDGET / (4 * K))
    believed = learnt.log_joint(x)
    inside = believed.argmax(axis=0) == region
    mass = _weighed(true, sources, x[inside]) * len(sources) / len(x)
    if not mass.any():
        return quadrature
    kept = quadrature.believed.argmax(axis=0) != region
    return Quadrature(
        np.vstack([quadrature.x[kept], x[inside]]),
        np.append(quadrature.replicate[kept], replicate[inside]),
        _scaled(np.hstack([quadrature.mass[:, kept], mass]), true.priors),
        np.hstack([quadrature.believed[:, kept], believed[:, inside]]),
        quadrature.unseen,
    )


def quadrature_for(true: Gaussians, learnt: Gaussians) -> Quadrature:
    """Nodes of the true model that measure the regions of the learnt one."""
    quadrature = _with_rare_errors(_from_components(true, learnt), true, learnt)
    weights = quadrature.share * quadrature.mass.sum(axis=0)
    for region in np.flatnonzero(weights.sum(axis=1) <= FEW * weights.max(axis=1)):
        quadrature = _with_rare_region(quadrature, true, learnt, int(region))
    return quadrature
