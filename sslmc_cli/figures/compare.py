"""Draw the methods of a comparison: a panel for each table, or their mean ranks over all."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties

from sslmc_cli.arrays import Array
from sslmc_cli.comparison.contenders import (
    Contender,
    Contest,
    budget_of,
    contests,
    keys_within_a_table,
    on_each_table,
)
from sslmc_cli.comparison.intervals import NO_VERDICT_FROM_A_COLUMN
from sslmc_cli.comparison.medians import MIXTURE, has_several_mixtures, median_curves, median_rows
from sslmc_cli.comparison.rank_tests import any_difference_p
from sslmc_cli.config.curves import Curves, group
from sslmc_cli.config.fields import differing
from sslmc_cli.errors import InputError
from sslmc_cli.figures import critical_difference, panels, scales, style
from sslmc_cli.figures.cases import scale_of
from sslmc_cli.figures.lines import DASHES, band, explain_bands, rule_lines, with_interval
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.settings import LABELS, CompareFigureSettings
from sslmc_cli.figures.text import wrapped
from sslmc_cli.result_table import Table
from sslmc_cli.rules import CLASSIFIERS, RULES

MARKERS = "os<>hD*p^vPXd"  # they tell curves apart where a page has no colour
MOST_TICKS = 6
DIAGRAM_INCHES = 6.5  # the default width of a critical difference diagram


def _contender_lines(
    curves: Curves, contenders: list[Contender], settings: CompareFigureSettings
) -> dict[str, style.Line]:
    """Map each contender's name to its line.

    A method keeps its colour and its marker. Its variants, from a swept setting, differ in dashes.
    """
    line_by_rule = rule_lines(curves, settings)
    lines: dict[str, style.Line] = {}
    rule_names = list(RULES | CLASSIFIERS | line_by_rule)
    variant_counts = Counter[str]()
    for contender in contenders:
        if contender.name not in lines:
            variant = variant_counts[contender.rule.name]
            variant_counts[contender.rule.name] += 1
            marker = MARKERS[rule_names.index(contender.rule.name) % len(MARKERS)]
            line: style.Line = {"marker": marker, "markersize": 4, "linewidth": style.thin()}
            line = line_by_rule[contender.rule.name] | line
            if contender.swept:
                line |= DASHES[variant % len(DASHES)]
                line["label"] += f", {panels.caption_of(contender.case, contender.swept)}"
                line["markerfacecolor"] = "none" if variant % 2 else line["color"]
            lines[contender.name] = line
    return lines


def _label_axes(axes: list[Axes], settings: CompareFigureSettings, x: str, y: str) -> None:
    """Label the axes, with the numbers of labels on a log x axis. If few, each gets a tick."""
    panels.label(axes, settings, x, y, xscale="log")
    for axis in axes:
        budgets = np.unique(np.hstack([[], *(line.get_xdata() for line in axis.lines)]))
        if 0 < len(budgets) <= MOST_TICKS and not settings.xlim:
            axis.set_xticks(budgets, [f"{budget:,.0f}" for budget in budgets])
            axis.set_xticks([], minor=True)


def _contest_title(contest: Contest, *details: str) -> str:
    """Title a panel with a contest's swept conditions, any details, and its number of tables."""
    count = len(contest.tables)
    conditions = panels.caption_of(contest.tables[0], contest.conditions)
    tables = "1 table" if count == 1 else f"{count} tables"
    return ", ".join(filter(None, [conditions, *details, tables]))


def _budget_title(budget: object, curves: Curves) -> str:
    """Word a number of labels for a title: "l = 20", or "l = 2K" if it is given for each class."""
    if budget_of(curves) == "l":
        return f"$l$ = {budget}"
    return f"$l$ = {'' if budget == 1 else budget}$K$"


def _rank_notes(
    all_contests: list[Contest], shown_panels: int, all_panels: int, settings: CompareFigureSettings
) -> Iterator[str]:
    """Yield notes on what a figure of ranks leaves out: methods, panels and bands."""
    unranked = [
        name
        for contest in all_contests
        for name, rank in zip(contest.contenders, contest.ranks, strict=True)
        if np.isnan(rank)
    ]
    for name in dict.fromkeys(unranked):
        yield f"{name} is not on every table, so it has no mean rank"
    if all_panels > shown_panels:
        yield f"the figure shows the first {shown_panels} of {all_panels} panels"
    if settings.bands == "interval":
        yield "bands has no effect on ranks"


def _contenders_of(all_contests: list[Contest]) -> list[Contender]:
    return [contender for contest in all_contests for contender in contest.contenders.values()]


