"""Choose the few rows of a result that a run prints, and that a notebook shows."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.comparison.medians import COUNT, median_curves
from sslmc_cli.config.curves import Curves
from sslmc_cli.config.roles import Role
from sslmc_cli.experiments.base import Case
from sslmc_cli.result_table import Table, join
from sslmc_cli.results.case_rows import CASE, setting_columns

MOST_ROWS = 24  # a table of up to this many rows is shown whole
LONGEST_SETTING = 40  # characters
# Over mixtures, these say which row it is, and the columns of one mixture's precision are left out.
ROW_NAMES = (
    "method",
    "l",
    "sampling",
    "confidence",
    "target_excess",
    "tolerance",
    "chance",
    "basis",
)
PRECISION_ENDINGS = ("nRep", "stderr", "_low", "_high")


def _last_rows(table: Table) -> list[int]:
    """Find the last row of each method in each case."""
    methods = table.get("method", np.zeros(len(table[CASE])))
    curves = zip(table[CASE].tolist(), methods.tolist(), strict=True)
    return list({curve: row for row, curve in enumerate(curves)}.values())


def _text(key: str, value: object) -> str:
    """Format a value of the column key for the overview. A long setting is cut short."""
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.6g}"
    text = str(value)
    return text if key == "name" or len(text) <= LONGEST_SETTING else text[:LONGEST_SETTING] + "…"


def _cells(table: Table, row: int, header: Sequence[str]) -> list[str]:
    """Format a row's cells. If trials were capped, its number of labels is a lower bound."""
    cells = {key: _text(key, table[key][row]) for key in header}
    if "capped" in table and table["capped"][row] > 0:
        bounds = {key: f"≥ {cells[key]}" for key in cells if key.endswith("labels")}
        cells |= bounds | ({"labels_stderr": ""} if "labels_stderr" in cells else {})
    return list(cells.values())


def _is_blank_bound(key: str, values: Array) -> bool:
    """Tell whether a column holds a bound that applies to none of the rows."""
    return bool(re.search("log10_|labels_(necessary|sufficient)", key) and np.isnan(values).all())


def is_short(table: Table) -> bool:
    """Tell whether a table has few enough rows to be shown whole."""
    return len(table[CASE]) <= MOST_ROWS


def overview(table: Table, cases: Sequence[Case], columns: Sequence[str]) -> list[list[str]]:
    """Return a header and some columns of a short table, or else of each curve's last row."""
    filled = (key for key in columns if key in table and not _is_blank_bound(key, table[key]))
    if not (result_columns := list(filled)):
        return []
    extents = cases[0].keys_with(Role.EXTENT)  # the last row shows how far a curve goes
    settings = [key for key in setting_columns(cases) if key not in extents]
    header = list(dict.fromkeys(settings + result_columns))
    rows = list(range(len(table[CASE]))) if is_short(table) else _last_rows(table)
    if len(rows) <= MOST_ROWS:
        return [header, *(_cells(table, row, header) for row in rows)]
    first = (_cells(table, row, header) for row in rows[: MOST_ROWS // 2])
    last = (_cells(table, row, header) for row in rows[-MOST_ROWS // 2 :])
    return [header, *first, ["…"] * len(header), *last]


def overview_of_mixtures(curves: Curves, columns: Sequence[str]) -> list[list[str]]:
    """Return the overview of the medians over each family, with the main column's middle 80%."""
    medians, parts = median_curves(curves), []
    cases: list[Any] = [case for case, _ in medians]
    shown = [key for key in columns if key in curves[0][1] and not key.endswith(PRECISION_ENDINGS)]
    main = "labels" if "labels" in shown else "excess"
    for number, (case, rows) in enumerate(medians):
        part = {"mixtures": rows[COUNT]}
        for key in shown:
            part[key if key in (*ROW_NAMES, "capped") else f"median {key}"] = rows[key]
            if key == main:
                for level, end in (("10%", "low"), ("90%", "high")):
                    part[level] = np.where(rows[COUNT] > 1, rows[f"{key}_{end}"], np.nan)
        if "last_l" in rows:  # labels_low may be the least that the median can be
            is_bound = rows["basis"] == "lower bound"
            part["median labels"] = np.where(is_bound, rows["labels_low"], rows["labels"])
            part["10%"] = np.where(is_bound, np.nan, part["10%"])
        settings = {key: vars(case)[key] for key in setting_columns(cases)}
        parts.append(settings | part | {CASE: number})
    return overview(join(parts), cases, list(part)) if shown else []
