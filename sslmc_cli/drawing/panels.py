"""Sort cases into the panels of a figure, and name them by what tells them apart."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from sslmc_cli.cases.base import C, Curves
from sslmc_cli.cases.tabulate import caption, differing
from sslmc_cli.output import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def group(curves: Curves[C], within: Collection[str]) -> list[Curves[C]]:
    """Cases share a panel if they differ only in the settings within."""
    groups: dict[tuple[Any, ...], Curves[C]] = {}
    for case, rows in curves:
        key = tuple(value for name, value in vars(case).items() if name not in within)
        groups.setdefault(key, []).append((case, rows))
    return list(groups.values())


def lay_out(
    groups: list[Curves[C]], within: Collection[str] = (), *, spare: int = 0
) -> tuple["Figure", list["Axes"]]:
    """A titled panel for each group that fits, after some spare ones."""
    shown = [curves[0][0] for curves in groups[: style.MAX_PANELS - spare]]
    varied = set(differing(shown)) - {"name", *within}
    telling = varied - {"l", "l_max", "nRep", "ties", "estimator"}
    if len({caption(case, telling) for case in shown}) < len(shown):
        telling = varied
    keys = telling | ({"K", "delta", "eta"} - set(within))
    figure, axes = style.panels(spare + len(shown))
    titles = ["Regions"] * spare + [case.name or caption(case, keys) for case in shown]
    style.set_titles(axes, titles)
    if len(groups) > len(shown):
        figure.suptitle(f"The first {len(shown)} of {len(groups)} panels")
    return figure, axes
