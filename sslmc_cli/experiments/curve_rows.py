"""From a scenario's estimates to its rows of the table, and the notes to read them with."""

from collections.abc import Iterator, Sequence

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.choosers.informative import Informative
from sslmc_cli.choosers.per_class import PER_CLASS
from sslmc_cli.experiments.base import Note
from sslmc_cli.result_table import Rows
from sslmc_cli.rules.base import Rule
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.simulation.monte_carlo import LEARNER, MonteCarlo
from sslmc_cli.simulation.scenario import Scenario
from sslmc_cli.simulation.spread import EXCEEDS
from sslmc_cli.solvers.base import AVERAGED_TIES
from sslmc_cli.stage1.clusterer import SAMPLE_ROWS
from sslmc_cli.stage1.memberships import GivenClusters
from sslmc_cli.stage1.wrong_model import WrongModel

MATERIAL = 0.1  # a smaller change leaves what a reader concludes as it is

WIDEST_TRUSTED = 1.5  # how many times an estimate its interval may reach
ESTIMATED_LOSS = (
    "in this model, the error of each labelled set is only estimated, from a few points"
)
ROUNDING = 1e-12
NO_BETTER = 0.97  # of an error; chance alone brings a floor a little lower
ROWS_FOR_A_LABEL = 20  # with fewer, labels drawn from a sample vary visibly more than fresh ones


def mismatch_rows(
    scenario: Scenario, monte_carlo: MonteCarlo, estimates: Estimates, rule: Rule
) -> Rows:
    """Return the columns of a rule's chance of a wrong match; blank if it makes no match."""
    keys = ("mismatch", "mismatch_stderr", "mismatch_low", "mismatch_high")
    if not rule.makes_match:
        return dict.fromkeys(keys, np.full(len(scenario.measurements.ls), np.nan))
    mismatch = estimates["mismatch", rule.name]
    ends = monte_carlo.interval(mismatch, monte_carlo.limits(scenario, rule, "mismatch"))
    return dict(zip(keys, (mismatch.mean, mismatch.stderr, *ends), strict=True))


def _exceeds_rows(
    scenario: Scenario, monte_carlo: MonteCarlo, estimates: Estimates, rule: Rule
) -> Rows:
    """Return the columns of the chance that a rule's excess passes the tolerance, or blanks."""
    keys = (EXCEEDS, "exceeds_stderr", "exceeds_low", "exceeds_high")
    columns = dict.fromkeys(keys, np.full(len(scenario.measurements.ls), np.nan))
    if scenario.has_exact_loss(rule):
        exceeds = estimates[EXCEEDS, rule.name]
        ends = monte_carlo.interval(exceeds, monte_carlo.limits(scenario, rule, EXCEEDS))
        columns = dict(zip(keys, (exceeds.mean, exceeds.stderr, *ends), strict=True))
    return {"tolerance": scenario.measurements.tolerance} | columns


def _gap_rows(scenario: Scenario, estimates: Estimates, rule: Rule) -> Rows:
    """Return a rule's error minus the reference's: 0 for that one, and blank if it did not run."""
    if ("gap", rule.name) in estimates:
        gap = estimates["gap", rule.name]
        return {"gap": gap.mean, "gap_stderr": gap.stderr}
    excess = estimates["excess", rule.name]
    no_gap = 0 if rule == scenario.measurements.reference else np.nan
    return {"gap": no_gap * np.ones_like(excess.mean), "gap_stderr": no_gap * excess.stderr}


