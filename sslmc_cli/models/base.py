"""What the rest of sslmc needs from a mixture."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol, Self

import numpy as np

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


class Mixture(Protocol):
    """K components with their weights. In the true model, class i is component i."""

    priors: Array
    can_tie: bool  # whether labels can score the same under two components
    is_continuous_line: bool  # whether mass_outside is offered
    point_shape: tuple[int, ...]  # () or (d,): the last axes of x

    def __hash__(self) -> int: ...

    @property
    def centres(self) -> Array:
        """[K], [K, trial] or [K, d]: each component's mean, or its median if it has none."""

    def for_trials(self, trials: slice) -> Self:
        """Those trials of a model learnt anew in each trial. Any other model returns itself."""

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> tuple[Indices, Array]:
        """Classes and points x, both [label, trial]."""

    def points(self, classes: Indices, rng: np.random.Generator) -> Array:
        """One point from each given class."""

    def draw_in_regions(
        self, learnt: Self, regions: Indices, rng: np.random.Generator
    ) -> tuple[Indices, Array]:
        """As draw, given that each point falls in its region of the learnt model.

        A region that holds no mass must not be asked for.
        """

    def log_joint(self, x: Array) -> Array:
        """log(η_j f_j(x)) as [component, label, trial]: finite, and up to a constant per point."""

    def region(self, x: Array, log_joint: Array, rng: np.random.Generator) -> Indices:
        """[label, trial]: the region of each point (eq. 5), in a narrow unsigned type."""

    def region_mass(self, learnt: Self) -> Array:
        """A[i, j] = P(class i, x in region j of the learnt model)."""

    def region_mass_stderr(self, learnt: Self) -> float:
        """A bound on the standard error that integration adds to the error of any assignment."""

    def mass_outside(self, lower: Array, upper: Array) -> Array:
        """[class, ...]: P(class c, x < lower[c] or x > upper[c]), on a continuous line."""

    def expected_log_joint(self, learnt: Self) -> Array:
        """[class, component]: what one label adds, on average, to PC_SSL's scores."""

    def log_bhattacharyya(self) -> Array:
        """[i, j]: log BC, with BC = ∫ √(f_i f_j). It is precise near 0 and far from it."""

    def cells(self, learnt: Self) -> Cells: ...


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
    A model learnt anew in each trial adds a last axis of trials.
    """
    correct = np.diag(model.region_mass(model))
    mass = model.region_mass(learnt)
    return (correct if mass.ndim == 2 else correct[:, None]) - mass
