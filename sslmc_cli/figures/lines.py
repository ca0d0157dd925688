"""Draw curves with their intervals, and give each a colour, dash and marker that set it apart."""

from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba
from numpy.typing import ArrayLike

from sslmc_cli.arrays import Array
from sslmc_cli.choosers import CHOOSERS
from sslmc_cli.comparison.medians import mixture_counts
from sslmc_cli.config.curves import Curves
from sslmc_cli.figures import style
from sslmc_cli.figures.bands import FEW_POINTS, Band
from sslmc_cli.figures.cases import joined
from sslmc_cli.figures.settings import LABELS, FigureSettings
from sslmc_cli.figures.style import Line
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
FAINTEST_SHADE = 0.88  # the rest of a colour map is too faint to see
MOST_BAR_TICKS = 11
Z_95 = 1.96  # half the width of a 95% interval, in standard errors


def _cycle_positions(names: list[str], usual: list[str], length: int) -> dict[str, int]:
    """Give each name a position in a style cycle of this length.

    A name in `usual` keeps its position there, so that a built-in method looks the same in every
    figure. If the cycle is too short for that, the names are numbered in turn.
    """
    kept = {name: position for position, name in enumerate(usual) if name in names}
    others = [name for name in names if name not in kept]
    free = sorted(
        set(range(length)) - set(kept.values()), key=lambda position: position < len(usual)
    )
    if len(others) <= len(free) and max(kept.values(), default=0) < length:
        return kept | dict(zip(others, free, strict=False))
    return {name: position for position, name in enumerate([*kept, *others])}


def strokes(names: Iterable[str], usual: Iterable[str]) -> dict[str, Line]:
    """Give each name a line: its entry in the style's cycle, with a dash if that has none.

    The names in `usual` get the same entry in every figure.
    """
    cycle, lines = style.cycle(), {}
    for name, position in _cycle_positions([*dict.fromkeys(names)], [*usual], len(cycle)).items():
        lap, entry = divmod(position, len(cycle))
        lines[name] = DASHES[position % len(DASHES)] | cycle[entry]
        if lap:  # the cycle has run out
            lines[name].setdefault("marker", MARKERS[lap % len(MARKERS)])
    return lines


def rule_lines(curves: Curves, settings: FigureSettings) -> dict[str, Line]:
    """Map the name of each method in these cases to its line, with its label for the legend."""
    titles = {rule.name: settings.label(rule.title) for case, _ in curves for rule in case.methods}
    return {
        name: line | {"label": titles[name]}
        for name, line in strokes(titles, RULES | CLASSIFIERS).items()
    }


def sampling_lines(curves: Curves, settings: FigureSettings) -> dict[str, Line]:
    """Map each value of `sampling` in these cases to its line, with its label for the legend."""
    lines = strokes((str(case.sampling) for case, _ in curves), CHOOSERS)
    for name, line in lines.items():
        line["label"] = name.replace("_", " ") if name in CHOOSERS else settings.label(name)
    return lines


class Shades:
    """Colours for the values of a setting, from strong to faint, with their colour bar.

    The values are evenly spaced in colour, however they are spaced in number.
    """

    def __init__(self, key: str, values: ArrayLike) -> None:
        colour_map = colormaps[style.rc("image.cmap")]
        background = np.array(to_rgba(style.rc("axes.facecolor")))
        if np.abs(colour_map(0.0) - background).sum() < np.abs(colour_map(1.0) - background).sum():
            colour_map = colour_map.reversed()
        self.key, self.values = key, np.unique(values)
        self.colours = colour_map(np.linspace(0, FAINTEST_SHADE, len(self.values)))

    def __call__(self, value: float) -> Any:
        """Return the shade of a value, or the text's colour if the value has none."""
        indices = np.flatnonzero(self.values == value)
        return self.colours[indices[0]] if indices.size else style.ink()

    def bar(self, axes: Sequence[Axes]) -> None:
        """Add the colour bar beside these panels."""
        count, label = len(self.values), LABELS[self.key]
        scale = ScalarMappable(Normalize(-0.5, count - 0.5), ListedColormap(self.colours))
        bar = axes[0].figure.colorbar(scale, ax=list(axes), label=label, aspect=28, pad=0.02)
        ticks = list(range(count - 1, -1, -ceil(count / MOST_BAR_TICKS)))
        bar.set_ticks(ticks, labels=[f"{value:g}" for value in self.values[ticks]])


