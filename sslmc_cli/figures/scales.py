"""The scales and ticks of axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, Locator, LogLocator, MaxNLocator, NullFormatter

from sslmc_cli.figures import style

ROOM_BELOW = 5  # how far under the lowest estimate a log axis follows an interval
ROUND = (1, 2, 5)  # the ticks in each decade of a short log axis


def note(axis: Axes, text: str) -> None:
    figure: Any = axis.figure
    figure.notes.append(text)


def _room_for_ticks(axis: Axes) -> float:
    """About how many steps from tick to tick fit along x."""
    digits = len(f"{max(axis.get_xlim()):.0f}")
    points = 72 * axis.bbox.width / axis.figure.dpi
    return points / (0.65 * style.rc("font.size")) / (digits + 2)


def _write_plainly(axis: Axis, ticks: Locator) -> None:
    """As people write numbers: 20, and not 2 × 10¹."""
    axis.set_major_locator(ticks)
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_formatter(NullFormatter())


def _short_log_x(axis: Axes) -> None:
    """With one power of ten in view, matplotlib labels the minor ticks, each over the next."""
    low, high = axis.get_xlim()
    ticks = [at for at in LogLocator(subs=ROUND).tick_values(low, high) if low <= at <= high]
    if not 1 < len(ticks) <= _room_for_ticks(axis):
        ticks = [*np.unique(axis.dataLim.intervalx)]
    _write_plainly(axis.xaxis, FixedLocator(ticks))


def log_x(axis: Axes) -> None:
    """0 keeps its place, on a short linear stretch, and so do negative values."""
    least, nearest = axis.dataLim.x0, axis.dataLim.minposx
    if least > 0:
        axis.set_xscale("log")
        if axis.dataLim.x1 < 100 * least:
            _short_log_x(axis)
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
        bins = int(np.clip(_room_for_ticks(axis), 2, 7))
        ticks = MaxNLocator(bins, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        axis.xaxis.set_major_locator(ticks)


def plain_log_y(axis: Axes) -> None:
    low, high = axis.get_ylim()
    if axis.get_yscale() == "log" and high < 1000 * low:
        _write_plainly(axis.yaxis, LogLocator(subs=ROUND))


def counts_on_y(axis: Axes) -> None:
    if axis.get_yscale() == "linear":
        axis.yaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    plain_log_y(axis)


def same_heights(axes: Sequence[Axes]) -> None:
    lows, highs = zip(*(axis.get_ylim() for axis in axes), strict=True)
    for axis in axes:
        axis.set_ylim(min(lows), max(highs))
