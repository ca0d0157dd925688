"""Error against the number of labels: Figures 4 to 12, and their extensions."""

from sslmc_cli.experiments.base import Experiment
from sslmc_cli.experiments.curve import CurveCase
from sslmc_cli.figures.look import ErrorLook

EXPERIMENT = Experiment(
    CurveCase,
    ErrorLook,
    ("method", "l", "nRep", "error", "stderr", "floor", "excess", "excess_low", "excess_high"),
)
