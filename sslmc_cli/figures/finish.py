"""What every experiment's figure goes through."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from sslmc_cli.figures import style
from sslmc_cli.figures.cases import Curves
from sslmc_cli.figures.fonts import font_notes, keep_from_latex
from sslmc_cli.figures.lettering import fit_text
from sslmc_cli.figures.look import Look

if TYPE_CHECKING:
    from sslmc_cli.figures.picture import Picture

L = TypeVar("L", bound=Look)


def finished(
    draw: Callable[[Curves, L], "Picture"], curves: Curves, look: L, sheet: style.Sheet
) -> "Picture":
    """Draw in the sheet's style, fit the text, and note what the fonts lack."""
    size = sheet.get("figure.figsize") if look.width is None else None
    if size:
        look = look.model_copy(update={"width": size[0]})
    with style.styled(sheet):
        figure = draw(curves, look)
        title = figure.heading if look.title is None else look.text(look.title)
        fit_text(figure, f"{title}\n{figure.remark}")
        # A style's height is meant for one row of panels.
        if size and (grid := figure.axes[0].get_gridspec()) and grid.nrows == 1:
            figure.set_figheight(size[1])
        keep_from_latex(figure)
        figure.sheet, figure.notes = sheet, list(dict.fromkeys(figure.notes + font_notes(figure)))
    return figure
