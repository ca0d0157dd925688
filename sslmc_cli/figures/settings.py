"""The settings of figures, and what their axes are called. This loads no matplotlib."""

import re
from collections.abc import Mapping, Sequence
from math import inf
from typing import Annotated, Any, Self

from sslmc_cli.config.curves import Case
from sslmc_cli.config.fields import (
    FLAG,
    TEXT,
    BaseFigureSettings,
    choice,
    chosen,
    kind,
    list_of,
    real,
    spelling,
)
from sslmc_cli.config.names import NAMES, checked_names
from sslmc_cli.config.resolve import ALIASES
from sslmc_cli.config.sources import parse_yaml
from sslmc_cli.config.typed_numbers import items, number
from sslmc_cli.errors import InputError, SettingError, listed
from sslmc_cli.figures.cases import has_data, scale_of, swept_numbers
from sslmc_cli.figures.text import check_formulas, literal
from sslmc_cli.models.grid import dimension

LABELS = {
    "l": "labelled examples, $l$",
    "l/l_K": "labels relative to $l_K$, $l\\,/\\,l_K$",
    "excess": "excess risk, $P_e - e_B$",
    "error": "probability of error, $P_e$",
    "mismatch": "probability of a wrong match",
    "exceeds": "chance of an excess above the tolerance",
    "target_excess": "target excess risk",
}
# The numbers of a simulated case, which can be swept along an axis.
NUMBERS = {
    "K": "classes, $K$",
    "delta": "distance between means, $\\delta$",
    "sigma": "standard deviation, $\\sigma$",
    "dimensions": "dimensions, $d$",
    "l_max": "most labels",
    "nRep": "trials",
    "seed": "seed",
    "target_stderr": "target standard error",
    "bias": "shift of the learnt means, $v$",
    "u": "unlabelled examples, $u$",
    "tolerance": "tolerance, $\\varepsilon$",
    "chance": "chance of missing the target",
    "label_noise": "share of wrong labels, $\\rho$",
    "clusters": "clusters, $M$",
    "fits": "fits of the learner",
    "pool": "points to choose each label from",
}
LABELS |= NUMBERS | {"clusters_per_K": "clusters ÷ classes", "test": "share of test rows"}
COUNTS_OF_LABELS = ("l", "l/l_K")
PLOTS = ("excess", "error", "difference", "mismatch", "exceeds")  # each can be a row of panels
BY_PLOT = "{excess: …, exceeds: …}"
Y_AXIS_KEYS = ("ylabel", "yscale", "ylim")
MOST_REGIONS = 12
BANDS = choice("interval", "stderr", "none")


def _x_choice(*options: str) -> tuple[Any, Any]:
    """Make the validator and schema of `x`, which takes these options in any spelling of a key."""
    return kind(lambda x: chosen(ALIASES.get(spelling(str(x)), x), options), {"enum": [*options]})


def _plot_choice(*options: str) -> tuple[Any, ...]:
    """Make the validator and schema of `plot`: one option, or a tuple if several are listed."""

    def read(values: list[Any]) -> str | tuple[str, ...]:
        plots = tuple(chosen(value, options) for value in values)
        for plot in plots:
            if plots.count(plot) > 1:
                raise InputError(f"{plot} is listed twice; remove one")
        return plots if len(plots) > 1 else plots[0]

    return list_of(read, {"enum": [*options]})


def _read_limits(value: Any) -> tuple[float, float]:
    """Read the two ends of an axis, the lower one first."""
    ends = items(value, always_split=True)
    if len(ends) != 2:
        raise InputError("expected two numbers, the lower and the upper end, as in [1, 50]")
    low, high = map(number, ends)
    if low >= high:
        raise InputError(f"the first number must be below the second, not {low:g} and {high:g}")
    return low, high


LIMITS = kind(
    _read_limits,
    {"type": "array", "items": {"type": ["number", "string"]}, "minItems": 2, "maxItems": 2},
)


