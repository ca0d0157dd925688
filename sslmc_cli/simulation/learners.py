"""Stage 1: which model does a trial believe?"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from sslmc_cli.errors import SettingError
from sslmc_cli.models.em import learn_models
from sslmc_cli.models.gaussian_line import GaussianLine
from sslmc_cli.models.learnt import Models
from sslmc_cli.models.recipe import Recipe, build

MAX_FITTED_CLASSES = 20
MAX_FITTED_SEPARATION = 1000


@dataclass(frozen=True)
class Learner(ABC):
    """It takes a Recipe as its truth, or a Data if it is one of table_learners.py."""

    varies_by_trial: ClassVar[bool] = False
    fits: int = field(default=0, kw_only=True)  # how many the trials share, if they do

    @property
    @abstractmethod
    def setting(self) -> str:
        """How a config asks for it."""

    @abstractmethod
    def learn(self, truth: Any, rng: np.random.Generator, trials: int) -> Models: ...

    def check(self, truth: Any) -> None:  # noqa: B027
        """Raise SettingError if it cannot learn this truth."""

    def clusters(self, truth: Any) -> int | None:
        """M, unless each fit finds its own."""
        return len(truth.priors)

    def is_soft(self, truth: Any) -> bool:
        """Whether a point has a probability for each cluster."""
        return True

    def typical(self, truth: Any) -> Models:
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

    def learn(self, truth: Recipe, rng: np.random.Generator, trials: int) -> Models:
        true = build(truth)
        return Models(true, true, true)


@dataclass(frozen=True)
class WrongModel(Learner):
    """Section 8.2."""

    learnt: Recipe
    in_matching: bool  # or in Stage 3 only
    key: str  # the one that makes it wrong
    is_in_order: bool  # a user may list learnt components in any order

    @property
    def setting(self) -> str:
        return self.key

    def learn(self, truth: Recipe, rng: np.random.Generator, trials: int) -> Models:
        true, learnt = build(truth), build(self.learnt)
        matching = learnt if self.in_matching else true
        return Models(true, matching, learnt, is_in_order=self.is_in_order)


@dataclass(frozen=True)
class FittedModel(Learner):
    """Each trial fits the paper's Gaussians to u unlabelled points of its own."""

    u: int

    varies_by_trial = True

    @property
    def setting(self) -> str:
        return "u"

    def check(self, truth: Recipe) -> None:
        K = len(truth.priors)
        if truth.separation is None:
            raise SettingError(
                "components",
                "a finite u does not support components without a learner; add learner: gaussian",
            )
        if self.u <= K or K > MAX_FITTED_CLASSES:
            raise SettingError("u", f"needs more points than classes, and K ≤ {MAX_FITTED_CLASSES}")
        if truth.separation > MAX_FITTED_SEPARATION:
            raise SettingError("u", f"needs delta / sigma ≤ {MAX_FITTED_SEPARATION}")

    def learn(self, truth: Recipe, rng: np.random.Generator, trials: int) -> Models:
        true = build(truth)
        assert isinstance(true, GaussianLine)
        learnt, unconverged = learn_models(true, self.u, rng, trials)
        return Models(true, learnt, learnt, {"unconverged": unconverged.astype(float)})

    def typical(self, truth: Recipe) -> Models:
        return TrueModel().typical(truth)

    def columns(self) -> dict[str, float]:
        return {"u": self.u}
