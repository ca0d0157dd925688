"""Cases with their rows: what a figure or a summary is made from."""

from collections.abc import Collection
from typing import Any, Protocol

from sslmc_cli.result_table import Table


class Case(Protocol):
    """The settings of a case, as attributes. A figure reads no data and fits nothing."""

    name: str | None

    def __getattr__(self, setting: str) -> Any: ...


Curves = list[tuple[Case, Table]]  # each case with its rows


def group(curves: Curves, within: Collection[str]) -> list[Curves]:
    """Group the cases whose settings are all equal, apart from those named in `within`."""
    groups: dict[tuple[Any, ...], Curves] = {}
    for case, rows in curves:
        key = tuple(value for name, value in vars(case).items() if name not in within)
        groups.setdefault(key, []).append((case, rows))
    return list(groups.values())
