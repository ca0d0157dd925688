"""Find where one rule's curve crosses a target: coarsely on log-spaced l, and then closely."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from math import ceil, nan

import numpy as np

from sslmc_cli.choosers.base import AmongCandidates
from sslmc_cli.models.arrays import Array
from sslmc_cli.models.real_table import TableData
from sslmc_cli.models.spec import MixtureSpec
from sslmc_cli.simulation.moments import UNSEEN, Estimates, Z
from sslmc_cli.simulation.monte_carlo import MonteCarlo, Plain
from sslmc_cli.simulation.scenario import MAX_L, Measurements, Scenario
from sslmc_cli.simulation.shared_fits import SharedFits
from sslmc_cli.solvers import posterior
from sslmc_cli.solvers.base import AVERAGED_TIES
from sslmc_cli.streams import stream

# Budgets count the numbers that trials handle, so the answer is the same on any machine.
COARSE_WORK, MEASURING_WORK, MOST_COARSE_WORK = 2.5e8, 1e9, 4e9
STEP_WORK = 1e4  # of one label of a block, however few its trials
FIT_WORK = 1e5  # of EM in one trial, for each of K × K
FEWEST_TRIALS, MOST_COARSE_TRIALS, MOST_TRIALS = 8, 2000, 200_000
NEAR = 4  # an excess within this factor of the target may be at it, in a coarse search
FAR_LABELS = 100  # of the rarest class, by which a curve has mostly settled


class Basis(IntEnum):
    SIMULATED = auto()
    EXTRAPOLATED = auto()
    LOWER_BOUND = auto()
    UNREACHABLE = auto()

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Crossing:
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


@dataclass(frozen=True)
class _Curve:
    l: Array
    excess: Array
    low: Array
    high: Array
    trials: int
    resolution: float  # the high end where no trial fails


def _crosses_at(l: Array, excess: Array, target: float) -> float:
    """The first l from which the curve stays at or under the target; between points, by its log."""
    last = np.flatnonzero(excess > target).max(initial=-1)
    if last in (-1, len(l) - 1):
        return float(l[0]) if last == -1 else nan
    above, below = np.log(np.maximum(excess[last : last + 2], 1e-300))
    return ceil(l[last] + (l[last + 1] - l[last]) * (above - np.log(target)) / (above - below))


def _work(scenario: Scenario, monte_carlo: MonteCarlo) -> float:
    """About how many numbers one trial handles. The factors are rough, and only set the trials."""
    K, labels, reports = scenario.K, scenario.measurements.ls[-1], len(scenario.measurements.ls)
    M, truth = scenario.M or K, scenario.truth
    is_averaged = scenario.uses_solver and scenario.solver == AVERAGED_TIES
    match = 4 * posterior.steps(K) if is_averaged else 10 * K * M
    if monte_carlo.sees_rare_failures:  # it jumps from one reported l to the next
        return reports * (100 * K * K + match)
    has_densities = isinstance(truth, MixtureSpec) and truth.components is not None
    label = 100 * M if has_densities else 4 * M * min(K, 8)
    if isinstance(scenario.chooser, AmongCandidates):
        label = label * scenario.chooser.candidates + match
    if scenario.has_user_code:  # it reads all the labels again at each call
        label += 5 * M * (labels if scenario.chooser.is_adaptive else reports)
    fit = FIT_WORK * K * K if scenario.learner.varies_by_trial else 0
    return fit + labels * label + reports * match


def may_rise_again(scenario: Scenario) -> bool:
    """More labels can hurt, even on the way to a low limit: one rare point can mislead a rule."""
    (rule,) = scenario.rules
    return not (scenario.is_ideal and rule.confusions(scenario.mixture))


def fit_rngs(block: np.random.Generator, scenario: Scenario) -> list[np.random.Generator]:
    """Every measurement of a search, and its limit, sees the same fits."""
    return [stream(block, f"fit {number}") for number in range(scenario.learner.fits)]


@dataclass(frozen=True)
class Search:
    scenario: Scenario  # with one rule
    monte_carlo: MonteCarlo
    target: float
    trials: int  # of the close measurement; 0 for what the budget allows
    block: np.random.Generator  # names the fits' streams
    rng: np.random.Generator

    def run(self) -> Crossing:
        coarse = longest = self._search_coarsely(8 * self.scenario.K)
        if may_rise_again(self.scenario):
            coarse, longest = self._check_far_out(coarse)
        is_in_sight = coarse.low[-1] <= self.target and coarse.excess[-1] <= NEAR * self.target
        curve = self._around_the_crossing(coarse) if is_in_sight else coarse
        crossing = self._read_off(curve)
        # The last point says how far a crossing was seen to hold, or where the search gave up.
        has_held = crossing.basis is Basis.SIMULATED and longest.l[-1] >= curve.l[-1]
        last = longest if has_held else curve
        return replace(
            crossing, last_l=last.l[-1], last_excess=last.excess[-1], last_high=last.high[-1]
        )

    def _check_far_out(self, coarse: _Curve) -> tuple[_Curve, _Curve]:
        """The curve to go on from, and the longest. If it rises again, the search starts there."""
        top = int(coarse.l[-1])
        far, truth = ceil(FAR_LABELS / min(self.scenario.truth.priors)), self.scenario.truth
        far = min(max(far, len(truth.classes) if isinstance(truth, TableData) else 0), MAX_L)
        while far > top and self._is_too_long(4 * far):
            far //= 2
        if far <= top:
            return coarse, coarse
        longest = self._measure_coarsely(far)
        if (longest.excess[longest.l > top] > self.target).any():
            coarse = longest = self._search_coarsely(far)
        return coarse, longest

    def _read_off(self, curve: _Curve) -> Crossing:
        """The labels are where the excess crosses, and their interval where its two ends do."""
        low, labels, high = (
            _crosses_at(curve.l, own, self.target) for own in (curve.low, curve.excess, curve.high)
        )
        if np.isnan(low):  # even the low end is still above the target
            low = curve.l[-1] + 1
        if np.diff(curve.l).max(initial=1) > 1:
            # Between its points a curve can have steps, as Voting's has at every other label.
            low, high = max(low - 1, 0), high + 1
        is_seen = not np.isnan(high)
        if self.scenario.learner.fits:  # with few, the high end never crosses, whatever the trials
            is_seen = not np.isnan(labels)
        if is_seen:
            return Crossing(labels, low, high, Basis.SIMULATED, curve.trials)
        if np.isnan(predicted := self._extrapolated(curve)):
            return Crossing(nan, low, nan, Basis.LOWER_BOUND, curve.trials)
        return Crossing(max(predicted, low), low, nan, Basis.EXTRAPOLATED, curve.trials)

    def _at(self, ls: Array) -> Scenario:
        counts = np.unique(np.round(ls).clip(max=MAX_L).astype(int))
        return replace(self.scenario, measurements=Measurements(tuple(counts.tolist())))

    def _affordable(self, scenario: Scenario, work: float, most: int) -> int:
        return int(np.clip(work / _work(scenario, self.monte_carlo), FEWEST_TRIALS, most))

    def _dearest_trial(self, scenario: Scenario) -> float:
        return float(np.ravel(self.monte_carlo.farthest(scenario, scenario.rules[0]))[-1])

    def _estimate(self, scenario: Scenario, trials: int) -> tuple[MonteCarlo, Estimates]:
        monte_carlo = self.monte_carlo
        if rngs := fit_rngs(self.block, scenario):
            monte_carlo = shared_fits = SharedFits(Plain(), ceil(trials / len(rngs)))
            blocks = (shared_fits.one_fit(scenario, rng, self.rng.spawn(1)[0]) for rng in rngs)
        else:
            size = monte_carlo.block_size(scenario)
            blocks = (
                monte_carlo.estimate(scenario, self.rng.spawn(1)[0], min(size, trials - start))
                for start in range(0, trials, size)
            )
        return monte_carlo, sum(blocks, next(blocks))

    def _measure(self, scenario: Scenario, trials: int) -> _Curve:
        (rule,), (monte_carlo, estimates) = scenario.rules, self._estimate(scenario, trials)
        excess, limits = estimates["excess", rule.name], monte_carlo.limits(scenario, rule)
        low, high = monte_carlo.interval(excess, limits)
        trials = monte_carlo.trials_behind(estimates)
        resolution = UNSEEN * self._dearest_trial(scenario) / trials + Z * limits.integration
        return _Curve(
            np.array(scenario.measurements.ls), excess.mean, low, high, trials, resolution
        )

    def _log_spaced(self, top: int) -> Scenario:
        return self._at(np.append(0, np.geomspace(1, top, 1 + int(2 * np.log2(top)))))

    def _is_too_long(self, top: int) -> bool:
        stepping = (
            0
            if self.monte_carlo.sees_rare_failures
            else top * STEP_WORK * max(self.scenario.learner.fits, 1)
        )
        work = stepping + FEWEST_TRIALS * _work(self._log_spaced(top), self.monte_carlo)
        return work > MOST_COARSE_WORK

    def _measure_coarsely(self, top: int) -> _Curve:
        log_spaced = self._log_spaced(top)
        return self._measure(
            log_spaced, self._affordable(log_spaced, COARSE_WORK, MOST_COARSE_TRIALS)
        )

    def _search_coarsely(self, top: int) -> _Curve:
        """From this top on, to an l that seems to be past the crossing, or as far as it can."""
        while True:
            curve = self._measure_coarsely(top)
            higher = min(top * (100 if self.monte_carlo.sees_rare_failures else 4), MAX_L)
            is_past = curve.high[-1] <= self.target or curve.excess[-1] <= self.target / NEAR
            if is_past or top == MAX_L or self._is_too_long(higher):
                return curve
            top = higher

    def _close_in(self, first: float, last: float) -> _Curve:
        """On as many points as do not cost most of the trials."""
        many, few = (self._at(np.linspace(first, last, points)) for points in (60, 16))
        scenario = many if _work(many, self.monte_carlo) < 2 * _work(few, self.monte_carlo) else few
        trials = self._affordable(scenario, MEASURING_WORK, MOST_TRIALS)
        # A few times the budget is worth it, if that brings the target into sight.
        enough = ceil(4 * UNSEEN * self._dearest_trial(scenario) / self.target)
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

    def _around_the_crossing(self, coarse: _Curve) -> _Curve:
        """Measure closely, from the last l that is surely above the target to a little past it."""
        target = self.target
        first = coarse.l[np.flatnonzero(coarse.low > target).max(initial=0)]
        guess = _crosses_at(coarse.l, np.minimum(coarse.high, NEAR * coarse.excess), target)
        slack = 1.1 if self.monte_carlo.sees_rare_failures else 1.5
        last = slack * (coarse.l[-1] if np.isnan(guess) else guess) + 1
        curve = self._close_in(first, last)
        has_crossed, could_see_it = curve.high[-1] <= target, target > 2 * curve.resolution
        if could_see_it and not has_crossed:
            return self._close_in(first, 2 * last)
        return curve
