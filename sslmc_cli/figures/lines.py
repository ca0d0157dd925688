"""Curves with their intervals, and how each is told from the others."""

from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba
from numpy.typing import ArrayLike

from sslmc_cli.choosers import CHOOSERS
from sslmc_cli.config.curves import Curves
from sslmc_cli.figures import style
from sslmc_cli.figures.cases import joined
from sslmc_cli.figures.settings import LABELS, FigureSettings
from sslmc_cli.figures.style import Line
from sslmc_cli.models.arrays import Array
from sslmc_cli.result_table import Table, select, where
from sslmc_cli.rules import CLASSIFIERS, RULES

# Each goes with the colour at the same place in the style's cycle.
DASHES: tuple[Line, ...] = (
    {"linestyle": "-"},
    {"linestyle": (0, (4, 1.5)), "zorder": 2.5},
    {"linestyle": (0, (5, 1.2, 1, 1.2))},
    {"linestyle": (0, (1.2, 1.2)), "zorder": 2.6},
    {"linestyle": (0, (8, 2))},
    {"linestyle": (0, (3, 1.2, 1, 1.2, 1, 1.2))},
    {"linestyle": (0, (2.5, 1.2))},
    {"linestyle": (0, (6, 1.2, 2.5, 1.2))},
    {"linestyle": (0, (1.2, 1.2))},
    {"linestyle": (0, (8, 2))},
    {"linestyle": (0, (5, 1.2, 1, 1.2))},
    {"linestyle": (0, (2.5, 1.2))},
    {"linestyle": (0, (1, 2.5))},
)
MARKERS = "osDPvX*"
FEW_POINTS = 12


def _places(names: list[str], usual: list[str], length: int) -> dict[str, int]:
    """In a cycle of this length. A usual name keeps its place, unless the cycle is too short."""
    kept = {name: place for place, name in enumerate(usual) if name in names}
    others = [name for name in names if name not in kept]
    free = sorted(set(range(length)) - set(kept.values()), key=lambda place: place < len(usual))
    if len(others) <= len(free) and max(kept.values(), default=0) < length:
        return kept | dict(zip(others, free, strict=False))
    return {name: place for place, name in enumerate([*kept, *others])}


def strokes(names: Iterable[str], usual: Iterable[str]) -> dict[str, Line]:
    """A line for each name: its entry in the style's cycle, with our dash if that has none."""
    cycle, lines = style.cycle(), {}
    for name, place in _places([*dict.fromkeys(names)], [*usual], len(cycle)).items():
        rounds, entry = divmod(place, len(cycle))
        lines[name] = DASHES[place % len(DASHES)] | cycle[entry]
        if rounds:  # the cycle has run out
            lines[name].setdefault("marker", MARKERS[rounds % len(MARKERS)])
    return lines


def rule_lines(curves: Curves, settings: FigureSettings) -> dict[str, Line]:
    titles = {rule.name: settings.label(rule.title) for case, _ in curves for rule in case.methods}
    return {
        name: line | {"label": titles[name]}
        for name, line in strokes(titles, RULES | CLASSIFIERS).items()
    }


def sampling_lines(curves: Curves, settings: FigureSettings) -> dict[str, Line]:
    lines = strokes((str(case.sampling) for case, _ in curves), CHOOSERS)
    for name, line in lines.items():
        line["label"] = name.replace("_", " ") if name in CHOOSERS else settings.label(name)
    return lines


class Shades:
    """Colours for the values of a setting, from strong to faint, with their colour bar.

    The values are evenly spaced in colour, however they are spaced in number.
    """

    def __init__(self, key: str, values: ArrayLike) -> None:
        scale = colormaps[style.rc("image.cmap")]
        paper = np.array(to_rgba(style.rc("axes.facecolor")))
        if np.abs(scale(0.0) - paper).sum() < np.abs(scale(1.0) - paper).sum():
            scale = scale.reversed()
        self.key, self.values = key, np.unique(values)
        self.colours = scale(np.linspace(0, 0.88, len(self.values)))  # the end is too faint

    def __call__(self, value: float) -> Any:
        """A value that has no shade is drawn in ink."""
        places = np.flatnonzero(self.values == value)
        return self.colours[places[0]] if places.size else style.ink()

    def bar(self, axes: Sequence[Axes]) -> None:
        count, label = len(self.values), LABELS[self.key]
        scale = ScalarMappable(Normalize(-0.5, count - 0.5), ListedColormap(self.colours))
        bar = axes[0].figure.colorbar(scale, ax=list(axes), label=label, aspect=28, pad=0.02)
        ticks = list(range(count - 1, -1, -ceil(count / 11)))
        bar.set_ticks(ticks, labels=[f"{value:g}" for value in self.values[ticks]])


