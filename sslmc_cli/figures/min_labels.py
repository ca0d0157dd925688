"""Draw l_K against the number of classes, the first prior, or the priors' variance."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.config.curves import Case, Curves
from sslmc_cli.figures import panels, scales, style
from sslmc_cli.figures.cases import shared_name
from sslmc_cli.figures.lines import Shades, band, error_bars, with_interval
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.settings import LABELS, FigureSettings
from sslmc_cli.result_table import Table, select
from sslmc_cli.theory.min_labels import min_labels

SPARSE_BIN = 100  # the figure leaves out bins with fewer priors, unless all are sparse
MOST_NAMES = 30
LARGE_COUNT = 10_000  # from here on, ticks have commas between their thousands
NARROW_INCHES = 3  # a narrower figure numbers its points, and names them in the legend
MOST_MARKERS = 30  # about the longest curve that has markers
POINTER: style.Line = {"arrowstyle": "-", "color": style.GREY, "linewidth": 0.5}

DrawPanel = Callable[[Axes, Curves, FigureSettings], tuple[str, str]]


def _draw_estimates(axis: Axes, x: Any, case: Case, rows: Table) -> None:
    """Draw a case's Monte Carlo estimates of l_K with their intervals, if it ran trials."""
    if case.nRep:
        line: style.Line = {"fmt": "x", "markersize": 6, "color": style.colour(style.ORANGE)}
        label = "Monte Carlo, 95% interval"
        error_bars(axis, x, *with_interval(rows, "estimate"), label=label, **line)


def _name_points(
    axis: Axes, points: list[tuple[float, float, str | None]], settings: FigureSettings
) -> None:
    """Write each name beside its point (x, y), in turn below and above so that neighbours fit."""
    named = sorted({name: (x, y, name) for x, y, name in points if name}.values())
    if len(named) > MOST_NAMES:
        scales.note(axis, f"the figure shows the first {MOST_NAMES} of {len(named)} names")
    middle = axis.dataLim.intervalx.mean()
    for index, (x, y, name) in enumerate(named[:MOST_NAMES]):
        if settings.width and settings.width < NARROW_INCHES:
            axis.annotate(str(index + 1), (x, y), (3, -3), textcoords="offset points")
            axis.plot([], [], linestyle="", label=f"({index + 1}) {settings.text(name)}")
            continue
        is_right = x > middle  # the text then goes to the left, to stay in the panel
        left_half_offset = (-18, 52) if index % 2 else (14, -8)
        axis.annotate(
            settings.text(name),
            (x, y),
            (-6, 8) if is_right else left_half_offset,
            textcoords="offset points",
            ha="right" if is_right else "left",
            fontsize="small",
            arrowprops=POINTER | {"relpos": (1 if is_right else 0, 0)},
        )
    if named:
        axis.margins(y=0.1)


def _draw_against_classes(axis: Axes, curves: Curves, settings: FigureSettings) -> tuple[str, str]:
    """Draw l_K against K for equal priors. Return the x axis's label and the y axis's scale."""
    K, l_K = (np.concatenate([rows[key] for _, rows in curves]) for key in ("K", "l_K"))
    marker = "o" if len(K) <= MOST_MARKERS else ""
    axis.plot(np.sort(K), l_K[np.argsort(K)], color=style.ink(), marker=marker, markersize=4)
    end_points = []
    for case, rows in curves:
        _draw_estimates(axis, rows["K"], case, rows)
        value = rows["l_K"].max()
        number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        name = f"{case.name}: {number}" if case.name and case.K else case.name
        end_points.append((rows["K"].max(), value, name))
    _name_points(axis, [] if shared_name(curves) else end_points, settings)
    scales.whole_ticks(axis)
    for side, counts in ((axis.xaxis, K), (axis.yaxis, l_K)):
        if counts.max() >= LARGE_COUNT:
            side.set_major_formatter("{x:,.10g}")
    return LABELS["K"], "linear"


