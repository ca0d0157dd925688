"""The K × K scores of all trials, on a last axis, as their labels arrive. For a few classes."""

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.solvers.base import Evidence, Votes

SINGLE_PRECISION_LABELS = 2000


class RunningScores:
    def __init__(self, K: int, l_max: int) -> None:
        self.K, self.l_max = K, l_max
        self.total: Array | int = 0

    def _additions(self, classes: Indices, evidence: Evidence) -> Array:
        """In the narrowest type in which l_max labels neither overflow nor lose their digits."""
        K = self.K
        if isinstance(evidence, Votes):
            cells = np.arange(K * K, dtype=np.min_scalar_type(K * K)).reshape(K, K, 1, 1)
            hit = classes * cells.dtype.type(K) + evidence.component == cells
            return hit.view(np.uint8).astype(np.min_scalar_type(self.l_max), copy=False)
        dtype = evidence.values.dtype if self.l_max <= SINGLE_PRECISION_LABELS else float
        is_class = classes == np.arange(K, dtype=classes.dtype)[:, None, None]
        return is_class.astype(dtype)[:, None] * evidence.values.astype(dtype, copy=False)

    def add(self, classes: Indices, evidence: Evidence, wanted: Array) -> Array:
        """[class, component, wanted label × trial]: the scores after each label that is wanted."""
        scores = self._additions(classes, evidence)
        for n in range(len(classes)):
            scores[:, :, n] += self.total
            self.total = scores[:, :, n]
        reported = scores if wanted.all() else scores[:, :, wanted]
        return reported.reshape(self.K, self.K, -1)
