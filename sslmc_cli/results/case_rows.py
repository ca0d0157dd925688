"""Join the cases' rows into one table. Each row keeps its case's number, which leads back to it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from sslmc_cli.arrays import Indices
from sslmc_cli.config.fields import differing, shown_setting
from sslmc_cli.config.roles import Role
from sslmc_cli.experiments.base import C, Case, Curves
from sslmc_cli.result_table import Rows, Table, join, select

CASE = "case"  # the column that numbers the manifest's cases, from 1
ALONG_A_CURVE = ("variance", "K", "l", "x", "component")  # rows are sorted by these, the last first


def setting_columns(cases: Sequence[Case]) -> list[str]:
    """List the settings that differ between cases, and that no other column shows."""
    shown_by_rows = cases[0].keys_with(Role.LABEL_COUNTS, Role.METHODS, Role.EXTRA_COLUMNS)
    return [key for key in differing(cases) if key not in shown_by_rows]


def table_of(cases: Sequence[Case], rows_by_case: Sequence[Rows]) -> Table:
    """Join the cases' rows, and add the swept settings and the case's number to each row."""
    keys, parts = setting_columns(cases), []
    for number, (case, rows) in enumerate(zip(cases, rows_by_case, strict=True), 1):
        settings = {key: shown_setting(case, key) for key in keys if key not in rows}
        parts.append(rows | settings | {CASE: number})
    table = join(parts)
    table[CASE] = table.pop(CASE)  # as the last column
    return table


def places_by_case(table: Table) -> dict[int, Indices]:
    """Map each case's index, from 0, to the indices of its rows in the table."""
    order = np.argsort(table[CASE], kind="stable")
    numbers, starts = np.unique(table[CASE][order], return_index=True)
    places = np.split(order, starts[1:])
    return {int(number) - 1: rows for number, rows in zip(numbers, places, strict=False)}


def scores_by_cell(splits: Table) -> dict[tuple[int, str, int], Indices]:
    """Map each (case, method, l) to the indices of its rows in splits, sorted by split."""
    places = defaultdict(list)
    cells = list(zip(*(splits[key].tolist() for key in (CASE, "method", "l")), strict=True))
    for place in np.argsort(splits["split"], kind="stable").tolist():
        places[cells[place]].append(place)
    return {cell: np.array(rows) for cell, rows in places.items()}


def _with_scores(table: Table, splits: Table) -> Table:
    """Add to each row of a comparison its splits' "scores" and "half_differences", as arrays.

    The row's error becomes the mean of its scores, which undoes any rounding of the table.
    """
    places = scores_by_cell(splits)
    halves = splits.get("half_difference", np.full(len(splits["error"]), np.nan))  # from format 6
    scores, half_differences = np.empty((2, len(table[CASE])), object)
    for row, cell in enumerate(zip(table[CASE], table["method"], table["l"], strict=True)):
        scores[row] = splits["error"][places[cell]].astype(float)
        half_differences[row] = halves[places[cell]].astype(float)
    means = np.array([errors.mean() for errors in scores])
    return table | {"scores": scores, "half_differences": half_differences, "error": means}


def _merged_case(cases: Sequence[C]) -> C:
    """Return the first of these cases, with the methods of them all."""
    if len(cases) == 1 or "methods" not in vars(cases[0]):
        return cases[0]
    methods = dict.fromkeys(rule for case in cases for rule in vars(case)["methods"])
    return cases[0].model_copy(update={"methods": tuple(methods)})


def _in_curve_order(rows: Table, case: Case) -> Table:
    """Sort rows along their curves, so that a table draws the same however it was sorted."""
    keys = [rows[key] for key in ALONG_A_CURVE if key in rows]
    if "method" in rows:
        rank = {rule.name: place for place, rule in enumerate(vars(case)["methods"])}
        keys.insert(0, np.array([rank[name] for name in rows["method"]]))
    return select(rows, np.lexsort(keys)) if keys else rows


def curves_of(cases: Sequence[C], table: Table, splits: Table | None = None) -> Curves[C]:
    """Pair each case with its rows. Merge cases that differ only in l, methods or mismatch."""
    table = _with_scores(table, splits) if splits else table
    keys, places = setting_columns(cases), places_by_case(table)
    groups: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for index, case in enumerate(cases):
        groups[tuple(getattr(case, key) for key in keys)].append(index)
    curves = []
    for indices in groups.values():
        if present := [places[index] for index in indices if index in places]:
            case = _merged_case([cases[index] for index in indices])
            curves.append((case, _in_curve_order(select(table, np.concatenate(present)), case)))
    return curves
