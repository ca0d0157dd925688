"""The scales and ticks of axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, Locator, LogLocator, MaxNLocator, NullFormatter

from sslmc_cli.figures import style

ROOM_BELOW = 5  # a log axis follows an interval down to the lowest estimate divided by this
LEAST_PLAIN_TICK = 1e-4  # a smaller number is easier to read as a power of ten
ROUND_TICKS = (1, 2, 5)  # the ticks in each decade of a short log axis

Limits = tuple[float, float]


def note(axis: Axes, text: str) -> None:
    """Add a note for the user to the figure that holds this panel."""
    figure: Any = axis.figure
    figure.notes.append(text)


def _room_for_ticks(axis: Axes) -> float:
    """Estimate how many labelled ticks fit along a panel's x axis."""
    digits = len(f"{max(axis.get_xlim()):.0f}")
    width_in_points = 72 * axis.bbox.width / axis.figure.dpi
    digit_width = 0.65 * style.rc("font.size")
    return width_in_points / digit_width / (digits + 2)


def _write_plainly(axis: Axis, ticks: Locator) -> None:
    """Set an axis's ticks, and write them as plain numbers: 20, and not 2 × 10¹."""
    axis.set_major_locator(ticks)
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_formatter(NullFormatter())


def _short_log_x(axis: Axes) -> None:
    """Put a few plain ticks on a short log x axis, where matplotlib's labels would overlap."""
    low, high = axis.get_xlim()
    ticks = [
        tick for tick in LogLocator(subs=ROUND_TICKS).tick_values(low, high) if low <= tick <= high
    ]
    if not 1 < len(ticks) <= _room_for_ticks(axis):
        ticks = [*np.unique(axis.dataLim.intervalx if axis.get_autoscalex_on() else (low, high))]
    _write_plainly(axis.xaxis, FixedLocator(ticks))


def log_x(axis: Axes) -> None:
    """Make the x axis logarithmic. Zero and negative values lie on a short linear stretch."""
    least, linear_range = axis.dataLim.x0, axis.dataLim.minposx
    if least > 0:
        axis.set_xscale("log")
        if axis.dataLim.x1 < 100 * least:
            _short_log_x(axis)
        return
    if least < 0:
        linear_range = 10 ** np.floor(np.log10(-least))
    linear_range = linear_range if np.isfinite(linear_range) else 1
    axis.set_xscale("symlog", linthresh=linear_range, linscale=0.5)
    if least == 0:
        axis.set_xlim(left=-0.2 * linear_range)


def set_limits(axis: Axes, xlim: Limits | None, ylim: Limits | None) -> None:
    """Set a panel's limits, where they are given. A y axis that runs downwards still does."""
    for key, limits, (least, most) in (
        ("xlim", xlim, axis.dataLim.intervalx),
        ("ylim", ylim, axis.dataLim.intervaly),
    ):
        if limits and least <= most and (most < limits[0] or limits[1] < least):
            note(axis, f"{key} leaves a panel empty: its values run from {least:.3g} to {most:.3g}")
    if xlim:
        axis.set_xlim(xlim)
        if axis.get_xscale() == "log":
            axis.set_xscale("log")  # resets the ticks, which were chosen for other limits
            if xlim[1] < 100 * xlim[0]:
                _short_log_x(axis)
    if ylim:
        axis.set_ylim(ylim[::-1] if axis.yaxis_inverted() else ylim)


def _interval_tops(axis: Axes) -> list[float]:
    """List the upper ends of all bands and error bars in a panel."""
    tops: list[float] = []
    for path in (path for collection in axis.collections for path in collection.get_paths()):
        corners = np.asarray(path.vertices)
        from_lowest = corners[np.argsort(corners[:, 1])]
        highest_by_x = dict(from_lowest.tolist())
        tops += highest_by_x.values()
    return tops


def log_y(axis: Axes) -> None:
    """Make the y axis logarithmic.

    A curve breaks off where it is 0 or less. An interval that reaches 0 runs down to the panel's
    edge, and does not stretch the axis.
    """
    heights = [np.array(_interval_tops(axis))]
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
    elif axis.get_autoscaley_on() and axis.dataLim.y0 < (bottom := shown.min() / ROOM_BELOW):
        top = max(shown.max(), axis.dataLim.y1)
        axis.set_ylim(bottom, top * (top / bottom) ** 0.05)


def tidy_short_log_y(axis: Axes) -> None:
    """Write plain ticks on a log y axis so short that matplotlib would write 4 × 10⁻² and so on."""
    low, high = sorted(axis.get_ylim())
    if axis.get_yscale() == "log" and low >= LEAST_PLAIN_TICK and high < 50 * low:
        _write_plainly(axis.yaxis, LogLocator(subs=ROUND_TICKS if high > 5 * low else "all"))


def from_zero(axis: Axes) -> None:
    """Start a linear y axis at 0, unless much lies below it."""
    low, high = axis.dataLim.intervaly
    if axis.get_yscale() == "linear" and -0.1 * high <= low < np.inf:  # infinite if it is empty
        axis.set_ylim(bottom=min(low, -0.02 * high) or -0.02)


def whole_ticks(axis: Axes) -> None:
    """Put the ticks of a linear x axis at whole numbers."""
    if axis.get_xscale() == "linear":
        bins = int(np.clip(_room_for_ticks(axis), 2, 7))
        ticks = MaxNLocator(bins, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        axis.xaxis.set_major_locator(ticks)


def plain_log_y(axis: Axes) -> None:
    """Write the ticks of a log y axis as plain numbers, if it spans under three decades."""
    low, high = axis.get_ylim()
    if axis.get_yscale() == "log" and high < 1000 * low:
        _write_plainly(axis.yaxis, LogLocator(subs=ROUND_TICKS))


def counts_on_y(axis: Axes) -> None:
    """Give the y axis ticks that suit counts: whole numbers, written plainly."""
    if axis.get_yscale() == "linear":
        axis.yaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    plain_log_y(axis)


def same_heights(axes: Sequence[Axes]) -> None:
    """Give all these panels the same y limits, wide enough for each that is not empty."""
    filled = [axis for axis in axes if np.isfinite(axis.dataLim.y1)] or axes
    lows, highs = zip(*(axis.get_ylim() for axis in filled), strict=True)
    for axis in axes:
        axis.set_ylim(min(lows), max(highs))
