"""What the numbers of a scenario must be read with."""

from collections.abc import Iterator, Sequence

import numpy as np

from sslmc_cli.experiments.notes import Note, few_failures, places
from sslmc_cli.rules.base import Rule
from sslmc_cli.simulation.choosers import PER_CLASS
from sslmc_cli.simulation.estimator import Estimator
from sslmc_cli.simulation.informative import Informative
from sslmc_cli.simulation.learners import WrongModel
from sslmc_cli.simulation.scenario import Scenario
from sslmc_cli.simulation.table_learners import SAMPLE_ROWS, GivenClusters
from sslmc_cli.solvers.averaged_ties import AveragedTies
from sslmc_cli.tables.table import Rows

ROUNDING = 1e-12
ROWS_FOR_A_LABEL = 20  # with fewer, labels drawn from a sample vary visibly more than fresh ones


def _naming_notes(scenario: Scenario) -> Iterator[str]:
    """Where K clusters that are given, or wrong, do not stand one for each class."""
    models = scenario.typical_models
    regret = models.regret[..., 0]
    extra = regret[np.arange(models.K), models.true_match].sum() - regret.min(axis=0).sum()
    if scenario.is_real and extra > ROUNDING and any(r.needs.one_to_one for r in scenario.rules):
        yield (
            f"some class is the commonest in no cluster, so one-to-one rules stay {extra:.2g} or "
            "more above the floor, and labels chosen by region can mislead them; plurality serves"
        )
    if scenario.readout.mismatch and models.has_rival_match:
        yield "several one-to-one namings have the least error, and mismatch accepts only one"


def scenario_notes(scenario: Scenario) -> Iterator[str]:
    is_fixed = isinstance(scenario.learner, GivenClusters | WrongModel)
    if is_fixed and scenario.M == scenario.K and (scenario.is_real or scenario.readout.mismatch):
        yield from _naming_notes(scenario)
    if isinstance(scenario.chooser, Informative) and not scenario.believes_the_truth:
        yield (
            "the believed model is not the truth, and informative labels go where it is surest, "
            "which can be far worse than random ones; sampling: least_sure, with methods: "
            "plurality, trusts no model"
        )


def model_notes(rows: Rows) -> list[Note]:
    notes, classes = [], rows["K"]
    if 1 - 1 / classes - rows["bayes_error"] < ROUNDING * classes:
        text = "the components are so alike that the excess is lost in rounding, of about 1e-16"
        notes.append(Note("rounding", text))
    if share := rows.get("unconverged"):
        text = f"EM did not converge in {share:.2%} of the fits, which count"
        notes.append(Note("unconverged", text))
    return notes


def sample_notes(scenario: Scenario, labels: float) -> list[Note]:
    """A learner's trials draw their labels from a large sample of the mixture."""
    if scenario.is_real or not scenario.learner.fits:
        return []
    most = SAMPLE_ROWS / ROWS_FOR_A_LABEL
    if scenario.chooser == PER_CLASS:
        most *= scenario.K * min(scenario.truth.priors)
    text = (
        f"each fit draws its labels from {SAMPLE_ROWS:,} points of the mixture, "
        f"so beyond l = {most:,.0f} the excess can be a little too high"
    )
    return [Note("small sample", text)] if labels > most else []


def tie_notes(rules: Sequence[Rule], trials: float) -> list[Note]:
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


def curve_notes(scenario: Scenario, estimator: Estimator, rows: Rows) -> list[Note]:
    notes, excess, labelled = [], rows["excess"], rows["l"] > 0
    if estimator.sees_rare_failures:
        vague = (rows["excess_high"] > 1.5 * excess) | (excess < estimator.least_excess)
        if (doubtful := rows["l"][labelled & vague]).size:
            text = (
                f"importance sampling is not to be trusted {places(doubtful)}: excess_high is "
                f"over 1.5 times the excess, or the excess below {estimator.least_excess:g}"
            )
            notes.append(Note("vague", text))
    elif not scenario.learner.fits:
        notes += few_failures(rows)
    return notes + model_notes(rows) + sample_notes(scenario, rows["l"].max())
