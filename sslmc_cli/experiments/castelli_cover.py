"""What a label is worth in unlabelled points: Castelli and Cover's two theorems."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import model_validator

from sslmc_cli.config.components import COMPONENTS
from sslmc_cli.config.fields import choice, in_range, list_of, real, whole
from sslmc_cli.config.roles import Replaces
from sslmc_cli.config.sources import PlacedError
from sslmc_cli.config.typed_numbers import number
from sslmc_cli.errors import InputError, SettingError
from sslmc_cli.experiments.base import Experiment, Note
from sslmc_cli.experiments.curve_rows import few_failures
from sslmc_cli.experiments.settings import (
    DISTANCE,
    WithLabels,
    WithTrials,
    slowness_notes,
    worst_stderr,
)
from sslmc_cli.figures.settings import LogYFigureSettings
from sslmc_cli.models.base import Component
from sslmc_cli.result_table import Rows
from sslmc_cli.runner.blocks import Job
from sslmc_cli.simulation.castelli_cover import BLOCK_SIZE, EXCESS, excess_curve, excess_limits
from sslmc_cli.simulation.moments import Estimates, interval
from sslmc_cli.theory.castelli_cover import BetaPrior, TwoClasses, TwoGaussians

LEAST_SHAPE, MOST_SHAPE = 0.01, 100  # of the prior; beyond them, the quadrature is too coarse


def _beta_shapes(values: list[Any]) -> tuple[float, ...]:
    """Read the two parameters of a Beta prior."""
    if len(values) != 2:
        raise InputError("give the two numbers of a Beta(a, b) prior, as in [2, 5]")
    for value in values:
        if number(value) <= 0:
            raise PlacedError("a and b must be above 0, or Beta(a, b) is no density", value)
    return tuple(in_range(value, number(value), LEAST_SHAPE, MOST_SHAPE) for value in values)


class CastelliCoverCase(WithTrials, WithLabels):
    eta: Annotated[float, *real(1e-4, 1 - 1e-4)] = 0.5
    """The weight of class 1, which the rule must estimate."""
    delta: Annotated[float | None, *DISTANCE, Replaces("components")] = None
    """The distance between two Gaussians of unit variance."""
    components: Annotated[tuple[Component, ...] | None, *COMPONENTS, Replaces("delta")] = None
    """Instead of delta: the continuous densities of class 1 and class 2, as in scipy.stats."""
    eta_prior: Annotated[
        tuple[float, ...], *list_of(_beta_shapes, {"type": ["number", "string"]})
    ] = (1.0, 1.0)
    """[a, b]: the rule's Beta prior on eta. [1, 1] is uniform."""
    correspondence: Annotated[str, *choice("known", "unknown")] = "known"
    """Whether the rule knows which density is which class (Theorem 1) or not (Theorem 2)."""
    u: Annotated[int, *whole(0, 10**9)]
    """The number of unlabelled points."""

    @model_validator(mode="after")
    def _check_model(self) -> "CastelliCoverCase":
        if self.components and self.delta:
            raise SettingError("delta", "does not go with components; give one or the other")
        if not self.components and not self.delta:
            raise SettingError("delta", "this key is required, unless components is given")
        try:
            self.model.check()
        except InputError as error:
            raise SettingError("delta" if self.delta else "components", str(error)) from None
        return self

    @property
    def model(self) -> TwoClasses:
        """The true mixture of the two classes."""
        if self.delta:
            return TwoGaussians(self.eta, self.delta)
        from sslmc_cli.theory.density_pair import TwoDensities  # scipy.stats is slow to import

        assert self.components
        return TwoDensities(self.eta, self.components)

    def notes_before(self) -> list[str]:
        return slowness_notes(self.components)

    def job(self) -> Job:
        model, prior, known = self.model, BetaPrior(*self.eta_prior), self.correspondence == "known"
        limits = {EXCESS: excess_limits(model, prior, known, self.ls, self.u)}
        return self.job_of(
            partial(excess_curve, model, prior, known, self.ls, self.u),
            stream_key=model.stream_key,
            block_size=BLOCK_SIZE,
            precision=partial(worst_stderr, names=[EXCESS], limits=limits),
        )

    def rows(self, estimates: Estimates | None) -> Rows:
        assert estimates
        model, prior, known = self.model, BetaPrior(*self.eta_prior), self.correspondence == "known"
        low, high = interval(estimates[EXCESS], excess_limits(model, prior, known, self.ls, self.u))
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
                [model.predicted_excess(l, self.u, prior, known=known) for l in self.ls]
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
    LogYFigureSettings,
    ("l", "u", "excess", "stderr", "predicted", "label_worth"),
    "excess",
)
