"""A scenario: the paper's stages, put together. A MonteCarlo simulates it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Protocol

import numpy as np

from sslmc_cli.choosers.base import RANDOM, Chooser
from sslmc_cli.errors import SettingError
from sslmc_cli.models.base import Mixture
from sslmc_cli.models.real_table import TableData
from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.rules import REFERENCE, RULES
from sslmc_cli.rules.base import AssignmentRule, BlockContext, LabelDistribution, Needs, Rule
from sslmc_cli.simulation.labelling import Annotator
from sslmc_cli.solvers.base import Solver
from sslmc_cli.stage1.base import Learner, Stage1, TrueModel
from sslmc_cli.stage1.wrong_model import WrongModel

MAX_L = 10**7


class Part(Protocol):
    @property
    def setting(self) -> str:
        """How a config asks for it: a key, or `key: value`."""


def refusal(who: str, part: Part) -> SettingError:
    return SettingError(part.setting.partition(":")[0], f"{who} does not support {part.setting}")


@dataclass(frozen=True)
class Measurements:
    """What is measured."""

    ls: Sequence[int]  # increasing
    mismatch: bool = False
    reference: Rule | None = REFERENCE  # from which each gap is
    halves: bool = False  # whether to measure how two halves of the trials differ

    @property
    def setting(self) -> str:
        return "mismatch" if self.mismatch else "l"


@dataclass(frozen=True)
class Scenario:
    learner: Learner
    truth: MixtureSpec | TableData
    chooser: Chooser
    annotator: Annotator
    rules: tuple[Rule, ...]
    solver: Solver
    measurements: Measurements

    @property
    def K(self) -> int:
        return len(self.truth.priors)

    @property
    def M(self) -> int | None:
        """The number of clusters, unless each fit finds its own."""
        return self.learner.clusters(self.truth)

    @property
    def parts(self) -> Iterator[Part]:
        """Every field, so that none can be added without a MonteCarlo being asked about it."""
        for field in fields(self):
            value = getattr(self, field.name)
            yield from value if isinstance(value, tuple) else [value]

    @property
    def computed_rules(self) -> tuple[Rule, ...]:
        """The reference is among them wherever it serves, for the gap."""
        reference = self.measurements.reference
        if not reference or self.lack(reference.needs):
            return self.rules
        is_replaced = any(rule.name == reference.name and rule != reference for rule in self.rules)
        return self.rules if is_replaced else tuple(dict.fromkeys([reference, *self.rules]))

    @property
    def uses_solver(self) -> bool:
        return any(isinstance(rule, AssignmentRule) for rule in self.computed_rules)

    @property
    def has_user_code(self) -> bool:
        return any(getattr(part, "is_users", False) for part in self.parts)

    @property
    def needs_features(self) -> bool:
        is_fitted = self.learner.fits > 0
        return is_fitted or self.has_user_code or any(rule.needs.features for rule in self.rules)

    @property
    def measured_on_rows(self) -> bool:
        """Whether the error is that on the rows of a table."""
        return isinstance(self.truth, TableData) or self.learner.holds_out

    @property
    def believes_the_truth(self) -> bool:
        """In Stage 2."""
        if isinstance(self.learner, WrongModel):
            return not self.learner.in_matching
        return self.learner == TrueModel()

    @property
    def is_ideal(self) -> bool:
        """Whether it is the setting of the paper's theorems, where the exponents hold."""
        return (self.learner, self.chooser, self.annotator) == (TrueModel(), RANDOM, Annotator())

    @property
    def typical_stage1(self) -> Stage1:
        return self.learner.typical(self.truth)

    @property
    def mixture(self) -> Mixture:
        assert isinstance(self.truth, MixtureSpec)
        return build(self.truth)

    @property
    def bayes_error(self) -> float:
        return np.nan if self.measured_on_rows else self.mixture.least_error

    @property
    def integration_stderr(self) -> float:
        """What weighing the regions adds to the standard error of any rule."""
        if self.measured_on_rows:
            return 0.0
        if self.learner.fits:  # each fit measures its own regions, which adds to their spread
            return self.mixture.region_mass_stderr(self.mixture)
        stage1 = self.typical_stage1
        return max(map(stage1.true.region_mass_stderr, (stage1.true, stage1.classifying)))

    @property
    def label_distribution(self) -> LabelDistribution:
        by_class = self.chooser.class_weights(np.array(self.truth.priors))
        weights = None if by_class is None else self.annotator.label_weights(by_class)
        return LabelDistribution(
            weights, self.annotator.noise, self.chooser == RANDOM, self.chooser.is_uniform_in_region
        )

    def depends_on_fit(self, rule: Rule) -> bool:
        return self.learner.is_fitted and (rule.uses_clusters or self.chooser.uses_clusters)

    def block_context(self, stage1: Stage1, trials: int) -> BlockContext:
        return BlockContext(
            stage1=stage1,
            noise=self.annotator.noise,
            solver=self.solver,
            trials=trials,
            l_max=self.measurements.ls[-1],
            unit=1.0 if stage1.split else self.truth.unit,
            mismatch=self.measurements.mismatch,
            is_class_chosen=self.chooser.chooses_class,
        )

    def lack(self, needs: Needs) -> str | None:
        """What keeps a rule or a chooser with these needs from serving, if anything does."""
        if needs.test_rows and not self.learner.holds_out:
            return "is a classifier, and needs the test rows of experiment: compare"
        if needs.additive_error and not self.learner.has_additive_error:
            return "needs the metric error or balanced_error"
        if needs.max_classes < self.K:
            return f"needs K ≤ {needs.max_classes}"
        if needs.one_to_one and self.M != self.K:
            count = self.M or "any number of"
            return f"needs as many clusters as classes, and does not support {count} for {self.K}"
        if needs.probabilities and not self.learner.is_soft(self.truth):
            return "needs each cluster's probability, and does not support hard clusters"
        if needs.features and (fault := self.truth.fault_in_features):
            return f"needs features, but {fault}"
        if needs.one_model and self.learner.varies_by_trial:
            return f"does not support {self.learner.setting}"
        return None

    def check(self) -> None:
        """Raise SettingError unless the parts go together."""
        self.learner.check(self.truth)
        if self.uses_solver and self.solver.max_classes < self.K:
            raise SettingError("ties", f"{self.solver.ties} needs K ≤ {self.solver.max_classes}")
        for rule in self.rules:
            if lack := self.lack(rule.needs):
                serving = [name for name, other in RULES.items() if not self.lack(other.needs)]
                raise SettingError("methods", f"{rule} {lack}; these serve: {', '.join(serving)}")
        if lack := self.lack(self.chooser.needs):
            raise SettingError("sampling", f"{self.chooser} {lack}; least_sure serves")
        if self.measurements.mismatch and (lack := self.lack(Needs(one_to_one=True))):
            raise SettingError("mismatch", f"a true match {lack}")
