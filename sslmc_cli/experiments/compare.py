"""Is naming clusters better than what people use instead (Section 9.3)? On held-out rows."""

from dataclasses import replace
from importlib.metadata import version
from math import ceil, inf
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from sslmc_cli.config.fields import choice, in_range, kind, real, spelling, whole
from sslmc_cli.config.typed_numbers import count, count_beside_K
from sslmc_cli.errors import SettingError, listed
from sslmc_cli.experiments.base import Experiment, Note
from sslmc_cli.experiments.curve_rows import (
    gap_rows,
    learner_columns,
    model_notes,
    stacked,
    tie_notes,
)
from sslmc_cli.experiments.error import MAX_CANDIDATES, ErrorCase
from sslmc_cli.experiments.methods import METHOD
from sslmc_cli.experiments.settings import LABEL_COUNTS, MAX_COUNT, MAX_K
from sslmc_cli.figures.settings import CompareFigureSettings
from sslmc_cli.models.real_table import TableData
from sslmc_cli.models.spec import MixtureSpec
from sslmc_cli.result_table import Rows
from sslmc_cli.rules import CLASSIFIERS, RULES
from sslmc_cli.rules.base import Rule
from sslmc_cli.rules.own_classifier import OwnClassifier
from sslmc_cli.simulation.moments import Estimates, Name, TrialBounds
from sslmc_cli.simulation.scenario import Measurements
from sslmc_cli.stage1.held_out import HeldOut

L_PER_K = (1, 2, 5, 10)
MIXTURES_POOL = 1000


def _pool(value: Any) -> int | str:
    return (
        "all" if spelling(str(value)) == "all" else in_range(value, count(value), 1, MAX_CANDIDATES)
    )


