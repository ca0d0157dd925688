"""The labels that it takes to be sure of the match, and how often that is wrong all the same."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.config.curves import Curves, group
from sslmc_cli.figures import panels, scales, style
from sslmc_cli.figures.cases import along, joined
from sslmc_cli.figures.lines import error_bars, sampling_lines, with_interval
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.settings import LABELS, FigureSettings
from sslmc_cli.result_table import Table, select, where
from sslmc_cli.simulation.moments import RULE_OF_THREE

FILLED = "oD^P*"
HOLLOW: style.Line = {"markerfacecolor": "none", "markersize": 5, "linestyle": ""}
PROMISED = HOLLOW | style.GUIDE | {"marker": "s", "label": "promised, 1 − confidence"}
NEVER = HOLLOW | {"marker": "v", "label": "no wrong match: the interval's end"}
# An arrow that starts at its point, as a polygon.
ARROW = [(0, 0), (0.7, 0), (0.7, 0.17), (1, 0), (0.7, -0.17), (0.7, 0), (0, 0)]
CAPPED: style.Line = {
    "marker": ARROW,
    "markersize": 20,
    "linestyle": "",
    "label": "capped: a lower bound",
}


def _draw_sampling(axis: Axes, rows: Table, line: style.Line, *, is_log: bool) -> list[style.Line]:
    """Each point stands right under or over its promise. Returns the marks that it has used."""
    rows, colour = select(rows, np.argsort(rows["confidence"])), line["color"]
    labels, (reached, low, high) = rows["labels"], with_interval(rows, "mismatch")
    never, is_bound = reached == 0, rows["capped"] > 0
    if "mismatch_high" not in rows:  # a table of format 4 or older
        high = np.where(never, np.minimum(RULE_OF_THREE / rows["nRep"], 1), high)
    y = np.where(never & is_log, high, reached)  # a log axis has no place for 0
    axis.plot(labels, reached, **line)
    margin = np.where(is_bound, 0, 1.96 * rows["labels_stderr"])
    error_bars(axis, labels, y, low, high, xerr=margin, color=colour)
    marks = (
        (PROMISED, 1 - rows["confidence"], np.full(len(labels), True)),
        (NEVER, high, never),
        (CAPPED, y, is_bound),
    )
    for mark, heights, own in marks:
        axis.plot(labels[own], heights[own], **mark | {"color": colour, "label": None})
    return [mark for mark, _, own in marks if own.any()]


def draw(curves: Curves, settings: FigureSettings) -> StyledFigure:
    """A line for each sampling, through the confidences."""
    within = along(curves, ["confidence", "sampling"])
    groups, lines = group(curves, within), sampling_lines(curves, settings)
    for marker, line in zip(cycle(FILLED), lines.values()):
        line |= {"marker": marker, "markersize": 4}
        if not style.has_dashes():
            line["linestyle"] = "-"  # dots are the promise's
    figure, axes = panels.lay_out(groups, settings, within)
    marks = []
    for axis, panel in zip(axes, groups, strict=False):
        table = joined(panel, "sampling", "confidence")
        for name in dict.fromkeys(table["sampling"]):
            rows, line = where(table, sampling=name), lines[name]
            marks += _draw_sampling(axis, rows, line, is_log=settings.yscale != "linear")
        if len(set(table["confidence"])) == 1:
            axis.axhline(1 - table["confidence"][0], **style.GUIDE)
        panels.name_points(axis, panel, "confidence", settings)
    for mark in marks:  # in the legend, after the samplings
        grey: style.Line = mark | {"color": style.GREY}
        axes[-1].plot([], [], **grey)
    panels.label(axes, settings, "labels used, on average", LABELS["mismatch"], yscale="log")
    scales.same_heights(axes)
    for axis in axes:
        scales.plain_log_y(axis)
        if axis.get_xscale() == "linear":
            axis.set_xlim(0, (1.1 if CAPPED in marks else 1.05) * axis.dataLim.x1 or 1)
    return figure
