"""One panel of errors: against the number of labels, or against a swept setting."""

from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.figures import style
from sslmc_cli.figures.cases import Case, Curves, endless, has_data, joined
from sslmc_cli.figures.lines import Painter, band, with_interval
from sslmc_cli.models.arrays import Array
from sslmc_cli.rules import REFERENCE
from sslmc_cli.tables.table import Table
from sslmc_cli.theory.min_labels import min_labels

CORRECT = {"bias": 0, "u": inf}  # at these values the model is the correct one, and drawn in ink
ENOUGH = 1.1  # more unlabelled data has stopped helping within this factor of the limit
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


def _shown(
    panel: Curves, x: str, column: str, painter: Painter
) -> Iterator[tuple[Table, style.Line]]:
    methods = shown_methods(joined(panel), column)
    is_alone = len(methods) == 1 and (column == "gap" or len(painter.rules) == 1)
    is_solid = is_alone and not painter.samplings and not style.has_dashes()
    for rows, line in painter.curves(panel, x):
        if rows["method"][0] in methods:
            yield rows, line | {"linestyle": "-"} if is_solid else line


def against_labels(axis: Axes, panel: Curves, x: str, column: str, painter: Painter) -> None:
    shaded = painter.shades.key if painter.shades else ""
    is_correct = [shaded in CORRECT and vars(case)[shaded] == CORRECT[shaded] for case, _ in panel]
    for (case, own), correct in zip(panel, is_correct, strict=True):
        unit = l_K_of(case) if x == "l/l_K" else 1
        for rows, line in _shown([(case, own)], "l", column, painter):
            if correct:
                what = endless(case) if has_data(case) else "correct model"
                line = line | {"zorder": 3, "label": f"{line['label']}, {what}"}
            elif shaded:
                line = line | {"label": None} if any(is_correct) else painter.named(axis, line)
                line = line | {"linewidth": style.thin()}
            band(axis, rows["l"] / unit, *with_interval(rows, column), **line)
    if column == "error" and shaded not in ("delta", "K"):
        _least_errors(axis, panel, painter)


def _least_errors(axis: Axes, panel: Curves, painter: Painter) -> None:
    """A line at each least error. Where that changes with the shade, it has the shade."""
    for column, line in LEAST_ERRORS.items():
        cases = {rows[column][0]: case for case, rows in panel if column in rows}
        for least, case in cases.items():
            if np.isnan(least):
                continue
            if painter.shades and len(cases) > 1:
                shade = painter.shades(vars(case)[painter.shades.key])
                axis.axhline(least, **painter.named(axis, line) | {"color": shade})
            else:
                axis.axhline(least, **line)


def against_setting(axis: Axes, panel: Curves, x: str, column: str, painter: Painter) -> None:
    for rows, line in _shown(panel, x, column, painter):
        finite = rows[x] < inf
        y, low, high = (values[finite] for values in with_interval(rows, column))
        band(axis, rows[x][finite], y, low, high, **painter.named(axis, line))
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
