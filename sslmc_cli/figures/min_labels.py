"""l_K against the number of classes, the first prior, or the priors' variance."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.config.curves import Case, Curves
from sslmc_cli.figures import panels, scales, style
from sslmc_cli.figures.cases import shared_name
from sslmc_cli.figures.lines import Shades, error_bars, with_interval
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.settings import LABELS, FigureSettings
from sslmc_cli.result_table import Table, select
from sslmc_cli.theory.min_labels import min_labels

SPARSE_BIN = 100  # the figure leaves out bins with fewer priors, unless all are sparse
MOST_NAMES = 30
NARROW = 3  # inches; below that the points are numbered, and their names go into the legend
POINTER: style.Line = {"arrowstyle": "-", "color": style.GREY, "linewidth": 0.5}


def _estimates(axis: Axes, x: Any, case: Case, rows: Table) -> None:
    if case.nRep:
        line: style.Line = {"fmt": "x", "markersize": 6, "color": style.colour(style.ORANGE)}
        label = "Monte Carlo, 95% interval"
        error_bars(axis, x, *with_interval(rows, "estimate"), label=label, **line)


def _name(
    axis: Axes, points: list[tuple[float, float, str | None]], settings: FigureSettings
) -> None:
    """Write the names beside their points, in turn below and above so that neighbours fit."""
    named = sorted({name: (x, y, name) for x, y, name in points if name}.values())
    if len(named) > MOST_NAMES:
        scales.note(axis, f"the figure shows the first {MOST_NAMES} of {len(named)} names")
    middle = axis.dataLim.intervalx.mean()
    for place, (x, y, name) in enumerate(named[:MOST_NAMES]):
        if settings.width and settings.width < NARROW:
            axis.annotate(str(place + 1), (x, y), (3, -3), textcoords="offset points")
            axis.plot([], [], linestyle="", label=f"({place + 1}) {settings.text(name)}")
            continue
        is_right = x > middle  # the text then goes to the left, to stay in the panel
        left = (-18, 52) if place % 2 else (14, -8)
        axis.annotate(
            settings.text(name),
            (x, y),
            (-6, 8) if is_right else left,
            textcoords="offset points",
            ha="right" if is_right else "left",
            fontsize="small",
            arrowprops=POINTER | {"relpos": (1 if is_right else 0, 0)},
        )
    if named:
        axis.margins(y=0.1)


def _against_classes(axis: Axes, curves: Curves, settings: FigureSettings) -> tuple[str, str]:
    K, l_K = (np.concatenate([rows[key] for _, rows in curves]) for key in ("K", "l_K"))
    marker = "o" if len(K) <= 30 else ""
    axis.plot(np.sort(K), l_K[np.argsort(K)], color=style.ink(), marker=marker, markersize=4)
    ends = []
    for case, rows in curves:
        _estimates(axis, rows["K"], case, rows)
        value = rows["l_K"].max()
        number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        name = f"{case.name}: {number}" if case.name and case.K else case.name
        ends.append((rows["K"].max(), value, name))
    _name(axis, [] if shared_name(curves) else ends, settings)
    scales.whole_ticks(axis)
    return LABELS["K"], "linear"


def _against_first_prior(axis: Axes, curves: Curves, settings: FigureSettings) -> tuple[str, str]:
    classes = sorted({int(rows["K"][0]) for _, rows in curves})
    for K in classes:
        points = sorted((case.eta or 0, rows["l_K"][0]) for case, rows in curves if case.K == K)
        colour = Shades("K", classes)(K) if len(classes) > 1 else style.ink()
        marker = "o" if len(points) < 30 else ""
        axis.plot(*np.transpose(points), color=colour, marker=marker, label=f"$K$ = {K}")
        dot: style.Line = {"color": style.colour(style.ORANGE), "markersize": 6}
        axis.plot(1 / K, min_labels(K), "o", label="equal priors", **dot)
    for case, rows in curves:
        _estimates(axis, [case.eta], case, rows)
    if not shared_name(curves):
        _name(axis, [(case.eta or 0, rows["l_K"][0], case.name) for case, rows in curves], settings)
    return "weight of the first class, $\\eta_1$", "log"


def _against_variance(axis: Axes, curves: Curves, settings: FigureSettings) -> tuple[str, str]:
    shades, ends = Shades("K", [rows["K"][0] for _, rows in curves]), []
    for case, rows in curves:
        rows = select(rows, np.argsort(rows["variance"], kind="stable"))
        colour = shades(rows["K"][0])
        if case.samples and case.bins:
            rows = select(rows, rows["count"] >= min(SPARSE_BIN, np.nanmax(rows["count"]) / 4))
            x, low, high = rows["variance"], rows["l_K_low"], rows["l_K_high"]
            axis.plot(x, rows["l_K"], color=colour, marker="o" if len(x) == 1 else "")
            axis.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
            if len(x) == 1:
                error_bars(axis, x, rows["l_K"], low, high, color=colour)
            axis.plot([], [], color=style.GREY, label="median over random priors")
            axis.fill_between([], [], color=style.GREY, alpha=0.2, label="their middle 90%")
        else:
            dots: style.Line = {"markersize": 1, "rasterized": True} if case.samples else {}
            dots = {"markersize": 8, "color": colour} | dots
            axis.plot(rows["variance"], rows["l_K"], ".", **dots)
        _estimates(axis, rows["variance"], case, rows)
        ends.append((rows["variance"][-1], rows["l_K"][-1], case.name))
    _name(axis, [] if shared_name(curves) else ends, settings)
    shades.bar([axis])
    wide = axis.dataLim.y1 > 10 * axis.dataLim.y0
    return "variance of the priors, Var($\\eta$)", "log" if wide else "linear"


def draw(curves: Curves, settings: FigureSettings) -> StyledFigure:
    """A panel for each kind of priors. One name titles it, and several stand by their points."""
    views = {
        "Equal priors": _against_classes,
        "One class against equal others": _against_first_prior,
        "Unequal priors": _against_variance,
    }
    groups: dict[str, Curves] = {}
    for case, rows in curves:
        view = 1 if case.eta else 2 if case.samples or case.priors else 0
        groups.setdefault([*views][view], []).append((case, rows))
    titles = [settings.text(shared_name(own) or title) for title, own in groups.items()]
    figure, axes = panels.titled(titles, settings.width)
    for axis, (title, own) in zip(axes, groups.items(), strict=True):
        xlabel, yscale = views[title](axis, own, settings)
        panels.label([axis], settings, xlabel, "labels needed, $l_K$", yscale=yscale)
    return figure
