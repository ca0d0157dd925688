"""Find each row's case from its settings, in a table that has no column `case`.

This is the migration of tables from formats 1 to 5.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from sslmc_cli.config.fields import caption
from sslmc_cli.errors import listed, quoted
from sslmc_cli.experiments.base import Case
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.result_table import Table, cell
from sslmc_cli.results.case_rows import setting_columns
from sslmc_cli.results.checks import ROW_KEYS, RowError, most_trials
from sslmc_cli.results.rounding import is_shown_as


def as_in_manifest(key: str, column: Array, values: Iterable[object]) -> list[str]:
    """Spell each cell of a setting's column as the manifest's value that it stands for."""
    settings = {cell(value): value for value in values}
    cells, meant = [cell(value) for value in column.tolist()], {}
    for shown in dict.fromkeys(cells):
        if shown in settings:
            continue
        fitting = [text for text, value in settings.items() if is_shown_as(value, shown)]
        if len(fitting) != 1:
            problem = f"is not in the manifest, which has {listed([*filter(None, settings)], 8)}"
            if fitting:
                problem = f"could be {listed(fitting, 3)}; save more digits"
            raise RowError(cells.index(shown), f"{quoted(shown)} in {key} {problem}")
        meant[shown] = fitting[0]
    return [meant.get(shown, shown) for shown in cells]


def _lists_row(case: Case, table: Table, row: int) -> bool:
    if "method" in table and all(r.name != table["method"][row] for r in vars(case)["methods"]):
        return False
    return "l" not in table or table["l"][row] in case.ls


def _deal_out(table: Table, rows: list[int], candidates: dict[int, Case]) -> dict[int, int]:
    """Give each row the number of one of several cases, which only l, methods or nRep tell apart.

    The column nRep counts the trials that ran, so the fewest go to the case that allows the fewest.
    """
    trials = np.nan_to_num(table.get("nRep", np.zeros(max(rows) + 1)))
    by_budget = sorted(candidates, key=lambda number: most_trials(candidates[number]))
    numbers, taken = {}, set()
    for row in sorted(rows, key=trials.__getitem__):
        place = tuple(table[key][row] for key in ROW_KEYS if key in table)
        fitting = [
            number
            for number in by_budget
            if trials[row] <= most_trials(candidates[number])
            and _lists_row(candidates[number], table, row)
        ]
        free = [number for number in fitting if (number, place) not in taken]
        numbers[row] = (free or fitting or by_budget)[0]  # the checks refuse a row that fits none
        taken.add((numbers[row], place))
    return numbers


def case_numbers(table: Table, cases: Sequence[Case]) -> Indices:
    """Return the number of each row's case, from 1."""
    keys = [key for key in setting_columns(cases) if key != "nRep"]
    columns = {key: table[key] for key in keys}
    if "K" in columns and "K_max" in columns:  # one case then spans many K
        columns["K"] = np.where(np.isnan(table["K_max"]), table["K"], np.nan)
    cells = [as_in_manifest(key, columns[key], (vars(case)[key] for case in cases)) for key in keys]
    numbers = np.zeros(len(next(iter(table.values()), ())), int)
    rows_by_settings = defaultdict(list)
    for row in range(len(numbers)):
        rows_by_settings[tuple(column[row] for column in cells)].append(row)
    cases_by_settings: dict[tuple[str, ...], dict[int, Case]] = defaultdict(dict)
    for number, case in enumerate(cases, 1):
        cases_by_settings[tuple(cell(getattr(case, key)) for key in keys)][number] = case

    for settings, rows in rows_by_settings.items():
        if not (candidates := cases_by_settings.get(settings)):
            given = ", ".join(f"{key} = {text}" for key, text in zip(keys, settings, strict=True))
            raise RowError(rows[0], f"no case in the manifest has {given}")
        first = min(candidates)
        is_overfull = len(rows) > sum(case.row_count for case in candidates.values())
        if is_overfull and "split" not in table and len(rows_by_settings) < len(cases_by_settings):
            raise RowError(
                rows[-1],
                f"too many rows have {caption(candidates[first], keys)}, and another case has "
                "none; if the settings were rounded, save more digits",
            )
        numbers[rows] = first
        if len(candidates) > 1:
            dealt = _deal_out(table, rows, candidates)
            numbers[list(dealt)] = list(dealt.values())
    return numbers