def _rule_rows(
    scenario: Scenario, monte_carlo: MonteCarlo, estimates: Estimates, rule: Rule
) -> Rows:
    """Return one rule's rows: its error, excess and their intervals at each number of labels."""
    l, excess = np.asarray(scenario.measurements.ls), estimates["excess", rule.name]
    limits, bayes_error = monte_carlo.limits(scenario, rule), scenario.bayes_error
    low, high = monte_carlo.interval(excess, limits)
    rows = {
        "method": np.full(len(l), rule.name, object),
        "l": l,
        "nRep": monte_carlo.trials_behind(estimates),
        "error": bayes_error + excess.mean,
        "stderr": np.hypot(excess.stderr, limits.integration),
        "bayes_error": bayes_error,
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
    if scenario.measurements.tolerance:
        rows |= _exceeds_rows(scenario, monte_carlo, estimates, rule)
    return rows


def stacked(parts: list[Rows]) -> Rows:
    """Stack the rows of several rules. A value that is not an array is the same for all rules."""
    rows = dict(parts[0])
    for key, value in rows.items():
        if isinstance(value, np.ndarray):
            rows[key] = np.concatenate([part[key] for part in parts])
    return rows


def learner_columns(scenario: Scenario, estimates: Estimates) -> Rows:
    """Return the columns about Stage 1: its settings, and the mean of what each fit reported."""
    reports = {
        quantity: moments.mean.item()
        for (quantity, reporter), moments in estimates.moments.items()
        if reporter == LEARNER
    }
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
    """Return a note if an interval reaches twice as far as its standard error suggests.

    A reach that is small beside the error itself, or beside the whole curve's height, gets none.
    """
    above = rows["excess_high"] - rows["excess"]
    scale = np.minimum(rows["error" if "error" in rows else "excess"], rows["excess"].max())
    misleads = (above > 4 * rows["stderr"]) & (above > MATERIAL * scale)
    return [FEW_FAILURES] if misleads.any() else []


def _where_on_curve(l: Array) -> str:
    return f"at l = {l[0]}" if len(l) == 1 else f"at {len(l)} points from l = {l.min()}"


def _naming_notes(scenario: Scenario) -> Iterator[str]:
    """Yield notes if K given or wrong clusters do not stand one for each class."""
    stage1 = scenario.typical_stage1
    regret = stage1.regret[..., 0]
    above_floor = regret[np.arange(stage1.K), stage1.true_match].sum() - regret.min(axis=0).sum()
    if (
        scenario.measured_on_rows
        and above_floor > ROUNDING
        and any(r.needs.one_to_one for r in scenario.rules)
    ):
        yield (
            "some class is the commonest in no cluster, so one-to-one rules stay "
            f"{above_floor:.2g} or more above the floor, and labels chosen by region can mislead "
            "them; use methods: plurality"
        )
    if scenario.measurements.mismatch and stage1.has_rival_match:
        yield "several one-to-one namings have the least error, and mismatch accepts only one"


def scenario_notes(scenario: Scenario) -> Iterator[str]:
    """Yield notes on rules and choosers that do not suit the scenario's clusters."""
    is_fixed = isinstance(scenario.learner, GivenClusters | WrongModel)
    names_matter = scenario.measured_on_rows or scenario.measurements.mismatch
    if is_fixed and scenario.M == scenario.K and names_matter:
        yield from _naming_notes(scenario)
    for rule in scenario.rules:
        if scenario.measurements.tolerance and not scenario.has_exact_loss(rule):
            yield f"exceeds is empty for {rule}: {ESTIMATED_LOSS}"
    if isinstance(scenario.chooser, Informative) and not scenario.believes_the_truth:
        yield (
            "the believed model is not the truth, and informative labels go where it is surest, "
            "which can be far worse than random ones; sampling: least_sure, with methods: "
            "plurality, trusts no model"
        )


def model_notes(scenario: Scenario, rows: Rows, *, is_balanced: bool = False) -> list[Note]:
    """Return notes if the classes cannot be told apart, or if Stage 1 did not converge."""
    notes, classes = [], rows["K"]
    if 1 - 1 / classes - rows["bayes_error"] < ROUNDING * classes:
        text = "the components are so alike that the excess is lost in rounding, of about 1e-16"
        notes.append(Note("rounding", text))
    if share := rows.get("unconverged"):
        text = f"{scenario.learner.algorithm} did not converge in {share:.2%} of the fits"
        text += "; their errors are included"
        notes.append(Note("unconverged", text))
    guessing_error = 1 - (1 / classes if is_balanced else max(scenario.truth.priors))
    if rows.get("floor", 0) >= NO_BETTER * guessing_error:
        text = (
            f"the floor, {rows['floor']:.3g}, is no better than always naming the commonest class "
            f"({guessing_error:.3g}): these clusters say next to nothing of the classes"
        )
        notes.append(Note("useless clusters", text))
    return notes


def sample_notes(scenario: Scenario, labels: float) -> list[Note]:
    """Return a note if the labels are many beside the sample of the mixture that a fit draws."""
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
    """Return a note for each rule whose bias under ties: random can show in so many trials."""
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
    """Return the notes on how far a finished curve's numbers can be trusted."""
    notes, excess, labelled = [], rows["excess"], rows["l"] > 0
    if monte_carlo.sees_rare_failures:
        vague = (rows["excess_high"] > WIDEST_TRUSTED * excess) | (
            excess < monte_carlo.least_excess
        )
        if (doubtful := rows["l"][labelled & vague]).size:
            text = (
                f"importance sampling is not to be trusted {_where_on_curve(doubtful)}: "
                f"excess_high is over {WIDEST_TRUSTED} times the excess, "
                f"or the excess below {monte_carlo.least_excess:g}"
            )
            notes.append(Note("vague", text))
    elif not scenario.learner.fits:
        notes += few_failures(rows)
    return notes + model_notes(scenario, rows) + sample_notes(scenario, rows["l"].max())
