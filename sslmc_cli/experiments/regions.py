"""A mixture on the line, and its regions: Figure 1."""

from typing import Annotated

import numpy as np

from sslmc_cli.config.fields import real
from sslmc_cli.experiments.base import Experiment
from sslmc_cli.experiments.settings import LARGE, SEED, WithModel
from sslmc_cli.figures.settings import RegionsFigureSettings
from sslmc_cli.models.grid import POINTS, densities
from sslmc_cli.result_table import Rows
from sslmc_cli.simulation.moments import Estimates


class RegionsCase(WithModel):
    point: Annotated[float | None, *real(-LARGE, LARGE)] = None
    """Mark a labelled example at this x."""
    seed: Annotated[int, *SEED] = 0
    """The root of the random layout and priors."""

    def unused_settings(self) -> dict[str, str]:
        return {} if self.mixture else {"seed": "without layout: random or priors: random"}

    @property
    def row_count(self) -> int:
        return POINTS * self.K

    def rows(self, estimates: Estimates | None) -> Rows:
        x, joint = densities(self.spec)
        return self.model_columns() | {
            "component": np.repeat(np.arange(self.K) + 1, len(x)),
            "x": np.tile(x.ravel(), self.K),
            "density": joint.ravel(),
            "region": np.tile(joint.argmax(axis=0) + 1, self.K),
        }


EXPERIMENT = Experiment(RegionsCase, RegionsFigureSettings, (), "density")
