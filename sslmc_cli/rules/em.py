"""Gaussians with one shared covariance, fitted by EM to labelled and unlabelled rows together.

The covariance within classes is W = T − B: the pool's covariance less that of the class means. It
is shrunk toward its own mean variance. Shrinking toward T's would blur the classes, and the more
so the more unlabelled rows there are.

The rows are turned to T's axes once for each split. The shrunk W is then a diagonal matrix less
one of rank K, so a step inverts only a K × K matrix (Woodbury's identity).
"""

from typing import NamedTuple

import numpy as np

from sslmc_cli.arrays import Array, Indices, slices
from sslmc_cli.models.split import Split
from sslmc_cli.rules.classifier import Refitted
from sslmc_cli.solvers.base import Outcome

STEPS = 30  # of EM
SHRINKAGE = 0.1  # the share of W that is replaced by its mean variance
LEAST_LOG_RATIO = -50  # a responsibility is at least exp of this, times the row's greatest
LEAST_RIDGE = 1e-5  # as a share of T's largest variance; T − B has only single precision


class _Rotated(NamedTuple):
    """A split's rows on the pool's principal axes, in units of the largest standard deviation."""

    pool: Array  # [row, axis], with a last column of ones
    test: Array
    variances: Array  # [axis]: the diagonal of T, the pool's covariance
    columns: int  # how many the table has; a small pool has fewer axes


def _rotate(split: Split) -> _Rotated:
    """Rotate the pool and the test rows to the pool's principal axes, and rescale them."""
    origin = split.pool_x.mean(axis=0)
    _, singular_values, axes = np.linalg.svd(split.pool_x - origin, full_matrices=False)
    deviations = singular_values / np.sqrt(len(split.pool_x))
    unit = deviations.max() or 1
    pool, test = (
        np.column_stack([(x - origin) @ axes.T / unit, np.ones(len(x))]).astype(np.float32)
        for x in (split.pool_x, split.test_x)
    )
    return _Rotated(pool, test, (deviations / unit) ** 2, len(origin))


def _discriminants(means: Array, slopes: Array, weights: Array) -> Array:
    """Return each class's linear discriminant: its slopes and, last, its intercept.

    The result is [trial, class, axis]. Its product with a row that ends in 1 is the row's log joint
    density, up to a constant. weights[trial, class] are the priors.
    """
    intercepts = np.log(weights.clip(min=1e-300)) - np.vecdot(means, slopes) / 2
    intercepts[weights == 0] = -1e30  # a class without a label
    return np.concatenate([slopes, intercepts[..., None]], axis=-1).astype(np.float32)


def _slopes(rotated: _Rotated, means: Array, weights: Array) -> Array:
    """Multiply means[trial, class, axis] by the inverse of the shrunk covariance within classes."""
    within_trace = rotated.variances.sum() - np.vecdot(weights, np.vecdot(means, means))
    ridge = np.maximum(SHRINKAGE * within_trace / rotated.columns, LEAST_RIDGE)
    diagonal = (1 - SHRINKAGE) * rotated.variances + ridge[:, None]
    scaled_means = means / diagonal[:, None]
    between = (1 - SHRINKAGE) * scaled_means @ means.mT * weights[:, None]
    return np.linalg.solve(np.eye(weights.shape[1]) - between, scaled_means)


def _first_slopes(rotated: _Rotated, means: Array, residuals: Array, freedom: Array) -> Array:
    """Multiply the labels' class means by the inverse of a first guess at the covariance.

    The guess pools the scatter of residuals[trial, label, axis], which has freedom[trial] degrees
    of freedom, with a sphere of T's mean variance. The sphere counts as one row for each parameter
    of a covariance. Alone it would start EM so far off that a large pool drowns the labels.
    """
    sphere_rows = rotated.columns * (rotated.columns + 1) / 2
    sphere_scatter = sphere_rows * rotated.variances.sum() / rotated.columns or 1
    _, singular_values, axes = np.linalg.svd(residuals, full_matrices=False)
    labels_share = singular_values**2 / (singular_values**2 + sphere_scatter)
    shortened = means - (means @ axes.mT * labels_share[:, None]) @ axes
    return shortened * (freedom + sphere_rows)[:, None, None] / sphere_scatter


def _fit(rotated: _Rotated, rows: Indices, label_indicators: Array) -> Array:
    """Run EM from the labelled rows, and return the linear discriminants [trial, class, axis].

    rows[trial, label] are the labelled rows of the pool. label_indicators[trial, label, class] is 1
    for each label's class.
    """
    pool, trials = rotated.pool, np.arange(len(rows))[:, None]
    sums = label_indicators.mT @ pool[rows]
    means, weights = sums[..., :-1] / sums[..., -1:].clip(min=1), sums[..., -1].clip(max=1)
    has_label = weights > 0
    residuals = pool[rows, :-1] - label_indicators @ means
    freedom = rows.shape[1] - has_label.sum(axis=1)
    slopes = _first_slopes(rotated, means, residuals, freedom)
    discriminants = _discriminants(means, slopes, weights)
    for _ in range(STEPS):
        # E step, in place. A labelled row keeps its class.
        posterior = (discriminants.reshape(-1, pool.shape[1]) @ pool.T).reshape(*weights.shape, -1)
        posterior -= posterior.max(axis=1, keepdims=True)
        np.exp(np.maximum(posterior, LEAST_LOG_RATIO, out=posterior), out=posterior)
        posterior /= posterior.sum(axis=1, keepdims=True)
        posterior[trials, :, rows] = label_indicators
        # M step. The pool's last column is all ones, so the last sum is the class's size.
        sums = (posterior.reshape(-1, len(pool)) @ pool).reshape(discriminants.shape).astype(float)
        means, weights = sums[..., :-1] / sums[..., -1:], has_label * sums[..., -1] / len(pool)
        discriminants = _discriminants(means, _slopes(rotated, means, weights), weights)
    return discriminants


class SemiSupervisedEM(Refitted):
    """Linear discriminant analysis, fitted by EM to the labelled and the unlabelled rows."""

    def outcome(self, split: Split, rows: Indices, labels: Indices, seeds: Indices) -> Outcome:
        """Fit the Gaussians by EM in each trial, and return their errors on the test rows."""
        rotated = split.prepared(_rotate)
        errors = []
        for part in slices(len(rows), split.K * len(rotated.pool)):
            label_indicators = np.eye(split.K)[labels[part]]
            scores = _fit(rotated, rows[part], label_indicators) @ rotated.test.T
            errors.append(split.error_of_scores(scores, label_indicators.sum(axis=1) > 0))
        return Outcome(np.concatenate(errors))


RULE = SemiSupervisedEM("em", "Gaussian EM")
