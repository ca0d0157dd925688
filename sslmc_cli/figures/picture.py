"""A matplotlib Figure that needs no pyplot. Importing this loads matplotlib."""

from copy import deepcopy
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import Collection
from matplotlib.colors import to_rgb, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import ScalarFormatter

from sslmc_cli.figures import style

PRINT_DPI = 300  # the least that journals take
SCREEN_DPI = 100  # a notebook shows an inch as this many points of its page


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
        if isinstance(artist, Line2D | Patch | Collection) and 0 < (artist.get_alpha() or 1) < 1:
            own = artist.get_color() if isinstance(artist, Line2D) else artist.get_facecolor()
            mixed = paper + artist.get_alpha() * (to_rgba_array(own)[0, :3] - paper)
            artist.set(alpha=1, color=tuple(mixed))
    return copy


class Picture(Figure):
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
            Figure.savefig(_opaque(self) if suffix in ("eps", "ps") else self, fname, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """IPython's hook. A plain Figure shows only once pyplot has been used."""
        self.savefig(data := BytesIO(), format="png", dpi="figure")
        return data.getvalue(), {"width": round(SCREEN_DPI * self.get_figwidth())}
