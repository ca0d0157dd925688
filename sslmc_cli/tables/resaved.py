"""What a spreadsheet may do to a cell when it opens a file and saves it again."""

import re
from collections import Counter
from decimal import Decimal

from sslmc_cli.tables.labels import look, spelling
from sslmc_cli.tables.numbers import LARGEST, OTHER_MARK, is_missing, read_cell

_DATE_OR_TIME = re.compile(
    r"(?i)(\d+([-/.]\w+[-/.]\d+|[-. ]+[a-z]{3}|:\d\d)|[a-z]{3}[- ]\d+)[\d :.apm]*"
)


def possible_numbers(cell: str) -> list[float]:
    """By either decimal mark."""
    return [value for mark in OTHER_MARK if abs(value := read_cell(cell, mark)[0]) < LARGEST]


def _rounding(cell: str, value: float) -> float:
    """How far the number may have been moved: half of its last digit, or of Excel's fifteenth."""
    last = int(Decimal(f"{value:.15g}").normalize().as_tuple().exponent)
    if not re.search(r"\d[eE][-+]?\d", cell):
        decimals = re.search(r"[.,](\d\d?)$", cell)
        last = min(last, -len(decimals[1]) if decimals else 0)  # the zeros of 1500 and 5.0 count
    return 0.5 * 10.0**last + 1e-14 * abs(value)


def _date_parts(cell: str) -> Counter[int]:
    """Without the century, which a spreadsheet may drop."""
    return Counter(int(number[-2:]) for number in re.findall(r"\d+", cell))


def is_same(original: str, saved: str) -> bool:
    """But for case, spacing, punctuation, the form of a date or a gap, and rounding."""
    if original == saved:
        return True
    original, saved = (spelling(cell.lstrip("'")) for cell in (original, saved))
    if look(original) == look(saved) or (is_missing(original) and is_missing(saved)):
        return True
    if _DATE_OR_TIME.fullmatch(saved):  # its parts may be in another order, or fewer, or more
        before, after = _date_parts(original), _date_parts(saved)
        if before and (before <= after or after <= before):
            return True
    return any(
        abs(before - after) <= _rounding(saved, after)
        for before in possible_numbers(original)
        for after in possible_numbers(saved)
    )
