"""The labels that each rule needs, against a swept setting."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import numpy as np

from sslmc_cli.figures import panels, style, sweeps
from sslmc_cli.figures.cases import Case, Curves
from sslmc_cli.figures.labels import label
from sslmc_cli.figures.lettering import legend_below, legend_entry
from sslmc_cli.figures.look import Look
from sslmc_cli.figures.rule_lines import compared_sampling, rule_lines, with_sampling
from sslmc_cli.figures.scales import counts_on_y, whole_ticks
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.table import Table, select

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from sslmc_cli.figures.picture import Picture

AXES = ("delta", "label_noise", "bias", "target_excess", "u", "K", "sigma")


class LabelsNeededLook(Look):
    x: Annotated[str | None, *sweeps.x_choice(*sweeps.NUMBERS, "target_excess")] = None
    """What the x axis shows: any number that is swept."""

    def check(self, cases: Sequence[Case]) -> None:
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


def draw(curves: Curves, look: LabelsNeededLook) -> "Picture":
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
