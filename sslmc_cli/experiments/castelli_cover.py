"""What a label is worth in unlabelled points: Castelli and Cover's two theorems."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import model_validator

from sslmc_cli.config.fields import choice, real, whole
from sslmc_cli.errors import SettingError
from sslmc_cli.experiments.base import Experiment
from sslmc_cli.experiments.case import Curves
from sslmc_cli.experiments.notes import Note, few_failures
from sslmc_cli.experiments.settings import DISTANCE, WithLabels, WithTrials, worst_stderr
from sslmc_cli.figures import panels, style
from sslmc_cli.figures.intervals import with_interval
from sslmc_cli.figures.labels import LABELS
from sslmc_cli.figures.lettering import legend_below
from sslmc_cli.figures.look import Look
from sslmc_cli.figures.scales import whole_ticks
from sslmc_cli.runner.blocks import Simulation
from sslmc_cli.simulation.castelli_cover import BLOCK_SIZE, EXCESS, excess_curve, excess_limits
from sslmc_cli.simulation.intervals import interval
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.tables.table import Rows, select
from sslmc_cli.theory.castelli_cover import TwoGaussians

if TYPE_CHECKING:
    from sslmc_cli.figures.picture import Picture

LEAST_DELTA, MOST_DELTA = 0.001, 30
MOST_IN_LEGEND = 8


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

    def simulation(self) -> Simulation:
        model, known = TwoGaussians(self.eta, self.delta), self.correspondence == "known"
        limits = {EXCESS: excess_limits(model, known, self.ls, self.u)}
        return self.simulated(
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


def draw(curves: Curves[CastelliCoverCase], look: Look) -> "Picture":
    """Against whichever of l and u has more values, with a colour for each value of the other."""
    groups = panels.group(curves, ["u"])
    figure, axes = panels.lay_out(groups, look, ["u"])
    values = {key: np.unique(np.hstack([rows[key] for _, rows in curves])) for key in ("l", "u")}
    x, other = sorted(values, key=lambda key: -len(values[key]))
    shades, is_crowded = style.Shades(values[other]), len(values[other]) > MOST_IN_LEGEND
    for axis, own in zip(axes, groups, strict=False):
        table = {key: np.concatenate([rows[key] for _, rows in own]) for key in own[0][1]}
        table = select(table, np.argsort(table[x], kind="stable"))
        for value in np.unique(table[other]):
            rows, colour = select(table, table[other] == value), shades(value)
            label = None if is_crowded else f"${other}$ = {value:,}"
            axis.plot(rows[x], rows["excess"], "o", color=colour, label=label)
            style.error_bars(axis, rows[x], *with_interval(rows, "excess"), color=colour)
            line: style.Line = {
                "linewidth": style.thin(),
                "marker": "x" if len(rows[x]) < 2 else "",
            }
            axis.plot(rows[x], rows["predicted"], color=colour, **line)
        axis.plot([], [], color=style.GREY, label="predicted", **line)
    if is_crowded:
        shades.bar(axes, LABELS[other])
    look.apply(axes, LABELS[x], "excess risk, $R - R^*$", "log" if x == "u" else "linear", "log")
    for axis in axes:
        whole_ticks(axis)
    legend_below(figure, axes)
    return figure


EXPERIMENT = Experiment(
    CastelliCoverCase, Look, draw, ("l", "u", "excess", "stderr", "predicted", "label_worth")
)
