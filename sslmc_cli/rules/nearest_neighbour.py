"""The class of the nearest labelled row: a running minimum of each class's distances."""

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.split import Split
from sslmc_cli.rules.base import BlockContext, Tracker
from sslmc_cli.rules.classifier import (
    ClassifierRule,
    Influence,
    centred,
    running_scores,
    squared_distances,
    tabulated,
)


def _nearness(split: Split) -> Influence:
    pool, test = centred(split)

    def nearness(rows: Indices) -> Array:
        return -squared_distances(pool[rows], test).astype(np.float32)

    return tabulated(nearness, split)


class NearestNeighbour(ClassifierRule):
    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker:
        split = block.stage1.split
        assert split
        return running_scores(
            split, block.trials, split.prepared(_nearness), np.maximum, np.float32(-np.inf)
        )


RULE = NearestNeighbour("nearest_neighbour", "Nearest neighbour")
