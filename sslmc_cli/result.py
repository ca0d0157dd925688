"""A table with the config that gave it, and its figure."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from sslmc_cli.cases.base import Case
from sslmc_cli.cases.tabulate import split
from sslmc_cli.config.resolve import Config
from sslmc_cli.drawing.look import Look
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.output import style
from sslmc_cli.output.table import Table, to_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure


Run = Config[Case, Look]


class Result:
    """What `run` returns: `table`, a dict of NumPy columns, and `figure`, a matplotlib Figure."""

    def __init__(self, config: Run, table: Table) -> None:
        self._config, self.table = config, table

    @property
    def _csv(self) -> str:
        return to_csv(self.table)

    @cached_property
    def figure(self) -> "Figure":
        """Drawn from the table alone, so that `sslmc plot` gives the same figure."""
        config = self._config
        with style.styled():
            figure = EXPERIMENTS[config.experiment].draw(
                split(self.table, config.cases), config.look
            )
            if config.look.title:
                style.set_figure_title(figure, config.look.title)
        return figure


def figure_files(result: Result, name: str, formats: Sequence[str]) -> dict[str, bytes]:
    return {
        f"{name}.{suffix}": data for suffix, data in style.render(result.figure, formats).items()
    }
