"""Names for the arrays that pass between layers. Docstrings give their shapes."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Indices = NDArray[Any]
