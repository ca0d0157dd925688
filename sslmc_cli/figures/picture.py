"""A matplotlib Figure that needs no pyplot. Importing this loads matplotlib."""

from io import BytesIO
from typing import Any

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import ScalarFormatter

SCREEN_DPI = 100  # a notebook shows an inch as this many points of its page


class Numbers(ScalarFormatter):
    """Plain ticks, with a common factor as a power of ten.

    Setting every tick as mathematics would look the same, and take a third of a figure's time.
    """

    def get_offset(self) -> str:
        chosen = self.get_useMathText()
        self.set_useMathText(True)
        offset = super().get_offset()
        self.set_useMathText(chosen)
        return offset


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
            axis.set_major_formatter(Numbers())
            # Ticks are made when they are first drawn, which may be outside our style.
            size: Any = f"{name}tick.labelsize"
            axis.set_tick_params(
                which="both",
                labelsize=FontProperties(size=rcParams[size]).get_size(),
                grid_color=rcParams["grid.color"],
            )
        return panel

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """IPython's hook. A plain Figure shows only once pyplot has been used."""
        self.savefig(data := BytesIO(), format="png", dpi="figure")
        return data.getvalue(), {"width": round(SCREEN_DPI * self.get_figwidth())}
