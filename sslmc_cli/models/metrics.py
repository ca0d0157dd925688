"""The values of `metric`: from the test rows' classes and predictions to an error."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.errors import RuleError, SettingError


@dataclass(frozen=True)
class Metric:
    """A way to score predictions on the test rows. Lower is better."""

    name: str
    title: str  # in figures
    # From the true classes [row] and the predicted ones [trial, row], to [trial].
    of_predictions: Callable[[Indices, Indices], Array] = field(repr=False)
    # Where it is a weighted share of wrong rows, those weights. Ties can then be averaged.
    row_weights: Callable[[Indices], Array] | None = field(default=None, repr=False)
    is_balanced: bool = False  # whether each class counts the same, however small
    function: Any = None  # the user's function, or None for a built-in metric

    setting = "metric"  # the config key that defines it, for messages

    @property
    def is_users(self) -> bool:
        """Whether the user wrote this metric."""
        return self.function is not None

    def check_direction(self, true: Indices) -> None:
        """Refuse a user's metric that scores these true classes above a shuffle of them."""
        if not self.is_users or self.function.function is None:  # a stored result has only its name
            return
        shuffled = np.random.default_rng(0).permutation(true)
        guess = np.roll(true, 1) if np.array_equal(shuffled, true) else shuffled
        try:
            right_score, guess_score = self.of_predictions(true, np.array([true, guess]))
        except RuleError:  # it may be undefined without any mistake; the run reports a real fault
            return
        if right_score > guess_score:
            raise SettingError(
                "metric",
                f"{self.name} scores right answers above wrong ones ({right_score:.3g} against "
                f"{guess_score:.3g}), but lower must be better. Turn it round: "
                f"def loss(true, predicted): return 1 - {self.name}(true, predicted)",
            )

    def __str__(self) -> str:
        return self.name


def _equal_rows(true: Indices) -> Array:
    """Return row weights that are all equal and sum to 1."""
    return np.full(len(true), 1 / len(true))


def _equal_classes(true: Indices) -> Array:
    """Return row weights that sum to 1, and give each class the same total."""
    weights = 1 / np.bincount(true)[true]
    return weights / weights.sum()


def error(true: Indices, predicted: Indices) -> Array:
    """Return each trial's share of wrong rows, from true[row] and predicted[trial, row]."""
    return (predicted != true) @ _equal_rows(true)


def balanced_error(true: Indices, predicted: Indices) -> Array:
    """Return each trial's share of wrong rows within a class, averaged over the classes."""
    return (predicted != true) @ _equal_classes(true)


def f1_error(true: Indices, predicted: Indices) -> Array:
    """Return each trial's 1 − macro-F1, from true[row] and predicted[trial, row].

    As in scikit-learn, a class counts if it is true or predicted in some row.
    """
    K = max(true.max(), predicted.max()) + 1
    errors = []
    for predictions in predicted:
        true_positives = np.bincount(true, predictions == true, K)
        occurrences = np.bincount(true, minlength=K) + np.bincount(predictions, minlength=K)
        occurs = occurrences > 0
        errors.append(1 - np.mean(2 * true_positives[occurs] / occurrences[occurs]))
    return np.array(errors)


_BUILT_IN = (
    Metric("error", "error", error, _equal_rows),
    Metric("balanced_error", "balanced error", balanced_error, _equal_classes, is_balanced=True),
    Metric("f1_error", "1 − macro-F1", f1_error, is_balanced=True),
)
METRICS = {metric.name: metric for metric in _BUILT_IN}
