"""A few numbers of each curve, which a manifest records to notice an edited or a foreign table.

Another run's seed or priors may differ though no column says so.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.errors import InputError
from sslmc_cli.result_table import Table, plain
from sslmc_cli.results.case_rows import CASE, places_by_case
from sslmc_cli.results.checks import RowError
from sslmc_cli.results.rounding import Rounding

SAMPLES = 3  # rows of each curve, by which even a filtered table is noticed
ANOTHER_RUN = "its numbers were edited, or are those of another run"


@dataclass(frozen=True)
class CurveTotal:
    """What a manifest records of one method's rows in one case."""

    case: int
    method: str  # empty in an experiment without methods
    rows: int
    means: dict[str, float]  # of the experiment's main column, and of error
    samples: dict[str, float]  # the main column at a few l


def _rows_by_curve(table: Table) -> dict[tuple[int, str], Indices]:
    """Map each case's number and method to the places of its rows."""
    if "method" not in table:
        return {(index + 1, ""): rows for index, rows in places_by_case(table).items()}
    places = defaultdict(list)
    for row, curve in enumerate(zip(table[CASE].tolist(), table["method"], strict=True)):
        places[curve].append(row)
    return {curve: np.array(rows) for curve, rows in places.items()}


def _known_mean(values: Array) -> float:
    """Average the finite values, to the digits that a table keeps. It is 0 if there are none."""
    known = values[np.isfinite(values)]
    return float(plain(float(known.mean()))) if known.size else 0.0


def curve_totals(table: Table, main_column: str) -> list[CurveTotal]:
    """Sum up each curve of a table, for its manifest."""
    columns = [key for key in dict.fromkeys([main_column, "error"]) if key in table]
    totals = []
    for (case, method), rows in _rows_by_curve(table).items():
        means, samples = {key: _known_mean(table[key][rows]) for key in columns}, {}
        if "l" in table:
            sampled = rows[np.linspace(0, len(rows) - 1, SAMPLES + 1)[1:].round().astype(int)]
            samples = {str(table["l"][n]): _known_mean(table[main_column][[n]]) for n in sampled}
        totals.append(CurveTotal(case, method, len(rows), means, samples))
    return totals


def check_totals(table: Table, main_column: str, totals: Sequence[CurveTotal]) -> None:
    """Refuse a table whose curves are not those that the manifest records, but for rounding."""
    recorded = {(total.case, total.method): total for total in totals}
    roundings = {key: Rounding.of([table[key]]) for key in (main_column, "error") if key in table}
    for (case, method), rows in _rows_by_curve(table).items():
        if not (total := recorded.get((case, method))):
            continue
        curve = f"{method} in case {case}" if method else f"case {case}"
        if len(rows) > total.rows:
            problem = f"{curve} has {len(rows)} rows, and the manifest records {total.rows}"
            raise RowError(rows[-1], problem)
        expected = []  # what is compared: its name, its column, its rows and its recorded mean
        if len(rows) == total.rows:
            expected += [(f"the mean {key}", key, rows, mean) for key, mean in total.means.items()]
        for l, value in total.samples.items():
            at_l = rows[table["l"][rows] == int(l)] if "l" in table else rows[:0]
            expected.append((f"the {main_column} at l = {l}", main_column, at_l, value))
        for name, key, places, value in expected:
            if key not in table or not len(places):
                continue
            found = _known_mean(table[key][places])
            if abs(found - value) > _known_mean(roundings[key].max_change(table[key][places])):
                raise InputError(
                    f"{name} of {curve} is {found:.6g}, and the manifest records {value:.6g}; "
                    + ANOTHER_RUN
                )
