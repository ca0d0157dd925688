"""How many labels a rule needs to bring its excess risk down to a target, and keep it there."""

from bisect import bisect_left
from dataclasses import dataclass, fields, replace
from enum import IntEnum, auto
from math import ceil, nan

import numpy as np

from sslmc_cli.models.arrays import Array
from sslmc_cli.models.learnt import Models
from sslmc_cli.rules.base import Rule
from sslmc_cli.simulation.estimator import LEARNER, Estimator
from sslmc_cli.simulation.estimators import deepest_estimator
from sslmc_cli.simulation.intervals import UNSEEN, Z
from sslmc_cli.simulation.moments import Estimates, Moments, Name
from sslmc_cli.simulation.plain import Plain
from sslmc_cli.simulation.scenario import MAX_L, Readout, Scenario
from sslmc_cli.simulation.streams import stream
from sslmc_cli.solvers import subsets
from sslmc_cli.solvers.averaged_ties import AveragedTies

# Budgets count the numbers that trials handle, so the answer is the same on any machine.
SCOUTING_WORK, MEASURING_WORK, MOST_SCOUTING_WORK = 2.5e8, 1e9, 4e9
STEP_WORK = 1e4  # of one label of a block, however few its trials
FEWEST_TRIALS, MOST_SCOUTS, MOST_TRIALS = 8, 2000, 200_000
FEWEST_FITS, MOST_FITS = 50, 1000
FAR_LABELS = 100  # of the rarest class, by which a curve has mostly settled


class Basis(IntEnum):
    SIMULATED = auto()
    EXTRAPOLATED = auto()
    LOWER_BOUND = auto()
    UNREACHABLE = auto()

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Need:
    """What the search found, named as in the table. What it did not find is NaN."""

    labels: float = nan
    labels_low: float = nan  # the 95% interval
    labels_high: float = nan
    basis: Basis = Basis.UNREACHABLE
    trials: float = nan
    limit: float = nan  # the excess risk with unlimited labels
    last_l: float = nan  # the largest that was simulated
    last_excess: float = nan  # there
    last_high: float = nan  # the high end of its interval

    @classmethod
    def of(cls, estimates: Estimates, rule: Rule) -> "Need":
        found = {field.name: estimates[field.name, rule.name].mean.item() for field in fields(cls)}
        return cls(**found | {"basis": Basis(found["basis"])})


@dataclass(frozen=True)
class _Curve:
    l: Array
    excess: Array
    low: Array
    high: Array
    trials: int
    resolution: float  # the high end where no trial fails


def _work(scenario: Scenario, estimator: Estimator) -> float:
    """About how many numbers one trial handles."""
    K, labels, reports = scenario.K, scenario.readout.ls[-1], len(scenario.readout.ls)
    match = 4 * subsets.steps(K) if scenario.solver == AveragedTies() else 10 * K * K
    if estimator.sees_rare_failures:  # it jumps from one reported l to the next
        return reports * (100 * K * K + match)
    label = 4 * K * min(K, 8) if scenario.truth.components is None else 100 * K
    if scenario.has_user_code:  # it reads all the labels again for each report
        label += 5 * K * reports
    fit = 1e5 * K * K if scenario.learner.columns() else 0
    return fit + labels * label + reports * match


def _learn(scenario: Scenario, rng: np.random.Generator) -> Models:
    """Enough fits to average over, where each trial has its own."""
    affordable = MEASURING_WORK / (1e5 * scenario.K**2)
    fits = int(np.clip(affordable, FEWEST_FITS, MOST_FITS))
    return scenario.learner.learn(scenario.truth, rng, fits)


def limiting_excess(scenario: Scenario, rule: Rule, seed: int = 0) -> float | None:
    """The excess risk with unlimited labels, if the rule knows it."""
    limits = rule.limit(_learn(scenario, np.random.default_rng(seed)), scenario.long_run)
    return None if limits is None else float(limits.mean())


