"""Error against the number of labels: Figures 4 to 12, and their extensions."""

from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from sslmc_cli.cases.base import Curves
from sslmc_cli.cases.curve import CurveCase
from sslmc_cli.config.fields import FLAG, choice
from sslmc_cli.drawing import panels, regions
from sslmc_cli.drawing.labels import LABELS
from sslmc_cli.drawing.look import Look
from sslmc_cli.drawing.rule_lines import Lines, rule_lines
from sslmc_cli.errors import SettingError
from sslmc_cli.estimators import ESTIMATORS
from sslmc_cli.experiments.base import Experiment
from sslmc_cli.output import style
from sslmc_cli.output.table import Table, where
from sslmc_cli.rules import REFERENCE
from sslmc_cli.theory.min_labels import min_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

CORRECT = {"bias": 0, "u": inf}  # at these values the model is the correct one, and drawn black
ENOUGH = 1.1  # more unlabelled data has stopped helping within this factor of the limit


class ErrorLook(Look):
    plot: Annotated[str, *choice("excess", "error", "difference")] = "excess"
    """What the y axis shows: error above the Bayes error, the error, or the gap to PC_SSL."""
    x: Annotated[str, *choice("l", "l/l_K", "u")] = "l"
    """What the x axis shows."""
    regions: Annotated[bool, *FLAG] = False
    """Add a picture of the first case's regions."""

    def check(self, cases: Sequence[CurveCase]) -> None:
        if self.plot == "difference" and all(case.methods == (REFERENCE,) for case in cases):
            raise SettingError("plot", "difference needs a method beside pcssl")
        if self.x == "u" and all(case.u == inf for case in cases):
            raise SettingError("x", "u needs a case with a finite u")
        if self.regions:
            regions.check_drawable(cases[0], "regions")

    @property
    def columns(self) -> tuple[str, str]:
        return ("gap", "gap_stderr") if self.plot == "difference" else (self.plot, "stderr")

    def methods(self, rows: Table) -> list[str]:
        found = dict.fromkeys(rows["method"])
        return [method for method in found if (method, self.plot) != (REFERENCE.name, "difference")]


def _shaded_setting(curves: Curves[CurveCase]) -> str | None:
    """The setting that becomes a colour bar, where it would otherwise need too many panels."""
    cases = [case for case, _ in curves]
    crowded = len(panels.group(curves, ())) > 12
    for key in ("bias", "u", "delta", "K") if crowded else ("bias", "u"):
        values = {getattr(case, key) for case in cases}
        if len(values) > 3 and None not in values:
            return key
    return None


def _against_labels(
    axis: "Axes", curves: Curves[CurveCase], look: ErrorLook, lines: Lines, shaded: Any, shades: Any
) -> None:
    y, stderr = look.columns
    for case, rows in curves:
        l_K = min_labels(case.priors or case.K)
        unit = l_K if look.x == "l/l_K" else 1
        for method in look.methods(rows):
            own, line = where(rows, method=method), dict(lines[method])
            if shaded and getattr(case, shaded) != CORRECT.get(shaded):
                line |= {"color": shades(getattr(case, shaded)), "linewidth": 1, "label": None}
            elif shaded:
                line |= {"color": "black", "zorder": 3, "label": f"{line['label']}, correct model"}
            if look.plot == "difference" and len(look.methods(rows)) == 1:
                line["linestyle"] = "-"
            style.band(axis, own["l"] / unit, own[y], own[stderr], **line)
    if not axis.get_legend_handles_labels()[1]:
        for method in look.methods(rows):
            style.legend_entry(axis, lines[method])
    if shaded and shaded not in CORRECT:  # the curves then share no e_B or l_K
        return
    if look.plot == "error":
        axis.axhline(rows["bayes_error"][0], **style.BAYES_ERROR)
    if l_K <= rows["l"].max():
        axis.axvline(l_K / unit, **style.GUIDE, label="$l_K$")


def _against_unlabelled(
    axis: "Axes", curves: Curves[CurveCase], look: ErrorLook, lines: Lines, shades: Any
) -> None:
    y, stderr = look.columns
    table = {
        key: np.concatenate([rows[key] for _, rows in curves]) for key in ("method", "l", y, stderr)
    }
    table["u"] = np.concatenate([np.full(len(rows["l"]), case.u, float) for case, rows in curves])
    for method in look.methods(table):
        line = lines[method]
        style.legend_entry(axis, line)
        for l in np.unique(table["l"]):
            own = where(table, method=method, l=l)
            order = np.argsort(own["u"])
            u, value, spread = own["u"][order], own[y][order], own[stderr][order]
            shade: style.Line = {"color": shades(l), "label": None}
            finite = u < inf
            style.band(axis, u[finite], value[finite], spread[finite], **line | shade)
            if finite.any() and not finite.all() and value[-1] > 0:
                axis.axhline(value[-1], **style.GUIDE | shade)
                enough = np.flatnonzero(value > ENOUGH * value[-1]).max(initial=-1) + 1
                if enough < finite.sum():
                    axis.plot(u[enough], value[enough], "D", markeredgecolor="black", **shade)
    if (table["u"] == inf).any():
        axis.plot([], [], **style.GUIDE, label="$u = \\infty$")
        axis.plot([], [], "D", color="white", markeredgecolor="black", label="within 10% of it")


def draw(curves: Curves[CurveCase], look: ErrorLook) -> "Figure":
    shaded = "l" if look.x == "u" else _shaded_setting(curves)
    within = ["u"] if look.x == "u" else [shaded] if shaded else []
    groups = panels.group(curves, within)
    figure, all_axes = panels.lay_out(groups, within, spare=look.regions)
    axes, shades = all_axes[1:] if look.regions else all_axes, None
    lines = rule_lines(rule for case, _ in curves for rule in case.methods)
    if look.regions:
        regions.draw_regions(all_axes[0], curves[0][0])
    if shaded:
        values = np.hstack(
            [rows["l"] if shaded == "l" else getattr(c, shaded) for c, rows in curves]
        )
        shades = style.Shades(values[values != CORRECT.get(shaded, inf)])
        shades.bar(axes, LABELS[shaded])
    for axis, own in zip(axes, groups, strict=False):
        if look.x == "u":
            _against_unlabelled(axis, own, look, lines, shades)
        else:
            _against_labels(axis, own, look, lines, shaded, shades)

    deep = look.x == "u" or any(ESTIMATORS[case.estimator].sees_rare_failures for case, _ in curves)
    yscale = look.yscale or ("log" if deep and look.plot == "excess" else "linear")
    drawn, ylabel = {method for _, rows in curves for method in look.methods(rows)}, None
    if look.plot == "difference" and len(drawn) == 1:
        ylabel = f"{lines[drawn.pop()]['label']}'s {LABELS['difference']}"
    look.apply(
        axes,
        LABELS[look.x],
        ylabel or LABELS[look.plot],
        "log" if look.x == "u" else "linear",
        yscale,
    )
    for axis in axes:
        if look.x == "l":
            style.whole_ticks(axis)
        if yscale == "linear" and axis.dataLim.y0 >= -0.1 * axis.dataLim.y1:
            axis.set_ylim(bottom=min(axis.dataLim.y0, -0.02 * axis.dataLim.y1) or -0.02)
    style.legend_below(figure, axes)
    return figure


EXPERIMENT = Experiment(
    CurveCase,
    ErrorLook,
    draw,
    ("method", "l", "nRep", "error", "stderr", "excess", "excess_low", "excess_high"),
)
