"""Check a stored table, its splits and its manifest against each other.

A table may have been sorted, filtered or rounded. Any other difference is refused by name.
"""

from collections.abc import Sequence
from math import ceil

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.config.fields import shown_setting
from sslmc_cli.errors import InputError, quoted
from sslmc_cli.experiments.base import Case
from sslmc_cli.result_table import Table, cell, plain
from sslmc_cli.results.case_rows import CASE, places_by_case, scores_by_cell
from sslmc_cli.results.rounding import Rounding, is_shown_as

ROW_KEYS = ("method", "l", "split")  # a case has one row for each of their combinations
NAMED_LIKE_SETTINGS = ("l", "nRep", "mismatch")  # columns that do not hold the setting of that name


class RowError(InputError):
    """One row of a table is at fault. The loader adds its line in the file."""

    def __init__(self, row: int | np.integer, problem: str) -> None:
        super().__init__(problem)
        self.row = int(row)


def most_trials(case: Case) -> int:
    """Return the trials that a case may run: its nRep, rounded up to share it among its fits."""
    trials, fits = vars(case).get("nRep", 0), vars(case).get("fits", 1)
    has_fits = vars(case).get("learner") or "test" in vars(case)
    return ceil(trials / fits) * fits if has_fits else trials


def check_coordinates(table: Table) -> None:
    """Refuse a blank in a column that says where a row belongs, such as l or case."""
    for key in ("K", "l", "x", "component", "split", CASE):
        if key in table and (blank := ~np.isfinite(table[key])).any():
            row = blank.argmax()
            raise RowError(row, f"{quoted(plain(table[key][row].item()))} in {key} is no number")


def _first_rows(column: Array, rows: Indices) -> list[int]:
    """Find, among some rows, the first that holds each value of a column."""
    values = column[rows].astype(str) if column.dtype == object else column[rows]
    return sorted(rows[np.unique(values, return_index=True)[1]].tolist())


def _check_settings(table: Table, rows: Indices, case: Case, rounding: Rounding) -> None:
    """Refuse one of a case's rows if a column of settings contradicts that case."""
    for key in vars(case):
        setting = shown_setting(case, key)
        is_implied = key in ("K", "dimensions") and setting is None  # by K_max, or by the layout
        if key not in table or key in NAMED_LIKE_SETTINGS or is_implied:
            continue
        for row in _first_rows(table[key], rows):
            shown = cell(table[key][row : row + 1].tolist()[0])
            if shown != cell(setting) and not is_shown_as(setting, shown, rounding):
                stated = f"has {key} = {plain(setting)[:60]}" if plain(setting) else f"has no {key}"
                problem = f"{quoted(shown)} in {key} is not in the manifest, whose case {stated}"
                raise RowError(row, problem)


def _check_listed(table: Table, rows: Indices, case: Case, rounding: Rounding) -> None:
    """Refuse a method, an l or a number of trials that the case has not asked for."""
    unlisted = {}
    if "method" in table:
        names = [rule.name for rule in vars(case)["methods"]]
        unlisted["method"] = ~np.isin(table["method"][rows], names)
    if "l" in table:
        unlisted["l"] = ~np.isin(table["l"][rows], case.ls)
    if "nRep" in table:
        trials = table["nRep"][rows]
        unlisted["nRep"] = trials - rounding.max_change(trials) > most_trials(case)
    for key, is_unlisted in unlisted.items():
        if is_unlisted.any():
            row = rows[is_unlisted.argmax()]
            shown = plain(table[key][row : row + 1].tolist()[0])
            raise RowError(row, f"{quoted(shown)} in {key} is not in the manifest, for this case")


def _check_duplicates(table: Table, rows: Indices) -> None:
    """Refuse two of a case's rows that have the same method, l and split."""
    keys, seen = [key for key in ROW_KEYS if key in table], set()
    row_keys = zip(*(table[key][rows].tolist() for key in keys), strict=True)
    for row, row_key in zip(rows.tolist(), row_keys, strict=False):
        if row_key in seen:
            given = ", ".join(f"{key} = {value}" for key, value in zip(keys, row_key, strict=True))
            raise RowError(row, f"a second row has {given} and the same settings; delete one")
        seen.add(row_key)


def check_rows(table: Table, cases: Sequence[Case]) -> None:
    """Refuse a row of a table, or of its splits, that its case cannot have given."""
    if (unknown := ~np.isin(table[CASE], np.arange(len(cases)) + 1)).any():
        row = unknown.argmax()
        problem = f"case {table[CASE][row]:g} is not in the manifest, which has {len(cases)}"
        raise RowError(row, problem)
    rounding = Rounding.of(table.values())
    for index, rows in places_by_case(table).items():
        _check_settings(table, rows, cases[index], rounding)
        _check_listed(table, rows, cases[index], rounding)
        _check_duplicates(table, rows)


def check_differences(table: Table) -> None:
    """Refuse a row of `experiment: error` whose excess or gap does not follow from the errors.

    Both are a rule's error less a number that all rules share at that l: the Bayes error or the
    floor, and the reference's error. So this finds an edit in a filtered table too.
    """
    if not {"error", "l"} <= set(table):
        return
    _, points = np.unique(np.column_stack([table[CASE], table["l"]]), axis=0, return_inverse=True)
    points = points.ravel()  # NumPy 2.0.0 gives it a second axis
    for key in (key for key in ("excess", "gap") if key in table):
        shared = table["error"] - table[key]
        slack = sum(Rounding.of([table[name]]).max_change(table[name]) for name in ("error", key))
        least = np.full(points.max() + 1, np.inf)
        np.fmin.at(least, points, shared + slack)
        if (is_off := shared - slack > least[points]).any():
            problem = f"its {key} and error contradict those of another method at this l"
            raise RowError(is_off.argmax(), f"{problem}; one of them was edited")


def check_splits(table: Table, splits: Table, cases: Sequence[Case]) -> None:
    """Refuse splits that lack a score of one of the table's rows, or give another mean."""
    rows_by_cell = scores_by_cell(splits)
    table_rounding, split_rounding = Rounding.of([table["error"]]), Rounding.of([splits["error"]])
    trials_rounding = Rounding.of(table.values())
    for row, key in enumerate(zip(table[CASE], table["method"], table["l"], strict=True)):
        case_number, method, l = key
        case, trials = cases[int(case_number) - 1], table["nRep"][row]
        trials_per_split = ceil(vars(case)["nRep"] / vars(case)["fits"])
        rows = rows_by_cell.get(key, np.zeros(0, int))
        cell_name = f"{method} at l = {l} in case {case_number}"
        missing_trials = abs(len(rows) * trials_per_split - trials)
        has_all_trials = missing_trials <= trials_rounding.max_change(trials)
        is_consecutive = np.array_equal(splits["split"][rows], np.arange(len(rows)))
        if not (has_all_trials and is_consecutive):
            raise InputError(
                f"it has {len(rows)} of the {trials / trials_per_split:.0f} splits of {cell_name}; "
                "it was cut, or is that of another run"
            )
        scores, error = splits["error"][rows], table["error"][row]
        tolerance = table_rounding.max_change(error) + split_rounding.max_change(scores).mean()
        if abs(scores.mean() - error) > tolerance or np.isnan(scores.mean()) != np.isnan(error):
            raise InputError(
                f"its scores of {cell_name} have the mean {scores.mean():.6g}, and the table has "
                f"{error:.6g}; one of the two was edited, or is that of another run"
            )
