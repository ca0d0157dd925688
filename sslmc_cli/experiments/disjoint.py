"""The error when the components do not overlap (eq. 13): Figure 3."""

from typing import TYPE_CHECKING, Annotated

import numpy as np

from sslmc_cli.cases.base import Curves
from sslmc_cli.cases.settings import MAX_K, WithLabels
from sslmc_cli.config.fields import whole
from sslmc_cli.drawing.labels import LABELS
from sslmc_cli.drawing.look import Look
from sslmc_cli.engines.moments import Estimates
from sslmc_cli.experiments.base import Experiment
from sslmc_cli.output import style
from sslmc_cli.output.table import Rows
from sslmc_cli.theory.disjoint import disjoint_error

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DisjointCase(WithLabels):
    K: Annotated[int, *whole(2, MAX_K)]
    """The number of classes, all equally likely."""

    def rows(self, estimates: Estimates | None) -> Rows:
        l = np.array(self.ls)
        return {"K": self.K, "l": l, "error": disjoint_error(self.K, l[-1])[l]}


def draw(curves: Curves[DisjointCase], look: Look) -> "Figure":
    figure, (axis,) = style.panels(1)
    shades = style.Shades([case.K for case, _ in curves])
    for case, rows in curves:
        marker = "o" if len(rows["l"]) <= 60 else ""
        axis.plot(rows["l"], rows["error"], color=shades(case.K), marker=marker, markersize=2.5)
    shades.bar([axis], LABELS["K"])
    look.apply([axis], LABELS["l"], LABELS["error"])
    style.whole_ticks(axis)
    return figure


EXPERIMENT = Experiment(DisjointCase, Look, draw, ("l", "error"))
