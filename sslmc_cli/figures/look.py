"""The settings that every figure has."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from sslmc_cli.config.fields import FLAG, TEXT, LookSettings, choice, real
from sslmc_cli.errors import InputError, SettingError
from sslmc_cli.figures import scales
from sslmc_cli.figures.text import check_formulas, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Look(LookSettings):
    title: Annotated[str | None, *TEXT] = None
    """The figure's title."""
    xlabel: Annotated[str | None, *TEXT] = None
    """Replaces the label of the x axis."""
    ylabel: Annotated[str | None, *TEXT] = None
    """Replaces the label of the y axis."""
    xscale: Annotated[str | None, *choice("linear", "log")] = None
    """The scale of the x axis."""
    yscale: Annotated[str | None, *choice("linear", "log")] = None
    """The scale of the y axis."""
    width: Annotated[float | None, *real(2, 30)] = None
    """The figure's width in inches. The panels are laid out for it, and text keeps its size."""
    math: Annotated[bool, *FLAG] = False
    """Draw $…$ in titles, names and labels as mathematics."""

    def check(self, cases: Sequence[Any]) -> None:
        if not self.math:
            return
        texts = {getattr(self, key): key for key in ("title", "xlabel", "ylabel")}
        for case in cases:
            texts |= {rule.title: "methods" for rule in getattr(case, "methods", ())}
            texts[case.name] = "name"
        for text, key in texts.items():
            try:
                check_formulas(text or "")
            except InputError as error:
                raise SettingError(key, str(error)) from None

    def text(self, typed: str) -> str:
        """A user's text, for matplotlib."""
        return typed if self.math else literal(typed)

    def apply(
        self, axes: Sequence["Axes"], x: str, y: str, xscale: str = "linear", yscale: str = "linear"
    ) -> None:
        """Label and scale the axes. The arguments are what the experiment would choose."""
        for axis in axes:
            axis.set_xlabel(x if self.xlabel is None else self.text(self.xlabel))
            if axis is axes[0] or ((place := axis.get_subplotspec()) and place.is_first_col()):
                axis.set_ylabel(y if self.ylabel is None else self.text(self.ylabel))
            if (self.xscale or xscale) == "log":
                scales.log_x(axis)
            if (self.yscale or yscale) == "log":
                scales.log_y(axis)
