"""Titles, labels and the legend, fitted to the figure's size."""

import re
from collections.abc import Sequence
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

from sslmc_cli.figures import style
from sslmc_cli.figures.text import wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.text import Text

# matplotlib's own names. Its legends drop any label with a leading _, as a user's rule may have.
UNLABELLED = re.compile(r"_child\d+|_container\d+|_nolegend_|")
MARGIN = 5.5  # what ticks and a label take from a panel's width or height, in font sizes


def set_titles(axes: Sequence["Axes"], titles: Sequence[str]) -> None:
    for letter, axis, title in zip(ascii_lowercase, axes, titles, strict=False):
        axis.set_title(f"({letter}) {title}" if len(axes) > 1 else title)


def legend_entry(axis: "Axes", line: style.Line) -> None:
    """For curves that are drawn in many shades."""
    axis.plot([], [], color=style.ink(), linestyle=line["linestyle"], label=line["label"])


def _grow(figure: "Figure", lines: float, font_size: float) -> None:
    """Further lines of text add to the height, and take nothing from the panels."""
    figure.set_figheight(figure.get_figheight() + 1.3 * lines * font_size / 72)


def legend_below(figure: "Figure", axes: Sequence["Axes"]) -> None:
    """In as many columns as fit."""
    from matplotlib.font_manager import FontProperties

    artists: list[Any] = [a for axis in axes for a in (*axis.lines, *axis.collections)]
    artists += [bars for axis in axes for bars in axis.containers]
    named = ((str(artist.get_label() or ""), artist) for artist in artists)
    entries = {label: artist for label, artist in named if not UNLABELLED.fullmatch(label)}
    size, width = style.rc("font.size"), figure.get_figwidth()
    font = FontProperties(size=style.rc("legend.fontsize"))
    labels = [wrapped(label, width - MARGIN * size / 72, font) for label in entries]
    for rows in range(1, len(entries) + 1):
        columns = -(-len(entries) // rows)
        legend = figure.legend(
            [*entries.values()], ["name"] * len(labels), loc="outside lower center", ncols=columns
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
        if columns == 1 or legend.get_window_extent().width < 0.98 * figure.bbox.width:
            _grow(figure, 1.3 * (rows - 1) + "".join(labels).count("\n"), size)
            return
        legend.remove()


def _wrap(text: "Text", inches: float) -> int:
    """Returns the number of lines after the first."""
    text.set_text(wrapped(text.get_text(), inches, text.get_fontproperties()))
    return text.get_text().count("\n")


def fit_text(figure: "Figure", title: str) -> None:
    """Break long titles and labels into lines, and give the figure its title."""
    size, (width, height) = style.rc("font.size"), figure.get_size_inches()
    panels = {axis: place for axis in figure.axes if (place := axis.get_subplotspec())}
    rows, columns = next(iter(panels.values())).get_gridspec().get_geometry()
    margin, has_bar = MARGIN * size / 72, len(panels) < len(figure.axes)
    # A title is centred on its axes, so the last in a row must not be wider than they are.
    room = (width - margin * has_bar - margin / 2) / columns - 0.8 * margin
    added = 0
    for axis, place in panels.items():
        below = [other for other, at in panels.items() if at.num1 == place.num1 + columns]
        if below and below[0].get_xlabel() == axis.get_xlabel():
            axis.set_xlabel("")
        added = max(added, _wrap(axis.title, room) + _wrap(axis.xaxis.label, room + margin / 3))
        _wrap(axis.yaxis.label, (height - margin) / rows - margin / 4)
    for bar in figure.axes[len(panels) :]:
        _wrap(bar.yaxis.label, height - margin)
    _grow(figure, rows * added, size)
    if title.strip():
        _grow(figure, 1 + _wrap(figure.suptitle(title.strip()), 0.96 * width), 1.2 * size)
