"""The labels of a block: a chooser picks each point, and an annotator says what it is."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sslmc_cli.choosers.base import Chooser
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.rules.base import Batch, BlockContext
from sslmc_cli.solvers.base import RANDOM_TIES
from sslmc_cli.streams import stream

BATCH_VALUES = 1 << 17  # evidence held at once by the trials of a few classes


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


class Labelling:
    def __init__(
        self, chooser: Chooser, annotator: Annotator, block: BlockContext, rng: np.random.Generator
    ) -> None:
        self._block, self._annotator = block, annotator
        self._is_adaptive = chooser.is_adaptive
        self._state = chooser.start(block, rng)
        self._noise_rng = stream(rng, "label noise")  # so that every rate sees the same points
        self._region_rng = stream(rng, "regions")

    def ask(self, labels: int, trials: Indices) -> Batch:
        """The next labels of these trials. An adaptive chooser takes one at a time."""
        stage1 = self._block.stage1
        if len(trials) < self._block.trials:
            stage1 = stage1.for_trials(trials)
        chosen = self._state.choose(labels, trials)
        given = self._annotator.answer(chosen.classes, stage1.K, self._noise_rng)
        wanted = np.ones(labels, bool)
        batch = Batch(given, chosen.points, wanted, stage1, self._region_rng, chosen.regions)
        if self._is_adaptive:
            self._state.observe(batch, trials)
        return batch

    def batches(self, ls: Indices) -> Iterator[Batch]:
        """Every trial's labels, up to the last of the l that the table wants."""
        stage1, trials = self._block.stage1, np.arange(self._block.trials)
        values = BATCH_VALUES if stage1.M <= 12 else 4 * BATCH_VALUES
        size = int(np.clip(values // (stage1.M * len(trials)), 1, 256))
        is_wanted = np.zeros(ls[-1] + 1, bool)
        is_wanted[ls] = True
        # That solver's state outgrows the cache, so it gains by taking several draws at once.
        length = size * (4 if self._block.solver == RANDOM_TIES and stage1.M <= 12 else 1)
        for start in range(1, ls[-1] + 1, length):
            wanted = is_wanted[start : start + length]
            if self._is_adaptive or stage1.split:  # a pool may have no row to spare
                parts = [self.ask(1, trials) for _ in wanted]
            else:  # a whole draw even at the end, so that l_max does not change the labels
                parts = [self.ask(size, trials) for _ in wanted[::size]]
            yield Batch.joined(parts, wanted)
