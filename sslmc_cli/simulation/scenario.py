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
LEAST_SAMPLED_PRIOR = 0.001  # so that a fit's sample of the mixture holds every class


class Part(Protocol):
    """One field of a scenario, which a kind of Monte Carlo may refuse."""

    @property
    def setting(self) -> str:
        """The config's words for this part: a key, or `key: value`."""


def refusal(refusing_setting: str, part: Part) -> SettingError:
    """Build the error that says that one setting does not support a part of the scenario."""
    return SettingError(
        part.setting.partition(":")[0], f"{refusing_setting} does not support {part.setting}"
    )


@dataclass(frozen=True)
class Measurements:
    """The numbers of labels at which the error is measured, and what else is measured there."""

    ls: Sequence[int]  # increasing
    mismatch: bool = False  # whether to measure how often a rule's match is not the true one
    reference: Rule | None = REFERENCE  # the rule from which each gap is measured
    halves: bool = False  # whether to measure how two halves of the trials differ
    tolerance: float | None = None  # measure how often a trial's excess risk is above this

    @property
    def setting(self) -> str:
        if self.tolerance:
            return "tolerance"
        return "mismatch" if self.mismatch else "l"


@dataclass(frozen=True)
class Scenario:
    """All that defines a trial: the truth, the source of clusters and labels, and the rules."""

    learner: Learner
    truth: MixtureSpec | TableData
    chooser: Chooser
    annotator: Annotator
    rules: tuple[Rule, ...]
    solver: Solver
    measurements: Measurements

    @property
    def K(self) -> int:
        """The number of classes."""
        return len(self.truth.priors)

    @property
    def M(self) -> int | None:
        """The number of clusters, or None if each fit finds a number for itself."""
        return self.learner.clusters(self.truth)

    @property
    def parts(self) -> Iterator[Part]:
        """The value of every field, so that a MonteCarlo is asked about any that is added."""
        for field in fields(self):
            value = getattr(self, field.name)
            yield from value if isinstance(value, tuple) else [value]

    @property
    def computed_rules(self) -> tuple[Rule, ...]:
        """The rules to simulate: those asked for, and the reference if the scenario supports it.

        The reference is needed for the gaps. A user's rule of the same name takes its place.
        """
        reference = self.measurements.reference
        if not reference or self.unmet_need(reference.needs):
            return self.rules
        is_replaced = any(rule.name == reference.name and rule != reference for rule in self.rules)
        return self.rules if is_replaced else tuple(dict.fromkeys([reference, *self.rules]))

    @property
    def uses_solver(self) -> bool:
        return any(isinstance(rule, AssignmentRule) for rule in self.computed_rules)

    @property
    def has_user_code(self) -> bool:
        """Whether a rule, the chooser or the learner was written by the user."""
        return any(getattr(part, "is_users", False) for part in self.parts)

    @property
    def needs_features(self) -> bool:
        """Whether the simulation reads the points' features, and not only their clusters."""
        is_fitted = self.learner.fits > 0
        return is_fitted or self.has_user_code or any(rule.needs.features for rule in self.rules)

    @property
    def measured_on_rows(self) -> bool:
        """Whether the error is counted on rows: those of a table, or held-out ones of a mixture."""
        return isinstance(self.truth, TableData) or self.learner.holds_out

    @property
    def believes_the_truth(self) -> bool:
        """Whether Stage 2, which matches classes to components, uses the true model."""
        if isinstance(self.learner, WrongModel):
            return not self.learner.in_matching
        return self.learner == TrueModel()

    @property
    def is_ideal(self) -> bool:
        """Whether the theorems' setting holds: the true model, and random, right labels."""
        return (self.learner, self.chooser, self.annotator) == (TrueModel(), RANDOM, Annotator())

    @property
    def typical_stage1(self) -> Stage1:
        """A representative result of Stage 1, for what is computed before any trial."""
        return self.learner.typical(self.truth)

    @property
    def mixture(self) -> Mixture:
        assert isinstance(self.truth, MixtureSpec)
        return build(self.truth)

    @property
    def bayes_error(self) -> float:
        """The least error of any classifier, or NaN where the error is measured on rows."""
        return np.nan if self.measured_on_rows else self.mixture.least_error

    @property
    def integration_stderr(self) -> float:
        """The standard error that numerical integration over the regions adds to any error."""
        if self.measured_on_rows:
            return 0.0
        if self.learner.fits:  # each fit measures its own regions, which adds to their spread
            return self.mixture.region_mass_stderr(self.mixture)
        stage1 = self.typical_stage1
        return max(map(stage1.true.region_mass_stderr, (stage1.true, stage1.classifying)))

    @property
    def label_distribution(self) -> LabelDistribution:
        """How the labels are distributed, given the chooser and the label noise."""
        by_class = self.chooser.class_weights(np.array(self.truth.priors))
        weights = None if by_class is None else self.annotator.label_weights(by_class)
        return LabelDistribution(
            weights, self.annotator.noise, self.chooser == RANDOM, self.chooser.is_uniform_in_region
        )

    def has_exact_loss(self, rule: Rule) -> bool:
        """Tell whether each trial's own loss is known, as the spread of the error needs."""
        is_on_rows = self.measured_on_rows or self.learner.fits > 0
        return rule.has_exact_loss(None if is_on_rows else self.mixture)

    def depends_on_fit(self, rule: Rule) -> bool:
        """Return whether a rule's error changes when the clusters are fitted again."""
        return self.learner.is_fitted and (rule.uses_clusters or self.chooser.uses_clusters)

    def block_context(self, stage1: Stage1, trials: int) -> BlockContext:
        """Collect what rules and choosers need to know to start a block of trials."""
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

    def unmet_need(self, needs: Needs) -> str | None:
        """Say which of a rule's or chooser's needs the scenario does not meet, or return None.

        The text continues a message that starts with the rule's or the chooser's name.
        """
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
        """Raise SettingError if the learner, solver, rules or chooser do not work together."""
        self.learner.check(self.truth)
        if self.uses_solver and self.solver.max_classes < self.K:
            raise SettingError("ties", f"{self.solver.ties} needs K ≤ {self.solver.max_classes}")
        for rule in self.rules:
            if problem := self.unmet_need(rule.needs):
                usable = [name for name, other in RULES.items() if not self.unmet_need(other.needs)]
                raise SettingError("methods", f"{rule} {problem}; choose from {', '.join(usable)}")
        if problem := self.unmet_need(self.chooser.needs):
            raise SettingError("sampling", f"{self.chooser} {problem}; use least_sure instead")
        is_sampled = self.learner.fits and not self.measured_on_rows
        is_rare = min(self.truth.priors) < LEAST_SAMPLED_PRIOR
        if is_sampled and is_rare and self.chooser.chooses_class:
            raise SettingError(
                "sampling",
                f"with a learner, {self.chooser} needs each prior to be {LEAST_SAMPLED_PRIOR} or "
                "more; use random instead",
            )
        if self.measurements.mismatch and (problem := self.unmet_need(Needs(one_to_one=True))):
            raise SettingError("mismatch", f"counting wrong matches {problem}")
