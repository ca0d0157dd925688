"""The base classes of choosers, which pick the points to label without seeing their classes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.real_table import NO_CLASS
from sslmc_cli.models.split import RowsLeft
from sslmc_cli.rules.base import Batch, BlockContext, Needs


@dataclass(frozen=True)
class Chosen:
    """Points that await their labels, as [label, trial]."""

    classes: Indices  # the true classes, which only the annotator may read
    points: Array
    regions: Indices | None = None  # if they were chosen by region


class ChooserState:
    """A chooser's state during one block of trials. This base class picks points at random.

    In each method, `trials` lists the trials that have not stopped.
    """

    # What a group is, in the methods in_groups and has_points.
    draws_by: ClassVar[Literal["class", "region", None]] = None

    def __init__(self, block: BlockContext, rng: np.random.Generator) -> None:
        self.block, self.stage1, self.rng = block, block.stage1, rng
        self._unlabelled: RowsLeft | None = None  # no row of a pool is labelled twice

    def choose(self, labels: int, trials: Indices) -> Chosen:
        """Pick `labels` more points to label in each trial; by default, at random as in the paper.

        A chooser that is not adaptive may be asked for more points than the last l needs.
        """
        if self.stage1.split:
            return self._from_pool(self._rows_left().draw(0, trials, self.rng))
        return Chosen(*self.stage1.true.draw(self.rng, (labels, len(trials))))

    def observe(self, batch: Batch, trials: Indices) -> None:
        """Record the label that each trial's point was given. Only adaptive choosers are called."""

    def in_groups(self, groups: Indices, trials: Indices) -> Chosen:
        """Draw a random point from each class or region that groups[label, trial] names."""
        regions = groups if self.draws_by == "region" else None
        if self.stage1.split:
            return self._from_pool(self._rows_left().draw(groups[0], trials, self.rng), regions)
        if regions is None:
            return Chosen(groups, self.stage1.true.points(groups, self.rng))
        clusters = self.stage1.matching
        if len(trials) != self.block.trials:
            clusters = clusters.for_trials(trials)
        return Chosen(*self.stage1.true.draw_in_regions(clusters, regions, self.rng), regions)

    def has_points(self) -> Array:
        """Return whether each group still has a point to draw, as [class or region, trial or 1]."""
        if self.stage1.split:
            return self._rows_left().counts > 0
        if self.draws_by == "region":
            return self.stage1.sizes > 0
        return np.ones((self.stage1.K, 1), bool)

    def _rows_left(self) -> RowsLeft:
        """Return the pool's rows that can still be labelled, grouped as draws_by says."""
        if self._unlabelled is None:
            assert self.stage1.split
            classes, clusters = self.stage1.split.pool.classes, self.stage1.matching
            rows = np.flatnonzero(classes != NO_CLASS)
            groups, group_count = np.zeros_like(rows), 1
            if self.draws_by == "class":
                groups, group_count = classes[rows], self.stage1.K
            elif self.draws_by == "region":
                regions = clusters.region(
                    rows[None], lambda: clusters.log_joint(rows[None]), self.rng
                )
                groups, group_count = regions[0], self.stage1.M
            self._unlabelled = RowsLeft(rows, groups, group_count, self.block.trials)
        return self._unlabelled

    def _from_pool(self, rows: Indices, regions: Indices | None = None) -> Chosen:
        """Return the pool's rows[trial] as chosen points. A pool gives one label at a time."""
        assert self.stage1.split
        classes = self.stage1.split.pool.classes[rows].astype(np.min_scalar_type(self.stage1.K))
        return Chosen(classes[None], rows[None], regions)


@dataclass(frozen=True)
class Chooser(ABC):
    """A way to pick the points that get labels: one value of the config key `sampling`."""

    name: str  # in configs and tables

    needs: ClassVar[Needs] = Needs()
    is_adaptive: ClassVar[bool] = False  # if so, it is asked for one label at a time
    uses_clusters: ClassVar[bool] = True
    chooses_class: ClassVar[bool] = False  # it picks a class, and then a point of that class
    is_uniform_in_region: ClassVar[bool] = True  # it favours no point of a region over another

    def __str__(self) -> str:
        return self.name

    @property
    def setting(self) -> str:
        return f"sampling: {self.name}"

    @abstractmethod
    def start(self, block: BlockContext, rng: np.random.Generator) -> ChooserState:
        """Return the state that chooses the points to label in one block of trials."""

    def class_weights(self, priors: Array) -> Array | None:
        """Return, for each class, how many times more often than at random its points are picked.

        Return None if that also depends on where a point lies.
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
    """A chooser that draws fresh unlabelled candidates for each label, and picks one of them."""

    candidates: int = 100

    is_adaptive = True
    is_uniform_in_region = False


class CandidatesState(ChooserState, ABC):
    """The state of a chooser that picks among candidates. A subclass says which to pick."""

    def __init__(self, block: BlockContext, rng: np.random.Generator, candidates: int) -> None:
        super().__init__(block, rng)
        split = block.stage1.split
        self.candidates = min(candidates, len(split.pool.x)) if split else candidates

    @abstractmethod
    def groups(self, trials: Indices) -> list[Indices]:
        """Split the trials into groups whose candidates fit in memory."""

    @abstractmethod
    def pick(self, points: Array, trials: Indices) -> Indices:
        """Return the index of each trial's candidate to label, among points[candidate, trial]."""

    def choose(self, labels: int, trials: Indices) -> Chosen:
        """Draw candidates for each trial, and return the one point that `pick` selects."""
        if self.stage1.split:
            rows_left, groups = self._rows_left(), self.groups(trials)
            rows = [
                rows_left.pick(self.candidates, partial(self.pick, trials=group), group, self.rng)
                for group in groups
            ]
            return self._from_pool(np.concatenate(rows))
        classes, points = [], []
        for group in self.groups(trials):
            drawn_classes, drawn_points = self.stage1.true.draw(
                self.rng, (self.candidates, len(group))
            )
            picked = self.pick(drawn_points, group), np.arange(len(group))
            classes.append(drawn_classes[picked])
            points.append(drawn_points[picked])
        return Chosen(np.concatenate(classes)[None], np.concatenate(points)[None])


class InRounds(ChooserState):
    """A state that visits each class or region with points left, in a new order each round."""

    def __init__(self, block: BlockContext, rng: np.random.Generator) -> None:
        super().__init__(block, rng)
        group_count = len(self.has_points())
        self._order = np.empty((block.trials, group_count), np.min_scalar_type(group_count))
        self._place, self._length = np.zeros((2, block.trials), int)  # in each trial's round

    def choose(self, labels: int, trials: Indices) -> Chosen:
        """Draw a point from each of the next `labels` classes or regions in each trial's round."""
        groups = np.empty((labels, len(trials)), self._order.dtype)
        for n in range(labels):
            starting = trials[self._place[trials] == self._length[trials]]  # a new round
            if starting.size:
                takes_part = np.broadcast_to(self.has_points().T, self._order.shape)[starting]
                keys = self.rng.random(takes_part.shape)
                # Adding 1 to a key sorts an empty group past the end of the round.
                self._order[starting] = (keys + ~takes_part).argsort(axis=1)
                self._place[starting], self._length[starting] = 0, takes_part.sum(axis=1)
            groups[n] = self._order[trials, self._place[trials]]
            self._place[trials] += 1
        return self.in_groups(groups, trials)
