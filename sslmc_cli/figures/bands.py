"""Keep a figure's intervals legible, once its scales and limits are known.

Each interval starts as a shaded band. Bands that would hide curves or each other become outlines
or bars, with the same ends. The legend lists an interval only if one can be seen.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.figures import style

FEW_POINTS = 12  # a curve of up to this many points has a marker on each, and room for a bar
LEAST_VISIBLE = 1.0  # in points: how far a band must stand out from its line
# Bands muddy each other if this many of them lie on more than this share of a panel.
MUDDY_SHARES = {2: 0.06, 3: 0.015}
CROWD, CROWD_SHARE = 4, 0.003  # likewise, but even their outlines could not be told apart
GRID = 100  # overlaps are counted on this many cells each way
OUTLINED_ALPHA = 0.12  # of all outlined bands of a panel together
MOST_BARS = 18  # on all long curves of a panel together, but each gets two
WIDEST_STEP = 3.5  # in points, between bars that stand side by side
EDGE = 0.02  # of a panel's width: a bar nearer to its side is lost in the frame
MARGIN_PER_BAR = 0.011  # of the x range, so that the outer bars stay in the panel


@dataclass(frozen=True)
class Band:
    """A drawn curve, the ends of its intervals, and the artists that show them."""

    curve: Line2D
    low: Array
    high: Array
    shade: PolyCollection | None  # a single point has none
    lone_bars: Any = None  # the error bars of points without neighbours


def _size_in_points(axis: Axes) -> Array:
    return 72 * np.array(axis.bbox.size) / axis.figure.dpi


def _on_panel(axis: Axes, band: Band) -> Array:
    """Return a band's x, curve, low and high as shares of the panel's sides, as [4, point]."""
    x, y = np.asarray(band.curve.get_data(), dtype=float)
    axis.get_xlim()  # brings the automatic limits up to date
    to_panel = axis.transScale + axis.transLimits
    heights = [
        to_panel.transform(np.column_stack([x, end]))[:, 1] for end in (y, band.low, band.high)
    ]
    # Apart from the heights, since the transform spreads a missing height to its x.
    across = to_panel.transform(np.column_stack([x, np.ones_like(x)]))[:, 0]
    return np.array([across, *heights])


def _is_visible(axis: Axes, band: Band, places: Array) -> bool:
    """Tell whether a band stands out from its line anywhere in the panel."""
    width, height = _size_in_points(axis)
    x, y, low, high = places
    y = np.where(np.isnan(y), low, y).clip(0, 1)  # a log axis has no place for 0
    reach = height * np.maximum(high.clip(0, 1) - y, y - low.clip(0, 1))
    if band.shade:  # beside a steep line, a band is thinner than it is tall
        run, rise = width * np.gradient(x), height * np.gradient(y)
        reach = reach * np.cos(np.arctan2(np.nan_to_num(rise), np.abs(run)))
    is_wide = reach > band.curve.get_linewidth() / 2 + LEAST_VISIBLE
    neighbours = np.concatenate([x[:1], x, x[-1:]])  # a band may enter from a point outside
    return bool((is_wide & (neighbours[2:] >= 0) & (neighbours[:-2] <= 1)).any())


def _depths(all_places: Sequence[Array]) -> Array:
    """Count the bands that cover each cell of a grid over the panel."""
    centres = (np.arange(GRID) + 0.5) / GRID
    depths = np.zeros((GRID, GRID))
    for x, _, *ends in all_places:
        low, high = (np.interp(centres, x, end, left=np.nan, right=np.nan) for end in ends)
        depths += (low <= centres[:, None]) & (centres[:, None] <= high)
    return depths


def _are_short(bands: Sequence[Band]) -> bool:
    return all(len(band.low) <= FEW_POINTS for band in bands)


def _form(
    axis: Axes, bands: Sequence[Band], all_places: Sequence[Array], *, avoids_bars: bool
) -> str:
    """Choose "shades", "outlines" or "bars" for the visible bands of a panel.

    With avoids_bars, only a crowd of bands becomes bars.
    """
    if bands and not any(band.shade for band in bands):
        return "bars"
    depths = _depths(all_places)
    if np.mean(depths >= CROWD) > CROWD_SHARE:
        return "bars"
    if any(np.mean(depths >= depth) > share for depth, share in MUDDY_SHARES.items()):
        return "bars" if _are_short(bands) and not avoids_bars else "outlines"
    reaches_floor = any(((low <= 0) & (high > 0.1)).any() for _, _, low, high in all_places)
    return "outlines" if reaches_floor and axis.get_yscale() == "log" else "shades"


def _has_room_for_bars(bands: Sequence[Band], all_places: Sequence[Array]) -> bool:
    """Tell whether a panel's bars would be seen, since limits can touch or cut off their points."""
    if not _are_short(bands) or not any(band.shade for band in bands):
        return True
    x = np.hstack([places[0] for places in all_places])
    from_edge = np.minimum(x, 1 - x)
    return bool((from_edge > EDGE).any() and not (np.abs(from_edge) < EDGE).any())


def _outline(shade: PolyCollection, colour: Any, alpha: float) -> None:
    """Give a band a thin edge, and a fill that is faint enough to see through."""
    shade.set_alpha(None)
    shade.set(facecolor=to_rgba(colour, alpha), edgecolor=to_rgba(colour, 0.6), linewidth=0.5)


