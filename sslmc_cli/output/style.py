"""One look for every figure. Curves differ in lightness and dash as well as in hue."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from math import ceil
from string import ascii_lowercase
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sslmc_cli.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS: dict[str, dict[str, Any]] = {  # without these, the same figure has other bytes each time
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    "svg": {"Date": None, "Creator": None},
}
RC: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.use_mathtext": True,
    "grid.color": "0.92",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.4,
    "savefig.dpi": 150,
    "svg.hashsalt": "sslmc",
    "pdf.fonttype": 42,
}
ORANGE, BLUE, GREEN, GREY = "#E69F00", "#0072B2", "#009E73", "0.4"  # Okabe and Ito's palette
COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", "#D55E00")
Line = dict[str, Any]  # keywords for matplotlib
GUIDE: Line = {"color": GREY, "linewidth": 0.9, "linestyle": ":"}
BAYES_ERROR: Line = GUIDE | {"linestyle": "--", "label": "$e_B$"}
MAX_PANELS = 24


@contextmanager
def styled() -> Iterator[None]:
    from matplotlib.style import context

    with context(["default", RC]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Data has no positive values")
        yield


def panels(count: int) -> tuple["Figure", list["Axes"]]:
    from matplotlib.figure import Figure

    columns = 2 if count == 4 else min(count, 3 if count <= 9 else 4)
    rows = ceil(count / columns)
    width, height = (5.8, 3.9) if count == 1 else (4.5, 3.5) if columns == 2 else (3.4, 3.0)
    figure = Figure((width * columns, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def set_titles(axes: Sequence["Axes"], titles: Sequence[str]) -> None:
    """Titles can be users' text, so they are never read as mathematics."""
    for letter, axis, title in zip(ascii_lowercase, axes, titles, strict=False):
        text = f"({letter}) {title}" if len(axes) > 1 else title
        axis.set_title(fill(text, 46, max_lines=3, placeholder=" …"), parse_math=False)


def set_figure_title(figure: "Figure", title: str) -> None:
    lines = [fill(line, int(12 * figure.get_figwidth())) for line in title.splitlines()]
    figure.suptitle("\n".join([*lines, figure.get_suptitle()]).strip(), parse_math=False)


def band(axis: "Axes", x: Array, y: Array, stderr: Array, **line: Any) -> None:
    """A curve with its pointwise 95% interval. A few points get markers."""
    (curve,) = axis.plot(x, y, **{"marker": "o" if len(x) <= 12 else "", "markersize": 2.8, **line})
    low, high = y - 1.96 * stderr, y + 1.96 * stderr
    axis.fill_between(x, low, high, color=curve.get_color(), alpha=0.22, linewidth=0)


def legend_entry(axis: "Axes", line: Line) -> None:
    """For curves that are drawn in many shades."""
    axis.plot([], [], color="black", linestyle=line["linestyle"], label=line["label"])


def log_x(axis: "Axes") -> None:
    """A count of 0 keeps its place, on a short linear stretch."""
    if axis.dataLim.x0 > 0:
        axis.set_xscale("log")
    else:
        axis.set_xscale("symlog", linthresh=min(axis.dataLim.minposx, 1e300), linscale=0.5)
        axis.set_xlim(left=-0.2 * min(axis.dataLim.minposx, 1e300))


def log_y(axis: "Axes") -> None:
    """A curve breaks off at 0, and a band runs down to the axis."""
    for line in axis.lines:
        if line.get_transform() == axis.transData:
            y = np.asarray(line.get_ydata(), dtype=float)
            line.set_ydata(np.where(y > 0, y, np.nan))
    axis.set_yscale("log", nonpositive="clip")


def whole_ticks(axis: "Axes") -> None:
    from matplotlib.ticker import MaxNLocator

    if axis.get_xscale() == "linear":
        axis.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))


def legend_below(figure: "Figure", axes: Sequence["Axes"]) -> None:
    entries: dict[str, Any] = {}
    for axis in axes:
        handles, labels = axis.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries:
        columns = min(len(entries), int(figure.get_figwidth() / 1.7))
        figure.legend([*entries.values()], [*entries], loc="outside lower center", ncols=columns)


class Shades:
    """Colours for the values of a setting, from dark to light, with their colour bar.

    The values are evenly spaced in colour, however they are spaced in number.
    """

    def __init__(self, values: ArrayLike) -> None:
        from matplotlib import colormaps

        self.values = np.unique(values)
        self.colours = colormaps["viridis"](np.linspace(0, 0.88, len(self.values)))

    def __call__(self, value: float) -> Any:
        return self.colours[np.searchsorted(self.values, value)]

    def bar(self, axes: Sequence["Axes"], label: str) -> None:
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import ListedColormap, Normalize

        count = len(self.values)
        scale = ScalarMappable(Normalize(-0.5, count - 0.5), ListedColormap(self.colours))
        bar = axes[0].figure.colorbar(scale, ax=list(axes), label=label, aspect=28, pad=0.02)
        ticks = list(range(0, count, ceil(count / 11)))
        bar.set_ticks(ticks, labels=[f"{value:g}" for value in self.values[ticks]])


def render(figure: "Figure", formats: Sequence[str]) -> dict[str, bytes]:
    files = {}
    with styled():
        # Laid out once, so that a file does not depend on the formats saved before it.
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        for suffix in formats:
            figure.savefig(data := BytesIO(), format=suffix, metadata=FORMATS[suffix])
            files[suffix] = data.getvalue()
    return files
