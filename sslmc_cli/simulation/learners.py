"""Stage 1: which model does a trial believe?"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from sslmc_cli.errors import SettingError
from sslmc_cli.models.arrays import Array
from sslmc_cli.models.base import Mixture, bayes_error, regret
from sslmc_cli.models.em import learn_models
from sslmc_cli.models.gaussian_line import GaussianLine
from sslmc_cli.models.spec import Spec, build

MAX_FITTED_CLASSES = 20
MAX_FITTED_SEPARATION = 1000


@lru_cache(maxsize=8)
def least_error(true: Mixture) -> float:
    """The Bayes error. Every block asks for it, and weighing many regions takes a while."""
    return bayes_error(true.region_mass(true))


@dataclass(frozen=True)
class Models:
    true: Mixture
    matching: Mixture  # what Stage 2 believes
    classifying: Mixture  # what Stage 3 believes
    reports: dict[str, Array] = field(default_factory=dict)  # [trial]: how the learning went

    @property
    def K(self) -> int:
        return len(self.true.priors)

    @cached_property
    def regret(self) -> Array:
        """[class, region, trial or 1]: what it costs to give the region that class."""
        return regret(self.true, self.classifying).reshape(self.K, self.K, -1)


@dataclass(frozen=True)
class Learner(ABC):
    @property
    @abstractmethod
    def setting(self) -> str:
        """How a config asks for it."""

    @abstractmethod
    def learn(self, truth: Spec, rng: np.random.Generator, trials: int) -> Models: ...

    def check(self, truth: Spec) -> None:  # noqa: B027
        """Raise SettingError if it cannot learn this truth."""

    def typical(self, truth: Spec) -> Models:
        """One set of models that stands for those of all trials."""
        return self.learn(truth, np.random.default_rng(0), 1)

    def columns(self) -> dict[str, float]:
        """What the table says of it, beside its reports."""
        return {}


@dataclass(frozen=True)
class TrueModel(Learner):
    """Infinite unlabelled data has revealed the truth, as the paper assumes."""

    @property
    def setting(self) -> str:
        return "u: inf"

    def learn(self, truth: Spec, rng: np.random.Generator, trials: int) -> Models:
        true = build(truth)
        return Models(true, true, true)


@dataclass(frozen=True)
class WrongModel(Learner):
    """Section 8.2."""

    learnt: Spec
    in_matching: bool  # or in Stage 3 only
    key: str  # the one that makes it wrong

    @property
    def setting(self) -> str:
        return self.key

    def learn(self, truth: Spec, rng: np.random.Generator, trials: int) -> Models:
        true, learnt = build(truth), build(self.learnt)
        return Models(true, learnt if self.in_matching else true, learnt)


@dataclass(frozen=True)
class FittedModel(Learner):
    """Each trial fits the paper's Gaussians to u unlabelled points of its own."""

    u: int

    @property
    def setting(self) -> str:
        return "u"

    def check(self, truth: Spec) -> None:
        K = len(truth.priors)
        if truth.separation is None:
            raise SettingError("components", "a finite u does not support components")
        if self.u <= K or K > MAX_FITTED_CLASSES:
            raise SettingError("u", f"needs more points than classes, and K ≤ {MAX_FITTED_CLASSES}")
        if truth.separation > MAX_FITTED_SEPARATION:
            raise SettingError("u", f"needs delta / sigma ≤ {MAX_FITTED_SEPARATION}")

    def learn(self, truth: Spec, rng: np.random.Generator, trials: int) -> Models:
        true = build(truth)
        assert isinstance(true, GaussianLine)
        learnt, unconverged = learn_models(true, self.u, rng, trials)
        return Models(true, learnt, learnt, {"unconverged": unconverged.astype(float)})

    def typical(self, truth: Spec) -> Models:
        return TrueModel().typical(truth)

    def columns(self) -> dict[str, float]:
        return {"u": self.u}
