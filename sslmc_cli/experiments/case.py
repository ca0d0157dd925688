"""A case: one combination of a config's values, which gives some rows of the table."""

from typing import Annotated, ClassVar, Self, TypeVar

from sslmc_cli.config.fields import TEXT, CaseSettings
from sslmc_cli.experiments.notes import Note
from sslmc_cli.runner.blocks import Simulation
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.tables.table import Rows, Table
from sslmc_cli.tables.truth import ReadTable


class Case(CaseSettings):
    lists: ClassVar = frozenset(
        {
            "l",
            "methods",
            "priors",
            "components",
            "learnt",
            "learnt_priors",
            "features",
            "memberships",
        }
    )
    texts: ClassVar = frozenset({"data", "target"})
    rivals: ClassVar = {
        "l": ("l_max",),
        "l_max": ("l",),
        "components": ("K", "delta", "sigma"),
        "data": ("K", "delta", "sigma", "components", "priors"),
        "memberships": ("learner", "clusters"),
        "learner": ("memberships",),
    }

    name: Annotated[str | None, *TEXT] = None
    """A name for the case, which titles its panel."""

    def simulation(self) -> Simulation | None:
        return None

    def rows(self, estimates: Estimates | None) -> Rows:
        """Its part of the table."""
        raise NotImplementedError

    def idle_settings(self) -> dict[str, str]:
        """The keys that can have no effect on this case, each with the reason."""
        return {}

    def notes_before(self) -> list[str]:
        return []

    def notes_after(self, rows: Rows) -> list[Note]:
        return []

    @property
    def solver_name(self) -> str | None:
        """The solver on which its numbers depend, if they depend on one."""
        return None

    @property
    def tables(self) -> dict[str, ReadTable]:
        """Those that it reads, by their names."""
        return {}

    def with_solver(self, name: str) -> Self:
        """The same case on that solver, to repeat a stored result."""
        return self


C = TypeVar("C", bound=Case)
Curves = list[tuple[C, Table]]  # each case with its rows