class LineStyles:
    """The lines of a figure's curves: one for each rule, sampling and shade."""

    def __init__(
        self, curves: Curves, settings: FigureSettings, shades: Shades | None, *, by_sampling: bool
    ) -> None:
        self.rules, self.shades = rule_lines(curves, settings), shades
        self.bands, self.plots = getattr(settings, "bands", "interval"), settings.plots
        self.samplings = sampling_lines(curves, settings) if by_sampling else {}

    def _line(self, method: str, sampling: str) -> Line:
        """Return the line for a method under a sampling.

        Whichever are more numerous, methods or samplings, get the colours. The others get the
        dashes.
        """
        if not self.samplings:
            return self.rules[method]
        rule_line, sampling_line = self.rules[method], self.samplings[sampling]
        label = {"label": f"{rule_line['label']}, {sampling_line['label'].lstrip()}"}
        if len(self.rules) == 1:
            return sampling_line | label
        coloured_line, index = rule_line, list(self.samplings).index(sampling)
        if len(self.samplings) > len(self.rules):
            coloured_line, index = sampling_line, list(self.rules).index(method)
        # A marker helps where a dash cannot: on a single point, or if the style has dashes too.
        pattern = {"marker": MARKERS[index % len(MARKERS)]}
        if not style.has_dashes():
            pattern |= DASHES[index % len(DASHES)]
        return coloured_line | pattern | label

    def curves(self, panel: Curves, x: str) -> Iterator[tuple[Table, Line]]:
        """Split a panel's rows into curves. Yield each curve's rows, sorted by x, and its line."""
        shaded_keys = [self.shades.key] if self.shades else []
        table = joined(panel, x, "sampling", *shaded_keys)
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
        """Return the line to draw for a curve, and see that the legend names it.

        A shaded curve loses its label, and the legend gets an entry in the text's colour instead.
        """
        if not self.shades:
            return line
        axis.plot([], [], **line | {"color": style.ink()})
        return line | {"label": None}


def with_interval(rows: Table, column: str, bands: str = "interval") -> tuple[Array, Array, Array]:
    """Return a column's values, and the lower and upper ends of their band.

    bands is "interval" (the stored 95% interval, or else ± 1.96 standard errors), "stderr" (± 2
    standard errors) or "none" (the ends are NaN).
    """
    values = rows[column]
    stderr = rows.get(f"{column}_stderr", rows.get("stderr", np.nan))
    if bands != "interval":
        margin = 2 * stderr if bands == "stderr" else np.nan
        return values, values - margin, values + margin
    margin = Z_95 * stderr
    low, high = values - margin, values + margin
    if column == "error" and "excess_low" in rows:
        low, high = (rows["bayes_error"] + rows[end] for end in ("excess_low", "excess_high"))
    if f"{column}_low" in rows:  # empty for the cases that store none
        is_stored = ~np.isnan(rows[f"{column}_low"])
        low = np.where(is_stored, rows[f"{column}_low"], low)
        high = np.where(is_stored, rows[f"{column}_high"], high)
    if column in ("mismatch", "exceeds"):
        return values, np.maximum(low, 0), np.minimum(high, 1)
    return values, low, high


def explain_medians(axis: Axes, curves: Curves) -> str:
    """Add the legend's entry for medians over mixtures, if any. Return the name of the bands."""
    counts = sorted(mixture_counts(curves))
    if max(counts, default=1) == 1:
        return "95% interval"
    figure: Any = axis.figure
    figure.avoids_bars = True  # they would be read as the median's uncertainty
    several = " or ".join(f"{count:,}" for count in counts if count > 1)
    axis.plot([], [], color=style.GREY, label=f"median of {several} mixtures")
    return "middle 80% of the mixtures" + (", or one model's 95% interval" if 1 in counts else "")


def explain_bands(axis: Axes, bands: str, curves: Curves | None = None) -> None:
    """Add the legend's entries that say what these curves and the bands around them are."""
    interval = explain_medians(axis, curves or [])
    if label := {"interval": interval, "stderr": "± 2 standard errors"}.get(bands):
        axis.fill_between([], [], color=style.GREY, alpha=0.2, linewidth=0, label=label)


def error_bars(axis: Axes, x: Array, y: Array, low: Array, high: Array, **line: Any) -> Any:
    """Draw a vertical bar from low to high at each point (x, y)."""
    lengths = np.maximum([y - low, high - y], 0)  # a rounded table can leave y just outside
    return axis.errorbar(x, y, lengths, **{"fmt": "none", "elinewidth": style.thin(), **line})


def band(axis: Axes, x: Array, y: Array, low: Array, high: Array, **line: Any) -> None:
    """Draw a curve, and shade the band from low to high around it.

    A short curve gets markers. A point without neighbours gets an error bar. The band may get
    another form when the figure is finished: see `bands.make_legible`.
    """
    is_finite = np.pad(np.isfinite(y), 1)
    is_isolated = is_finite[1:-1] & ~is_finite[:-2] & ~is_finite[2:]
    marks: Line = {"marker": "o"}
    if len(x) > FEW_POINTS and not is_isolated.any():
        marks = {"markevery": ceil(len(x) / FEW_POINTS)}  # in case the line has a marker
    (curve,) = axis.plot(x, y, **marks | line)
    colour, shade, lone_bars = curve.get_color(), None, None
    if len(x) > 1:
        shade = axis.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    if is_isolated.any():
        lone_bars = error_bars(
            axis,
            x[is_isolated],
            y[is_isolated],
            low[is_isolated],
            high[is_isolated],
            color=colour,
            capsize=3,
        )
    figure: Any = axis.figure
    figure.bands.append(Band(curve, low, high, shade, lone_bars))
