"""Which columns are no features: text, counters, dates, and those that say too little."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np

from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.numbers import Numbers

_IDENTIFIER = re.compile(
    r"(?i:(.*[ _.\-])?(id|uid|uuid)|id[ _.\-].*|#|unnamed: [\d.]+|column 1|\.\.\.1)|.*[a-z]I[Dd]"
)
_PERHAPS_IDENTIFIER = re.compile(r"(?i).*(id|no\.?|nr\.?|num|number|index|idx|key|code)|row.*")
_DATES = {"year", "month", "day", "date", "timestamp"}


def is_text(numbers: Numbers) -> bool:
    """Mostly words, or codes such as 6A and 8B, whose letters are no unit."""
    is_read = ~np.isnan(numbers.values)
    readable = numbers.values[is_read]
    counts = [count for unit, count in numbers.units(is_read).items() if unit[:1].isalpha()]
    has_codes = sum(counts) - max(counts, default=0) > len(readable) / 10
    codes = sum(counts) if has_codes else 0
    if numbers.is_text().sum() + codes <= len(readable) - codes:
        return False
    # Among varied numbers, <0.5 or a few words such as ND stand for measurements, however often.
    words = {cell for cell in compress(numbers.column, numbers.is_text()) if cell[0] not in "<>≤≥"}
    return has_codes or len(np.unique(readable)) <= 2 * len(words)


def _identifies_rows(name: str, values: Array, names: Sequence[str]) -> bool:
    """Whole numbers that count the rows. A name that hints at it lets less evidence do."""
    if np.any(values % 1):
        return False
    if _IDENTIFIER.fullmatch(name):
        return True
    if len(values) < 10:
        return False
    is_from_r = name == names[0] == "X" and "Y" not in names  # its name for the rows' names
    is_hinted = is_from_r or bool(_PERHAPS_IDENTIFIER.fullmatch(name))
    steps, gaps = np.diff(values), np.diff(np.sort(values))
    if gaps.all():
        in_order = np.all(steps > 0) and np.mean(gaps == gaps.min()) > 0.5
        return bool(is_hinted or in_order or np.all(gaps == gaps[0]))
    if is_hinted and values.max() > 1:
        steps = steps[steps != 0]  # it may count groups of rows, as 1, 1, 2, 2
    return bool(np.mean(steps == 1) > 0.75)  # it may start again


def reason_to_leave_out(
    numbers: Numbers, rows: Array, names: Sequence[str], *, chosen: bool
) -> str | None:
    """rows is a mask of those that may be data, and names are those of all the columns."""
    name, values = numbers.column.name, numbers.values[rows & ~np.isnan(numbers.values)]
    if not len(values) or np.ptp(values) == 0:
        return "constant" if len(values) else "empty"
    if chosen:
        return None
    if len(values) + numbers.is_text().sum() < rows.sum() / 4:  # perhaps labels; little help
        return "mostly empty"
    if _identifies_rows(name, values, names):
        return "identifier"
    return "date" if name.lower() in _DATES else None
