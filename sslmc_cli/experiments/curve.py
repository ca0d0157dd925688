"""A case of the paper's main experiment. It reads the settings, and builds their scenario."""

from functools import partial
from math import inf
from typing import Annotated, Self

from pydantic import PrivateAttr, model_validator

from sslmc_cli.config.components import COMPONENTS, PRIORS
from sslmc_cli.config.fields import FLAG, choice, real, whole_or_infinite
from sslmc_cli.errors import SettingError
from sslmc_cli.experiments.curve_rows import curve_rows, doubts, tie_doubts
from sslmc_cli.experiments.methods import METHODS, PAPERS_METHODS
from sslmc_cli.experiments.notes import Note
from sslmc_cli.experiments.settings import (
    LARGE,
    MAX_COUNT,
    RULE_OF_THREE,
    WithLabels,
    WithModel,
    WithTrials,
    class_count,
    slowness_notes,
    weights,
    worst_stderr,
)
from sslmc_cli.models.priors import rounding_notes
from sslmc_cli.models.spec import Component, Spec
from sslmc_cli.rules.base import Rule
from sslmc_cli.runner.blocks import Simulation
from sslmc_cli.simulation.annotator import Annotator
from sslmc_cli.simulation.choosers import PER_CLASS, PER_REGION, RANDOM
from sslmc_cli.simulation.estimators import ESTIMATORS
from sslmc_cli.simulation.learners import FittedModel, Learner, TrueModel, WrongModel
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.simulation.scenario import Readout, Scenario
from sslmc_cli.solvers.base import Solver
from sslmc_cli.solvers.choice import SOLVERS, solver_for
from sslmc_cli.tables.table import Rows

AVERAGED_BY_DEFAULT = 8
SAMPLINGS = {chooser.name: chooser for chooser in (RANDOM, PER_CLASS, PER_REGION)}


