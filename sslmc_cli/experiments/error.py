"""Error against the number of labels: Figures 4 to 12, and their extensions."""

from math import ceil, inf
from typing import Annotated

from sslmc_cli.choosers.base import RANDOM
from sslmc_cli.config.components import COMPONENTS, PRIORS
from sslmc_cli.config.fields import FLAG, choice, real
from sslmc_cli.config.roles import Role
from sslmc_cli.errors import SettingError, listed
from sslmc_cli.experiments.base import Experiment, Note
from sslmc_cli.experiments.curve_rows import curve_notes, curve_rows, tie_notes
from sslmc_cli.experiments.data import WithData
from sslmc_cli.experiments.methods import METHOD
from sslmc_cli.experiments.scenario_case import WithScenario
from sslmc_cli.experiments.settings import (
    LARGE,
    SMALL,
    WithLabels,
    WithTrials,
    class_count,
    slowness_notes,
    weights,
)
from sslmc_cli.figures.settings import ErrorFigureSettings
from sslmc_cli.models.base import Component
from sslmc_cli.models.priors import rounding_notes
from sslmc_cli.models.real_table import TableData
from sslmc_cli.models.spec import MixtureSpec
from sslmc_cli.result_table import Rows
from sslmc_cli.rules import REFERENCE
from sslmc_cli.rules.base import Rule
from sslmc_cli.simulation.importance import MONTE_CARLO_KINDS
from sslmc_cli.simulation.moments import RULE_OF_THREE, Estimates, Name, TrialBounds
from sslmc_cli.simulation.monte_carlo import MonteCarlo, Plain
from sslmc_cli.simulation.scenario import Measurements
from sslmc_cli.simulation.shared_fits import SharedFits
from sslmc_cli.simulation.spread import EXCEEDS
from sslmc_cli.stage1.base import Learner, TrueModel
from sslmc_cli.stage1.finite_u import FiniteU
from sslmc_cli.stage1.wrong_model import WrongModel

WRONG_MODEL_KEYS = ("bias", "learnt", "learnt_priors")


