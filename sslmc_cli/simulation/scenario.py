"""A scenario: the paper's stages, put together. An estimator simulates it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Protocol

from sslmc_cli.errors import SettingError
from sslmc_cli.models.spec import Spec, build
from sslmc_cli.rules import REFERENCE
from sslmc_cli.rules.base import Rule
from sslmc_cli.rules.own import OwnRule
from sslmc_cli.simulation.learners import Learner, Models, TrueModel, least_error
from sslmc_cli.simulation.sources import LabelSource, RandomLabels
from sslmc_cli.solvers.base import Solver

MAX_L = 10**7


class Part(Protocol):
    @property
    def setting(self) -> str:
        """How a config asks for it: a key, or `key: value`."""


def refusal(who: str, part: Part) -> SettingError:
    return SettingError(part.setting.partition(":")[0], f"{who} does not support {part.setting}")


@dataclass(frozen=True)
class Truth:
    """How the data is generated."""

    spec: Spec
    unit: float = 1.0  # the paper's Gaussians are simulated in units of σ

    @property
    def setting(self) -> str:
        return "delta" if self.spec.components is None else "components"


@dataclass(frozen=True)
class Report:
    """What is measured."""

    ls: Sequence[int]  # increasing
    mismatch: bool = False

    @property
    def setting(self) -> str:
        return "mismatch" if self.mismatch else "l"


@dataclass(frozen=True)
class Scenario:
    learner: Learner
    truth: Truth
    source: LabelSource
    rules: tuple[Rule, ...]
    solver: Solver
    report: Report

    @property
    def K(self) -> int:
        return len(self.truth.spec.priors)

    @property
    def parts(self) -> Iterator[Part]:
        """Every field, so that none can be added without an estimator being asked about it."""
        for field in fields(self):
            value = getattr(self, field.name)
            yield from value if isinstance(value, tuple) else [value]

    @property
    def computed_rules(self) -> tuple[Rule, ...]:
        """PC_SSL is always among them, for the gap."""
        return tuple(dict.fromkeys((REFERENCE, *self.rules)))

    @property
    def has_user_code(self) -> bool:
        return any(isinstance(rule, OwnRule) for rule in self.rules)

    @property
    def is_ideal(self) -> bool:
        """Whether it is the setting of the paper's theorems, where the exponents hold."""
        return (self.learner, self.source) == (TrueModel(), RandomLabels())

    @property
    def typical_models(self) -> Models:
        return self.learner.typical(self.truth.spec)

    @property
    def bayes_error(self) -> float:
        return least_error(build(self.truth.spec))

    @property
    def integration_stderr(self) -> float:
        """What weighing the regions adds to the standard error of any rule."""
        models = self.typical_models
        return max(map(models.true.region_mass_stderr, (models.true, models.classifying)))

    def check(self) -> None:
        """Raise SettingError unless the parts go together."""
        self.learner.check(self.truth.spec)
        limited: tuple[Solver | Rule, ...] = (self.solver, *self.rules)
        for part in limited:
            if part.max_classes < self.K:
                key, _, name = part.setting.partition(": ")
                raise SettingError(key, f"{name} needs K ≤ {part.max_classes}")
        for rule in self.rules:
            if not rule.accepts(self.learner):
                raise SettingError("methods", f"{rule} does not support {self.learner.setting}")
