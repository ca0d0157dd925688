"""The contests of `experiment: error`: one for each case and l, over that case's mixtures."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.comparison.contenders import Contender, Contest
from sslmc_cli.comparison.intervals import trial_gap_interval, verdict
from sslmc_cli.comparison.medians import MIXTURE
from sslmc_cli.config.curves import Case, Curves, group
from sslmc_cli.config.fields import differing
from sslmc_cli.config.roles import Role
from sslmc_cli.errors import InputError
from sslmc_cli.result_table import Table, select, where
from sslmc_cli.simulation.moments import Z

SHOWN_BY_CELLS = (Role.LABEL_COUNTS, Role.EXTENT, Role.METHODS, Role.EXTRA_COLUMNS)
# Columns that are measured on request, with a setting that asks for each. They have no verdicts.
CHANCES = {"mismatch": "mismatch=true", "exceeds": "tolerance=0.05"}
QUANTITIES = ("excess", "error", *CHANCES)


def quantity_of(curves: Curves, asked: str | None) -> str:
    """Return the column to summarise: by default the excess or, as data has no e_B, the error.

    A sweep over the tolerance changes only `exceeds`, which is then the default.
    """
    if not asked:
        if len({case.tolerance for case, _ in curves} - {None}) > 1:
            return "exceeds"
        return "error" if any(case.data for case, _ in curves) else "excess"
    if not any(np.isfinite(rows.get(asked, np.nan)).any() for _, rows in curves):
        advice = f"; run its config again with --set {CHANCES[asked]}" if asked in CHANCES else ""
        raise InputError(f"--column: the result has no values of {asked}{advice}")
    return asked


def _interval(rows: Table, column: str) -> tuple[Array, Array]:
    """Return the ends of the 95% interval of one of the QUANTITIES."""
    if column in CHANCES:
        margin = Z * rows[f"{column}_stderr"]
        low, high = (rows[column] - margin).clip(min=0), (rows[column] + margin).clip(max=1)
        return rows.get(f"{column}_low", low), rows.get(f"{column}_high", high)
    margin = Z * rows["stderr"]  # all that the earliest formats store
    low = rows.get("excess_low", rows["excess"] - margin)
    high = rows.get("excess_high", rows["excess"] + margin)
    if column == "excess":
        return low, high
    low, high = (rows["error"] + end - rows["excess"] for end in (low, high))
    is_stored = np.isfinite(rows.get("error_low", np.nan))  # only in the rows of data
    return (
        np.where(is_stored, rows.get("error_low", low), low),
        np.where(is_stored, rows.get("error_high", high), high),
    )


def _importance_gap_interval(case: Case, rows: Table) -> tuple[Array, Array]:
    """Join two rules' own intervals into one of their gap: importance sampling shares no trials."""
    low, high = _interval(rows, "excess")
    below, above = rows["excess"] - low, high - rows["excess"]
    # Where the reference has no row, its part of the gap's standard error stands in.
    reference_variance = (rows["gap_stderr"] ** 2 - rows["stderr"] ** 2).clip(min=0)
    reference_below, reference_above = np.tile(Z * np.sqrt(reference_variance), (2, 1))
    for row in np.flatnonzero(rows["method"] == case.reference_rule.name):
        at_l = rows["l"] == rows["l"][row]
        reference_below[at_l], reference_above[at_l] = below[row], above[row]
    gap = rows["gap"]
    return gap - np.hypot(below, reference_above), gap + np.hypot(above, reference_below)


def gap_interval(case: Case, rows: Table) -> Array:
    """Return the 95% interval of each row's gap to the case's reference, as [low or high, row]."""
    if case.estimator == "importance":
        ends = np.array(_importance_gap_interval(case, rows))
    else:
        trials_per_fit = ceil(case.nRep / case.fits) if case.learner else 1
        largest_gap = 1 - np.nan_to_num(rows["bayes_error"]).min()
        ends = trial_gap_interval(rows, largest_gap, trials_per_fit)
    return np.where(rows["l"] > 0, ends, rows["gap"])  # with no labels, a gap is exact


def _verdicts(case: Case, rows: Table) -> Array:
    """Judge each row against the case's reference, by the 95% interval of its gap."""
    low, high = gap_interval(case, rows)
    if case.estimator == "importance":
        scale = np.maximum(high - low, np.finfo(float).tiny)  # a gap of 1e-30 is no rounding here
        low, high = low / scale, high / scale
    verdicts = np.array(list(map(verdict, low, high)), object)
    has_none = (rows["method"] == case.reference_rule.name) | np.isnan(rows["gap_stderr"])
    return np.where(has_none, "", verdicts)


def _cells(case: Case, rows: Table, column: str) -> Iterator[dict[str, Any]]:
    """Yield each row as a contest's cell, whose "error" is the value of this column."""
    low, high = _interval(rows, column)
    verdicts = np.full(len(low), "") if column in CHANCES else _verdicts(case, rows)
    columns = {key: rows[key] for key in ("method", "l", "nRep")}
    columns |= {"error": rows[column], "low": low, "high": high, "verdict": verdicts}
    for values in zip(*(values.tolist() for values in columns.values()), strict=True):
        yield dict(zip(columns, values, strict=True))


def _heading_keys(cases: Sequence[Case]) -> list[str]:
    """Choose the settings that head the rows: numbers that differ, and whatever else it takes.

    A setting that only follows from the others is left out, as `target` does from `data`.
    """
    ignored = {MIXTURE, *cases[0].keys_with(*SHOWN_BY_CELLS)}
    measuring = cases[0].keys_with(Role.PRECISION, Role.TIES)
    varied = [key for key in differing(cases) if key not in ignored]
    varied.sort(key=lambda key: (key != "name", key != "data", key in measuring))

    def distinct(keys: list[str]) -> int:
        return len({tuple(vars(case)[key] for key in keys) for case in cases})

    keys: list[str] = []
    for key in varied:
        is_number = all(isinstance(vars(case)[key], int | float) for case in cases)
        if (is_number and key not in measuring) or distinct([*keys, key]) > distinct(keys):
            keys.append(key)
    return keys


def error_contests(curves: Curves, column: str) -> list[Contest]:
    """Make a contest for each case and l. Its "tables" are the case's mixtures or its model."""
    contests = []
    if column in CHANCES:  # a rule that names no clusters has no mismatch, for example
        curves = [(case, select(rows, np.isfinite(rows[column]))) for case, rows in curves]
        curves = [(case, rows) for case, rows in curves if len(rows[column])]
    families = group(curves, (MIXTURE, *curves[0][0].keys_with(*SHOWN_BY_CELLS)))
    keys = _heading_keys([family[0][0] for family in families])
    for family in families:
        conditions, by_l = {key: vars(family[0][0])[key] for key in keys}, dict[int, Contest]()
        mixtures = {vars(case).get(MIXTURE): case for case, _ in family}
        place_of = {number: place for place, number in enumerate(mixtures)}
        cases = list(mixtures.values())
        for case, rows in family:
            contenders = {
                rule.name: Contender(rule, case, (), where(rows, method=rule.name))
                for rule in case.methods
            }
            for cell in _cells(case, rows, column):
                name, l = cell["method"], int(cell["l"])
                contest = by_l.setdefault(l, Contest(conditions, l, cases, {}, {}))
                contest.contenders.setdefault(name, contenders[name])
                contest.cells[name, place_of[vars(case).get(MIXTURE)]] = cell
        contests += [by_l[l] for l in sorted(by_l)]
    return contests
