"""Draw the simulated excess risk, beside the paper's bounds and the close ones."""

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.arrays import Array
from sslmc_cli.comparison.medians import COUNT, median_curves
from sslmc_cli.config.curves import Curves, group
from sslmc_cli.figures import panels, style
from sslmc_cli.figures.lines import band, explain_bands, rule_lines, with_interval
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.scales import whole_ticks
from sslmc_cli.figures.settings import LABELS, FigureSettings
from sslmc_cli.result_table import Table, where
from sslmc_cli.rules import REFERENCE

MOST_MARKS = 15  # along a close bound or a predicted slope
MAX_EXPONENT = 700  # exp overflows a little above this
MIN_LOG10 = -300  # a power of ten underflows a little below this
DEEPEST_EXCESS = 1e-17  # a log axis ends here, unless all estimates are near it or below
CAPS: style.Line = {"linestyle": "", "marker": style.CAP, "markersize": 7}

# These bounds are PC_SSL's, whichever rules are drawn. They have its colour, or grey without it.
BOUND_LINES: dict[str, style.Line] = {
    "log10_upper": {"label": "upper bound (Theorem 7)", "linestyle": "-.", "linewidth": 0.9},
    "log10_lower": {"label": "lower bound (Theorem 8, exact Φ)", "linewidth": 4, "alpha": 0.25},
    "log10_lower_printed": {
        "label": "lower bound (Theorem 8, as printed)",
        "linestyle": ":",
        "linewidth": 0.9,
    },
}


