"""Draw errors against the number of labels, or against a swept setting."""

from collections import Counter
from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.arrays import Array
from sslmc_cli.comparison.error_contests import gap_interval
from sslmc_cli.comparison.medians import median_curves
from sslmc_cli.config.curves import Case, Curves, group
from sslmc_cli.config.fields import differing
from sslmc_cli.errors import InputError
from sslmc_cli.figures import panels, regions, scales, style
from sslmc_cli.figures.cases import (
    compared_sampling,
    has_data,
    infinite_u_label,
    is_whole,
    joined,
    keys_along_curve,
    shared_name,
    swept_numbers,
)
from sslmc_cli.figures.lines import LineStyles, Shades, band, explain_bands, with_interval
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.settings import LABELS, ErrorFigureSettings
from sslmc_cli.result_table import Table, select, where
from sslmc_cli.theory.min_labels import min_labels

NEAR_LIMIT = 0.1  # more unlabelled data has stopped helping within this share of the limit

MOST_PLAIN_PANELS = 12  # with more panels, further settings may become a colour bar
MOST_UNSHADED_VALUES = 3  # a setting with more values than this may become a colour bar
# Panels that differ only in these share the range of their y axis.
SAME_Y_AXIS_KEYS = {"sampling", "methods", "clusters", "learner", "u", "label_noise", "tolerance"}

IDEAL = {"bias": 0, "u": inf}  # the curve at these values is drawn in ink, and named
STAGE_1_KEYS = ("bias", "u", "clusters")  # these change only the clusters
LEAST_ERRORS: dict[str, style.Line] = {
    "bayes_error": style.LEAST_ERROR | {"label": "$e_B$"},
    "floor": style.LEAST_ERROR | {"label": "floor: the best naming", "linestyle": "-."},
}


def l_K_of(case: Case) -> float:
    """Return l_K: how many random labels it takes, on average, to see all classes but one."""
    return min_labels(case.class_priors or case.K)


def l_K_label(l_K: float) -> str:
    return f"$l_K$ = {l_K:.3g}" if l_K < 100 else f"$l_K$ = {l_K:,.0f}"


def shown_methods(rows: Table, column: str) -> list[str]:
    """List the methods that have values in a column."""
    return list(dict.fromkeys(rows["method"][np.isfinite(rows[column])]))


def _column_of(plot: str) -> str:
    """Return the table's column that a value of `plot` draws."""
    return "gap" if plot == "difference" else plot


def _without_reference(curves: Curves) -> Curves:
    """Drop the rows of each case's reference, whose gap is 0, and the cases that have no others."""
    others = [
        (case, select(rows, rows["method"] != case.reference_rule.name)) for case, rows in curves
    ]
    return [(case, rows) for case, rows in others if len(rows["gap"])]


def _with_gap_intervals(curves: Curves) -> Curves:
    """Give each gap the interval by which a summary judges it, so that its band agrees."""
    return [
        (case, rows | dict(zip(("gap_low", "gap_high"), gap_interval(case, rows), strict=True)))
        for case, rows in curves
        if len(rows["gap"])
    ]


def _check_has_gap(curves: Curves) -> None:
    """Refuse a table in which no method has a gap to its reference."""
    if not any(np.isfinite(rows["gap"]).any() for _, rows in _without_reference(curves)):
        raise InputError(
            f"plot: difference has no gap to show: {curves[0][0].reference_rule.title} did not run "
            "beside another method; use plot: error, or run with reference: one of the methods"
        )


def _shown_curves(
    panel: Curves, x: str, column: str, line_styles: LineStyles
) -> Iterator[tuple[Table, style.Line]]:
    """Yield the rows and the line of each curve that a panel shows. A lone method is solid."""
    methods = shown_methods(joined(panel), column)
    has_only_gaps = line_styles.plots == ("difference",)  # other rows share the legend
    is_alone = len(methods) == 1 and (has_only_gaps or len(line_styles.rules) == 1)
    is_solid = is_alone and not line_styles.samplings and not style.has_dashes()
    for rows, line in line_styles.curves(panel, x):
        if rows["method"][0] in methods:
            yield rows, line | {"linestyle": "-"} if is_solid else line


