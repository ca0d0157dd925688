"""From a scenario's estimates to its rows of the table, and the notes to read them with."""

from collections.abc import Iterator, Sequence

import numpy as np

from sslmc_cli.choosers.informative import Informative
from sslmc_cli.choosers.per_class import PER_CLASS
from sslmc_cli.experiments.base import Note
from sslmc_cli.models.arrays import Array
from sslmc_cli.result_table import Rows
from sslmc_cli.rules.base import Rule
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.simulation.monte_carlo import LEARNER, MonteCarlo
from sslmc_cli.simulation.scenario import Scenario
from sslmc_cli.solvers.base import AVERAGED_TIES
from sslmc_cli.stage1.clusterer import SAMPLE_ROWS
from sslmc_cli.stage1.memberships import GivenClusters
from sslmc_cli.stage1.wrong_model import WrongModel

MATERIAL = 0.1  # a smaller change leaves what a reader concludes as it is

ROUNDING = 1e-12
NO_BETTER = 0.97  # of an error; chance alone brings a floor a little lower
ROWS_FOR_A_LABEL = 20  # with fewer, labels drawn from a sample vary visibly more than fresh ones


def mismatch_rows(
    scenario: Scenario, monte_carlo: MonteCarlo, estimates: Estimates, rule: Rule
) -> Rows:
    keys = ("mismatch", "mismatch_stderr", "mismatch_low", "mismatch_high")
    if not rule.makes_match:
        return dict.fromkeys(keys, np.full(len(scenario.measurements.ls), np.nan))
    mismatch = estimates["mismatch", rule.name]
    ends = monte_carlo.interval(mismatch, monte_carlo.limits(scenario, rule, "mismatch"))
    return dict(zip(keys, (mismatch.mean, mismatch.stderr, *ends), strict=True))


def _gap_rows(scenario: Scenario, estimates: Estimates, rule: Rule) -> Rows:
    if ("gap", rule.name) in estimates:
        gap = estimates["gap", rule.name]
        return {"gap": gap.mean, "gap_stderr": gap.stderr}
    excess = estimates["excess", rule.name]
    of_itself = 0 if rule == scenario.measurements.reference else np.nan  # or it does not serve
    return {"gap": of_itself * np.ones_like(excess.mean), "gap_stderr": of_itself * excess.stderr}


def _rule_rows(
    scenario: Scenario, monte_carlo: MonteCarlo, estimates: Estimates, rule: Rule
) -> Rows:
    l, excess = np.asarray(scenario.measurements.ls), estimates["excess", rule.name]
    limits, least = monte_carlo.limits(scenario, rule), scenario.bayes_error
    low, high = monte_carlo.interval(excess, limits)
    rows = {
        "method": np.full(len(l), rule.name, object),
        "l": l,
        "nRep": monte_carlo.trials_behind(estimates),
        "error": least + excess.mean,
        "stderr": np.hypot(excess.stderr, limits.integration),
        "bayes_error": least,
        "excess": excess.mean,
        **_gap_rows(scenario, estimates, rule),
        "excess_low": low,
        "excess_high": high,
    }
    if scenario.measured_on_rows:
        # The floor varies between fits too, so the error has its own spread.
        error = estimates["error", rule.name]
        low, high = monte_carlo.interval(error, monte_carlo.limits(scenario, rule, "error"))
        rows |= {"error": error.mean, "stderr": error.stderr, "error_low": low, "error_high": high}
    if scenario.measurements.mismatch:
        rows |= mismatch_rows(scenario, monte_carlo, estimates, rule)
    return rows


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


def curve_rows(scenario: Scenario, monte_carlo: MonteCarlo, estimates: Estimates) -> Rows:
    parts = [_rule_rows(scenario, monte_carlo, estimates, rule) for rule in scenario.rules]
    return stacked(parts) | learner_columns(scenario, estimates)


FEW_FAILURES = Note(
    "few failures",
    "where few or no trials fail, standard errors are too small: trust excess_low and excess_high",
    is_general=True,
)


def few_failures(rows: Rows) -> list[Note]:
    """Where the interval reaches twice as far as the standard error suggests, and that matters.

    It matters beside the error itself, and beside the height of the whole curve.
    """
    above = rows["excess_high"] - rows["excess"]
    scale = np.minimum(rows["error" if "error" in rows else "excess"], rows["excess"].max())
    misleads = (above > 4 * rows["stderr"]) & (above > MATERIAL * scale)
    return [FEW_FAILURES] if misleads.any() else []


