"""What a label is worth in unlabelled points: Castelli and Cover's two theorems."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import model_validator

from sslmc_cli.config.fields import choice, real, whole
from sslmc_cli.errors import SettingError
from sslmc_cli.experiments.base import Experiment, Note
from sslmc_cli.experiments.curve_rows import few_failures
from sslmc_cli.experiments.settings import DISTANCE, WithLabels, WithTrials, worst_stderr
from sslmc_cli.figures.settings import FigureSettings
from sslmc_cli.result_table import Rows
from sslmc_cli.runner.blocks import Job
from sslmc_cli.simulation.castelli_cover import BLOCK_SIZE, EXCESS, excess_curve, excess_limits
from sslmc_cli.simulation.moments import Estimates, interval
from sslmc_cli.theory.castelli_cover import TwoGaussians

LEAST_DELTA, MOST_DELTA = 0.001, 30


class CastelliCoverCase(WithTrials, WithLabels):
    eta: Annotated[float, *real(1e-4, 1 - 1e-4)] = 0.5
    """The weight of class 1, which the rule must estimate."""
    delta: Annotated[float, *DISTANCE]
    """The distance between two Gaussians of unit variance."""
    correspondence: Annotated[str, *choice("known", "unknown")] = "known"
    """Whether the rule knows which density is which class (Theorem 1) or not (Theorem 2)."""
    u: Annotated[int, *whole(0, 10**9)]
    """The number of unlabelled points."""

    @model_validator(mode="after")
    def _within_the_grid(self) -> "CastelliCoverCase":
        if not LEAST_DELTA <= self.delta <= MOST_DELTA:
            raise SettingError("delta", f"must lie between {LEAST_DELTA} and {MOST_DELTA} here")
        return self

    def job(self) -> Job:
        model, known = TwoGaussians(self.eta, self.delta), self.correspondence == "known"
        limits = {EXCESS: excess_limits(model, known, self.ls, self.u)}
        return self.job_of(
            partial(excess_curve, model, known, self.ls, self.u),
            stream_key=model.stream_key,
            block_size=BLOCK_SIZE,
            precision=partial(worst_stderr, names=[EXCESS], limits=limits),
        )

    def rows(self, estimates: Estimates | None) -> Rows:
        assert estimates
        model, known = TwoGaussians(self.eta, self.delta), self.correspondence == "known"
        low, high = interval(estimates[EXCESS], excess_limits(model, known, self.ls, self.u))
        return {
            "eta": self.eta,
            "delta": self.delta,
            "correspondence": self.correspondence,
            "l": np.array(self.ls),
            "u": self.u,
            "nRep": estimates.trials,
            "excess": estimates[EXCESS].mean,
            "stderr": estimates[EXCESS].stderr,
            "predicted": np.array(
                [model.predicted_excess(l, self.u, known=known) for l in self.ls]
            ),
            "bayes_error": model.bayes_error,
            "I_l": model.labelled_information,
            "I_u": model.unlabelled_information,
            "label_worth": model.labelled_information / model.unlabelled_information,
            "c": model.curvature,
            "D": model.exponent,
            "excess_low": low,
            "excess_high": high,
        }

    def notes_after(self, rows: Rows) -> list[Note]:
        return self.precision_notes(rows) + few_failures(rows)


EXPERIMENT = Experiment(
    CastelliCoverCase,
    FigureSettings,
    ("l", "u", "excess", "stderr", "predicted", "label_worth"),
    "excess",
)
