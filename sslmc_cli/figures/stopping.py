"""The labels that it takes to be sure of the match, and how often that is wrong all the same."""

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.figures import panels, style
from sslmc_cli.figures.cases import Curves, along, group, joined
from sslmc_cli.figures.lines import error_bars, sampling_lines, with_interval
from sslmc_cli.figures.look import LABELS, Look
from sslmc_cli.figures.picture import Picture
from sslmc_cli.models.arrays import Array
from sslmc_cli.simulation.intervals import RULE_OF_THREE
from sslmc_cli.tables.table import Table, select, where

OFTEN = 0.05  # the share of capped trials that earns a mark


def _draw_sampling(axis: Axes, rows: Table, line: style.Line, *, is_log: bool) -> None:
    """Each point stands right under or over what was promised for it."""
    rows, colour = select(rows, np.argsort(rows["confidence"])), line["color"]
    labels, (reached, low, high) = rows["labels"], with_interval(rows, "mismatch")
    never = reached == 0
    high = np.where(never, np.minimum(RULE_OF_THREE / rows["nRep"], 1), high)
    # A log axis has no place for 0, so its bound stands for it.
    y = np.where(never & is_log, high, reached)
    axis.plot(labels, np.where(never & is_log, np.nan, y), **line)
    error_bars(axis, labels, y, low, high, xerr=1.96 * rows["labels_stderr"], color=colour)
    hollow: style.Line = {"markerfacecolor": "none", "markersize": 5}
    promise: style.Line = style.GUIDE | hollow | {"marker": "s"}
    axis.plot(labels, 1 - rows["confidence"], **promise | {"color": colour})
    axis.plot([], [], **promise, label="promised: 1 − confidence")
    marks: dict[str, tuple[Array, Array, style.Line]] = {
        "no wrong match: its 95% bound": (never, high, {"marker": "v"}),
        f"over {OFTEN:.0%} of trials capped": (
            rows["capped"] > OFTEN,
            y,
            {"marker": "x", "markersize": 8},
        ),
    }
    for label, (own, at, shape) in marks.items():
        if own.any():
            mark: style.Line = hollow | shape | {"linestyle": ""}
            axis.plot(labels[own], at[own], color=colour, **mark)
            axis.plot([], [], color=style.GREY, label=label, **mark)


def draw(curves: Curves, look: Look) -> Picture:
    """A line for each sampling, through the confidences."""
    within = along(curves, ["confidence", "sampling"])
    groups, lines = group(curves, within), sampling_lines(curves, look)
    figure, axes = panels.lay_out(groups, look, within)
    for axis, panel in zip(axes, groups, strict=False):
        table = joined(panel, "sampling", "confidence")
        for name in dict.fromkeys(table["sampling"]):
            rows = where(table, sampling=name)
            _draw_sampling(
                axis, rows, {"marker": "o"} | lines[name], is_log=look.yscale != "linear"
            )
        panels.name_points(axis, panel, "confidence", look)
    panels.label(axes, look, "labels used, on average", LABELS["mismatch"], yscale="log")
    for axis in axes:
        if axis.get_xscale() == "linear":
            axis.set_xlim(left=0)
    return figure
