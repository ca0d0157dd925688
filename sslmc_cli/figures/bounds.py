"""The simulated excess risk, beside its bounds and its predicted slope."""

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.config.curves import Curves, group
from sslmc_cli.figures import panels, style
from sslmc_cli.figures.lines import band, rule_lines, with_interval
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.scales import whole_ticks
from sslmc_cli.figures.settings import LABELS, FigureSettings
from sslmc_cli.result_table import Table, where
from sslmc_cli.rules import REFERENCE

# All are PC_SSL's, whichever rules are drawn: they say so, and have its colour, or grey.
BOUND_LINES: dict[str, style.Line] = {
    "log10_upper": {"label": "upper bound (Theorem 7)", "linestyle": "-.", "linewidth": 0.9},
    "log10_lower": {"label": "lower bound (Theorem 8, exact Φ)", "linewidth": 4, "alpha": 0.25},
    "log10_lower_printed": {
        "label": "lower bound (Theorem 8, as printed)",
        "linestyle": ":",
        "linewidth": 0.9,
    },
}


def _predicted(axis: Axes, rows: Table, line: style.Line) -> None:
    """Theory gives the slope and not the height, so the marks end at the last estimate."""
    l, excess, exponent = rows["l"], rows["excess"], rows["exponent"][0]
    if not (seen := np.flatnonzero((l > 0) & (excess > 0))).size or not exponent < np.inf:
        return
    last, at = seen[-1], l[seen][len(seen) // 4 :]
    at = at[:: -(1 + len(at) // 15)]
    shape = np.exp(np.minimum(exponent * (l[last] - at), 700)) * np.sqrt(l[last] / at)
    label = f"{line['label']}, predicted $e^{{-Zl}}/\\sqrt{{l}}$"
    marks: style.Line = {"markersize": 4.5, "markerfacecolor": "none", "color": line["color"]}
    axis.plot(at, excess[last] * shape, "o", label=label, **marks)


def draw(curves: Curves, settings: FigureSettings) -> StyledFigure:
    figure, axes = panels.lay_out(group(curves, ()), settings)
    lines = rule_lines(curves, settings)
    colour = lines.get(REFERENCE.name, {"color": style.GREY})["color"]
    for axis, (_, rows) in zip(axes, curves, strict=False):
        of_rule = {method: where(rows, method=method) for method in dict.fromkeys(rows["method"])}
        for method, own in of_rule.items():
            band(axis, own["l"], *with_interval(own, "excess"), **lines[method])
        for method, own in of_rule.items():
            _predicted(axis, own, lines[method])
        for column, line in BOUND_LINES.items():
            if np.isfinite(own[column]).any():
                stroke: style.Line = line | {"color": colour, "zorder": 1}
                stroke["label"] = f"{REFERENCE.title}'s {line['label']}"
                marker = "s" if len(own["l"]) == 1 else ""
                axis.plot(own["l"], 10.0 ** own[column].clip(min=-300), marker=marker, **stroke)
        if (settings.yscale or "log") == "log":
            shown = rows["excess"][rows["excess"] > 0]
            axis.set_ylim(max(shown.min(initial=1) / 10, min(1e-17, shown.max(initial=0) / 10)), 10)
    panels.label(axes, settings, LABELS["l"], LABELS["excess"], yscale="log")
    for axis in axes:
        whole_ticks(axis)
    return figure