def _crossing(l: Array, excess: Array, target: float) -> float:
    """The first l from which the curve stays at or under the target; between points, by its log."""
    last = np.flatnonzero(excess > target).max(initial=-1)
    if last in (-1, len(l) - 1):
        return float(l[0]) if last == -1 else nan
    above, below = np.log(np.maximum(excess[last : last + 2], 1e-300))
    return ceil(l[last] + (l[last + 1] - l[last]) * (above - np.log(target)) / (above - below))


@dataclass(frozen=True)
class _Search:
    """For one rule: scout on a geometric ladder of l, then measure closely around the crossing."""

    scenario: Scenario
    estimator: Estimator
    target: float
    trials: int  # of the close measurement; 0 for what the budget allows
    rng: np.random.Generator

    def _at(self, ls: Array) -> Scenario:
        counts = np.unique(np.round(ls).clip(max=MAX_L).astype(int))
        return replace(self.scenario, readout=Readout(tuple(counts.tolist())))

    def _affordable(self, scenario: Scenario, work: float, most: int) -> int:
        return int(np.clip(work / _work(scenario, self.estimator), FEWEST_TRIALS, most))

    def _last_reach(self, scenario: Scenario) -> float:
        return float(np.ravel(self.estimator.farthest(scenario, scenario.rules[0]))[-1])

    def _measure(self, scenario: Scenario, trials: int) -> _Curve:
        (rule,), size = scenario.rules, self.estimator.block_size(scenario)
        blocks = (
            self.estimator.estimate(scenario, self.rng.spawn(1)[0], min(size, trials - start))
            for start in range(0, trials, size)
        )
        estimates, limits = sum(blocks, next(blocks)), self.estimator.limits(scenario, rule)
        low, high = self.estimator.interval(estimates, rule, limits)
        resolution = UNSEEN * self._last_reach(scenario) / trials + Z * limits.integration
        excess = estimates["excess", rule.name].mean
        return _Curve(np.array(scenario.readout.ls), excess, low, high, trials, resolution)

    def _ladder(self, top: int) -> Scenario:
        return self._at(np.append(0, np.geomspace(1, top, 1 + int(2 * np.log2(top)))))

    def _is_too_long(self, top: int) -> bool:
        stepping = 0 if self.estimator.sees_rare_failures else top * STEP_WORK
        work = stepping + FEWEST_TRIALS * _work(self._ladder(top), self.estimator)
        return work > MOST_SCOUTING_WORK

    def _look(self, top: int) -> _Curve:
        ladder = self._ladder(top)
        return self._measure(ladder, self._affordable(ladder, SCOUTING_WORK, MOST_SCOUTS))

    def _scout(self, top: int) -> _Curve:
        """From this top on, to an l that seems to be past the crossing, or as far as it can."""
        while True:
            curve = self._look(top)
            higher = min(top * (100 if self.estimator.sees_rare_failures else 4), MAX_L)
            is_past = curve.high[-1] <= self.target or curve.excess[-1] <= self.target / 4
            if is_past or top == MAX_L or self._is_too_long(higher):
                return curve
            top = higher

    def _far_top(self, top: int) -> int:
        far = min(ceil(FAR_LABELS / min(self.scenario.truth.priors)), MAX_L)
        while far > top and self._is_too_long(4 * far):
            far //= 2
        return max(far, top)

    def _close_in(self, first: float, last: float) -> _Curve:
        """On as many points as do not cost most of the trials."""
        many, few = (self._at(np.linspace(first, last, points)) for points in (60, 16))
        scenario = many if _work(many, self.estimator) < 2 * _work(few, self.estimator) else few
        trials = self._affordable(scenario, MEASURING_WORK, MOST_TRIALS)
        # A few times the budget is worth it, if that brings the target into sight.
        enough = ceil(4 * UNSEEN * self._last_reach(scenario) / self.target)
        if trials < enough <= 5 * trials:
            trials = enough
        return self._measure(scenario, self.trials or trials)

    def _extrapolated(self, curve: _Curve) -> float:
        """Follow all the confusions down, each by its own cost and exponent."""
        (rule,), scenario = self.scenario.rules, self.scenario
        wrong = rule.confusions(scenario.mixture) if scenario.is_ideal else None
        if not wrong or not len(wrong.cost):
            return nan
        log_target = np.log(self.target)
        if (seen := np.flatnonzero((curve.l > 0) & (curve.high < 1.3 * curve.low))).size:
            # The sum is right only to a small factor, which the last clear point measures.
            miss = np.log(curve.excess[seen[-1]]) - wrong.log_excess(curve.l[seen[-1]])
            log_target -= np.clip(miss, -np.log(3), np.log(3))
        counts = range(10**15)
        found = bisect_left(counts, True, key=lambda l: wrong.log_excess(l) <= log_target)
        return found if found < len(counts) else nan

    def _around_the_crossing(self, scouted: _Curve) -> _Curve:
        target = self.target
        first = scouted.l[np.flatnonzero(scouted.low > target).max(initial=0)]
        guess = _crossing(scouted.l, np.minimum(scouted.high, 4 * scouted.excess), target)
        slack = 1.1 if self.estimator.sees_rare_failures else 1.5
        last = slack * (scouted.l[-1] if np.isnan(guess) else guess) + 1
        curve = self._close_in(first, last)
        stopped_short = curve.high[-1] > target > 2 * curve.resolution
        return self._close_in(first, 2 * last) if stopped_short else curve

    def run(self, *, may_rise_again: bool) -> Need:
        target, curve = self.target, self._scout(8 * self.scenario.K)
        longest, top = curve, int(curve.l[-1])
        if may_rise_again and (far := self._far_top(top)) > top:
            longest = self._look(far)
            if (longest.excess > target)[longest.l > top].any():
                longest = curve = self._scout(far)
        if curve.low[-1] <= target and curve.excess[-1] <= 4 * target:
            curve = self._around_the_crossing(curve)

        low, labels, high = (
            _crossing(curve.l, own, target) for own in (curve.low, curve.excess, curve.high)
        )
        low, basis = curve.l[-1] + 1 if np.isnan(low) else low, Basis.SIMULATED
        if np.diff(curve.l).max(initial=1) > 1:
            # Between its points a curve can have steps, as Voting's has at every other label.
            low, high = max(low - 1, 0), high + 1
        if np.isnan(high):
            labels = np.maximum(self._extrapolated(curve), low)
            basis = Basis.LOWER_BOUND if np.isnan(labels) else Basis.EXTRAPOLATED
        if basis is not Basis.SIMULATED or curve.l[-1] > longest.l[-1]:
            longest = curve
        last = longest.l[-1], longest.excess[-1], longest.high[-1]
        return Need(labels, low, high, basis, curve.trials, nan, *last)


