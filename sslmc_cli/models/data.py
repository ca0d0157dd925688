"""A real table as a config names it: rows with features, classes and perhaps clusters."""

from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256

import numpy as np

from sslmc_cli.models.arrays import Array, Indices

NO_CLASS = -1


@dataclass(frozen=True)
class Data:
    """It is known by a digest of its arrays, so an edited table is another one."""

    x: Array = field(repr=False, compare=False)  # [row, axis], perhaps with no axis
    classes: Indices = field(repr=False, compare=False)  # [row], or NO_CLASS
    # Each row's cluster, [row], or its probability of each, [row, cluster].
    memberships: Array | None = field(default=None, repr=False, compare=False)
    digest: str = field(init=False)

    setting = "data"
    unit = 1.0

    def __post_init__(self) -> None:
        digest = sha256()
        for array in (self.x, self.classes, self.memberships):
            if array is not None:
                digest.update(repr(array.shape).encode())
                digest.update(array.reshape(-1).data)
        object.__setattr__(self, "digest", digest.hexdigest())

    @property
    def has_features(self) -> bool:
        return self.x.size > 0

    @property
    def labelled(self) -> Indices | slice:
        """The rows that have a class. The others serve Stage 1 only."""
        has_class = self.classes != NO_CLASS
        return slice(None) if has_class.all() else np.flatnonzero(has_class)

    @cached_property
    def priors(self) -> tuple[float, ...]:
        counts = np.bincount(self.classes[self.labelled])
        return tuple((counts / counts.sum()).tolist())

    @property
    def stream_key(self) -> str:
        """Its size alone, so that other features or clusters are judged on the same rows."""
        return f"Data(rows={len(self.classes)}, classes={len(self.priors)})"