def _ideal_name(case: Case, key: str) -> str:
    """Return the legend's text for the curve whose `u` or `bias` (the key) is ideal."""
    if key == "u":
        return infinite_u_label(case)
    return "$v$ = 0" if case.learnt or case.learnt_priors else "correct model"


def _is_unaffected(case: Case, method: str, column: str, swept: str) -> bool:
    """Tell whether a method's curve is the same for every value of the swept key."""
    rule = next(rule for rule in case.methods if rule.name == method)
    is_from_clusters = column == "gap" or (column == "excess" and has_data(case))
    uses_clusters = rule.uses_clusters or case.sampling.uses_clusters or is_from_clusters
    return swept in STAGE_1_KEYS and not uses_clusters


def _draw_against_labels(
    axis: Axes, panel: Curves, x: str, column: str, line_styles: LineStyles
) -> None:
    """Draw a panel's curves of one column against the number of labels, or against l / l_K."""
    shaded = line_styles.shades.key if line_styles.shades else ""
    ideal_flags = [shaded in IDEAL and vars(case)[shaded] == IDEAL[shaded] for case, _ in panel]
    drawn_once = set()
    for (case, case_rows), is_ideal in zip(panel, ideal_flags, strict=True):
        unit = l_K_of(case) if x == "l/l_K" else 1
        for rows, line in _shown_curves([(case, case_rows)], "l", column, line_styles):
            method = rows["method"][0]
            if method in drawn_once:
                continue
            if _is_unaffected(case, method, column, shaded):
                drawn_once.add(method)
                line = line_styles.rules[method]
            elif is_ideal:
                line = line | {
                    "zorder": 3,
                    "label": f"{line['label']}, {_ideal_name(case, shaded)}",
                }
            elif shaded:
                has_entry = any(ideal_flags)  # the ideal curve names the method in the legend
                line = line | {"label": None} if has_entry else line_styles.named(axis, line)
                line = line | {"linewidth": style.thin()}
            band(axis, rows["l"] / unit, *with_interval(rows, column, line_styles.bands), **line)
    if column == "error" and shaded not in ("delta", "K"):
        _draw_least_errors(axis, panel, line_styles)


def _draw_least_errors(axis: Axes, panel: Curves, line_styles: LineStyles) -> None:
    """Draw a horizontal line at the Bayes error, and one at the best naming's error.

    Where such an error changes with the shaded setting, each value is drawn in its case's shade.
    """
    for column, line in LEAST_ERRORS.items():
        case_by_error = {rows[column][0]: case for case, rows in panel if column in rows}
        for least_error, case in case_by_error.items():
            if np.isnan(least_error):
                continue
            if line_styles.shades and len(case_by_error) > 1:
                shade = line_styles.shades(vars(case)[line_styles.shades.key])
                axis.axhline(least_error, **line_styles.named(axis, line) | {"color": shade})
            else:
                axis.axhline(least_error, **line)


def _draw_against_setting(
    axis: Axes, panel: Curves, x: str, column: str, line_styles: LineStyles
) -> None:
    """Draw a panel's curves of one column against the swept setting x."""
    for rows, line in _shown_curves(panel, x, column, line_styles):
        finite = rows[x] < inf
        y, low, high = (values[finite] for values in with_interval(rows, column, line_styles.bands))
        band(axis, rows[x][finite], y, low, high, **line_styles.named(axis, line))
        if not finite.all():
            _mark_limit(axis, rows[x], rows[column], line["color"])
    if column == "error":
        table = joined(panel, x)
        values, first_rows = np.unique(table[x], return_index=True)
        for least_column, line in LEAST_ERRORS.items():
            if least_column in table and np.isfinite(table[least_column]).any():
                axis.plot(
                    values[values < inf], table[least_column][first_rows[values < inf]], **line
                )


