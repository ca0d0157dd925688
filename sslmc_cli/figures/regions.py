"""A picture of a mixture and its regions (eq. 5)."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.config.curves import Case, Curves, group
from sslmc_cli.figures import panels, style
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.settings import RegionsFigureSettings
from sslmc_cli.figures.style import COLOURS
from sslmc_cli.models.arrays import Array
from sslmc_cli.models.grid import POINTS, densities, dimension

LOG_DEPTH = 1e-4  # of the highest density, on a log scale
DASHES = ("-", "--", "-.", ":")


def _colour(component: int) -> Any:
    return style.colour(COLOURS[component % len(COLOURS)])


def draw_line(axis: Axes, x: Array, joint: Array) -> None:
    region = np.where(joint.max(axis=0) > 0, joint.argmax(axis=0), -1)
    heights = np.nan_to_num(joint.max(axis=0), posinf=0)
    top = 1.25 * min(heights.max(), 20 * np.quantile(heights, 0.9) or np.inf)  # a pole is cut off
    middles = np.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]])
    starts = np.flatnonzero(np.diff(region, prepend=-2))
    for start, stop in zip(starts, [*starts[1:], len(x)], strict=True):
        if (j := region[start]) >= 0:
            left, right = middles[start], middles[stop]
            axis.axvspan(left, right, color=_colour(j), alpha=0.13, linewidth=0)
            place: style.Line = {
                "transform": axis.get_xaxis_transform(),
                "ha": "center",
                "va": "top",
            }
            axis.text((left + right) / 2, 0.98, f"$R_{{{j + 1}}}$", fontsize="large", **place)
        if start:
            axis.axvline(middles[start], color=style.GREY, linewidth=0.8)
    for j, density in enumerate(joint):
        label = f"$\\eta_{{{j + 1}}} f_{{{j + 1}}}(x)$"
        marker = "o" if len(x) < 100 else ""
        axis.plot(x, density, color=_colour(j), linestyle=DASHES[j % 4], marker=marker, label=label)
    axis.set(xlim=(x[0], x[-1]), ylim=(0, top), xlabel="$x$", ylabel="weighted density")
    axis.grid(False)


def _draw_plane(axis: Axes, points: Array, joint: Array) -> None:
    x, y = points.T.reshape(2, POINTS, POINTS)
    log_joint = np.log(joint + 1e-300).reshape(-1, POINTS, POINTS)
    for j, own in enumerate(log_joint):
        lead, colour = own - np.delete(log_joint, j, axis=0).max(axis=0), _colour(j)
        if lead.max() > 0:
            axis.contourf(x, y, lead, [0, lead.max()], colors=[colour], alpha=0.16)
            axis.contour(x, y, lead, [0], colors=style.GREY, linewidths=0.8)
        ellipses = own.max() - np.array([2, 0.5])  # at two standard deviations and at one
        axis.contour(x, y, own, ellipses, colors=[colour], linewidths=1.1, linestyles=DASHES[j % 4])
        peak = points[own.argmax()]
        axis.text(peak[0], peak[1], f"$f_{{{j + 1}}}$", ha="center", va="center", fontsize="large")
    axis.set(xlabel="$x_1$", ylabel="$x_2$")
    axis.grid(False)


def draw_regions(axis: Axes, case: Case) -> None:
    x, joint = densities(case.spec)
    if dimension(case.spec) == 2:
        _draw_plane(axis, x, joint)
    else:
        draw_line(axis, x.ravel(), joint)
        axis.legend(loc="center right", fontsize="small", frameon=True, edgecolor="none")


def draw(curves: Curves, settings: RegionsFigureSettings) -> StyledFigure:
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
