"""What a chooser is. It picks points from what has been seen, and never from the truth."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.rules.base import Batch, BlockContext, Needs


@dataclass(frozen=True)
class Chosen:
    """Points that await their labels, as [label, trial]."""

    classes: Indices  # the true ones, for the annotator alone
    points: Array
    regions: Indices | None = None  # if they were chosen by region


class ChooserState(ABC):
    """Follows a chooser through a block. `trials` lists those that have not stopped."""

    def __init__(self, block: BlockContext, rng: np.random.Generator) -> None:
        self.block, self.stage1, self.rng = block, block.stage1, rng

    @abstractmethod
    def choose(self, labels: int, trials: Indices) -> Chosen:
        """So many more points for each trial. Unless it is adaptive, that may be past the last l.

        self.stage1.sizes[region, trial or 1] is the share of the points in each region.
        """

    def observe(self, batch: Batch, trials: Indices) -> None:  # noqa: B027
        """The label that each trial's point was given. Only an adaptive chooser is told."""

    def in_regions(self, regions: Indices, trials: Indices) -> Chosen:
        """A random point of each of regions[label, trial]."""
        is_all = len(trials) == self.block.trials
        clusters = self.stage1.matching if is_all else self.stage1.matching.for_trials(trials)
        return Chosen(*self.stage1.true.draw_in_regions(clusters, regions, self.rng), regions)


@dataclass(frozen=True)
class Chooser(ABC):
    name: str  # in configs and tables

    needs: ClassVar[Needs] = Needs()
    is_adaptive: ClassVar[bool] = False  # if so, it is asked for one label at a time
    uses_clusters: ClassVar[bool] = True
    chooses_class: ClassVar[bool] = False  # first, and then a point of that class
    is_uniform_in_region: ClassVar[bool] = True  # it favours no point of a region over another

    def __str__(self) -> str:
        return self.name

    @property
    def setting(self) -> str:
        return f"sampling: {self.name}"

    @abstractmethod
    def start(self, block: BlockContext, rng: np.random.Generator) -> ChooserState: ...

    def class_weights(self, priors: Array) -> Array | None:
        """[class]: how much more often than at random it takes a point of each.

        None if that also depends on where the point lies.
        """
        return None


@dataclass(frozen=True)
class FromPool(Chooser):
    """Picks one of some fresh unlabelled points."""

    pool: int = 100

    is_adaptive = True
    is_uniform_in_region = False


class PoolState(ChooserState):
    def __init__(self, block: BlockContext, rng: np.random.Generator, pool: int) -> None:
        super().__init__(block, rng)
        self.pool = pool

    @abstractmethod
    def groups(self, trials: Indices) -> list[Indices]:
        """The trials, in groups whose pools fit in memory."""

    @abstractmethod
    def pick(self, points: Array, trials: Indices) -> Indices:
        """[trial]: a place among points[pool, trial]. Their classes are not shown."""

    def choose(self, labels: int, trials: Indices) -> Chosen:
        classes, points = [], []
        for group in self.groups(trials):
            pool_classes, pool = self.stage1.true.draw(self.rng, (self.pool, len(group)))
            picked = self.pick(pool, group), np.arange(len(group))
            classes.append(pool_classes[picked])
            points.append(pool[picked])
        return Chosen(np.concatenate(classes)[None], np.concatenate(points)[None])


class InRounds(ChooserState):
    """Goes through the groups that take part, [group, trial or 1], in a new order each round."""

    def __init__(self, block: BlockContext, rng: np.random.Generator, takes_part: Array) -> None:
        super().__init__(block, rng)
        groups = len(takes_part)
        self._sits_out = ~np.broadcast_to(takes_part, (groups, block.trials)).T
        self._length = groups - self._sits_out.sum(axis=1)
        self._order = np.empty(self._sits_out.shape, np.min_scalar_type(groups))
        self._given = 0

    def next_groups(self, labels: int, trials: Indices) -> Indices:
        """[label, trial]."""
        groups, length = np.empty((labels, len(trials)), self._order.dtype), self._length[trials]
        for n in range(labels):
            place = self._given % length
            if (starting := trials[place == 0]).size:
                keys = self.rng.random((len(starting), self._order.shape[1]))
                self._order[starting] = (keys + self._sits_out[starting]).argsort(axis=1)
            groups[n] = self._order[trials, place]
            self._given += 1
        return groups
