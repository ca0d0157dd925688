"""The methods of a comparison: a panel for each table, or their mean ranks over all."""

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.figures import panels, scales, style
from sslmc_cli.figures.cases import Curves
from sslmc_cli.figures.contenders import (
    WITHIN_A_TABLE,
    Contender,
    budget_of,
    contests,
    on_each_table,
    several_references,
    standings,
)
from sslmc_cli.figures.lines import DASHES, band, explain_bands, rule_lines, with_interval
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.settings import LABELS, CompareFigureSettings
from sslmc_cli.rules import CLASSIFIERS, RULES

MARKERS = "os<>hD*p^vPXd"  # they tell curves apart where a page has no colour
MOST_TICKS = 6
METRICS = {"error": "error", "balanced_error": "balanced error"}


def _lines(
    curves: Curves, contenders: list[Contender], settings: CompareFigureSettings
) -> dict[tuple[str, ...], style.Line]:
    """A method keeps its colour and its marker. Its namesakes differ in their dashes."""
    of_rule, lines = rule_lines(curves, settings), dict[tuple[str, ...], style.Line]()
    names = list(RULES | CLASSIFIERS | of_rule)
    for own in contenders:
        if own.identity not in lines:
            namesakes = sum(name == own.rule.name for name, *_ in lines)
            marker = MARKERS[names.index(own.rule.name) % len(MARKERS)]
            line: style.Line = {"marker": marker, "markersize": 4, "linewidth": style.thin()}
            line = of_rule[own.rule.name] | line
            if own.swept:
                line |= DASHES[namesakes % len(DASHES)]
                line["label"] += f", {panels.caption_of(own.case, own.swept)}"
                line["markerfacecolor"] = "none" if namesakes % 2 else line["color"]
            lines[own.identity] = line
    return lines


def _label(axes: list[Axes], settings: CompareFigureSettings, x: str, y: str) -> None:
    """Budgets grow by factors, and each is a tick if they are few."""
    panels.label(axes, settings, x, y, xscale="log")
    for axis in axes:
        budgets = np.unique(np.hstack([[], *(line.get_xdata() for line in axis.lines)]))
        if 0 < len(budgets) <= MOST_TICKS:
            axis.set_xticks(budgets, [f"{own:,.0f}" for own in budgets])
            axis.set_xticks([], minor=True)


def _ranks_title(contest: Curves, keys: list[str]) -> str:
    count, conditions = len(on_each_table(contest)), panels.caption_of(contest[0][0], keys)
    tables = "1 table" if count == 1 else f"{count} tables"
    return f"{conditions}, {tables}" if conditions else tables


def _draw_ranks(curves: Curves, settings: CompareFigureSettings) -> StyledFigure:
    (keys, groups), budget = contests(curves), budget_of(curves)
    titles = [_ranks_title(own, keys) for own in groups]
    figure, axes = panels.titled(titles[: panels.MAX_PANELS], settings.width)
    found = [list(standings(own, budget)) for own in groups]
    lines = _lines(curves, [own for rows in found for own, _ in rows], settings)
    for axis, rows in zip(axes, found, strict=False):
        for identity in dict.fromkeys(own.identity for own, _ in rows):
            points = [(row[budget], row["rank"]) for own, row in rows if own.identity == identity]
            axis.plot(*np.transpose(points), **lines[identity])
            if np.isnan(points).any():
                figure.notes.append(f"{identity[0]} is not on every table, so it has no mean rank")
        scales.counts_on_y(axis)
        axis.invert_yaxis()
    if len(groups) > len(axes):
        figure.notes.append(f"the figure shows the first {len(axes)} of {len(groups)} panels")
    if settings.bands == "interval":
        figure.notes.append("bands has no effect on ranks")
    x = LABELS["l"] if budget == "l" else "labels ÷ classes, $l\\,/\\,K$"
    _label(axes, settings, x, "mean rank (1 is best)")
    return figure


def _ylabel(curves: Curves, settings: CompareFigureSettings) -> str:
    metrics = {METRICS[case.metric] for case, _ in curves}
    metric = metrics.pop() if len(metrics) == 1 else "error"
    if settings.plot == "error":
        return f"{metric} on the test rows"
    names = {settings.text(case.reference.title) for case, _ in curves}
    return f"{metric} minus {names.pop() if len(names) == 1 else 'the reference'}'s"


def draw(curves: Curves, settings: CompareFigureSettings) -> StyledFigure:
    if settings.plot == "ranks":
        return _draw_ranks(curves, settings)
    tables, column = on_each_table(curves), "gap" if settings.plot == "difference" else "error"
    figure, axes = panels.lay_out([table for table, _ in tables], settings, WITHIN_A_TABLE)
    lines = _lines(curves, [own for _, contenders in tables for own in contenders], settings)
    for axis, (_, contenders) in zip(axes, tables, strict=False):
        for own in contenders:
            band(
                axis,
                own.rows["l"],
                *with_interval(own.rows, column, settings.bands),
                **lines[own.identity],
            )
    if column == "gap":
        figure.notes += several_references(curves)
    explain_bands(axes[-1], settings.bands)
    _label(axes, settings, LABELS["l"], _ylabel(curves, settings))
    if column == "error":
        for axis in axes:
            scales.from_zero(axis)
    return figure
