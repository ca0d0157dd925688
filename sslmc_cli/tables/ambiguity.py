"""Refuse cells that can be read in two ways, and report those that are read in an unusual way."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError, listed
from sslmc_cli.tables.cell_numbers import Numbers, is_missing, number_in
from sslmc_cli.tables.columns import NamedColumns
from sslmc_cli.tables.options import ReadOptions

HALFWAY = 1000**0.5  # the ratio halfway between reading 2.618 as a decimal and as thousands
# A gap code is a number that stands for a missing value, such as −999.
FEWEST_ORDINARY_VALUES = 5  # different ones, beside the suspected codes
MOST_CODES = 3  # at one end of a column's range
FEWEST_REPEATS = 3  # of a suspected code that is none of the usual ones
FAR_SPREADS = 3  # a code lies more than this many ranges, or usual steps, from the other values
_CURRENCY = re.compile(r"[$¢-¥\u20a0-\u20bf]")


def check_cells(
    sheet: NamedColumns, numbers: Numbers, is_data: Array, read_options: ReadOptions
) -> None:
    """Refuse a numeric column with text, mixed units or an unclear mark, as in 1,250.

    Only the rows of the mask is_data count. Units, thousands marks and accounting notation are
    accepted, and noted on the sheet.
    """

    def first_cell(rows: Array) -> str:
        return sheet.cell(numbers.column, int(rows.argmax()))

    def decimal_option(mark: str) -> str:
        return f"decimal: '{mark}'" if read_options.in_config else f"--decimal {mark}"

    if (is_text := is_data & numbers.is_text()).any():
        raise InputError(
            f"{first_cell(is_text)} is not a number; correct it, list it in "
            f"{read_options.option('missing')} if it marks a missing value, or leave the column out"
        )

    # Mixed units, as 20% beside 0.2 or 5k beside 900. A zero needs no unit, and money no symbol.
    sizes = np.where(is_data, np.nan_to_num(np.abs(numbers.values)), 0)
    units = numbers.units(sizes > 0)
    if all(_CURRENCY.match(unit) for unit in units if unit):
        del units[""]
    if len(units) > 1:
        unit_of = np.array([form.unit for form in numbers.forms])[numbers.form_of]
        usual, odd = (
            first_cell((unit_of == unit) & (sizes > 0)) for unit, _ in units.most_common(2)
        )
        raise InputError(f"{odd} is not in the unit of {usual}; write both in one unit")

    # 1,250 is thousands only if the file shows its decimal mark, and that size suits the rest.
    if (
        not read_options.decimal
        and (is_ambiguous := is_data & numbers.where(lambda form: form.either_way)).any()
    ):
        unclear = "may hold a decimal mark or a thousands mark"
        if numbers.mark is None and np.any(sizes[~is_ambiguous]):
            advice = f"name the decimal mark with {decimal_option('.')} or {decimal_option(',')}"
            raise InputError(f"{first_cell(is_ambiguous)} {unclear}; {advice}")
        is_grouped = is_ambiguous & numbers.where(lambda form: form.grouped)
        other_sizes = np.where(is_grouped, 0, sizes)
        if is_grouped.any() and 0 < HALFWAY * other_sizes.max() < sizes[is_grouped].min():
            option = decimal_option(numbers.mark or ".")
            raise InputError(
                f"{first_cell(is_grouped)} {unclear}, beside {first_cell(other_sizes > 0)}; "
                f"write them alike, or give {option} if it is {sizes[is_grouped][0]:.0f}"
            )

    used_forms = np.flatnonzero(np.bincount(numbers.form_of[is_data]))
    forms = [numbers.forms[index] for index in used_forms]
    names = [numbers.column.name]
    for unit in dict.fromkeys(form.unit for form in forms if form.unit):
        sheet.note(f"read with the unit {unit}", names)
    for word in sorted(filter(is_missing, read_options.real_values)):
        if word in compress(numbers.column, is_data):
            sheet.note(f"{word} counts as an empty cell, since it stands among numbers", names)
    if any(form.grouped for form in forms):
        sheet.note("read with thousands marks", names)
    if any(form.accounting for form in forms):
        sheet.note("read in accounting notation, where (5) is -5 and a dash is 0", names)


def _looks_like_gap_code(value: float) -> bool:
    """Tell whether surveys and instruments use this value for a gap: -9, -999.9, 998, 888, …."""
    return bool(re.fullmatch(r"-9|-?(99+(\.9+)?|99+[78]|777+|888+)", f"{value:.15g}"))


def _leading_gap_codes(values: Array, counts: Array) -> Array:
    """Return the first few of a column's values if they look like codes for a gap, or else none.

    values are the column's different values, in rising or falling order. counts says how often each
    occurs. A code must lie far from the rest, and be a usual code or a repeated negative number.
    """
    for code_count in range(2, min(MOST_CODES, len(values) - FEWEST_ORDINARY_VALUES) + 1):
        codes, rest = values[:code_count], values[code_count:-1]  # −999 and −998 hide each other
        is_far = abs(codes[-1] - rest[0]) > FAR_SPREADS * np.ptp(rest)
        if is_far and all(map(_looks_like_gap_code, codes)):
            return codes
    value, distance = values[0], abs(values[0] - values[1])
    is_far = distance > (np.ptp(values[1:-1]) or np.ptp(values) / 2)
    is_repeated = (
        len(values) > FEWEST_ORDINARY_VALUES + 2 and counts[0] >= FEWEST_REPEATS and value % 1 == 0
    )
    if value < 0 <= values[1]:  # the only negative one
        is_apart = distance > FAR_SPREADS * np.median(np.diff(values))
        is_odd = is_far or (is_apart and value == -1)
        is_suspect = (is_apart and _looks_like_gap_code(value)) or (is_repeated and is_odd)
        return values[:1] if is_suspect else values[:0]
    return values[:1] if is_far and _looks_like_gap_code(value) else values[:0]


def refuse_gap_codes(X: Array, names: Sequence[str], read_options: ReadOptions) -> None:
    """Refuse a value that may stand for a gap, as −999 does, unless `missing` settles it."""
    confirmed_numbers = set(map(number_in, read_options.real_values))
    cells_by_code: dict[str, Counter[str]] = defaultdict(Counter)
    for name, column in zip(names, X.T, strict=True):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(values) <= 2:
            continue
        for direction in (1, -1):
            codes = _leading_gap_codes(values[::direction], counts[::direction])
            for code in set(codes) - confirmed_numbers:
                cells_by_code[f"{code:.15g}"][name] = np.sum(column == code)
    if cells_by_code:
        code, cells = next(iter(cells_by_code.items()))
        gap_entries = [*read_options.missing, *cells_by_code]
        number_entries = [*read_options.missing, *(f"not {suspect}" for suspect in cells_by_code)]
        as_gap = read_options.written("missing", ", ".join(gap_entries))
        as_number = read_options.written("missing", ", ".join(number_entries))
        raise InputError(
            f"{code} stands far from the other values, in {cells.total():,} cells of "
            f"{listed(list(cells), 10)}. If it marks no value, give {as_gap}; if it is a number, "
            f"{as_number}"
        )
