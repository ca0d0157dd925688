"""Cells that can be read in two ways are refused, and those read in an unusual way are told."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from sslmc_cli.errors import InputError, listed
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.cell_numbers import Numbers, number_in
from sslmc_cli.tables.columns import NamedColumns
from sslmc_cli.tables.options import ReadOptions

HALFWAY = 1000**0.5  # between reading 2.618 as a decimal and as thousands
FEW_VALUES = 5
MOST_CODES, FAR_SPREADS = 3, 3
_CURRENCY = re.compile(r"[$¢-¥\u20a0-\u20bf]")


def check_cells(
    sheet: NamedColumns, numbers: Numbers, is_data: Array, read_options: ReadOptions
) -> None:
    def first(rows: Array) -> str:
        return sheet.cell(numbers.column, int(rows.argmax()))

    def decimal(mark: str) -> str:
        return f"decimal: '{mark}'" if read_options.in_config else f"--decimal {mark}"

    if (is_text := is_data & numbers.is_text()).any():
        mend = f"give it as {read_options.option('missing')}, "
        raise InputError(f"{first(is_text)} is no number; mend it, {mend}or leave the column out")

    # 20% beside 0.2, or 5k beside 900. A zero needs no unit, and money no sign.
    size = np.where(is_data, np.nan_to_num(np.abs(numbers.values)), 0)
    units = numbers.units(size > 0)
    if all(_CURRENCY.match(unit) for unit in units if unit):
        del units[""]
    if len(units) > 1:
        unit_of = np.array([form.unit for form in numbers.forms])[numbers.form_of]
        usual, odd = (first((unit_of == unit) & (size > 0)) for unit, _ in units.most_common(2))
        raise InputError(f"{odd} is not in the unit of {usual}; write them alike")

    # 1,250 is thousands only if the file shows its decimal mark, and that size suits the rest.
    if (
        not read_options.decimal
        and (either := is_data & numbers.where(lambda f: f.either_way)).any()
    ):
        unclear = "may hold a decimal or thousands"
        if numbers.mark is None and np.any(size[~either]):
            mend = f"give {decimal('.')} or {decimal(',')}"
            raise InputError(f"{first(either)} {unclear}; {mend}")
        grouped = either & numbers.where(lambda form: form.grouped)
        others = np.where(grouped, 0, size)
        if grouped.any() and 0 < HALFWAY * others.max() < size[grouped].min():
            mend = f", or give {decimal(numbers.mark or '.')} if it is {size[grouped][0]:.0f}"
            raise InputError(
                f"{first(grouped)} {unclear}, beside {first(others > 0)}; write them alike{mend}"
            )

    forms = [numbers.forms[n] for n in np.flatnonzero(np.bincount(numbers.form_of[is_data]))]
    names = [numbers.column.name]
    for unit in dict.fromkeys(form.unit for form in forms if form.unit):
        sheet.note(f"read with the unit {unit}", names)
    if any(form.grouped for form in forms):
        sheet.note("read with thousands marks", names)
    if any(form.accounting for form in forms):
        sheet.note("read as accounts, in which (5) is -5 and a dash is 0", names)


def _is_code(value: float) -> bool:
    """As surveys and instruments write one: -9, -999.9, 9999, 998 or 888."""
    return bool(re.fullmatch(r"-9|-?(99+(\.9+)?|99+[78]|777+|888+)", f"{value:.15g}"))


def _codes_at_the_start(values: Array, counts: Array) -> Array:
    """Of the different values, in rising or falling order, and how often each occurs."""
    for several in range(2, min(MOST_CODES, len(values) - FEW_VALUES) + 1):
        codes, rest = values[:several], values[several:-1]  # −999 and −998 hide each other
        is_far = abs(codes[-1] - rest[0]) > FAR_SPREADS * np.ptp(rest)
        if is_far and all(map(_is_code, codes)):
            return codes
    value, distance = values[0], abs(values[0] - values[1])
    is_far = distance > (np.ptp(values[1:-1]) or np.ptp(values) / 2)
    is_repeated = len(values) > FEW_VALUES + 2 and counts[0] >= 3 and value % 1 == 0
    if value < 0 <= values[1]:  # the only negative one
        is_apart = distance > FAR_SPREADS * np.median(np.diff(values))
        is_odd = is_far or (is_apart and value == -1)
        is_suspect = (is_apart and _is_code(value)) or (is_repeated and is_odd)
        return values[:1] if is_suspect else values[:0]
    return values[:1] if is_far and _is_code(value) else values[:0]


def refuse_gap_codes(X: Array, names: Sequence[str], read_options: ReadOptions) -> None:
    """Values that may stand for a gap, as −999 does: codes, far from all the rest."""
    real = {number_in(own[4:].strip()) for own in read_options.missing if own.startswith("not ")}
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for name, column in zip(names, X.T, strict=True):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        for step in (1, -1) if len(values) > 2 else ():
            for code in set(_codes_at_the_start(values[::step], counts[::step])) - real:
                found[f"{code:.15g}"][name] = np.sum(column == code)
    if found:
        code, cells = next(iter(found.items()))
        as_gap, as_number = (
            read_options.written("missing", ", ".join([*read_options.missing, *own]))
            for own in (found, [f"not {own}" for own in found])
        )
        raise InputError(
            f"{code} stands far from the other values, in {cells.total():,} cells of "
            f"{listed(list(cells), 10)}. If it marks a gap, give {as_gap}; if it is a number, "
            f"{as_number}"
        )
