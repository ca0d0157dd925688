"""The error when the components do not overlap (eq. 13): Figure 3."""

from typing import TYPE_CHECKING, Annotated

import numpy as np

from sslmc_cli.config.fields import whole
from sslmc_cli.experiments.base import Experiment
from sslmc_cli.experiments.case import Curves
from sslmc_cli.experiments.settings import MAX_K, WithLabels
from sslmc_cli.figures import style
from sslmc_cli.figures.labels import LABELS
from sslmc_cli.figures.lettering import legend_below
from sslmc_cli.figures.look import Look
from sslmc_cli.figures.panels import shared_name
from sslmc_cli.figures.scales import whole_ticks
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.tables.table import Rows
from sslmc_cli.theory.disjoint import disjoint_error

if TYPE_CHECKING:
    from sslmc_cli.figures.picture import Picture


class DisjointCase(WithLabels):
    K: Annotated[int, *whole(2, MAX_K)]
    """The number of classes, all equally likely."""

    def rows(self, estimates: Estimates | None) -> Rows:
        l = np.array(self.ls)
        return {"K": self.K, "l": l, "error": disjoint_error(self.K, l[-1])[l]}


def draw(curves: Curves[DisjointCase], look: Look) -> "Picture":
    """Colour stands for K. One name titles the panel, and several go into the legend."""
    figure, (axis,) = style.panels(1, look.width)
    shades, title = style.Shades([case.K for case, _ in curves]), shared_name(curves)
    for case, rows in curves:
        name = None if title or not case.name else f"{look.text(case.name)} ($K$ = {case.K})"
        marker = "o" if len(rows["l"]) <= 60 else ""
        axis.plot(rows["l"], rows["error"], color=shades(case.K), marker=marker, label=name)
    axis.set_title(look.text(title or ""))
    shades.bar([axis], LABELS["K"])
    look.apply([axis], LABELS["l"], LABELS["error"])
    whole_ticks(axis)
    legend_below(figure, [axis])
    return figure


EXPERIMENT = Experiment(DisjointCase, Look, draw, ("l", "error"))
