"""A real table: as a config names it, as the truth, and as clusters. A point is a row's number."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
from scipy.special import softmax

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.models.base import Cells, Clustering, Scored, Truth
from sslmc_cli.models.general import IMPOSSIBLE, random_region, winners

NO_CLASS = -1
FARTHEST = 1e100  # of a scaled value, so that its square is finite
FEW_CLUSTERS = 8  # with more, it is faster to gather each row's scores together


@dataclass(frozen=True, eq=False)
class FeatureScaling:
    """The scaling of the features that the key `scale` asks for. By default it does nothing."""

    origin: Array | None = None  # [axis]
    unit: Array | None = None  # [axis]; 0 for a constant column, which says nothing of new rows

    @classmethod
    def of(cls, x: Array, scale: str) -> "FeatureScaling":
        """Measure a scaling on x[row, axis]: none, by range, or else by standard deviation."""
        if scale == "none":
            return cls()
        minimum, extent = x.min(axis=0), np.ptp(x, axis=0)
        if scale == "range":
            return cls(minimum, extent)
        return cls(x.mean(axis=0), x.std(axis=0) * (extent > 0))

    def __call__(self, x: Array) -> Array:
        """Scale the features x[row, axis]. A column that was constant when measured becomes 0."""
        if self.unit is None:
            return x
        scaled = x - self.origin
        unit = self.unit.clip(min=np.finfo(float).tiny)  # or its inverse would be infinite
        with np.errstate(over="ignore"):
            scaled *= np.where(self.unit > 0, 1 / unit, 0)
        return scaled.clip(-FARTHEST, FARTHEST, out=scaled)

    def undone(self, scaled: Array) -> Array:
        """Convert scaled features back to the table's units."""
        return scaled if self.unit is None else self.origin + scaled * self.unit


def fill_with_medians(x: Array, gaps: Array, measured: slice = slice(None)) -> None:
    """Fill the gaps of x in place, with each column's median over the `measured` rows."""
    for values, is_gap in zip(x.T, gaps.T, strict=True):
        known = values[measured][~is_gap[measured]]
        values[is_gap] = np.median(known) if len(known) else 0


@dataclass(frozen=True)
class TableData:
    """A table's features and classes. Tables are equal if the digests of their contents are."""

    x: Array = field(repr=False, compare=False)  # [row, axis], perhaps with no axis
    classes: Indices = field(repr=False, compare=False)  # [row], or NO_CLASS
    # Each row's cluster, [row], or its probability of each, [row, cluster].
    memberships: Array | None = field(default=None, repr=False, compare=False)
    # The user's DataFrame, for the user's estimators. It may hold text too.
    frame: Any = field(default=None, repr=False, compare=False)
    frame_axes: tuple[int, ...] = ()  # the column of the frame for each of the first axes of x
    gaps: Array | None = field(default=None, repr=False, compare=False)  # where x holds a median
    fault_in_features: str | None = field(default=None, repr=False, compare=False)  # why x is empty
    groups: Indices | None = field(default=None, repr=False, compare=False)  # [row]
    is_test: Array | None = field(default=None, repr=False, compare=False)  # [row]
    digest: str = field(init=False)

    setting = "data"  # the config key that defines it, for messages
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
            text_columns = np.setdiff1d(range(self.frame.shape[1]), self.frame_axes)
            texts = [self.frame.iloc[:, column].tolist() for column in text_columns]
            digest.update(repr((self.frame.columns.tolist(), texts)).encode())
        object.__setattr__(self, "digest", digest.hexdigest())

    def take(self, rows: Indices | slice) -> "TableData":
        """Return a table of only these rows."""

        def select_rows(values: Any) -> Any:
            return None if values is None else getattr(values, "iloc", values)[rows]

        names = ("x", "classes", "memberships", "frame", "gaps", "groups", "is_test")
        return replace(self, **{name: select_rows(getattr(self, name)) for name in names})

    def for_estimator(self, scaling: FeatureScaling, rows: Indices | slice = slice(None)) -> Any:
        """Return these rows' scaled features, as a DataFrame if the user gave one.

        The result may share memory with the table, so never change it.
        """
        if self.frame is None:
            return scaling(self.x[rows])
        frame, numbers = self.frame.iloc[rows].copy(deep=False), scaling(self.x[rows])
        for axis, position in enumerate(self.frame_axes):
            column = frame.iloc[:, position]  # if nothing changes it, it keeps its type
            if scaling.unit is not None or self.gaps is not None or column.dtype == "O":
                frame.isetitem(position, numbers[:, axis])
        return frame

    @property
    def labelled(self) -> Indices | slice:
        """The rows that have a class. The other rows are used only for clustering (Stage 1)."""
        has_class = self.classes != NO_CLASS
        return slice(None) if has_class.all() else np.flatnonzero(has_class)

    @cached_property
    def priors(self) -> tuple[float, ...]:
        counts = np.bincount(self.classes[self.labelled])
        return tuple((counts / counts.sum()).tolist())

    @property
    def stream_key(self) -> str:
        """The text that seeds the random streams.

        It holds only the table's size, so that other features or clusters are judged on the same
        rows.
        """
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
        """Draw one item from each of the given groups."""
        start, count, level = self._starts[groups], self._counts[groups], rng.random(groups.shape)
        if self._ends is None:
            return self._items[start + (level * count).astype(np.intp)]
        low, high = self._ends[start], self._ends[start + count]
        index = np.searchsorted(self._ends, low + level * (high - low), side="right") - 1
        return self._items[np.minimum(index, start + count - 1)]


