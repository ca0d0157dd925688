"""A few numbers of each curve, which a manifest records to notice an edited or a foreign table.

Another run's seed or priors may differ though no column says so.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.errors import InputError
from sslmc_cli.result_table import Table, plain
from sslmc_cli.results.case_rows import CASE, places_by_case
from sslmc_cli.results.checks import NAMED_LIKE_SETTINGS, RowError
from sslmc_cli.results.rounding import Rounding

SAMPLES = 3  # rows of each curve, by which even a filtered table is noticed
ANOTHER_RUN = "its numbers were edited, or are another run's; run its manifest with --force"


@dataclass(frozen=True)
class CurveTotal:
    """What a manifest records of one method's rows in one case."""

    case: int
    method: str  # empty in an experiment without methods
    rows: int
    means: dict[str, float]  # of each measured column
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


def curve_totals(table: Table, main_column: str, settings: Collection[str]) -> list[CurveTotal]:
    """Sum up each curve of a table, for its manifest. The columns of settings are left out."""
    measured = (key for key in table if key not in settings or key in NAMED_LIKE_SETTINGS)
    fractions = (key for key in measured if table[key].dtype.kind == "f")
    columns = [key for key in dict.fromkeys([main_column, *fractions]) if key in table]
    totals = []
    for (case, method), rows in _rows_by_curve(table).items():
        means, samples = {key: _known_mean(table[key][rows]) for key in columns}, {}
        if "l" in table:
            sampled = rows[np.linspace(0, len(rows) - 1, SAMPLES + 1)[1:].round().astype(int)]
            samples = {str(table["l"][n]): _known_mean(table[main_column][[n]]) for n in sampled}
        totals.append(CurveTotal(case, method, len(rows), means, samples))
    return totals


def _check_intervals(table: Table, roundings: Mapping[str, Rounding]) -> None:
    """Refuse a mean that lies outside its interval, which shows an edit in a filtered table too."""
    for key in ("excess", "error", "gap", "mismatch", "exceeds"):
        for end, sign, side in ((f"{key}_low", 1, "below"), (f"{key}_high", -1, "above")):
            if key in roundings and end in roundings:
                slack = roundings[key].max_change(table[key]) + roundings[end].max_change(
                    table[end]
                )
                if (is_outside := sign * (table[end] - table[key]) > slack).any():
                    raise RowError(is_outside.argmax(), f"{key} is {side} {end}; {ANOTHER_RUN}")


def check_totals(table: Table, main_column: str, totals: Sequence[CurveTotal]) -> None:
    """Refuse a table whose curves are not those that the manifest records, but for rounding."""
    recorded = {(total.case, total.method): total for total in totals}
    measured = {key for total in totals for key in total.means}
    roundings = {
        key: Rounding.of([values])
        for key, values in table.items()
        if key in measured and values.dtype.kind in "fi"
    }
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
            if key not in roundings or not len(places):
                continue
            found = _known_mean(table[key][places])
            if abs(found - value) > _known_mean(roundings[key].max_change(table[key][places])):
                raise InputError(
                    f"{name} of {curve} is {found:.6g}, and the manifest records {value:.6g}; "
                    + ANOTHER_RUN
                )
    _check_intervals(table, roundings)
