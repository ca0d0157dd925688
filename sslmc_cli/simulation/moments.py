"""All that is kept of a set of trials: their number, mean and spread."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from sslmc_cli.models.arrays import Array


@dataclass(frozen=True)
class Moments:
    trials: int
    mean: Array
    squares: Array  # Σ (value − mean)²

    @classmethod
    def of(cls, values: Array) -> "Moments":
        """Reduce the last axis, which holds the trials."""
        trials = values.shape[-1]
        # Measured from the first trial, equal values have a spread of exactly 0.
        shifted = values - values[..., :1]
        total = shifted.sum(axis=-1)
        squares = np.square(shifted, out=shifted).sum(axis=-1) - total**2 / trials
        return cls(trials, values[..., 0] + total / trials, np.maximum(squares, 0))

    @classmethod
    def side_by_side(cls, parts: Iterable["Moments"]) -> "Moments":
        """Join, along the last axis, different quantities from the same trials."""
        parts = list(parts)
        means, squares = [part.mean for part in parts], [part.squares for part in parts]
        return cls(parts[0].trials, np.concatenate(means, -1), np.concatenate(squares, -1))

    def __add__(self, other: "Moments") -> "Moments":
        """Pool two sets of trials (Chan, Golub and LeVeque). The order affects the last digit."""
        trials = self.trials + other.trials
        step = other.mean - self.mean
        between = step**2 * (self.trials * other.trials / trials)
        mean = self.mean + step * (other.trials / trials)
        return Moments(trials, mean, self.squares + other.squares + between)

    @property
    def stderr(self) -> Array:
        """NaN for a single trial, which says nothing of the spread."""
        if self.trials < 2:
            return np.full_like(self.mean, np.nan)
        return np.sqrt(self.squares / (self.trials - 1) / self.trials)


Name = tuple[str, str]  # a quantity, and whose it is


@dataclass(frozen=True)
class Estimates:
    """The moments of several quantities from the same trials, as in estimates["gap", "voting"]."""

    moments: Mapping[Name, Moments]

    def __getitem__(self, name: Name) -> Moments:
        return self.moments[name]

    def __contains__(self, name: Name) -> bool:
        return name in self.moments

    @property
    def trials(self) -> int:
        return next(iter(self.moments.values())).trials

    @classmethod
    def of(cls, values: Mapping[Name, Array]) -> "Estimates":
        return cls({name: Moments.of(own) for name, own in values.items()})

    @classmethod
    def side_by_side(cls, parts: Iterable["Estimates"]) -> "Estimates":
        parts = list(parts)
        return cls({n: Moments.side_by_side(part[n] for part in parts) for n in parts[0].moments})

    def __or__(self, other: "Estimates") -> "Estimates":
        """With more quantities from the same trials."""
        return Estimates({**self.moments, **other.moments})

    def __add__(self, other: "Estimates") -> "Estimates":
        return Estimates({name: own + other[name] for name, own in self.moments.items()})
