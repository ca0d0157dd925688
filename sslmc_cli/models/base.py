"""A truth draws labelled points, and a clustering scores them. Between them stands mass[K, M]."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Protocol, Self

import numpy as np
from scipy.special import softmax

from sslmc_cli.models.arrays import Array, Indices

# Log densities closer than this are equal: they differ by rounding alone.
TIE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Cells:
    """The sample space cut into small cells, each inside one region of a learnt model."""

    true_mass: Array  # [class, cell]: P(class, x in cell)
    learnt_mass: Array  # [component, cell]: the same, as the learnt model believes it
    share: Array  # [region, cell]: 1 for the cell's region, or 1/m where m components tie

    def region_mass(self) -> Array:
        return np.einsum("cg,jg->cj", self.true_mass, self.share)


# Gives the points' log_joint. Many clusterings find a region faster without it.
Scored = Callable[[], Array]


class Clustering(Hashable, Protocol):
    """M clusters, which score points and know nothing of the classes."""

    can_tie: bool  # whether labels can score the same under two clusters

    @property
    def count(self) -> int:
        """M."""

    @property
    def centres(self) -> Array:
        """[M], [M, trial] or [M, d]: each cluster's mean, or its median if it has none."""

    @property
    def weights(self) -> Array:
        """[M] or [M, trial]: η, the share of the points that it believes each cluster has."""

    def for_trials(self, trials: slice | Indices) -> Self:
        """Those trials of a clustering learnt anew in each trial. Any other returns itself."""
        return self

    def log_joint(self, points: Array) -> Array:
        """log(η_j f_j(x)) as [cluster, label, trial]: finite, and up to a constant per point."""

    def region(self, points: Array, scored: Scored, rng: np.random.Generator) -> Indices:
        """[label, trial]: the region of each point (eq. 5), in a narrow unsigned type."""


class Truth(Hashable, Protocol):
    """K classes, which draw labelled points. Each kind takes its own kind of clustering."""

    priors: Array
    point_shape: tuple[int, ...]  # () or (d,): the last axes of x

    @property
    def least_error(self) -> float:
        """Of any classifier. Regrets are measured from it."""

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> tuple[Indices, Array]:
        """Classes and points, both [label, trial]."""

    def points(self, classes: Indices, rng: np.random.Generator) -> Array:
        """One point from each given class."""

    def draw_in_regions(
        self, learnt: Any, regions: Indices, rng: np.random.Generator
    ) -> tuple[Indices, Array]:
        """As draw, given that each point falls in its region, which must hold some mass."""

    def features(self, points: Array) -> Array:
        """Their x."""

    def class_chances(self, points: Array) -> Array:
        """[class, ...]: P(class | x)."""

    def region_mass(self, learnt: Any) -> Array:
        """mass[c, j] = P(class c, x in region j of the clustering)."""

    def region_mass_stderr(self, learnt: Any) -> float:
        """A bound on the standard error that integration adds to the error of any assignment."""
        return 0.0

    def regret(self, learnt: Any) -> Array:
        """[class, region]: a naming's error, less least_error, is the sum of its regions' regrets.

        A clustering learnt anew in each trial adds a last axis of trials.
        """

    def expected_log_joint(self, learnt: Any) -> Array | None:
        """[class, cluster]: what a label adds to PC_SSL's scores on average, if that exists."""

    def cells(self, learnt: Any) -> Cells: ...


class Mixture(Truth, Clustering):
    """K components with their weights. It can be the truth, or what Stage 1 believes, or both."""

    is_continuous_line = False  # whether mass_outside is offered
    __hash__ = object.__hash__

    @property
    def count(self) -> int:
        return len(self.priors)

    @property
    def weights(self) -> Array:
        return self.priors

    @cached_property
    def least_error(self) -> float:
        return bayes_error(self.region_mass(self))

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> tuple[Indices, Array]:
        classes = draw_classes(self.priors, rng, shape)
        return classes, self.points(classes, rng)

    def features(self, points: Array) -> Array:
        return points

    def class_chances(self, points: Array) -> Array:
        return softmax(self.log_joint(points), axis=0)

    def regret(self, learnt: "Mixture") -> Array:
        return regret(self, learnt)

    def mass_outside(self, lower: Array, upper: Array) -> Array:
        """[class, ...]: P(class c, x < lower[c] or x > upper[c])."""
        raise NotImplementedError("only a continuous line has intervals")

    @abstractmethod
    def log_bhattacharyya(self) -> Array:
        """[i, j]: log BC, with BC = ∫ √(f_i f_j). It is precise near 0 and far from it."""


def draw_classes(priors: Array, rng: np.random.Generator, shape: tuple[int, int]) -> Indices:
    narrow = np.min_scalar_type(len(priors))
    if np.all(priors == priors[0]):
        return rng.integers(len(priors), size=shape, dtype=np.uint16).astype(narrow, copy=False)
    return rng.choice(len(priors), size=shape, p=priors).astype(narrow)


def bayes_error(region_mass: Array) -> float:
    """Eq. 4, summed off the diagonal so that a tiny error survives."""
    return float(region_mass[~np.eye(len(region_mass), dtype=bool)].sum())


@lru_cache(maxsize=1)
def regret(model: Mixture, learnt: Mixture) -> Array:
    """Eq. 11 minus eq. 4: the excess risk of an assignment π is Σ_i regret[i, π(i)].

    With the right model the diagonal is exactly 0, so the right assignment costs exactly nothing.
    """
    correct = np.diag(model.region_mass(model))
    mass = model.region_mass(learnt)
    return (correct if mass.ndim == 2 else correct[:, None]) - mass


@dataclass(frozen=True)
class Component:
    family: str
    parameters: tuple[tuple[str, Any], ...]  # sorted by name; numbers, or tuples of them

    @property
    def stream_key(self) -> str:
        return f"Component(family={self.family!r}, parameters={self.parameters!r})"

    def __str__(self) -> str:
        def text(value: Any) -> str:
            return (
                f"[{' '.join(map(text, value))}]" if isinstance(value, tuple) else f"{value:.12g}"
            )

        return f"{self.family}({' '.join(f'{k}={text(v)}' for k, v in self.parameters)})"