class LineStyles:
    """Cuts a panel's rows into a curve for each rule, sampling and shade, and gives it its line."""

    def __init__(
        self, curves: Curves, settings: FigureSettings, shades: Shades | None, *, by_sampling: bool
    ) -> None:
        self.rules, self.shades = rule_lines(curves, settings), shades
        self.bands = getattr(settings, "bands", "interval")
        self.samplings = sampling_lines(curves, settings) if by_sampling else {}

    def _line(self, method: str, sampling: str) -> Line:
        """Of rules and samplings, the more numerous get the colours, and the others the dashes."""
        if not self.samplings:
            return self.rules[method]
        of_rule, of_sampling = self.rules[method], self.samplings[sampling]
        named = {"label": f"{of_rule['label']}, {of_sampling['label'].lstrip()}"}
        if len(self.rules) == 1:
            return of_sampling | named
        coloured, place = of_rule, list(self.samplings).index(sampling)
        if len(self.samplings) > len(self.rules):
            coloured, place = of_sampling, list(self.rules).index(method)
        # The marker serves where a dash cannot: on a single point, or if the style has dashes too.
        apart = {"marker": MARKERS[place % len(MARKERS)]}
        if not style.has_dashes():
            apart |= DASHES[place % len(DASHES)]
        return coloured | apart | named

    def curves(self, panel: Curves, x: str) -> Iterator[tuple[Table, Line]]:
        """Each in the order of x."""
        table = joined(panel, x, "sampling", *([self.shades.key] if self.shades else []))
        for sampling, method in dict.fromkeys(zip(table["sampling"], table["method"], strict=True)):
            line = self._line(method, sampling)
            rows = where(table, sampling=sampling, method=method)
            rows = select(rows, np.argsort(rows[x], kind="stable"))
            if not self.shades:
                yield rows, line
                continue
            for value in np.unique(rows[self.shades.key]):
                yield where(rows, **{self.shades.key: value}), line | {"color": self.shades(value)}

    def named(self, axis: Axes, line: Line) -> Line:
        """The line to draw. One in many shades is named by an entry in ink, in its place."""
        if not self.shades:
            return line
        axis.plot([], [], **line | {"color": style.ink()})
        return line | {"label": None}


def with_interval(rows: Table, column: str, bands: str = "interval") -> tuple[Array, Array, Array]:
    """The values, and their bands' ends. An interval is as stored, or at 1.96 standard errors."""
    values, stderr = rows[column], rows.get(f"{column}_stderr", rows.get("stderr", np.nan))
    if bands != "interval":
        margin = 2 * stderr if bands == "stderr" else np.nan
        return values, values - margin, values + margin
    margin = 1.96 * stderr
    low, high = values - margin, values + margin
    if column == "error" and "excess_low" in rows:
        low, high = (rows["bayes_error"] + rows[end] for end in ("excess_low", "excess_high"))
    if f"{column}_low" in rows:  # empty for the cases that store none
        is_stored = ~np.isnan(rows[f"{column}_low"])
        low = np.where(is_stored, rows[f"{column}_low"], low)
        high = np.where(is_stored, rows[f"{column}_high"], high)
    if column == "mismatch":
        return values, np.maximum(low, 0), np.minimum(high, 1)
    return values, low, high


def explain_bands(axis: Axes, bands: str) -> None:
    if label := {"interval": "95% interval", "stderr": "± 2 standard errors"}.get(bands):
        axis.fill_between([], [], color=style.GREY, alpha=0.2, linewidth=0, label=label)


def error_bars(axis: Axes, x: Array, y: Array, low: Array, high: Array, **line: Any) -> None:
    lengths = np.maximum([y - low, high - y], 0)  # a rounded table can leave y just outside
    axis.errorbar(x, y, lengths, **{"fmt": "none", "elinewidth": style.thin(), **line})


def band(axis: Axes, x: Array, y: Array, low: Array, high: Array, **line: Any) -> None:
    """A curve in its interval. A few points get markers, and one without neighbours gets a bar."""
    known = np.pad(np.isfinite(y), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]
    marks: Line = {"marker": "o"}
    if len(x) > FEW_POINTS and not alone.any():
        marks = {"markevery": ceil(len(x) / FEW_POINTS)}  # for a line with a marker of its own
    (curve,) = axis.plot(x, y, **marks | line)
    shade = curve.get_color()
    if len(x) > 1:
        axis.fill_between(x, low, high, color=shade, alpha=0.2, linewidth=0)
    if alone.any():
        error_bars(axis, x[alone], y[alone], low[alone], high[alone], color=shade, capsize=3)
