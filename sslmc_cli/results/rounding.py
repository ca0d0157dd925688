"""Bound how a result's values change when R or a spreadsheet saves its table again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Self
from unicodedata import normalize

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.config.curves import Curves
from sslmc_cli.result_table import Table, cell, plain

LOWER_ENDS = ("excess_low", "error_low", "mismatch_low", "exceeds_low")
SAMPLE_SIZE = 200  # values of a column that show how it was rounded
GENERAL_FORMAT_ERROR = 1e-5  # relative: a spreadsheet's general format may keep only six digits
DECIMAL_RANGE = (1e-4, 1e11)  # a number outside it is written with a power of ten
SCIENTIFIC_FORMAT_ERROR = 0.005  # relative: Excel keeps three digits of such a number


@dataclass(frozen=True)
class Rounding:
    """The most decimals, and the most significant digits, that some numbers have kept."""

    decimals: int
    digits: int

    @classmethod
    def of(cls, columns: Iterable[Array]) -> Self:
        """Infer how a table was rounded, from a sample of each of its numeric columns."""
        decimals, digits = 0, 1
        for column in (column for column in columns if column.dtype.kind in "fi"):
            sample = column[:: 1 + len(column) // SAMPLE_SIZE]
            for value in sample[np.isfinite(sample)].tolist():
                number = Decimal(plain(value)).normalize().as_tuple()
                decimals = max(decimals, -int(number.exponent))
                digits = max(digits, len(number.digits))
        return cls(decimals, digits)

    def max_change(self, values: Array) -> Array:
        """Bound how far each value has moved, if rounded to decimals or to significant digits."""
        size = np.abs(values)
        first_digit_unit = 10.0 ** np.floor(np.log10(np.maximum(size, 1e-300)))
        last_digit_unit = np.maximum(
            10.0**-self.decimals, first_digit_unit * 10.0 ** (1 - self.digits)
        )
        is_decimal = (DECIMAL_RANGE[0] < size) & (size < DECIMAL_RANGE[1])
        relative = np.where(is_decimal, GENERAL_FORMAT_ERROR, SCIENTIFIC_FORMAT_ERROR)
        return 0.5 * last_digit_unit + relative * size


def with_rounding_allowed_for(curves: Curves, table: Table) -> Curves:
    """Widen the intervals of a rounded table's curves, so that they hold the unrounded ones."""
    roundings = {key: Rounding.of([table["error"], values]) for key, values in table.items()}
    return [(case, _widened(rows, roundings)) for case, rows in curves]


def _widened(rows: Table, roundings: Mapping[str, Rounding]) -> Table:
    """Widen the intervals of some rows by the most that rounding can have moved each column."""

    def change(key: str) -> Array:
        return roundings[key].max_change(rows[key])

    widened = {key: (rows[key] - change(key)).clip(min=0) for key in rows if key in LOWER_ENDS}
    widened |= {key: rows[key] + change(key) for key in rows if key.endswith(("_high", "stderr"))}
    if "gap_stderr" in rows:  # a gap's interval reaches about two standard errors from it
        widened["gap_stderr"] += change("gap") / 1.96
    return rows | widened


def _folded(text: str) -> str:
    """Normalise a text, so that letter case and Unicode form do not count in a comparison."""
    return normalize("NFKC", text).casefold()


def is_shown_as(setting: object, shown: str, rounding: Rounding | None = None) -> bool:
    """Tell whether a cell could hold this setting, in another letter case or rounded.

    A number may be rounded as its whole table is, or else by itself to two digits or more.
    """
    try:
        exact, rounded = Decimal(plain(setting)), Decimal(shown)
    except InvalidOperation:
        return _folded(cell(setting)) == _folded(shown)
    if not (exact.is_finite() and rounded.is_finite()):
        return exact == rounded
    _, digits, exponent = rounded.normalize().as_tuple()
    change = abs(exact - rounded)
    if change <= abs(exact) * Decimal("1e-6"):
        return True
    if len(digits) >= 2 and change <= Decimal("0.5").scaleb(int(exponent)):
        return True
    return bool(rounding and float(change) <= rounding.max_change(np.array(float(rounded))))
