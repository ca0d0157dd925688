"""What a chooser is. It picks points from what has been seen, and never from the truth."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.real_table import NO_CLASS
from sslmc_cli.models.split import RowsLeft
from sslmc_cli.rules.base import Batch, BlockContext, Needs


@dataclass(frozen=True)
class Chosen:
    """Points that await their labels, as [label, trial]."""

    classes: Indices  # the true ones, for the annotator alone
    points: Array
    regions: Indices | None = None  # if they were chosen by region


class ChooserState:
    """Follows a chooser through a block. `trials` lists those that have not stopped."""

    draws_by: ClassVar[Literal["class", "region", None]] = None  # the groups of in_groups

    def __init__(self, block: BlockContext, rng: np.random.Generator) -> None:
        self.block, self.stage1, self.rng = block, block.stage1, rng
        self._left: RowsLeft | None = None  # of a split's pool, where no row is labelled twice

    def choose(self, labels: int, trials: Indices) -> Chosen:
        """So many more points for each trial. Unless it is adaptive, that may be past the last l.

        By default they are the paper's: independent points of the mixture.
        """
        if self.stage1.split:
            return self._of_pool(self._rows_left().draw(0, trials, self.rng))
        return Chosen(*self.stage1.true.draw(self.rng, (labels, len(trials))))

    def observe(self, batch: Batch, trials: Indices) -> None:
        """The label that each trial's point was given. Only an adaptive chooser is told."""

    def in_groups(self, groups: Indices, trials: Indices) -> Chosen:
        """A random point of each of the classes or regions groups[label, trial]."""
        regions = groups if self.draws_by == "region" else None
        if self.stage1.split:
            return self._of_pool(self._rows_left().draw(groups[0], trials, self.rng), regions)
        if regions is None:
            return Chosen(groups, self.stage1.true.points(groups, self.rng))
        is_all = len(trials) == self.block.trials
        clusters = self.stage1.matching if is_all else self.stage1.matching.for_trials(trials)
        return Chosen(*self.stage1.true.draw_in_regions(clusters, regions, self.rng), regions)

    def has_points(self) -> Array:
        """[class or region, trial or 1]: whether in_groups can still draw from it."""
        if self.stage1.split:
            return self._rows_left().counts > 0
        if self.draws_by == "region":
            return self.stage1.sizes > 0
        return np.ones((self.stage1.K, 1), bool)

    def _rows_left(self) -> RowsLeft:
        if self._left is None:
            assert self.stage1.split
            classes, clusters = self.stage1.split.pool.classes, self.stage1.matching
            rows = np.flatnonzero(classes != NO_CLASS)
            groups, count = np.zeros_like(rows), 1
            if self.draws_by == "class":
                groups, count = classes[rows], self.stage1.K
            elif self.draws_by == "region":
                regions = clusters.region(
                    rows[None], lambda: clusters.log_joint(rows[None]), self.rng
                )
                groups, count = regions[0], self.stage1.M
            self._left = RowsLeft(rows, groups, count, self.block.trials)
        return self._left

    def _of_pool(self, rows: Indices, regions: Indices | None = None) -> Chosen:
        """A pool is asked for one label at a time."""
        assert self.stage1.split
        classes = self.stage1.split.pool.classes[rows].astype(np.min_scalar_type(self.stage1.K))
        return Chosen(classes[None], rows[None], regions)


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


class AtRandom(Chooser):
    """`sampling: random`: the paper's labelled set."""

    uses_clusters = False

    def start(self, block: BlockContext, rng: np.random.Generator) -> ChooserState:
        return ChooserState(block, rng)

    def class_weights(self, priors: Array) -> Array:
        return np.ones(len(priors))


RANDOM = AtRandom("random")


@dataclass(frozen=True)
class AmongCandidates(Chooser):
    """Picks one of some fresh unlabelled points."""

    candidates: int = 100

    is_adaptive = True
    is_uniform_in_region = False


class CandidatesState(ChooserState, ABC):
    def __init__(self, block: BlockContext, rng: np.random.Generator, candidates: int) -> None:
        super().__init__(block, rng)
        split = block.stage1.split
        self.candidates = min(candidates, len(split.pool.x)) if split else candidates

    @abstractmethod
    def groups(self, trials: Indices) -> list[Indices]:
        """The trials, in groups whose candidates fit in memory."""

    @abstractmethod
    def pick(self, points: Array, trials: Indices) -> Indices:
        """[trial]: a place among points[candidate, trial]. Their classes are not shown."""

    def choose(self, labels: int, trials: Indices) -> Chosen:
        if self.stage1.split:
            left, groups = self._rows_left(), self.groups(trials)
            rows = [
                left.pick(self.candidates, partial(self.pick, trials=g), g, self.rng)
                for g in groups
            ]
            return self._of_pool(np.concatenate(rows))
        classes, points = [], []
        for group in self.groups(trials):
            drawn_classes, drawn = self.stage1.true.draw(self.rng, (self.candidates, len(group)))
            picked = self.pick(drawn, group), np.arange(len(group))
            classes.append(drawn_classes[picked])
            points.append(drawn[picked])
        return Chosen(np.concatenate(classes)[None], np.concatenate(points)[None])


class InRounds(ChooserState):
    """Goes through the classes or regions that still have points, in a new order each round."""

    def __init__(self, block: BlockContext, rng: np.random.Generator) -> None:
        super().__init__(block, rng)
        groups = len(self.has_points())
        self._order = np.empty((block.trials, groups), np.min_scalar_type(groups))
        self._place, self._length = np.zeros((2, block.trials), int)  # in each trial's round

    def choose(self, labels: int, trials: Indices) -> Chosen:
        groups = np.empty((labels, len(trials)), self._order.dtype)
        for n in range(labels):
            if (starting := trials[self._place[trials] == self._length[trials]]).size:
                takes_part = np.broadcast_to(self.has_points().T, self._order.shape)[starting]
                keys = self.rng.random(takes_part.shape)
                self._order[starting] = (keys + ~takes_part).argsort(axis=1)
                self._place[starting], self._length[starting] = 0, takes_part.sum(axis=1)
            groups[n] = self._order[trials, self._place[trials]]
            self._place[trials] += 1
        return self.in_groups(groups, trials)
