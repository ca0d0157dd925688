"""The array types that pass between layers, and slices of them. Docstrings give the shapes."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Indices = NDArray[Any]

CACHED_VALUES = 1 << 17


def slices(count: int, values_each: int, most: int = CACHED_VALUES) -> list[slice]:
    """Cut `count` trials or rows into slices of at most `most` values, which fit in the cache.

    Each trial or row holds `values_each` values. A slice always has at least one trial or row.
    """
    size = max(1, most // values_each)
    return [slice(start, start + size) for start in range(0, count, size)]
