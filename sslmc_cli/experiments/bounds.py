"""The paper's bounds, two close bounds and the exponents, beside the simulated excess risk."""

from typing import Annotated, Self

import numpy as np
from pydantic import PrivateAttr, model_validator

from sslmc_cli.config.fields import choice
from sslmc_cli.config.roles import Role
from sslmc_cli.experiments.base import Experiment, Note
from sslmc_cli.experiments.error import ErrorCase
from sslmc_cli.experiments.methods import METHODS, PAPERS_METHODS
from sslmc_cli.experiments.settings import WithLabels, WithModel, WithTrials
from sslmc_cli.figures.settings import LogYFigureSettings
from sslmc_cli.models.spec import build
from sslmc_cli.result_table import Rows
from sslmc_cli.rules import REFERENCE
from sslmc_cli.rules.base import Rule
from sslmc_cli.runner.blocks import Job
from sslmc_cli.simulation.importance import MONTE_CARLO_KINDS, deepest_monte_carlo
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.theory import bounds, exponents
from sslmc_cli.theory.swap_bound import SwapBound

BOUNDS = ("log10_upper", "log10_lower", "log10_lower_printed", "log10_lemma2")


class BoundsCase(WithTrials, WithLabels, WithModel):
    methods: Annotated[tuple[Rule, ...], *METHODS, Role.METHODS] = PAPERS_METHODS
    """The rules to compare."""
    estimator: Annotated[str | None, *choice(*MONTE_CARLO_KINDS), Role.PRECISION] = None
    """Importance sampling, wherever it applies."""

    _curve: ErrorCase = PrivateAttr()

    @model_validator(mode="after")
    def _build_curve(self) -> Self:
        given = {key: value for key, value in vars(self).items() if value is not None}
        plain = ErrorCase.model_validate(given | {"estimator": "plain"})
        self.estimator = self.estimator or deepest_monte_carlo(plain.scenario).name
        if refusal := MONTE_CARLO_KINDS[self.estimator].refusal(plain.scenario):
            raise refusal
        self._curve = plain.model_copy(update={"estimator": self.estimator})
        return self

    @property
    def row_count(self) -> int:
        return self._curve.row_count

    def job(self) -> Job:
        return self._curve.job()

    def _slopes(self, rule: Rule) -> tuple[float, float]:
        """Return the rule's error exponent at the largest l, and its limit as l grows."""
        if not (confusions := rule.confusions(build(self.spec))):
            return np.nan, np.nan
        return confusions.slope_at(self.ls[-1]), confusions.least_exponent

    def _close_bounds(self) -> Rows:
        """Return the columns of the swap bound and of each rule's cycle bound, rule by rule."""
        model = build(self.spec)
        swap_bound = SwapBound(model)
        log_lower = [swap_bound.log_excess(l) for l in self.ls]
        log_upper = [
            [bound.log_excess(l) if bound else np.nan for l in self.ls]
            for bound in (rule.cycle_bound(model) for rule in self.methods)
        ]
        return {
            "log10_swap_lower": np.tile(log_lower, len(self.methods)) / np.log(10),
            "log10_cycle_upper": np.ravel(log_upper) / np.log(10),
        }

    def rows(self, estimates: Estimates | None) -> Rows:
        rows, model = self._curve.rows(estimates), build(self.spec)
        l, separation, bayes_error = rows["l"], self.spec.separation, rows["bayes_error"]
        logs = dict.fromkeys(BOUNDS, np.full(len(l), np.nan))
        if len(set(self.spec.priors)) == 1:
            logs["log10_upper"] = bounds.log_upper_bound(model.region_mass(model), l)
            if separation:
                for key, page in {"log10_lower": False, "log10_lower_printed": True}.items():
                    logs[key] = bounds.log_lower_bound(
                        self.K, separation, bayes_error, l, page=page
                    )
                logs["log10_lemma2"] = bounds.log_least_probability(self.K, separation, l)
        curves = [rows["method"] == rule.name for rule in self.methods]
        slopes = {
            "exponent": [self._slopes(rule)[0] for rule in self.methods],
            "fitted_exponent": [
                exponents.fitted_exponent(l[curve], rows["excess"][curve], rows["stderr"][curve])
                for curve in curves
            ],
        }
        return (
            {key: value for key, value in rows.items() if key not in ("bias", "gap", "gap_stderr")}
            | {key: np.repeat(value, len(self.ls)) for key, value in slopes.items()}
            | {key: value / np.log(10) for key, value in logs.items()}
            | {"bounds_of": REFERENCE.name}  # the paper's bounds are PC_SSL's, on every rule's rows
            | self._close_bounds()
        )

    def notes_before(self) -> list[str]:
        return self._curve.notes_before()

    def notes_after(self, rows: Rows) -> list[Note]:
        notes = self._curve.notes_after(rows)
        for rule in self.methods:
            shown, final = self._slopes(rule)
            if np.isnan(shown):
                notes.append(
                    Note(
                        "no exponent",
                        f"the error exponent of {rule} has no formula here, so exponent is empty",
                    )
                )
            elif shown > final * (1 + 1e-9):
                text = (
                    f"the exponent of {rule} holds for these l; far beyond them, a confusion "
                    f"that costs almost nothing takes over, with an exponent of {final:.3g}"
                )
                notes.append(Note("cheap confusion", text))
        return notes


EXPERIMENT = Experiment(
    BoundsCase,
    LogYFigureSettings,
    (
        "method",
        "l",
        "excess",
        "stderr",
        "log10_lower",
        "log10_swap_lower",
        "log10_cycle_upper",
        "log10_upper",
        "exponent",
        "fitted_exponent",
    ),
    "excess",
)
