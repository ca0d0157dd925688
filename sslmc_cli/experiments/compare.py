"""Is naming clusters better than what people use instead (Section 9.3)? On held-out rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from math import ceil, inf
from typing import Annotated, Any

import numpy as np
from pydantic import PrivateAttr

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.comparison.intervals import NO_VERDICT_FROM_A_COLUMN, Scores, SharedRows, paired_gap
from sslmc_cli.config.fields import TEXT, in_range, kind, spelling, whole
from sslmc_cli.config.roles import Form, Replaces, Role
from sslmc_cli.config.typed_numbers import count, count_beside_K, items, number
from sslmc_cli.errors import InputError, SettingError, listed
from sslmc_cli.experiments.base import CaseResult, Experiment, Failure, Note
from sslmc_cli.experiments.curve_rows import learner_columns, model_notes, stacked, tie_notes
from sslmc_cli.experiments.methods import METHOD, METRIC
from sslmc_cli.experiments.scenario_case import MAX_CANDIDATES, WithScenario
from sslmc_cli.experiments.settings import LABEL_COUNTS, MAX_COUNT, MAX_K
from sslmc_cli.figures.settings import CompareFigureSettings
from sslmc_cli.kernels.regression import MOST_LABELS
from sslmc_cli.models.metrics import METRICS, Metric
from sslmc_cli.models.real_table import NO_CLASS, TableData
from sslmc_cli.models.spec import MixtureSpec
from sslmc_cli.result_table import Rows
from sslmc_cli.rules import CLASSIFIERS, RULES
from sslmc_cli.rules.base import Rule
from sslmc_cli.rules.user_classifier import FAILURE, WARNING, UserClassifier
from sslmc_cli.simulation.moments import Estimates, Moments, Name, TrialBounds
from sslmc_cli.simulation.monte_carlo import HALF_DIFFERENCE, Plain
from sslmc_cli.simulation.scenario import Measurements
from sslmc_cli.simulation.shared_fits import SharedFits
from sslmc_cli.stage1.held_out import HeldOut
from sslmc_cli.streams import block_stream, stream
from sslmc_cli.tables.options import TEST_SHARE_HINT, ReadOptions

L_PER_K = (1, 2, 5, 10)
MIXTURES_POOL = 1000
BASELINES = ("nearest_neighbour", "logistic", "label_spreading", "em")
MOST_WARNINGS = 3  # of one estimator


def _pool(value: Any) -> int | str:
    """Read the key pool: a number of candidate rows, or all."""
    if spelling(str(value)) == "all":
        return "all"
    return in_range(value, count(value), 1, MAX_CANDIDATES)


def _is_share(value: Any) -> bool:
    try:
        return 0 < number(value) < 1
    except InputError:
        return False


def _test(value: Any) -> float | str:
    """Read a share of the rows. Any other text names a column, whatever it starts with."""
    if isinstance(value, str) and not _is_share(value):
        return str(value)
    return in_range(value, number(value), 1e-9, 1 - 1e-9)


def _tests(value: Any) -> list[Any]:
    """Expand a list or a range of shares, such as 0.2, 0.3. Other text is one column's name."""
    if not isinstance(value, str):
        if not (values := items(value)):
            raise InputError("the list is empty")
        return values
    with suppress(InputError):
        if all(map(_is_share, shares := items(value))):
            return shares
    return [value]


TEST = *kind(_test, {"type": ["number", "string"]}), Form.VERBATIM


