"""Draw the error when the components do not overlap: Figure 3."""

from sslmc_cli.config.curves import Curves
from sslmc_cli.figures import panels
from sslmc_cli.figures.cases import shared_name
from sslmc_cli.figures.lines import Shades
from sslmc_cli.figures.panels import StyledFigure
from sslmc_cli.figures.scales import whole_ticks
from sslmc_cli.figures.settings import LABELS, FigureSettings

MOST_MARKERS = 60  # a longer curve is drawn without markers


def draw(curves: Curves, settings: FigureSettings) -> StyledFigure:
    """Draw the error against the number of labels, with a colour for each K.

    A name that all cases share titles the panel. Different names go into the legend.
    """
    shades, title = Shades("K", [case.K for case, _ in curves]), shared_name(curves)
    figure, (axis,) = panels.titled([settings.text(title or "")], settings.width)
    for case, rows in curves:
        name = None if title or not case.name else f"{settings.label(case.name)} ($K$ = {case.K})"
        marker = "o" if len(rows["l"]) <= MOST_MARKERS else ""
        axis.plot(rows["l"], rows["error"], color=shades(case.K), marker=marker, label=name)
    shades.bar([axis])
    panels.label([axis], settings, LABELS["l"], LABELS["error"])
    whole_ticks(axis)
    return figure
