"""What every experiment has: cases, which give rows and notes, and the settings of a figure."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, TypeVar

from sslmc_cli.config.fields import TEXT, CaseSettings
from sslmc_cli.figures.settings import FigureSettings
from sslmc_cli.result_table import Rows, Table
from sslmc_cli.runner.blocks import Job
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.tables.truth import LoadedTable


@dataclass(frozen=True)
class Note:
    kind: str
    text: str
    is_general: bool = False  # if so, it is said once for all cases, and not for each


class Case(CaseSettings):
    lists: ClassVar = frozenset(
        {"l", "l_per_K", "methods", "priors", "components", "learnt", "learnt_priors"}
        | {"features", "memberships", "missing", "ignore", "classes"}  # of a table
    )
    texts: ClassVar = frozenset({"data", "target", "encoding", "decimal", "groups"})
    rivals: ClassVar = {
        "l": ("l_max", "l_per_K"),
        "l_per_K": ("l",),
        "clusters": ("clusters_per_K",),
        "clusters_per_K": ("clusters",),
        "l_max": ("l",),
        "components": ("K", "delta", "sigma"),
        "data": ("K", "delta", "sigma", "components", "priors"),
        "memberships": ("learner", "clusters", "clusters_per_K"),
        "learner": ("memberships",),
    }

    name: Annotated[str | None, *TEXT] = None
    """A name for the case, which titles its panel."""

    def job(self) -> Job | None:
        return None

    def rows(self, estimates: Estimates | None) -> Rows:
        """Its part of the table. "for_notes" and "splits" are no columns of that table."""
        raise NotImplementedError

    def failures(self, rows: Rows) -> list[str]:
        """Those of a user's code that cost only some cells."""
        return []

    def idle_settings(self) -> dict[str, str]:
        """The keys that can have no effect on this case, each with the reason."""
        return {}

    def notes_before(self) -> list[str]:
        return []

    def notes_after(self, rows: Rows) -> list[Note]:
        return []

    @property
    def libraries(self) -> dict[str, str]:
        """The versions of those that decide its numbers, beside NumPy and SciPy."""
        return {}

    @property
    def tables(self) -> dict[str, LoadedTable]:
        """Those that it reads, by their names."""
        return {}


C = TypeVar("C", bound=Case)
Curves = list[tuple[C, Table]]  # each case with its rows


@dataclass(frozen=True)
class Experiment:
    case: type[Case]  # the settings of a case
    figure_settings: type[FigureSettings]  # those of the figure
    summary: tuple[str, ...]  # the columns shown when a run ends
