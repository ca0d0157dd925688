"""The settings of figures, and what their axes are called. This loads no matplotlib."""

from collections.abc import Sequence
from math import inf
from typing import Annotated, Any

from sslmc_cli.config.curves import Case
from sslmc_cli.config.fields import (
    FLAG,
    TEXT,
    BaseFigureSettings,
    choice,
    chosen,
    kind,
    real,
    spelling,
)
from sslmc_cli.config.names import NAMES, checked_names
from sslmc_cli.config.resolve import ALIASES
from sslmc_cli.errors import InputError, SettingError, listed
from sslmc_cli.figures.cases import has_data, swept_numbers
from sslmc_cli.figures.text import check_formulas, literal
from sslmc_cli.models.grid import dimension

LABELS = {
    "l": "labelled examples, $l$",
    "l/l_K": "labels relative to $l_K$, $l\\,/\\,l_K$",
    "excess": "excess risk, $P_e - e_B$",
    "error": "probability of error, $P_e$",
    "mismatch": "probability of a wrong match",
    "target_excess": "target excess risk",
}
# The numbers of a simulated case, which can be swept along an axis.
NUMBERS = {
    "K": "classes, $K$",
    "delta": "distance between means, $\\delta$",
    "sigma": "standard deviation, $\\sigma$",
    "l_max": "most labels",
    "nRep": "trials",
    "seed": "seed",
    "target_stderr": "target standard error",
    "bias": "shift of the learnt means, $v$",
    "u": "unlabelled examples, $u$",
    "label_noise": "share of wrong labels, $\\rho$",
    "clusters": "clusters, $M$",
    "fits": "fits of the learner",
    "pool": "points to choose each label from",
}
LABELS |= NUMBERS | {"clusters_per_K": "clusters ÷ classes", "test": "share of test rows"}
COUNTS_OF_LABELS = ("l", "l/l_K")
MOST_REGIONS = 12
BANDS = choice("interval", "stderr", "none")


def _x_choice(*options: str) -> tuple[Any, Any]:
    """Make the validator and schema of `x`, which takes these options in any spelling of a key."""
    return kind(lambda x: chosen(ALIASES.get(spelling(str(x)), x), options), {"enum": [*options]})


def _check_swept(x: str, cases: Sequence[Case]) -> None:
    """Refuse a setting for the x axis unless all cases have it, with several values among them."""
    if any(vars(case).get(x) is None for case in cases):
        raise SettingError("x", f"{x} cannot be the x axis, since not every case sets it")
    if x not in (swept := swept_numbers(cases)):
        alternative = f", or choose from {listed(swept)}" if swept else ""
        raise SettingError("x", f"{x} has one value only; give it a list{alternative}")


class FigureSettings(BaseFigureSettings):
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
    names: Annotated[dict[str, str] | None, *NAMES] = None
    """What figures and printed tables show for a method or a table, as in {pcssl: Ours}."""

    def check(self, cases: Sequence[Case]) -> None:
        """Refuse an unknown key of `names` and, if `math` is set, a formula that does not parse."""
        self.names = checked_names(self.names, cases) if self.names else None
        if not self.math:
            return
        key_by_text = {getattr(self, key): key for key in ("title", "xlabel", "ylabel")}
        key_by_text |= dict.fromkeys((self.names or {}).values(), "names")
        for case in cases:
            key_by_text |= {rule.title: "methods" for rule in getattr(case, "methods", ())}
            key_by_text[case.name] = "name"
        for text, key in key_by_text.items():
            try:
                check_formulas(text or "")
            except InputError as error:
                raise SettingError(key, str(error)) from None

    def text(self, typed: str) -> str:
        """Prepare a user's text for matplotlib: escape its dollars, unless `math` is set."""
        return typed if self.math else literal(typed)

    def label(self, typed: str) -> str:
        """Prepare a user's text for the legend.

        matplotlib skips a label that starts with _, so such a label gets a space before it. The
        legend drops that space again.
        """
        return f" {self.text(typed)}" if typed.startswith("_") else self.text(typed)


