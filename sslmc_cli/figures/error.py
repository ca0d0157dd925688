"""Errors against the number of labels, or against a swept setting."""

from collections import Counter
from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.config.curves import Case, Curves, group
from sslmc_cli.config.fields import differing
from sslmc_cli.errors import InputError
from sslmc_cli.figures import panels, regions, scales, style
from sslmc_cli.figures.cases import (
    along,
    compared_sampling,
    endless,
    has_data,
    is_whole,
    joined,
    scale_of,
    shared_name,
    swept_numbers,
)
from sslmc_cli.figures.lines import LineStyles, Shades, band, explain_bands, with_interval
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.settings import LABELS, ErrorFigureSettings
from sslmc_cli.models.arrays import Array
from sslmc_cli.result_table import Table, where
from sslmc_cli.rules import REFERENCE
from sslmc_cli.theory.min_labels import min_labels

ENOUGH = 1.1  # more unlabelled data has stopped helping within this factor of the limit

CROWDED = 12  # panels
COMPARABLE = {"sampling", "methods", "clusters", "learner"}  # such panels share their y axis

IDEAL = {"bias": 0, "u": inf}  # the curve at these values is drawn in ink, and named
STAGE_1_KEYS = ("bias", "u", "clusters")  # these change only the clusters
LEAST_ERRORS: dict[str, style.Line] = {
    "bayes_error": style.LEAST_ERROR | {"label": "$e_B$"},
    "floor": style.LEAST_ERROR | {"label": "floor: the best naming", "linestyle": "-."},
}


def l_K_of(case: Case) -> float:
    return min_labels(case.priors or case.K)


def l_K_label(l_K: float) -> str:
    return f"$l_K$ = {l_K:.3g}" if l_K < 100 else f"$l_K$ = {l_K:,.0f}"


def shown_methods(rows: Table, column: str) -> list[str]:
    """The rules that have something to show. PC_SSL's gap to itself is nothing."""
    methods = dict.fromkeys(rows["method"][np.isfinite(rows[column])])
    return [name for name in methods if column != "gap" or name != REFERENCE.name]


def _view(
    panel: Curves, x: str, column: str, line_styles: LineStyles
) -> Iterator[tuple[Table, style.Line]]:
    methods = shown_methods(joined(panel), column)
    is_alone = len(methods) == 1 and (column == "gap" or len(line_styles.rules) == 1)
    is_solid = is_alone and not line_styles.samplings and not style.has_dashes()
    for rows, line in line_styles.curves(panel, x):
        if rows["method"][0] in methods:
            yield rows, line | {"linestyle": "-"} if is_solid else line


def _ideal_name(case: Case, key: str) -> str:
    if key == "u":
        return endless(case)
    return "$v$ = 0" if case.learnt or case.learnt_priors else "correct model"


def _is_untouched(case: Case, method: str, column: str, swept: str) -> bool:
    """Tell whether a method's curve is the same for every value of the swept key."""
    rule = next(rule for rule in case.methods if rule.name == method)
    is_from_clusters = column == "gap" or (column == "excess" and has_data(case))
    uses_clusters = rule.uses_clusters or case.sampling.uses_clusters or is_from_clusters
    return swept in STAGE_1_KEYS and not uses_clusters


def against_labels(axis: Axes, panel: Curves, x: str, column: str, line_styles: LineStyles) -> None:
    shaded = line_styles.shades.key if line_styles.shades else ""
    is_ideal = [shaded in IDEAL and vars(case)[shaded] == IDEAL[shaded] for case, _ in panel]
    drawn_once = set()
    for (case, case_rows), ideal in zip(panel, is_ideal, strict=True):
        unit = l_K_of(case) if x == "l/l_K" else 1
        for rows, line in _view([(case, case_rows)], "l", column, line_styles):
            method = rows["method"][0]
            if method in drawn_once:
                continue
            if _is_untouched(case, method, column, shaded):
                drawn_once.add(method)
                line = line_styles.rules[method]
            elif ideal:
                line = line | {
                    "zorder": 3,
                    "label": f"{line['label']}, {_ideal_name(case, shaded)}",
                }
            elif shaded:
                line = line | {"label": None} if any(is_ideal) else line_styles.named(axis, line)
                line = line | {"linewidth": style.thin()}
            band(axis, rows["l"] / unit, *with_interval(rows, column, line_styles.bands), **line)
    if column == "error" and shaded not in ("delta", "K"):
        _least_errors(axis, panel, line_styles)