def _need(search: _Search, limits: Array | None) -> Need:
    """limits has one value for each fit, where each trial has its own."""
    if limits is None:  # more labels can hurt, and only a known limit rules that out
        return search.run(may_rise_again=True) if search.target > 0 else Need()
    limit = Moments.of(limits)
    doubt = Z * limit.stderr if limit.trials > 1 else 0
    is_reachable = search.target > max(float(limit.mean - doubt), 0.0)
    need = search.run(may_rise_again=False) if is_reachable else Need()
    return replace(need, limit=float(limit.mean))


def labels_needed(
    scenario: Scenario,
    target: float,
    plain_only: bool,
    trials: int,
    rng: np.random.Generator,
    block_trials: int = 1,
) -> Estimates:
    """Each field of each rule's Need. To the runner, the whole search is one trial of one block."""
    models = _learn(scenario, stream(rng, "fit"))
    found: dict[Name, float] = {(key, LEARNER): own.mean() for key, own in models.reports.items()}
    for rule in scenario.rules:
        own = replace(scenario, rules=(rule,))
        estimator = Plain() if plain_only else deepest_estimator(own)
        search = _Search(own, estimator, target, trials, stream(rng, f"search {rule}"))
        need = _need(search, rule.limit(models, scenario.long_run))
        found |= {(key, rule.name): value for key, value in vars(need).items()}
    return Estimates.of({name: np.array([value], float) for name, value in found.items()})
