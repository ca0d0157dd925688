"""One panel of errors: against the number of labels, or against a swept setting."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from sslmc_cli.figures import style
from sslmc_cli.figures.cases import Case, Curves
from sslmc_cli.figures.intervals import with_interval
from sslmc_cli.figures.lettering import legend_entry
from sslmc_cli.figures.rule_lines import Lines, with_sampling
from sslmc_cli.models.arrays import Array
from sslmc_cli.rules import REFERENCE
from sslmc_cli.tables.table import Table, where
from sslmc_cli.theory.min_labels import min_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CORRECT = {"bias": 0, "u": inf}  # at these values the model is the correct one, and drawn in ink
ENOUGH = 1.1  # more unlabelled data has stopped helping within this factor of the limit


def l_K_of(case: Case) -> float:
    return min_labels(case.priors or case.K)


def l_K_label(l_K: float) -> str:
    return f"$l_K$ = {l_K:.3g}" if l_K < 100 else f"$l_K$ = {l_K:,.0f}"


@dataclass(frozen=True)
class Painter:
    """What the panels of one figure have in common."""

    column: str  # on the y axis
    lines: Lines
    shaded: str | None  # the setting that colour stands for, if it does not stand for the rule
    shades: style.Shades | None
    by_sampling: bool  # the dash stands for the sampling, and not for the rule

    def methods(self, rows: Table) -> list[str]:
        """The rules that have something to show."""
        if self.column == "gap":
            return [name for name in dict.fromkeys(rows["method"]) if name != REFERENCE.name]
        return list(dict.fromkeys(rows["method"][np.isfinite(rows[self.column])]))

    def _line(self, method: str, case: Case, rows: Table) -> style.Line:
        if self.by_sampling:
            return with_sampling(self.lines, method, case.sampling)
        line = dict(self.lines[method])
        if self.column == "gap" and len(self.methods(rows)) == 1:
            line["linestyle"] = "-"
        return line

    def against_labels(self, axis: "Axes", curves: Curves, *, per_l_K: bool) -> None:
        for case, rows in curves:
            unit = l_K_of(case) if per_l_K else 1
            for method in self.methods(rows):
                own, line = where(rows, method=method), self._line(method, case, rows)
                if self.shaded and self.shades:
                    value = getattr(case, self.shaded)
                    if value == CORRECT.get(self.shaded):
                        label = f"{line['label']}, correct model"
                        line |= {"color": style.ink(), "zorder": 3, "label": label}
                    else:
                        shade = self.shades(value)
                        line |= {"color": shade, "linewidth": style.thin(), "label": None}
                style.band(axis, own["l"] / unit, *with_interval(own, self.column), **line)
        if self.shaded and all(vars(c)[self.shaded] != CORRECT.get(self.shaded) for c, _ in curves):
            for method in self.methods(rows):
                legend_entry(axis, self._line(method, case, rows))
        if self.column == "error" and self.shaded not in ("delta", "K"):
            axis.axhline(rows["bayes_error"][0], **style.BAYES_ERROR)

    def _sweeps(self, curves: Curves, key: str) -> Iterator[tuple[Case, Table]]:
        """For each sampling, one of its cases, and all their rows in the order of the setting."""
        for sampling in dict.fromkeys(case.sampling for case, _ in curves):
            own = [(case, rows) for case, rows in curves if case.sampling == sampling]
            own.sort(key=lambda curve: getattr(curve[0], key))
            table = {name: np.concatenate([rows[name] for _, rows in own]) for name in own[0][1]}
            x = [np.full(len(rows["l"]), getattr(case, key), float) for case, rows in own]
            yield own[0][0], table | {"x": np.concatenate(x)}

    def against_setting(self, axis: "Axes", curves: Curves, key: str) -> None:
        """A curve for each rule and l."""
        for case, table in self._sweeps(curves, key):
            for method in self.methods(table):
                line, of_rule = self._line(method, case, table), where(table, method=method)
                if self.shades:
                    legend_entry(axis, line)
                for l in np.unique(of_rule["l"]):
                    own = where(of_rule, l=l)
                    if self.shades:
                        line |= {"color": self.shades(l), "label": None}
                    finite = own["x"] < inf
                    y, low, high = (a[finite] for a in with_interval(own, self.column))
                    style.band(axis, own["x"][finite], y, low, high, **line)
                    if not finite.all():
                        _mark_limit(axis, own["x"], own[self.column], line["color"])
        if (table["x"] == inf).any():
            axis.plot([], [], **style.GUIDE, label="$u = \\infty$")
            axis.plot([], [], **_diamond("none"), label="within 10% of it")
        if self.column == "error" and key != "u":
            x, first = np.unique(table["x"], return_index=True)
            axis.plot(x, table["bayes_error"][first], **style.BAYES_ERROR)


def _diamond(colour: Any) -> style.Line:
    outline = {"linestyle": "", "marker": "D", "markersize": 6, "markeredgecolor": style.ink()}
    return outline | {"color": colour}


def _mark_limit(axis: "Axes", u: Array, values: Array, colour: Any) -> None:
    """The last value is that for infinite u."""
    if len(u) > 1 and values[-1] > 0:
        axis.axhline(values[-1], **style.GUIDE | {"color": colour})
        enough = np.flatnonzero(values > ENOUGH * values[-1]).max(initial=-1) + 1
        if enough < len(u) - 1:
            axis.plot(u[enough], values[enough], **_diamond(colour))


def mark_l_K(axes: list["Axes"], groups: list[Curves], *, per_l_K: bool) -> None:
    """Its value stands in the legend, or in each panel if they differ. It is for random labels."""
    marked = {
        axis: l_K
        for axis, own in zip(axes, groups, strict=False)
        if any(case.sampling == "random" for case, _ in own)
        and np.ptp(own[0][1]["l"]) > 0
        and (l_K := l_K_of(own[0][0])) <= max(rows["l"].max() for _, rows in own)
    }
    is_shared = len({l_K_label(l_K_of(own[0][0])) for own in groups[: len(axes)]}) == 1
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
