"""A figure that needs no pyplot, and its panels, titled by what tells their cases apart."""

import re
from collections.abc import Collection, Sequence
from copy import deepcopy
from io import BytesIO
from math import ceil
from string import ascii_lowercase
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import Collection as ArtistCollection
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import to_rgb, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import ScalarFormatter
from PIL import Image

from sslmc_cli.config.curves import Case, Curves
from sslmc_cli.config.fields import caption, differing
from sslmc_cli.config.stated_values import statement_of
from sslmc_cli.figures import scales, style
from sslmc_cli.figures.cases import has_data, measuring_keys, shared_name
from sslmc_cli.figures.settings import FigureSettings
from sslmc_cli.figures.text import literal
from sslmc_cli.stage1 import BUILT_IN

PRINT_DPI = 300  # the least that journals take
SCREEN_DPI = 100  # a notebook shows an inch as this many points of its page

MAX_PANELS = 24
FOOT = 0.35  # inches for the legend, which panels of the default size have to spare
LONGEST_CAPTION = 130
LEARNERS = {name: own.title for name, own in BUILT_IN.items()}


class PlainTicks(ScalarFormatter):
    """Plain ticks, with a common factor as a power of ten.

    Setting every tick as mathematics would look the same, and take a third of a figure's time.
    """

    def get_offset(self) -> str:
        chosen = self.get_useMathText()
        self.set_useMathText(True)
        offset = super().get_offset()
        self.set_useMathText(chosen)
        return offset


def _opaque(figure: Figure) -> Figure:
    """A copy for PostScript, which has no transparency: a faint colour is mixed with the paper."""
    copy, paper = deepcopy(figure), np.array(to_rgb(rcParams["axes.facecolor"]))
    artists: list[Any] = copy.findobj()
    for artist in artists:
        if artist.get_rasterized():  # its image would hide what lies below
            artist.set_rasterized(False)
        if (
            isinstance(artist, Line2D | Patch | ArtistCollection)
            and 0 < (artist.get_alpha() or 1) < 1
        ):
            own = artist.get_color() if isinstance(artist, Line2D) else artist.get_facecolor()
            mixed = paper + artist.get_alpha() * (to_rgba_array(own)[0, :3] - paper)
            artist.set(alpha=1, color=tuple(mixed))
            if isinstance(artist, PolyCollection) and artist.axes:  # another band may hide it
                edge = tuple((paper + to_rgba_array(own)[0, :3]) / 2)
                outline = PathCollection(artist.get_paths(), facecolor="none", edgecolor=edge)
                outline.set(linewidth=0.4, zorder=artist.get_zorder() + 0.1)
                artist.axes.add_collection(outline, autolim=False)
    return copy