def _least_errors(axis: Axes, panel: Curves, line_styles: LineStyles) -> None:
    """A line at each least error. Where that changes with the shade, it has the shade."""
    for column, line in LEAST_ERRORS.items():
        cases = {rows[column][0]: case for case, rows in panel if column in rows}
        for least, case in cases.items():
            if np.isnan(least):
                continue
            if line_styles.shades and len(cases) > 1:
                shade = line_styles.shades(vars(case)[line_styles.shades.key])
                axis.axhline(least, **line_styles.named(axis, line) | {"color": shade})
            else:
                axis.axhline(least, **line)


def against_setting(
    axis: Axes, panel: Curves, x: str, column: str, line_styles: LineStyles
) -> None:
    for rows, line in _view(panel, x, column, line_styles):
        finite = rows[x] < inf
        y, low, high = (values[finite] for values in with_interval(rows, column, line_styles.bands))
        band(axis, rows[x][finite], y, low, high, **line_styles.named(axis, line))
        if not finite.all():
            _mark_limit(axis, rows[x], rows[column], line["color"])
    if column == "error":
        table = joined(panel, x)
        values, first = np.unique(table[x], return_index=True)
        for least, line in LEAST_ERRORS.items():
            if least in table and np.isfinite(table[least]).any():
                axis.plot(values[values < inf], table[least][first[values < inf]], **line)


def _diamond(colour: Any) -> style.Line:
    outline = {"linestyle": "", "marker": "D", "markersize": 6, "markeredgecolor": style.ink()}
    return outline | {"color": colour}


def _mark_limit(axis: Axes, u: Array, values: Array, colour: Any) -> None:
    """The last value is that for infinite u."""
    if len(u) > 1 and values[-1] > 0:
        axis.axhline(values[-1], **style.GUIDE | {"color": colour})
        enough = np.flatnonzero(values > ENOUGH * values[-1]).max(initial=-1) + 1
        if enough < len(u) - 1:
            axis.plot(u[enough], values[enough], **_diamond(colour))


def explain_limits(axis: Axes, case: Case) -> None:
    axis.plot([], [], **style.GUIDE, label=endless(case))
    axis.plot([], [], **_diamond("none"), label="within 10% of it")


def _has_l_K(case: Case) -> bool:
    """It needs known priors, and one cluster for each class."""
    return not has_data(case) and vars(case).get("clusters") in (None, case.K)


def mark_l_K(axes: list[Axes], groups: list[Curves], *, per_l_K: bool) -> None:
    """Its value stands in the legend, or in each panel if they differ. It is for random labels."""
    marked = {
        axis: l_K
        for axis, own in zip(axes, groups, strict=False)
        if any(str(case.sampling) == "random" for case, _ in own)
        and _has_l_K(own[0][0])
        and np.ptp(own[0][1]["l"]) > 0
        and (l_K := l_K_of(own[0][0])) <= max(rows["l"].max() for _, rows in own)
    }
    is_shared = len({l_K_label(l_K_of(own[0][0])) for own in groups if _has_l_K(own[0][0])}) == 1
    for axis, l_K in marked.items():
        x = 1 if per_l_K else l_K
        axis.axvline(x, **style.GUIDE, label=l_K_label(l_K) if is_shared else "$l_K$")
        if not is_shared:
            is_low = axis.get_yscale() == "log"  # where the curves leave room
            is_left = x > np.mean(axis.get_xlim())
            axis.annotate(
                l_K_label(l_K),
                (x, 0.01 if is_low else 1),
                (-3 if is_left else 3, 0),
                xycoords=("data", "axes fraction"),
                textcoords="offset points",
                ha="right" if is_left else "left",
                va="bottom" if is_low else "top",
                color=style.GREY,
                in_layout=False,
            )


def _shaded(curves: Curves, settings: ErrorFigureSettings) -> str | None:
    """What becomes a colour bar: l beside a swept setting, or a setting with many values."""
    if settings.x_setting:
        return "l" if len({l for _, rows in curves for l in rows["l"]}) > 1 else None
    keys = [*STAGE_1_KEYS]
    if len(group(curves, compared_sampling(curves))) > CROWDED:
        keys += ["label_noise", "delta", "K"]
    for key in keys:
        values = {(case.data, getattr(case, key)) for case, _ in curves}
        most = max(Counter(table for table, _ in values).values())  # each table has its own K
        if most > 3 and all(value is not None for _, value in values):
            return key
    return None


def _shades(curves: Curves, shaded: str) -> Shades:
    values = joined(curves, shaded)[shaded]
    return Shades(shaded, values[values != IDEAL.get(shaded, inf)])


def _rules_apart(curves: Curves, column: str) -> Curves:
    """A case for each rule, and so a panel."""
    return [
        (case.model_copy(update={"methods": (rule,)}), where(rows, method=rule.name))
        for case, rows in curves
        for rule in case.methods
        if rule.name in shown_methods(rows, column)
    ]