def _or_by_plot(annotations: tuple[Any, ...]) -> tuple[Any, ...]:
    """Let a field of the y axis also take a mapping, from a quantity of `plot` to its value."""
    validator, schema, *marks = annotations

    def read(typed: Any) -> Any:
        if isinstance(typed, Mapping):
            return {chosen(plot, PLOTS): validator.func(value) for plot, value in typed.items()}
        try:
            return validator.func(typed)
        except InputError as error:
            if not isinstance(typed, list) and "," not in str(typed):
                raise
            raise InputError(f"{error}; for each row of panels, write {BY_PLOT}") from None

    by_plot = {"type": "object", "additionalProperties": schema.json_schema}
    return *kind(read, {"anyOf": [schema.json_schema, by_plot]}), *marks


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
    ylabel: Annotated[Any, *_or_by_plot(TEXT)] = None
    """Replaces the label of the y axis. A mapping has one for each quantity of `plot`."""
    xscale: Annotated[str | None, *choice("linear", "log")] = None
    """The scale of the x axis."""
    yscale: Annotated[Any, *_or_by_plot(choice("linear", "log"))] = None
    """The scale of the y axis. A mapping has one for each quantity of `plot`."""
    xlim: Annotated[tuple[float, float] | None, *LIMITS] = None
    """The two ends of the x axis, for all panels."""
    ylim: Annotated[Any, *_or_by_plot(LIMITS)] = None
    """The two ends of the y axis in all panels. A mapping has them for each quantity of `plot`."""
    width: Annotated[float | None, *real(2, 30)] = None
    """The figure's width in inches. The panels are laid out for it, and text keeps its size."""
    math: Annotated[bool, *FLAG] = False
    """Draw $…$ in titles, names and labels as mathematics."""
    names: Annotated[dict[str, str] | None, *NAMES] = None
    """What figures and printed tables show for a method or a table, as in {pcssl: Ours}."""

    def check(self, cases: Sequence[Case]) -> None:
        """Refuse an unknown key of `names`, impossible limits and formulas that do not parse."""
        self.names = checked_names(self.names, cases) if self.names else None
        self._check_rows()
        rows = [self.for_plot(plot) for plot in self.plots] or [self]
        for row in rows:
            row.check_axes()
        if not self.math:
            return
        key_by_text = {self.title: "title", self.xlabel: "xlabel"}
        key_by_text |= {row.ylabel: "ylabel" for row in rows}
        key_by_text |= dict.fromkeys((self.names or {}).values(), "names")
        for case in cases:
            key_by_text |= {rule.title: "methods" for rule in getattr(case, "methods", ())}
            key_by_text[case.name] = "name"
        for text, key in key_by_text.items():
            try:
                check_formulas(text or "")
            except InputError as error:
                raise SettingError(key, str(error)) from None

    @property
    def plots(self) -> tuple[str, ...]:
        """The values of `plot`, one for each row of panels. Empty if there is no such key."""
        plot = vars(self).get("plot") or ()
        return (plot,) if isinstance(plot, str) else plot

    def for_plot(self, plot: str) -> Self:
        """Copy these settings with the y axis of one quantity of `plot`."""
        by_plot = (key for key in Y_AXIS_KEYS if isinstance(vars(self)[key], dict))
        return self.model_copy(update={key: vars(self)[key].get(plot) for key in by_plot})

    def _check_rows(self) -> None:
        """Refuse one label for several quantities, and a value for each where there is no plot."""
        # --set passes a label on as it was typed, since a single one may hold any sign.
        if isinstance(self.ylabel, str) and re.match(rf"{{ ?({'|'.join(PLOTS)}) ?:", self.ylabel):
            self.ylabel = type(self)(ylabel=parse_yaml(self.ylabel, lambda line: "ylabel")).ylabel
        if isinstance(self.ylabel, str) and self.ylabel and len(self.plots) > 1:
            problem = "one label cannot name the several quantities in plot"
            raise SettingError("ylabel", f"{problem}; write {BY_PLOT}")
        for key in Y_AXIS_KEYS:
            if isinstance(vars(self)[key], dict) and not set(self.plots) & set(PLOTS):
                raise SettingError(key, "this figure has no rows of quantities; give one value")

    def check_axes(self, xscale: str = "linear", yscale: str = "linear") -> None:
        """Refuse limits that do not suit the axes, whose default scales are given."""
        for name, limits, scale in (
            ("x", self.xlim, self.xscale or xscale),
            ("y", self.ylim, self.yscale or yscale),
        ):
            if limits and limits[0] <= 0 and scale == "log":
                raise SettingError(
                    f"{name}lim",
                    f"the {name} axis is logarithmic, so it cannot start at {limits[0]:g}; "
                    f"start above 0, or set {name}scale: linear",
                )

    def text(self, typed: str) -> str:
        """Prepare a user's text for matplotlib: escape its dollars, unless `math` is set."""
        return typed if self.math else literal(typed)

    def label(self, typed: str) -> str:
        """Prepare a user's text for the legend.

        matplotlib skips a label that starts with _, so such a label gets a space before it. The
        legend drops that space again.
        """
        return f" {self.text(typed)}" if typed.startswith("_") else self.text(typed)


class LogYFigureSettings(FigureSettings):
    """The settings of a figure whose y axis is logarithmic by default."""

    def check(self, cases: Sequence[Case]) -> None:
        super().check(cases)
        self.check_axes(yscale="log")


