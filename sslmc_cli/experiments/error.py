"""Error against the number of labels: Figures 4 to 12, and their extensions."""

import sys
from dataclasses import replace
from functools import partial
from math import ceil, inf
from typing import Annotated, Self

from pydantic import PrivateAttr, model_validator

from sslmc_cli.choosers.base import RANDOM, AmongCandidates, Chooser
from sslmc_cli.config.components import COMPONENTS, PRIORS
from sslmc_cli.config.fields import FLAG, choice, real, whole
from sslmc_cli.errors import SettingError
from sslmc_cli.experiments.base import Experiment, Note
from sslmc_cli.experiments.curve_rows import curve_notes, curve_rows, scenario_notes, tie_notes
from sslmc_cli.experiments.data import WithData
from sslmc_cli.experiments.methods import METHODS, PAPERS_METHODS, SAMPLING
from sslmc_cli.experiments.settings import (
    LARGE,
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
from sslmc_cli.rules import RULES
from sslmc_cli.rules.base import Rule
from sslmc_cli.runner.blocks import Job
from sslmc_cli.simulation.importance import MONTE_CARLO_KINDS
from sslmc_cli.simulation.labelling import Annotator
from sslmc_cli.simulation.moments import RULE_OF_THREE, Estimates, Name, TrialBounds
from sslmc_cli.simulation.monte_carlo import MonteCarlo, Plain
from sslmc_cli.simulation.scenario import Measurements, Scenario
from sslmc_cli.simulation.shared_fits import FEWEST_TO_STOP, SharedFits
from sslmc_cli.solvers.base import AVERAGED_TIES, SOLVERS, Solver
from sslmc_cli.stage1.base import Learner, TrueModel
from sslmc_cli.stage1.finite_u import FiniteU
from sslmc_cli.stage1.wrong_model import WrongModel

AVERAGED_BY_DEFAULT = 8
MAX_CANDIDATES = 100_000
EVERY_ROW = sys.maxsize
WRONG_MODEL_KEYS = ("bias", "learnt", "learnt_priors")


class ErrorCase(WithTrials, WithLabels, WithData):
    methods: Annotated[tuple[Rule, ...], *METHODS] = PAPERS_METHODS
    """The rules to compare; if not given, those of the paper that serve, or else plurality."""
    bias: Annotated[float, *real(-LARGE, LARGE)] = 0.0
    """The learnt components lie this far to the left of the true ones."""
    bias_in: Annotated[str, *choice("both", "classification")] = "both"
    """Whether a wrong model serves in Stages 2 and 3, or in Stage 3 only."""
    learnt: Annotated[tuple[Component, ...] | None, *COMPONENTS] = None
    """The components of a wrong learnt model."""
    learnt_priors: Annotated[tuple[float, ...] | None, *PRIORS] = None
    """The weights of a wrong learnt model."""
    ties: Annotated[str | None, *choice("average", "random")] = None
    """Average over tied assignments (the default up to K = 8), or take one at random."""
    estimator: Annotated[str, *choice(*MONTE_CARLO_KINDS)] = "plain"
    """Importance sampling sees an excess risk far below 1/nRep."""

    label_noise: Annotated[float, *real(0, 1)] = 0.0
    """The chance that a label is replaced by one of the other classes."""
    sampling: Annotated[Chooser, *SAMPLING] = RANDOM
    """Which points get labels: random ones, rounds by class or region, or each chosen in turn."""
    pool: Annotated[int | str, *whole(1, MAX_CANDIDATES)] = AmongCandidates.candidates
    """The fresh points from which informative, or a chooser of your own, picks each one."""
    mismatch: Annotated[bool, *FLAG] = False
    """Also report how often the whole match is not the true one."""

    _solver: Solver = PrivateAttr(AVERAGED_TIES)

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self._is_only_named:
            return self
        self._check_wrong_model()
        if self.label_noise >= (most := (self.K - 1) / self.K):
            problem = f"must be below (K − 1)/K = {most:.4g}, at which a label says nothing"
            raise SettingError("label_noise", problem)
        self._choose_methods()
        self._solver = SOLVERS[ties := self.ties or self.default_ties]
        if not self.holds_out:  # there, a column would say only that the tables differ in K
            self.ties = ties
        self._check_scenario()
        return self

    def _choose_methods(self) -> None:
        if "methods" not in self.model_fields_set:
            serving = tuple(rule for rule in self.methods if not self.scenario.lack(rule.needs))
            self.methods = serving or (RULES["plurality"],)

    @property
    def default_ties(self) -> str:
        return "random" if self.K > AVERAGED_BY_DEFAULT and self.scenario.uses_solver else "average"

    def _check_scenario(self) -> None:
        self.scenario.check()
        if refusal := MONTE_CARLO_KINDS[self.estimator].refusal(self.scenario):
            raise refusal

    def _check_wrong_model(self) -> None:
        if self.holds_out:  # it has none of these keys
            return
        if self._table_learner or self.u < inf:
            who = "data" if self.data else "a learner" if self.learner else "a finite u"
            for key in (*WRONG_MODEL_KEYS, "bias_in"):
                self.refuse(f"{who} does not support {key}", key)
        class_count(self.K, learnt=self.learnt, learnt_priors=self.learnt_priors)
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
    def _truth(self) -> MixtureSpec | TableData:
        if self._table:
            return self._table.data
        # Other components, and a user's estimator, are in the config's units and not in σ's.
        in_own_units = self.learnt or (self.learner and self.sigma != 1)
        return self.spec.as_components() if in_own_units else self.spec

    @property
    def _learner(self) -> Learner:
        if self._table_learner:
            return self._table_learner
        if self.u < inf:
            return FiniteU(int(self.u))
        if not (wrong := [key for key in WRONG_MODEL_KEYS if getattr(self, key)]):
            return TrueModel()
        true = self._truth
        assert isinstance(true, MixtureSpec)
        priors = weights(self.learnt_priors, self.K) if self.learnt_priors else true.priors
        shift = self.bias / (self.sigma or 1)
        learnt = MixtureSpec(priors, true.separation, self.learnt or true.components, shift)
        return WrongModel(learnt, self.bias_in == "both", wrong[0], not self.learnt)

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self.methods

    @property
    def measurements(self) -> Measurements:
        return Measurements(self.ls, self.mismatch)

    @property
    def scenario(self) -> Scenario:
        chooser, pool = self.sampling, EVERY_ROW if self.pool == "all" else int(self.pool)
        return Scenario(
            learner=self._learner,
            truth=self._truth,
            chooser=replace(chooser, candidates=pool)
            if isinstance(chooser, AmongCandidates)
            else chooser,
            annotator=Annotator(self.label_noise),
            rules=self.rules,
            solver=self._solver,
            measurements=self.measurements,
        )

    @property
    def plain(self) -> Plain:
        return Plain()

    @property
    def monte_carlo(self) -> MonteCarlo:
        """The one that the key `estimator` names."""
        if self._learner.fits:
            return SharedFits(self.plain, ceil(self.nRep / self.fits))
        return self.plain if self.estimator == Plain.name else MONTE_CARLO_KINDS[self.estimator]

    @property
    def row_count(self) -> int:
        return len(self.ls) * len(self.methods)

    def watched(self) -> dict[Name, TrialBounds]:
        """What target_stderr applies to."""
        scenario = self.scenario
        quantities = ("excess", "error") if scenario.is_real else ("excess",)
        return {
            (quantity, rule.name): self.monte_carlo.limits(scenario, rule, quantity)
            for rule in self.rules
            for quantity in quantities
        }

    def job(self) -> Job:
        scenario, monte_carlo = self.scenario, self.monte_carlo
        has_fits = scenario.learner.fits > 0
        if has_fits:  # a block is one fit, so that more fits top a result up
            scenario = replace(scenario, learner=replace(scenario.learner, fits=1))
        simulation = self.job_of(
            partial(monte_carlo.estimate, scenario),
            stream_key=scenario.truth.stream_key,
            block_size=monte_carlo.block_size(scenario),
            precision=partial(monte_carlo.precision, self.watched() if self.target_stderr else {}),
            has_user_code=scenario.has_user_code,
        )
        return replace(simulation, trials=self.fits, unit="fit") if has_fits else simulation

    def model_columns(self) -> Rows:
        clusters = {"clusters": self.clusters} if self._table_learner else {}
        return super().model_columns() | {"bias": self.bias} | clusters

    def source_columns(self) -> Rows:
        """The paper's own labels go without saying."""
        columns: Rows = {"label_noise": self.label_noise} if self.label_noise else {}
        return columns | ({} if self.sampling == RANDOM else {"sampling": str(self.sampling)})

    def rows(self, estimates: Estimates | None) -> Rows:
        assert estimates
        results = curve_rows(self.scenario, self.monte_carlo, estimates)
        return self.model_columns() | results | self.source_columns()

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings()
        if not isinstance(self._learner, WrongModel) and not self.holds_out:
            idle["bias_in"] = "without bias, learnt or learnt_priors"
        if not isinstance(self.sampling, AmongCandidates):
            idle["pool"] = "unless sampling is informative, or a function of your own"
        if self.ties == "random" and not self.scenario.uses_solver:
            idle["ties"] = "without a one-to-one rule; plurality averages them"
        return idle

    def notes_before(self) -> list[str]:
        notes = super().notes_before()
        if self.learnt_priors:
            notes += rounding_notes("learnt_priors", self.learnt_priors)
        notes += self.table_notes(needs_features=self.scenario.needs_features)
        notes += [*slowness_notes(self.learnt), *scenario_notes(self.scenario)]
        if self.target_stderr and (least := self.scenario.integration_stderr) > self.target_stderr:
            notes.append(f"target_stderr cannot be met: integrating the regions leaves {least:.2g}")
        if self._learner.fits and self.target_stderr and self.fits <= FEWEST_TO_STOP:
            notes.append(f"target_stderr stops no run before {FEWEST_TO_STOP} fits")
        return notes

    def precision_notes(self, rows: Rows, least: float = RULE_OF_THREE) -> list[Note]:
        if not self._learner.fits:
            return super().precision_notes(rows, least)
        if self.fits == 1:
            return [Note("one fit", "one fit says nothing of the others, so stderr is empty")]
        advice = "; fits differ more than trials, so raise fits"
        notes = super().precision_notes(rows, least)
        if self.fits < FEWEST_TO_STOP:
            notes.append(Note("few fits", f"with {self.fits} fits the interval is wide"))
        return [Note(note.kind, note.text + advice) for note in notes]

    def notes_after(self, rows: Rows) -> list[Note]:
        monte_carlo = self.monte_carlo
        notes = self.precision_notes(rows, 0 if monte_carlo.sees_rare_failures else RULE_OF_THREE)
        notes += curve_notes(self.scenario, monte_carlo, rows)
        return notes + tie_notes(self.scenario, self.methods, rows["nRep"])


EXPERIMENT = Experiment(
    ErrorCase,
    ErrorFigureSettings,
    ("method", "l", "nRep", "error", "stderr", "floor", "excess", "excess_low", "excess_high"),
)
