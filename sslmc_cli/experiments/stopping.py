"""When is it enough? Label until one match has the posterior probability that is asked for."""

from typing import Annotated, Self

import numpy as np
from pydantic import model_validator

from sslmc_cli.config.fields import real, whole
from sslmc_cli.config.typed_numbers import count_beside_K
from sslmc_cli.errors import SettingError
from sslmc_cli.experiments.base import Experiment, Note
from sslmc_cli.experiments.curve_rows import learner_columns, mismatch_rows, model_notes
from sslmc_cli.experiments.error import ErrorCase
from sslmc_cli.figures.settings import LogYFigureSettings
from sslmc_cli.result_table import Rows
from sslmc_cli.rules import RULES
from sslmc_cli.rules.base import Rule
from sslmc_cli.rules.noise_aware import POSTERIOR_NEEDS
from sslmc_cli.simulation.moments import Estimates, Name, TrialBounds
from sslmc_cli.simulation.monte_carlo import Plain
from sslmc_cli.simulation.scenario import MAX_L
from sslmc_cli.simulation.stopping import Stopping

LIKELIEST = RULES["noise_aware"]


class StoppingCase(ErrorCase):
    l_max: Annotated[int, *whole(0, MAX_L, count_beside_K)] = 1000
    """Stop at this number of labels at the latest."""
    confidence: Annotated[float, *real(1e-9, 1 - 1e-12)] = 0.95
    """Stop once one match has this posterior probability."""

    @model_validator(mode="after")
    def _one_way_to_count(self) -> Self:
        if self.l is not None:
            raise SettingError("l", "stopping does not support it; l_max caps the labels")
        return self

    @property
    def ls(self) -> tuple[int]:
        return (self.l_max,)

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (LIKELIEST,)

    @property
    def row_count(self) -> int:
        return 1

    def _complete(self) -> None:
        self.ties = self.ties or "average"
        super()._complete()

    def _check_scenario(self) -> None:
        self.refuse("stopping does not support it, since it measures no gap", "reference")
        self.refuse("stopping does not support it; use experiment: error", "tolerance")
        if problem := self.scenario.unmet_need(POSTERIOR_NEEDS):
            raise SettingError(
                "experiment", f"stopping {problem}; use experiment: error with sampling: least_sure"
            )
        if self.estimator != Plain.name:
            raise SettingError("estimator", f"stopping does not support {self.estimator}")
        self.scenario.check()

    @property
    def plain(self) -> Plain:
        return Stopping(self.confidence)

    def watched(self) -> dict[Name, TrialBounds]:
        return super().watched() | {("mismatch", LIKELIEST.name): TrialBounds(1, 1)}

    def rows(self, estimates: Estimates | None) -> Rows:
        assert estimates
        scenario, name = self.scenario, LIKELIEST.name
        labels, capped = estimates["labels", name], estimates["capped", name].mean
        error = estimates["error" if scenario.measured_on_rows else "excess", name]
        results = {
            "confidence": self.confidence,
            "l_max": self.l_max,
            "nRep": self.monte_carlo.trials_behind(estimates),
            "labels": labels.mean,
            "labels_stderr": labels.stderr,
            "basis": "lower bound" if capped else "simulated",
            **mismatch_rows(scenario, self.monte_carlo, estimates, LIKELIEST),
            "error": np.nan_to_num(scenario.bayes_error) + error.mean,
            "stderr": np.hypot(error.stderr, scenario.integration_stderr),
            "capped": capped,
            "bayes_error": scenario.bayes_error,
        }
        sampling = {"sampling": str(self.sampling)}
        learning = learner_columns(scenario, estimates)
        return self.model_columns() | sampling | results | learning | self.source_columns()

    def unused_settings(self) -> dict[str, str]:
        unused = super().unused_settings() | {
            "methods": "on stopping, which takes the likeliest match"
        }
        if self.ties == "random":
            unused["ties"] = "on stopping, which averages them"
        return unused

    def notes_before(self) -> list[str]:
        notes = super().notes_before()
        if not self.scenario.believes_the_truth:
            notes.append(
                "the believed model is not the truth, so confidence promises nothing: read "
                "mismatch. A fixed number of labels by sampling: least_sure trusts no model"
            )
        return notes

    def notes_after(self, rows: Rows) -> list[Note]:
        return self.precision_notes(rows) + model_notes(self.scenario, rows)


EXPERIMENT = Experiment(
    StoppingCase,
    LogYFigureSettings,
    ("sampling", "confidence", "labels", "labels_stderr", "mismatch", "mismatch_high", "capped"),
    "labels",
)
