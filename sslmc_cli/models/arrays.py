"""The arrays that pass between layers, whose shapes the docstrings give, and slices of them."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Indices = NDArray[Any]

CACHED_VALUES = 1 << 17


def slices(count: int, values_each: int, most: int = CACHED_VALUES) -> list[slice]:
    """So many trials or rows at a time that their values stay in the cache, or in memory."""
    size = max(1, most // values_each)
    return [slice(start, start + size) for start in range(0, count, size)]
