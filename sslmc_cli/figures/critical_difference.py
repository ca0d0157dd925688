"""Demšar's diagram (2006): mean ranks on a line, and a bar over those that do not differ."""

from math import ceil

import numpy as np
from matplotlib.axes import Axes

from sslmc_cli.arrays import Array
from sslmc_cli.comparison.intervals import LEVEL
from sslmc_cli.comparison.rank_tests import critical_difference
from sslmc_cli.figures import style

ROW_INCHES = 0.19  # the height of a method's label
BAR_ROWS = 0.4  # the height that a bar takes, in such rows
MOST_TICKS = 12
LABEL_SHARE = 0.22  # of the figure's width, on each side


def _groups(ranks: Array, difference: float) -> list[tuple[float, float]]:
    """Return the two ends of each longest run of sorted ranks that lie within the difference."""
    first_by_last: dict[int, int] = {}
    for first, rank in enumerate(ranks):
        if (last := int(np.searchsorted(ranks, rank + difference)) - 1) > first:
            first_by_last.setdefault(last, first)
    return [(ranks[first], ranks[last]) for last, first in first_by_last.items()]


def inches_for(methods: int) -> float:
    """Return the height in inches of a diagram with this many one-line labels of methods."""
    return 1.1 + ROW_INCHES * (0.5 + BAR_ROWS / 2) * methods


def draw_diagram(axis: Axes, ranks: dict[str, float], tables: int, friedman_p: float) -> None:
    """Draw the mean ranks of two methods or more, by their labels. y counts rows, downwards.

    Nemenyi's test only follows up Friedman's. Unless that finds a difference, one bar joins all.
    """
    labels = sorted(ranks, key=ranks.__getitem__)
    sorted_ranks = np.sort(list(ranks.values()))
    count, ink = len(labels), style.ink()
    difference, left_count = critical_difference(count, tables), ceil(count / 2)
    groups, overhang = [(sorted_ranks[0], sorted_ranks[-1])], 0.008 * count
    title = [axis.get_title()]
    if not np.isnan(friedman_p):
        title.append(f"Friedman's $p$ = {friedman_p:#.2g}")
    if friedman_p <= LEVEL:
        groups = _groups(sorted_ranks, difference)
        title.append(f"critical difference {difference:.2f}")
    for row, (low, high) in enumerate(groups, 1):
        ends = [low - overhang, high + overhang]
        heights = [BAR_ROWS * row] * 2
        axis.plot(ends, heights, color=ink, linewidth=2.5, solid_capstyle="butt", clip_on=False)
    top = BAR_ROWS * len(groups) + 0.8
    for index, (label, rank) in enumerate(zip(labels, sorted_ranks, strict=True)):
        is_left = index < left_count
        y = top + (index if is_left else count - 1 - index)
        edge = 1 if is_left else count
        axis.plot([rank, rank, edge], [0, y, y], color=ink, linewidth=0.7, clip_on=False)
        offset, side = ((-4, 0), "right") if is_left else ((4, 0), "left")
        text = f"{label} ({rank:.2f})"
        axis.annotate(text, (edge, y), offset, textcoords="offset points", ha=side, va="center")
    axis.set_title(", ".join(title))
    axis.set(xlim=(1, count), ylim=(top + left_count - 0.5, 0), yticks=[])
    axis.set_xticks(range(1, count + 1, ceil(count / MOST_TICKS)))
    axis.xaxis.tick_top()
    axis.annotate("mean rank", (1, 0), (-8, 6), textcoords="offset points", ha="right")
    axis.grid(False)
    for name, spine in axis.spines.items():
        spine.set_visible(name == "top")
