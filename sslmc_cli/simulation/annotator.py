"""Who gives a chosen point its label, perhaps wrongly."""

from dataclasses import dataclass

import numpy as np

from sslmc_cli.models.arrays import Array, Indices


@dataclass(frozen=True)
class Annotator:
    noise: float = 0.0  # ρ: the chance that a label is replaced by one of the other classes

    setting = "label_noise"

    def answer(self, classes: Indices, K: int, rng: np.random.Generator) -> Indices:
        """The labels of points of these true classes."""
        if not self.noise:
            return classes
        shift = rng.integers(1, K, classes.shape) * (rng.random(classes.shape) < self.noise)
        return ((classes + shift) % K).astype(classes.dtype)

    def label_weights(self, class_weights: Array) -> Array:
        """[label, class]: each class's weight, shared among the labels that its points get."""
        clean = np.diag(class_weights)
        wrong = (class_weights - clean) / (len(class_weights) - 1)
        return (1 - self.noise) * clean + self.noise * wrong
