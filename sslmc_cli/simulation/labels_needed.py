"""How many labels a rule needs to bring its excess risk down to a target, and keep it there."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.special import stdtrit

from sslmc_cli.models.arrays import Array
from sslmc_cli.rules.base import Rule
from sslmc_cli.simulation import search
from sslmc_cli.simulation.importance import deepest_monte_carlo
from sslmc_cli.simulation.moments import Estimates, Moments, Name
from sslmc_cli.simulation.monte_carlo import LEARNER, Plain, floor_of
from sslmc_cli.simulation.scenario import Scenario
from sslmc_cli.simulation.search import Basis, Crossing, Search, fit_rngs
from sslmc_cli.simulation.shared_fits import SharedFits
from sslmc_cli.stage1.base import Stage1
from sslmc_cli.streams import stream

FEWEST_FITS, MOST_FITS = 50, 1000  # for a limit, where each trial has its own
SURE = 0.9995  # "unreachable" is a strong word, so a limit's interval is one of 99.9%


@dataclass(frozen=True)
class Limit:
    """The excess risk with unlimited labels, and how far off it may be."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, by_fit: Array, scenario: Scenario) -> "Limit":
        moments, margin = Moments.of(by_fit), 3.3 * scenario.integration_stderr
        mean, fits = float(moments.mean), moments.trials
        if fits > 1:
            margin += float(moments.stderr * stdtrit(fits - 1, SURE))
        # The share that another optimum may have, which none of a learner's fits has found.
        unseen = min(-np.log(1 - SURE) / fits, 1) if scenario.learner.fits else 0
        low, high = mean * (1 - unseen) - margin, mean + unseen * (1 - 1 / scenario.K) + margin
        return cls(mean, max(low, min(mean, 0)), high)


def _learnt(scenario: Scenario, rng: np.random.Generator) -> Iterator[Stage1]:
    """Enough fits to average over."""
    if rngs := fit_rngs(rng, scenario):
        for own in rngs:
            yield scenario.learner.learn(scenario.truth, own, 1)
    else:
        affordable = search.MEASURING_WORK / (search.FIT_WORK * scenario.K**2)
        fits = int(np.clip(affordable, FEWEST_FITS, MOST_FITS))
        yield scenario.learner.learn(scenario.truth, stream(rng, "fit"), fits)


def _limits(
    scenario: Scenario, rng: np.random.Generator
) -> tuple[dict[Rule, Limit], dict[Name, float]]:
    """Of the rules that know theirs; and how the learning went."""
    by_fit: dict[Rule, list[Array]] = {rule: [] for rule in scenario.rules}
    reports = []
    for stage1 in _learnt(scenario, rng):
        reports.append(stage1.reports)
        for rule in list(by_fit):
            if (limit := rule.limit(stage1, scenario.label_distribution)) is None:
                del by_fit[rule]
            else:
                by_fit[rule].append((limit - floor_of(scenario, stage1)).round(15))
    limits = {rule: Limit.of(np.concatenate(own), scenario) for rule, own in by_fit.items()}
    return limits, {(k, LEARNER): float(np.mean([own[k] for own in reports])) for k in reports[0]}


def limiting_excess(scenario: Scenario, rule: Rule, seed: int = 0) -> float | None:
    """The excess risk with unlimited labels, if the rule knows it."""
    limits, _ = _limits(replace(scenario, rules=(rule,)), np.random.default_rng(seed))
    return limits[rule].mean if limits else None


def _crossing_for(own: Search, limit: Limit | None) -> Crossing:
    if own.target <= max(limit.low if limit else 0, 0):
        return Crossing(limit=limit.mean if limit else np.nan)
    return replace(own.run(), limit=limit.mean if limit else np.nan)


def labels_needed(
    scenario: Scenario,
    target: float,
    plain_only: bool,
    trials: int,
    rng: np.random.Generator,
    block_trials: int = 1,
) -> Estimates:
    """Each field of each rule's Crossing. To the runner, the search is one trial of one block."""
    limits, found = _limits(scenario, rng)
    for rule in scenario.rules:
        own = replace(scenario, rules=(rule,))
        monte_carlo = Plain() if plain_only else deepest_monte_carlo(own)
        if scenario.learner.fits:
            monte_carlo = SharedFits(Plain(), 1)
        own_search = Search(own, monte_carlo, target, trials, rng, stream(rng, f"search {rule}"))
        crossing = _crossing_for(own_search, limits.get(rule))
        found |= {(key, rule.name): value for key, value in vars(crossing).items()}
        for end in ("low", "high"):
            found[f"limit_{end}", rule.name] = getattr(limits.get(rule), end, np.nan)
    return Estimates.of({name: np.array([value], float) for name, value in found.items()})


def crossing_of(estimates: Estimates, rule: Rule) -> Crossing:
    found = {field.name: estimates[field.name, rule.name].mean.item() for field in fields(Crossing)}
    return Crossing(**found | {"basis": Basis(found["basis"])})
