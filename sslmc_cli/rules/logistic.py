"""Multinomial logistic regression, weakly regularised, for all the trials at once.

It minimises what scikit-learn's LogisticRegression(C=100) does. With C = 1, its default, a few
labels on scaled features are nearly all penalty, and the error can be three times as large. Under a
balanced metric the classes get equal weight, as with class_weight="balanced".
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from sslmc_cli.models.arrays import Array, Indices, slices
from sslmc_cli.models.split import Split
from sslmc_cli.rules.classifier import Refitted
from sslmc_cli.solvers.base import Outcome

C = 100
TOLERANCE = 1e-4  # on the gradient of the mean loss, as in scikit-learn
MAX_STEPS, MOST_HALVINGS = 500, 30
MEMORY = 6  # steps that L-BFGS keeps
CURVATURE = 0.05  # about that of one label's loss; it only speeds the steps up
VALUES_AT_ONCE = 1 << 18


def _minimised(loss: Callable[[Array], tuple[Array, Array]], w: Array) -> tuple[Array, Array]:
    """L-BFGS on each trial's own w[trial, parameter]. Also returns who has not converged."""
    (value, gradient), memory = loss(w), deque[tuple[Array, Array, Array]](maxlen=MEMORY)
    scale = np.ones((len(w), 1))
    for _ in range(MAX_STEPS):
        if not (goes_on := np.abs(gradient).max(axis=1) > TOLERANCE).any():
            break
        step, shares = -gradient * goes_on[:, None], []
        for moved, changed, inverse in reversed(memory):  # Nocedal's two loops
            shares.append(inverse * np.vecdot(moved, step))
            step -= shares[-1][:, None] * changed
        step *= scale
        for moved, changed, inverse in memory:
            step += (shares.pop() - inverse * np.vecdot(changed, step))[:, None] * moved
        for _ in range(MOST_HALVINGS):
            after, slope = loss(w + step)
            if not (is_long := after > value + 1e-4 * np.vecdot(gradient, step)).any():
                break
            step[is_long] /= 2
        changed = slope - gradient
        is_curved = (curvature := np.vecdot(step, changed)) > 1e-200
        memory.append((step, changed, is_curved / np.where(is_curved, curvature, 1)))
        scale[is_curved, 0] = curvature[is_curved] / np.vecdot(changed, changed)[is_curved]
        w, value, gradient = w + step, after, slope
    return w, goes_on


def _fitted(x: Array, given: Array, is_balanced: bool) -> tuple[Array, Array, Array]:
    """Slopes [trial, class, axis], intercepts [trial, class, 1], and who has not converged.

    x is [trial, label, axis], and given[trial, class, label] is 1 for each label's class.
    """
    (trials, K, l), has_label = given.shape, given.any(axis=2, keepdims=True)
    weights = np.ones((trials, 1, l))
    if is_balanced:
        class_sizes = (given * given.sum(axis=2, keepdims=True)).sum(axis=1, keepdims=True)
        weights = l / has_label.sum(axis=1, keepdims=True) / class_sizes
    # For two classes scikit-learn has one vector, which is the difference of these two.
    penalty = np.where(has_label.sum(axis=1, keepdims=True) == 2, 2, 1) / (C * l)
    # The slopes lie in the span of the labelled rows, and steps are best along its own axes.
    origin = x.mean(axis=1, keepdims=True)
    _, lengths, axes = np.linalg.svd(x - origin, full_matrices=False)
    units = np.sqrt(CURVATURE * lengths[:, None] ** 2 / l + penalty)
    axes = axes / units.mT
    z = np.concatenate([(x - origin) @ axes.mT, np.full((trials, l, 1), CURVATURE**-0.5)], axis=2)
    penalties = np.concatenate([penalty / units**2, np.zeros((trials, 1, 1))], axis=2)
    absent = np.where(has_label, 0, -np.inf)

    def loss(flat: Array) -> tuple[Array, Array]:
        w = flat.reshape(trials, K, -1)
        scores, pull = w @ z.mT, penalties * w
        own = (scores * given).sum(axis=1)
        top = (scores := scores + absent).max(axis=1, keepdims=True)
        total = (shares := np.exp(scores - top)).sum(axis=1, keepdims=True)
        mean = ((np.log(total[:, 0]) + top[:, 0] - own) * weights[:, 0]).mean(axis=1)
        gradient = (shares / total - given) * weights @ z / l + pull
        return mean + (pull * w).sum(axis=(1, 2)) / 2, gradient.reshape(trials, -1)

    flat, unconverged = _minimised(loss, np.zeros((trials, K * z.shape[2])))
    w = flat.reshape(trials, K, -1)
    slopes = w[..., :-1] @ axes
    return slopes, w[..., -1:] * z[0, 0, -1] - slopes @ origin.mT + absent, unconverged


class Logistic(Refitted):
    reports_convergence = True

    def outcome(self, split: Split, rows: Indices, labels: Indices, seeds: Indices) -> Outcome:
        each = rows.shape[1] * (split.K + split.pool_x.shape[1])
        errors, unconverged = np.empty((2, len(rows)))
        for part in slices(len(rows), each, VALUES_AT_ONCE):
            given = np.eye(split.K)[labels[part]].mT
            x = split.pool_x[rows[part]]
            slopes, intercepts, unconverged[part] = _fitted(x, given, split.metric.is_balanced)
            scores = slopes @ split.test_x.T + intercepts
            errors[part] = split.error_of_scores(scores, given.sum(axis=2) > 0)
        return Outcome(errors, unconverged=unconverged)


RULE = Logistic("logistic", "Logistic regression")
