"""The two roles of a model: a truth draws labelled points, and a clustering scores them.

They meet in mass[K, M], the probability of class c in region j. In signatures, `learnt` is the
clustering that Stage 1 learnt from unlabelled points.
"""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Protocol, Self

import numpy as np
from scipy.special import softmax

from sslmc_cli.arrays import Array, Indices

# Log densities closer than this are equal: they differ by rounding alone.
TIE_TOLERANCE = 1e-12
MAX_DIMENSION = 256  # of a multivariate Gaussian


@dataclass(frozen=True)
class Cells:
    """The sample space cut into small cells, each inside one region of a learnt model."""

    true_mass: Array  # [class, cell]: P(class, x in cell)
    learnt_mass: Array  # [component, cell]: the same, as the learnt model believes it
    share: Array  # [region, cell]: 1 for the cell's region, or 1/m where m components tie

    def region_mass(self) -> Array:
        """Sum the cells into mass[class, region] = P(class, x in region)."""
        return np.einsum("cg,jg->cj", self.true_mass, self.share)


# Returns the points' log_joint on demand, since many clusterings find a region faster without it.
Scored = Callable[[], Array]


class Clustering(Hashable, Protocol):
    """M clusters, which score points and know nothing of the classes."""

    can_tie: bool  # whether labels can score the same under two clusters

    @property
    def count(self) -> int:
        """The number of clusters, M."""

    @property
    def centres(self) -> Array:
        """Each cluster's mean, or its median if it has no mean: [M], [M, trial] or [M, d]."""

    @property
    def weights(self) -> Array:
        """Each cluster's estimated share of the points, η: [M] or [M, trial]."""

    def for_trials(self, trials: slice | Indices) -> Self:
        """Select these trials of a clustering that is learnt per trial. Any other returns self."""
        return self

    def log_joint(self, points: Array) -> Array:
        """Score points by log(η_j f_j(x)), as [cluster, label, trial].

        The scores are finite, and are exact only up to a constant for each point.
        """

    def region(self, points: Array, scored: Scored, rng: np.random.Generator) -> Indices:
        """Return the region of each point (eq. 5), as [label, trial] in a narrow unsigned type."""


class Truth(Hashable, Protocol):
    """K classes, which draw labelled points. Each kind of truth takes one kind of clustering."""

    priors: Array
    point_shape: tuple[int, ...]  # () or (d,): the last axes of x

    @property
    def least_error(self) -> float:
        """The lowest error that any classifier can have. Regrets are measured from it."""

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> tuple[Indices, Array]:
        """Draw random labelled points. Return their classes and the points, both [label, trial]."""

    def points(self, classes: Indices, rng: np.random.Generator) -> Array:
        """Draw one point from each of the given classes."""

    def draw_in_regions(
        self, learnt: Any, regions: Indices, rng: np.random.Generator
    ) -> tuple[Indices, Array]:
        """Draw one labelled point inside each given region, and return the classes and points.

        All three arrays are [label, trial]. Each given region must hold some mass.
        """

    def features(self, points: Array) -> Array:
        """Return the points' features x. A table's points are row numbers, so they differ there."""

    def class_chances(self, points: Array) -> Array:
        """Return P(class | x) at each point, as [class, ...]."""

    def region_mass(self, learnt: Any) -> Array:
        """Return mass[c, j] = P(class c, x in region j of the clustering)."""

    def region_mass_stderr(self, learnt: Any) -> float:
        """Bound the standard error that numerical integration adds to any assignment's error."""
        return 0.0

    def regret(self, learnt: Any) -> Array:
        """Return [class, region]: the excess error that comes from giving a region that class.

        An assignment's error is least_error plus the sum of its regions' regrets. A clustering
        learnt anew in each trial adds a last axis of trials.
        """

    def expected_log_joint(self, learnt: Any) -> Array | None:
        """Return [class, cluster]: the mean that one label adds to PC_SSL's scores.

        Return None if the tails are so heavy that this mean does not exist.
        """

    def cells(self, learnt: Any) -> Cells:
        """Cut the sample space into small cells, each inside one region of the clustering."""


class Mixture(Truth, Clustering):
    """K components with their weights. It can be the truth, or what Stage 1 believes, or both."""

    is_continuous_line = False  # whether mass_outside is implemented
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
        """Return P(class c, x < lower[c] or x > upper[c]), as [class, ...]."""
        raise NotImplementedError("only a continuous line has intervals")

    @abstractmethod
    def log_bhattacharyya(self) -> Array:
        """Return [i, j]: the log of the Bhattacharyya coefficient ∫ √(f_i f_j) of two components.

        It is precise both near 0 and far from it.
        """


def draw_classes(priors: Array, rng: np.random.Generator, shape: tuple[int, int]) -> Indices:
    """Draw classes at random with these priors, in the narrowest unsigned integer type."""
    narrow_type = np.min_scalar_type(len(priors))
    if np.all(priors == priors[0]):
        return rng.integers(len(priors), size=shape, dtype=np.uint16).astype(
            narrow_type, copy=False
        )
    return rng.choice(len(priors), size=shape, p=priors).astype(narrow_type)


def bayes_error(region_mass: Array) -> float:
    """Return the Bayes error (eq. 4) from a true model's mass[class, region].

    It sums the entries off the diagonal, since 1 − trace would round a tiny error to 0.
    """
    return float(region_mass[~np.eye(len(region_mass), dtype=bool)].sum())


@lru_cache(maxsize=1)
def regret(model: Mixture, learnt: Mixture) -> Array:
    """Return [class, region]: the excess error that comes from giving a class that region.

    This is eq. 11 minus eq. 4: the excess risk of an assignment π is Σ_i regret[i, π(i)]. With the
    right model the diagonal is exactly 0, so the right assignment costs exactly nothing.
    """
    correct_mass = np.diag(model.region_mass(model))
    mass = model.region_mass(learnt)
    return (correct_mass if mass.ndim == 2 else correct_mass[:, None]) - mass


@dataclass(frozen=True)
class Component:
    """One distribution of a mixture, as a config names it: a family and its parameters."""

    family: str
    parameters: tuple[tuple[str, Any], ...]  # sorted by name; numbers, or tuples of them

    @property
    def stream_key(self) -> str:
        """The text that seeds the random streams. Stored manifests rely on every character."""
        return f"Component(family={self.family!r}, parameters={self.parameters!r})"

    def __str__(self) -> str:
        def formatted(value: Any) -> str:
            if isinstance(value, tuple):
                return f"[{' '.join(map(formatted, value))}]"
            return f"{value:.12g}"

        parameters = " ".join(f"{name}={formatted(value)}" for name, value in self.parameters)
        return f"{self.family}({parameters})"
