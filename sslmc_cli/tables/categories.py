"""A column of text as a feature: a column of 0 and 1 for each of its values."""

from dataclasses import dataclass

import numpy as np

from sslmc_cli.errors import InputError, quoted
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.column import Column
from sslmc_cli.tables.labels import look, spelling
from sslmc_cli.tables.numbers import MISSING

MAX_CATEGORIES = 100
NO_CATEGORY = MISSING - {"none"}  # "none" is an answer, beside "some" and "much"


@dataclass(frozen=True)
class Categories:
    names: list[str]
    codes: Array  # [data row]: a place in names, or −1 where empty

    @property
    def width(self) -> int:
        """Of two values, one column says it all."""
        return 1 if len(self.names) == 2 else len(self.names)

    def fill(self, X: Array) -> None:
        for place in range(self.width):
            X[:, place] = np.where(self.codes < 0, np.nan, self.codes == place)


def is_filled(column: Column) -> Array:
    return np.fromiter((cell.lower() not in NO_CATEGORY for cell in column), bool)


def read_categories(column: Column, is_data: Array, lines: Array) -> Categories:
    first_rows: dict[str, int] = {}
    for row, cell in enumerate(column):
        if cell not in first_rows and is_data[row] and cell.lower() not in NO_CATEGORY:
            first_rows[cell] = row
            if len(first_rows) > MAX_CATEGORIES:
                raise InputError(
                    f"--features: column {quoted(column.name)} is text with over "
                    f"{MAX_CATEGORIES} values, too many for a category"
                )
    names = sorted(set(map(spelling, first_rows)))
    if len(names) < 2 or len(names) == is_data.sum():
        kind = "constant" if len(names) < 2 else "text that no two rows share, so no category"
        raise InputError(f"--features: column {quoted(column.name)} is {kind}")
    by_look: dict[str, str] = {}
    for cell, row in first_rows.items():
        other = by_look.setdefault(look(cell), cell)
        # One or two letters, as in the genotypes Aa and aa, differ in case on purpose.
        if spelling(other) != spelling(cell) and len(look(cell)) > 2:
            raise InputError(
                f"line {lines[row]}: {quoted(cell)} in {column.name} is nearly {quoted(other)} on "
                f"line {lines[first_rows[other]]}; make them the same, or more different"
            )
    places = {cell: names.index(spelling(cell)) for cell in first_rows}
    return Categories(names, np.fromiter((places.get(c, -1) for c in column), np.int8)[is_data])
