"""All that is kept of a set of trials: their number, mean and spread; and the mean's interval.

Mean ± 1.96 stderr knows only the failures that were seen. Fay and Feuer's gamma interval (1997)
allows for one more trial, as far from the mean as a trial can be. Here it is used on both sides.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtrit

from sslmc_cli.arrays import Array

Z = 1.959964  # the normal quantile of a 95% interval
UNSEEN = 3.689  # the 97.5% limit of a Poisson mean, when the count is 0
RULE_OF_THREE = 3  # no failure in n trials still allows a failure rate of 3/n
WIDTH_IN_STDERRS = 4.5  # 15% more than that of ± 1.96 stderr


@dataclass(frozen=True)
class Moments:
    """The mean and spread of a quantity over some trials."""

    trials: int
    mean: Array
    squares: Array  # Σ (value − mean)²
    values: Array | None = None  # [..., trial], where they are few and wanted

    @classmethod
    def of(cls, values: Array) -> "Moments":
        """Compute the mean and spread of values over their last axis, which holds the trials."""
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
        values = None
        if self.values is not None and other.values is not None:
            values = np.concatenate([self.values, other.values], axis=-1)
        return Moments(trials, mean, self.squares + other.squares + between, values)

    @property
    def stderr(self) -> Array:
        """The standard error of the mean. It is NaN for a single trial."""
        if self.trials < 2:
            return np.full_like(self.mean, np.nan)
        return np.sqrt(self.squares / (self.trials - 1) / self.trials)


Name = tuple[str, str]  # a quantity, and the rule that it belongs to


@dataclass(frozen=True)
class Estimates:
    """The moments of several quantities from the same trials, as in estimates["gap", "voting"]."""

    moments: Mapping[Name, Moments]
    # Warnings and errors of users' estimators, by (method, kind of message, where it arose).
    messages: Mapping[tuple[str, ...], str] = field(default_factory=dict)

    def messages_of(self, method: str, kind: str) -> dict[str, str]:
        """Return the texts of one kind that a method's estimator raised, by where they arose."""
        return {key[2]: text for key, text in self.messages.items() if key[:2] == (method, kind)}

    def __getitem__(self, name: Name) -> Moments:
        return self.moments[name]

    def __contains__(self, name: Name) -> bool:
        return name in self.moments

    @property
    def trials(self) -> int:
        return next(iter(self.moments.values())).trials

    @classmethod
    def of(cls, values: Mapping[Name, Array]) -> "Estimates":
        """Compute the moments of each named array, whose last axis holds the trials."""
        return cls({name: Moments.of(by_trial) for name, by_trial in values.items()})

    @classmethod
    def side_by_side(cls, parts: Iterable["Estimates"]) -> "Estimates":
        """Join each quantity's moments along the last axis, as for more l of the same trials."""
        parts = list(parts)
        moments = {
            name: Moments.side_by_side(part[name] for part in parts) for name in parts[0].moments
        }
        return cls(moments, _first_messages(parts))

    def __or__(self, other: "Estimates") -> "Estimates":
        """Add other quantities that were measured on the same trials."""
        return Estimates({**self.moments, **other.moments}, _first_messages([self, other]))

    def __add__(self, other: "Estimates") -> "Estimates":
        """Pool two sets of trials that measured the same quantities."""
        moments = {name: self[name] + other[name] for name in self.moments}
        return Estimates(moments, _first_messages([self, other]))


def _first_messages(parts: Iterable[Estimates]) -> dict[tuple[str, ...], str]:
    """Merge the messages of several estimates, keeping the first text for each key."""
    messages: dict[tuple[str, ...], str] = {}
    for part in parts:
        messages |= {key: text for key, text in part.messages.items() if key not in messages}
    return messages


@dataclass(frozen=True)
class TrialBounds:
    """Bounds on one trial's value, known beforehand. Each is one number, or one for each l."""

    most: float  # no trial's value is larger
    farthest: Array | float  # how far from the mean a trial that was not seen could lie
    integration: float = 0.0  # a standard error that all trials share
    least: float = 0.0  # no trial's value is smaller


def _margin(room: Array, stderr: Array, step: Array) -> Array:
    """Return the distance from a mean to one end of its 95% gamma interval.

    step is how far one more trial could move the mean toward that end. room is the distance from
    the mean to the bound on the other side, which sets the skew.
    """
    spread = np.hypot(stderr, step)
    with np.errstate(invalid="ignore"):
        skew = np.nan_to_num(spread / np.maximum(room + step, spread))  # 1/√shape
    # Wilson and Hilferty's quantile of the gamma distribution, less its mean, without cancelling.
    third = Z / 3 - skew / 9
    beyond = spread * third * (3 + 3 * third * skew + (third * skew) ** 2)
    return np.maximum(step + beyond, UNSEEN * step)


def interval(moments: Moments, limits: TrialBounds) -> tuple[Array, Array]:
    """Return the low and high ends of a mean's 95% interval, allowing for one unseen trial."""
    mean, trials = moments.mean, moments.trials
    room_below = (mean - limits.least).clip(min=0)
    room_above = (limits.most - mean).clip(min=0)
    if trials > 1:
        stderr = moments.stderr * stdtrit(trials - 1, 0.975) / Z
    else:
        stderr = np.where(np.greater(limits.farthest, 0), limits.most, 0 * mean)
    margin_below = _margin(room_above, stderr, np.minimum(limits.farthest, room_below) / trials)
    margin_above = _margin(room_below, stderr, np.minimum(limits.farthest, room_above) / trials)
    integration_margin = Z * limits.integration
    low = mean - np.hypot(margin_below, integration_margin)
    high = mean + np.hypot(np.minimum(margin_above, room_above), integration_margin)
    return np.minimum(low.clip(min=limits.least), mean), high


def uncertainty(mean_interval: tuple[Array, Array], stderr: Array) -> float:
    """Return the largest standard error over all l, to compare with target_stderr.

    Where an interval is wider than its standard error implies, the interval's width counts instead.
    """
    low, high = mean_interval
    by_l = np.fmax(stderr, (high - low) / WIDTH_IN_STDERRS)
    return float(np.nan_to_num(by_l, posinf=np.inf).max())
