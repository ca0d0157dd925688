"""The methods of a comparison: a panel for each table, or their mean ranks over all."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties

from sslmc_cli.comparison.contenders import (
    Contender,
    Contest,
    budget_of,
    contests,
    keys_within_a_table,
    on_each_table,
)
from sslmc_cli.comparison.intervals import NO_VERDICT_FROM_A_COLUMN
from sslmc_cli.comparison.rank_tests import any_difference_p
from sslmc_cli.config.curves import Curves
from sslmc_cli.config.fields import differing
from sslmc_cli.errors import InputError
from sslmc_cli.figures import critical_difference, panels, scales, style
from sslmc_cli.figures.cases import scale_of
from sslmc_cli.figures.lines import DASHES, band, explain_bands, rule_lines, with_interval
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.settings import LABELS, CompareFigureSettings
from sslmc_cli.figures.text import wrapped
from sslmc_cli.models.arrays import Array
from sslmc_cli.result_table import Table
from sslmc_cli.rules import CLASSIFIERS, RULES

MARKERS = "os<>hD*p^vPXd"  # they tell curves apart where a page has no colour
MOST_TICKS = 6


def _lines(
    curves: Curves, contenders: list[Contender], settings: CompareFigureSettings
) -> dict[str, style.Line]:
    """A method keeps its colour and its marker. Its namesakes differ in their dashes."""
    of_rule, lines = rule_lines(curves, settings), dict[str, style.Line]()
    names = list(RULES | CLASSIFIERS | of_rule)
    seen = Counter[str]()
    for own in contenders:
        if own.name not in lines:
            namesakes = seen[own.rule.name]
            seen[own.rule.name] += 1
            marker = MARKERS[names.index(own.rule.name) % len(MARKERS)]
            line: style.Line = {"marker": marker, "markersize": 4, "linewidth": style.thin()}
            line = of_rule[own.rule.name] | line
            if own.swept:
                line |= DASHES[namesakes % len(DASHES)]
                line["label"] += f", {panels.caption_of(own.case, own.swept)}"
                line["markerfacecolor"] = "none" if namesakes % 2 else line["color"]
            lines[own.name] = line
    return lines


def _label(axes: list[Axes], settings: CompareFigureSettings, x: str, y: str) -> None:
    """Budgets grow by factors, and each is a tick if they are few."""
    panels.label(axes, settings, x, y, xscale="log")
    for axis in axes:
        budgets = np.unique(np.hstack([[], *(line.get_xdata() for line in axis.lines)]))
        if 0 < len(budgets) <= MOST_TICKS:
            axis.set_xticks(budgets, [f"{own:,.0f}" for own in budgets])
            axis.set_xticks([], minor=True)


def _title(contest: Contest, *more: str) -> str:
    count = len(contest.tables)
    conditions = panels.caption_of(contest.tables[0], contest.conditions)
    tables = "1 table" if count == 1 else f"{count} tables"
    return ", ".join(filter(None, [conditions, *more, tables]))


def _budget_title(budget: object, curves: Curves) -> str:
    if budget_of(curves) == "l":
        return f"$l$ = {budget}"
    return f"$l$ = {'' if budget == 1 else budget}$K$"


def _rank_notes(
    found: list[Contest], panels_shown: int, wanted: int, settings: CompareFigureSettings
) -> Iterator[str]:
    ranks = (pair for own in found for pair in zip(own.contenders, own.ranks, strict=True))
    for name in dict.fromkeys(name for name, rank in ranks if np.isnan(rank)):
        yield f"{name} is not on every table, so it has no mean rank"
    if wanted > panels_shown:
        yield f"the figure shows the first {panels_shown} of {wanted} panels"
    if settings.bands == "interval":
        yield "bands has no effect on ranks"


def _draw_ranks(curves: Curves, settings: CompareFigureSettings) -> StyledFigure:
    found, by_conditions = contests(curves), defaultdict(list)
    for contest in found:
        by_conditions[tuple(contest.conditions.values())].append(contest)
    titles = [_title(max(own, key=lambda one: len(one.tables))) for own in by_conditions.values()]
    figure, axes = panels.titled(titles[: panels.MAX_PANELS], settings.width)
    lines = _lines(curves, [own for one in found for own in one.contenders.values()], settings)
    for axis, budgets in zip(axes, by_conditions.values(), strict=False):
        points = defaultdict(list)
        for contest in budgets:
            for name, rank in zip(contest.contenders, contest.ranks, strict=True):
                points[name].append((contest.budget, rank))
        for name, own in points.items():
            axis.plot(*np.transpose(own), **lines[name])
        scales.counts_on_y(axis)
        axis.invert_yaxis()
    figure.notes += _rank_notes(found, len(axes), len(titles), settings)
    x = LABELS["l"] if budget_of(curves) == "l" else "labels ÷ classes, $l\\,/\\,K$"
    _label(axes, settings, x, "mean rank (1 is best)")
    return figure


def _draw_critical_differences(curves: Curves, settings: CompareFigureSettings) -> StyledFigure:
    """One diagram for each budget, below the other."""
    found = contests(curves)
    shown = [own for own in found if np.isfinite(own.ranks).sum() > 1][: panels.MAX_PANELS]
    if not shown:
        raise InputError("critical_difference needs two methods that ran on every table")
    lines = _lines(curves, [own for one in found for own in one.contenders.values()], settings)
    width = settings.width or 6.5
    font, room = FontProperties(), critical_difference.LABEL_SHARE * width
    labels = {name: wrapped(line["label"], room, font) for name, line in lines.items()}
    text_lines = 1 + max(label.count("\n") for label in labels.values())
    rows = text_lines * max(len(own.contenders) for own in shown)
    height = critical_difference.inches_for(rows) * len(shown)
    figure = StyledFigure((width, height), layout="constrained")
    for place, contest in enumerate(shown, 1):
        axis = figure.add_panel(len(shown), 1, place)
        axis.set_title(_title(contest, _budget_title(contest.budget, curves)))
        pairs = zip(contest.contenders, contest.ranks, strict=True)
        ranks = {labels[name]: rank for name, rank in pairs if not np.isnan(rank)}
        critical_difference.draw_diagram(
            axis, ranks, len(contest.tables), any_difference_p(contest.errors)
        )
    figure.notes += _rank_notes(found, len(shown), len(found), settings)
    return figure


def _ylabel(curves: Curves, settings: CompareFigureSettings) -> str:
    metrics = {settings.text(case.metric.title) for case, _ in curves}
    metric = metrics.pop() if len(metrics) == 1 else "error"
    if settings.plot == "error":
        return f"{metric} on the test rows"
    names = {settings.text(case.reference.title) for case, _ in curves}
    return f"{metric} minus {names.pop() if len(names) == 1 else 'the reference'}'s"


def _with_band(rows: Table, column: str, bands: str) -> tuple[Array, Array, Array]:
    """Return the values and their band's ends. An interval has the verdicts' correction."""
    if bands != "interval":
        return with_interval(rows, column, bands)
    if column == "gap":
        return rows["gap"], rows["gap_low"], rows["gap_high"]
    return rows["error"], rows["band_low"], rows["band_high"]


def _draw_over_labels(
    curves: Curves, settings: CompareFigureSettings, column: str, bands: str
) -> StyledFigure:
    tables = on_each_table(curves)
    first_cases = [table for table, _ in tables]
    figure, axes = panels.lay_out(
        first_cases, settings, keys_within_a_table(curves[0][0]), always=["data"]
    )
    lines = _lines(curves, [own for _, contenders in tables for own in contenders], settings)
    for axis, (_, contenders) in zip(axes, tables, strict=False):
        for own in contenders:
            band(axis, own.rows["l"], *_with_band(own.rows, column, bands), **lines[own.name])
    _label(axes, settings, LABELS["l"], _ylabel(curves, settings))
    return figure


def _draw_over_setting(
    curves: Curves, settings: CompareFigureSettings, column: str, bands: str
) -> StyledFigure:
    """A panel for each table and budget."""
    key, cases = settings.x, [case for case, _ in curves]
    tables = on_each_table(curves, [key])
    telling = {"data", *differing(cases)} - {key, *keys_within_a_table(cases[0])}
    points: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for table, contenders in tables:
        for own in contenders:
            case, rows = table[0][0], own.rows
            x = np.minimum(case.u, rows.get("pool_rows", np.inf)) if key == "u" else vars(case)[key]
            budgets = rows["l"] // (case.K if budget_of(curves) == "l_per_K" else 1)
            for budget, *point in np.broadcast(budgets, x, *_with_band(rows, column, bands)):
                title = [panels.caption_of(case, telling), _budget_title(budget, curves)]
                points[", ".join(filter(None, title))][own.name].append(point)
    figure, axes = panels.titled(list(points)[: panels.MAX_PANELS], settings.width)
    lines = _lines(curves, [own for _, contenders in tables for own in contenders], settings)
    for axis, panel in zip(axes, points.values(), strict=False):
        for name, curve in panel.items():
            band(axis, *np.transpose(sorted(curve)), **lines[name])
    if len(points) > len(axes):
        figure.notes.append(f"the figure shows the first {len(axes)} of {len(points)} panels")
    ylabel = _ylabel(curves, settings)
    panels.label(axes, settings, LABELS[key], ylabel, xscale=scale_of(key, cases))
    return figure


def draw(curves: Curves, settings: CompareFigureSettings) -> StyledFigure:
    if settings.plot == "ranks":
        return _draw_ranks(curves, settings)
    if settings.plot == "critical_difference":
        return _draw_critical_differences(curves, settings)
    column, bands = (
        "gap" if settings.plot == "difference" else "error",
        settings.bands or "interval",
    )
    draw_curves = _draw_over_labels if settings.x == "l" else _draw_over_setting
    figure = draw_curves(curves, settings, column, bands)
    has_interval = [not isinstance(case.test, str) for case, _ in curves]
    if bands != "interval" or any(has_interval):
        explain_bands(figure.axes[-1], bands)
    if settings.bands == "interval" and not all(has_interval):
        figure.notes.append(NO_VERDICT_FROM_A_COLUMN)
    for axis in figure.axes if column == "error" else ():
        if axis.dataLim.y0 >= 0 or not any(case.metric.is_users for case, _ in curves):
            scales.from_zero(axis)
    return figure