class CompareCase(WithScenario):
    nRep: Annotated[int, *whole(1, MAX_COUNT)] = 400
    """The number of trials, which the splits share."""
    pool: Annotated[int | str, *kind(_pool, {"type": ["integer", "string"]})] = 100
    """The rows from which a chooser picks each one; all for every row without a label."""
    l: Annotated[tuple[int, ...] | None, *LABEL_COUNTS, Replaces("l_per_K")] = None
    """The numbers of labels."""
    l_per_K: Annotated[tuple[int, ...] | None, *LABEL_COUNTS, Replaces("l")] = None
    """Instead of l: the numbers of labels as multiples of K; 1, 2, 5 and 10 if not given."""
    clusters_per_K: Annotated[
        int | None, *whole(1, MAX_K, count_beside_K), Role.CLUSTERING, Replaces("clusters")
    ] = None
    """Instead of clusters: their number as a multiple of K."""
    test: Annotated[float | str, *TEST, Role.SPLITS] = 0.3
    """The share of each class that is held out; or the column that is 1, true or test there."""
    groups: Annotated[str | None, *TEXT, Role.SPLITS] = None
    """Rows that share their value in this column stay on one side of every split."""
    metric: Annotated[Metric, *METRIC, Role.CONDITION] = METRICS["error"]
    """What is measured on the test rows; lower is better."""
    reference: Annotated[Rule | None, *METHOD, Role.REFERENCE] = None
    """The method from which each gap is measured; the first if not given."""

    # For the notes, since dealing out the splits again can take seconds.
    _largest_pool: int = PrivateAttr(0)
    _untested_classes: int = PrivateAttr(0)

    @classmethod
    def expanded(cls, key: str, text: Any, context: Any) -> list[Any]:
        return _tests(text) if key == "test" else super().expanded(key, text, context)

    def _complete(self) -> None:
        for key in ("l", "clusters"):
            if vars(self)[key] and vars(self)[f"{key}_per_K"]:
                raise SettingError(key, f"does not go with {key}_per_K; give one or the other")
        if not self.l:
            self.l_per_K = self.l_per_K or L_PER_K
        if not self.data:
            self.refuse("needs data, a table", "groups")
            if isinstance(self.test, str):
                self.refuse(f"a column needs data, a table; {TEST_SHARE_HINT}", "test")
            if self.u == inf and "u" in self.model_fields_set:
                raise SettingError("u", "a mixture's pool needs a finite number of points")
            self.u = MIXTURES_POOL if self.u == inf else self.u
        self.scale = self.scale or "range"
        if self.sampling.uses_clusters or any(rule.uses_clusters for rule in self.methods):
            self.choose_learner(self.clusters or (self.clusters_per_K or 0) * self.K or None, inf)
        if "methods" not in self.model_fields_set:
            self.choose_methods()
            self.methods += (RULES["supervised"], *(CLASSIFIERS[name] for name in BASELINES))
        self.reference = self.reference or self.methods[0]
        if self.reference not in self.methods:
            names = listed([rule.name for rule in self.methods])
            problem = f"{self.reference} is not among the methods of this case, {names}"
            raise SettingError("reference", problem)
        self.scenario.check()
        sizes = self._sizes()
        self._check_budgets(sizes[:, 0, 1:])
        self._largest_pool = int(sizes[:, 0].sum(axis=1).max())
        self._untested_classes = int(np.sum(sizes[:, 1, 1:].max(axis=0) == 0))

    @property
    def reference_rule(self) -> Rule | None:
        return self.reference

    @property
    def read_options(self) -> ReadOptions:
        test = self.test if isinstance(self.test, str) else None
        return replace(super().read_options, groups=self.groups, test=test)

    @property
    def ls(self) -> tuple[int, ...]:
        return self.l or tuple(multiple * self.K for multiple in self.l_per_K or ())

    @property
    def libraries(self) -> dict[str, str]:
        return {"scikit-learn": version("scikit-learn")}

    @property
    def _truth(self) -> MixtureSpec | TableData:
        return self._table.data if self._table else self.spec

    @property
    def _learner(self) -> HeldOut:
        inner = self._table_learner and replace(self._table_learner, fits=0)  # so fits can top up
        return HeldOut(inner, self.test, self.u, str(self.scale), self.metric, fits=self.fits)

    @property
    def measurements(self) -> Measurements:
        return Measurements(self.ls, reference=None, halves=True)

    @property
    def monte_carlo(self) -> SharedFits:
        return SharedFits(Plain(), ceil(self.nRep / self.fits), keeps_scores=True)

    def _split_rngs(self, count: int) -> Iterator[np.random.Generator]:
        """Yield the random generator that a run gives each of its first splits."""
        key = self._truth.stream_key
        return (stream(block_stream(self.seed, key, n), "fit") for n in range(count))

    def split_rows(self) -> list[tuple[Indices, Indices]]:
        """Return the pool and the test rows of each split, as row numbers in the user's table."""
        assert self._table
        table, rows = self._table.data, self._table.rows
        splits = (self._learner.split_rows(table, rng) for rng in self._split_rngs(self.fits))
        return [(rows[np.sort(pool)], rows[np.sort(test)]) for pool, test in splits]

    def _sizes(self) -> Array:
        """Count the rows [split, pool or test, class], where class 0 is for rows without one.

        Only groups and mixtures make the counts differ between splits.
        """
        sizes = []
        for rng in self._split_rngs(self.fits if self.groups or not self.data else 1):
            table, pooled = self._learner.rows(self._truth, rng)
            parts = np.split(table.classes - NO_CLASS, [pooled])
            sizes.append([np.bincount(part, minlength=self.K + 1) for part in parts])
        return np.array(sizes)

    def _check_budgets(self, pooled: Array) -> None:
        """Refuse more labels than a pool can give. pooled[split, class] counts its rows."""
        l = self.ls[-1]
        key, pool = "l" if self.l else "l_per_K", f"the pool of {self.data or 'the mixture'}"
        if l > (labelled := pooled.sum(axis=1).min()):
            raise SettingError(
                key, f"{l:,} labels are more than the {labelled:,} that {pool} can give"
            )
        if self.sampling.chooses_class and ceil(l / self.K) > pooled.min():
            raise SettingError(
                key,
                f"{self.sampling} takes {ceil(l / self.K):,} labels of a class, "
                f"and {pool} has only {pooled.min():,} rows of its smallest",
            )
        if l > MOST_LABELS and CLASSIFIERS["cluster_kernel"] in self.methods:
            raise SettingError(key, f"cluster_kernel takes at most {MOST_LABELS:,} labels")
        if self.ls[0] == 0 and not self._learner.has_additive_error:
            raise SettingError(key, f"{self.metric} needs one label or more")

    def watched(self) -> dict[Name, TrialBounds]:
        """Return the errors that target_stderr applies to. A user's metric has no known bounds."""
        estimates = super().watched().items()
        watched = {name: bounds for name, bounds in estimates if name[0] == "error"}
        unbounded = TrialBounds(inf, 0, least=-inf)
        return dict.fromkeys(watched, unbounded) if self.metric.is_users else watched

    def _effective_groups(self) -> float:
        """Count the groups as Kish does: fewer, the more their sizes differ. NaN without groups."""
        if not isinstance(table := self._truth, TableData) or table.groups is None:
            return np.nan
        sizes = np.bincount(table.groups[table.classes != NO_CLASS])
        return sizes.sum() ** 2 / np.square(sizes).sum()

    def _label_overlap(self) -> Array:
        """Return, for each l, how often the trials of one split label a row. NaN on a mixture."""
        if not isinstance(table := self._truth, TableData):
            return np.full(len(self.ls), np.nan)
        class_sizes = np.bincount(table.classes[table.classes != NO_CLASS])
        weights = self.sampling.class_weights(class_sizes / class_sizes.sum())
        most_favoured = 1 if weights is None else weights.max()  # the class that is labelled most
        labels = self.monte_carlo.trials_per_fit * np.array(self.ls)
        return labels * most_favoured / class_sizes.sum()

    def result(self, estimates: Estimates | None) -> CaseResult:
        assert estimates
        assert self.reference
        learning = {"overlap": np.nan} | learner_columns(self.scenario, estimates)
        label_overlap, groups = self._label_overlap(), self._effective_groups()
        shared = SharedRows(learning["overlap"] if self.data else 0, groups)
        scores, halves = {}, {}
        for rule in self.methods:
            errors = np.array(estimates["error", rule.name].values)
            halves[rule] = np.array(estimates[HALF_DIFFERENCE, rule.name].values).round(14)
            has_failed = np.isnan(errors).any(axis=1)  # a mean of the splits that worked flatters
            errors[has_failed] = halves[rule][has_failed] = np.nan
            scores[rule] = Scores.of(errors, halves[rule], label_overlap)
        parts, splits, count = [], [], len(self.ls)
        for rule in self.methods:
            error = Moments.of(scores[rule].errors)
            limits = self.monte_carlo.limits(self.scenario, rule, "error")
            low, high = self.monte_carlo.interval(error, limits)
            if self.metric.is_users:
                margin = SharedRows().margin(error.stderr, error.trials)
                low, high = error.mean - margin, error.mean + margin
            curve = {"method": np.full(count, rule.name, object), "l": np.array(self.ls)}
            parts.append(
                curve
                | {"nRep": self.monte_carlo.trials_behind(estimates), "error": error.mean}
                | {"stderr": error.stderr, "error_low": low, "error_high": high}
                | paired_gap(scores[rule], scores[self.reference], shared)
                | {"floor": np.full(count, learning["floor"] if rule.uses_clusters else np.nan)}
                | {key: learning[key] for key in ("pool_rows", "overlap")}
                | {"label_overlap": label_overlap, "effective_groups": groups}
            )
            splits.append(
                {key: values.repeat(error.trials) for key, values in curve.items()}
                | {"split": np.tile(np.arange(error.trials), count)}
                | {"error": scores[rule].errors.ravel(), HALF_DIFFERENCE: halves[rule].ravel()}
            )
        settings = {"data": self.data, "K": self.K, "metric": self.metric}
        rows = settings | stacked(parts)
        notes, failures = self._notes(rows, estimates), self._failures(estimates)
        return CaseResult(rows, notes, settings | stacked(splits), failures)

    def _failures(self, estimates: Estimates) -> list[Failure]:
        """Return a failure for each user's classifier that raised, with its first message."""
        failures = []
        for rule in self.methods:
            if messages := estimates.messages_of(rule.name, FAILURE):
                ls = listed(sorted(map(int, messages)))
                cells = f"{rule} has no result on {self.data or 'the mixture'} at l = {ls}"
                failures.append(Failure(cells, next(iter(messages.values()))))
        return failures

    def unused_settings(self) -> dict[str, str]:
        unused = super().unused_settings()
        unused = {key: why for key, why in unused.items() if key not in ("fits", "clusters")}
        if not self._table_learner:
            keys = ("learner", "memberships", "clusters", "clusters_per_K")
            unused |= dict.fromkeys(keys, "where no method or chooser goes by clusters")
        if not self.data:
            unused["test"] = "on a mixture, whose test rows are drawn afresh"
        elif self._largest_pool < self.u < inf:
            unused["u"] = "where the pool has fewer rows"
        return unused

    def notes_before(self) -> list[str]:
        notes = super().notes_before()
        if isinstance(self.test, str) and len(self.methods) > 1:
            notes.append(NO_VERDICT_FROM_A_COLUMN)
        if untested := self._untested_classes:
            problem = f"classes without a test row: {untested}; the error says nothing of them"
            notes.append(f"{self.data or 'the mixture'}: {problem}")
        estimators = (rule for rule in self.methods if isinstance(rule, UserClassifier))
        if with_pool := listed([rule for rule in estimators if rule.unlabelled]):
            notes.append(f"of your estimators, these get the unlabelled pool too: {with_pool}")
        return notes

    def _notes(self, rows: Rows, estimates: Estimates) -> list[Note]:
        """Return the notes on precision, on the clusters, and on the classifiers' warnings."""
        notes = self.precision_notes(rows)
        if self._table_learner:
            learning = learner_columns(self.scenario, estimates)
            learning |= {"K": self.K, "bayes_error": np.nan}
            if not self._learner.has_additive_error:
                del learning["floor"]
            notes += model_notes(self.scenario, learning, is_balanced=self.metric.is_balanced)
        for rule in (rule for rule in self.methods if rule.reports_convergence):
            if share := estimates["unconverged", rule.name].mean.mean():
                text = (
                    f"{rule} did not converge in {share:.2%} of its fits; their errors are included"
                )
                notes.append(Note("unconverged classifier", text))
            for place, text in [*estimates.messages_of(rule.name, WARNING).items()][:MOST_WARNINGS]:
                warning = f"{rule} warns: {text.strip()[:300]}"
                notes.append(Note(f"{rule} {place}", warning, is_general=True))
        return notes + tie_notes(self.scenario, self.methods, rows["nRep"])


EXPERIMENT = Experiment(CompareCase, CompareFigureSettings, (), "error")
