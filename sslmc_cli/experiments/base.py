"""What every experiment has: settings for a case and for the figure, and a drawing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from sslmc_cli.experiments.case import C
from sslmc_cli.figures.cases import Curves
from sslmc_cli.figures.look import Look

if TYPE_CHECKING:
    from sslmc_cli.figures.picture import Picture

L = TypeVar("L", bound=Look)


@dataclass(frozen=True)
class Experiment(Generic[C, L]):
    case: type[C]
    look: type[L]
    draw: Callable[[Curves, L], "Picture"]
    summary: tuple[str, ...]  # the columns shown when a run ends
