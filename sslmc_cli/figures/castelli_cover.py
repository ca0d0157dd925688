"""Draw Castelli and Cover's excess risk, simulated and predicted."""

import numpy as np

from sslmc_cli.config.curves import Curves, group
from sslmc_cli.figures import panels, style
from sslmc_cli.figures.bands import explain_bars
from sslmc_cli.figures.cases import joined
from sslmc_cli.figures.lines import Shades, error_bars, with_interval
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.scales import whole_ticks
from sslmc_cli.figures.settings import LABELS, FigureSettings
from sslmc_cli.result_table import select

MOST_IN_LEGEND = 8  # more colours than this get a colour bar


def draw(curves: Curves, settings: FigureSettings) -> StyledFigure:
    """Draw the excess risk against l or u, whichever has more values. Colour shows the other."""
    groups = group(curves, ["u"])
    stated_keys = ["components"]
    if any(case.eta_prior != (1, 1) for case, _ in curves):
        stated_keys.append("eta_prior")
    figure, axes = panels.lay_out(groups, settings, ["u"], always=stated_keys)
    values = {key: np.unique(np.hstack([rows[key] for _, rows in curves])) for key in ("l", "u")}
    x, shaded = sorted(values, key=lambda key: -len(values[key]))
    shades = Shades(shaded, values[shaded])
    is_crowded = len(values[shaded]) > MOST_IN_LEGEND
    for axis, panel in zip(axes, groups, strict=False):
        table = joined(panel)
        table = select(table, np.argsort(table[x], kind="stable"))
        for value in np.unique(table[shaded]):
            rows, colour = select(table, table[shaded] == value), shades(value)
            label = None if is_crowded else f"${shaded}$ = {value:,}"
            axis.plot(rows[x], rows["excess"], "o", color=colour, label=label)
            error_bars(axis, rows[x], *with_interval(rows, "excess"), color=colour)
            line: style.Line = {
                "linewidth": style.thin(),
                "marker": "x" if len(rows[x]) < 2 else "",
            }
            axis.plot(rows[x], rows["predicted"], color=colour, **line)
        axis.plot([], [], color=style.GREY, label="predicted", **line)
    if is_crowded:
        shades.bar(axes)
    xscale = "log" if x == "u" else "linear"
    panels.label(axes, settings, LABELS[x], "excess risk, $R - R^*$", xscale, "log")
    for axis in axes:
        whole_ticks(axis)
    explain_bars(axes)
    return figure
