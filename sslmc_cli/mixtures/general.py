"""Mixtures of any distributions. A subclass says how to cut its sample space into cells."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.mixtures.base import TIE_TOLERANCE, Cells, draw_classes

# What a label scores under a component that cannot produce it. The assignment with the fewest
# impossible labels wins, and the possible labels decide among those.
IMPOSSIBLE = -1e6


def relative_to_best(log_values: Array) -> Array:
    """[component, ...] made finite. Where every density is zero, all components tie."""
    finite = np.nan_to_num(log_values, nan=-1e300, neginf=-1e300, posinf=1e300)
    return np.maximum(finite - finite.max(axis=0), IMPOSSIBLE)


def winners(log_joint: Array) -> Array:
    return log_joint >= -TIE_TOLERANCE


def shares(log_joint: Array) -> Array:
    best = winners(log_joint)
    return best / best.sum(axis=0)


class GeneralMixture(ABC):
    can_tie = True
    point_shape: tuple[int, ...] = ()

    def __init__(self, distributions: Sequence[Any], priors: Array) -> None:
        self.distributions, self.priors = distributions, priors
        self._last_cells: tuple[Self, Cells] | None = None

    @abstractmethod
    def log_density(self, x: Array) -> Array:
        """[component, ...]: log f_j(x), which may be infinite."""

    @abstractmethod
    def _cut(self, learnt: Self) -> Cells: ...

    def cells(self, learnt: Self) -> Cells:
        if self._last_cells is None or self._last_cells[0] is not learnt:
            with np.errstate(all="ignore"):
                self._last_cells = learnt, self._cut(learnt)
        return self._last_cells[1]

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> tuple[Indices, Array]:
        classes = draw_classes(self.priors, rng, shape)
        x = np.empty(shape + self.point_shape)
        for klass, distribution in enumerate(self.distributions):
            chosen = classes == klass
            if count := int(chosen.sum()):
                with np.errstate(over="ignore"):
                    points = distribution.rvs(size=count, random_state=rng)
                x[chosen] = np.reshape(points, (count, *self.point_shape))
        return classes, x

    def log_joint(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            return relative_to_best((self.log_density(x).T + np.log(self.priors)).T)

    def region(self, x: Array, log_joint: Array, rng: np.random.Generator) -> Indices:
        """A point where components tie falls in one of their regions at random."""
        best = winners(log_joint)
        tied = best.sum(axis=0) > 1
        region = best.argmax(axis=0).astype(np.uint8)
        region[tied] = (best[:, tied] + rng.random((len(best), int(tied.sum())))).argmax(axis=0)
        return region

    def region_mass(self, learnt: Self) -> Array:
        return self.cells(learnt).region_mass()

    def region_mass_stderr(self, learnt: Self) -> float:
        return 0.0

    def expected_log_joint(self, learnt: Self) -> Array:
        cells = self.cells(learnt)
        with np.errstate(divide="ignore"):
            return cells.true_mass @ relative_to_best(np.log(cells.learnt_mass)).T

    def bhattacharyya(self) -> Array:
        root = np.sqrt(self.cells(self).true_mass / self.priors[:, None])
        return root @ root.T
