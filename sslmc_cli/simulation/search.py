"""Find where one rule's curve crosses a target: coarsely on log-spaced l, and then closely.

A curve's interval narrows with more trials, and not with more labels. So the search takes more
labels only while the curve is surely above the target, and from there on it takes more trials.
Where the labels necessary and sufficient are proved, they start the search and bound its answer.
"""

from dataclasses import dataclass, replace
from enum import IntEnum, auto
from math import ceil, isnan, nan

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.choosers.base import AmongCandidates
from sslmc_cli.models.real_table import TableData
from sslmc_cli.models.spec import MixtureSpec
from sslmc_cli.simulation.moments import UNSEEN, Estimates, Z
from sslmc_cli.simulation.monte_carlo import MonteCarlo, Plain
from sslmc_cli.simulation.scenario import MAX_L, Measurements, Scenario
from sslmc_cli.simulation.shared_fits import SharedFits
from sslmc_cli.simulation.spread import EXCEEDS
from sslmc_cli.solvers import posterior
from sslmc_cli.solvers.base import AVERAGED_TIES
from sslmc_cli.streams import stream

# Budgets count the numbers that trials handle, so the answer is the same on any machine.
COARSE_WORK, MEASURING_WORK, MOST_COARSE_WORK = 2.5e8, 1e9, 4e9
STEP_WORK = 1e4  # of one label of a block, however few its trials
FIT_WORK = 1e5  # of EM in one trial, for each of K × K
EFFORTS = (1, 2, 5)  # the work of each close measurement in turn, in units of MEASURING_WORK
FEWEST_TRIALS, MOST_COARSE_TRIALS, MOST_TRIALS = 8, 2000, 200_000

NEAR = 4  # an excess within this factor of the target may be at it, in a coarse search
STRIDE = 4  # the factor by which the search extends l
NARROW_GAP = 1.15  # a curve is interpolated only between two l within this factor
WIDE_RANGE = 2  # a proved range is wide if its ends are further apart than this factor
FAR_LABELS = 100  # of the rarest class, by which a curve has mostly settled
DENSE_POINTS, SPARSE_POINTS = 60, 16  # how many l a close measurement has


class Basis(IntEnum):
    """How the number of labels was obtained, or why there is none."""

    SIMULATED = auto()
    PROVED = auto()
    LOWER_BOUND = auto()
    UNREACHABLE = auto()

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Crossing:
    """The labels that a rule needs, with the table's column names. An unknown value is NaN."""

    labels: float = nan
    labels_low: float = nan  # the 95% interval
    labels_high: float = nan
    basis: Basis = Basis.UNREACHABLE
    trials: float = nan
    limit: float = nan  # the excess risk with unlimited labels
    last_l: float = nan  # the largest l that was simulated
    last_excess: float = nan  # the excess at last_l
    last_high: float = nan  # the high end of that excess's interval


@dataclass(frozen=True)
class Reading:
    """The first l from which some values stay within a target. It is NaN if they end above it."""

    earliest: float
    estimate: float
    latest: float
    is_sharp: bool = True  # False if it falls in a gap too wide to interpolate


def read_crossing(l: Array, values: Array, target: float) -> Reading:
    """Find where values, measured at these l, cross the target for the last time."""
    last_above = np.flatnonzero(values > target).max(initial=-1)
    if last_above == -1:
        return Reading(l[0], l[0], l[0])
    if last_above == len(l) - 1:
        return Reading(l[-1] + 1, nan, nan)
    before, after = l[last_above : last_above + 2]
    log_before, log_after = np.log(np.maximum(values[last_above : last_above + 2], 1e-300))
    share_of_gap = (log_before - np.log(target)) / (log_before - log_after)
    estimate = np.clip(ceil(before + share_of_gap * (after - before)), before + 1, after)
    if after > NARROW_GAP * before + 1:  # the curve may drop anywhere in the gap
        return Reading(before + 1, estimate, after, is_sharp=False)
    # Between its points a curve can have steps, as Voting's has at every other label.
    return Reading(max(estimate - 1, before + 1), estimate, min(estimate + 1, after))


@dataclass(frozen=True)
class _Curve:
    """One rule's excess at some l, with its 95% interval."""

    l: Array
    excess: Array
    low: Array
    high: Array
    trials: int
    resolution: float  # the high end where no trial fails

    def last_surely_above(self, target: float) -> int:
        """Return the last l whose whole interval lies above the target, or else the first l."""
        return int(self.l[np.flatnonzero(self.low > target).max(initial=0)])


