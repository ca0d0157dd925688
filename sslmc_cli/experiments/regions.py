"""A mixture on the line, and its regions: Figure 1."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import numpy as np

from sslmc_cli.cases.base import Curves
from sslmc_cli.cases.settings import LARGE, WithModel
from sslmc_cli.config.fields import real
from sslmc_cli.drawing import panels
from sslmc_cli.drawing.look import Look
from sslmc_cli.drawing.regions import POINTS, check_drawable, dimension, draw_line, evaluated
from sslmc_cli.engines.moments import Estimates
from sslmc_cli.errors import SettingError
from sslmc_cli.experiments.base import Experiment
from sslmc_cli.output import style
from sslmc_cli.output.table import Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class RegionsCase(WithModel):
    point: Annotated[float | None, *real(-LARGE, LARGE)] = None
    """Mark a labelled example at this x."""

    @property
    def row_count(self) -> int:
        return POINTS * self.K

    def rows(self, estimates: Estimates | None) -> Rows:
        x, joint = evaluated(self)
        return self.model_columns() | {
            "component": np.repeat(np.arange(self.K) + 1, len(x)),
            "x": np.tile(x.ravel(), self.K),
            "density": joint.ravel(),
            "region": np.tile(joint.argmax(axis=0) + 1, self.K),
        }


class RegionsLook(Look):
    def check(self, cases: Sequence[RegionsCase]) -> None:
        for case in cases:
            check_drawable(case, "K")
            if dimension(case) > 1:
                raise SettingError(
                    "components", "for a plane, add regions: true to experiment: error"
                )


def draw(curves: Curves[RegionsCase], look: RegionsLook) -> "Figure":
    figure, axes = panels.lay_out(panels.group(curves, ()))
    for axis, (case, rows) in zip(axes, curves, strict=False):
        draw_line(axis, rows["x"][rows["component"] == 1], rows["density"].reshape(case.K, -1))
        if case.point is not None:
            axis.plot(case.point, 0, "ko", clip_on=False, zorder=5, label="labelled example")
            axis.set_xlim(min(axis.get_xlim()[0], case.point), max(axis.get_xlim()[1], case.point))
    look.apply(axes, "$x$", "weighted density")
    style.legend_below(figure, axes)
    return figure


EXPERIMENT = Experiment(RegionsCase, RegionsLook, draw, ())
