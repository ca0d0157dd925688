"""From a scenario's estimates to its rows of the table, and the doubts about them."""

from collections.abc import Sequence

import numpy as np

from sslmc_cli.experiments.notes import Note, few_failures, places
from sslmc_cli.rules.base import Rule
from sslmc_cli.simulation.estimator import LEARNER, Estimator
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.simulation.scenario import Scenario
from sslmc_cli.solvers.averaged_ties import AveragedTies
from sslmc_cli.tables.table import Rows

ROUNDING = 1e-12


def _mismatch_rows(estimates: Estimates, rule: Rule, count: int) -> Rows:
    if not rule.makes_match:
        return dict.fromkeys(("mismatch", "mismatch_stderr"), np.full(count, np.nan))
    mismatch = estimates["mismatch", rule.name]
    return {"mismatch": mismatch.mean, "mismatch_stderr": mismatch.stderr}


def _rule_rows(scenario: Scenario, estimator: Estimator, estimates: Estimates, rule: Rule) -> Rows:
    l, excess = np.asarray(scenario.readout.ls), estimates["excess", rule.name]
    gap, gap_stderr = np.zeros(len(l)), 0 * excess.stderr  # of PC_SSL to itself
    if ("gap", rule.name) in estimates:
        gap, gap_stderr = estimates["gap", rule.name].mean, estimates["gap", rule.name].stderr
    limits, least = estimator.limits(scenario, rule), scenario.bayes_error
    low, high = estimator.interval(estimates, rule, limits)
    return {
        "method": np.full(len(l), rule.name, object),
        "l": l,
        "nRep": estimates.trials,
        "error": least + excess.mean,
        "stderr": np.hypot(excess.stderr, limits.integration),
        "bayes_error": least,
        "excess": excess.mean,
        "gap": gap,
        "gap_stderr": gap_stderr,
        "excess_low": low,
        "excess_high": high,
    } | (_mismatch_rows(estimates, rule, len(l)) if scenario.readout.mismatch else {})


def stacked(parts: list[Rows]) -> Rows:
    """The rows of several rules. What is not an array is the same for all."""
    return {
        key: np.concatenate([part[key] for part in parts]) if isinstance(own, np.ndarray) else own
        for key, own in parts[0].items()
    }


def learner_columns(scenario: Scenario, estimates: Estimates) -> Rows:
    named = estimates.moments.items()
    reports = {key: float(own.mean) for (key, whose), own in named if whose == LEARNER}
    return scenario.learner.columns() | reports


def curve_rows(scenario: Scenario, estimator: Estimator, estimates: Estimates) -> Rows:
    parts = [_rule_rows(scenario, estimator, estimates, rule) for rule in scenario.rules]
    return stacked(parts) | learner_columns(scenario, estimates)


def model_doubts(rows: Rows) -> list[Note]:
    """What any number that comes from these models must be read with."""
    notes = []
    classes = rows["K"]
    if 1 - 1 / classes - rows["bayes_error"] < ROUNDING * classes:
        text = "the components are so alike that the excess is lost in rounding, of about 1e-16"
        notes.append(Note("rounding", text))
    if share := rows.get("unconverged"):
        text = f"EM did not converge in {share:.2%} of the fits, which count"
        notes.append(Note("unconverged", text))
    return notes


def tie_doubts(rules: Sequence[Rule], trials: float) -> list[Note]:
    """With random ties, once there are so many trials that a rule's bias could show."""
    return [
        Note(
            "tie bias",
            f"with ties: random, {rule} can be off by up to {stderrs:.2g} standard errors beyond "
            f"its interval; ties: average has no such bias, for K ≤ {AveragedTies.max_classes}",
        )
        for rule in rules
        if (stderrs := rule.random_tie_bias * trials**0.5) > 1
    ]


def doubts(estimator: Estimator, rows: Rows) -> list[Note]:
    notes, excess, labelled = [], rows["excess"], rows["l"] > 0
    if estimator.sees_rare_failures:
        vague = (rows["excess_high"] > 1.5 * excess) | (excess < estimator.least_excess)
        if (doubtful := rows["l"][labelled & vague]).size:
            text = (
                f"importance sampling is not to be trusted {places(doubtful)}: excess_high is "
                f"over 1.5 times the excess, or the excess below {estimator.least_excess:g}"
            )
            notes.append(Note("vague", text))
    else:
        notes += few_failures(rows)
    return notes + model_doubts(rows)
