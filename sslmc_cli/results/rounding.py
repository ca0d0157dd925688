"""What a value of a result may have become, once R or a spreadsheet has saved its table again."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Self
from unicodedata import normalize

import numpy as np

from sslmc_cli.models.arrays import Array
from sslmc_cli.result_table import cell, plain

SAMPLE_SIZE = 200  # values of a column that show how it was rounded
SIX_DIGITS = 1e-5  # a spreadsheet's general format keeps no more of a small number


@dataclass(frozen=True)
class Rounding:
    """The most decimals, and the most significant digits, that some numbers have kept."""

    decimals: int
    digits: int

    @classmethod
    def of(cls, columns: Iterable[Array]) -> Self:
        decimals, digits = 0, 1
        for column in (column for column in columns if column.dtype.kind in "fi"):
            sample = column[:: 1 + len(column) // SAMPLE_SIZE]
            for value in sample[np.isfinite(sample)].tolist():
                number = Decimal(plain(value)).normalize().as_tuple()
                decimals = max(decimals, -int(number.exponent))
                digits = max(digits, len(number.digits))
        return cls(decimals, digits)

    def most_error(self, values: Array) -> Array:
        """Bound the change of each value, be it rounded to decimals or to significant digits."""
        size = np.abs(values)
        first_digit = 10.0 ** np.floor(np.log10(np.maximum(size, 1e-300)))
        last_digit = np.maximum(10.0**-self.decimals, first_digit * 10.0 ** (1 - self.digits))
        return 0.5 * last_digit + SIX_DIGITS * size


def _folded(text: str) -> str:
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
    _, digits, place = rounded.normalize().as_tuple()
    change = abs(exact - rounded)
    if change <= abs(exact) * Decimal("1e-6"):
        return True
    if len(digits) >= 2 and change <= Decimal("0.5").scaleb(int(place)):
        return True
    return bool(rounding and float(change) <= rounding.most_error(np.array(float(rounded))))
