"""What a figure is drawn from."""

from typing import Any, Protocol

from sslmc_cli.tables.table import Table


class Case(Protocol):
    """The settings of a case, as attributes. A figure never builds what they describe."""

    name: str | None

    def __getattr__(self, setting: str) -> Any: ...


Curves = list[tuple[Case, Table]]  # each case with its rows
