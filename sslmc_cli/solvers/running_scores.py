"""The K × K scores of all trials, on a last axis, as their labels arrive. For a few classes."""

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.solvers.base import Evidence, Votes

SINGLE_PRECISION_LABELS = 2000


class RunningScores:
    def __init__(self, K: int, l_max: int) -> None:
        self.K, self.l_max = K, l_max
        self.total: Array = np.zeros((K, K, 1), np.uint8)

    def _type(self, evidence: Evidence) -> np.dtype:
        """The narrowest in which l_max labels neither overflow nor lose their digits."""
        if isinstance(evidence, Votes):
            return np.min_scalar_type(self.l_max)
        return evidence.values.dtype if self.l_max <= SINGLE_PRECISION_LABELS else np.dtype(float)

    def rows(self, evidence: Evidence) -> Array:
        """[component, label, trial]: what each label adds to its class's scores."""
        if isinstance(evidence, Votes):
            return _indicators(evidence.component, self.K).astype(self._type(evidence), copy=False)
        return np.ascontiguousarray(evidence.values, self._type(evidence))

    def _additions(self, classes: Indices, evidence: Evidence) -> Array:
        K, dtype = self.K, self._type(evidence)
        if isinstance(evidence, Votes):
            cells = classes * np.min_scalar_type(K * K).type(K) + evidence.component
            return _indicators(cells, K * K).astype(dtype, copy=False).reshape(K, K, *cells.shape)
        return _indicators(classes, K).astype(dtype)[:, None] * self.rows(evidence)

    def add(self, classes: Indices, evidence: Evidence, wanted: Array) -> Array:
        """[class, component, wanted label × trial]: the scores after each label that is wanted."""
        scores = self._additions(classes, evidence)
        total = np.broadcast_to(self.total, (self.K, self.K, classes.shape[1]))
        if wanted.all():
            for n in range(len(classes)):
                total = np.add(scores[:, :, n], total, out=scores[:, :, n])
        else:  # a total of its own stays in the cache
            total = total.astype(scores.dtype, order="C")
            for n in range(len(classes)):
                total += scores[:, :, n]
                if wanted[n]:
                    scores[:, :, n] = total
            scores = scores[:, :, wanted]
        self.total = total
        return scores.reshape(self.K, self.K, -1)


def _indicators(values: Indices, count: int) -> Array:
    """[number, label, trial]: 1 where the value is that number."""
    return (values == np.arange(count, dtype=values.dtype)[:, None, None]).view(np.uint8)