def _draw_predicted_slope(axis: Axes, rows: Table, line: style.Line) -> None:
    """Mark the predicted decay exp(-Z l) / √l of one rule's excess risk.

    Theory gives the slope and not the height, so the marks pass through the last estimate.
    """
    l, excess, exponent = rows["l"], rows["excess"], rows["exponent"][0]
    positive_rows = np.flatnonzero((l > 0) & (excess > 0))
    if not positive_rows.size or not exponent < np.inf:
        return
    last = positive_rows[-1]
    marked_l = l[positive_rows][len(positive_rows) // 4 :]  # the prediction is for large l
    step = 1 + len(marked_l) // MOST_MARKS
    marked_l = marked_l[::-step]
    growth = np.exp(np.minimum(exponent * (l[last] - marked_l), MAX_EXPONENT))
    ratio_to_last = growth * np.sqrt(l[last] / marked_l)
    label = f"{line['label']}, predicted $e^{{-Zl}}/\\sqrt{{l}}$"
    marks: style.Line = {"markersize": 4.5, "markerfacecolor": "none", "color": line["color"]}
    axis.plot(marked_l, excess[last] * ratio_to_last, "o", label=label, **marks)


def _draw_bounds(axis: Axes, rows: Table, rule_line: style.Line) -> None:
    """Draw each of the paper's bounds on PC_SSL's excess risk that the rows have values for."""
    marker = "s" if len(rows["l"]) == 1 else ""
    for column, line in BOUND_LINES.items():
        if np.isfinite(rows[column]).any():
            stroke: style.Line = line | {"color": rule_line["color"], "zorder": 1}
            stroke["label"] = f"{rule_line['label']}'s {line['label']}"
            axis.plot(rows["l"], 10.0 ** rows[column].clip(min=MIN_LOG10), marker=marker, **stroke)


def _mark_bound(axis: Axes, rows: Table, column: str, marks: style.Line) -> None:
    """Mark a close bound, at each l if they are few. Its thin line may hide behind the curve."""
    is_shown = rows[column] > MIN_LOG10
    l, log10_bound = rows["l"][is_shown], rows[column][is_shown]
    if len(l):
        evenly_spaced = np.linspace(l.min(), l.max(), MOST_MARKS)
        nearest = np.unique(np.abs(l - evenly_spaced[:, None]).argmin(axis=1))
        marked = nearest.tolist() if len(l) > 2 * MOST_MARKS else None
        hollow: style.Line = {"linewidth": 0.4, "markersize": 5, "markerfacecolor": "none"}
        axis.plot(l, 10.0**log10_bound, markevery=marked, **hollow, **marks)


def _draw_close_bounds(
    axis: Axes, rows_by_method: dict[str, Table], lines: dict[str, style.Line]
) -> None:
    """Mark each rule's cycle bound in its colour, and the swap bound, which holds for them all.

    A rule that shares PC_SSL's bound adds no marks.
    """
    bounds = {method: rows["log10_cycle_upper"] for method, rows in rows_by_method.items()}
    for method, rows in rows_by_method.items():
        is_shared = np.array_equal(bounds[method], bounds.get(REFERENCE.name, []))
        if is_shared and method not in (REFERENCE.name, "voting"):
            continue
        label, colour = f"{lines[method]['label']}'s cycle bound", lines[method]["color"]
        _mark_bound(
            axis, rows, "log10_cycle_upper", {"marker": "v", "color": colour, "label": label}
        )
    marks: style.Line = {"marker": "^", "color": style.GREY, "label": "swap bound, for any rule"}
    _mark_bound(axis, rows, "log10_swap_lower", marks)


def _is_unseen(rows: Table) -> Array:
    """Find the rows in which no trial failed. A median over mixtures is no such row."""
    return (rows["excess"] == 0) & (rows.get(COUNT, 1) == 1)


def _draw_estimates(axis: Axes, rows: Table, line: style.Line, *, is_log: bool) -> None:
    """Draw a rule's simulated excess risk.

    Where no trial failed, an interval would run down a log axis through all the bounds. Only its
    upper end is marked there.
    """
    excess, low, high = with_interval(rows, "excess")
    is_unseen = _is_unseen(rows) & is_log
    band(axis, rows["l"], *np.where(is_unseen, np.nan, [excess, low, high]), **line)
    if is_unseen.any():
        axis.plot(rows["l"][is_unseen], high[is_unseen], color=line["color"], **CAPS)


def _limit_log_y(axis: Axes, rows: Table) -> None:
    """Fit a log y axis to the estimates and the cycle bounds. Other bounds may lie far off."""
    cycle_bounds = 10.0 ** np.clip(rows.get("log10_cycle_upper", []), MIN_LOG10, 0)
    heights = np.append(rows["excess"], cycle_bounds)
    positive = heights[heights > 0]
    below_smallest = positive.min(initial=1) / 10
    below_largest = positive.max(initial=0) / 10
    axis.set_ylim(max(below_smallest, min(DEEPEST_EXCESS, below_largest)), 10)


def draw(curves: Curves, settings: FigureSettings) -> StyledFigure:
    """Draw a panel for each case, with its rules' excess risks and the bounds."""
    curves = median_curves(curves)
    figure, axes = panels.lay_out(group(curves, ()), settings)
    figure.avoids_bars = True  # they move a curve sideways, away from its bounds
    lines, is_log = rule_lines(curves, settings), settings.yscale != "linear"
    pcssl_line = lines.get(REFERENCE.name, {"color": style.GREY, "label": REFERENCE.title})
    for axis, (_, rows) in zip(axes, curves, strict=False):
        methods = list(dict.fromkeys(rows["method"]))
        rows_by_method = {method: where(rows, method=method) for method in methods}
        for method, method_rows in rows_by_method.items():
            _draw_estimates(axis, method_rows, lines[method], is_log=is_log)
        if np.isfinite(rows.get("log10_swap_lower", np.nan)).any():
            _draw_close_bounds(axis, rows_by_method, lines)
        else:  # a table stored by version 0.4.0 or earlier has only the exponents
            for method, method_rows in rows_by_method.items():
                _draw_predicted_slope(axis, method_rows, lines[method])
        _draw_bounds(axis, rows_by_method[methods[-1]], pcssl_line)  # all rules' rows hold them
        if is_log:
            _limit_log_y(axis, rows)
    panels.label(axes, settings, LABELS["l"], LABELS["excess"], yscale="log")
    for axis in axes:
        whole_ticks(axis)
    if is_log and any(_is_unseen(rows).any() for _, rows in curves):
        axes[-1].plot([], [], color=style.GREY, label="no trial failed: below this", **CAPS)
    explain_bands(axes[-1], "interval", curves)
    return figure