class ErrorCase(WithScenario, WithTrials, WithLabels, WithData):
    bias: Annotated[float, *real(-LARGE, LARGE)] = 0.0
    """The learnt components lie this far to the left of the true ones."""
    bias_in: Annotated[str, *choice("both", "classification")] = "both"
    """Whether a wrong model is used to name the clusters and to classify, or only to classify."""
    learnt: Annotated[tuple[Component, ...] | None, *COMPONENTS] = None
    """The components of a wrong learnt model."""
    learnt_priors: Annotated[tuple[float, ...] | None, *PRIORS] = None
    """The weights of a wrong learnt model."""
    estimator: Annotated[str, *choice(*MONTE_CARLO_KINDS), Role.PRECISION] = "plain"
    """Importance sampling sees an excess risk far below 1/nRep."""

    mismatch: Annotated[bool, *FLAG, Role.EXTRA_COLUMNS] = False
    """Also report how often the whole match is not the true one."""
    tolerance: Annotated[float | None, *real(SMALL, 1)] = None
    """Also report how often a labelled set leaves an excess risk above this."""
    reference: Annotated[Rule | None, *METHOD, Role.REFERENCE] = None
    """The method from which each gap is measured; PC_SSL if not given."""

    def _complete(self) -> None:
        self._choose_stage1()
        self._check_wrong_model()
        self.choose_methods()
        self.ties = self.scenario.solver.ties
        self._check_scenario()

    def _choose_stage1(self) -> None:
        """Set up the learner of the clusters, if any, and refuse keys that would need one."""
        if self.data:
            self.scale = self.scale or "range"
        elif not self.learner:
            self.refuse("needs data, a table, or a learner", "scale")
        if self.memberships:
            self.refuse("does not go with memberships, which give Stage 1", "u")
        if self.data or self.learner:
            self.clusters = self.choose_learner(self.clusters, self.u)
        elif self.clusters not in (None, self.K):
            raise SettingError("clusters", "needs a learner; add learner: gaussian and a finite u")

    def _check_scenario(self) -> None:
        self.scenario.check()
        if refusal := MONTE_CARLO_KINDS[self.estimator].refusal(self.scenario):
            raise refusal
        self._check_reference()

    def _check_reference(self) -> None:
        """Refuse a reference that does not run. Only PC_SSL runs without being among methods."""
        if self.reference is None or self.reference in self.methods:
            return
        if self.reference != REFERENCE or REFERENCE not in self.scenario.computed_rules:
            names = listed([rule.name for rule in self.methods])
            problem = f"{self.reference} is not among the methods of this case, {names}"
            raise SettingError("reference", problem)

    @property
    def reference_rule(self) -> Rule:
        """The rule from which the gaps are measured, whether `reference` is given or not."""
        return self.reference or REFERENCE

    @property
    def has_gaps(self) -> bool:
        """Whether the reference can run: PC_SSL, the default, cannot with hard clusters."""
        return self.reference_rule.name in (rule.name for rule in self.scenario.computed_rules)

    def _check_wrong_model(self) -> None:
        """Refuse bias, learnt or learnt_priors where they do not fit the true model."""
        if self._table_learner or self.u < inf:
            stage1 = "data" if self.data else "a learner" if self.learner else "a finite u"
            for key in (*WRONG_MODEL_KEYS, "bias_in"):
                self.refuse(f"{stage1} does not support {key}", key)
        class_count(self.K, learnt=self.learnt, learnt_priors=self.learnt_priors)
        if abs(self.bias) / (self.sigma or 1) > LARGE:
            raise SettingError("bias", f"bias / sigma is past the limit of {LARGE}")
        if self.learnt and self.bias:
            raise SettingError("bias", "does not go with learnt; shift its components instead")
        if self.bias and self._dimensions > 1:
            problem = f"shifts one dimension, and this model has {self._dimensions}"
            raise SettingError("bias", f"{problem}; remove bias, or set dimensions: 1")
        if self.components or self.learnt:
            from sslmc_cli.models.families import sample_space

            components = self.spec.components
            space = sample_space(components[0]) if components else "continuous"
            if self.bias and space != "continuous":
                raise SettingError("bias", f"cannot shift {space} components; give learnt instead")
            if self.learnt and (other := sample_space(self.learnt[0])) != space:
                raise SettingError("learnt", f"is {other}, but the true components are {space}")

    @property
    def _truth(self) -> MixtureSpec | TableData:
        if self._table:
            return self._table.data
        # Other components, and a user's estimator, are in the config's units and not in σ's.
        in_config_units = self.learnt or (self.learner and self.sigma != 1)
        return self.spec.as_components() if in_config_units else self.spec

    @property
    def _learner(self) -> Learner:
        """Stage 1: a table's learner, EM on u points, a wrong model, or the true model."""
        if self._table_learner:
            return self._table_learner
        if self.u < inf:
            return FiniteU(int(self.u))
        if not (wrong_keys := [key for key in WRONG_MODEL_KEYS if getattr(self, key)]):
            return TrueModel()
        true = self._truth
        assert isinstance(true, MixtureSpec)
        priors = weights(self.learnt_priors, self.K) if self.learnt_priors else true.priors
        shift = self.bias / true.unit
        learnt = MixtureSpec(priors, true.separation, self.learnt or true.components, shift)
        return WrongModel(learnt, self.bias_in == "both", wrong_keys[0], not self.learnt)

    @property
    def measurements(self) -> Measurements:
        return Measurements(self.ls, self.mismatch, self.reference_rule, tolerance=self.tolerance)

    @property
    def plain(self) -> Plain:
        return Plain()

    @property
    def monte_carlo(self) -> MonteCarlo:
        """The kind of Monte Carlo that the key `estimator` names, shared among any fits."""
        if self._learner.fits:
            return SharedFits(self.plain, ceil(self.nRep / self.fits))
        return self.plain if self.estimator == Plain.name else MONTE_CARLO_KINDS[self.estimator]

    def watched(self) -> dict[Name, TrialBounds]:
        """Return the estimates that target_stderr applies to. With a tolerance, exceeds is one."""
        scenario, watched = self.scenario, super().watched()
        for rule in self.rules:
            if self.tolerance and scenario.has_exact_loss(rule):
                watched[EXCEEDS, rule.name] = self.monte_carlo.limits(scenario, rule, EXCEEDS)
        return watched

    def model_columns(self) -> Rows:
        clusters = {"clusters": self.clusters} if self._table_learner else {}
        return super().model_columns() | {"bias": self.bias} | clusters

    def source_columns(self) -> Rows:
        """Return the columns label_noise and sampling, unless labels are random and right."""
        columns: Rows = {"label_noise": self.label_noise} if self.label_noise else {}
        return columns | ({} if self.sampling == RANDOM else {"sampling": str(self.sampling)})

    def rows(self, estimates: Estimates | None) -> Rows:
        assert estimates
        results = curve_rows(self.scenario, self.monte_carlo, estimates)
        return self.model_columns() | results | self.source_columns()

    def unused_settings(self) -> dict[str, str]:
        unused = super().unused_settings()
        if not isinstance(self._learner, WrongModel):
            unused["bias_in"] = "without bias, learnt or learnt_priors"
        return unused

    def notes_before(self) -> list[str]:
        notes = super().notes_before() + slowness_notes(self.learnt)
        if self.learnt_priors:
            notes += rounding_notes("learnt_priors", self.learnt_priors)
        return notes

    def notes_after(self, rows: Rows) -> list[Note]:
        monte_carlo = self.monte_carlo
        notes = self.precision_notes(rows, 0 if monte_carlo.sees_rare_failures else RULE_OF_THREE)
        notes += curve_notes(self.scenario, monte_carlo, rows)
        return notes + tie_notes(self.scenario, self.methods, rows["nRep"])


EXPERIMENT = Experiment(
    ErrorCase,
    ErrorFigureSettings,
    (
        "method",
        "l",
        "nRep",
        "error",
        "stderr",
        "floor",
        "excess",
        "excess_low",
        "excess_high",
        "mismatch",
        "mismatch_low",
        "mismatch_high",
        "exceeds",
        "exceeds_low",
        "exceeds_high",
    ),
    "excess",
)
