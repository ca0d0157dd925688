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
from sslmc_cli.config.names import described
from sslmc_cli.config.stated_values import statement_of
from sslmc_cli.figures import scales, style
from sslmc_cli.figures.bands import Band
from sslmc_cli.figures.cases import has_data, measuring_keys, shared_name
from sslmc_cli.figures.settings import FigureSettings
from sslmc_cli.figures.text import cut, literal

PRINT_DPI = 300  # the least that journals take
SCREEN_DPI = 100  # a notebook shows an inch as this many points of its page

MAX_PANELS = 24
LEGEND_INCHES = 0.35  # added to the height if a width is set; the default sizes include it
LONGEST_CAPTION = 130  # characters
LONGEST_REPEATED = 40  # characters: if all titles share more, that goes into the heading


class PlainTicks(ScalarFormatter):
    """Plain ticks, with a common factor as a power of ten.

    Setting every tick as mathematics would look the same, and take a third of a figure's time.
    """

    def get_offset(self) -> str:
        """Return the ticks' common factor, set as mathematics."""
        used_math_text = self.get_useMathText()
        self.set_useMathText(True)
        offset = super().get_offset()
        self.set_useMathText(used_math_text)
        return offset


def _opaque(figure: Figure) -> Figure:
    """Copy a figure for PostScript, which has no transparency.

    Each translucent colour is mixed with the background.
    """
    copy, background = deepcopy(figure), np.array(to_rgb(rcParams["axes.facecolor"]))
    artists: list[Any] = copy.findobj()
    for artist in artists:
        if artist.get_rasterized():  # its image would hide what lies below
            artist.set_rasterized(False)
        # An outlined band, and its key in the legend, have their transparency in their colour.
        if isinstance(artist, PolyCollection | Patch) and len(fill := artist.get_facecolor()):
            alpha = to_rgba_array(fill)[0, 3]
            if isinstance(artist, PolyCollection) or 0 < alpha < 1:
                artist.set_alpha(alpha)
        if (
            isinstance(artist, Line2D | Patch | ArtistCollection)
            and 0 < (artist.get_alpha() or 1) < 1
        ):
            colour = artist.get_color() if isinstance(artist, Line2D) else artist.get_facecolor()
            mixed = background + artist.get_alpha() * (to_rgba_array(colour)[0, :3] - background)
            artist.set(alpha=1, color=tuple(mixed))
            if isinstance(artist, PolyCollection) and artist.axes:  # another band may hide it
                edge = tuple((background + to_rgba_array(colour)[0, :3]) / 2)
                outline = PathCollection(artist.get_paths(), facecolor="none", edgecolor=edge)
                outline.set(linewidth=0.4, zorder=artist.get_zorder() + 0.1)
                artist.axes.add_collection(outline, autolim=False)
    return copy


