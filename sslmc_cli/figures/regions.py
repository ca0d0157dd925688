"""Draw a mixture and its decision regions (eq. 5)."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.arrays import Array
from sslmc_cli.config.curves import Case, Curves, group
from sslmc_cli.figures import panels, style
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.settings import RegionsFigureSettings
from sslmc_cli.figures.style import COLOURS
from sslmc_cli.models.grid import POINTS, densities, dimension

LOG_DEPTH = 1e-4  # of the highest density, on a log scale
DASHES = ("-", "--", "-.", ":")
FEW_POINTS = 100  # a density on fewer points gets markers


def _colour(component: int) -> Any:
    return style.colour(COLOURS[component % len(COLOURS)])


def draw_line(axis: Axes, x: Array, joint: Array) -> None:
    """Draw a one-dimensional mixture, and shade the region in which each component is largest.

    joint[j, i] is component j's prior times its density at x[i].
    """
    region = np.where(joint.max(axis=0) > 0, joint.argmax(axis=0), -1)
    heights = np.nan_to_num(joint.max(axis=0), posinf=0)
    pole_cutoff = 20 * np.quantile(heights, 0.9) or np.inf  # a density may be unbounded
    top = 1.25 * min(heights.max(), pole_cutoff)
    edges = np.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]])
    starts = np.flatnonzero(np.diff(region, prepend=-2))
    for start, stop in zip(starts, [*starts[1:], len(x)], strict=True):
        if (j := region[start]) >= 0:
            left, right = edges[start], edges[stop]
            axis.axvspan(left, right, color=_colour(j), alpha=0.13, linewidth=0)
            placement: style.Line = {
                "transform": axis.get_xaxis_transform(),
                "ha": "center",
                "va": "top",
            }
            axis.text((left + right) / 2, 0.98, f"$R_{{{j + 1}}}$", fontsize="large", **placement)
        if start:
            axis.axvline(edges[start], color=style.GREY, linewidth=0.8)
    for j, density in enumerate(joint):
        label = f"$\\eta_{{{j + 1}}} f_{{{j + 1}}}(x)$"
        marker = "o" if len(x) < FEW_POINTS else ""
        axis.plot(
            x,
            density,
            color=_colour(j),
            linestyle=DASHES[j % len(DASHES)],
            marker=marker,
            label=label,
        )
    axis.set(xlim=(x[0], x[-1]), ylim=(0, top), xlabel="$x$", ylabel="weighted density")
    axis.grid(False)


def _draw_plane(axis: Axes, points: Array, joint: Array) -> None:
    """Draw a two-dimensional mixture: each component's contours, and its region in its colour.

    joint[j, i] is component j's prior times its density at points[i], which lie on a square grid.
    """
    x, y = points.T.reshape(2, POINTS, POINTS)
    log_joint = np.log(joint + 1e-300).reshape(-1, POINTS, POINTS)
    for j, log_density in enumerate(log_joint):
        colour = _colour(j)
        lead = log_density - np.delete(log_joint, j, axis=0).max(axis=0)  # over the best other
        if lead.max() > 0:
            axis.contourf(x, y, lead, [0, lead.max()], colors=[colour], alpha=0.16)
            axis.contour(x, y, lead, [0], colors=style.GREY, linewidths=0.8)
        ellipses = log_density.max() - np.array([2, 0.5])  # at two standard deviations and at one
        axis.contour(
            x,
            y,
            log_density,
            ellipses,
            colors=[colour],
            linewidths=1.1,
            linestyles=DASHES[j % len(DASHES)],
        )
        peak = points[log_density.argmax()]
        axis.text(peak[0], peak[1], f"$f_{{{j + 1}}}$", ha="center", va="center", fontsize="large")
    axis.set(xlabel="$x_1$", ylabel="$x_2$")
    axis.grid(False)


def draw_regions(axis: Axes, case: Case) -> None:
    """Draw the mixture of a case and its decision regions, in one or two dimensions."""
    x, joint = densities(case.spec)
    if dimension(case.spec) == 2:
        _draw_plane(axis, x, joint)
    else:
        draw_line(axis, x.ravel(), joint)
        axis.legend(loc="center right", fontsize="small", frameon=True, edgecolor="none")


def draw(curves: Curves, settings: RegionsFigureSettings) -> StyledFigure:
    """Draw a panel for each case, with its stored densities, its regions and its labelled point."""
    figure, axes = panels.lay_out(group(curves, ()), settings)
    for axis, (case, rows) in zip(axes, curves, strict=False):
        draw_line(axis, rows["x"][rows["component"] == 1], rows["density"].reshape(case.K, -1))
        if case.point is not None:
            on_axis = {"transform": axis.get_xaxis_transform(), "clip_on": False, "zorder": 5}
            dot: style.Line = {"color": style.ink(), "markersize": 6, **on_axis}
            axis.plot(case.point, 0, "o", label="labelled example", **dot)
            axis.set_xlim(min(axis.get_xlim()[0], case.point), max(axis.get_xlim()[1], case.point))
        if settings.yscale == "log":
            axis.set_ylim(bottom=LOG_DEPTH * axis.get_ylim()[1])
    panels.label(axes, settings, "$x$", "weighted density")
    return figure
