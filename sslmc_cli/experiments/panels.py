"""Sort cases into the panels of a figure, and name them by what tells them apart."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from sslmc_cli.experiments.base import Curves
from sslmc_cli.output import style
from sslmc_cli.output.table import cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SYMBOLS = {"delta": "δ", "sigma": "σ", "eta": "η"}


def differing(cases: Sequence[Any]) -> list[str]:
    first = vars(cases[0])
    return [key for key in first if any(vars(case)[key] != first[key] for case in cases)]


def caption(case: Any, keys: Collection[str]) -> str:
    given = ((key, value) for key, value in vars(case).items() if key in keys and value is not None)
    return ", ".join(f"{SYMBOLS.get(key, key)} = {cell(value)}" for key, value in given)


def group(curves: Curves, within: Collection[str]) -> list[Curves]:
    """Cases share a panel if they differ only in the settings within."""
    groups: dict[tuple[Any, ...], Curves] = {}
    for case, rows in curves:
        key = tuple(value for name, value in vars(case).items() if name not in within)
        groups.setdefault(key, []).append((case, rows))
    return list(groups.values())


def lay_out(
    groups: list[Curves], within: Collection[str] = (), *, spare: int = 0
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
