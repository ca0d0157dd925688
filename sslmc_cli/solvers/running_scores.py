"""The K × K scores of all trials, on a last axis, as their labels arrive. For a few classes."""

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.solvers.base import Evidence, Votes

SINGLE_PRECISION_LABELS = 2000


class RunningScores:
    def __init__(self, K: int, l_max: int) -> None:
        self.K, self.l_max = K, l_max
        self.total: Array = np.zeros((K, K, 1), np.uint8)

    def rows(self, evidence: Evidence) -> Array:
        """[component, label, trial]: what each label adds to its class's scores.

        In the narrowest type in which l_max labels neither overflow nor lose their digits.
        """
        if isinstance(evidence, Votes):
            hit = self._indicators(evidence.component)
            return hit.astype(np.min_scalar_type(self.l_max), copy=False)
        dtype = evidence.values.dtype if self.l_max <= SINGLE_PRECISION_LABELS else float
        return evidence.values.astype(dtype, copy=False)

    def _indicators(self, values: Indices) -> Array:
        return (values == np.arange(self.K, dtype=values.dtype)[:, None, None]).view(np.uint8)

    def add(self, classes: Indices, evidence: Evidence, wanted: Array) -> Array:
        """[class, component, wanted label × trial]: the scores after each label that is wanted."""
        rows = self.rows(evidence)
        scores = self._indicators(classes).astype(rows.dtype, copy=False)[:, None] * rows
        for n in range(len(classes)):
            scores[:, :, n] += self.total
            self.total = scores[:, :, n]
        reported = scores if wanted.all() else scores[:, :, wanted]
        return reported.reshape(self.K, self.K, -1)
