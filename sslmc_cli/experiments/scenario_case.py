"""What `error` and `compare` share: methods, on labels that are chosen and perhaps wrong."""

import sys
from dataclasses import replace
from functools import partial
from typing import Annotated, Self

from pydantic import model_validator

from sslmc_cli.choosers.base import RANDOM, AmongCandidates, Chooser
from sslmc_cli.config.fields import choice, real, whole
from sslmc_cli.config.roles import Role
from sslmc_cli.errors import SettingError
from sslmc_cli.experiments.base import Note
from sslmc_cli.experiments.curve_rows import scenario_notes
from sslmc_cli.experiments.data import WithData
from sslmc_cli.experiments.methods import METHODS, PAPERS_METHODS, SAMPLING
from sslmc_cli.experiments.settings import MORE_TRIALS, WithTrials
from sslmc_cli.models.real_table import TableData
from sslmc_cli.models.spec import MixtureSpec
from sslmc_cli.result_table import Rows
from sslmc_cli.rules import RULES
from sslmc_cli.rules.base import Rule
from sslmc_cli.runner.blocks import Job
from sslmc_cli.simulation.labelling import Annotator
from sslmc_cli.simulation.moments import RULE_OF_THREE, Name, TrialBounds
from sslmc_cli.simulation.monte_carlo import MonteCarlo
from sslmc_cli.simulation.scenario import Measurements, Scenario
from sslmc_cli.simulation.shared_fits import FEWEST_TO_STOP
from sslmc_cli.solvers.base import RANDOM_TIES, SOLVERS
from sslmc_cli.stage1.base import Learner

AVERAGED_BY_DEFAULT = 8
MAX_CANDIDATES = 100_000
EVERY_ROW = sys.maxsize


class WithScenario(WithTrials, WithData):
    methods: Annotated[tuple[Rule, ...], *METHODS, Role.METHODS] = PAPERS_METHODS
    """The rules to compare; if not given, the paper's where they apply, or else plurality."""
    ties: Annotated[str | None, *choice("average", "random"), Role.TIES] = None
    """Average over tied assignments (the default up to K = 8), or take one at random."""
    label_noise: Annotated[float, *real(0, 1), Role.CONDITION] = 0.0
    """The chance that a label is replaced by one of the other classes."""
    sampling: Annotated[Chooser, *SAMPLING, Role.METHOD_INPUT] = RANDOM
    """Which points get labels: random ones, rounds by class or region, or each chosen in turn."""
    pool: Annotated[int | str, *whole(1, MAX_CANDIDATES), Role.METHOD_INPUT] = (
        AmongCandidates.candidates
    )
    """The fresh points from which informative, or a chooser of your own, picks each one."""

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if not self._is_only_named:
            if self.label_noise >= (most := (self.K - 1) / self.K):
                problem = f"must be below (K − 1)/K = {most:.4g}, at which a label says nothing"
                raise SettingError("label_noise", problem)
            self._complete()
        return self

    def _complete(self) -> None:
        """Fill in the defaults that depend on other keys, and refuse what does not go together."""
        raise NotImplementedError

    def choose_methods(self) -> None:
        """Default to those of the paper's rules that the scenario supports, or else plurality."""
        if "methods" not in self.model_fields_set:
            supported = tuple(
                rule for rule in self.methods if not self.scenario.unmet_need(rule.needs)
            )
            self.methods = supported or (RULES["plurality"],)

    @property
    def _truth(self) -> MixtureSpec | TableData:
        raise NotImplementedError

    @property
    def _learner(self) -> Learner:
        raise NotImplementedError

    @property
    def measurements(self) -> Measurements:
        raise NotImplementedError

    @property
    def monte_carlo(self) -> MonteCarlo:
        raise NotImplementedError

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self.methods

    @property
    def scenario(self) -> Scenario:
        """All that one trial simulates: the truth, Stage 1, the labels and the rules."""
        chooser, pool = self.sampling, EVERY_ROW if self.pool == "all" else int(self.pool)
        if isinstance(chooser, AmongCandidates):
            chooser = replace(chooser, candidates=pool)
        scenario = Scenario(
            learner=self._learner,
            truth=self._truth,
            chooser=chooser,
            annotator=Annotator(self.label_noise),
            rules=self.rules,
            solver=SOLVERS[self.ties or "average"],
            measurements=self.measurements,
        )
        if not self.ties and self.K > AVERAGED_BY_DEFAULT and scenario.uses_solver:
            return replace(scenario, solver=RANDOM_TIES)
        return scenario

    @property
    def row_count(self) -> int:
        return len(self.measurements.ls) * len(self.methods)

    def watched(self) -> dict[Name, TrialBounds]:
        """Return the estimates that target_stderr applies to, each with the bounds of a trial."""
        scenario = self.scenario
        quantities = ("excess", "error") if scenario.measured_on_rows else ("excess",)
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

    def unused_settings(self) -> dict[str, str]:
        unused = super().unused_settings()
        if not isinstance(self.sampling, AmongCandidates):
            unused["pool"] = "unless sampling is informative, or a function of your own"
        if self.ties == "random" and not self.scenario.uses_solver:
            unused["ties"] = "without a one-to-one rule; plurality averages them"
        return unused

    def notes_before(self) -> list[str]:
        notes = super().notes_before()
        notes += self.table_notes(needs_features=self.scenario.needs_features)
        notes += scenario_notes(self.scenario)
        if self.target_stderr and (least := self.scenario.integration_stderr) > self.target_stderr:
            notes.append(f"target_stderr cannot be met: integrating the regions leaves {least:.2g}")
        if self._learner.fits and self.target_stderr and self.fits <= FEWEST_TO_STOP:
            notes.append(f"target_stderr stops no run before {FEWEST_TO_STOP} fits")
        return notes

    def precision_notes(self, rows: Rows, least: float = RULE_OF_THREE) -> list[Note]:
        """Return the notes on precision. With a learner they advise more fits, not more trials."""
        if not self._learner.fits:
            return super().precision_notes(rows, least)
        if self.fits == 1:
            return [
                Note("one fit", "one fit gives no standard error, so stderr is empty; raise fits")
            ]
        advice = "; fits differ more than trials, so raise fits"
        notes = super().precision_notes(rows, least)
        if self.fits < FEWEST_TO_STOP:
            notes.append(
                Note(
                    "few fits", f"with only {self.fits} fits, intervals are wide and verdicts rare"
                )
            )
        return [Note(note.kind, note.text.removesuffix(MORE_TRIALS) + advice) for note in notes]