class CompareCase(ErrorCase):
    holds_out: ClassVar = True
    # As class variables, these keys of `error` are none here.
    l_max: ClassVar = None  # type: ignore[misc]
    bias: ClassVar = 0.0  # type: ignore[misc]
    bias_in: ClassVar = "both"  # type: ignore[misc]
    learnt: ClassVar = None  # type: ignore[misc]
    learnt_priors: ClassVar = None  # type: ignore[misc]
    estimator: ClassVar = "plain"  # type: ignore[misc]
    mismatch: ClassVar = False  # type: ignore[misc]

    nRep: Annotated[int, *whole(1, MAX_COUNT)] = 400
    """The number of trials, which the splits share."""
    pool: Annotated[int | str, *kind(_pool, {"type": ["integer", "string"]})] = 100
    """The rows from which a chooser picks each one; all for every row without a label."""
    l_per_K: Annotated[tuple[int, ...] | None, *LABEL_COUNTS] = None
    """Instead of l: the numbers of labels as multiples of K; 1, 2, 5 and 10 if not given."""
    clusters_per_K: Annotated[int | None, *whole(1, MAX_K, count_beside_K)] = None
    """Instead of clusters: their number as a multiple of K."""
    test: Annotated[float, *real(1e-9, 1 - 1e-9)] = 0.3
    """The share of each class that is held out, to measure the error."""
    metric: Annotated[str, *choice("error", "balanced_error")] = "error"
    """The share of test rows that are wrong, or the mean of the classes' shares."""
    reference: Annotated[Rule | None, *METHOD] = None
    """The method from which each gap is measured; the first if not given."""

    @model_validator(mode="after")
    def _one_way_to_count(self) -> Self:
        for key in ("l", "clusters"):
            if vars(self)[key] and vars(self)[f"{key}_per_K"]:
                raise SettingError(key, f"does not go with {key}_per_K; give one or the other")
        if not self.l:
            self.l_per_K = self.l_per_K or L_PER_K
        if not self.data and self.u == inf:
            if "u" in self.model_fields_set:
                raise SettingError("u", "a mixture's pool needs a finite number of points")
            self.u = MIXTURES_POOL
        return self

    @property
    def ls(self) -> tuple[int, ...]:
        return self.l or tuple(multiple * self.K for multiple in self.l_per_K or ())

    @property
    def needs_learner(self) -> bool:
        return self.sampling.uses_clusters or any(rule.uses_clusters for rule in self.methods)

    @property
    def wanted_clusters(self) -> int | None:
        return self.clusters or (self.clusters_per_K and self.clusters_per_K * self.K)

    @property
    def libraries(self) -> dict[str, str]:
        has_own = any(isinstance(rule, OwnClassifier) for rule in self.methods)
        is_fitted = has_own or self._learner.is_fitted
        return {"scikit-learn": version("scikit-learn")} if is_fitted else {}

    @property
    def _truth(self) -> MixtureSpec | TableData:
        return self._table.data if self._table else self.spec

    @property
    def _learner(self) -> HeldOut:
        inner = self._table_learner if self.needs_learner else None
        inner = inner and replace(inner, fits=0)  # so that more splits top a result up
        is_balanced = self.metric == "balanced_error"
        return HeldOut(inner, self.test, self.u, str(self.scale), is_balanced, fits=self.fits)

    @property
    def measurements(self) -> Measurements:
        return Measurements(self.ls, reference=self.reference or self.methods[0])

    def _choose_methods(self) -> None:
        if "methods" not in self.model_fields_set:
            super()._choose_methods()
            self.methods += (RULES["supervised"], *CLASSIFIERS.values())
        self.reference = self.reference or self.methods[0]
        if self.reference not in self.methods:
            own = f"the methods of this case, {listed([rule.name for rule in self.methods])}"
            raise SettingError("reference", f"{self.reference} is not among {own}")

    def _check_scenario(self) -> None:
        (pooled, _), l = self._learner.sizes(self._truth), self.ls[-1]
        key, pool = "l" if self.l else "l_per_K", f"the pool of {self.data or 'the mixture'}"
        if l > (labelled := pooled[1:].sum()):
            mend = "; multiples of K go in l_per_K" if l % 1000 == 0 else ""
            raise SettingError(
                key, f"{l:,} labels are more than the {labelled:,} that {pool} can give{mend}"
            )
        if self.sampling.chooses_class and ceil(l / self.K) > (fewest := pooled[1:].min()):
            raise SettingError(
                key,
                f"{self.sampling} takes {ceil(l / self.K):,} labels of a class, "
                f"and {pool} has only {fewest:,} rows of its smallest",
            )
        for rule in self.methods:
            if pooled.sum() > (most := rule.needs.max_pool):
                problem = f"{rule} serves {most:,} rows, and {pool} has {pooled.sum():,}"
                raise SettingError("methods", f"{problem}; cut it with u, or leave that method out")
        self.scenario.check()

    def watched(self) -> dict[Name, TrialBounds]:
        return {name: own for name, own in super().watched().items() if name[0] == "error"}

    def _method_rows(self, estimates: Estimates, rule: Rule) -> Rows:
        scenario, error, count = self.scenario, estimates["error", rule.name], len(self.ls)
        low, high = self.monte_carlo.interval(
            error, self.monte_carlo.limits(scenario, rule, "error")
        )
        floor = learner_columns(scenario, estimates)["floor"] if rule.uses_clusters else np.nan
        return {
            "method": np.full(count, rule.name, object),
            "l": np.array(self.ls),
            "nRep": self.monte_carlo.trials_behind(estimates),
            "error": error.mean,
            "stderr": error.stderr,
            "error_low": low,
            "error_high": high,
            **gap_rows(scenario, estimates, rule),
            "floor": np.full(count, floor),
        }

    def rows(self, estimates: Estimates | None) -> Rows:
        assert estimates
        results = stacked([self._method_rows(estimates, rule) for rule in self.methods])
        settings = {"data": self.data, "K": self.K, "metric": self.metric}
        return settings | results | {"for_notes": estimates}

    def idle_settings(self) -> dict[str, str]:
        idle = {
            key: why
            for key, why in super().idle_settings().items()
            if key not in ("fits", "clusters")
        }
        if not self.needs_learner:
            keys = ("learner", "memberships", "clusters", "clusters_per_K")
            idle |= dict.fromkeys(keys, "where no method or chooser goes by clusters")
        if not self.data:
            idle["test"] = "on a mixture, whose test rows are drawn afresh"
        elif self._learner.sizes(self._truth)[0].sum() < self.u:
            idle["u"] = "where the pool has fewer rows"
        return idle

    def notes_before(self) -> list[str]:
        notes = super().notes_before()
        if untested := np.sum(self._learner.sizes(self._truth)[1][1:] == 0):
            notes.append(
                f"{self.data or 'the mixture'}: classes too small to have a test row: {untested}"
            )
        return notes

    def notes_after(self, rows: Rows) -> list[Note]:
        estimates, notes = rows["for_notes"], self.precision_notes(rows)
        if self.needs_learner:
            learning = {"K": self.K, "bayes_error": np.nan} | learner_columns(
                self.scenario, estimates
            )
            notes += model_notes(self.scenario, learning, is_balanced=self._learner.is_balanced)
        for rule in (rule for rule in self.methods if rule.reports_convergence):
            if share := estimates["unconverged", rule.name].mean.mean():
                text = f"{rule} did not converge in {share:.2%} of its fits, which count"
                notes.append(Note("unconverged classifier", text))
        return notes + tie_notes(self.scenario, self.methods, rows["nRep"])


EXPERIMENT = Experiment(CompareCase, CompareFigureSettings, ())