def _draw_ranks(curves: Curves, settings: CompareFigureSettings) -> StyledFigure:
    """Draw each method's mean rank against the labels, with a panel for each set of conditions."""
    all_contests, by_conditions = contests(curves), defaultdict(list)
    for contest in all_contests:
        by_conditions[tuple(contest.conditions.values())].append(contest)
    titles = [
        _contest_title(max(panel, key=lambda contest: len(contest.tables)))
        for panel in by_conditions.values()
    ]
    figure, axes = panels.titled(titles[: panels.MAX_PANELS], settings.width)
    lines = _contender_lines(curves, _contenders_of(all_contests), settings)
    for axis, panel in zip(axes, by_conditions.values(), strict=False):
        points = defaultdict(list)
        for contest in panel:
            for name, rank in zip(contest.contenders, contest.ranks, strict=True):
                points[name].append((contest.budget, rank))
        for name, curve in points.items():
            axis.plot(*np.transpose(curve), **lines[name])
        scales.counts_on_y(axis)
        axis.invert_yaxis()
    figure.notes += _rank_notes(all_contests, len(axes), len(titles), settings)
    xlabel = LABELS["l"] if budget_of(curves) == "l" else "labels ÷ classes, $l\\,/\\,K$"
    _label_axes(axes, settings, xlabel, "mean rank (1 is best)")
    return figure


def _draw_critical_differences(curves: Curves, settings: CompareFigureSettings) -> StyledFigure:
    """Draw a critical difference diagram for each number of labels, one below the other."""
    all_contests = contests(curves)
    shown = [contest for contest in all_contests if np.isfinite(contest.ranks).sum() > 1][
        : panels.MAX_PANELS
    ]
    if not shown:
        raise InputError("critical_difference needs two methods that ran on every table")
    lines = _contender_lines(curves, _contenders_of(all_contests), settings)
    width = settings.width or DIAGRAM_INCHES
    font, label_inches = FontProperties(), critical_difference.LABEL_SHARE * width
    labels = {name: wrapped(line["label"], label_inches, font) for name, line in lines.items()}
    text_lines = 1 + max(label.count("\n") for label in labels.values())
    rows = text_lines * max(len(contest.contenders) for contest in shown)
    height = critical_difference.inches_for(rows) * len(shown)
    figure = StyledFigure((width, height), layout="constrained")
    for place, contest in enumerate(shown, 1):
        axis = figure.add_panel(len(shown), 1, place)
        axis.set_title(_contest_title(contest, _budget_title(contest.budget, curves)))
        pairs = zip(contest.contenders, contest.ranks, strict=True)
        ranks = {labels[name]: rank for name, rank in pairs if not np.isnan(rank)}
        critical_difference.draw_diagram(
            axis, ranks, len(contest.tables), any_difference_p(contest.errors)
        )
    figure.notes += _rank_notes(all_contests, len(shown), len(all_contests), settings)
    return figure


def _ylabel(curves: Curves, plot: str, settings: CompareFigureSettings) -> str:
    """Return the default label of the y axis: the metric, or its gap to the reference."""
    metrics = {settings.text(case.metric.title) for case, _ in curves}
    metric = metrics.pop() if len(metrics) == 1 else "error"
    if plot == "error":
        return f"{metric} on the test rows"
    names = {settings.text(case.reference.title) for case, _ in curves}
    return f"{metric} minus {names.pop() if len(names) == 1 else 'the reference'}'s"


def _with_band(rows: Table, plot: str, bands: str) -> tuple[Array, Array, Array]:
    """Return the values and their band's ends. An interval has the verdicts' correction."""
    column = "gap" if plot == "difference" else "error"
    if bands != "interval":
        return with_interval(rows, column, bands)
    if column == "gap":
        return rows["gap"], rows["gap_low"], rows["gap_high"]
    return rows["error"], rows["band_low"], rows["band_high"]


def _on_each_family(
    curves: Curves, along: Collection[str] = ()
) -> list[tuple[Curves, list[Contender]]]:
    """List each table's cases and contenders. A family of mixtures is one table, of medians."""
    tables = on_each_table(curves, along)
    if not has_several_mixtures(curves):
        return tables
    contenders_of = {id(table[0][0]): contenders for table, contenders in tables}
    within = keys_within_a_table(curves[0][0]) - {*along} | {MIXTURE}
    families = []
    for family in group([table[0] for table, _ in tables], within):
        namesakes = defaultdict(list)
        for case, _ in family:
            for contender in contenders_of[id(case)]:
                namesakes[contender.name].append(contender)
        medians = [replace(same[0], rows=_median_band(same)) for same in namesakes.values()]
        families.append(
            ([(family[0][0].model_copy(update={MIXTURE: None}), family[0][1])], medians)
        )
    return families


