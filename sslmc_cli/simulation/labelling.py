"""The labels of a block: a chooser picks each point, and an annotator says what it is."""

from collections.abc import Iterator

import numpy as np

from sslmc_cli.models.arrays import Indices
from sslmc_cli.rules.base import Batch, Briefing
from sslmc_cli.simulation.scenario import Scenario
from sslmc_cli.simulation.streams import stream

BATCH_VALUES = 1 << 17  # evidence held at once by the trials of a few classes


class Labelling:
    def __init__(self, scenario: Scenario, briefing: Briefing, rng: np.random.Generator) -> None:
        self._briefing, self._annotator = briefing, scenario.annotator
        self._is_adaptive = scenario.chooser.is_adaptive
        self._choosing = scenario.chooser.start(briefing, rng)
        self._noise_rng = stream(rng, "label noise")  # so that every rate sees the same points
        self._region_rng = stream(rng, "regions")

    def ask(self, labels: int, trials: Indices) -> Batch:
        """The next labels of these trials. An adaptive chooser takes one at a time."""
        models = self._briefing.models
        if len(trials) < self._briefing.trials:
            models = models.for_trials(trials)
        chosen = self._choosing.choose(labels, trials)
        given = self._annotator.answer(chosen.classes, models.K, self._noise_rng)
        wanted = np.ones(labels, bool)
        batch = Batch(given, chosen.points, wanted, models, self._region_rng, chosen.regions)
        if self._is_adaptive:
            self._choosing.hear(batch, trials)
        return batch

    def batches(self, ls: Indices) -> Iterator[Batch]:
        """Every trial's labels, up to the last of the l that the table wants."""
        models, trials = self._briefing.models, np.arange(self._briefing.trials)
        values = BATCH_VALUES if models.M <= 12 else 4 * BATCH_VALUES
        size = int(np.clip(values // (models.M * len(trials)), 1, 256))
        is_wanted = np.zeros(ls[-1] + 1, bool)
        is_wanted[ls] = True
        for start in range(1, ls[-1] + 1, size):
            wanted = is_wanted[start : start + size]
            if self._is_adaptive:
                parts = [self.ask(1, trials) for _ in wanted]
            else:  # a whole batch even at the end, so that l_max does not change the labels
                parts = [self.ask(size, trials)]
            yield Batch.joined(parts, wanted)
