"""Errors against the number of labels, or against a swept setting."""

from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING, Annotated

import numpy as np

from sslmc_cli.config.captions import differing
from sslmc_cli.config.fields import FLAG, choice
from sslmc_cli.errors import SettingError
from sslmc_cli.figures import panels, regions, scales, style, sweeps
from sslmc_cli.figures.cases import Case, Curves
from sslmc_cli.figures.error_curves import CORRECT, Painter, mark_l_K
from sslmc_cli.figures.labels import label
from sslmc_cli.figures.lettering import legend_below
from sslmc_cli.figures.look import Look
from sslmc_cli.figures.rule_lines import compared_sampling, rule_lines
from sslmc_cli.rules import REFERENCE
from sslmc_cli.simulation.estimators import ESTIMATORS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from sslmc_cli.figures.picture import Picture

COUNTS_OF_LABELS = ("l", "l/l_K")
CROWDED = 12  # panels


class ErrorLook(Look):
    plot: Annotated[str, *choice("excess", "error", "difference", "mismatch")] = "excess"
    """What the y axis shows: the excess risk, the error, the gap to PC_SSL, or wrong matches."""
    x: Annotated[str, *sweeps.x_choice(*COUNTS_OF_LABELS, *sweeps.NUMBERS)] = "l"
    """What the x axis shows: the number of labels, or any number that is swept."""
    regions: Annotated[bool, *FLAG] = False
    """Add a picture of the first case's regions."""

    def check(self, cases: Sequence[Case]) -> None:
        super().check(cases)
        if self.plot == "difference" and all(case.methods == (REFERENCE,) for case in cases):
            raise SettingError("plot", "difference needs a method beside pcssl")
        if self.plot == "mismatch":
            if not all(case.mismatch for case in cases):
                raise SettingError("plot", "mismatch is not measured; run with mismatch: true")
            if not any(rule.makes_match for case in cases for rule in case.methods):
                raise SettingError("plot", "mismatch needs a method that makes a match")
        if self.x == "u":
            if all(case.u == inf for case in cases):
                raise SettingError("x", "u needs a case with a finite u")
        elif self.setting:
            sweeps.check_swept(self.setting, cases)
        if self.regions:
            regions.check_drawable(cases[0], "regions")

    @property
    def setting(self) -> str | None:
        """The setting on the x axis, unless the labels are."""
        return None if self.x in COUNTS_OF_LABELS else self.x


def _shaded(curves: Curves, look: ErrorLook) -> str | None:
    """What becomes a colour bar: l beside a swept setting, or a setting with many values."""
    if look.setting:
        return "l" if len({l for _, rows in curves for l in rows["l"]}) > 1 else None
    crowded = len(panels.group(curves, ())) > CROWDED
    for key in ("bias", "u", "label_noise", "delta", "K") if crowded else ("bias", "u"):
        values = {getattr(case, key) for case, _ in curves}
        if len(values) > 3 and None not in values:
            return key
    return None


def _shades(curves: Curves, shaded: str) -> style.Shades:
    values = np.hstack([rows["l"] if shaded == "l" else vars(c)[shaded] for c, rows in curves])
    return style.Shades(values[values != CORRECT.get(shaded, inf)])


def _within(curves: Curves, look: ErrorLook, shaded: str | None) -> list[str]:
    """The settings in which the cases of one panel may differ."""
    compared = [] if shaded else compared_sampling(curves)  # with a colour bar, dashes are taken
    if look.setting:
        return panels.along(curves, [look.setting, *compared])
    return [shaded] if shaded else compared


def _ylabel(curves: Curves, look: ErrorLook, painter: Painter) -> str:
    drawn = {method for _, rows in curves for method in painter.methods(rows)}
    if look.plot == "difference" and len(drawn) == 1:
        return f"{painter.lines[drawn.pop()]['label']}'s {label('difference')}"
    return label(look.plot)


def _scale(axes: list["Axes"], cases: list[Case], look: ErrorLook, ylabel: str) -> None:
    deep = look.x == "u" or any(ESTIMATORS[case.estimator].sees_rare_failures for case in cases)
    xscale = sweeps.scale_of(look.setting, cases) if look.setting else "linear"
    yscale = "log" if deep and look.plot == "excess" else "linear"
    look.apply(axes, label(look.x), ylabel, xscale, yscale)
    for axis in axes:
        if look.x == "l" or (look.setting and sweeps.is_whole(look.setting, cases)):
            scales.whole_ticks(axis)
        scales.from_zero(axis)


def _explain(figure: "Picture", groups: list[Curves], look: ErrorLook) -> None:
    """Say what the panels' titles leave out, and how a figure of single points can be better."""
    cases = [case for own in groups for case, _ in own]
    counts = {l for own in groups for _, rows in own for l in rows["l"]}
    if all(map(panels.shared_name, groups)):
        said = []
        if len(groups) > 1 and "K" not in differing(cases):
            said.append(f"$K$ = {cases[0].K} classes")
            if cases[0].delta and "delta" not in differing(cases):
                said.append(f"$\\delta$ = {cases[0].delta:g}")
        if look.setting and len(counts) == 1:
            said.append(f"$l$ = {min(counts)}")
        figure.heading = ", ".join(said)
    if look.plot == "mismatch":
        rules = [rule for case in cases for rule in case.methods if not rule.makes_match]
        figure.notes += [f"{rule} makes no match, so the figure leaves it out" for rule in rules]
    swept = sweeps.swept_numbers(cases)
    if not look.setting and len(counts) == 1 and len(groups) > 3 and swept:
        figure.notes.append(f"each panel has one l; x: {swept[0]} would draw curves")


def draw(curves: Curves, look: ErrorLook) -> "Picture":
    cases, shaded = [case for case, _ in curves], _shaded(curves, look)
    within = _within(curves, look, shaded)
    groups = panels.group(curves, within)
    always = ["l"] if look.setting and not shaded else []
    figure, all_axes = panels.lay_out(groups, look, within, spare=look.regions, always=always)
    axes = all_axes[1:] if look.regions else all_axes
    if look.regions:
        regions.draw_regions(all_axes[0], cases[0])
    painter = Painter(
        column="gap" if look.plot == "difference" else look.plot,
        lines=rule_lines((rule for case in cases for rule in case.methods), look),
        shaded=shaded,
        shades=_shades(curves, shaded) if shaded else None,
        by_sampling="sampling" in within,
    )
    if shaded and painter.shades:
        painter.shades.bar(axes, label(shaded))
    for axis, own in zip(axes, groups, strict=False):
        if look.setting:
            painter.against_setting(axis, own, look.setting)
            panels.name_points(axis, own, look.setting, look)
        else:
            painter.against_labels(axis, own, per_l_K=look.x == "l/l_K")
    _scale(axes, cases, look, _ylabel(curves, look, painter))
    if not look.setting and shaded != "K":
        mark_l_K(axes, groups, per_l_K=look.x == "l/l_K")
    if set(differing([own[0][0] for own in groups])) - {"name"} == {"sampling"}:
        scales.same_heights(axes)
    _explain(figure, groups, look)
    legend_below(figure, axes)
    return figure