def _diamond(colour: Any) -> style.Line:
    """Return the style of the marker at which more unlabelled data stops helping."""
    outline = {"linestyle": "", "marker": "D", "markersize": 6, "markeredgecolor": style.ink()}
    return outline | {"color": colour}


def _mark_limit(axis: Axes, u: Array, values: Array, colour: Any) -> None:
    """Draw a curve's value at infinite u, and mark the u from which it stays within 10% of that.

    u is sorted, and its last entry is infinite.
    """
    if len(u) > 1 and values[-1] > 0:
        axis.axhline(values[-1], **style.GUIDE | {"color": colour})
        is_far = np.abs(values - values[-1]) > NEAR_LIMIT * values[-1]
        first_near = np.flatnonzero(is_far).max(initial=-1) + 1
        if first_near < len(u) - 1:
            axis.plot(u[first_near], values[first_near], **_diamond(colour))


def explain_limits(axis: Axes, case: Case) -> None:
    """Add the legend's entries for the line at infinite u, and for the marker near that limit."""
    axis.plot([], [], **style.GUIDE, label=infinite_u_label(case))
    axis.plot([], [], **_diamond("none"), label="within 10% of it")


def _has_l_K(case: Case) -> bool:
    """Tell whether l_K is defined for a case: it needs known priors and one cluster a class."""
    if case.priors == "random" and not case.mixture:  # a median over mixtures with other priors
        return False
    return not has_data(case) and vars(case).get("clusters") in (None, case.K)


def mark_l_K(axes: list[Axes], groups: list[Curves], *, per_l_K: bool) -> None:
    """Draw a vertical line at l_K in each panel of random labels whose curves reach that far.

    The value stands in the legend if all panels share it, and otherwise beside each line.
    per_l_K says that the x axis shows l / l_K.
    """
    first_cases = [panel[0][0] for panel in groups]
    is_shared = len({l_K_label(l_K_of(case)) for case in first_cases if _has_l_K(case)}) == 1
    for axis, panel in zip(axes, groups, strict=False):
        first_case, first_rows = panel[0]
        has_random_labels = any(str(case.sampling) == "random" for case, _ in panel)
        if not (has_random_labels and _has_l_K(first_case) and np.ptp(first_rows["l"]) > 0):
            continue
        l_K = l_K_of(first_case)
        if l_K <= max(rows["l"].max() for _, rows in panel):
            x = 1 if per_l_K else l_K
            axis.axvline(x, **style.GUIDE, label=l_K_label(l_K) if is_shared else "$l_K$")
            if not is_shared:
                _write_beside_line(axis, x, l_K_label(l_K))


def _write_beside_line(axis: Axes, x: float, text: str) -> None:
    """Write a text beside the vertical line at x, where the curves leave room."""
    bottom, top = axis.get_ylim()
    is_low = axis.get_yscale() == "log" or bottom + top < 0  # negative gaps rise to 0 at the top
    is_left = x > np.mean(axis.get_xlim())
    axis.annotate(
        text,
        (x, 0.01 if is_low else 1),
        (-3 if is_left else 3, 0),
        xycoords=("data", "axes fraction"),
        textcoords="offset points",
        ha="right" if is_left else "left",
        va="bottom" if is_low else "top",
        color=style.GREY,
        in_layout=False,
    )


def _shaded_key(curves: Curves, settings: ErrorFigureSettings) -> str | None:
    """Choose the key that a colour bar shows, if any.

    That is l if it varies and a setting is on the x axis, or else a setting with many values.
    """
    keys = [*STAGE_1_KEYS, "dimensions"]
    if settings.x_setting:
        if len({l for _, rows in curves for l in rows["l"]}) > 1:
            return "l"
        keys = [] if settings.x == "dimensions" else ["dimensions"]
    elif len(group(curves, compared_sampling(curves))) > MOST_PLAIN_PANELS:
        keys += ["label_noise", "delta", "K"]
    for key in keys:
        values = {(case.data, getattr(case, key)) for case, _ in curves}
        counts_by_table = Counter(table for table, _ in values)  # K differs between tables anyway
        value_count = max(counts_by_table.values())
        if value_count > MOST_UNSHADED_VALUES and all(value is not None for _, value in values):
            return key
    return None


