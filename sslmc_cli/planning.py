"""How many labels a rule needs to bring its excess risk down to a target, and keep it there."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from math import ceil, nan

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.engines.intervals import UNSEEN, Z
from sslmc_cli.engines.moments import Estimates, Moments, Name
from sslmc_cli.engines.streams import stream
from sslmc_cli.estimators import deepest_estimator
from sslmc_cli.estimators.base import LEARNER, Estimator
from sslmc_cli.estimators.plain import Plain
from sslmc_cli.rules.base import Rule
from sslmc_cli.scenario import MAX_L, Report, Scenario
from sslmc_cli.stages.learners import Models, WrongModel

# Budgets are in the guessed seconds of trial_seconds, so the answer is the same on any machine.
SCOUTING_SECONDS, MEASURING_SECONDS = 0.25, 1.0
LONGEST_SCOUTING_SECONDS = 4.0
LABEL_SECONDS = 5e-6  # what a step of a block costs, however few its trials
FEWEST_TRIALS, MOST_SCOUTS, MOST_TRIALS = 8, 2000, 200_000
FEWEST_FITS, MOST_FITS = 50, 1000


@dataclass(frozen=True)
class Need:
    """What the search found. What it did not find is NaN."""

    limit: float = nan  # the excess risk with unlimited labels
    labels: float = nan
    low: float = nan  # the 95% interval. Without a high end, labels is extrapolated
    high: float = nan
    trials: float = nan
    searched: float = nan  # the largest l that was simulated
    last_excess: float = nan  # the excess risk there


@dataclass(frozen=True)
class _Curve:
    l: Array
    excess: Array
    low: Array
    high: Array
    trials: int
    resolution: float  # the high end where no trial fails


def _learn(scenario: Scenario, rng: np.random.Generator) -> Models:
    """Enough fits to average over, where each trial has its own."""
    affordable = MEASURING_SECONDS / max(scenario.learner.seconds(scenario.K), 1e-9)
    fits = int(np.clip(affordable, FEWEST_FITS, MOST_FITS))
    return scenario.learner.learn(scenario.truth.spec, rng, fits)


def limiting_excess(scenario: Scenario, rule: Rule, seed: int = 0) -> float | None:
    """The excess risk with unlimited labels, if the rule knows it."""
    limits = rule.limit(_learn(scenario, np.random.default_rng(seed)), scenario.source)
    return None if limits is None else float(limits.mean())


def may_rise_again(scenario: Scenario, limit: float) -> bool:
    """Under a wrong model more labels can hurt, and only a known limit rules that out."""
    return bool(np.isnan(limit)) and isinstance(scenario.learner, WrongModel)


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
    first_top: int  # the l up to which it scouts, even if the target is met long before
    rng: np.random.Generator

    def _at(self, ls: Array) -> Scenario:
        counts = np.unique(np.round(ls).clip(max=MAX_L).astype(int))
        return replace(self.scenario, report=Report(tuple(counts.tolist())))

    def _affordable(self, scenario: Scenario, seconds: float, most: int) -> int:
        return int(np.clip(seconds / self.estimator.trial_seconds(scenario), FEWEST_TRIALS, most))

    def _last_reach(self, scenario: Scenario) -> float:
        return float(np.ravel(self.estimator.reach(scenario, scenario.rules[0]))[-1])

    def _measure(self, scenario: Scenario, trials: int) -> _Curve:
        (rule,), size = scenario.rules, self.estimator.block_size(scenario.K)
        blocks = (
            self.estimator.estimate(scenario, self.rng.spawn(1)[0], min(size, trials - start))
            for start in range(0, trials, size)
        )
        estimates, limits = sum(blocks, next(blocks)), self.estimator.limits(scenario, rule)
        low, high = self.estimator.interval(estimates, rule, limits)
        resolution = UNSEEN * self._last_reach(scenario) / trials + Z * limits.integration
        excess = estimates["excess", rule.name].mean
        return _Curve(np.array(scenario.report.ls), excess, low, high, trials, resolution)

    def _ladder(self, top: int) -> Scenario:
        return self._at(np.append(0, np.geomspace(1, top, 1 + int(2 * np.log2(top)))))

    def _is_too_long(self, top: int) -> bool:
        stepping = 0 if self.estimator.sees_rare_failures else top * LABEL_SECONDS
        seconds = stepping + FEWEST_TRIALS * self.estimator.trial_seconds(self._ladder(top))
        return seconds > LONGEST_SCOUTING_SECONDS

    def _scout(self) -> _Curve:
        """Up to an l that seems to be past the crossing, or as far as the budget goes."""
        top = self.first_top
        while True:
            ladder = self._ladder(top)
            curve = self._measure(ladder, self._affordable(ladder, SCOUTING_SECONDS, MOST_SCOUTS))
            higher = min(top * (100 if self.estimator.sees_rare_failures else 4), MAX_L)
            is_past = curve.high[-1] <= self.target or curve.excess[-1] <= self.target / 4
            if is_past or top == MAX_L or self._is_too_long(higher):
                return curve
            top = higher

    def _close_in(self, first: float, last: float) -> _Curve:
        """On as many points as do not cost most of the trials."""
        many, few = (self._at(np.linspace(first, last, points)) for points in (60, 16))
        seconds = self.estimator.trial_seconds
        scenario = many if seconds(many) < 2 * seconds(few) else few
        trials = self._affordable(scenario, MEASURING_SECONDS, MOST_TRIALS)
        # A few times the budget is worth it, if that brings the target into sight.
        enough = ceil(4 * UNSEEN * self._last_reach(scenario) / self.target)
        if trials < enough <= 5 * trials:
            trials = enough
        return self._measure(scenario, self.trials or trials)

    def _extrapolated(self, curve: _Curve) -> float:
        """Follow all the confusions down, each by its own cost and exponent."""
        (rule,), scenario = self.scenario.rules, self.scenario
        wrong = rule.confusions(scenario.typical_models.true) if scenario.is_ideal else None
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

    def run(self) -> Need:
        curve, target = self._scout(), self.target
        scouted = curve
        is_above = curve.low > target
        if not is_above[-1]:
            first = curve.l[np.flatnonzero(is_above).max(initial=0)]
            guesses = _crossing(curve.l, np.minimum(curve.high, 4 * curve.excess), target)
            slack = 1.1 if self.estimator.sees_rare_failures else 1.5
            last = slack * np.nan_to_num(guesses, nan=curve.l[-1]) + 1
            curve = self._close_in(first, last)
            if curve.high[-1] > target > 2 * curve.resolution:  # the scouts stopped short
                curve = self._close_in(first, 2 * last)
        low, labels, high = (
            _crossing(curve.l, own, target) for own in (curve.low, curve.excess, curve.high)
        )
        low = np.nan_to_num(low, nan=curve.l[-1] + 1)
        if np.diff(curve.l).max(initial=1) > 1:
            # Between its points a curve can have steps, as Voting's has at every other label.
            low, high = max(low - 1, 0), high + 1
        if np.isnan(high):
            labels = np.maximum(self._extrapolated(curve), low)
        longest = max(curve, scouted, key=lambda own: own.l[-1])
        return Need(nan, labels, low, high, curve.trials, longest.l[-1], longest.excess[-1])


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
        own, limits = replace(scenario, rules=(rule,)), rule.limit(models, scenario.source)
        limit = Moments.of(np.array([nan]) if limits is None else limits)
        # Fitted models each have a limit, so their mean has an error.
        floor = np.nan_to_num(limit.mean - Z * np.nan_to_num(limit.stderr))
        need = Need(float(limit.mean))
        if target > floor.clip(min=0):
            estimator = Plain() if plain_only else deepest_estimator(own)
            top = scenario.K * (128 if may_rise_again(scenario, need.limit) else 8)
            search = _Search(own, estimator, target, trials, top, stream(rng, f"search {rule}"))
            need = replace(search.run(), limit=need.limit)
        found |= {(key, rule.name): value for key, value in vars(need).items()}
    return Estimates.of({name: np.array([value], float) for name, value in found.items()})


def search_seconds(scenario: Scenario, trials: int) -> float:
    """A rough time for labels_needed."""
    first_ladder = replace(scenario, report=Report((8 * scenario.K,)))
    trial = deepest_estimator(first_ladder).trial_seconds(first_ladder)
    return len(scenario.rules) * max(1.5 * MEASURING_SECONDS, (3 * FEWEST_TRIALS + trials) * trial)
