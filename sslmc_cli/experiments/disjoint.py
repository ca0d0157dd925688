"""The error when the components do not overlap (eq. 13): Figure 3."""

from typing import Annotated

import numpy as np

from sslmc_cli.config.fields import whole
from sslmc_cli.experiments.base import Experiment
from sslmc_cli.experiments.settings import MAX_K, WithLabels
from sslmc_cli.figures.settings import FigureSettings
from sslmc_cli.result_table import Rows
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.theory.bounds import disjoint_error


class DisjointCase(WithLabels):
    K: Annotated[int, *whole(2, MAX_K)]
    """The number of classes, all equally likely."""

    def rows(self, estimates: Estimates | None) -> Rows:
        l = np.array(self.ls)
        return {"K": self.K, "l": l, "error": disjoint_error(self.K, l[-1])[l]}


EXPERIMENT = Experiment(DisjointCase, FigureSettings, ("l", "error"), "error")