def places(l: Array) -> str:
    return f"at l = {l[0]}" if len(l) == 1 else f"at {len(l)} points from l = {l.min()}"


def _naming_notes(scenario: Scenario) -> Iterator[str]:
    """Where K clusters that are given, or wrong, do not stand one for each class."""
    stage1 = scenario.typical_stage1
    regret = stage1.regret[..., 0]
    extra = regret[np.arange(stage1.K), stage1.true_match].sum() - regret.min(axis=0).sum()
    if (
        scenario.measured_on_rows
        and extra > ROUNDING
        and any(r.needs.one_to_one for r in scenario.rules)
    ):
        yield (
            f"some class is the commonest in no cluster, so one-to-one rules stay {extra:.2g} or "
            "more above the floor, and labels chosen by region can mislead them; plurality serves"
        )
    if scenario.measurements.mismatch and stage1.has_rival_match:
        yield "several one-to-one namings have the least error, and mismatch accepts only one"


def scenario_notes(scenario: Scenario) -> Iterator[str]:
    is_fixed = isinstance(scenario.learner, GivenClusters | WrongModel)
    names_matter = scenario.measured_on_rows or scenario.measurements.mismatch
    if is_fixed and scenario.M == scenario.K and names_matter:
        yield from _naming_notes(scenario)
    if isinstance(scenario.chooser, Informative) and not scenario.believes_the_truth:
        yield (
            "the believed model is not the truth, and informative labels go where it is surest, "
            "which can be far worse than random ones; sampling: least_sure, with methods: "
            "plurality, trusts no model"
        )


def model_notes(scenario: Scenario, rows: Rows, *, is_balanced: bool = False) -> list[Note]:
    notes, classes = [], rows["K"]
    if 1 - 1 / classes - rows["bayes_error"] < ROUNDING * classes:
        text = "the components are so alike that the excess is lost in rounding, of about 1e-16"
        notes.append(Note("rounding", text))
    if share := rows.get("unconverged"):
        text = (
            f"{scenario.learner.algorithm} did not converge in {share:.2%} of the fits, which count"
        )
        notes.append(Note("unconverged", text))
    commonest = 1 - (1 / classes if is_balanced else max(scenario.truth.priors))
    if rows.get("floor", 0) >= NO_BETTER * commonest:
        text = (
            f"the floor, {rows['floor']:.3g}, is no better than always naming the commonest class "
            f"({commonest:.3g}): these clusters say next to nothing of the classes"
        )
        notes.append(Note("useless clusters", text))
    return notes


def sample_notes(scenario: Scenario, labels: float) -> list[Note]:
    """A learner's trials draw their labels from a large sample of the mixture."""
    if scenario.measured_on_rows or not scenario.learner.fits:
        return []
    most = SAMPLE_ROWS / ROWS_FOR_A_LABEL
    if scenario.chooser == PER_CLASS:
        most *= scenario.K * min(scenario.truth.priors)
    text = (
        f"each fit draws its labels from {SAMPLE_ROWS:,} points of the mixture, "
        f"so beyond l = {most:,.0f} the excess can be a little too high"
    )
    return [Note("small sample", text)] if labels > most else []


def tie_notes(scenario: Scenario, rules: Sequence[Rule], trials: float) -> list[Note]:
    """With random ties, once there are so many trials that a rule's bias could show."""
    return [
        Note(
            "tie bias",
            f"with ties: random, {rule} can be off by up to {stderrs:.2g} standard errors beyond "
            f"its interval; ties: average has no such bias, for K ≤ {AVERAGED_TIES.max_classes}",
        )
        for rule in rules
        if scenario.solver != AVERAGED_TIES and (stderrs := rule.random_tie_bias * trials**0.5) > 1
    ]


def curve_notes(scenario: Scenario, monte_carlo: MonteCarlo, rows: Rows) -> list[Note]:
    notes, excess, labelled = [], rows["excess"], rows["l"] > 0
    if monte_carlo.sees_rare_failures:
        vague = (rows["excess_high"] > 1.5 * excess) | (excess < monte_carlo.least_excess)
        if (doubtful := rows["l"][labelled & vague]).size:
            text = (
                f"importance sampling is not to be trusted {places(doubtful)}: excess_high is "
                f"over 1.5 times the excess, or the excess below {monte_carlo.least_excess:g}"
            )
            notes.append(Note("vague", text))
    elif not scenario.learner.fits:
        notes += few_failures(rows)
    return notes + model_notes(scenario, rows) + sample_notes(scenario, rows["l"].max())