def _trial_work(scenario: Scenario, monte_carlo: MonteCarlo) -> float:
    """Estimate how many numbers one trial handles. The rough factors only set the trials."""
    K, labels, reported_ls = scenario.K, scenario.measurements.ls[-1], len(scenario.measurements.ls)
    M, truth = scenario.M or K, scenario.truth
    is_averaged = scenario.uses_solver and scenario.solver == AVERAGED_TIES
    match_work = 4 * posterior.steps(K) if is_averaged else 10 * K * M
    if monte_carlo.sees_rare_failures:  # it jumps from one reported l to the next
        return reported_ls * (100 * K * K + match_work)
    has_densities = isinstance(truth, MixtureSpec) and truth.components is not None
    label_work = 100 * M if has_densities else 4 * M * min(K, 8)
    if isinstance(scenario.chooser, AmongCandidates):
        label_work = label_work * scenario.chooser.candidates + match_work
    if scenario.has_user_code:  # it reads all the labels again at each call
        label_work += 5 * M * (labels if scenario.chooser.is_adaptive else reported_ls)
    fit_work = FIT_WORK * K * K if scenario.learner.varies_by_trial else 0
    return fit_work + labels * label_work + reported_ls * match_work


def _half_octaves(last_l: int) -> Array:
    """Return 0, and the l from 1 to last_l in steps of about √2."""
    return np.append(0, np.geomspace(1, last_l, 1 + int(2 * np.log2(last_l))))


def _spread_between(first_l: int, last_l: int, points: int) -> Array:
    """Return every l from first_l on, until equal ratios take longer steps towards last_l."""
    equal_ratios = np.geomspace(first_l + 1, last_l + 1, points) - 1
    return np.maximum(first_l + np.arange(points), equal_ratios).clip(max=last_l)


def may_rise_again(scenario: Scenario) -> bool:
    """Return whether the rule's excess risk can rise with l, as when a rare point misleads it."""
    (rule,) = scenario.rules
    return not (scenario.is_ideal and rule.confusions(scenario.mixture))


def fit_rngs(block_rng: np.random.Generator, scenario: Scenario) -> list[np.random.Generator]:
    """Return a generator for each fit, so that a search and its limit see the same fits."""
    return [stream(block_rng, f"fit {number}") for number in range(scenario.learner.fits)]


