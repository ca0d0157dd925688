"""A column of names: as features of 0 and 1, or as each row's cluster."""

from collections.abc import Collection, Iterable, Iterator
from itertools import compress

import numpy as np

from sslmc_cli.errors import InputError, quoted
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.column import Column
from sslmc_cli.tables.labels import coded, look, meanings, spelling
from sslmc_cli.tables.numbers import is_missing
from sslmc_cli.tables.sheet import Sheet

MAX_CATEGORIES = 100


def is_gap(cell: str) -> bool:
    return is_missing(cell) and cell.lower() != "none"  # an answer, beside "some" and "much"


def read_names(
    cells: Iterable[str], decimal: str | None = None, gaps: Collection[str] = ()
) -> tuple[list[str], Array]:
    """The sorted names, and each cell's place among them, which is −1 for a gap.

    With a decimal mark, 1.0 is the name 1.
    """
    distinct, codes = coded(cells)
    typed = list(map(spelling, distinct))
    if decimal:
        typed = list(map(meanings(typed, [], decimal).__getitem__, typed))
    names = sorted({name for name in typed if not is_gap(name) and name not in gaps})
    places = {name: place for place, name in enumerate(names)}
    return names, np.array([places.get(name, -1) for name in typed], np.int32)[codes]


def read_category(sheet: Sheet, column: Column, is_data: Array) -> Iterator[tuple[str, Array]]:
    """The name and the values of an axis for each value; of two values, one axis says it all."""
    names, codes = read_names(compress(column, is_data))
    subject = f"column {quoted(column.name)}"
    if len(names) > MAX_CATEGORIES:
        raise InputError(
            f"{subject} is text with over {MAX_CATEGORIES} values, too many for a category"
        )
    if len(names) < 2 or len(names) == len(codes):
        kind = "constant" if len(names) < 2 else "text that no two rows share, so no category"
        raise InputError(f"{subject} is {kind}")
    first_lines = {
        name: sheet.lines[is_data][np.argmax(codes == n)] for n, name in enumerate(names)
    }
    by_look: dict[str, str] = {}
    for name in sorted(names, key=first_lines.__getitem__):
        # One or two letters, as in the genotypes Aa and aa, differ in case on purpose.
        if (other := by_look.setdefault(look(name), name)) != name and len(look(name)) > 2:
            raise InputError(
                f"line {first_lines[name]}: {quoted(name)} in {column.name} is nearly "
                f"{quoted(other)} on line {first_lines[other]}; make them the same, or more "
                "different"
            )
    sheet.note("used", [f"{column.name} ({len(names)} categories)"])
    for word in sorted(filter(is_gap, set(column) - {""})):
        sheet.note(f"read with {word} as a gap, and not as a category", [column.name])
    for place, name in enumerate(names[:1] if len(names) == 2 else names):
        yield (
            f"{column.name}={name}",
            np.where(codes < 0, np.nan, codes == place).astype(np.float16),
        )
