"""The simulated excess risk, beside its bounds and its predicted slope."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sslmc_cli.figures import panels, style
from sslmc_cli.figures.cases import Curves
from sslmc_cli.figures.intervals import with_interval
from sslmc_cli.figures.labels import LABELS
from sslmc_cli.figures.lettering import legend_below
from sslmc_cli.figures.look import Look
from sslmc_cli.figures.rule_lines import rule_lines
from sslmc_cli.figures.scales import whole_ticks
from sslmc_cli.tables.table import Table, where

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from sslmc_cli.figures.picture import Picture

BOUND_LINES: dict[str, dict[str, Any]] = {
    "log10_upper": {"label": "Theorem 7", "color": style.BLUE, "linestyle": "-."},
    "log10_lower": {
        "label": "Theorem 8, exact Φ",
        "color": style.GREEN,
        "linewidth": 3,
        "alpha": 0.5,
    },
    "log10_lower_printed": {
        "label": "Theorem 8, as printed",
        "color": style.GREEN,
        "linestyle": ":",
    },
}


def _predicted(axis: "Axes", rows: Table) -> None:
    """Theory gives the slope and not the height, so the marks end at the last estimate."""
    l, excess, exponent = rows["l"], rows["excess"], rows["exponent"][0]
    if not (seen := np.flatnonzero((l > 0) & (excess > 0))).size or not exponent < np.inf:
        return
    last, at = seen[-1], l[seen][len(seen) // 4 :]
    at = at[:: -(1 + len(at) // 15)]
    shape = np.exp(np.minimum(exponent * (l[last] - at), 700)) * np.sqrt(l[last] / at)
    marks: style.Line = {"markersize": 4.5, "markerfacecolor": "none", "color": style.GREY}
    axis.plot(at, excess[last] * shape, "o", label="predicted, $e^{-Zl}/\\sqrt{l}$", **marks)


def draw(curves: Curves, look: Look) -> "Picture":
    figure, axes = panels.lay_out(panels.group(curves, ()), look)
    lines = rule_lines((rule for case, _ in curves for rule in case.methods), look)
    for axis, (_, rows) in zip(axes, curves, strict=False):
        of_rule = {method: where(rows, method=method) for method in dict.fromkeys(rows["method"])}
        for method, own in of_rule.items():
            style.band(axis, own["l"], *with_interval(own, "excess"), **lines[method])
        for own in of_rule.values():
            _predicted(axis, own)
        for column, line in BOUND_LINES.items():
            if np.isfinite(own[column]).any():
                stroke: style.Line = line | {"color": style.colour(line["color"]), "zorder": 1}
                marker = "s" if len(own["l"]) == 1 else ""
                axis.plot(own["l"], 10.0 ** own[column].clip(min=-300), marker=marker, **stroke)
        if (look.yscale or "log") == "log":
            shown = rows["excess"][rows["excess"] > 0]
            axis.set_ylim(max(shown.min(initial=1) / 10, min(1e-17, shown.max(initial=0) / 10)), 10)
    look.apply(axes, LABELS["l"], LABELS["excess"], yscale="log")
    for axis in axes:
        whole_ticks(axis)
    legend_below(figure, axes)
    return figure
