"""A real table: as a config names it, as the truth, and as clusters. A point is a row's number."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
from scipy.special import softmax

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import Cells, Clustering, Scored, Truth
from sslmc_cli.models.general import IMPOSSIBLE, random_region, winners

NO_CLASS = -1
FARTHEST = 1e100  # of a scaled value, so that its square is finite


@dataclass(frozen=True, eq=False)
class FeatureScaling:
    """The key `scale`. By default it changes nothing."""

    origin: Array | None = None  # [axis]
    unit: Array | None = None  # [axis]; 0 for a constant column, which says nothing of new rows

    @classmethod
    def of(cls, x: Array, scale: str) -> "FeatureScaling":
        if scale == "none":
            return cls()
        least, extent = x.min(axis=0), np.ptp(x, axis=0)
        if scale == "range":
            return cls(least, extent)
        return cls(x.mean(axis=0), x.std(axis=0) * (extent > 0))

    def __call__(self, x: Array) -> Array:
        if self.unit is None:
            return x
        scaled = x - self.origin
        unit = self.unit.clip(min=np.finfo(float).tiny)  # or its inverse would be infinite
        with np.errstate(over="ignore"):
            scaled *= np.where(self.unit > 0, 1 / unit, 0)
        return scaled.clip(-FARTHEST, FARTHEST, out=scaled)

    def undone(self, scaled: Array) -> Array:
        return scaled if self.unit is None else self.origin + scaled * self.unit


def fill_with_medians(x: Array, gaps: Array, measured: slice = slice(None)) -> None:
    """In place, with each column's median over the measured rows."""
    for values, is_gap in zip(x.T, gaps.T, strict=True):
        known = values[measured][~is_gap[measured]]
        values[is_gap] = np.median(known) if len(known) else 0


@dataclass(frozen=True)
class TableData:
    """It is known by a digest of its arrays, so an edited table is another one."""

    x: Array = field(repr=False, compare=False)  # [row, axis], perhaps with no axis
    classes: Indices = field(repr=False, compare=False)  # [row], or NO_CLASS
    # Each row's cluster, [row], or its probability of each, [row, cluster].
    memberships: Array | None = field(default=None, repr=False, compare=False)
    # The user's DataFrame, for their own estimators. It may hold text too.
    frame: Any = field(default=None, repr=False, compare=False)
    frame_axes: tuple[int, ...] = ()  # the column of the frame for each of the first axes of x
    gaps: Array | None = field(default=None, repr=False, compare=False)  # where x holds a median
    fault_in_features: str | None = field(default=None, repr=False, compare=False)  # why x is empty
    groups: Indices | None = field(default=None, repr=False, compare=False)  # [row]
    is_test: Array | None = field(default=None, repr=False, compare=False)  # [row]
    digest: str = field(init=False)

    setting = "data"
    unit = 1.0

    def __post_init__(self) -> None:
        digest = sha256()
        for array in (self.x, self.classes, self.memberships, self.groups, self.is_test):
            if array is not None:
                digest.update(repr(array.shape).encode())
                digest.update(array.reshape(-1).data)
        if self.gaps is not None:
            digest.update(self.gaps.tobytes())
        if self.frame is not None:
            others = np.setdiff1d(range(self.frame.shape[1]), self.frame_axes)
            texts = [self.frame.iloc[:, place].tolist() for place in others]
            digest.update(repr((self.frame.columns.tolist(), texts)).encode())
        object.__setattr__(self, "digest", digest.hexdigest())

    def take(self, rows: Indices | slice) -> "TableData":
        def of_rows(own: Any) -> Any:
            return None if own is None else getattr(own, "iloc", own)[rows]

        names = ("x", "classes", "memberships", "frame", "gaps", "groups", "is_test")
        return replace(self, **{name: of_rows(getattr(self, name)) for name in names})

    def for_estimator(self, scaling: FeatureScaling, rows: Indices | slice = slice(None)) -> Any:
        """The features of these rows, in the form that the user gave. Never change them."""
        if self.frame is None:
            return scaling(self.x[rows])
        frame, numbers = self.frame.iloc[rows].copy(deep=False), scaling(self.x[rows])
        for axis, place in enumerate(self.frame_axes):
            column = frame.iloc[:, place]  # if nothing changes it, it keeps its type
            if scaling.unit is not None or self.gaps is not None or column.dtype == "O":
                frame.isetitem(place, numbers[:, axis])
        return frame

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