def _shades(curves: Curves, shaded: str) -> Shades:
    """Make the colours for the values of the shaded key. Its ideal value gets none."""
    values = joined(curves, shaded)[shaded]
    return Shades(shaded, values[values != IDEAL.get(shaded, inf)])


def _split_by_rule(curves: Curves, methods: set[str]) -> Curves:
    """Split each case into one case for each of its rules, so that each rule gets a panel."""
    return [
        (case.model_copy(update={"methods": (rule,)}), where(rows, method=rule.name))
        for case, rows in curves
        for rule in case.methods
        if rule.name in methods and rule.name in rows["method"]
    ]


def _ylabel(
    curves: Curves, plot: str, line_styles: LineStyles, settings: ErrorFigureSettings
) -> str:
    """Return the default label of the y axis for this value of `plot`."""
    if plot == "difference":
        titles = {settings.text(case.reference_rule.title) for case, _ in curves}
        label = f"error minus {titles.pop() if len(titles) == 1 else 'the reference'}'s"
        if len(drawn := shown_methods(joined(_without_reference(curves)), "gap")) == 1:
            return f"{line_styles.rules[drawn[0]]['label'].lstrip()}'s {label}"
        return label
    with_data = [has_data(case) for case, _ in curves]
    if plot == "excess" and any(with_data):
        return "error above the floor" if all(with_data) else "error above $e_B$, or data's floor"
    return LABELS[plot]


def _label_and_scale(
    axes: list[Axes], cases: list[Case], settings: ErrorFigureSettings, plot: str, ylabel: str
) -> None:
    """Label the axes, and choose their scales and ticks."""
    panels.label(axes, settings, LABELS[settings.x], ylabel, *settings.default_scales(cases, plot))
    for axis in axes:
        if settings.x == "l" or (settings.x_setting and is_whole(settings.x_setting, cases)):
            scales.whole_ticks(axis)
        scales.from_zero(axis)


def _add_heading_and_hint(
    figure: StyledFigure, groups: list[Curves], settings: ErrorFigureSettings
) -> None:
    """Put what the panels' titles leave out into the figure's heading.

    If many panels have a single point each, also note which `x` would join them into curves.
    """
    cases = [case for panel in groups for case, _ in panel]
    label_counts = {l for panel in groups for _, rows in panel for l in rows["l"]}
    if all(map(shared_name, groups)):
        parts = [figure.heading] if figure.heading else []
        if not parts and len(groups) > 1 and "K" not in differing(cases):
            parts.append(f"$K$ = {cases[0].K} classes")
            if cases[0].delta and "delta" not in differing(cases):
                parts.append(f"$\\delta$ = {cases[0].delta:g}")
        if settings.x_setting and len(label_counts) == 1:
            parts.append(f"$l$ = {min(label_counts)}")
        figure.heading = ", ".join(parts)
    swept = swept_numbers(cases)
    if not settings.x_setting and len(label_counts) == 1 and len(groups) > 3 and swept:
        figure.notes.append(
            f"each panel shows a single number of labels; set x: {swept[0]} to draw curves"
        )


def _left_out_notes(curves: Curves, column: str, place: str) -> list[str]:
    """Return a note for each method whose column is empty, so that a place leaves it out."""
    reason = (
        "does not match classes to clusters"
        if column == "mismatch"
        else f"has no {column} in the table"
    )
    return [
        f"{method} {reason}, so {place} leaves it out"
        for _, rows in curves
        for method in dict.fromkeys(rows["method"])
        if not np.isfinite(rows[column][rows["method"] == method]).any()
    ]


