"""The panels of a figure, titled by what tells their cases apart."""

import re
from collections.abc import Collection, Sequence
from math import ceil
from string import ascii_lowercase

from matplotlib.axes import Axes

from sslmc_cli.config.captions import caption, differing
from sslmc_cli.figures import scales, style
from sslmc_cli.figures.cases import MEASURING, Case, Curves, has_data, shared_name
from sslmc_cli.figures.look import Look
from sslmc_cli.figures.picture import Picture
from sslmc_cli.figures.text import literal

MAX_PANELS = 24
FOOT = 0.35  # inches for the legend, which panels of the default size have to spare
LONGEST_CAPTION = 130
LEARNERS = {"gaussian": "Gaussian mixture", "kmeans": "k-means"}


def _grid(count: int, width: float | None) -> tuple[int, float, float]:
    """The number of columns, and a panel's width and height in inches."""
    columns = 2 if count == 4 else min(count, 3 if count <= 9 else 4)
    if width is None:
        return columns, *((5.8, 3.9) if count == 1 else (4.5, 3.5) if columns == 2 else (3.4, 3.0))
    # Text keeps its size, so a narrow figure gets fewer columns.
    scale = style.rc("font.size") / style.FONT_SIZE
    narrowest = (2.1 if count <= 6 else 1.6) * scale
    fitting = max(1, min(columns, int(width / narrowest)))
    columns = ceil(count / ceil(count / fitting))  # no more than its rows need
    shape = 0.75 if count == 1 else 0.55 if columns == 1 else 0.85
    return columns, width / columns, max(shape * width / columns, 1.7 * scale)


def titled(titles: Sequence[str], width: float | None = None) -> tuple[Picture, list[Axes]]:
    """A figure with a panel for each title."""
    count = len(titles)
    columns, panel_width, panel_height = _grid(count, width)
    rows = ceil(count / columns)
    size = (panel_width * columns, panel_height * rows)
    figure = Picture((width, size[1] + FOOT) if width else size, layout="constrained")
    axes = [figure.add_panel(rows, columns, place + 1) for place in range(count)]
    for letter, axis, title in zip(ascii_lowercase, axes, titles, strict=False):
        axis.set_title(f"({letter}) {title}" if count > 1 else title)
    return figure, axes


def _caption(case: Case, keys: Collection[str]) -> str:
    """As a paper would put it: "digits, K = 10, k-means, 30 clusters"."""
    given = {key: value for key, value in vars(case).items() if key in keys and value is not None}
    words = {}
    if "data" in given:
        words["data"] = str(case.data).removeprefix("sklearn:")
    for key, value in given.items():
        if key == "learner":
            words[key] = LEARNERS.get(str(value), str(value))
        elif key == "clusters":
            words[key] = f"{value} clusters"
        elif key != "data":
            words[key] = caption(case, [key])
    # Twelve digits come from a fraction such as 1/3, and were not typed.
    text = re.sub(r"\d+\.\d{11,}", lambda long: f"{float(long[0]):.5g}", ", ".join(words.values()))
    text = literal(text if len(text) <= LONGEST_CAPTION else text[:LONGEST_CAPTION] + "…")
    return re.sub(r"\bl(?= = )", "$l$", text)  # an upright l looks like an I


def _titles(
    groups: list[Curves], look: Look, within: Collection[str], always: set[str]
) -> list[str]:
    shown = [curves[0][0] for curves in groups]
    varied = set(differing(shown)) - {"name", *within}
    telling = varied - set(MEASURING)
    if len({caption(case, telling) for case in shown}) < len(shown):
        telling = varied
    titles = []
    for case, curves in zip(shown, groups, strict=True):
        if name := shared_name(curves):
            namesakes = [other for other in shown if other.name == name]
            parts = [
                look.text(name),
                _caption(case, (telling - {"methods"}) & {*differing(namesakes)}),
            ]
        else:
            parts = [_caption(case, (telling - {"methods"}) | always)]
        if "methods" in telling:
            parts.append(" and ".join(look.text(rule.title) for rule in case.methods))
        titles.append(", ".join(filter(None, parts)))
    return titles


def lay_out(
    groups: list[Curves],
    look: Look,
    within: Collection[str] = (),
    *,
    before: Sequence[str] = (),
    always: Collection[str] = (),
) -> tuple[Picture, list[Axes]]:
    """A panel for each group that fits, after those with the titles in before.

    A title is the cases' name, or else their model, the keys in always, and what tells them apart.
    Where all cases have one table for their truth, what they share stands once, over the panels.
    """
    fitting = groups[: MAX_PANELS - len(before)]
    cases = [case for curves in groups for case, _ in curves]
    model, heading = {"K", "delta", "eta", "data", "learner", "clusters"} - set(within), ""
    if all(map(has_data, cases)) and (len(groups) > 1 or shared_name(groups[0])):
        shared = set() if "data" in differing(cases) else model - set(differing(cases))
        model, heading = model - shared, _caption(cases[0], shared)
    titles = _titles(fitting, look, within, model | set(always))
    figure, axes = titled([*before, *titles], look.width)
    figure.heading = heading
    if len(groups) > len(fitting):
        figure.remark = f"The first {len(fitting)} of {len(groups)} panels"
        figure.notes.append(f"the figure shows the first {len(fitting)} of {len(groups)} panels")
    return figure, axes


def label(
    axes: Sequence[Axes], look: Look, x: str, y: str, xscale: str = "linear", yscale: str = "linear"
) -> None:
    """Label and scale the axes as the experiment would, unless the look says otherwise."""
    for axis in axes:
        axis.set_xlabel(x if look.xlabel is None else look.text(look.xlabel))
        if axis is axes[0] or ((place := axis.get_subplotspec()) and place.is_first_col()):
            axis.set_ylabel(y if look.ylabel is None else look.text(look.ylabel))
        if (look.xscale or xscale) == "log":
            scales.log_x(axis)
        if (look.yscale or yscale) == "log":
            scales.log_y(axis)


def name_points(axis: Axes, curves: Curves, key: str, look: Look) -> None:
    """Where a curve runs through cases with different names, the legend says which is where."""
    if not shared_name(curves):
        for case in (case for case, _ in curves if case.name):
            where = _caption(case, [key])
            axis.plot([], [], linestyle="", label=f"{where}: {look.text(case.name or '')}")
