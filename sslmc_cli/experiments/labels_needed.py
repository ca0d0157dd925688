"""Section 9.2's open question: the labels that each rule needs to reach a target."""

from dataclasses import replace
from functools import partial
from math import ceil
from typing import Annotated, Self

import numpy as np
from pydantic import model_validator

from sslmc_cli.config.fields import choice, real, whole
from sslmc_cli.errors import SettingError
from sslmc_cli.experiments.base import Experiment, Note
from sslmc_cli.experiments.curve_rows import (
    ESTIMATED_LOSS,
    learner_columns,
    model_notes,
    sample_notes,
    stacked,
    tie_notes,
)
from sslmc_cli.experiments.error import ErrorCase
from sslmc_cli.experiments.settings import MAX_COUNT, SMALL
from sslmc_cli.figures.settings import LabelsNeededFigureSettings
from sslmc_cli.result_table import Rows
from sslmc_cli.rules.base import Rule
from sslmc_cli.runner.blocks import Job
from sslmc_cli.simulation.importance import MONTE_CARLO_KINDS
from sslmc_cli.simulation.labels_needed import crossing_of, labels_needed
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.simulation.search import may_rise_again
from sslmc_cli.theory.min_labels import min_labels

FITS_FOR_ROOM = 4  # after n fits, an unseen optimum adds up to about 4/n to the interval
PROVED = ("labels_necessary", "labels_sufficient")
NOT_REACHED = {
    "lower bound": "the search could not confirm the target, so only a lower bound is known; "
    "if the excess at its last l is under the target, raise nRep",
    "unreachable": "no number of labels reaches the target",
}


def _no_precision(estimates: Estimates) -> float:
    """Stand in for the precision of a search, to which target_stderr does not apply."""
    return np.inf


class LabelsNeededCase(ErrorCase):
    target_excess: Annotated[float, *real(SMALL, 1)]
    """The excess risk to reach, and to stay within."""
    chance: Annotated[float | None, *real(1e-9, 1 - 1e-9)] = None
    """Instead of the mean: let at most this share of the labelled sets miss target_excess."""
    nRep: Annotated[int, *whole(0, MAX_COUNT)] = 0
    """The trials that measure the answer; 0 for about a second's worth."""
    estimator: Annotated[str, *choice(*MONTE_CARLO_KINDS)] = "importance"
    """Importance sampling is used wherever it applies, and plain trials elsewhere."""

    @model_validator(mode="after")
    def _one_way_to_count(self) -> Self:
        """Require neither l nor l_max, since the search chooses the numbers of labels."""
        return self

    def _check_scenario(self) -> None:
        """Check the scenario, but refuse no estimator: the search falls back on plain trials."""
        self.refuse("labels_needed does not support it, since it measures no gap", "reference")
        self.refuse("here target_excess is the tolerance; give chance instead", "tolerance")
        self.scenario.check()
        for rule in self.methods:
            if self.chance and not self.scenario.has_exact_loss(rule):
                raise SettingError("chance", f"cannot be measured for {rule}: {ESTIMATED_LOSS}")

    @property
    def ls(self) -> tuple[int]:
        return (0,)

    def unused_settings(self) -> dict[str, str]:
        why = "on the search for the labels needed"
        keys = ("l", "l_max", "target_stderr", "mismatch")
        return super().unused_settings() | dict.fromkeys(keys, why)

    def notes_before(self) -> list[str]:
        notes = super().notes_before()
        if self.chance and self.chance > 0.5:
            notes.append(
                "chance is the share of labelled sets that may miss the target; to reach it "
                f"{100 * self.chance:.6g}% of the time, give {1 - self.chance:.6g}"
            )
        return notes

    def job(self) -> Job:
        target, tolerance = self.target_excess, None
        if self.chance and target > 0:  # with plan --error it can lie under the Bayes error
            target, tolerance = self.chance, self.target_excess
        scenario = self.model_copy(update={"mismatch": False, "tolerance": tolerance}).scenario
        plain_only = not MONTE_CARLO_KINDS[self.estimator].sees_rare_failures
        return Job(
            engine=partial(labels_needed, scenario, target, plain_only, self.nRep),
            stream_key=scenario.truth.stream_key,
            seed=self.seed,
            trials=1,
            block_size=1,
            unit="search",
            precision=_no_precision,
            has_user_code=scenario.has_user_code,
            libraries=self.libraries,
        )

    def _rule_rows(self, estimates: Estimates, rule: Rule) -> Rows:
        """Return one rule's row: the labels that it needs, their interval and their basis."""
        crossing = crossing_of(estimates, rule)
        row = {"method": rule.name, "target_excess": self.target_excess}
        row |= ({"chance": self.chance} if self.chance else {}) | vars(crossing)
        row["basis"] = str(crossing.basis)
        if self.learner or self.u < np.inf:  # the limit is then a mean over fits
            row |= {
                end: estimates[end, rule.name].mean.item() for end in ("limit_low", "limit_high")
            }
        return {key: np.array([value]) for key, value in row.items()}

    def rows(self, estimates: Estimates | None) -> Rows:
        assert estimates
        scenario = self.scenario
        priors = scenario.truth.priors if scenario.measured_on_rows else self.class_priors
        return (
            self.model_columns()
            | stacked([self._rule_rows(estimates, rule) for rule in self.methods])
            | {"bayes_error": scenario.bayes_error, "l_K": min_labels(priors or self.K)}
            | learner_columns(scenario, estimates)
            | self.source_columns()
            | {
                key: np.array([estimates[key, rule.name].mean.item() for rule in self.methods])
                for key in PROVED
            }
        )

    def _enough_fits(self, rows: Rows) -> int:
        """Estimate the fits after which an optimum that none has found cannot hide the crossing."""
        target = self.chance or self.target_excess
        room = max(target - np.nan_to_num(rows["limit"]).max(), target / 10)
        return max(ceil(FITS_FOR_ROOM / room), 2 * self.fits)

    def notes_after(self, rows: Rows) -> list[Note]:
        notes = model_notes(self.scenario, rows)
        notes += sample_notes(self.scenario, np.nan_to_num(rows["labels_low"]).max())
        for rule, trials in zip(self.methods, rows["trials"], strict=True):
            notes += tie_notes(self.scenario, [rule], trials)
        if np.isnan(rows["labels_high"][rows["basis"] == "simulated"]).any():
            text = (
                "with so few fits the interval has no upper end, and far more labels may be needed"
            )
            notes.append(Note("few fits", f"{text}; raise fits to {self._enough_fits(rows)}"))
        columns = (rows[key] for key in ("basis", "limit", "last_l", "labels_sufficient"))
        for basis, text in NOT_REACHED.items():
            if (names := rows["method"][rows["basis"] == basis]).size:
                notes.append(Note(basis, f"for {' and '.join(names)}, {text}"))
        for rule, basis, limit, last, sufficient in zip(self.methods, *columns, strict=True):
            is_proved_to_stay = basis == "proved" or last >= sufficient
            if basis in NOT_REACHED or is_proved_to_stay:
                continue
            if may_rise_again(replace(self.scenario, rules=(rule,))):
                known = "has no known limit here, and " if np.isnan(limit) else ""
                text = (
                    f"{rule} {known}was followed only to l = {last:.0f}; its curve may rise again"
                )
                notes.append(Note("may rise", text))
        return notes


EXPERIMENT = Experiment(
    LabelsNeededCase,
    LabelsNeededFigureSettings,
    ("method", "target_excess", "chance", "labels", "labels_low", "labels_high", "basis", *PROVED),
    "labels_low",
)
