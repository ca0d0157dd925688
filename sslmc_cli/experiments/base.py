"""What every experiment has: settings for a case and for the figure, a table and a drawing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from sslmc_cli.config.fields import TEXT, Settings, choice
from sslmc_cli.engines.moments import Moments
from sslmc_cli.output import style
from sslmc_cli.output.table import Table
from sslmc_cli.runner.blocks import Simulation

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Case(Settings):
    lists: ClassVar = frozenset({"l", "methods", "priors", "components", "learnt", "learnt_priors"})
    rivals: ClassVar = {
        "l": ("l_max",),
        "l_max": ("l",),
        "components": ("K", "delta", "sigma"),
    }

    name: Annotated[str | None, *TEXT] = None
    """A name for the case, which titles its panel."""

    @property
    def row_count(self) -> int:
        return 1

    def simulation(self) -> Simulation | None:
        return None

    def rows(self, moments: Moments | None) -> dict[str, Any]:
        """Its part of the table: an array for each column that varies, one value for the others."""
        raise NotImplementedError

    def notes_before(self) -> list[str]:
        return []

    def notes_after(self, rows: dict[str, Any]) -> list[str]:
        """Start each with a few fixed words, by which the notes of many cases are grouped."""
        return []


class Look(Settings):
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

    def check(self, cases: Sequence[Any]) -> None:
        """Raise SettingError if these cases cannot be drawn so."""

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


Curves = list[tuple[Any, Table]]  # each case with its rows


@dataclass(frozen=True)
class Experiment:
    case: type[Case]
    look: type[Look]
    draw: Callable[[Curves, Any], "Figure"]
    summary: tuple[str, ...]  # the columns shown when a run ends