@dataclass(frozen=True, eq=False)
class TableTruth(Truth):
    """A table as the truth. Labels are drawn with replacement, and the error is over all rows."""

    x: Array  # [row, ...]
    classes: Indices  # [row], in a narrow unsigned type
    # [class, row]: for a sample of a mixture, P(class | x), which measures mass with less noise.
    # For weighted rows, each row's weight under its class, scaled to a mean of 1.
    chances: Array | None = None
    K: int = 0  # the number of classes; needed only if the last classes may have no row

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
        """The chance of an error if a row is given a class, as [class, row]."""
        return 1 - self.class_chances(np.arange(len(self.classes)))

    @cached_property
    def _by_class(self) -> GroupSampler:
        return GroupSampler(np.arange(len(self.classes)), self.classes, np.ones(len(self.classes)))

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> tuple[Indices, Array]:
        """Draw random rows with replacement, and return their classes and row numbers."""
        rows = rng.integers(len(self.classes), size=shape)
        return self.classes.take(rows), rows

    def points(self, classes: Indices, rng: np.random.Generator) -> Array:
        return self._by_class.draw(classes, rng)

    def draw_in_regions(
        self, learnt: "RowClusters", regions: Indices, rng: np.random.Generator
    ) -> tuple[Indices, Array]:
        """Draw a random row of each given region, and return the classes and row numbers."""
        rows = learnt.by_region.draw(regions, rng)
        return self.classes.take(rows), rows

    def features(self, points: Array) -> Array:
        return self.x[points]

    def class_chances(self, points: Array) -> Array:
        """Return P(class | row) as [class, ...]. Without `chances`, it is 1 for the row's class."""
        if self.chances is not None:
            return self.chances[:, points]
        return np.equal.outer(np.arange(len(self.priors)), self.classes[points]).astype(float)

    def region_mass(self, learnt: "RowClusters") -> Array:
        """Return mass[c, j]: the share of the rows that are of class c and lie in region j."""
        rows, regions, share = learnt.members
        K, M = len(self.priors), learnt.count
        if self.chances is None:
            cells = self.classes[rows].astype(np.intp) * M + regions
            counts = np.bincount(cells, share, K * M).reshape(K, M)
        else:
            counts = np.array(
                [np.bincount(regions, chances[rows] * share, M) for chances in self.chances]
            )
        return counts / len(self.classes)

    def regret(self, learnt: "RowClusters") -> Array:
        """Return [class, region]: the excess error that comes from giving a region that class."""
        mass = self.region_mass(learnt)
        rows, regions, share = learnt.members
        best_chances = share if self.chances is None else share * self.chances.max(axis=0)[rows]
        # The mass that a region would get right if each of its rows had its likeliest class.
        best_mass = np.bincount(regions, best_chances, learnt.count) / len(self.classes)
        return (best_mass - mass).clip(min=0)

    def expected_log_joint(self, learnt: "RowClusters") -> Array:
        """Return [class, cluster]: the mean that one random label adds to PC_SSL's scores."""
        rows = np.arange(len(self.classes))
        return self.class_chances(rows) @ learnt.log_joint(rows[None])[:, 0].T / len(rows)

    def cells(self, learnt: "RowClusters") -> Cells:
        """Make a cell of each row."""
        rows = np.arange(len(self.classes))
        log_joint = learnt.log_joint(rows[None])[:, 0]
        is_best, posterior = winners(log_joint), softmax(log_joint, axis=0)
        true_mass = self.class_chances(rows) / len(rows)
        return Cells(true_mass, posterior / len(rows), is_best / is_best.sum(axis=0))


