"""Draw the labels that each rule needs, against a swept setting."""

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.arrays import Array
from sslmc_cli.comparison.medians import COUNT, median_curves
from sslmc_cli.config.curves import Curves, group
from sslmc_cli.figures import panels, style
from sslmc_cli.figures.bands import explain_bars
from sslmc_cli.figures.cases import (
    compared_sampling,
    infinite_u_label,
    is_whole,
    keys_along_curve,
    scale_of,
    swept_numbers,
)
from sslmc_cli.figures.lines import (
    MARKERS,
    LineStyles,
    Shades,
    error_bars,
    explain_medians,
    sampling_lines,
)
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.scales import counts_on_y, whole_ticks
from sslmc_cli.figures.settings import LABELS, FigureSettings, LabelsNeededFigureSettings
from sslmc_cli.result_table import Table, select

# Unless x is given, the first of these that is swept goes on the x axis.
X_KEYS = (
    "delta",
    "label_noise",
    "bias",
    "target_excess",
    "u",
    "clusters",
    "pool",
    "K",
    "dimensions",
    "sigma",
)
LETTERS_PER_INCH = 8  # with room between the words


def _draw_rule(axis: Axes, x: Array, rows: Table, line: style.Line, limit_label: str) -> None:
    """Draw the labels that one rule needs at each x, with their intervals.

    A hollow square is proved sufficient, a triangle is a lower bound, and a cross is a target out
    of reach. The value at an infinite x is a horizontal line, called limit_label.
    """
    colour, finite = line["color"], x < np.inf
    for limit in rows["labels"][~finite & (rows["labels"] > 0)]:
        axis.axhline(limit, **style.GUIDE | {"color": colour})
        axis.plot([], [], **style.GUIDE, label=limit_label)
    x, rows = x[finite], select(rows, finite)
    labels, low, high = rows["labels"], rows["labels_low"], rows["labels_high"]
    axis.plot(x, labels, **{"marker": "o", **line})
    error_bars(axis, x, labels, low, high, color=colour)
    at_top = {"transform": axis.get_xaxis_transform(), "clip_on": False}
    marks: dict[str, tuple[str, Array, style.Line]] = {
        "proved": ("s", labels, {}),
        "extrapolated": ("o", labels, {}),  # in tables stored by version 0.4.0 or earlier
        "upper bound": ("v", labels, {}),  # of a median over mixtures
        "lower bound": ("^", low, {}),
        "unreachable": ("x", np.ones(len(x)), at_top),
    }
    hollow: style.Line = {"markersize": 6, "markerfacecolor": axis.get_facecolor(), "zorder": 3}
    for basis, (marker, y, placement) in marks.items():
        # A number that is proved both necessary and sufficient is exact, and needs no mark.
        if (is_marked := (rows["basis"] == basis) & (low != high)).any():
            axis.plot(x[is_marked], y[is_marked], marker, color=colour, **hollow, **placement)
            axis.plot([], [], marker, color=style.ink(), label=basis, **hollow)


def _draw_against_samplings(
    axis: Axes, panel: Curves, line_styles: LineStyles, settings: FigureSettings
) -> None:
    """Draw the labels needed with a tick for each sampling, where the rules stand side by side."""
    names = {name: line["label"] for name, line in sampling_lines(panel, settings).items()}
    for rows, line in line_styles.curves(panel, "target_excess"):
        rule_index = list(line_styles.rules).index(rows["method"][0])
        offset = 0.4 * ((rule_index + 0.5) / len(line_styles.rules) - 0.5)
        x = np.full(len(rows["method"]), list(names).index(rows["sampling"][0]) + offset)
        dot = {"linestyle": "", "marker": MARKERS[rule_index % len(MARKERS)], "markersize": 5}
        _draw_rule(axis, x, rows, line | dot, "")
    fits = len("".join(names.values())) < LETTERS_PER_INCH * axis.bbox.width / axis.figure.dpi
    slant: style.Line = {} if fits else {"rotation": 30, "ha": "right"}
    axis.set_xticks(range(len(names)), names.values(), **slant)
    axis.set_xlim(-0.5, len(names) - 0.5)


def _lacks_upper_end(rows: Table) -> bool:
    """Tell whether a median over mixtures is known, but not the upper end of their middle 80%."""
    is_median = (rows.get(COUNT, 1) > 1) & np.isfinite(rows["labels"])
    return bool((is_median & np.isnan(rows["labels_high"])).any())


def draw(curves: Curves, settings: LabelsNeededFigureSettings) -> StyledFigure:
    """Draw the labels needed against `x`, or else against the first setting that is swept.

    A second swept setting is shown by shades.
    """
    curves = median_curves(curves)
    cases = [case for case, _ in curves]
    swept = [key for key in X_KEYS if key in swept_numbers(cases)]
    x = settings.x or next(iter(swept + compared_sampling(curves)), "target_excess")
    shaded = [key for key in swept if key != x][:1]
    compared = [] if shaded or x == "sampling" else compared_sampling(curves)
    within = keys_along_curve(curves, [x, *shaded, *compared])
    groups = group(curves, within)
    figure, axes = panels.lay_out(groups, settings, within, always={"target_excess"} - set(within))
    shades = Shades(shaded[0], [vars(case)[shaded[0]] for case in cases]) if shaded else None
    line_styles = LineStyles(curves, settings, shades, by_sampling=bool(compared))
    for axis, panel in zip(axes, groups, strict=False):
        if x == "sampling":
            _draw_against_samplings(axis, panel, line_styles, settings)
        else:
            for rows, line in line_styles.curves(panel, x):
                _draw_rule(
                    axis,
                    rows[x],
                    rows,
                    line_styles.named(axis, line),
                    infinite_u_label(panel[0][0]),
                )
        panels.name_points(axis, panel, x, settings)
    if shades:
        shades.bar(axes)
    xscale = {"target_excess": "log", "sampling": "linear"}.get(x) or scale_of(x, cases)
    counts = np.hstack([rows[key] for _, rows in curves for key in ("labels", "labels_low")])
    counts = counts[np.isfinite(counts)]
    is_wide = counts.size and 0 < 10 * counts.min() <= counts.max()
    panels.label(
        axes, settings, LABELS.get(x, x), "labels needed", xscale, "log" if is_wide else "linear"
    )
    for axis in axes:
        counts_on_y(axis)
        if is_whole(x, cases):
            whole_ticks(axis)
    explain_bars(axes, explain_medians(axes[-1], curves))
    if any(_lacks_upper_end(rows) for _, rows in curves):
        figure.notes.append(
            "a median has no bar where over a tenth of the mixtures did not reach the target"
        )
    return figure
