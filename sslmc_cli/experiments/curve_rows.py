"""From a scenario's estimates to its rows of the table."""

from dataclasses import replace

import numpy as np

from sslmc_cli.rules import REFERENCE
from sslmc_cli.rules.base import Rule
from sslmc_cli.simulation.estimator import LEARNER, Estimator
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.simulation.scenario import Scenario
from sslmc_cli.tables.table import Rows


def _mismatch_rows(estimates: Estimates, rule: Rule, count: int) -> Rows:
    if not rule.makes_match:
        return dict.fromkeys(("mismatch", "mismatch_stderr"), np.full(count, np.nan))
    mismatch = estimates["mismatch", rule.name]
    return {"mismatch": mismatch.mean, "mismatch_stderr": mismatch.stderr}


def _gap_rows(estimates: Estimates, rule: Rule) -> Rows:
    if ("gap", rule.name) in estimates:
        gap = estimates["gap", rule.name]
        return {"gap": gap.mean, "gap_stderr": gap.stderr}
    excess = estimates["excess", rule.name]
    of_itself = 0 if rule == REFERENCE else np.nan  # or PC_SSL does not serve
    return {"gap": of_itself * np.ones_like(excess.mean), "gap_stderr": of_itself * excess.stderr}


def _rule_rows(scenario: Scenario, estimator: Estimator, estimates: Estimates, rule: Rule) -> Rows:
    l, excess = np.asarray(scenario.readout.ls), estimates["excess", rule.name]
    limits, least = estimator.limits(scenario, rule), scenario.bayes_error
    low, high = estimator.interval(excess, limits)
    rows = {
        "method": np.full(len(l), rule.name, object),
        "l": l,
        "nRep": estimator.trials_behind(estimates),
        "error": least + excess.mean,
        "stderr": np.hypot(excess.stderr, limits.integration),
        "bayes_error": least,
        "excess": excess.mean,
        **_gap_rows(estimates, rule),
        "excess_low": low,
        "excess_high": high,
    }
    if scenario.is_real:  # the floor varies between fits too, so the error has its own spread
        error = estimates["error", rule.name]
        low, high = estimator.interval(error, replace(limits, least=0))
        rows |= {"error": error.mean, "stderr": error.stderr, "error_low": low, "error_high": high}
    return rows | (_mismatch_rows(estimates, rule, len(l)) if scenario.readout.mismatch else {})


def stacked(parts: list[Rows]) -> Rows:
    """The rows of several rules. What is not an array is the same for all."""
    return {
        key: np.concatenate([part[key] for part in parts]) if isinstance(own, np.ndarray) else own
        for key, own in parts[0].items()
    }


def learner_columns(scenario: Scenario, estimates: Estimates) -> Rows:
    named = estimates.moments.items()
    reports = {key: own.mean.item() for (key, whose), own in named if whose == LEARNER}
    return scenario.learner.columns() | reports


def curve_rows(scenario: Scenario, estimator: Estimator, estimates: Estimates) -> Rows:
    parts = [_rule_rows(scenario, estimator, estimates, rule) for rule in scenario.rules]
    return stacked(parts) | learner_columns(scenario, estimates)
