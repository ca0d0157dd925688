"""The settings that every figure has, and what its axes are called."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from sslmc_cli.config.fields import FLAG, TEXT, LookSettings, choice, chosen, kind, real, spelling
from sslmc_cli.config.keys import ALIASES
from sslmc_cli.errors import InputError, SettingError, listed
from sslmc_cli.figures import scales
from sslmc_cli.figures.cases import Case, swept_numbers
from sslmc_cli.figures.text import check_formulas, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LABELS = {
    "l": "labelled examples, $l$",
    "l/l_K": "labels relative to $l_K$, $l\\,/\\,l_K$",
    "excess": "excess risk, $P_e - e_B$",
    "error": "probability of error, $P_e$",
    "difference": "error minus PC_SSL's",
    "mismatch": "probability of a wrong match",
    "target_excess": "target excess risk",
}
# The numbers of a simulated case, which can be swept along an axis.
NUMBERS = {
    "K": "classes, $K$",
    "delta": "distance between means, $\\delta$",
    "sigma": "standard deviation, $\\sigma$",
    "l_max": "l_max",
    "nRep": "trials",
    "seed": "seed",
    "target_stderr": "target_stderr",
    "bias": "shift of the learnt means, $v$",
    "u": "unlabelled examples, $u$",
    "label_noise": "share of wrong labels, $\\rho$",
    "clusters": "clusters, $M$",
    "fits": "fits of the learner",
    "pool": "points to choose each label from",
}
LABELS |= NUMBERS


def x_choice(*options: str) -> tuple[Any, Any]:
    """One of these, in any spelling that a key may have."""
    return kind(lambda x: chosen(ALIASES.get(spelling(str(x)), x), options), {"enum": [*options]})


def check_swept(x: str, cases: Sequence[Case]) -> None:
    if any(vars(case).get(x) is None for case in cases):
        raise SettingError("x", f"{x} cannot be the x axis, since not every case has one")
    if x not in (swept := swept_numbers(cases)):
        other = f", or choose from {listed(swept)}" if swept else ""
        raise SettingError("x", f"{x} has one value only; give it a list{other}")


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

    def check(self, cases: Sequence[Case]) -> None:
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
