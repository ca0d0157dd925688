"""Draw the labels used until the match is sure, against how often it is wrong all the same."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.comparison.medians import COUNT, median_curves
from sslmc_cli.config.curves import Curves, group
from sslmc_cli.figures import panels, scales, style
from sslmc_cli.figures.bands import explain_bars
from sslmc_cli.figures.cases import joined, keys_along_curve
from sslmc_cli.figures.lines import error_bars, explain_medians, sampling_lines, with_interval
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.settings import LABELS, FigureSettings
from sslmc_cli.result_table import Table, select, where
from sslmc_cli.simulation.moments import RULE_OF_THREE

FILLED_MARKERS = "oD^P*"
HOLLOW: style.Line = {"markerfacecolor": "none", "markersize": 5, "linestyle": ""}
PROMISED = HOLLOW | style.GUIDE | {"marker": "s", "label": "promised, 1 − confidence"}
NEVER_WRONG = HOLLOW | {"marker": "v", "label": "no wrong match: the interval's end"}
# An arrow that starts at its point, as a polygon.
ARROW = [(0, 0), (0.7, 0), (0.7, 0.17), (1, 0), (0.7, -0.17), (0.7, 0), (0, 0)]
CAPPED: style.Line = {
    "marker": ARROW,
    "markersize": 20,
    "linestyle": "",
    "label": "capped: a lower bound",
}


def _draw_sampling(axis: Axes, rows: Table, line: style.Line, *, is_log: bool) -> list[style.Line]:
    """Draw one sampling's rate of wrong matches against its labels, a point for each confidence.

    The promised rate, 1 − confidence, is marked above or below each point. Return the special marks
    that were used, for the legend.
    """
    rows, colour = select(rows, np.argsort(rows["confidence"])), line["color"]
    labels = rows["labels"]
    mismatch, low, high = with_interval(rows, "mismatch")
    is_never_wrong, is_capped = mismatch == 0, rows["capped"] > 0
    if "mismatch_high" not in rows:  # a table of format 4 or older
        high = np.where(is_never_wrong, np.minimum(RULE_OF_THREE / rows["nRep"], 1), high)
    if COUNT in rows:  # the middle 80% of the mixtures can end at 0
        high = np.where(high > 0, high, np.minimum(RULE_OF_THREE / rows["nRep"], 1))
    y = np.where(is_never_wrong & is_log, high, mismatch)  # a log axis has no place for 0
    axis.plot(labels, mismatch, **line)
    _, fewest, most = with_interval(rows, "labels")
    margin = np.where(is_capped, 0, [labels - fewest, most - labels])
    error_bars(axis, labels, y, low, high, xerr=margin, color=colour)
    marks = (
        (PROMISED, 1 - rows["confidence"], np.full(len(labels), True)),
        (NEVER_WRONG, high, is_never_wrong),
        (CAPPED, y, is_capped),
    )
    for mark, heights, is_marked in marks:
        axis.plot(labels[is_marked], heights[is_marked], **mark | {"color": colour, "label": None})
    return [mark for mark, _, is_marked in marks if is_marked.any()]


def draw(curves: Curves, settings: FigureSettings) -> StyledFigure:
    """Draw the rate of wrong matches against the labels used, with a line for each sampling."""
    curves = median_curves(curves)
    within = keys_along_curve(curves, ["confidence", "sampling"])
    groups, lines = group(curves, within), sampling_lines(curves, settings)
    for marker, line in zip(cycle(FILLED_MARKERS), lines.values()):
        line |= {"marker": marker, "markersize": 4}
        if not style.has_dashes():
            line["linestyle"] = "-"  # a dotted line stands for the promised rate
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
            headroom = 1.1 if CAPPED in marks else 1.05  # an arrow needs more
            axis.set_xlim(0, headroom * axis.dataLim.x1 or 1)
    explain_bars(axes, explain_medians(axes[-1], curves))
    return figure
