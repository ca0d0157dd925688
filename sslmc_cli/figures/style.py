"""One look for every figure. Curves differ in lightness and dash as well as in hue."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sslmc_cli.models.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from sslmc_cli.figures.picture import Picture

Line = dict[str, Any]  # keywords for matplotlib
Sheet = Mapping[str, Any]  # a matplotlib style: some rcParams

FORMATS: dict[str, dict[str, Any]] = {  # without these, the same figure has other bytes each time
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    "svg": {"Date": None, "Creator": None},
}
# Okabe and Ito's palette, and two of Paul Tol's colours.
ORANGE, BLUE, GREEN = "#E69F00", "#0072B2", "#009E73"
PINK, RED, SKY = "#CC79A7", "#D55E00", "#56B4E9"
CYCLE = ("#000000", ORANGE, BLUE, GREEN, PINK, "#882255", SKY, RED, "#999933")
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED)  # of classes
GREY = "0.45"
FONT_SIZE = 9  # the other sizes are relative, so that a style's font.size moves them all
RC: Sheet = {
    "font.size": FONT_SIZE,
    "axes.titlesize": "medium",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={list(CYCLE)})",
    "grid.color": "0.92",
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.4,
    "lines.markersize": 3,
    "figure.dpi": 150,  # as it is saved, so that the PNG reuses what the layout has measured
    "svg.hashsalt": "sslmc",
    "pdf.fonttype": 42,  # publishers refuse Type 3
}
# Our own labels and layout need these, whatever a style says.
FIXED: Sheet = {
    "text.parse_math": True,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}
GUIDE: Line = {"color": GREY, "linewidth": 0.9, "linestyle": ":"}
BAYES_ERROR: Line = GUIDE | {"linestyle": "--", "label": "$e_B$"}
MAX_PANELS = 24
FOOT = 0.35  # inches for the legend, which panels of the default size have to spare
CAP = "_"  # matplotlib's marker for the ends of an error bar


@contextmanager
def _without_font_warnings() -> Iterator[None]:
    """matplotlib repeats them for every text and format. The figure's notes say each thing once."""
    logs = [logging.getLogger(f"matplotlib.{name}") for name in ("font_manager", "mathtext")]
    levels = [log.level for log in logs]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Data has no positive values")
        try:
            for log in logs:
                log.setLevel(logging.ERROR)
            yield
        finally:
            for log, level in zip(logs, levels, strict=True):
                log.setLevel(level)


@contextmanager
def styled(sheet: Sheet | None = None) -> Iterator[None]:
    """Our style, under the sheet. The caller's own rcParams come back afterwards."""
    from matplotlib.style import context

    layers: list[Any] = ["default", RC, sheet or {}, FIXED]
    with context(layers), _without_font_warnings():
        yield


def rc(key: Any) -> Any:
    from matplotlib import rcParams

    return rcParams[key]


def stroke(place: int) -> Line:
    """That entry of the style's cycle: a colour, and whatever else the style varies."""
    cycle = list(rc("axes.prop_cycle"))
    return {"color": ink()} | cycle[place % len(cycle)]


def colour(ours: str) -> Any:
    """What stands in the place of one of our colours in the style's cycle."""
    return stroke(CYCLE.index(ours))["color"]


def ink() -> Any:
    return rc("text.color")


def thin() -> float:
    return 0.7 * rc("lines.linewidth")


def _grid(count: int, width: float | None) -> tuple[int, float, float]:
    """The number of columns, and a panel's width and height in inches."""
    columns = 2 if count == 4 else min(count, 3 if count <= 9 else 4)
    if width is None:
        return columns, *((5.8, 3.9) if count == 1 else (4.5, 3.5) if columns == 2 else (3.4, 3.0))
    # Text keeps its size, so a narrow figure gets fewer columns.
    scale = rc("font.size") / FONT_SIZE
    narrowest = (2.1 if count <= 6 else 1.6) * scale
    fitting = max(1, min(columns, int(width / narrowest)))
    columns = ceil(count / ceil(count / fitting))  # no more than its rows need
    shape = 0.75 if count == 1 else 0.55 if columns == 1 else 0.85
    return columns, width / columns, max(shape * width / columns, 1.7 * scale)


