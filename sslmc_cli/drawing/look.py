"""The settings that every figure has."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from sslmc_cli.config.fields import TEXT, LookSettings, choice
from sslmc_cli.output import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Look(LookSettings):
    title: Annotated[str | None, *TEXT] = None
    """The figure's title, drawn as typed."""
    xlabel: Annotated[str | None, *TEXT] = None
    """Replaces the label of the x axis."""
    ylabel: Annotated[str | None, *TEXT] = None
    """Replaces the label of the y axis."""
    xscale: Annotated[str | None, *choice("linear", "log")] = None
    """The scale of the x axis."""
    yscale: Annotated[str | None, *choice("linear", "log")] = None
    """The scale of the y axis."""

    def apply(
        self, axes: Sequence["Axes"], x: str, y: str, xscale: str = "linear", yscale: str = "linear"
    ) -> None:
        """Label and scale the axes. The arguments are what the experiment would choose."""
        for axis in axes:
            axis.set_xlabel(self.xlabel or x, parse_math=not self.xlabel)
            if axis is axes[0] or ((place := axis.get_subplotspec()) and place.is_first_col()):
                axis.set_ylabel(self.ylabel or y, parse_math=not self.ylabel)
            if (self.xscale or xscale) == "log":
                style.log_x(axis)
            if (self.yscale or yscale) == "log":
                style.log_y(axis)
