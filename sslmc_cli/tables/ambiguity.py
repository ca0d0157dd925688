"""Cells that can be read in two ways are refused, and those read in an unusual way are told."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from sslmc_cli.errors import InputError, quoted
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.column import Column
from sslmc_cli.tables.numbers import Numbers
from sslmc_cli.tables.reading import Reading
from sslmc_cli.tables.sheet import Sheet

HALFWAY = 1000**0.5  # between reading 2.618 as a decimal and as thousands
FEW_VALUES = 5
MOST_CODES, FAR_SPREADS = 3, 3
_CURRENCY = re.compile(r"[$¢-¥\u20a0-\u20bf]")


def _beside(sheet: Sheet, column: Column, row: int) -> str:
    return f"{quoted(column[row])} on line {sheet.lines[row]}"


def refuse_unclear_thousands(
    sheet: Sheet, column: Column, numbers: Numbers, is_data: Array, reading: Reading
) -> None:
    """1,250 is thousands only if the file shows its decimal mark, and that size suits the rest."""
    either = is_data & numbers.where(lambda form: form.either_way)
    if reading.decimal or not either.any():
        return
    size = np.where(is_data, np.nan_to_num(np.abs(numbers.values)), 0)
    grouped = either & numbers.where(lambda form: form.grouped)
    if numbers.mark is None and np.any(size[~either]):
        raise InputError(
            f"{sheet.cell(column, int(either.argmax()))} may hold a decimal or thousands; "
            + (reading.hint("give --decimal . or --decimal ,") or "add a digit, or drop the mark")
        )
    others = np.where(grouped, 0, size)
    if grouped.any() and 0 < HALFWAY * others.max() < size[grouped].min():
        row = int(grouped.argmax())
        mend = f", or give --decimal {numbers.mark or '.'} if it is {numbers.values[row]:.0f}"
        raise InputError(
            f"{sheet.cell(column, row)} may hold a decimal or thousands, beside "
            f"{_beside(sheet, column, int((others > 0).argmax()))}; "
            f"write them alike{reading.hint(mend)}"
        )


def refuse_mixed_units(sheet: Sheet, column: Column, numbers: Numbers, is_data: Array) -> None:
    """20% beside 0.2, or 5k beside 900. A zero needs no unit, and money no sign."""
    if not any(form.unit for form in numbers.forms):
        return
    counted = is_data & (np.nan_to_num(numbers.values) != 0)
    counts = np.bincount(numbers.form_of[counted], minlength=len(numbers.forms))
    units: Counter[str] = Counter()
    for form, count in zip(numbers.forms, counts, strict=True):
        units[form.unit] += count
    if all(_CURRENCY.match(unit) for unit in +units if unit):
        del units[""]

    def first_with(unit: str) -> int:
        return int(np.argmax(counted & numbers.where(lambda form: form.unit == unit)))

    if len(+units) > 1:
        usual, odd = (first_with(unit) for unit, _ in units.most_common(2))
        raise InputError(
            f"{sheet.cell(column, odd)} is not in the unit of {_beside(sheet, column, usual)}; "
            "write them alike, or leave the column out"
        )


def unusual_readings(numbers: Numbers, is_data: Array) -> Iterator[str]:
    for place in np.flatnonzero(np.bincount(numbers.form_of[is_data])):
        form = numbers.forms[place]
        if form.unit:
            yield f"with the unit {form.unit}"
        if form.grouped:
            yield "with thousands marks"
        if form.accounting:
            yield "as accounts, in which (5) is -5 and a dash is 0"


def _is_nines(value: float) -> bool:
    return bool(re.fullmatch(r"-9+(\.9+)?|99+(\.9+)?", f"{value:.15g}"))


def _codes_side_by_side(ordered: Array) -> int:
    """How many of the first values are codes such as −999 and −998, which hide each other."""
    for count in range(2, min(MOST_CODES, len(ordered) - FEW_VALUES) + 1):
        codes, rest = ordered[:count], ordered[count:-1]
        is_far = abs(codes[-1] - rest[0]) > FAR_SPREADS * np.ptp(rest)
        if is_far and not np.any(codes % 1) and any(map(_is_nines, codes)):
            return count
    return 0


def gap_codes(values: Array) -> Iterator[tuple[float, int]]:
    """(value, cells) for what may stand for a gap, as −999 does: a code, far from all the rest."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 3:
        return
    spread = distinct[-2] - distinct[1]
    for end, inner in ((0, 1), (-1, -2)):
        value, count = float(distinct[end]), int(counts[end])
        is_nines = _is_nines(value)
        is_varied = len(distinct) > FEW_VALUES + 2
        is_far = abs(value - distinct[inner]) > (spread or np.ptp(distinct) / 2)
        is_only_negative = end == 0 and value < 0 <= distinct[1]
        is_repeated = is_varied and count >= 3 and value % 1 == 0
        step = inner - end
        if several := _codes_side_by_side(distinct[::step]):
            yield from zip(
                distinct[::step][:several].tolist(), counts[::step].tolist(), strict=False
            )
        elif (is_far and (is_nines or is_repeated)) or (
            is_only_negative and (is_nines or (is_repeated and value == -1))
        ):
            yield value, count