def _ylabel(curves: Curves, plot: str, line_styles: LineStyles) -> str:
    if plot == "difference" and len(drawn := shown_methods(joined(curves), "gap")) == 1:
        return f"{line_styles.rules[drawn[0]]['label'].lstrip()}'s {LABELS[plot]}"
    with_data = [has_data(case) for case, _ in curves]
    if plot == "excess" and any(with_data):
        return "error above the floor" if all(with_data) else "error above $e_B$, or data's floor"
    return LABELS[plot]


def _scale(axes: list[Axes], cases: list[Case], settings: ErrorFigureSettings, ylabel: str) -> None:
    deep = settings.x == "u" or any(case.estimator == "importance" for case in cases)
    xscale = scale_of(settings.x_setting, cases) if settings.x_setting else "linear"
    yscale = "log" if deep and settings.plot == "excess" else "linear"
    panels.label(axes, settings, LABELS[settings.x], ylabel, xscale, yscale)
    for axis in axes:
        if settings.x == "l" or (settings.x_setting and is_whole(settings.x_setting, cases)):
            scales.whole_ticks(axis)
        scales.from_zero(axis)


def _explain(figure: StyledFigure, groups: list[Curves], settings: ErrorFigureSettings) -> None:
    """Say what the panels' titles leave out, and how a figure of single points can be better."""
    cases = [case for own in groups for case, _ in own]
    counts = {l for own in groups for _, rows in own for l in rows["l"]}
    if all(map(shared_name, groups)):
        said = [figure.heading] if figure.heading else []
        if not said and len(groups) > 1 and "K" not in differing(cases):
            said.append(f"$K$ = {cases[0].K} classes")
            if cases[0].delta and "delta" not in differing(cases):
                said.append(f"$\\delta$ = {cases[0].delta:g}")
        if settings.x_setting and len(counts) == 1:
            said.append(f"$l$ = {min(counts)}")
        figure.heading = ", ".join(said)
    swept = swept_numbers(cases)
    if not settings.x_setting and len(counts) == 1 and len(groups) > 3 and swept:
        figure.notes.append(f"each panel has one l; x: {swept[0]} would draw curves")


def _left_out(curves: Curves, column: str) -> list[str]:
    """A note for each rule whose column is empty."""
    lack = "makes no match" if column == "mismatch" else f"has no {column} in the table"
    return [
        f"{method} {lack}, so the figure leaves it out"
        for _, rows in curves
        for method in dict.fromkeys(rows["method"])
        if not np.isfinite(rows[column][rows["method"] == method]).any()
    ]


def draw(curves: Curves, settings: ErrorFigureSettings) -> StyledFigure:
    plot = settings.plot or "excess"
    column = "gap" if plot == "difference" else plot
    if column == "gap" and np.isnan(joined(curves)["gap"]).all():
        raise InputError("plot: difference is from PC_SSL, which does not serve these clusters")
    shaded, left_out = _shaded(curves, settings), _left_out(curves, column)
    # Under a colour bar only dashes are left to tell rules apart, and x: u adds its limits too.
    if shaded and len(shown_methods(joined(curves), column)) > (1 if settings.x == "u" else 2):
        curves = _rules_apart(curves, column)
    cases, within = [case for case, _ in curves], [shaded] if shaded else compared_sampling(curves)
    if settings.x_setting:
        within = along(curves, [settings.x_setting, *([] if shaded else within)])
    groups = group(curves, within)
    before = ["Regions"] if settings.regions else []
    always = ["l"] if settings.x_setting and not shaded else []
    figure, axes = panels.lay_out(groups, settings, within, before=before, always=always)
    if settings.regions:
        regions.draw_regions(axes.pop(0), cases[0])
    shades = _shades(curves, shaded) if shaded else None
    if shades:
        shades.bar(axes)
    line_styles = LineStyles(curves, settings, shades, by_sampling="sampling" in within)
    for axis, panel in zip(axes, groups, strict=False):
        if settings.x_setting:
            against_setting(axis, panel, settings.x, column, line_styles)
            panels.name_points(axis, panel, settings.x, settings)
        else:
            against_labels(axis, panel, settings.x, column, line_styles)
    if settings.x == "u" and any(case.u == inf for case in cases):
        explain_limits(axes[-1], cases[0])
    _scale(axes, cases, settings, _ylabel(curves, plot, line_styles))
    if not settings.x_setting and shaded not in ("K", "clusters"):
        mark_l_K(axes, groups, per_l_K=settings.x == "l/l_K")
    apart = set(differing([own[0][0] for own in groups])) - {"name"}
    if apart and apart <= COMPARABLE:
        scales.same_heights(axes)
    explain_bands(axes[-1], settings.bands)
    figure.notes += left_out
    _explain(figure, groups, settings)
    return figure