class GroupSampler:
    """Draws an item of a given group, in proportion to the items' weights."""

    def __init__(self, items: Indices, groups: Indices, weights: Array) -> None:
        order = np.argsort(groups, kind="stable")
        self._items, groups, weights = items[order], groups[order], weights[order]
        self._counts = np.bincount(groups)
        self._starts = self._counts.cumsum() - self._counts
        self._ends = None if np.all(weights == 1) else np.append(0, weights.cumsum())

    def draw(self, groups: Indices, rng: np.random.Generator) -> Indices:
        start, count, level = self._starts[groups], self._counts[groups], rng.random(groups.shape)
        if self._ends is None:
            return self._items[start + (level * count).astype(np.intp)]
        low, high = self._ends[start], self._ends[start + count]
        place = np.searchsorted(self._ends, low + level * (high - low), side="right") - 1
        return self._items[np.minimum(place, start + count - 1)]


@dataclass(frozen=True, eq=False)
class TableTruth(Truth):
    """Labels are drawn with replacement, and the error is over all the rows."""

    x: Array  # [row, ...]
    classes: Indices  # [row], in a narrow unsigned type
    # [class, row]: for a sample of a mixture, P(class | x), which measures mass with less noise.
    # Rows that differ in weight have it here, in their class, with a mean of 1.
    chances: Array | None = None
    K: int = 0  # if the last classes may have no row

    __hash__ = object.__hash__

    @cached_property
    def priors(self) -> Array:  # type: ignore[override]
        return np.bincount(self.classes, minlength=self.K) / len(self.classes)

    @property
    def point_shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.x.shape[1:]

    @cached_property
    def least_error(self) -> float:
        return 0.0 if self.chances is None else float(self._losses.min(axis=0).mean())

    @property
    def _losses(self) -> Array:
        """[class, row]: the chance of an error, if the row is given that class."""
        return 1 - self.class_chances(np.arange(len(self.classes)))

    @cached_property
    def _by_class(self) -> GroupSampler:
        return GroupSampler(np.arange(len(self.classes)), self.classes, np.ones(len(self.classes)))

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> tuple[Indices, Array]:
        rows = rng.integers(len(self.classes), size=shape)
        return self.classes.take(rows), rows

    def points(self, classes: Indices, rng: np.random.Generator) -> Array:
        return self._by_class.draw(classes, rng)

    def draw_in_regions(
        self, learnt: "RowClusters", regions: Indices, rng: np.random.Generator
    ) -> tuple[Indices, Array]:
        rows = learnt.by_region.draw(regions, rng)
        return self.classes.take(rows), rows

    def features(self, points: Array) -> Array:
        return self.x[points]

    def class_chances(self, points: Array) -> Array:
        if self.chances is not None:
            return self.chances[:, points]
        return np.equal.outer(np.arange(len(self.priors)), self.classes[points]).astype(float)

    def region_mass(self, learnt: "RowClusters") -> Array:
        (rows, regions, share), K, M = learnt.members, len(self.priors), learnt.count
        if self.chances is None:
            cells = self.classes[rows].astype(np.intp) * M + regions
            counts = np.bincount(cells, share, K * M).reshape(K, M)
        else:
            counts = np.array([np.bincount(regions, own[rows] * share, M) for own in self.chances])
        return counts / len(self.classes)

    def regret(self, learnt: "RowClusters") -> Array:
        mass, (rows, regions, share) = self.region_mass(learnt), learnt.members
        best = share if self.chances is None else share * self.chances.max(axis=0)[rows]
        return (np.bincount(regions, best, learnt.count) / len(self.classes) - mass).clip(min=0)

    def expected_log_joint(self, learnt: "RowClusters") -> Array:
        rows = np.arange(len(self.classes))
        return self.class_chances(rows) @ learnt.log_joint(rows[None])[:, 0].T / len(rows)

    def cells(self, learnt: "RowClusters") -> Cells:
        """Each row is one."""
        rows = np.arange(len(self.classes))
        log_joint = learnt.log_joint(rows[None])[:, 0]
        best, believed = winners(log_joint), softmax(log_joint, axis=0)
        true_mass = self.class_chances(rows) / len(rows)
        return Cells(true_mass, believed / len(rows), best / best.sum(axis=0))


