"""Draw the labels that each rule needs, against a swept setting."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from sslmc_cli.arrays import Array
from sslmc_cli.comparison.medians import COUNT, median_curves
from sslmc_cli.config.curves import Curves, group
from sslmc_cli.config.fields import differing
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
from sslmc_cli.figures.scales import counts_on_y, same_heights, whole_ticks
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
# The marker and the legend's text for each `basis` that is no plain estimate.
MARKS = {
    "proved": ("s", "at most, by the bounds"),
    "extrapolated": ("o", "extrapolated"),  # in tables stored by version 0.4.0 or earlier
    "upper bound": ("v", "at most"),  # of a median over mixtures
    "lower bound": ("^", "at least"),
    "unreachable": ("x", "unreachable"),
}
BAR_STEP = 2  # in points, between the bars of two rules
LETTERS_PER_INCH = 8  # with room between the words


def _is_marked(rows: Table, basis: str) -> Array:
    """Find the rows of this basis. A number that is both necessary and sufficient needs no mark."""
    return (rows["basis"] == basis) & (rows["labels_low"] != rows["labels_high"])


def _hollow(axis: Axes) -> style.Line:
    return {"markersize": 6, "markerfacecolor": axis.get_facecolor(), "zorder": 3}


def _draw_rule(
    axis: Axes, x: Array, rows: Table, line: style.Line, limit_label: str, shift: float = 0
) -> None:
    """Draw the labels that one rule needs at each x, with their intervals.

    A hollow square is proved sufficient, a triangle is a lower bound, and a cross is a target out
    of reach. The value at an infinite x is a horizontal line, called limit_label. shift moves the
    bars sideways, in points, so that one rule's do not hide another's.
    """
    colour, finite = line["color"], x < np.inf
    for limit in rows["labels"][~finite & (rows["labels"] > 0)]:
        axis.axhline(limit, **style.GUIDE | {"color": colour})
        axis.plot([], [], **style.GUIDE, label=limit_label)
    x, rows = x[finite], select(rows, finite)
    labels, low, high = rows["labels"], rows["labels_low"], rows["labels_high"]
    axis.plot(x, labels, **{"marker": "o", **line})
    (bars,) = error_bars(axis, x, labels, low, high, color=colour).lines[2]
    figure: Any = axis.figure
    bars.set_transform(axis.transData + ScaledTranslation(shift / 72, 0, figure.dpi_scale_trans))
    at_top: style.Line = {"transform": axis.get_xaxis_transform(), "clip_on": False}
    for basis, (marker, _) in MARKS.items():
        y = {"lower bound": low, "unreachable": np.ones(len(x))}.get(basis, labels)
        if (is_marked := _is_marked(rows, basis)).any():
            mark = _hollow(axis) | (at_top if basis == "unreachable" else {})
            axis.plot(x[is_marked], y[is_marked], marker, color=colour, **mark)


def _explain_marks(axis: Axes, curves: Curves) -> None:
    """Add the legend's entry for each kind of mark that these cases have."""
    for basis, (marker, label) in MARKS.items():
        if any(_is_marked(rows, basis).any() for _, rows in curves):
            axis.plot([], [], marker, color=style.ink(), label=label, **_hollow(axis))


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
    methods = list(line_styles.rules)
    for axis, panel in zip(axes, groups, strict=False):
        if x == "sampling":
            _draw_against_samplings(axis, panel, line_styles, settings)
        else:
            for rows, line in line_styles.curves(panel, x):
                place = methods.index(rows["method"][0]) - (len(methods) - 1) / 2
                line, limit_label = line_styles.named(axis, line), infinite_u_label(panel[0][0])
                _draw_rule(axis, rows[x], rows, line, limit_label, BAR_STEP * place)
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
    if set(differing([panel[0][0] for panel in groups])) <= {"chance", "name"}:
        same_heights(axes)
    for axis in axes:
        counts_on_y(axis)
        if is_whole(x, cases):
            whole_ticks(axis)
    _explain_marks(axes[-1], curves)
    bar_label = explain_medians(axes[-1], curves)
    if any(_is_marked(rows, "proved").any() for _, rows in curves):
        bar_label += ", or the bounds' range"
    explain_bars(axes, bar_label)
    if any(_lacks_upper_end(rows) for _, rows in curves):
        figure.notes.append(
            "a median has no bar where over a tenth of the mixtures did not reach the target"
        )
    return figure