def panels(count: int, width: float | None = None) -> tuple["Picture", list["Axes"]]:
    from sslmc_cli.figures.picture import Picture

    columns, panel_width, panel_height = _grid(count, width)
    rows = ceil(count / columns)
    size = (panel_width * columns, panel_height * rows)
    figure = Picture((width, size[1] + FOOT) if width else size, layout="constrained")
    return figure, [figure.add_panel(rows, columns, place + 1) for place in range(count)]


def error_bars(axis: "Axes", x: Array, y: Array, low: Array, high: Array, **line: Any) -> None:
    reach = np.maximum([y - low, high - y], 0)  # a rounded table can leave y just outside
    axis.errorbar(x, y, reach, **{"fmt": "none", "elinewidth": thin(), **line})


def band(axis: "Axes", x: Array, y: Array, low: Array, high: Array, **line: Any) -> None:
    """A curve in its interval. A few points get markers, and one without neighbours gets a bar."""
    known = np.pad(np.isfinite(y), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]
    marker = "o" if len(x) <= 12 or alone.any() else ""
    (curve,) = axis.plot(x, y, **{"marker": marker, **line})
    shade = curve.get_color()
    if len(x) > 1:
        axis.fill_between(x, low, high, color=shade, alpha=0.2, linewidth=0)
    if alone.any():
        error_bars(axis, x[alone], y[alone], low[alone], high[alone], color=shade, capsize=3)


class Shades:
    """Colours for the values of a setting, from strong to faint, with their colour bar.

    The values are evenly spaced in colour, however they are spaced in number.
    """

    def __init__(self, values: ArrayLike) -> None:
        from matplotlib import colormaps
        from matplotlib.colors import to_rgba

        scale, paper = colormaps[rc("image.cmap")], np.array(to_rgba(rc("axes.facecolor")))
        if np.abs(scale(0.0) - paper).sum() < np.abs(scale(1.0) - paper).sum():
            scale = scale.reversed()
        self.values = np.unique(values)
        self.colours = scale(np.linspace(0, 0.88, len(self.values)))  # the end is too faint

    def __call__(self, value: float) -> Any:
        return self.colours[np.searchsorted(self.values, value)]

    def bar(self, axes: Sequence["Axes"], label: str) -> None:
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import ListedColormap, Normalize

        count = len(self.values)
        scale = ScalarMappable(Normalize(-0.5, count - 0.5), ListedColormap(self.colours))
        bar = axes[0].figure.colorbar(scale, ax=list(axes), label=label, aspect=28, pad=0.02)
        ticks = list(range(count - 1, -1, -ceil(count / 11)))
        bar.set_ticks(ticks, labels=[f"{value:g}" for value in self.values[ticks]])


@contextmanager
def _quick_font_embedding() -> Iterator[None]:
    """A PDF places each glyph itself, and never reads a font's tables for typesetting.

    Cutting those down to the glyphs in use takes a third of a figure's time, so they are dropped.
    matplotlib has no option for that; if fontTools moves its default, saving is merely slower.
    """
    from fontTools.subset import Options

    dropped = getattr(Options, "_drop_tables_default", [])
    Options._drop_tables_default = [*dropped, "GSUB", "GPOS", "GDEF", "MATH", "kern"]
    try:
        yield
    finally:
        Options._drop_tables_default = dropped


def render(figure: "Figure", formats: Sequence[str]) -> dict[str, bytes]:
    files, engine = {}, figure.get_layout_engine()
    with styled(getattr(figure, "sheet", None)), _quick_font_embedding():
        # Laid out once, so that a file does not depend on the formats saved before it. With an
        # engine, even the one called "none", savefig would also draw each file twice.
        if engine:
            engine.execute(figure)
        figure.set_layout_engine(None)
        try:
            for suffix in formats:
                figure.savefig(data := BytesIO(), format=suffix, metadata=FORMATS[suffix])
                files[suffix] = data.getvalue()
        finally:
            figure.set_layout_engine(engine)
    return files