def _check_regions(case: Case, key: str) -> None:
    """Refuse a case whose decision regions cannot be drawn. key is the setting to blame."""
    if has_data(case):
        raise SettingError(
            key, "regions are drawn for a mixture, and not for data; remove this key"
        )
    if case.K > MOST_REGIONS or dimension(case.spec) > 2:
        raise SettingError(
            key, f"regions are drawn for K ≤ {MOST_REGIONS}, in one or two dimensions"
        )


class ErrorFigureSettings(FigureSettings):
    plot: Annotated[str | None, *choice("excess", "error", "difference", "mismatch")] = None
    """The y axis: the excess risk (with data, the error), the gap, or wrong matches."""
    x: Annotated[str, *_x_choice(*COUNTS_OF_LABELS, *NUMBERS)] = "l"
    """What the x axis shows: the number of labels, or any number that is swept."""
    regions: Annotated[bool, *FLAG] = False
    """Add a picture of the first case's regions."""
    bands: Annotated[str, *BANDS] = "interval"
    """Around each curve: its 95% interval, two standard errors, or none."""

    def check(self, cases: Sequence[Case]) -> None:
        """Choose the default `plot`, and refuse settings that these cases cannot be drawn with."""
        super().check(cases)
        self.plot = self.plot or ("error" if any(map(has_data, cases)) else "excess")
        if self.plot == "difference" and all(
            case.methods == (case.reference_rule,) for case in cases
        ):
            problem = f"difference needs a method beside {cases[0].reference_rule}"
            raise SettingError("plot", f"{problem}; add one to methods")
        if self.plot == "mismatch":
            if not all(case.mismatch for case in cases):
                raise SettingError("plot", "mismatch is not measured; run with mismatch: true")
            if not any(rule.makes_match for case in cases for rule in case.methods):
                raise SettingError(
                    "plot",
                    "mismatch needs a method that matches classes to clusters, such as pcssl",
                )
        if self.x == "l/l_K" and any(map(has_data, cases)):
            raise SettingError(
                "x", "l/l_K needs known priors, and those of data are unknown; use x: l"
            )
        if self.x == "u":
            if all(case.u == inf for case in cases):
                raise SettingError(
                    "x", "u needs a case with a finite u; set one, as in u: [100, 1000]"
                )
        elif self.x_setting:
            _check_swept(self.x_setting, cases)
        if self.regions:
            _check_regions(cases[0], "regions")

    @property
    def x_setting(self) -> str | None:
        """The setting on the x axis, or None if that axis shows the number of labels."""
        return None if self.x in COUNTS_OF_LABELS else self.x


class CompareFigureSettings(FigureSettings):
    plot: Annotated[str, *choice("error", "difference", "ranks", "critical_difference")] = "error"
    """The error, the gap to the reference, the mean ranks, or Demšar's diagram of them."""
    x: Annotated[str, *_x_choice("l", *NUMBERS, "clusters_per_K", "test")] = "l"
    """What the x axis shows: the number of labels, or any number that is swept."""
    bands: Annotated[str | None, *BANDS] = None
    """Around each curve: its 95% interval, corrected as a verdict is; two stderr; or none."""

    def check(self, cases: Sequence[Case]) -> None:
        """Refuse a `plot` or an `x` that these cases cannot be drawn with."""
        super().check(cases)
        if self.plot == "difference" and all(len(case.methods) == 1 for case in cases):
            raise SettingError(
                "plot", "difference needs a method beside the reference; add one to methods"
            )
        if self.x != "l":
            if self.plot not in ("error", "difference"):
                raise SettingError("x", f"plot: {self.plot} does not support it; remove x")
            _check_swept(self.x, cases)


class LabelsNeededFigureSettings(FigureSettings):
    x: Annotated[str | None, *_x_choice(*NUMBERS, "target_excess")] = None
    """What the x axis shows: any number that is swept."""

    def check(self, cases: Sequence[Case]) -> None:
        super().check(cases)
        if self.x:
            _check_swept(self.x, cases)


class RegionsFigureSettings(FigureSettings):
    def check(self, cases: Sequence[Case]) -> None:
        """Refuse a case that is not a one-dimensional mixture of a few components."""
        super().check(cases)
        for case in cases:
            _check_regions(case, "K")
            if dimension(case.spec) > 1:
                raise SettingError(
                    "components",
                    "this experiment draws one dimension; for two, use experiment: error with "
                    "regions: true",
                )