@dataclass(frozen=True, eq=False)
class RowClusters(Clustering):
    """Either each row's cluster, or its scores for all of them."""

    clusters: int
    hard: Indices | None = None  # [row]
    scores: Array | None = None  # [cluster, row]: log_joint, with 0 for the best
    learnt_centres: Array | None = None  # [cluster, axis], in the table's units
    can_tie: bool = field(default=True, init=False)  # a row can be drawn twice, or have a twin

    __hash__ = object.__hash__

    @property
    def count(self) -> int:
        return self.clusters

    @property
    def centres(self) -> Array:
        return np.asarray(self.learnt_centres)

    @cached_property
    def members(self) -> tuple[Indices, Indices, Array]:
        """Rows, their regions and their shares. A row where m clusters tie has 1/m in each."""
        if self.scores is None:
            assert self.hard is not None
            return np.arange(len(self.hard)), self.hard.astype(np.intp), np.ones(len(self.hard))
        rows, regions = np.nonzero(winners(self.scores).T)
        return rows, regions, 1 / np.bincount(rows)[rows]

    @cached_property
    def by_region(self) -> GroupSampler:
        return GroupSampler(*self.members)

    @cached_property
    def weights(self) -> Array:
        assert self.scores is not None
        return softmax(self.scores, axis=0).mean(axis=1)

    def take(self, rows: Indices | slice) -> "RowClusters":
        if self.scores is None:
            return replace(self, hard=np.asarray(self.hard)[rows])
        return replace(self, scores=np.ascontiguousarray(self.scores[:, rows]))

    def means(self, x: Array) -> Array:
        """[region, axis]: of its rows in x. An empty region's is that of all the rows."""
        rows, regions, share = self.members
        means, sizes = np.tile(x.mean(axis=0), (self.count, 1)), np.bincount(regions, share)
        filled = np.flatnonzero(sizes)
        for axis, own in enumerate(x.T):
            means[filled, axis] = np.bincount(regions, own[rows] * share)[filled] / sizes[filled]
        return means

    @cached_property
    def _only_region(self) -> Indices | None:
        """[row], unless clusters tie at some row."""
        rows, regions, _ = self.members
        is_tied = len(rows) > rows[-1] + 1
        return None if is_tied else regions.astype(np.min_scalar_type(self.count))

    @cached_property
    def _scores_by_row(self) -> Array:
        assert self.scores is not None
        return np.ascontiguousarray(self.scores.T)

    def log_joint(self, points: Array) -> Array:
        if self.hard is not None:
            is_own = np.equal.outer(np.arange(self.count), self.hard.take(points))
            return np.where(is_own, 0.0, IMPOSSIBLE)
        assert self.scores is not None
        if self.count > 8:  # in memory as [trial, label, cluster], as the solvers read them
            return self._scores_by_row.take(points.T, axis=0).T
        return self.scores.take(points, axis=1)

    def region(self, points: Array, scored: Scored, rng: np.random.Generator) -> Indices:
        if self._only_region is None:
            return random_region(scored(), rng)
        return self._only_region.take(points)