class CurveCase(WithTrials, WithLabels, WithModel):
    methods: Annotated[tuple[Rule, ...], *METHODS] = PAPERS_METHODS
    """The rules to compare."""
    bias: Annotated[float, *real(-LARGE, LARGE)] = 0.0
    """The learnt components lie this far to the left of the true ones."""
    bias_in: Annotated[str, *choice("both", "classification")] = "both"
    """Whether a wrong model serves in Stages 2 and 3, or in Stage 3 only."""
    learnt: Annotated[tuple[Component, ...] | None, *COMPONENTS] = None
    """The components of a wrong learnt model."""
    learnt_priors: Annotated[tuple[float, ...] | None, *PRIORS] = None
    """The weights of a wrong learnt model."""
    u: Annotated[float, *whole_or_infinite(1, MAX_COUNT)] = inf
    """The number of unlabelled points to which Stage 1 fits the mixture."""
    ties: Annotated[str | None, *choice("average", "random")] = None
    """Average over tied assignments (the default up to K = 8), or take one at random."""
    estimator: Annotated[str, *choice(*ESTIMATORS)] = "plain"
    """Importance sampling sees an excess risk far below 1/nRep."""

    label_noise: Annotated[float, *real(0, 1)] = 0.0
    """The chance that a label is replaced by one of the other classes."""
    sampling: Annotated[str, *choice(*SAMPLINGS)] = "random"
    """Which points get labels: random ones, or rounds of one from each class or region."""
    mismatch: Annotated[bool, *FLAG] = False
    """Also report how often the whole match is not the true one."""

    _solver: Solver = PrivateAttr()

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        class_count(self.K, learnt=self.learnt, learnt_priors=self.learnt_priors)
        self.ties = self.ties or ("average" if self.K <= AVERAGED_BY_DEFAULT else "random")
        self._solver = solver_for(self.ties)
        self._check_wrong_model()
        if self.label_noise >= (most := (self.K - 1) / self.K):
            problem = f"must be below (K − 1)/K = {most:.4g}, at which a label says nothing"
            raise SettingError("label_noise", problem)
        self.scenario.check()
        self._check_estimator()
        return self

    def _check_estimator(self) -> None:
        if refusal := ESTIMATORS[self.estimator].refusal(self.scenario):
            raise refusal

    def _check_wrong_model(self) -> None:
        if abs(self.bias) / (self.sigma or 1) > LARGE:
            raise SettingError("bias", f"bias / sigma is past the limit of {LARGE}")
        if self.learnt and self.bias:
            raise SettingError("bias", "does not go with learnt; shift its components instead")
        if self.components or self.learnt:
            from sslmc_cli.models.families import sample_space

            space = sample_space(self.components[0]) if self.components else "continuous"
            if self.bias and space != "continuous":
                raise SettingError("bias", f"cannot shift {space} components; give learnt instead")
            if self.learnt and (other := sample_space(self.learnt[0])) != space:
                raise SettingError("learnt", f"is {other}, but the true components are {space}")

    @property
    def _truth(self) -> Spec:
        return self.spec.as_components() if self.learnt else self.spec

    @property
    def _learner(self) -> Learner:
        wrong = [key for key in ("bias", "learnt", "learnt_priors") if getattr(self, key)]
        if self.u < inf:
            if wrong or self.bias_in != "both":
                key = wrong[0] if wrong else "bias_in"
                raise SettingError(key, f"a finite u does not support {key}")
            return FittedModel(int(self.u))
        if not wrong:
            return TrueModel()
        true = self._truth
        priors = weights(self.learnt_priors, self.K) if self.learnt_priors else true.priors
        shift = self.bias / (self.sigma or 1)
        learnt = Spec(priors, true.separation, self.learnt or true.components, shift)
        return WrongModel(learnt, self.bias_in == "both", wrong[0], not self.learnt)

    @property
    def scenario(self) -> Scenario:
        return Scenario(
            learner=self._learner,
            truth=self._truth,
            chooser=SAMPLINGS[self.sampling],
            annotator=Annotator(self.label_noise),
            rules=self.methods,
            solver=self._solver,
            readout=Readout(self.ls, self.mismatch),
        )

    @property
    def solver_name(self) -> str | None:
        return self._solver.name if self.ties == "random" else None

    def with_solver(self, name: str) -> Self:
        case = self.model_copy()
        case._solver = SOLVERS[name] if self.solver_name else self._solver
        return case

    @property
    def row_count(self) -> int:
        return len(self.ls) * len(self.methods)

    @property
    def _floor(self) -> float:
        return 0 if ESTIMATORS[self.estimator].sees_rare_failures else RULE_OF_THREE

    def simulation(self) -> Simulation:
        scenario, estimator = self.scenario, ESTIMATORS[self.estimator]
        watched, limits = {("excess", rule.name): rule for rule in self.methods}, None
        if self.target_stderr:
            limits = {name: estimator.limits(scenario, rule) for name, rule in watched.items()}
        return self.simulated(
            partial(estimator.estimate, scenario),
            stream_key=scenario.truth.stream_key,
            block_size=estimator.block_size(scenario),
            precision=partial(worst_stderr, names=[*watched], floor=self._floor, limits=limits),
            has_user_code=scenario.has_user_code,
        )

    def model_columns(self) -> Rows:
        return super().model_columns() | {"bias": self.bias}

    def source_columns(self) -> Rows:
        """The paper's own source of labels goes without saying."""
        keys, fields = ("label_noise", "sampling"), CurveCase.model_fields
        return {key: vars(self)[key] for key in keys if vars(self)[key] != fields[key].default}

    def rows(self, estimates: Estimates | None) -> Rows:
        assert estimates
        results = curve_rows(self.scenario, ESTIMATORS[self.estimator], estimates)
        return self.model_columns() | results | self.source_columns()

    def idle_settings(self) -> dict[str, str]:
        is_wrong = isinstance(self._learner, WrongModel)
        return {} if is_wrong else {"bias_in": "without bias, learnt or learnt_priors"}

    def notes_before(self) -> list[str]:
        notes = super().notes_before() + rounding_notes("learnt_priors", self.learnt_priors)
        notes += slowness_notes(self.learnt)
        if self._solver.advice:
            notes.append(self._solver.advice)
        if self.target_stderr and (floor := self.scenario.integration_stderr) > self.target_stderr:
            notes.append(f"target_stderr cannot be met: integrating the regions leaves {floor:.2g}")
        return notes

    def notes_after(self, rows: Rows) -> list[Note]:
        notes = self.precision_notes(rows, self._floor) + doubts(ESTIMATORS[self.estimator], rows)
        return notes + (tie_doubts(self.methods, rows["nRep"]) if self.ties == "random" else [])
