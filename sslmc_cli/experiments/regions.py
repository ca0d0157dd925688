"""A mixture on the line, and its regions: Figure 1."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import numpy as np

from sslmc_cli.config.fields import real
from sslmc_cli.errors import SettingError
from sslmc_cli.experiments.base import Experiment
from sslmc_cli.experiments.case import Curves
from sslmc_cli.experiments.settings import LARGE, WithModel
from sslmc_cli.figures import panels, style
from sslmc_cli.figures.lettering import legend_below
from sslmc_cli.figures.look import Look
from sslmc_cli.figures.regions import POINTS, check_drawable, dimension, draw_line, evaluated
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.tables.table import Rows

if TYPE_CHECKING:
    from sslmc_cli.figures.picture import Picture

LOG_DEPTH = 1e-4  # of the highest density, on a log scale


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
        super().check(cases)
        for case in cases:
            check_drawable(case, "K")
            if dimension(case) > 1:
                raise SettingError(
                    "components", "for a plane, add regions: true to experiment: error"
                )


def draw(curves: Curves[RegionsCase], look: RegionsLook) -> "Picture":
    figure, axes = panels.lay_out(panels.group(curves, ()), look)
    for axis, (case, rows) in zip(axes, curves, strict=False):
        draw_line(axis, rows["x"][rows["component"] == 1], rows["density"].reshape(case.K, -1))
        if case.point is not None:
            on_axis = {"transform": axis.get_xaxis_transform(), "clip_on": False, "zorder": 5}
            dot: style.Line = {"color": style.ink(), "markersize": 6, **on_axis}
            axis.plot(case.point, 0, "o", label="labelled example", **dot)
            axis.set_xlim(min(axis.get_xlim()[0], case.point), max(axis.get_xlim()[1], case.point))
        if look.yscale == "log":
            axis.set_ylim(bottom=LOG_DEPTH * axis.get_ylim()[1])
    look.apply(axes, "$x$", "weighted density")
    legend_below(figure, axes)
    return figure


EXPERIMENT = Experiment(RegionsCase, RegionsLook, draw, ())
