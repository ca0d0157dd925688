"""The scales and ticks of axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from sslmc_cli.figures import style

ROOM_BELOW = 5  # how far under the lowest estimate a log axis follows an interval


def note(axis: Axes, text: str) -> None:
    figure: Any = axis.figure
    figure.notes.append(text)


def log_x(axis: Axes) -> None:
    """0 keeps its place, on a short linear stretch, and so do negative values."""
    least, nearest = axis.dataLim.x0, axis.dataLim.minposx
    if least > 0:
        axis.set_xscale("log")
        return
    if least < 0:
        nearest = 10 ** np.floor(np.log10(-least))
    nearest = nearest if np.isfinite(nearest) else 1
    axis.set_xscale("symlog", linthresh=nearest, linscale=0.5)
    if least == 0:
        axis.set_xlim(left=-0.2 * nearest)


def _tops(axis: Axes) -> list[float]:
    """The upper ends of all bands and bars."""
    tops: list[float] = []
    for path in (path for own in axis.collections for path in own.get_paths()):
        corners = np.asarray(path.vertices)
        tops += dict(corners[np.argsort(corners[:, 1])].tolist()).values()  # the last for each x
    return tops


def log_y(axis: Axes) -> None:
    """A curve breaks off at 0. An interval runs down to the axis, and does not stretch it."""
    heights = [np.array(_tops(axis))]
    for line in axis.lines:
        if line.get_transform() == axis.transData:
            y = np.asarray(line.get_ydata(), dtype=float)
            line.set_ydata(np.where(y > 0, y, np.nan))
            if line.get_marker() != style.CAP:
                heights.append(y)
                if (y < 0).any():
                    note(axis, "the log scale leaves out values below 0; set yscale: linear")
    axis.set_yscale("log", nonpositive="clip")
    shown = np.concatenate(heights)
    if not (shown := shown[shown > 0]).size:
        note(axis, "a panel has no value above 0 for its log scale; set yscale: linear")
    elif axis.get_autoscaley_on() and axis.dataLim.y0 < (floor := shown.min() / ROOM_BELOW):
        top = max(shown.max(), axis.dataLim.y1)
        axis.set_ylim(floor, top * (top / floor) ** 0.05)


def from_zero(axis: Axes) -> None:
    """Start a linear y axis at 0, unless much lies below it."""
    low, high = axis.dataLim.intervaly
    if axis.get_yscale() == "linear" and -0.1 * high <= low < np.inf:  # infinite if it is empty
        axis.set_ylim(bottom=min(low, -0.02 * high) or -0.02)


def whole_ticks(axis: Axes) -> None:
    if axis.get_xscale() == "linear":
        digits = len(f"{max(axis.get_xlim()):.0f}")
        room = 72 * axis.bbox.width / axis.figure.dpi / (0.65 * style.rc("font.size"))  # in digits
        bins = int(np.clip(room / (digits + 2), 2, 7))
        ticks = MaxNLocator(bins, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        axis.xaxis.set_major_locator(ticks)


def counts_on_y(axis: Axes) -> None:
    """Whole numbers as people write them: 20, and not 2 × 10¹."""
    low, high = axis.get_ylim()
    if axis.get_yscale() == "linear":
        axis.yaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    elif 5 * low < high < 1000 * low and low > 0.5:
        axis.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.yaxis.set_major_formatter("{x:,.0f}")
        axis.yaxis.set_minor_formatter(NullFormatter())


def same_heights(axes: Sequence[Axes]) -> None:
    lows, highs = zip(*(axis.get_ylim() for axis in axes), strict=True)
    for axis in axes:
        axis.set_ylim(min(lows), max(highs))
