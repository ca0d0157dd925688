"""The text columns that `label` and `suggest` use by default: categories with few values."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import compress

from sslmc_cli.arrays import Array
from sslmc_cli.tables.columns import Column
from sslmc_cli.tables.labels import category_key, is_gap
from sslmc_cli.tables.options import ReadOptions

MOST_VALUES = 10
_POSITIVE = re.compile(r"(?:\d|-/?)?[+±][-+/]*")  # a test's result, as +, ++, 2+ or +/-
_DASHES = ("-", "–", "—", "−")


def as_category(column: Column, read_options: ReadOptions) -> Column:
    """Return a text column without the user's marks for gaps.

    In `label` and `suggest`, a dash in a column that also holds + is a value, and no gap.
    """
    column = column.without(read_options.missing)
    if read_options.in_config or not any(column.matches(_POSITIVE)):
        return column
    signs = column.rewritten(lambda cell: "-" if cell in _DASHES else cell)
    signs.real_values = {*column.real_values, "-"}
    return signs


def _usual_spellings(cells: Iterable[str], real_values: Collection[str]) -> dict[str, str] | None:
    """Map each cell to its value's commonest spelling. Return None if the values are too many."""
    counts, keys = Counter[str](), set()
    for cell in cells:
        if cell not in counts and not is_gap(cell, real_values):
            keys.add(category_key(cell))
            if len(keys) > MOST_VALUES:
                return None
        counts[cell] += 1
    usual: dict[str, str] = {}
    return {
        cell: cell if is_gap(cell, real_values) else usual.setdefault(category_key(cell), cell)
        for cell, _ in counts.most_common()
    }


def with_few_values(column: Column, rows: Array) -> Column | None:
    """Return the column with one spelling for each value, or None if it has too many values.

    Only the rows of the mask count. Any other word, as in a footnote, is emptied.
    """
    if (spellings := _usual_spellings(compress(column, rows), column.real_values)) is None:
        return None
    return column.rewritten(lambda cell: spellings.get(cell, ""))
