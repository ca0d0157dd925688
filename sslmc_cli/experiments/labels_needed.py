"""Section 9.2's open question: the labels that each rule needs to reach a target."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import model_validator

from sslmc_cli.config.fields import choice, real, whole
from sslmc_cli.experiments.base import Experiment
from sslmc_cli.experiments.case import Curves
from sslmc_cli.experiments.curve import CurveCase
from sslmc_cli.experiments.curve_rows import learner_columns, model_doubts, stacked, tie_doubts
from sslmc_cli.experiments.notes import Note
from sslmc_cli.experiments.settings import MAX_COUNT, SMALL
from sslmc_cli.figures import panels, style, sweeps
from sslmc_cli.figures.labels import label
from sslmc_cli.figures.lettering import legend_below, legend_entry
from sslmc_cli.figures.look import Look
from sslmc_cli.figures.rule_lines import compared_sampling, rule_lines, with_sampling
from sslmc_cli.figures.scales import counts_on_y, whole_ticks
from sslmc_cli.models.arrays import Array
from sslmc_cli.rules.base import Rule
from sslmc_cli.runner.blocks import Simulation
from sslmc_cli.simulation.estimators import ESTIMATORS
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.simulation.planning import Need, labels_needed
from sslmc_cli.tables.table import Rows, Table, select
from sslmc_cli.theory.min_labels import min_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from sslmc_cli.figures.picture import Picture

AXES = ("delta", "label_noise", "bias", "target_excess", "u", "K", "sigma")
NOT_SIMULATED = {
    "extrapolated": "the trials are too few to see the target, so labels is extrapolated",
    "lower bound": "the search could not confirm the target, so only labels_low is known",
    "unreachable": "no number of labels reaches the target",
}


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
            precision=_no_precision,
            has_user_code=scenario.has_user_code,
        )

    def _rule_rows(self, estimates: Estimates, rule: Rule) -> Rows:
        need = Need.of(estimates, rule)
        row = {"method": rule.name, "target_excess": self.target_excess} | vars(need)
        row["basis"] = str(need.basis)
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
        if self.ties == "random":
            for rule, trials in zip(self.methods, rows["trials"], strict=True):
                notes += tie_doubts([rule], trials)
        columns = (rows[key] for key in ("method", "basis", "limit", "last_l"))
        for method, own, limit, last in zip(*columns, strict=True):
            if own in NOT_SIMULATED:
                notes.append(Note(own, f"for {method}, {NOT_SIMULATED[own]}"))
            elif np.isnan(limit):
                text = f"{method} has no known limit here, and was followed only to l = {last:.0f}"
                notes.append(Note("may rise", text))
        return notes


class LabelsNeededLook(Look):
    x: Annotated[str | None, *sweeps.x_choice(LabelsNeededCase)] = None
    """What the x axis shows: any number that is swept."""

    def check(self, cases: Sequence[LabelsNeededCase]) -> None:
        super().check(cases)
        if self.x:
            sweeps.check_swept(self.x, cases)


def _draw_rule(axis: "Axes", x: Array, rows: Table, line: style.Line) -> None:
    """A hollow marker is extrapolated, a triangle is a lower bound, and a cross is out of reach."""
    colour, finite = line["color"], x < np.inf
    for limit in rows["labels"][~finite & (rows["labels"] > 0)]:
        axis.axhline(limit, **style.GUIDE | {"color": colour})
        axis.plot([], [], **style.GUIDE, label="$u = \\infty$")
    order = np.argsort(x)[: finite.sum()]
    x, rows = x[order], select(rows, order)
    labels, low, high = rows["labels"], rows["labels_low"], rows["labels_high"]
    axis.plot(x, labels, **{"marker": "o", **line})
    style.error_bars(axis, x, labels, low, high, color=colour)
    top = {"transform": axis.get_xaxis_transform(), "clip_on": False}
    marks: dict[str, tuple[str, Array, style.Line]] = {
        "extrapolated": ("o", labels, {}),
        "lower bound": ("^", low, {}),
        "unreachable": ("x", np.ones(len(x)), top),
    }
    hollow: style.Line = {"markersize": 6, "markerfacecolor": axis.get_facecolor(), "zorder": 3}
    for kind, (marker, y, place) in marks.items():
        if (own := rows["basis"] == kind).any():
            axis.plot(x[own], y[own], marker, color=colour, **hollow, **place)
            axis.plot([], [], marker, color=style.ink(), label=kind, **hollow)


def draw(curves: Curves[LabelsNeededCase], look: LabelsNeededLook) -> "Picture":
    """Against x, or else the first setting that is swept, with a shade for each of the next."""
    cases = [case for case, _ in curves]
    numbers = sweeps.swept_numbers(cases)
    swept = [key for key in AXES if key in numbers]
    x = look.x or (swept[0] if swept else "target_excess")
    shaded = [key for key in swept if key != x][:1]
    compared = [] if shaded else compared_sampling(curves)
    within = panels.along(curves, [x, *shaded, *compared])
    groups = panels.group(curves, within)
    always = {"target_excess"} - set(within)
    figure, axes = panels.lay_out(groups, look, within, always=always)
    lines = rule_lines((rule for case in cases for rule in case.methods), look)
    shades = style.Shades([vars(case)[shaded[0]] for case in cases]) if shaded else None
    for axis, panel in zip(axes, groups, strict=False):
        for own in panels.group(panel, set(within) - {*shaded, *compared}):
            case = own[0][0]
            table = {key: np.concatenate([rows[key] for _, rows in own]) for key in own[0][1]}
            at = np.hstack([np.full(len(rows["method"]), vars(c)[x], float) for c, rows in own])
            for method in dict.fromkeys(table["method"]):
                line = with_sampling(lines, method, case.sampling) if compared else lines[method]
                if shades:
                    legend_entry(axis, line)
                    line = line | {"color": shades(vars(case)[shaded[0]]), "label": None}
                of_rule = table["method"] == method
                _draw_rule(axis, at[of_rule], select(table, of_rule), line)
        panels.name_points(axis, panel, x, look)
    if shades:
        shades.bar(axes, label(shaded[0]))
    xscale = "log" if x == "target_excess" else sweeps.scale_of(x, cases)
    known = np.hstack([rows[key] for _, rows in curves for key in ("labels", "labels_low")])
    known = known[np.isfinite(known)]
    is_wide = known.size and 0 < 10 * known.min() <= known.max()
    look.apply(axes, label(x), "labels needed", xscale, "log" if is_wide else "linear")
    for axis in axes:
        counts_on_y(axis)
        if sweeps.is_whole(x, cases):
            whole_ticks(axis)
    legend_below(figure, axes)
    return figure


EXPERIMENT = Experiment(
    LabelsNeededCase,
    LabelsNeededLook,
    draw,
    ("method", "target_excess", "labels", "labels_low", "labels_high", "basis"),
)
