"""The error when the components do not overlap: Figure 3."""

from typing import TYPE_CHECKING

from sslmc_cli.figures import style
from sslmc_cli.figures.cases import Curves
from sslmc_cli.figures.labels import LABELS
from sslmc_cli.figures.lettering import legend_below
from sslmc_cli.figures.look import Look
from sslmc_cli.figures.panels import shared_name
from sslmc_cli.figures.scales import whole_ticks

if TYPE_CHECKING:
    from sslmc_cli.figures.picture import Picture


def draw(curves: Curves, look: Look) -> "Picture":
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
