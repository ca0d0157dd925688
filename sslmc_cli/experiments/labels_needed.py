"""Section 9.2's open question: the labels that each rule needs to reach a target."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import model_validator

from sslmc_cli.arrays import Array
from sslmc_cli.cases.base import Curves
from sslmc_cli.cases.curve import CurveCase
from sslmc_cli.cases.curve_rows import learner_columns, model_doubts, stacked
from sslmc_cli.cases.notes import Note
from sslmc_cli.cases.settings import MAX_COUNT, SMALL
from sslmc_cli.cases.tabulate import differing
from sslmc_cli.config.fields import choice, real, whole
from sslmc_cli.drawing import panels
from sslmc_cli.drawing.labels import LABELS
from sslmc_cli.drawing.look import Look
from sslmc_cli.drawing.rule_lines import rule_lines
from sslmc_cli.engines.moments import Estimates
from sslmc_cli.estimators import ESTIMATORS
from sslmc_cli.experiments.base import Experiment
from sslmc_cli.output import style
from sslmc_cli.output.table import Rows, Table, select, where
from sslmc_cli.planning import Need, labels_needed, search_seconds
from sslmc_cli.rules.base import Rule
from sslmc_cli.runner.blocks import Simulation
from sslmc_cli.stages.learners import WrongModel
from sslmc_cli.theory.min_labels import min_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

AXES = ("delta", "label_noise", "bias", "target_excess", "u", "K")
NOT_SIMULATED = {
    "extrapolated": "the target is too rare to simulate, so labels is extrapolated",
    "lower bound": "the search did not reach the target, so only labels_low is known",
    "unreachable": "no number of labels reaches the target",
}


def basis(need: Need) -> str:
    if np.isnan(need.low):
        return "unreachable"
    if np.isnan(need.labels):
        return "lower bound"
    return "extrapolated" if np.isnan(need.high) else "simulated"


def _no_precision(estimates: Estimates) -> float:
    return np.inf


class LabelsNeededCase(CurveCase):
    target_excess: Annotated[float, *real(SMALL, 1)]
    """The excess risk to reach, and to stay within."""
    nRep: Annotated[int, *whole(0, MAX_COUNT)] = 0
    """The trials that measure the answer; 0 for about a second's worth."""
    estimator: Annotated[str, *choice(*ESTIMATORS)] = "importance"
    """Importance sampling serves wherever it can, and plain trials elsewhere."""

    @model_validator(mode="after")
    def _one_way_to_count(self) -> Self:
        """The search chooses its own numbers of labels."""
        return self

    def _check_estimator(self) -> None:
        """The search falls back on plain trials."""

    @property
    def ls(self) -> tuple[int]:
        return (0,)

    def idle_settings(self) -> dict[str, str]:
        why = "on the search for the labels needed"
        return super().idle_settings() | dict.fromkeys(
            ("l", "l_max", "target_stderr", "mismatch"), why
        )

    def simulation(self) -> Simulation:
        scenario = self.model_copy(update={"mismatch": False}).scenario
        plain_only = not ESTIMATORS[self.estimator].sees_rare_failures
        return Simulation(
            engine=partial(labels_needed, scenario, self.target_excess, plain_only, self.nRep),
            stream_key=scenario.truth.spec.stream_key,
            seed=self.seed,
            trials=1,
            block_size=1,
            trial_seconds=search_seconds(scenario, self.nRep),
            precision=_no_precision,
            resumable=all(rule.is_resumable for rule in self.methods),
        )

    def _rule_rows(self, estimates: Estimates, rule: Rule) -> Rows:
        need = Need(**{key: float(estimates[key, rule.name].mean) for key in vars(Need())})
        row = {
            "method": rule.name,
            "target_excess": self.target_excess,
            "labels": need.labels,
            "labels_low": need.low,
            "labels_high": need.high,
            "basis": basis(need),
            "trials": need.trials,
            "limit": need.limit,
            "last_l": need.searched,
            "last_excess": need.last_excess,
        }
        return {key: np.array([value]) for key, value in row.items()}

    def rows(self, estimates: Estimates | None) -> Rows:
        assert estimates
        scenario = self.scenario
        return (
            self.model_columns()
            | stacked([self._rule_rows(estimates, rule) for rule in self.methods])
            | {"bayes_error": scenario.bayes_error, "l_K": min_labels(self.priors or self.K)}
            | learner_columns(scenario, estimates)
            | self.source_columns()
        )

    def notes_after(self, rows: Rows) -> list[Note]:
        notes = model_doubts(rows)
        for method, own, limit in zip(rows["method"], rows["basis"], rows["limit"], strict=True):
            if own in NOT_SIMULATED:
                notes.append(Note(own, f"for {method}, {NOT_SIMULATED[own]}"))
            elif np.isnan(limit) and isinstance(self.scenario.learner, WrongModel):
                text = f"under a wrong model, {method} may pass the target again beyond last_l"
                notes.append(Note("may rise", text))
        return notes


def _draw_rule(axis: "Axes", x: Array, rows: Table, line: style.Line) -> None:
    """A hollow marker is extrapolated, and a triangle is a lower bound."""
    order = np.argsort(x)
    x, rows, colour = x[order], select(rows, order), line["color"]
    low, high = rows["labels_low"], rows["labels_high"]
    axis.plot(x, rows["labels"], marker="o", markersize=2.8, **line)
    axis.vlines(x, low, high, color=colour, linewidth=0.8)
    marks = {"extrapolated": ("o", rows["labels"]), "lower bound": ("^", low)}
    for kind, (marker, y) in marks.items():
        if (own := rows["basis"] == kind).any():
            axis.plot(x[own], y[own], marker, color=colour, markerfacecolor="white", zorder=3)
            axis.plot([], [], marker, color="black", markerfacecolor="white", label=kind)


def draw(curves: Curves[LabelsNeededCase], look: Look) -> "Figure":
    """Against the first setting that is swept, with a shade for each value of the second."""
    swept = differing([case for case, _ in curves])
    within = [
        key for key in AXES if key in swept and all(vars(c)[key] is not None for c, _ in curves)
    ]
    x, *shaded = within = within[:2] or ["target_excess"]
    groups = panels.group(curves, within)
    figure, axes = panels.lay_out(groups, within)
    lines = rule_lines(rule for case, _ in curves for rule in case.methods)
    shades = style.Shades([vars(case)[shaded[0]] for case, _ in curves]) if shaded else None
    for axis, panel in zip(axes, groups, strict=False):
        for own in panels.group(panel, [x]):
            table = {key: np.concatenate([rows[key] for _, rows in own]) for key in own[0][1]}
            for method in dict.fromkeys(table["method"]):
                rows, line = where(table, method=method), lines[method]
                if shades:
                    style.legend_entry(axis, line)
                    line = line | {"color": shades(vars(own[0][0])[shaded[0]]), "label": None}
                _draw_rule(axis, rows[x], rows, line)
    labels = LABELS | {
        "target_excess": "target excess risk",
        "label_noise": "share of wrong labels",
    }
    if shades:
        shades.bar(axes, labels[shaded[0]])
    look.apply(
        axes, labels[x], "labels needed", "log" if x in ("target_excess", "u") else "linear", "log"
    )
    style.legend_below(figure, axes)
    return figure


EXPERIMENT = Experiment(
    LabelsNeededCase,
    Look,
    draw,
    ("method", "target_excess", "labels", "labels_low", "labels_high", "basis"),
)
