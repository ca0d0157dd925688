"""Gaussians with one shared covariance, fitted by EM to labelled and unlabelled rows together.

That covariance is the pool's own, T, less that of the class means. So the rows are whitened by T
once for each split, and a step then inverts only a K × K matrix (Woodbury's identity).
"""

import numpy as np

from sslmc_cli.models.arrays import Array, Indices, slices
from sslmc_cli.models.split import Split
from sslmc_cli.rules.classifier import Refitted
from sslmc_cli.solvers.base import Outcome

STEPS = 30
RIDGE = 0.1  # of the columns' mean variance, added to the diagonal


def _whitened(split: Split) -> tuple[Array, Array, Array]:
    """The pool and the test rows, with a last column of ones; and T's eigenvalues."""
    origin = split.pool_x.mean(axis=0)
    _, lengths, axes = np.linalg.svd(split.pool_x - origin, full_matrices=False)
    variances = lengths**2 / len(split.pool_x)
    variances += RIDGE * variances.sum() / len(origin) or 1
    whitening = axes.T / np.sqrt(variances)
    pool, test = (
        np.column_stack([(x - origin) @ whitening, np.ones(len(x))]).astype(np.float32)
        for x in (split.pool_x, split.test_x)
    )
    return pool, test, variances


def _lines(means: Array, slopes: Array, weights: Array) -> Array:
    """[trial, class, axis]: a row times these is its log joint density, up to a constant."""
    intercepts = np.log(weights.clip(min=1e-300)) - np.vecdot(means, slopes) / 2
    intercepts[weights == 0] = -1e30  # a class without a label
    return np.concatenate([slopes, intercepts[..., None]], axis=-1).astype(np.float32)


def _fitted(pool: Array, variances: Array, rows: Indices, given: Array) -> Array:
    """The lines of some trials. given[trial, label, class] is 1 for the class of each of rows."""
    sums, each = given.mT @ pool[rows], np.arange(len(rows))[:, None]
    means, weights = sums[..., :-1] / sums[..., -1:].clip(min=1), sums[..., -1].clip(max=1)
    # The first step goes by plain distances: T itself would shrink the axes that part the classes.
    lines = _lines(means, means * variances / variances.mean(), weights)
    for _ in range(STEPS):
        shares = (lines.reshape(-1, pool.shape[1]) @ pool.T).reshape(*weights.shape, -1)
        shares -= shares.max(axis=1, keepdims=True)
        np.exp(np.maximum(shares, -50, out=shares), out=shares)
        shares /= shares.sum(axis=1, keepdims=True)
        shares[each, :, rows] = given
        sums = (shares.reshape(-1, len(pool)) @ pool).reshape(lines.shape).astype(float)
        means, weights = sums[..., :-1] / sums[..., -1:], (weights > 0) * sums[..., -1] / len(pool)
        between = means @ means.mT * weights[:, None]
        lines = _lines(means, np.linalg.solve(np.eye(len(between[0])) - between, means), weights)
    return lines


class SemiSupervisedEM(Refitted):
    def outcome(self, split: Split, rows: Indices, labels: Indices, seeds: Indices) -> Outcome:
        pool, test, variances = split.prepared(_whitened)
        errors = []
        for part in slices(len(rows), split.K * len(pool)):
            given = np.eye(split.K)[labels[part]]
            scores = _fitted(pool, variances, rows[part], given) @ test.T
            errors.append(split.error_of_scores(scores, given.sum(axis=1) > 0))
        return Outcome(np.concatenate(errors))


RULE = SemiSupervisedEM("em", "Gaussian EM")
