"""Which points get labels, and are the labels right?"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import Mixture
from sslmc_cli.simulation.learners import Models
from sslmc_cli.simulation.streams import stream

Shape = tuple[int, int]  # labels, trials


@dataclass(frozen=True)
class Labels:
    classes: Indices  # [label, trial]: as given, right or wrong
    x: Array  # [label, trial], or [label, trial, axis]
    regions: Indices | None = None  # [label, trial], if the points were chosen by region


@dataclass(frozen=True)
class LabelSource(ABC):
    @property
    @abstractmethod
    def setting(self) -> str:
        """How a config asks for it."""

    @property
    def noise(self) -> float:
        """ρ: the chance that a label is wrong."""
        return 0.0

    @abstractmethod
    def batches(self, models: Models, shape: Shape, rng: np.random.Generator) -> Iterator[Labels]:
        """Without end."""

    def label_weights(self, priors: Array) -> Array | None:
        """[label, class]: how much more often than at random a class's point gets that label.

        None if it also depends on where the point lies.
        """
        return None


class RandomLabels(LabelSource):
    """The paper's labelled set: independent points of the mixture."""

    setting = "sampling: random"

    def batches(self, models: Models, shape: Shape, rng: np.random.Generator) -> Iterator[Labels]:
        while True:
            yield Labels(*models.true.draw(rng, shape))

    def label_weights(self, priors: Array) -> Array:
        return np.eye(len(priors))


def _rounds(takes_part: Array, shape: Shape, rng: np.random.Generator) -> Iterator[Indices]:
    """[label, trial]: the groups that take part, [group, trial or 1], in a new order each round."""
    (labels, trials), groups = shape, len(takes_part)
    sits_out = ~np.broadcast_to(takes_part, (groups, trials)).T
    length, each = groups - sits_out.sum(axis=1), np.arange(trials)
    order, given = np.empty((trials, groups), np.min_scalar_type(groups)), 0
    while True:
        batch = np.empty(shape, order.dtype)
        for n in range(labels):
            place = given % length
            if (starting := np.flatnonzero(place == 0)).size:
                keys = rng.random((len(starting), groups)) + sits_out[starting]
                order[starting] = keys.argsort(axis=1)
            batch[n], given = order[each, place], given + 1
        yield batch


class PerClass(LabelSource):
    """Rounds of one point of each class. It takes someone who can find one of each."""

    setting = "sampling: per_class"

    def batches(self, models: Models, shape: Shape, rng: np.random.Generator) -> Iterator[Labels]:
        for classes in _rounds(np.ones((models.K, 1), bool), shape, rng):
            yield Labels(classes, models.true.points(classes, rng))

    def label_weights(self, priors: Array) -> Array:
        return np.diag(1 / (len(priors) * priors))


@lru_cache(maxsize=1)
def _is_filled(true: Mixture, learnt: Mixture) -> Array:
    """[region, trial or 1]: whether any point falls there."""
    return true.region_mass(learnt).sum(axis=0).reshape(len(true.priors), -1) > 0


class PerRegion(LabelSource):
    """Rounds of one point from each learnt region that is not empty. Anyone can choose so."""

    setting = "sampling: per_region"

    def batches(self, models: Models, shape: Shape, rng: np.random.Generator) -> Iterator[Labels]:
        true, learnt = models.true, models.matching
        for regions in _rounds(_is_filled(true, learnt), shape, rng):
            yield Labels(*true.draw_in_regions(learnt, regions, rng), regions)


@dataclass(frozen=True)
class Noisy(LabelSource):
    """Another source's labels, each replaced now and then by one of the other classes."""

    clean: LabelSource
    rate: float

    @property
    def setting(self) -> str:
        return "label_noise"

    @property
    def noise(self) -> float:
        return self.rate

    def batches(self, models: Models, shape: Shape, rng: np.random.Generator) -> Iterator[Labels]:
        own = stream(rng, "label noise")  # so that every rate sees the same points
        for labels in self.clean.batches(models, shape, rng):
            shift = own.integers(1, models.K, shape) * (own.random(shape) < self.rate)
            given = (labels.classes + shift) % models.K
            yield replace(labels, classes=given.astype(labels.classes.dtype))

    def label_weights(self, priors: Array) -> Array | None:
        if (clean := self.clean.label_weights(priors)) is None:
            return None
        wrong = (clean.sum(axis=0) - clean) / (len(priors) - 1)
        return (1 - self.rate) * clean + self.rate * wrong


SAMPLINGS = {"random": RandomLabels(), "per_class": PerClass(), "per_region": PerRegion()}
