"""The text columns that `label` and `suggest` use by default: categories with few values."""

from collections import Counter
from collections.abc import Iterable
from itertools import compress

from sslmc_cli.arrays import Array
from sslmc_cli.tables.columns import SEPARATOR, Column
from sslmc_cli.tables.labels import category_key, is_gap

MOST_VALUES = 10


def _usual_spellings(cells: Iterable[str]) -> dict[str, str] | None:
    """Map each cell to its value's commonest spelling. Return None if the values are too many."""
    counts, keys = Counter[str](), set()
    for cell in cells:
        if cell not in counts and not is_gap(cell):
            keys.add(category_key(cell))
            if len(keys) > MOST_VALUES:
                return None
        counts[cell] += 1
    usual: dict[str, str] = {}
    return {
        cell: cell if is_gap(cell) else usual.setdefault(category_key(cell), cell)
        for cell, _ in counts.most_common()
    }


def with_few_values(column: Column, rows: Array) -> Column | None:
    """Return the column with one spelling for each value, or None if it has too many values.

    Only the rows of the mask count. Any other word, as in a footnote, is emptied.
    """
    if (spellings := _usual_spellings(compress(column, rows))) is None:
        return None
    category = Column(column.name, is_text=True)
    for block in column.blocks:
        category.extend(spellings.get(cell, "") for cell in block.split(SEPARATOR))
    return category
