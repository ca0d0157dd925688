"""The labels of a block: a chooser picks each point, and an annotator says what it is."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.choosers.base import Chooser
from sslmc_cli.rules.base import Batch, BlockContext
from sslmc_cli.solvers.base import RANDOM_TIES
from sslmc_cli.streams import stream

BATCH_VALUES = 1 << 17  # values of evidence that are held at once, with few clusters
FEW_CLUSTERS = 12
MOST_LABELS_PER_DRAW = 256


@dataclass(frozen=True)
class Annotator:
    """The source of labels, which may give wrong ones."""

    noise: float = 0.0  # ρ: the chance that a label is replaced by one of the other classes

    setting = "label_noise"

    def answer(self, classes: Indices, K: int, rng: np.random.Generator) -> Indices:
        """Return a label for each true class: that class or, by noise, another one at random."""
        if not self.noise:
            return classes
        shift = rng.integers(1, K, classes.shape) * (rng.random(classes.shape) < self.noise)
        return ((classes + shift) % K).astype(classes.dtype)

    def label_weights(self, class_weights: Array) -> Array:
        """Return the joint weights of given label and true class under noise, as [label, class]."""
        clean = np.diag(class_weights)
        wrong = (class_weights - clean) / (len(class_weights) - 1)
        return (1 - self.noise) * clean + self.noise * wrong


class Labelling:
    """Draws the labelled points for all the trials of one block."""

    def __init__(
        self, chooser: Chooser, annotator: Annotator, block: BlockContext, rng: np.random.Generator
    ) -> None:
        self._block, self._annotator = block, annotator
        self._is_adaptive = chooser.is_adaptive
        self._state = chooser.start(block, rng)
        self._noise_rng = stream(rng, "label noise")  # so that every rate sees the same points
        self._region_rng = stream(rng, "regions")

    def ask(self, labels: int, trials: Indices) -> Batch:
        """Choose and label the next points of these trials.

        With an adaptive chooser, ask for one label at a time.
        """
        stage1 = self._block.stage1
        if len(trials) < self._block.trials:
            stage1 = stage1.for_trials(trials)
        chosen = self._state.choose(labels, trials)
        given_classes = self._annotator.answer(chosen.classes, stage1.K, self._noise_rng)
        wanted = np.ones(labels, bool)
        batch = Batch(
            given_classes, chosen.points, wanted, stage1, self._region_rng, chosen.regions
        )
        if self._is_adaptive:
            self._state.observe(batch, trials)
        return batch

    def batches(self, ls: Indices) -> Iterator[Batch]:
        """Yield every trial's labels in batches, up to the largest l in ls.

        A batch's `wanted` marks the labels after which the error is measured.
        """
        stage1, trials = self._block.stage1, np.arange(self._block.trials)
        has_few_clusters = stage1.M <= FEW_CLUSTERS
        values = BATCH_VALUES if has_few_clusters else 4 * BATCH_VALUES
        draw_size = int(np.clip(values // (stage1.M * len(trials)), 1, MOST_LABELS_PER_DRAW))
        is_wanted = np.zeros(ls[-1] + 1, bool)
        is_wanted[ls] = True
        batch_size = draw_size
        if self._block.solver == RANDOM_TIES and has_few_clusters:
            batch_size *= 4  # this solver's state outgrows the cache, so it gains from long batches
        for start in range(1, ls[-1] + 1, batch_size):
            wanted = is_wanted[start : start + batch_size]
            if self._is_adaptive or stage1.split:  # a pool may have no row to spare
                draws = [self.ask(1, trials) for _ in wanted]
            else:  # a whole draw even at the end, so that l_max does not change the labels
                draws = [self.ask(draw_size, trials) for _ in wanted[::draw_size]]
            yield Batch.joined(draws, wanted)