def _draw_against_first_prior(
    axis: Axes, curves: Curves, settings: FigureSettings
) -> tuple[str, str]:
    """Draw l_K against the first class's prior. Return the x label and the y axis's scale."""
    class_counts = sorted({int(rows["K"][0]) for _, rows in curves})
    for K in class_counts:
        points = sorted((case.eta or 0, rows["l_K"][0]) for case, rows in curves if case.K == K)
        colour = Shades("K", class_counts)(K) if len(class_counts) > 1 else style.ink()
        marker = "o" if len(points) < MOST_MARKERS else ""
        axis.plot(*np.transpose(points), color=colour, marker=marker, label=f"$K$ = {K}")
        dot: style.Line = {"color": style.colour(style.ORANGE), "markersize": 6}
        axis.plot(1 / K, min_labels(K), "o", label="equal priors", **dot)
    for case, rows in curves:
        _draw_estimates(axis, [case.eta], case, rows)
    if not shared_name(curves):
        _name_points(
            axis, [(case.eta or 0, rows["l_K"][0], case.name) for case, rows in curves], settings
        )
    return "weight of the first class, $\\eta_1$", "log"


def _draw_against_variance(axis: Axes, curves: Curves, settings: FigureSettings) -> tuple[str, str]:
    """Draw l_K against the priors' variance. Return the x label and the y axis's scale."""
    shades, end_points = Shades("K", [rows["K"][0] for _, rows in curves]), []
    for case, rows in curves:
        rows = select(rows, np.argsort(rows["variance"], kind="stable"))
        colour = shades(rows["K"][0])
        if case.samples and case.bins:
            least_count = min(SPARSE_BIN, np.nanmax(rows["count"]) / 4)
            rows = select(rows, rows["count"] >= least_count)
            x, low, high = rows["variance"], rows["l_K_low"], rows["l_K_high"]
            band(axis, x, rows["l_K"], low, high, color=colour, marker="o" if len(x) == 1 else "")
            axis.plot([], [], color=style.GREY, label="median over random priors")
            axis.fill_between([], [], color=style.GREY, alpha=0.2, label="their middle 90%")
        else:
            dots: style.Line = {"markersize": 1, "rasterized": True} if case.samples else {}
            dots = {"markersize": 8, "color": colour} | dots
            axis.plot(rows["variance"], rows["l_K"], ".", **dots)
        _draw_estimates(axis, rows["variance"], case, rows)
        end_points.append((rows["variance"][-1], rows["l_K"][-1], case.name))
    _name_points(axis, [] if shared_name(curves) else end_points, settings)
    shades.bar([axis])
    is_wide = axis.dataLim.y1 > 10 * axis.dataLim.y0
    return "variance of the priors, Var($\\eta$)", "log" if is_wide else "linear"


def _kind_of_priors(case: Case) -> tuple[str, DrawPanel]:
    """Return the default title of a case's panel, and the function that draws that panel."""
    if case.eta:
        return "One class against equal others", _draw_against_first_prior
    if case.samples or case.priors:
        return "Unequal priors", _draw_against_variance
    return "Equal priors", _draw_against_classes


def draw(curves: Curves, settings: FigureSettings) -> StyledFigure:
    """Draw l_K, the mean number of labels until all classes but one are seen.

    Each kind of priors gets a panel. A name that its cases share is the panel's title, and
    different names stand beside their points.
    """
    panels_by_kind: dict[tuple[str, DrawPanel], Curves] = {}
    for case, rows in curves:
        panels_by_kind.setdefault(_kind_of_priors(case), []).append((case, rows))
    titles = [
        settings.text(shared_name(panel) or title) for (title, _), panel in panels_by_kind.items()
    ]
    figure, axes = panels.titled(titles, settings.width)
    for axis, ((_, draw_panel), panel) in zip(axes, panels_by_kind.items(), strict=True):
        xlabel, yscale = draw_panel(axis, panel, settings)
        panels.label([axis], settings, xlabel, "labels needed, $l_K$", yscale=yscale)
        scales.plain_log_y(axis)
    return figure
