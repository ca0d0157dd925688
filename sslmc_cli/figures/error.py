"""Errors against the number of labels, or against a swept setting."""

from math import inf

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.config.captions import differing
from sslmc_cli.errors import InputError
from sslmc_cli.figures import panels, regions, scales
from sslmc_cli.figures.cases import (
    Case,
    Curves,
    along,
    compared_sampling,
    group,
    has_data,
    is_whole,
    joined,
    scale_of,
    shared_name,
    swept_numbers,
)
from sslmc_cli.figures.error_curves import (
    CORRECT,
    against_labels,
    against_setting,
    explain_limits,
    mark_l_K,
    shown_methods,
)
from sslmc_cli.figures.lines import Painter, Shades
from sslmc_cli.figures.look import LABELS, ErrorLook
from sslmc_cli.figures.picture import Picture
from sslmc_cli.tables.table import where

CROWDED = 12  # panels
COMPARABLE = {"sampling", "methods", "clusters", "learner"}  # such panels share their y axis


def _shaded(curves: Curves, look: ErrorLook) -> str | None:
    """What becomes a colour bar: l beside a swept setting, or a setting with many values."""
    if look.setting:
        return "l" if len({l for _, rows in curves for l in rows["l"]}) > 1 else None
    keys = ["bias", "u", "clusters"]
    if len(group(curves, compared_sampling(curves))) > CROWDED:
        keys += ["label_noise", "delta", "K"]
    for key in keys:
        values = {getattr(case, key) for case, _ in curves}
        if len(values) > 3 and None not in values:
            return key
    return None


def _shades(curves: Curves, shaded: str) -> Shades:
    values = joined(curves, shaded)[shaded]
    return Shades(shaded, values[values != CORRECT.get(shaded, inf)])


def _rules_apart(curves: Curves, column: str) -> Curves:
    """A case for each rule, and so a panel."""
    return [
        (case.model_copy(update={"methods": (rule,)}), where(rows, method=rule.name))
        for case, rows in curves
        for rule in case.methods
        if rule.name in shown_methods(rows, column)
    ]


def _ylabel(curves: Curves, plot: str, painter: Painter) -> str:
    if plot == "difference" and len(drawn := shown_methods(joined(curves), "gap")) == 1:
        return f"{painter.rules[drawn[0]]['label']}'s {LABELS[plot]}"
    with_data = [has_data(case) for case, _ in curves]
    if plot == "excess" and any(with_data):
        return "error above the floor" if all(with_data) else "error above $e_B$, or data's floor"
    return LABELS[plot]


def _scale(axes: list[Axes], cases: list[Case], look: ErrorLook, ylabel: str) -> None:
    deep = look.x == "u" or any(case.estimator == "importance" for case in cases)
    xscale = scale_of(look.setting, cases) if look.setting else "linear"
    yscale = "log" if deep and look.plot == "excess" else "linear"
    panels.label(axes, look, LABELS[look.x], ylabel, xscale, yscale)
    for axis in axes:
        if look.x == "l" or (look.setting and is_whole(look.setting, cases)):
            scales.whole_ticks(axis)
        scales.from_zero(axis)


def _explain(figure: Picture, groups: list[Curves], look: ErrorLook) -> None:
    """Say what the panels' titles leave out, and how a figure of single points can be better."""
    cases = [case for own in groups for case, _ in own]
    counts = {l for own in groups for _, rows in own for l in rows["l"]}
    if all(map(shared_name, groups)):
        said = [figure.heading] if figure.heading else []
        if not said and len(groups) > 1 and "K" not in differing(cases):
            said.append(f"$K$ = {cases[0].K} classes")
            if cases[0].delta and "delta" not in differing(cases):
                said.append(f"$\\delta$ = {cases[0].delta:g}")
        if look.setting and len(counts) == 1:
            said.append(f"$l$ = {min(counts)}")
        figure.heading = ", ".join(said)
    swept = swept_numbers(cases)
    if not look.setting and len(counts) == 1 and len(groups) > 3 and swept:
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


def draw(curves: Curves, look: ErrorLook) -> Picture:
    plot = look.plot or "excess"
    column = "gap" if plot == "difference" else plot
    if column == "gap" and np.isnan(joined(curves)["gap"]).all():
        raise InputError("plot: difference is from PC_SSL, which does not serve these clusters")
    shaded, left_out = _shaded(curves, look), _left_out(curves, column)
    # Under a colour bar only dashes are left to tell rules apart, and x: u adds its limits too.
    if shaded and len(shown_methods(joined(curves), column)) > (1 if look.x == "u" else 2):
        curves = _rules_apart(curves, column)
    cases, within = [case for case, _ in curves], [shaded] if shaded else compared_sampling(curves)
    if look.setting:
        within = along(curves, [look.setting, *([] if shaded else within)])
    groups = group(curves, within)
    before, always = (
        ["Regions"] if look.regions else [],
        ["l"] if look.setting and not shaded else [],
    )
    figure, axes = panels.lay_out(groups, look, within, before=before, always=always)
    if look.regions:
        regions.draw_regions(axes.pop(0), cases[0])
    shades = _shades(curves, shaded) if shaded else None
    if shades:
        shades.bar(axes)
    painter = Painter(curves, look, shades, by_sampling="sampling" in within)
    for axis, panel in zip(axes, groups, strict=False):
        if look.setting:
            against_setting(axis, panel, look.x, column, painter)
            panels.name_points(axis, panel, look.x, look)
        else:
            against_labels(axis, panel, look.x, column, painter)
    if look.x == "u" and any(case.u == inf for case in cases):
        explain_limits(axes[-1], cases[0])
    _scale(axes, cases, look, _ylabel(curves, plot, painter))
    if not look.setting and shaded not in ("K", "clusters"):
        mark_l_K(axes, groups, per_l_K=look.x == "l/l_K")
    apart = set(differing([own[0][0] for own in groups])) - {"name"}
    if apart and apart <= COMPARABLE:
        scales.same_heights(axes)
    figure.notes += left_out
    _explain(figure, groups, look)
    return figure
