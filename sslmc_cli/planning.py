"""How many labels a rule needs to bring its excess risk down to a target, and keep it there."""

from dataclasses import dataclass
from math import ceil, inf

import numpy as np
from scipy.special import stdtrit

from sslmc_cli.arrays import Array
from sslmc_cli.cases.curve import CurveCase
from sslmc_cli.cases.settings import MAX_L
from sslmc_cli.estimators import ESTIMATORS, deepest_estimator
from sslmc_cli.rules.base import Rule
from sslmc_cli.runner.simulate import Execution, simulate
from sslmc_cli.scenario import Scenario

# Budgets are in the guessed seconds of trial_seconds, so the answer is the same on any machine.
SCOUTING_SECONDS, MEASURING_SECONDS = 0.25, 1.0
FEWEST_TRIALS, MOST_SCOUTS, MOST_TRIALS = 8, 2000, 200_000
LONGEST_TRIAL_SECONDS = 0.5
FITS = 1000


@dataclass(frozen=True)
class Need:
    limit: float  # the excess risk with unlimited labels
    labels: int | None = None  # None if the target is out of reach, or beyond what was simulated
    low: int | None = None  # the 95% interval; an end that was not found is None
    high: int | None = None
    trials: int = 0
    extrapolated: bool = False  # labels then comes from the exponent, and has no interval


def limiting_excess(scenario: Scenario, rule: Rule, seed: int = 0) -> float | None:
    """The excess risk with unlimited labels, if the rule knows it."""
    models = scenario.learner.learn(scenario.truth.spec, np.random.default_rng(seed), FITS)
    return rule.limit(models, scenario.source)


def trial_seconds(case: CurveCase) -> float:
    return ESTIMATORS[case.estimator].trial_seconds(case.scenario)


def _with_best_estimator(case: CurveCase, rule: Rule) -> CurveCase:
    case = case.model_copy(update={"methods": (rule,), "l_max": None, "target_stderr": None})
    return case.model_copy(update={"estimator": deepest_estimator(case.scenario).name})


def _affordable(case: CurveCase, ls: Array, seconds: float, most: int) -> CurveCase:
    case = case.model_copy(update={"l": tuple(np.unique(np.round(ls).astype(int)).tolist())})
    trials = np.clip(seconds / trial_seconds(case), FEWEST_TRIALS, most)
    return case.model_copy(update={"nRep": int(trials)})


def _measure(case: CurveCase) -> tuple[Array, Array, Array]:
    """l, the excess, and the half-width of its 95% interval."""
    rows = case.rows(simulate([case.simulation()], Execution(jobs=1))[0])
    excess, width = rows["excess"], stdtrit(case.nRep - 1, 0.975) * rows["stderr"]
    if case.estimator == "plain":
        # Where no trial failed, the excess is still only known to be under 3/n, or under the last.
        for n in np.flatnonzero(excess[1:] == 0) + 1:
            width[n] = min(3 / case.nRep, excess[n - 1] + width[n - 1])
    return rows["l"], excess, width


def _crossing(l: Array, excess: Array, target: float) -> int | None:
    """The first l from which the curve stays at or under the target; between points, by its log."""
    last = np.flatnonzero(excess > target).max(initial=-1)
    if last in (-1, len(l) - 1):
        return int(l[0]) if last == -1 else None
    above, below = np.log(np.maximum(excess[last : last + 2], 1e-300))
    return ceil(l[last] + (l[last + 1] - l[last]) * (above - np.log(target)) / (above - below))


def _extrapolated(case: CurveCase, l: int, excess: float, target: float) -> int | None:
    """Follow exp(−Z·l)/√l down from a measured point. Z is known for the correct model only."""
    scenario = case.scenario
    Z, labels = case.methods[0].exponent(scenario.typical_models.true), float(l)
    if not scenario.is_ideal or np.isnan(Z) or not l:
        return None
    for _ in range(20):
        labels = max(l, l + (np.log(excess / target) - np.log(labels / l) / 2) / Z)
    return ceil(labels) if inf > Z else None


def labels_needed(case: CurveCase, method: Rule, target: float) -> Need:
    """Scout on a geometric ladder of l, then measure closely around the crossing."""
    limit = limiting_excess(case.scenario, method, case.seed) or 0.0
    if limit >= target:
        return Need(limit)
    case, top = _with_best_estimator(case, method), 8 * case.K
    plain = case.estimator == "plain"
    while True:
        ladder = np.append(0, np.geomspace(1, top, 1 + int(2 * np.log2(top))))
        scout = _affordable(case, ladder, SCOUTING_SECONDS, MOST_SCOUTS)
        l, excess, width = _measure(scout)
        first = int(l[np.flatnonzero(excess - 2 * width > target).max(initial=0)])
        if excess[-1] + width[-1] <= target or excess[-1] == 0:
            break
        if top == MAX_L or 4 * trial_seconds(scout) > LONGEST_TRIAL_SECONDS:
            return Need(limit, low=first + 1)
        top = min(top * (4 if plain else 100), MAX_L)

    last = (_crossing(l, excess + 2 * width, target) or top) * (1.5 if plain else 1.05) + 1
    points = 60 if plain and case.solver_name != "scipy" else 12
    final = _affordable(case, np.linspace(first, last, points), MEASURING_SECONDS, MOST_TRIALS)
    l, excess, width = _measure(final)
    low, labels, high = (_crossing(l, excess + side * width, target) for side in (-1, 0, 1))
    if high is not None:
        return Need(limit, labels, low, high, final.nRep)
    seen = np.flatnonzero(width < 0.3 * excess).max(initial=0)
    guess = _extrapolated(case, l[seen], excess[seen], target)
    return Need(limit, guess, int(l[-1]) if low is None else low, extrapolated=guess is not None)