def _draw_panel(
    axis: Axes, panel: Curves, plot: str, line_styles: LineStyles, settings: ErrorFigureSettings
) -> None:
    """Draw one value of `plot` for a group of cases, or say why the panel is empty."""
    column, all_cases = _column_of(plot), panel
    if column == "gap":
        panel = _without_reference(panel)
    if not panel or not shown_methods(joined(panel), column):
        reason = "no values" if panel else "the reference"
        axis.text(0.5, 0.5, reason, transform=axis.transAxes, ha="center", color=style.GREY)
        key = settings.x_setting or "l"
        x = joined(all_cases, key)[key] / (l_K_of(all_cases[0][0]) if settings.x == "l/l_K" else 1)
        axis.update_datalim(np.column_stack([x, x]), updatey=False)  # as wide as its neighbours
        axis.autoscale(axis="x")
    elif settings.x_setting:
        _draw_against_setting(axis, panel, settings.x, column, line_styles)
        panels.name_points(axis, panel, settings.x, settings)
    else:
        _draw_against_labels(axis, panel, settings.x, column, line_styles)


def draw(curves: Curves, settings: ErrorFigureSettings) -> StyledFigure:
    """Draw the figure of `experiment: error`: each quantity that `plot` names, against `x`."""
    if "difference" in settings.plots:
        _check_has_gap(curves)
        curves = _with_gap_intervals(curves)
    curves = median_curves(curves)
    left_out_notes, methods = [], set[str]()
    for plot in settings.plots:
        place = "the figure" if plot == settings.plot else f"the row of {plot}"
        shown = _without_reference(curves) if plot == "difference" else curves
        left_out_notes += _left_out_notes(shown, _column_of(plot), place)
        methods.update(shown_methods(joined(shown), _column_of(plot)))
    shaded = _shaded_key(curves, settings)
    # Under a colour bar only dashes are left to tell rules apart, and x: u adds its limits too.
    most_rules_in_panel = 1 if settings.x == "u" else 2
    if shaded and len(methods) > most_rules_in_panel:
        curves = _split_by_rule(curves, methods)
    cases = [case for case, _ in curves]
    within = [shaded] if shaded else compared_sampling(curves)  # what varies within a panel
    if settings.x_setting:
        within = keys_along_curve(curves, [settings.x_setting, *([] if shaded == "l" else within)])
    groups = group(curves, within)
    extra_titles = ["Regions"] if settings.regions else []
    title_keys = ["l"] if settings.x_setting and shaded != "l" else []
    figure, axes = panels.lay_out(groups, settings, within, before=extra_titles, always=title_keys)
    if settings.regions:
        regions.draw_regions(axes.pop(0), cases[0])
    shades = _shades(curves, shaded) if shaded else None
    if shades:
        shades.bar(axes)
    line_styles = LineStyles(curves, settings, shades, by_sampling="sampling" in within)
    panel_keys = set(differing([panel[0][0] for panel in groups])) - {"name"}
    for plot, plot_axes in panels.by_plot(axes, settings).items():
        for axis, panel in zip(plot_axes, groups, strict=False):
            _draw_panel(axis, panel, plot, line_styles, settings)
        if settings.x == "u" and any(case.u == inf for case in cases):
            explain_limits(plot_axes[-1], cases[0])
        ylabel = _ylabel(curves, plot, line_styles, settings)
        _label_and_scale(plot_axes, cases, settings.for_plot(plot), plot, ylabel)
        if not settings.x_setting and shaded not in ("K", "clusters"):
            mark_l_K(plot_axes, groups, per_l_K=settings.x == "l/l_K")
        if panel_keys and panel_keys <= SAME_Y_AXIS_KEYS:
            scales.same_heights(plot_axes)
    explain_bands(axes[-1], settings.bands, curves)
    figure.notes += left_out_notes
    _add_heading_and_hint(figure, groups, settings)
    return figure
