"""What every experiment has. Its drawing is the module of the same name in figures/."""

from dataclasses import dataclass

from sslmc_cli.experiments.case import Case
from sslmc_cli.figures.look import Look


@dataclass(frozen=True)
class Experiment:
    case: type[Case]  # the settings of a case
    look: type[Look]  # those of the figure
    summary: tuple[str, ...]  # the columns shown when a run ends
