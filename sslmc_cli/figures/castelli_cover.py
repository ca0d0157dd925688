"""Castelli and Cover's excess risk, simulated and predicted."""

from typing import TYPE_CHECKING

import numpy as np

from sslmc_cli.figures import panels, style
from sslmc_cli.figures.cases import Curves
from sslmc_cli.figures.intervals import with_interval
from sslmc_cli.figures.labels import LABELS
from sslmc_cli.figures.lettering import legend_below
from sslmc_cli.figures.look import Look
from sslmc_cli.figures.scales import whole_ticks
from sslmc_cli.tables.table import select

if TYPE_CHECKING:
    from sslmc_cli.figures.picture import Picture

MOST_IN_LEGEND = 8


def draw(curves: Curves, look: Look) -> "Picture":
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
