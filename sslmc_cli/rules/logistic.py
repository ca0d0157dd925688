"""Multinomial logistic regression, weakly regularised, for all the trials at once.

It minimises what scikit-learn's LogisticRegression(C=100) does. With C = 1, its default, a few
labels on scaled features are nearly all penalty, and the error can be three times as large. Under a
balanced metric the classes get equal weight, as with class_weight="balanced".
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from sslmc_cli.arrays import Array, Indices, slices
from sslmc_cli.models.split import Split
from sslmc_cli.rules.classifier import Refitted
from sslmc_cli.solvers.base import Outcome

C = 100  # the inverse of the penalty's strength
TOLERANCE = 1e-4  # on the gradient of the mean loss, as in scikit-learn
MAX_STEPS, MOST_HALVINGS = 500, 30
SUFFICIENT_DECREASE = 1e-4  # Armijo's constant, in the line search
MEMORY = 6  # steps that L-BFGS keeps
CURVATURE = 0.05  # about that of one label's loss; it only speeds the steps up
VALUES_AT_ONCE = 1 << 18


def _minimise(loss: Callable[[Array], tuple[Array, Array]], w: Array) -> tuple[Array, Array]:
    """Minimise a loss by L-BFGS in every trial at once, starting from w[trial, parameter].

    loss(w) gives each trial's value and gradient. Return the final w, and a mask of the trials that
    have not converged.
    """
    value, gradient = loss(w)
    memory = deque[tuple[Array, Array, Array]](maxlen=MEMORY)
    scale = np.ones((len(w), 1))
    for _ in range(MAX_STEPS):
        unconverged = np.abs(gradient).max(axis=1) > TOLERANCE
        if not unconverged.any():
            break
        step, coefficients = -gradient * unconverged[:, None], []
        # Nocedal's two loops turn the gradient into a quasi-Newton step.
        for past_step, gradient_change, inverse_curvature in reversed(memory):
            coefficients.append(inverse_curvature * np.vecdot(past_step, step))
            step -= coefficients[-1][:, None] * gradient_change
        step *= scale
        for past_step, gradient_change, inverse_curvature in memory:
            correction = coefficients.pop() - inverse_curvature * np.vecdot(gradient_change, step)
            step += correction[:, None] * past_step
        for _ in range(MOST_HALVINGS):  # the line search
            new_value, new_gradient = loss(w + step)
            is_too_long = new_value > value + SUFFICIENT_DECREASE * np.vecdot(gradient, step)
            if not is_too_long.any():
                break
            step[is_too_long] /= 2
        gradient_change = new_gradient - gradient
        curvature = np.vecdot(step, gradient_change)
        is_curved = curvature > 1e-200
        memory.append((step, gradient_change, is_curved / np.where(is_curved, curvature, 1)))
        squared_change = np.vecdot(gradient_change, gradient_change)
        scale[is_curved, 0] = curvature[is_curved] / squared_change[is_curved]
        w, value, gradient = w + step, new_value, new_gradient
    return w, unconverged


def _fit(x: Array, indicators: Array, is_balanced: bool) -> tuple[Array, Array, Array]:
    """Fit a logistic regression to each trial's labelled rows x[trial, label, axis].

    indicators[trial, class, label] is 1 for each label's class. Return the slopes [trial, class,
    axis], the intercepts [trial, class, 1], and a mask of the trials that have not converged.
    """
    (trials, K, l), has_label = indicators.shape, indicators.any(axis=2, keepdims=True)
    weights = np.ones((trials, 1, l))
    if is_balanced:
        counts = indicators.sum(axis=2, keepdims=True)
        class_sizes = (indicators * counts).sum(axis=1, keepdims=True)  # of each label's class
        weights = l / has_label.sum(axis=1, keepdims=True) / class_sizes
    # For two classes scikit-learn has one vector, which is the difference of these two.
    penalty = np.where(has_label.sum(axis=1, keepdims=True) == 2, 2, 1) / (C * l)
    # The slopes lie in the span of the labelled rows, and steps are best along its principal axes.
    origin = x.mean(axis=1, keepdims=True)
    _, singular_values, axes = np.linalg.svd(x - origin, full_matrices=False)
    units = np.sqrt(CURVATURE * singular_values[:, None] ** 2 / l + penalty)
    axes = axes / units.mT
    intercept_column = np.full((trials, l, 1), CURVATURE**-0.5)
    design = np.concatenate([(x - origin) @ axes.mT, intercept_column], axis=2)
    penalties = np.concatenate([penalty / units**2, np.zeros((trials, 1, 1))], axis=2)
    class_offsets = np.where(has_label, 0, -np.inf)  # rules out each class that has no label

    def loss(flat: Array) -> tuple[Array, Array]:
        """Return each trial's penalised mean cross-entropy, and its gradient."""
        w = flat.reshape(trials, K, -1)
        scores, penalty_gradient = w @ design.mT, penalties * w
        label_scores = (scores * indicators).sum(axis=1)
        scores = scores + class_offsets
        top = scores.max(axis=1, keepdims=True)
        odds = np.exp(scores - top)
        total = odds.sum(axis=1, keepdims=True)
        cross_entropy = np.log(total[:, 0]) + top[:, 0] - label_scores
        mean_loss = (cross_entropy * weights[:, 0]).mean(axis=1)
        gradient = (odds / total - indicators) * weights @ design / l + penalty_gradient
        return mean_loss + (penalty_gradient * w).sum(axis=(1, 2)) / 2, gradient.reshape(trials, -1)

    flat, unconverged = _minimise(loss, np.zeros((trials, K * design.shape[2])))
    w = flat.reshape(trials, K, -1)
    slopes = w[..., :-1] @ axes
    return slopes, w[..., -1:] * design[0, 0, -1] - slopes @ origin.mT + class_offsets, unconverged


class Logistic(Refitted):
    """Logistic regression on the labelled rows alone."""

    reports_convergence = True

    def outcome(self, split: Split, rows: Indices, labels: Indices, seeds: Indices) -> Outcome:
        """Fit a logistic regression in each trial, and return its errors on the test rows."""
        values_per_trial = rows.shape[1] * (split.K + split.pool_x.shape[1])
        errors, unconverged = np.empty((2, len(rows)))
        for part in slices(len(rows), values_per_trial, VALUES_AT_ONCE):
            indicators = np.eye(split.K)[labels[part]].mT
            x = split.pool_x[rows[part]]
            slopes, intercepts, unconverged[part] = _fit(x, indicators, split.metric.is_balanced)
            scores = slopes @ split.test_x.T + intercepts
            errors[part] = split.error_of_scores(scores, indicators.sum(axis=2) > 0)
        return Outcome(errors, unconverged=unconverged)


RULE = Logistic("logistic", "Logistic regression")