@dataclass(frozen=True, eq=False)
class RowClusters(Clustering):
    """A clustering of a table's rows: either each row's cluster, or its score for each one."""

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
        """Three parallel arrays: rows, their regions, and their shares in those regions.

        A row where m clusters tie is listed m times, each with a share of 1/m.
        """
        if self.scores is None:
            assert self.hard is not None
            return np.arange(len(self.hard)), self.hard.astype(np.intp), np.ones(len(self.hard))
        rows, regions = np.nonzero(winners(self.scores).T)
        return rows, regions, 1 / np.bincount(rows)[rows]

    @cached_property
    def by_region(self) -> GroupSampler:
        """A sampler that draws a random row of a given region."""
        return GroupSampler(*self.members)

    @cached_property
    def weights(self) -> Array:
        assert self.scores is not None
        return softmax(self.scores, axis=0).mean(axis=1)

    def take(self, rows: Indices | slice) -> "RowClusters":
        """Return the clustering of only these rows."""
        if self.scores is None:
            return replace(self, hard=np.asarray(self.hard)[rows])
        return replace(self, scores=np.ascontiguousarray(self.scores[:, rows]))

    def means(self, x: Array) -> Array:
        """Return each region's mean of x, [region, axis]. An empty one gets the overall mean."""
        rows, regions, share = self.members
        means = np.tile(x.mean(axis=0), (self.count, 1))
        sizes = np.bincount(regions, share)
        non_empty = np.flatnonzero(sizes)
        for axis, column in enumerate(x.T):
            sums = np.bincount(regions, column[rows] * share)
            means[non_empty, axis] = sums[non_empty] / sizes[non_empty]
        return means

    @cached_property
    def _only_region(self) -> Indices | None:
        """Each row's region, or None if clusters tie at some row."""
        rows, regions, _ = self.members
        is_tied = len(rows) > rows[-1] + 1
        return None if is_tied else regions.astype(np.min_scalar_type(self.count))

    @cached_property
    def _scores_by_row(self) -> Array:
        assert self.scores is not None
        return np.ascontiguousarray(self.scores.T)

    def log_joint(self, points: Array) -> Array:
        """Score the given rows for each cluster, as [cluster, label, trial], with 0 the best."""
        if self.hard is not None:
            is_member = np.equal.outer(np.arange(self.count), self.hard.take(points))
            return np.where(is_member, 0.0, IMPOSSIBLE)
        assert self.scores is not None
        if self.count > FEW_CLUSTERS:
            # The scores lie in memory as [trial, label, cluster], as the solvers read them.
            return self._scores_by_row.take(points.T, axis=0).T
        return self.scores.take(points, axis=1)

    def region(self, points: Array, scored: Scored, rng: np.random.Generator) -> Indices:
        """Return the cluster of each given row. Ties between clusters are broken at random."""
        if self._only_region is None:
            return random_region(scored(), rng)
        return self._only_region.take(points)