@dataclass(frozen=True)
class Search:
    """The search for the labels that one rule needs.

    If the scenario has a tolerance, the curve is the chance of exceeding it, and the target is a
    chance too. All that is said of the excess below is then said of that chance.
    """

    scenario: Scenario  # with one rule
    monte_carlo: MonteCarlo
    target: float
    trials: int  # of a close measurement; 0 for what the budget allows
    block_rng: np.random.Generator  # names the fits' streams
    rng: np.random.Generator
    necessary: float = nan  # with fewer labels no rule reaches the target; NaN if not proved
    sufficient: float = nan  # with this many or more, this rule does; NaN if not proved

    def run(self) -> Crossing:
        """Find the first l from which the excess stays within the target, and its interval."""
        if not self._can_trials_narrow_the_proved_range():
            return Crossing(self.sufficient, self.necessary, self.sufficient, Basis.PROVED)
        curve = longest = self._extend(self._measure_coarsely(self._first_reach()))
        may_rise = may_rise_again(self.scenario) and not curve.l[-1] >= self.sufficient
        if may_rise and (far_l := self._far_l()) > curve.l[-1]:
            longest = self._measure_coarsely(far_l)
            if (longest.excess[longest.l > curve.l[-1]] > self.target).any():
                curve = longest = self._extend(longest)
        is_near = curve.low[-1] <= self.target and curve.excess[-1] <= NEAR * self.target
        if is_near and (isnan(self.sufficient) or self._can_trials_see_the_target()):
            curve = self._close_in(curve)
        crossing = self._read_off(curve)
        # The last point says how far a crossing was seen to hold, or where the search gave up.
        has_held = crossing.basis is Basis.SIMULATED and longest.l[-1] >= curve.l[-1]
        last = longest if has_held else curve
        return replace(
            crossing, last_l=last.l[-1], last_excess=last.excess[-1], last_high=last.high[-1]
        )

    def _can_trials_narrow_the_proved_range(self) -> bool:
        """Return whether trials could narrow the range from `necessary` to `sufficient`."""
        if isnan(self.sufficient):
            return True
        if self.necessary >= min(self.sufficient, MAX_L):
            return False
        if self._is_too_long(int(self.necessary) + 1):
            return False
        # Trials that cannot see the target can still raise the low end of a wide range.
        return self._can_trials_see_the_target() or self.sufficient > WIDE_RANGE * self.necessary

    def _can_trials_see_the_target(self) -> bool:
        """Return whether the most trials of a close measurement could confirm the target."""
        if self.monte_carlo.sees_rare_failures:
            return True
        scenario, effort = self._scenario_at(np.array([self.necessary + 1])), EFFORTS[-1]
        trials = self._affordable_trials(scenario, effort * MEASURING_WORK, effort * MOST_TRIALS)
        return self.target > self._resolution(scenario, self.monte_carlo, self.trials or trials)

    def _first_reach(self) -> int:
        """Return the last l of the first measurement: one past the crossing, if that is known."""
        usual_l = 8 * self.scenario.K
        if isnan(self.necessary):
            return usual_l
        # A loose `sufficient` lies far past the crossing, and would waste the trials.
        wanted_l = np.fmin(1.5 * self.sufficient, max(STRIDE * self.necessary, usual_l))
        reach = min(ceil(wanted_l) + 1, MAX_L)
        return usual_l if self._is_too_long(reach) else reach

    def _extend(self, curve: _Curve) -> _Curve:
        """Measure the curve coarsely to ever larger l, while it ends above the target.

        Stop early if more trials would help more than more labels, or if the work is past the
        budget.
        """
        stride = 100 if self.monte_carlo.sees_rare_failures else STRIDE
        while True:
            last_l = int(curve.l[-1])
            is_past = curve.high[-1] <= self.target or curve.excess[-1] <= self.target / NEAR
            is_past = is_past or last_l >= self.sufficient
            needs_more_trials = STRIDE * curve.last_surely_above(self.target) < last_l
            next_l = int(np.fmin(min(stride * last_l, MAX_L), self.sufficient))
            if is_past or needs_more_trials or last_l == MAX_L or self._is_too_long(next_l):
                return curve
            curve = self._measure_coarsely(next_l)

    def _far_l(self) -> int:
        """Return an affordable l by which a curve that rises again has mostly done so."""
        truth = self.scenario.truth
        table_rows = len(truth.classes) if isinstance(truth, TableData) else 0
        far_l = min(max(ceil(FAR_LABELS / min(truth.priors)), table_rows), MAX_L)
        while far_l > 1 and self._is_too_long(STRIDE * far_l):
            far_l //= 2
        return far_l

    def _close_in(self, curve: _Curve) -> _Curve:
        """Measure the curve around its crossing, with more work each time, until it is clear."""
        for effort in EFFORTS:
            curve = self._measure_closely(*self._bracket(curve), effort)
            if self._is_final(curve):
                break
        return curve

    def _bracket(self, curve: _Curve) -> tuple[int, int]:
        """Return the last l that is surely above the target, and an l well past the crossing."""
        first_l, last_l = curve.last_surely_above(self.target), int(curve.l[-1])
        if first_l < self.necessary <= last_l:
            first_l = int(self.necessary) - 1
        crossing = read_crossing(curve.l, curve.excess, self.target).latest
        if isnan(crossing):
            return first_l, last_l if self._is_too_long(2 * last_l) else 2 * last_l
        clearly_within = np.minimum(curve.high, NEAR * curve.excess)
        clear_l = read_crossing(curve.l, clearly_within, self.target).estimate
        # On a plateau just under the target, no number of labels brings the high end under it.
        past_l = np.fmin(clear_l, STRIDE * crossing)
        slack = 1.1 if self.monte_carlo.sees_rare_failures else 1.5
        wanted_l = ceil(slack * past_l) + 1
        wanted_l = max(wanted_l, first_l + 1)
        return first_l, min(wanted_l, last_l) if self._is_too_long(wanted_l) else wanted_l

    def _is_final(self, curve: _Curve) -> bool:
        """Return whether another measurement would be unlikely to give a better answer."""
        low, excess, high = (
            read_crossing(curve.l, values, self.target)
            for values in (curve.low, curve.excess, curve.high)
        )
        if not (low.is_sharp and excess.is_sharp):
            return False
        if not isnan(high.estimate):
            return high.is_sharp
        if self.scenario.learner.fits:  # more trials on the same fits leave the high end as it is
            return not isnan(excess.estimate)
        more_trials = 1 if self.trials else EFFORTS[-1]
        return self.target < 2 * curve.resolution / more_trials

    def _read_off(self, curve: _Curve) -> Crossing:
        """Read from a curve the labels that reach the target, with their 95% interval.

        The interval is where the two ends of the curve's interval cross the target. If the curve
        does not show that, give the labels that are proved sufficient, or else a lower bound.
        """
        readings = [
            read_crossing(curve.l, curve.low, self.target).earliest,
            read_crossing(curve.l, curve.excess, self.target).estimate,
            read_crossing(curve.l, curve.high, self.target).latest,
        ]
        proved_range = np.nan_to_num(self.necessary), np.nan_to_num(self.sufficient, nan=np.inf)
        low, labels, high = np.clip(readings, *proved_range)
        # With few fits the high end never crosses, whatever the trials.
        if not isnan(labels if self.scenario.learner.fits else high):
            return Crossing(labels, low, high, Basis.SIMULATED, curve.trials)
        if isnan(self.sufficient):
            return Crossing(nan, low, nan, Basis.LOWER_BOUND, curve.trials)
        return Crossing(self.sufficient, low, self.sufficient, Basis.PROVED, curve.trials)

    def _measure_coarsely(self, last_l: int) -> _Curve:
        """Measure the excess risk cheaply, at log-spaced l from 0 to last_l."""
        scenario = self._scenario_at(_half_octaves(last_l))
        trials = self._affordable_trials(scenario, COARSE_WORK, MOST_COARSE_TRIALS)
        return self._measure(scenario, trials)

    def _measure_closely(self, first_l: int, last_l: int, effort: int) -> _Curve:
        """Measure the excess risk between two l, with `effort` times the usual work.

        The l are dense, unless that would double the work of a trial.
        """
        # Plain trials pass the earlier l anyway, and so the answer rests on this curve alone.
        is_stepping = not self.monte_carlo.sees_rare_failures
        earlier = _half_octaves(first_l) if is_stepping and first_l else np.empty(0)
        dense, sparse = (
            self._scenario_at(np.append(earlier, _spread_between(first_l, last_l, points)))
            for points in (DENSE_POINTS, SPARSE_POINTS)
        )
        dense_work, sparse_work = (
            _trial_work(option, self.monte_carlo) for option in (dense, sparse)
        )
        scenario = dense if dense_work < 2 * sparse_work else sparse
        trials = self._affordable_trials(scenario, effort * MEASURING_WORK, effort * MOST_TRIALS)
        return self._measure(scenario, self.trials or trials)

    def _measure(self, scenario: Scenario, trials: int) -> _Curve:
        """Simulate the scenario's one rule, and return its excess risk and interval at each l."""
        (rule,) = scenario.rules
        monte_carlo, estimates = self._simulate(scenario, trials)
        quantity = EXCEEDS if scenario.measurements.tolerance else "excess"
        excess = estimates[quantity, rule.name]
        low, high = monte_carlo.interval(excess, monte_carlo.limits(scenario, rule, quantity))
        # How a user's rule guesses without labels is unknown, so assume that it fails.
        mean, low, high = np.nan_to_num([excess.mean, low, high], nan=1.0)
        trials = monte_carlo.trials_behind(estimates)
        resolution = self._resolution(scenario, monte_carlo, trials)
        ls = np.array(scenario.measurements.ls)
        return _Curve(ls, mean, low, high, trials, resolution)

    @staticmethod
    def _resolution(scenario: Scenario, monte_carlo: MonteCarlo, trials: int) -> float:
        """Return the high end of the excess's interval at the last l, if no trial fails."""
        (rule,) = scenario.rules
        if scenario.measurements.tolerance:
            return UNSEEN / trials
        costliest_trial = np.ravel(monte_carlo.farthest(scenario, rule))[-1]
        integration_stderr = monte_carlo.limits(scenario, rule).integration
        return float(UNSEEN * costliest_trial / trials + Z * integration_stderr)

    def _simulate(self, scenario: Scenario, trials: int) -> tuple[MonteCarlo, Estimates]:
        """Run fresh trials. Return the MonteCarlo that ran them, and its estimates."""
        monte_carlo = self.monte_carlo
        if rngs := fit_rngs(self.block_rng, scenario):
            monte_carlo = shared_fits = SharedFits(Plain(), ceil(trials / len(rngs)))
            blocks = (shared_fits.one_fit(scenario, rng, self.rng.spawn(1)[0]) for rng in rngs)
        else:
            size = monte_carlo.block_size(scenario)
            blocks = (
                monte_carlo.estimate(scenario, self.rng.spawn(1)[0], min(size, trials - start))
                for start in range(0, trials, size)
            )
        return monte_carlo, sum(blocks, next(blocks))

    def _scenario_at(self, ls: Array) -> Scenario:
        """Return the search's scenario, measured at these l once they are rounded."""
        counts = np.unique(np.round(ls).clip(max=MAX_L).astype(int))
        tolerance = self.scenario.measurements.tolerance
        measurements = Measurements(tuple(counts.tolist()), tolerance=tolerance)
        return replace(self.scenario, measurements=measurements)

    def _affordable_trials(self, scenario: Scenario, work: float, most: int) -> int:
        """Return how many trials fit in a budget of work, from FEWEST_TRIALS up to `most`."""
        return int(np.clip(work / _trial_work(scenario, self.monte_carlo), FEWEST_TRIALS, most))

    def _is_too_long(self, last_l: int) -> bool:
        """Return whether even the fewest trials to this l are past the budget."""
        scenario = self._scenario_at(_half_octaves(last_l))
        work = FEWEST_TRIALS * _trial_work(scenario, self.monte_carlo)
        if not self.monte_carlo.sees_rare_failures:
            work += last_l * STEP_WORK * max(self.scenario.learner.fits, 1)
        return work > MOST_COARSE_WORK
