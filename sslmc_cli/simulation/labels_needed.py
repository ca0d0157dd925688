"""How many labels a rule needs to bring its excess risk down to a target, and keep it there."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.special import stdtrit

from sslmc_cli.arrays import Array
from sslmc_cli.rules.base import Rule
from sslmc_cli.simulation import search
from sslmc_cli.simulation.importance import deepest_monte_carlo
from sslmc_cli.simulation.moments import Estimates, Moments, Name
from sslmc_cli.simulation.monte_carlo import LEARNER, Plain, floor_of
from sslmc_cli.simulation.scenario import Scenario
from sslmc_cli.simulation.search import Basis, Crossing, Search, fit_rngs
from sslmc_cli.simulation.shared_fits import SharedFits
from sslmc_cli.simulation.spread import is_above
from sslmc_cli.stage1.base import Stage1
from sslmc_cli.streams import stream
from sslmc_cli.theory.label_bounds import labels_necessary, labels_sufficient
from sslmc_cli.theory.swap_bound import SwapBound

FEWEST_FITS, MOST_FITS = 50, 1000  # for a limit, where each trial has its own fit
# "Unreachable" is a strong word, so a limit's interval is one of 99.9%.
LIMIT_QUANTILE, LIMIT_Z = 0.9995, 3.3


@dataclass(frozen=True)
class Limit:
    """The excess risk with unlimited labels, and its 99.9% interval.

    With a tolerance it is the chance that this excess lies above the tolerance.
    """

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, limit_by_fit: Array, scenario: Scenario) -> "Limit":
        """Average the limiting excess risk over the fits of Stage 1, and give its interval."""
        margin, worst = LIMIT_Z * scenario.integration_stderr, 1 - 1 / scenario.K
        if tolerance := scenario.measurements.tolerance:
            limit_by_fit, margin, worst = is_above(limit_by_fit - margin, 0, tolerance), 0, 1
        moments = Moments.of(limit_by_fit)
        mean, fits = float(moments.mean), moments.trials
        if fits > 1:
            margin += float(moments.stderr * stdtrit(fits - 1, LIMIT_QUANTILE))
        # A local optimum that no fit has found may have this share, and err as much as a guess.
        unseen_share = min(-np.log(1 - LIMIT_QUANTILE) / fits, 1) if scenario.learner.fits else 0
        low = mean * (1 - unseen_share) - margin
        high = mean + unseen_share * worst + margin
        return cls(mean, max(low, min(mean, 0)), high)


def _fit_stage1(scenario: Scenario, rng: np.random.Generator) -> Iterator[Stage1]:
    """Yield enough fits of Stage 1 to average the excess risk with unlimited labels over."""
    if rngs := fit_rngs(rng, scenario):
        for fit_rng in rngs:
            yield scenario.learner.learn(scenario.truth, fit_rng, 1)
    else:
        affordable = search.MEASURING_WORK / (search.FIT_WORK * scenario.K**2)
        fits = int(np.clip(affordable, FEWEST_FITS, MOST_FITS))
        yield scenario.learner.learn(scenario.truth, stream(rng, "fit"), fits)


def _find_limits(
    scenario: Scenario, rng: np.random.Generator
) -> tuple[dict[Rule, Limit], dict[Name, float]]:
    """Return each rule's excess risk with unlimited labels, and the learner's mean reports.

    A rule that does not know its limit is left out.
    """
    limits_by_fit: dict[Rule, list[Array]] = {rule: [] for rule in scenario.rules}
    reports = []
    for stage1 in _fit_stage1(scenario, rng):
        reports.append(stage1.reports)
        for rule in list(limits_by_fit):
            if (limit := rule.limit(stage1, scenario.label_distribution)) is None:
                del limits_by_fit[rule]
            else:
                limits_by_fit[rule].append((limit - floor_of(scenario, stage1)).round(15))
    limits = {
        rule: Limit.of(np.concatenate(parts), scenario) for rule, parts in limits_by_fit.items()
    }
    mean_reports = {
        (key, LEARNER): float(np.mean([report[key] for report in reports])) for key in reports[0]
    }
    return limits, mean_reports


def limiting_excess(scenario: Scenario, rule: Rule, seed: int = 0) -> float | None:
    """Return the excess risk with unlimited labels, or None if the rule does not know it."""
    limits, _ = _find_limits(replace(scenario, rules=(rule,)), np.random.default_rng(seed))
    return limits[rule].mean if limits else None


def _proved_ranges(scenario: Scenario, target: float) -> dict[Rule, tuple[float, float]]:
    """Return each rule's labels necessary and sufficient, with NaN for what is not proved."""
    ranges: dict[Rule, tuple[float, float]] = dict.fromkeys(scenario.rules, (np.nan, np.nan))
    is_of_mean = not scenario.measurements.tolerance  # the bounds say nothing of a chance
    if scenario.is_ideal and is_of_mean and target > 0:
        necessary = labels_necessary(SwapBound(scenario.mixture), target)
        for rule in scenario.rules:
            bound = rule.cycle_bound(scenario.mixture)
            sufficient = labels_sufficient(bound, target, necessary) if bound else np.nan
            ranges[rule] = necessary, sufficient
    return ranges


def _find_crossing(rule_search: Search, limit: Limit | None) -> Crossing:
    """Search for the labels needed, unless even unlimited labels surely miss the target."""
    is_unreachable = rule_search.target <= max(limit.low if limit else 0, 0)
    crossing = Crossing(basis=Basis.UNREACHABLE) if is_unreachable else rule_search.run()
    return replace(crossing, limit=limit.mean if limit else np.nan)


def labels_needed(
    scenario: Scenario,
    target: float,
    plain_only: bool,
    trials: int,
    rng: np.random.Generator,
    block_trials: int = 1,
) -> Estimates:
    """Find the labels that each rule needs to keep its excess risk within the target.

    If the scenario has a tolerance, the target is for the chance of an excess above it instead.
    The fields of each rule's Crossing are returned as the estimates of one trial, since to the
    runner the whole search is one trial of one block. trials is the number for each close
    measurement, or 0 to choose it. plain_only rules out importance sampling.
    """
    limits, values = _find_limits(scenario, rng)
    for rule, (necessary, sufficient) in _proved_ranges(scenario, target).items():
        one_rule = replace(scenario, rules=(rule,))
        monte_carlo = Plain() if plain_only else deepest_monte_carlo(one_rule)
        if scenario.learner.fits:
            monte_carlo = SharedFits(Plain(), 1)
        search_rng = stream(rng, f"search {rule}")
        rule_search = Search(
            one_rule, monte_carlo, target, trials, rng, search_rng, necessary, sufficient
        )
        crossing = _find_crossing(rule_search, limits.get(rule))
        values |= {(key, rule.name): value for key, value in vars(crossing).items()}
        values["labels_necessary", rule.name] = necessary
        values["labels_sufficient", rule.name] = sufficient
        for end in ("low", "high"):
            values[f"limit_{end}", rule.name] = getattr(limits.get(rule), end, np.nan)
    return Estimates.of({name: np.array([value], float) for name, value in values.items()})


def crossing_of(estimates: Estimates, rule: Rule) -> Crossing:
    """Rebuild a rule's Crossing from the estimates that `labels_needed` returned."""
    names = (field.name for field in fields(Crossing))
    values = {name: estimates[name, rule.name].mean.item() for name in names}
    return Crossing(**values | {"basis": Basis(values["basis"])})
