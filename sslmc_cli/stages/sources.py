"""Which points get labels, and are the labels right?"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.stages.learners import Models

Batches = Iterator[tuple[Indices, Array]]  # classes[label, trial], with their points x


@dataclass(frozen=True)
class LabelSource(ABC):
    setting: ClassVar[str]  # how a config asks for it

    @abstractmethod
    def batches(self, models: Models, shape: tuple[int, int], rng: np.random.Generator) -> Batches:
        """Without end, each of shape [label, trial]."""

    def label_weights(self, priors: Array) -> Array | None:
        """[label, class]: how much more often than at random a class's point gets that label.

        None if it also depends on where the point lies.
        """
        return None


@dataclass(frozen=True)
class RandomLabels(LabelSource):
    """The paper's labelled set: independent points of the mixture."""

    setting = "sampling: random"

    def batches(self, models: Models, shape: tuple[int, int], rng: np.random.Generator) -> Batches:
        while True:
            yield models.true.draw(rng, shape)

    def label_weights(self, priors: Array) -> Array:
        return np.eye(len(priors))
