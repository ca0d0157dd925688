"""A rule for when classes are not clusters (Section 9.3): Gaussian-process regression.

Stage 1 gives kernels. Stage 2 weighs them by the labels' marginal likelihood, and regresses the
classes on their weighted sum. Both are in `kernels/`; this file makes them a method of `compare`.
"""

import numpy as np

from sslmc_cli.arrays import Array, Indices, slices
from sslmc_cli.kernels.regression import MODELS, Regression
from sslmc_cli.models.split import Split
from sslmc_cli.rules.classifier import Refitted
from sslmc_cli.solvers.base import Outcome

VALUES_AT_ONCE = 1 << 21
SAME_MEAN = 1e-5  # classes whose regression means differ by less tie


def _fit_kernels(split: Split) -> tuple[Array, Array, Indices, Array]:
    """Fit the kernels to a split's pool.

    Return the features of the pool, those of the test rows, how many features each kernel has, and
    a mask of the test rows that lie too far away for any class to be preferred.
    """
    from sslmc_cli.kernels.chunks import StepCount
    from sslmc_cli.kernels.features import Kernels  # it loads scikit-learn
    from sslmc_cli.kernels.views import OUT_OF_RANGE, are_embeddings

    # The kernels scale the columns themselves. Under `scale: none` the columns keep one unit.
    X, rng = split.pool.x, np.random.default_rng(split.seed)
    shares_scale = split.scaling.unit is None or are_embeddings(X)
    kernels = Kernels(X, split.K, shares_scale, rng, StepCount())
    test, remoteness = kernels.features(split.test.x)
    return kernels.features(X)[0], test, kernels.widths, remoteness >= OUT_OF_RANGE


class ClusterKernel(Refitted):
    """The classifier that regresses on cluster kernels. It can name a class with no label."""

    def outcome(self, split: Split, rows: Indices, labels: Indices, seeds: Indices) -> Outcome:
        """Fit the kernel regression in each trial, and return its errors on the test rows."""
        pool, test, widths, is_out_of_range = split.prepared(_fit_kernels)
        errors = []
        l = rows.shape[1]
        values_per_trial = l * (len(MODELS) * l + widths.sum()) + split.K * len(test)
        for part in slices(len(rows), values_per_trial, VALUES_AT_ONCE):
            means = Regression(pool[rows[part]], widths, labels[part], split.K).means(test)
            means[..., is_out_of_range] = 0
            is_best = means >= means.max(axis=1, keepdims=True) - SAME_MEAN
            errors.append(split.error_of_shares(is_best))
        return Outcome(np.concatenate(errors))


RULE = ClusterKernel("cluster_kernel", "Cluster kernel")
