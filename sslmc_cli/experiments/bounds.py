"""The paper's bounds and the true exponents, beside the simulated excess risk (Section 7)."""

from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from sslmc_cli.config.fields import choice, choices
from sslmc_cli.engines.moments import Moments
from sslmc_cli.errors import SettingError
from sslmc_cli.experiments import panels
from sslmc_cli.experiments.base import Curves, Experiment, Look
from sslmc_cli.experiments.curve_case import CurveCase
from sslmc_cli.experiments.error import LABELS
from sslmc_cli.experiments.settings import WithLabels, WithModel, WithTrials
from sslmc_cli.mixtures.spec import build
from sslmc_cli.output import style
from sslmc_cli.output.table import where
from sslmc_cli.runner.blocks import Simulation
from sslmc_cli.theory import bounds, exponents

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BOUND_LINES: dict[str, dict[str, Any]] = {
    "log10_upper": {"label": "Theorem 7", "color": style.BLUE, "linestyle": "-."},
    "log10_lower": {
        "label": "Theorem 8, exact Φ",
        "color": style.GREEN,
        "linewidth": 3,
        "alpha": 0.5,
    },
    "log10_lower_printed": {
        "label": "Theorem 8, as printed",
        "color": style.GREEN,
        "linestyle": ":",
    },
}


class BoundsCase(WithTrials, WithLabels, WithModel):
    methods: Annotated[tuple[str, ...], *choices("pcssl", "voting")] = ("voting", "pcssl")
    """The rules to compare."""
    estimator: Annotated[str | None, *choice("plain", "importance")] = None
    """Importance sampling, unless components is given."""

    @model_validator(mode="after")
    def _check_curve(self) -> Self:
        if self.K > exponents.MAX_CLASSES:
            raise SettingError("K", f"the exponents are computed for K ≤ {exponents.MAX_CLASSES}")
        self.estimator = self.estimator or ("plain" if self.components else "importance")
        if self.components and self.estimator == "importance":
            raise SettingError("estimator", "importance does not support components")
        return self

    @property
    def curve(self) -> CurveCase:
        return CurveCase.model_construct(**vars(self), ties="average")

    @property
    def row_count(self) -> int:
        return self.curve.row_count

    def simulation(self) -> Simulation:
        return self.curve.simulation()

    def rows(self, moments: Moments | None) -> dict[str, Any]:
        rows, model = self.curve.rows(moments), build(self.spec)
        l, separation, least = rows["l"], self.spec.separation, rows["bayes_error"]
        logs = dict.fromkeys([*BOUND_LINES, "log10_lemma2"], np.full(len(l), np.nan))
        if len(set(self.spec.priors)) == 1:
            logs["log10_upper"] = bounds.log_upper_bound(model.region_mass(model), l)
            if separation:
                logs["log10_lower"] = bounds.log_lower_bound(
                    self.K, separation, least, l, page=False
                )
                logs["log10_lower_printed"] = bounds.log_lower_bound(
                    self.K, separation, least, l, page=True
                )
                logs["log10_lemma2"] = bounds.log_least_probability(self.K, separation, l)
        by_method = zip(
            *(rows[key].reshape(len(self.methods), -1) for key in ("l", "excess", "stderr")),
            strict=True,
        )
        slopes = {
            "exponent": [exponents.exponent(method, model) for method in self.methods],
            "fitted_exponent": [exponents.fitted_exponent(*curve) for curve in by_method],
        }
        return (
            {key: value for key, value in rows.items() if key not in ("bias", "gap", "gap_stderr")}
            | {key: np.repeat(value, len(self.ls)) for key, value in slopes.items()}
            | {key: value / np.log(10) for key, value in logs.items()}
        )

    def notes_after(self, rows: dict[str, Any]) -> list[str]:
        return self.curve.notes_after(rows)


def draw(curves: Curves, look: Look) -> "Figure":
    figure, axes = panels.lay_out(panels.group(curves, ()))
    for axis, (_, rows) in zip(axes, curves, strict=False):
        for method in dict.fromkeys(rows["method"]):
            own = where(rows, method=method)
            l, excess = own["l"], own["excess"]
            style.band(axis, l, excess, own["stderr"], **style.METHODS[method])
            if (seen := np.flatnonzero((l > 0) & (excess > 0))).size and own["exponent"][
                0
            ] < np.inf:
                # Theory gives the slope and not the height, so the line ends at the last estimate.
                last, t = seen[-1], l[seen][len(seen) // 4 :]
                shape = np.exp(np.minimum(own["exponent"][0] * (l[last] - t), 700)) * np.sqrt(
                    l[last] / t
                )
                marks: style.Line = {
                    "marker": "o",
                    "markersize": 4.5,
                    "markerfacecolor": "none",
                    "color": style.GREY,
                }
                every = 1 + len(t) // 15
                axis.plot(
                    t[::-every],
                    (excess[last] * shape)[::-every],
                    linestyle="",
                    label="predicted, $e^{-Zl}/\\sqrt{l}$",
                    **marks,
                )
        for column, line in BOUND_LINES.items():
            if np.isfinite(own[column]).any():
                axis.plot(own["l"], 10.0 ** own[column].clip(min=-300), zorder=1, **line)
        if (look.yscale or "log") == "log":
            axis.set_ylim(max(rows["excess"][rows["excess"] > 0].min(initial=1) / 10, 1e-17), 10)
    look.apply(axes, LABELS["l"], LABELS["excess"], yscale="log")
    style.legend_below(figure, axes)
    return figure


EXPERIMENT = Experiment(
    BoundsCase, Look, draw, ("method", "l", "excess", "stderr", "exponent", "fitted_exponent")
)
