"""Sort cases into the panels of a figure, and name them by what tells them apart."""

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from sslmc_cli.config.captions import caption, differing
from sslmc_cli.figures import style
from sslmc_cli.figures.cases import Case, Curves
from sslmc_cli.figures.lettering import set_titles
from sslmc_cli.figures.look import Look
from sslmc_cli.figures.text import literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from sslmc_cli.figures.picture import Picture

# These say how a curve is measured, and not which curve it is.
MEASURING = ("l", "l_max", "nRep", "target_stderr", "ties", "estimator")
LONGEST_CAPTION = 130


def group(curves: Curves, within: Collection[str]) -> list[Curves]:
    """Cases share a panel if they differ only in the settings within."""
    groups: dict[tuple[Any, ...], Curves] = {}
    for case, rows in curves:
        key = tuple(value for name, value in vars(case).items() if name not in within)
        groups.setdefault(key, []).append((case, rows))
    return list(groups.values())


def along(curves: Curves, keys: Sequence[str]) -> list[str]:
    """These keys, and whatever else may change along a curve over them without doubling a point.

    A sweep over K, say, changes the default of ties on its way.
    """

    def is_single(own: Curves) -> bool:
        return len({tuple(getattr(case, key) for key in keys) for case, _ in own}) == len(own)

    within = list(keys)
    values_named: dict[str | None, set[Any]] = {}
    for case, _ in curves:
        values_named.setdefault(case.name, set()).add(getattr(case, keys[0]))
    names_are_points = all(len(values) == 1 for name, values in values_named.items() if name)
    for key in (*MEASURING, "name") if names_are_points else MEASURING:
        if all(map(is_single, group(curves, [*within, key]))):
            within.append(key)
    return within


def _caption(case: Case, keys: Collection[str]) -> str:
    # Twelve digits come from a fraction such as 1/3, and were not typed.
    text = re.sub(r"\d+\.\d{11,}", lambda number: f"{float(number[0]):.5g}", caption(case, keys))
    text = literal(text if len(text) <= LONGEST_CAPTION else text[:LONGEST_CAPTION] + "…")
    return re.sub(r"\bl(?= = )", "$l$", text)  # an upright l looks like an I


def lay_out(
    groups: list[Curves],
    look: Look,
    within: Collection[str] = (),
    *,
    spare: int = 0,
    always: Collection[str] = (),
) -> tuple["Picture", list["Axes"]]:
    """A titled panel for each group that fits, after some spare ones.

    A title is the cases' name, or else their model, the keys in always, and what tells them apart.
    """
    fitting = groups[: style.MAX_PANELS - spare]
    shown = [curves[0][0] for curves in fitting]
    varied = set(differing(shown)) - {"name", *within}
    telling = varied - set(MEASURING)
    if len({caption(case, telling) for case in shown}) < len(shown):
        telling = varied
    keys = telling | ({"K", "delta", "eta"} - set(within)) | set(always)
    names = [shared_name(curves) for curves in fitting]
    titles = ["Regions"] * spare
    for case, name in zip(shown, names, strict=True):
        if not name:
            titles.append(_caption(case, keys))
            continue
        namesakes = [other for other in shown if other.name == name]
        apart = _caption(case, telling & set(differing(namesakes)))
        titles.append(f"{look.text(name)}, {apart}" if apart else look.text(name))
    figure, axes = style.panels(len(titles), look.width)
    set_titles(axes, titles)
    if len(groups) > len(shown):
        figure.remark = f"The first {len(shown)} of {len(groups)} panels"
        figure.notes.append(f"the figure shows the first {len(shown)} of {len(groups)} panels")
    return figure, axes


def shared_name(curves: Curves) -> str | None:
    names = {case.name for case, _ in curves}
    return names.pop() if len(names) == 1 else None


def name_points(axis: "Axes", curves: Curves, key: str, look: Look) -> None:
    """Where a curve runs through cases with different names, the legend says which is where."""
    if not shared_name(curves):
        for case in (case for case, _ in curves if case.name):
            where = _caption(case, [key])
            axis.plot([], [], linestyle="", label=f"{where}: {look.text(case.name or '')}")
