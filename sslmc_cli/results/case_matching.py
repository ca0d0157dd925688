"""Find each row's case from its settings, in a table that has no column `case`.

This is the migration of tables from formats 1 to 5.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.config.fields import caption, shown_setting
from sslmc_cli.errors import listed, quoted
from sslmc_cli.experiments.base import Case
from sslmc_cli.result_table import Table, cell
from sslmc_cli.results.case_rows import setting_columns
from sslmc_cli.results.checks import ROW_KEYS, RowError, most_trials
from sslmc_cli.results.rounding import is_shown_as


def as_in_manifest(key: str, column: Array, values: Iterable[object]) -> list[str]:
    """Replace each cell of a setting's column by the manifest's value that it stands for.

    A spreadsheet may have rounded the cell. One that fits no value, or several, is refused.
    """
    value_by_text = {cell(value): value for value in values}
    cells = [cell(value) for value in column.tolist()]
    original_by_cell = {}
    for shown in dict.fromkeys(cells):
        if shown in value_by_text:
            continue
        fitting = [text for text, value in value_by_text.items() if is_shown_as(value, shown)]
        if len(fitting) != 1:
            known = listed([text for text in value_by_text if text], 8)
            problem = f"is not in the manifest, which has {known}"
            if fitting:
                problem = f"could be {listed(fitting, 3)}; save more digits"
            raise RowError(cells.index(shown), f"{quoted(shown)} in {key} {problem}")
        original_by_cell[shown] = fitting[0]
    return [original_by_cell.get(shown, shown) for shown in cells]


def _asks_for_row(case: Case, table: Table, row: int) -> bool:
    """Tell whether a row's method and l are among those of a case."""
    if "method" in table:
        names = [rule.name for rule in vars(case)["methods"]]
        if table["method"][row] not in names:
            return False
    return "l" not in table or table["l"][row] in case.ls


def _assign_rows(table: Table, rows: list[int], candidates: dict[int, Case]) -> dict[int, int]:
    """Map each row to the number of its case, among cases that differ only in l, methods or nRep.

    The column nRep counts the trials that ran, so the row with the fewest goes to the case that
    allows the fewest.
    """
    trials = np.nan_to_num(table.get("nRep", np.zeros(max(rows) + 1)))
    by_trials = sorted(candidates, key=lambda number: most_trials(candidates[number]))
    numbers, taken = {}, set()
    for row in sorted(rows, key=trials.__getitem__):
        row_key = tuple(table[key][row] for key in ROW_KEYS if key in table)
        fitting = [
            number
            for number in by_trials
            if trials[row] <= most_trials(candidates[number])
            and _asks_for_row(candidates[number], table, row)
        ]
        free = [number for number in fitting if (number, row_key) not in taken]
        numbers[row] = (free or fitting or by_trials)[0]  # the checks refuse a row that fits none
        taken.add((numbers[row], row_key))
    return numbers


def case_numbers(table: Table, cases: Sequence[Case]) -> Indices:
    """Return the number of each row's case, from 1."""
    keys = [key for key in setting_columns(cases) if key != "nRep"]
    columns = {key: table[key] for key in keys}
    if "K" in columns and "K_max" in columns:  # one case then spans many K
        columns["K"] = np.where(np.isnan(table["K_max"]), table["K"], np.nan)
    cells = [
        as_in_manifest(key, columns[key], (shown_setting(case, key) for case in cases))
        for key in keys
    ]
    numbers = np.zeros(len(next(iter(table.values()), ())), int)
    rows_by_settings = defaultdict(list)
    for row in range(len(numbers)):
        rows_by_settings[tuple(column[row] for column in cells)].append(row)
    cases_by_settings: dict[tuple[str, ...], dict[int, Case]] = defaultdict(dict)
    for number, case in enumerate(cases, 1):
        cases_by_settings[tuple(cell(shown_setting(case, key)) for key in keys)][number] = case

    for settings, rows in rows_by_settings.items():
        if not (candidates := cases_by_settings.get(settings)):
            given = ", ".join(f"{key} = {text}" for key, text in zip(keys, settings, strict=True))
            raise RowError(rows[0], f"no case in the manifest has {given}")
        first = min(candidates)
        is_overfull = len(rows) > sum(case.row_count for case in candidates.values())
        has_empty_case = len(rows_by_settings) < len(cases_by_settings)
        if is_overfull and has_empty_case and "split" not in table:
            raise RowError(
                rows[-1],
                f"too many rows have {caption(candidates[first], keys)}, and another case has "
                "none; if the settings were rounded, save more digits",
            )
        numbers[rows] = first
        if len(candidates) > 1:
            number_by_row = _assign_rows(table, rows, candidates)
            numbers[list(number_by_row)] = list(number_by_row.values())
    return numbers