def _median_band(namesakes: list[Contender]) -> Table:
    """Return one method's medians over the mixtures, with their middle 80% as the band."""
    rows = median_rows(
        [
            {key: column for key, column in one.rows.items() if column.dtype != object}
            for one in namesakes
        ]
    )
    if len(namesakes) > 1:
        rows |= {"band_low": rows["error_low"], "band_high": rows["error_high"]}
    return rows


def _draw_over_labels(curves: Curves, settings: CompareFigureSettings, bands: str) -> StyledFigure:
    """Draw each `plot` against the number of labels, with a panel for each table."""
    tables = _on_each_family(curves)
    first_cases = [table for table, _ in tables]
    figure, axes = panels.lay_out(
        first_cases, settings, keys_within_a_table(curves[0][0]), always=["data"]
    )
    lines = _contender_lines(
        curves, [contender for _, contenders in tables for contender in contenders], settings
    )
    for plot, plot_axes in panels.by_plot(axes, settings).items():
        for axis, (_, contenders) in zip(plot_axes, tables, strict=False):
            for contender in contenders:
                values = _with_band(contender.rows, plot, bands)
                band(axis, contender.rows["l"], *values, **lines[contender.name])
        row_settings = settings.for_plot(plot)
        _label_axes(plot_axes, row_settings, LABELS["l"], _ylabel(curves, plot, settings))
    return figure


def _points_over_setting(
    curves: Curves, key: str, plot: str, bands: str
) -> dict[str, dict[str, list[list[float]]]]:
    """Collect the points (x, y, low, high) over a swept key, by panel's title and by contender."""
    cases = [case for case, _ in curves]
    title_keys = {"data", *differing(cases)} - {key, MIXTURE, *keys_within_a_table(cases[0])}
    points: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for table, contenders in _on_each_family(curves, [key]):
        for contender in contenders:
            case, rows = table[0][0], contender.rows
            x = vars(case)[key]
            if key == "u":  # no more rows can be unlabelled than the pool has
                x = np.minimum(x, rows.get("pool_rows", np.inf))
            budgets = rows["l"] // (case.K if budget_of(curves) == "l_per_K" else 1)
            for budget, *point in np.broadcast(budgets, x, *_with_band(rows, plot, bands)):
                title = [panels.caption_of(case, title_keys), _budget_title(budget, curves)]
                points[", ".join(filter(None, title))][contender.name].append(point)
    return points


def _draw_over_setting(curves: Curves, settings: CompareFigureSettings, bands: str) -> StyledFigure:
    """Draw each `plot` against the swept setting `x`, with a panel for each table and budget."""
    key, quantities = settings.x, len(settings.plots)
    points = {plot: _points_over_setting(curves, key, plot, bands) for plot in settings.plots}
    titles = list(points[settings.plots[0]])
    shown_titles = titles[: panels.MAX_PANELS // quantities]
    figure, axes = panels.titled(shown_titles, settings.width, quantities=quantities)
    tables = on_each_table(curves, [key])
    lines = _contender_lines(
        curves, [contender for _, contenders in tables for contender in contenders], settings
    )
    xscale = scale_of(key, [case for case, _ in curves])
    for plot, plot_axes in panels.by_plot(axes, settings).items():
        for axis, panel in zip(plot_axes, points[plot].values(), strict=False):
            for name, curve in panel.items():
                band(axis, *np.transpose(sorted(curve)), **lines[name])
        ylabel = _ylabel(curves, plot, settings)
        panels.label(plot_axes, settings.for_plot(plot), LABELS[key], ylabel, xscale)
    if len(titles) > len(shown_titles):
        figure.notes.append(
            f"the figure shows the first {len(axes)} of {quantities * len(titles)} panels"
        )
    return figure


def draw(curves: Curves, settings: CompareFigureSettings) -> StyledFigure:
    """Draw the figure of `experiment: compare` that `plot` names."""
    if settings.plot == "ranks":
        return _draw_ranks(curves, settings)
    if settings.plot == "critical_difference":
        return _draw_critical_differences(curves, settings)
    bands = settings.bands or "interval"
    draw_curves = _draw_over_labels if settings.x == "l" else _draw_over_setting
    figure = draw_curves(curves, settings, bands)
    has_interval = [not isinstance(case.test, str) for case, _ in curves]
    if bands != "interval" or any(has_interval):
        explain_bands(figure.axes[-1], bands, median_curves(curves))
    if settings.bands == "interval" and not all(has_interval):
        figure.notes.append(NO_VERDICT_FROM_A_COLUMN)
    may_be_negative = any(case.metric.is_users for case, _ in curves)
    for axis in panels.by_plot(figure.axes, settings).get("error", []):
        if axis.dataLim.y0 >= 0 or not may_be_negative:
            scales.from_zero(axis)
    return figure