def _barred_points(places: Array, stretch_count: int) -> Indices:
    """Choose the points that get a bar: all of a short curve, or the widest of each stretch."""
    x, _, low, high = places
    points = np.flatnonzero(np.isfinite(high - low))
    if len(x) <= FEW_POINTS:
        return points
    points = points[(x[points] >= 0) & (x[points] <= 1)]
    stretches = [part for part in np.array_split(points, stretch_count) if part.size]
    return np.array([part[np.argmax((high - low)[part])] for part in stretches], dtype=int)


def _step(axis: Axes, all_places: Sequence[Array]) -> float:
    """Return the distance between neighbouring bars, in points, so that each group stays apart."""
    x = np.unique(np.hstack([places[0] for places in all_places]))
    x = x[(x >= 0) & (x <= 1)]
    room = min(0.6 * np.diff(x).min(initial=1), 2 * x.min(initial=1), 2 - 2 * x.max(initial=0))
    return min(WIDEST_STEP, room * _size_in_points(axis)[0] / len(all_places))


def _draw_bars(axis: Axes, bands: Sequence[Band]) -> None:
    """Replace a panel's bands by bars. Short curves move sideways, to keep their bars apart."""
    are_short = _are_short(bands)
    if are_short:
        axis.set_xmargin(max(style.rc("axes.xmargin"), min(MARGIN_PER_BAR * len(bands), 0.15)))
    all_places = [_on_panel(axis, band) for band in bands]
    step = _step(axis, all_places) if are_short else 0
    figure: Any = axis.figure
    for index, (band, places) in enumerate(zip(bands, all_places, strict=True)):
        if band.shade:
            band.shade.remove()
        if band.lone_bars:
            band.lone_bars.remove()
        shift = step * (index - (len(bands) - 1) / 2)
        shifted = offset_copy(axis.transData, figure, x=shift, units="points")
        band.curve.set_transform(shifted)
        x = np.asarray(band.curve.get_xdata())
        barred = _barred_points(places, max(2, MOST_BARS // len(bands)))
        if len(x) > FEW_POINTS:  # a marker shows which curve a bar belongs to
            marker = band.curve.get_marker()
            band.curve.set(marker="o" if marker in ("", "None") else marker, markevery=[*barred])
        ends = [[(x[i], band.low[i]), (x[i], band.high[i])] for i in barred]
        bars = LineCollection(ends, colors=band.curve.get_color(), linewidths=style.thin())
        bars.set_transform(shifted)
        axis.add_collection(bars, autolim=False)


def _add_bar_key(axis: Axes, label: object) -> None:
    """Add an entry to the legend whose symbol is a bar."""
    axis.scatter([], [], s=100, marker="|", color=style.GREY, linewidths=style.thin(), label=label)


def explain_bars(axes: Sequence[Axes], label: str = "95% interval") -> None:
    """Add the legend's entry for the error bars in these panels, if one outgrows its marker."""
    for axis in axes:
        axis.get_xlim()  # brings the automatic limits up to date
        for bars in (bars for bars in axis.collections if isinstance(bars, LineCollection)):
            for ends in filter(len, bars.get_segments()):
                places = (axis.transScale + axis.transLimits).transform(ends).clip(0, 1)
                length = np.ptp(places * _size_in_points(axis), axis=0).max()
                if length > style.rc("lines.markersize") + 2 * LEAST_VISIBLE:
                    _add_bar_key(axes[-1], label)
                    return


def _legend_keys(figure: Figure) -> list[tuple[Axes, PolyCollection]]:
    """List the bands that stand only in the legend, with their panels."""
    return [
        (axis, shade)
        for axis in figure.axes
        for shade in axis.collections
        if isinstance(shade, PolyCollection) and not str(shade.get_label()).startswith("_")
    ]


def make_legible(figure: Figure, bands: Sequence[Band], *, avoids_bars: bool = False) -> None:
    """Give the bands of a figure their final form, and make the legend's key match it."""
    panels, forms, has_room = [], set(), True
    for axis in figure.axes:
        in_panel = [band for band in bands if band.curve.axes is axis]
        if not in_panel:
            continue
        places = [_on_panel(axis, band) for band in in_panel]
        panels.append((axis, in_panel))
        has_room &= _has_room_for_bars(in_panel, places)
        visible = [i for i, band in enumerate(in_panel) if _is_visible(axis, band, places[i])]
        if visible:
            shown, shown_places = [in_panel[i] for i in visible], [places[i] for i in visible]
            forms.add(_form(axis, shown, shown_places, avoids_bars=avoids_bars))
    if "bars" in forms and not has_room:
        forms = {"outlines"}
    # One form serves all panels, so that one key explains it.
    for axis, in_panel in panels:
        if "bars" in forms:
            _draw_bars(axis, in_panel)
        elif "outlines" in forms:
            for band in in_panel:
                if band.shade:
                    _outline(band.shade, band.curve.get_color(), OUTLINED_ALPHA / len(in_panel))
    for axis, key in _legend_keys(figure):
        if "bars" in forms:
            _add_bar_key(axis, key.get_label())
        if "bars" in forms or not forms:
            key.remove()
        elif "outlines" in forms:
            _outline(key, style.GREY, OUTLINED_ALPHA / 2)
