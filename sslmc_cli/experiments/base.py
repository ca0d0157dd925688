"""What every experiment has: cases, which give rows and notes, and the settings of a figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar

from sslmc_cli.config.fields import TEXT, CaseSettings
from sslmc_cli.config.roles import Role
from sslmc_cli.figures.settings import FigureSettings
from sslmc_cli.result_table import Rows, Table
from sslmc_cli.runner.blocks import Job
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.tables.truth import LoadedTable


@dataclass(frozen=True)
class Note:
    """Something that a user should know about a case's numbers."""

    kind: str  # a run gives only a few notes of one kind
    text: str
    is_general: bool = False  # if so, it is said once for all cases, and not for each


@dataclass(frozen=True)
class Failure:
    """A user's classifier raised, which leaves some cells of the table empty."""

    cells: str  # says which method lacks which cells
    cause: str  # with the traceback


@dataclass(frozen=True)
class CaseResult:
    """All that one case adds to a result."""

    rows: Rows
    notes: Sequence[Note] = ()
    splits: Rows | None = None  # of a comparison: each method's error on each split
    failures: Sequence[Failure] = ()


class Case(CaseSettings):
    """One combination of settings. Each experiment adds its keys, its job and its rows."""

    name: Annotated[str | None, *TEXT, Role.NAME] = None
    """A name for the case, which titles its panel."""

    @property
    def ls(self) -> Sequence[int]:
        """The numbers of labels that this case reports."""
        return ()

    def job(self) -> Job | None:
        """Return the trials to simulate, or None if closed forms give the rows."""
        return None

    def result(self, estimates: Estimates | None) -> CaseResult:
        """Turn the estimates of this case's job into its rows and notes."""
        rows = self.rows(estimates)
        return CaseResult(rows, self.notes_after(rows))

    def rows(self, estimates: Estimates | None) -> Rows:
        """Build this case's rows of the table from the estimates of its job."""
        raise NotImplementedError

    def unused_settings(self) -> dict[str, str]:
        """Map each key that can have no effect on this case to the reason."""
        return {}

    def notes_before(self) -> list[str]:
        """Return the notes that the settings call for, before any trial runs."""
        return []

    def notes_after(self, rows: Rows) -> list[Note]:
        """Return the notes that the finished rows call for."""
        return []

    @property
    def libraries(self) -> dict[str, str]:
        """The version of each library that decides this case's numbers, beside NumPy and SciPy."""
        return {}

    @property
    def tables(self) -> dict[str, LoadedTable]:
        """The tables of data that this case reads, by their names."""
        return {}


C = TypeVar("C", bound=Case)
Curves = list[tuple[C, Table]]  # each case with its rows


@dataclass(frozen=True)
class Experiment:
    case: type[Case]  # the settings of a case
    figure_settings: type[FigureSettings]  # those of the figure
    summary: tuple[str, ...]  # the columns shown when a run ends
    main_column: str  # the manifest records some of its values, to notice a foreign table