class StyledFigure(Figure):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        FigureCanvasAgg(self)  # one renderer, which remembers the texts that it has measured
        self.sheet: Any = None  # the style that it was drawn in, if not ours alone
        self.heading = ""  # its title, unless the config gives one
        self.remark = ""  # a line under the title
        self.notes: list[str] = []  # what it fails to show

    def add_panel(self, rows: int, columns: int, place: int) -> Axes:
        panel = self.add_subplot(rows, columns, place)
        for name, axis in (("x", panel.xaxis), ("y", panel.yaxis)):
            axis.set_major_formatter(PlainTicks())
            # Ticks are made when they are first drawn, which may be outside our style.
            size: Any = f"{name}tick.labelsize"
            axis.set_tick_params(
                which="both",
                labelsize=FontProperties(size=rcParams[size]).get_size(),
                grid_color=rcParams["grid.color"],
            )
        return panel

    def draw(self, renderer: Any) -> None:
        """matplotlib reads its settings when it draws, and not only when a figure is made."""
        with style.styled(self.sheet):
            super().draw(renderer)

    def savefig(self, fname: Any, **options: Any) -> None:
        """In the figure's own style, whatever the caller's rcParams. Options given here win."""
        suffix = (options.get("format") or str(fname).rpartition(".")[2]).lower()
        with style.styled(self.sheet):
            if suffix in ("tif", "tiff", "eps"):
                chosen = rcParams["savefig.dpi"]
                options.setdefault(
                    "dpi", PRINT_DPI if chosen == "figure" else max(chosen, PRINT_DPI)
                )
            if suffix in ("tif", "tiff"):  # journals refuse the alpha channel that matplotlib adds
                tiff = {"dpi": (options["dpi"],) * 2} | options.pop("pil_kwargs", {})
                options["format"] = "tiff"
                Figure.savefig(self, data := BytesIO(), **options)
                Image.open(data).convert("RGB").save(fname, "tiff", **tiff)
            else:
                Figure.savefig(_opaque(self) if suffix in ("eps", "ps") else self, fname, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """IPython's hook. A plain Figure shows only once pyplot has been used."""
        self.savefig(data := BytesIO(), format="png", dpi="figure")
        return data.getvalue(), {"width": round(SCREEN_DPI * self.get_figwidth())}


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


def titled(titles: Sequence[str], width: float | None = None) -> tuple[StyledFigure, list[Axes]]:
    """A figure with a panel for each title."""
    count = len(titles)
    columns, panel_width, panel_height = _grid(count, width)
    rows = ceil(count / columns)
    size = (panel_width * columns, panel_height * rows)
    figure = StyledFigure((width, size[1] + FOOT) if width else size, layout="constrained")
    axes = [figure.add_panel(rows, columns, place + 1) for place in range(count)]
    for letter, axis, title in zip(ascii_lowercase, axes, titles, strict=False):
        axis.set_title(f"({letter}) {title}" if count > 1 else title)
    return figure, axes


def caption_of(case: Case, keys: Collection[str]) -> str:
    """As a paper would put it: "digits, K = 10, k-means, 30 clusters"."""
    given = {key: value for key, value in vars(case).items() if key in keys and value is not None}
    words = {}
    if "data" in given:
        words["data"] = str(case.data).removeprefix("sklearn:")
    for key, value in given.items():
        if key == "learner":
            words[key] = LEARNERS.get(str(value), str(value))
        elif key == "clusters_per_K":
            words[key] = f"{value}K clusters"
        elif key == "clusters":
            words[key] = f"{value} clusters"
        elif key != "data":
            words[key] = caption(case, [key])
    # Twelve digits come from a fraction such as 1/3, and were not typed.
    text = re.sub(r"\d+\.\d{11,}", lambda long: f"{float(long[0]):.5g}", ", ".join(words.values()))
    text = literal(text if len(text) <= LONGEST_CAPTION else text[:LONGEST_CAPTION] + "…")
    return re.sub(r"\bl(?= = )", "$l$", text)  # an upright l looks like an I


def _titles(
    groups: list[Curves], settings: FigureSettings, within: Collection[str], always: set[str]
) -> list[str]:
    shown = [curves[0][0] for curves in groups]
    varied = set(differing(shown)) - {"name", *within}
    telling = varied - set(measuring_keys(shown[0]))
    if len({caption(case, telling) for case in shown}) < len(shown):
        telling = varied
    titles = []
    for case, curves in zip(shown, groups, strict=True):
        if name := shared_name(curves):
            namesakes = [other for other in shown if other.name == name]
            keys = (telling - {"methods"}) & {"K", "delta", *differing(namesakes)}
            unstated = [key for key in keys if not statement_of(key).search(name)]
            parts = [settings.text(name), caption_of(case, unstated)]
        else:
            parts = [caption_of(case, (telling - {"methods"}) | always)]
        if "methods" in telling:
            parts.append(" and ".join(settings.text(rule.title) for rule in case.methods))
        titles.append(", ".join(filter(None, parts)))
    return titles


def lay_out(
    groups: list[Curves],
    settings: FigureSettings,
    within: Collection[str] = (),
    *,
    before: Sequence[str] = (),
    always: Collection[str] = (),
) -> tuple[StyledFigure, list[Axes]]:
    """A panel for each group that fits, after those with the titles in before.

    A title is the cases' name, or else their model and the keys in always. What tells the panels
    apart follows it.
    Where all cases have one table for their truth, what they share stands once, over the panels.
    """
    fitting = groups[: MAX_PANELS - len(before)]
    cases = [case for curves in groups for case, _ in curves]
    model, heading = {"K", "delta", "eta", "data", "learner", "clusters"} - set(within), ""
    if all(map(has_data, cases)) and (len(groups) > 1 or shared_name(groups[0])):
        shared = set() if "data" in differing(cases) else model - set(differing(cases))
        model, heading = model - shared, caption_of(cases[0], shared)
    titles = _titles(fitting, settings, within, model | set(always))
    figure, axes = titled([*before, *titles], settings.width)
    figure.heading = heading
    if len(groups) > len(fitting):
        figure.remark = f"The first {len(fitting)} of {len(groups)} panels"
        figure.notes.append(f"the figure shows the first {len(fitting)} of {len(groups)} panels")
    return figure, axes


def label(
    axes: Sequence[Axes],
    settings: FigureSettings,
    x: str,
    y: str,
    xscale: str = "linear",
    yscale: str = "linear",
) -> None:
    """Label and scale the axes as the experiment would, unless the settings say otherwise."""
    for axis in axes:
        axis.set_xlabel(x if settings.xlabel is None else settings.text(settings.xlabel))
        if axis is axes[0] or ((place := axis.get_subplotspec()) and place.is_first_col()):
            axis.set_ylabel(y if settings.ylabel is None else settings.text(settings.ylabel))
        if (settings.xscale or xscale) == "log":
            scales.log_x(axis)
        if (settings.yscale or yscale) == "log":
            scales.log_y(axis)


def name_points(axis: Axes, curves: Curves, key: str, settings: FigureSettings) -> None:
    """Where a curve runs through cases with different names, the legend says which is where."""
    if not shared_name(curves):
        for case in (case for case, _ in curves if case.name):
            where = caption_of(case, [key])
            axis.plot([], [], linestyle="", label=f"{where}: {settings.text(case.name or '')}")