class StyledFigure(Figure):
    """A matplotlib figure that keeps its style, and carries its heading and its notes."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        FigureCanvasAgg(self)  # one renderer, which remembers the texts that it has measured
        self.sheet: Any = None  # the user's style sheet, which lies over sslmc's style
        self.heading = ""  # its title, unless the config gives one
        self.remark = ""  # a line under the title
        self.bands: list[Band] = []
        self.avoids_bars = False  # whether bars in place of its bands would mislead
        self.data_panels: dict[Axes, Any] = {}  # those that `xlim` applies to, with their `ylim`
        self.notes: list[str] = []  # for the user, on what the figure fails to show

    def add_panel(self, rows: int, columns: int, place: int) -> Axes:
        """Add a panel at a place (from 1) in a grid, with its ticks fixed in the current style."""
        panel = self.add_subplot(rows, columns, place)
        for name, axis in (("x", panel.xaxis), ("y", panel.yaxis)):
            axis.set_major_formatter(PlainTicks())
            # Ticks are made when they are first drawn, which may be outside our style.
            size_key: Any = f"{name}tick.labelsize"
            axis.set_tick_params(
                which="both",
                labelsize=FontProperties(size=rcParams[size_key]).get_size(),
                grid_color=rcParams["grid.color"],
            )
        return panel

    def draw(self, renderer: Any) -> None:
        """Render the figure in its style, since matplotlib reads its settings again here."""
        with style.styled(self.sheet):
            super().draw(renderer)

    def savefig(self, fname: Any, **options: Any) -> None:
        """Save the figure in its style, whatever the caller's rcParams. Options given here win."""
        suffix = (options.get("format") or str(fname).rpartition(".")[2]).lower()
        with style.styled(self.sheet):
            if suffix in ("tif", "tiff", "eps"):
                style_dpi = rcParams["savefig.dpi"]
                options.setdefault(
                    "dpi", PRINT_DPI if style_dpi == "figure" else max(style_dpi, PRINT_DPI)
                )
            if suffix in ("tif", "tiff"):  # journals refuse the alpha channel that matplotlib adds
                tiff_options = {"dpi": (options["dpi"],) * 2} | options.pop("pil_kwargs", {})
                options["format"] = "tiff"
                Figure.savefig(self, data := BytesIO(), **options)
                Image.open(data).convert("RGB").save(fname, "tiff", **tiff_options)
            else:
                Figure.savefig(_opaque(self) if suffix in ("eps", "ps") else self, fname, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """Return the PNG that IPython shows. A plain Figure shows only once pyplot is used."""
        self.savefig(data := BytesIO(), format="png", dpi="figure")
        return data.getvalue(), {"width": round(SCREEN_DPI * self.get_figwidth())}


def _grid(count: int, width: float | None, quantities: int) -> tuple[int, float, float]:
    """Lay out this many panels for each of some quantities.

    Return the columns, and a panel's width and height in inches.
    """
    columns = 2 if count == 4 else min(count, 3 if count <= 9 else 4)
    if quantities > 1 and count == 4:
        columns = 4  # one row for each quantity
    if width is None:
        if count == 1:
            return columns, 5.8, 3.9 if quantities == 1 else 2.9
        return (columns, 4.5, 3.5) if columns == 2 else (columns, 3.4, 3.0)
    # Text keeps its size, so a narrow figure gets fewer columns.
    font_scale = style.rc("font.size") / style.FONT_SIZE
    least_panel_width = (2.1 if count <= 6 else 1.6) * font_scale
    most_columns = max(1, min(columns, int(width / least_panel_width)))
    columns = ceil(count / ceil(count / most_columns))  # no more than its rows need
    if count * quantities == 1:
        aspect = 0.75
    elif columns == 1:
        aspect = 0.55
    else:
        aspect = 0.85
    least_panel_height = 1.7 * font_scale
    return columns, width / columns, max(aspect * width / columns, least_panel_height)


def titled(
    titles: Sequence[str],
    width: float | None = None,
    *,
    before: Sequence[str] = (),
    quantities: int = 1,
) -> tuple[StyledFigure, list[Axes]]:
    """Make a figure with an empty panel for each title. width is in inches.

    The panels are repeated for each quantity, which starts a new row and keeps the columns. before
    holds the titles of extra panels, which come first and only once.
    """
    count = len(before) + len(titles)
    columns, panel_width, panel_height = _grid(count, width, quantities)
    indent = len(before) % columns
    places = list(range(count))
    for _ in range(1, quantities):
        start = columns * ceil((places[-1] + 1) / columns) + indent
        places += range(start, start + len(titles))
    rows = places[-1] // columns + 1
    size = (panel_width * columns, panel_height * rows)
    figure = StyledFigure((width, size[1] + LEGEND_INCHES) if width else size, layout="constrained")
    axes = [figure.add_panel(rows, columns, place + 1) for place in places]
    all_titles = [*before, *[*titles] * quantities]
    for letter, axis, title in zip(ascii_lowercase, axes, all_titles, strict=False):
        axis.set_title(f"({letter}) {title}" if len(axes) > 1 else title)
    return figure, axes


def by_plot(axes: Sequence[Axes], settings: FigureSettings) -> dict[str, list[Axes]]:
    """Map each value of `plot` to its share of the panels."""
    count = len(axes) // len(settings.plots)
    return {
        plot: list(axes[row * count : (row + 1) * count]) for row, plot in enumerate(settings.plots)
    }


def caption_of(case: Case, keys: Collection[str]) -> str:
    """Describe these settings of a case for a title, cut to length and escaped for matplotlib."""
    text = literal(cut(described(case, keys), LONGEST_CAPTION))
    return re.sub(r"\bl(?= = )", "$l$", text)  # an upright l looks like an I


def _titles(
    groups: list[Curves], settings: FigureSettings, within: Collection[str], always: set[str]
) -> list[str]:
    """Give each panel a title that tells it from the others.

    within holds the keys that vary inside a panel. The keys in always stand in every title that is
    not a case's name.
    """
    first_cases = [curves[0][0] for curves in groups]
    varied = set(differing(first_cases)) - {"name", *within}
    distinguishing = varied - set(measuring_keys(first_cases[0]))
    if len({caption(case, distinguishing) for case in first_cases}) < len(first_cases):
        distinguishing = varied
    titles = []
    for case, curves in zip(first_cases, groups, strict=True):
        if name := shared_name(curves):
            namesakes = [other for other in first_cases if other.name == name]
            keys = (distinguishing - {"methods"}) & {"K", "delta", *differing(namesakes)}
            unstated = [key for key in keys if not statement_of(key).search(name)]
            parts = [settings.text(name), caption_of(case, unstated)]
        else:
            parts = [caption_of(case, (distinguishing - {"methods"}) | always)]
        if "methods" in distinguishing:
            parts.append(" and ".join(settings.text(rule.title) for rule in case.methods))
        titles.append(", ".join(filter(None, parts)))
    return titles


def _family_keys(cases: Sequence[Case]) -> set[str]:
    """List the keys that say how these cases' models depart from the paper's line."""
    keys = {"dimensions", "mixture"}  # a caption leaves out those that are not set
    if any(vars(case).get("layout", "line") != "line" for case in cases):
        keys.add("layout")
    if any(vars(case).get("priors") for case in cases):
        keys.add("priors")
    return keys


def condition_keys(cases: Sequence[Case]) -> set[str]:
    """List the keys that change what a curve means, where some of these cases set them."""
    keys = ("label_noise", "tolerance", "chance")
    return {key for key in keys if any(vars(case).get(key) for case in cases)}


def lay_out(
    groups: list[Curves],
    settings: FigureSettings,
    within: Collection[str] = (),
    *,
    before: Sequence[str] = (),
    always: Collection[str] = (),
) -> tuple[StyledFigure, list[Axes]]:
    """Make a figure with a titled panel for each group of cases and `plot`, up to MAX_PANELS.

    within holds the keys that vary inside a panel. before holds the titles of extra panels, which
    come first. A title is the cases' name, or else their model and the keys in always, followed by
    what tells the panels apart. If all cases draw from one table, or what they share is long,
    it becomes the figure's heading.
    """
    quantities = len(settings.plots) or 1
    shown_groups = groups[: (MAX_PANELS - len(before)) // quantities]
    cases = [case for curves in groups for case, _ in curves]
    model_keys = {"K", "delta", "eta", "data", "learner", "clusters"} - set(within)
    model_keys |= (_family_keys(cases) | condition_keys(cases)) - set(within)
    heading = ""
    if all(map(has_data, cases)) and (len(groups) > 1 or shared_name(groups[0])):
        shared_keys = set() if "data" in differing(cases) else model_keys - set(differing(cases))
        model_keys, heading = model_keys - shared_keys, caption_of(cases[0], shared_keys)
    elif len(groups) > 1 and not any(map(shared_name, groups)):
        shared_keys = (model_keys | set(always)) - set(differing(cases))
        if len(shared := caption_of(cases[0], shared_keys)) > LONGEST_REPEATED:
            model_keys, always, heading = model_keys - shared_keys, {*always} - shared_keys, shared
    titles = _titles(shown_groups, settings, within, model_keys | set(always))
    figure, axes = titled(titles, settings.width, before=before, quantities=quantities)
    figure.heading = heading
    if len(groups) > len(shown_groups):
        share = f"first {quantities * len(shown_groups)} of {quantities * len(groups)} panels"
        figure.remark = f"The {share}"
        figure.notes.append(f"the figure shows the {share}")
    return figure, axes


def label(
    axes: Sequence[Axes],
    settings: FigureSettings,
    x: str,
    y: str,
    xscale: str = "linear",
    yscale: str = "linear",
) -> None:
    """Label and scale the axes as the experiment would, unless the settings say otherwise.

    A log scale that the results suggested gives way to limits that include 0.
    """
    if settings.xlim and settings.xlim[0] <= 0:
        xscale = "linear"
    if settings.ylim and settings.ylim[0] <= 0:
        yscale = "linear"
    figure: Any = axes[0].figure
    figure.data_panels |= dict.fromkeys(axes, settings.ylim)
    for axis in axes:
        axis.set_xlabel(x if settings.xlabel is None else settings.text(settings.xlabel))
        if axis is axes[0] or ((place := axis.get_subplotspec()) and place.is_first_col()):
            axis.set_ylabel(y if settings.ylabel is None else settings.text(settings.ylabel))
        if (settings.xscale or xscale) == "log":
            scales.log_x(axis)
        if (settings.yscale or yscale) == "log":
            scales.log_y(axis)
        scales.set_limits(axis, settings.xlim, settings.ylim)


def name_points(axis: Axes, curves: Curves, key: str, settings: FigureSettings) -> None:
    """Add a legend entry such as "K = 3: name" for each case, if a curve's cases differ in name."""
    if not shared_name(curves):
        for case in (case for case, _ in curves if case.name):
            point = caption_of(case, [key])
            axis.plot([], [], linestyle="", label=f"{point}: {settings.text(case.name or '')}")