def _check_bands(bands: str | None, cases: Sequence[Case]) -> None:
    """Refuse bands of standard errors around medians over mixtures."""
    if bands == "stderr" and len({case.mixture for case in cases} - {None}) > 1:
        raise SettingError(
            "bands", "over several mixtures a band is their middle 80%; use interval or none"
        )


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
    plot: Annotated[
        str | tuple[str, ...] | None,
        *_plot_choice(*PLOTS),
    ] = None
    """The y axis: the excess risk (with data, the error), the gap, wrong matches, or exceeds.

    A list gives a row of panels for each.
    """
    x: Annotated[str, *_x_choice(*COUNTS_OF_LABELS, *NUMBERS)] = "l"
    """What the x axis shows: the number of labels, or any number that is swept."""
    regions: Annotated[bool, *FLAG] = False
    """Add a picture of the first case's regions."""
    bands: Annotated[str, *BANDS] = "interval"
    """Around each curve: its 95% interval, two standard errors, or none."""

    def check(self, cases: Sequence[Case]) -> None:
        """Choose the default `plot`, and refuse settings that these cases cannot be drawn with."""
        if self.x == "tolerance":  # nothing else depends on it
            self.plot = self.plot or "exceeds"
        self.plot = self.plot or ("error" if any(map(has_data, cases)) else "excess")
        super().check(cases)
        _check_bands(self.bands, cases)
        if "difference" in self.plots and all(
            case.methods == (case.reference_rule,) for case in cases
        ):
            problem = f"difference needs a method beside {cases[0].reference_rule}"
            raise SettingError("plot", f"{problem}; add one to methods")
        if "difference" in self.plots and not any(case.has_gaps for case in cases):
            raise SettingError(
                "plot",
                f"difference needs a reference, and {cases[0].reference_rule} does not work with "
                "these settings; set reference to one of the methods",
            )
        if "exceeds" in self.plots and not all(case.tolerance for case in cases):
            raise SettingError(
                "plot", "exceeds is not measured; run with a tolerance, such as 0.05"
            )
        if "mismatch" in self.plots:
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
        if self.x == "l/l_K" and len({c.mixture for c in cases if c.priors == "random"}) > 1:
            raise SettingError("x", "l_K differs between mixtures with priors: random; use x: l")
        if self.x == "u":
            if all(case.u == inf for case in cases):
                raise SettingError(
                    "x", "u needs a case with a finite u; set one, as in u: [100, 1000]"
                )
        elif self.x_setting:
            _check_swept(self.x_setting, cases)
        if self.regions:
            _check_regions(cases[0], "regions")
        for plot in self.plots:
            self.for_plot(plot).check_axes(*self.default_scales(cases, plot))

    def default_scales(self, cases: Sequence[Case], plot: str) -> tuple[str, str]:
        """Choose the scales of the x and y axes for one value of `plot`."""
        has_tiny_values = self.x == "u" or any(case.estimator == "importance" for case in cases)
        xscale = scale_of(self.x_setting, cases) if self.x_setting else "linear"
        return xscale, "log" if has_tiny_values and plot == "excess" else "linear"

    @property
    def x_setting(self) -> str | None:
        """The setting on the x axis, or None if that axis shows the number of labels."""
        return None if self.x in COUNTS_OF_LABELS else self.x


class CompareFigureSettings(FigureSettings):
    plot: Annotated[
        str | tuple[str, ...], *_plot_choice("error", "difference", "ranks", "critical_difference")
    ] = "error"
    """The error, the gap to the reference, the mean ranks, or Demšar's diagram of them.

    A list of the first two gives a row of panels for each.
    """
    x: Annotated[str, *_x_choice("l", *NUMBERS, "clusters_per_K", "test")] = "l"
    """What the x axis shows: the number of labels, or any number that is swept."""
    bands: Annotated[str | None, *BANDS] = None
    """Around each curve: its 95% interval, corrected as a verdict is; two stderr; or none."""

    def check(self, cases: Sequence[Case]) -> None:
        """Refuse a `plot` or an `x` that these cases cannot be drawn with."""
        super().check(cases)
        _check_bands(self.bands, cases)
        if "difference" in self.plots and all(len(case.methods) == 1 for case in cases):
            raise SettingError(
                "plot", "difference needs a method beside the reference; add one to methods"
            )
        for plot in self.plots:
            if plot in ("error", "difference"):
                continue
            if len(self.plots) > 1:
                raise SettingError(
                    "plot",
                    f"{plot} has no panel for each table, so it cannot be in a list; "
                    f"draw it alone, with plot: {plot}",
                )
            if self.x != "l":
                raise SettingError("x", f"plot: {plot} does not support it; remove x")
        for key in ("xlim", "ylim"):
            if self.plot == "critical_difference" and getattr(self, key):
                raise SettingError(key, f"plot: {self.plot} does not support it; remove {key}")
        if self.x != "l":
            _check_swept(self.x, cases)
        xscale = "log" if self.x == "l" else scale_of(self.x, cases)
        for plot in self.plots:
            self.for_plot(plot).check_axes(xscale)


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
            key = case.spec.setting.partition(":")[0]
            _check_regions(case, "K" if case.K > MOST_REGIONS else key)
            if dimension(case.spec) > 1:
                raise SettingError(
                    key,
                    "this experiment draws one dimension; for two, use experiment: error with "
                    "regions: true",
                )
