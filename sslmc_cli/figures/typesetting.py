"""What every figure goes through last: its legend and titles are fitted to its size and fonts."""

import re
from importlib import import_module
from typing import Any

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text

from sslmc_cli.config.curves import Curves
from sslmc_cli.errors import listed
from sslmc_cli.figures import style
from sslmc_cli.figures.panels import FOOT, StyledFigure
from sslmc_cli.figures.settings import FigureSettings
from sslmc_cli.figures.text import FORMULA, wrapped

FALLBACK, MATH_FALLBACK = "DejaVu Sans", "STIXGeneral"  # both come with matplotlib
MARGIN = 5.5  # what ticks and a label take from a panel's width or height, in font sizes


def _texts(figure: Figure) -> list[Text]:
    """All but the ticks."""
    texts = list(figure.texts)
    for axis in figure.axes:
        texts += [axis.title, axis.xaxis.label, axis.yaxis.label, *axis.texts]
    for legend in (*figure.legends, *(axis.get_legend() for axis in figure.axes)):
        texts += legend.get_texts() if legend else []
    return texts


def _font_file(text: Text, family: str) -> str | None:
    wanted = text.get_fontproperties().copy()
    wanted.set_family(family)
    try:
        return findfont(wanted, fallback_to_default=False)
    except ValueError:
        return None


def keep_from_latex(figure: Figure) -> None:
    """Under a style with text.usetex, LaTeX would stop at a δ, and take a % for a comment."""
    for text in _texts(figure):
        if re.search(r"[^\n -~]|[\\%&#^~{}<>|]", re.sub(FORMULA, "", text.get_text())):
            text.set_usetex(False)


def font_notes(figure: Figure) -> list[str]:
    absent: dict[str, None] = {}
    lacking: dict[str, None] = {}
    for text in _texts(figure):
        if text.get_usetex():
            continue
        files = {family: _font_file(text, family) for family in text.get_fontfamily()}
        absent |= {family: None for family, file in files.items() if not file}
        found = [*filter(None, files.values())]
        found = found or [findfont(FALLBACK)]
        for line in text.get_text().split("\n"):
            # A line with a formula is set in the first font alone, helped by the symbols' own.
            usable = [found[0], _font_file(text, MATH_FALLBACK)]
            fonts = [get_font(f) for f in (usable if re.search(FORMULA, line) else found) if f]
            lacking |= {c: None for c in line if not any(f.get_char_index(ord(c)) for f in fonts)}
    notes = [f"the font {family} is not installed, so another stands in" for family in absent]
    if lacking:
        named = listed([f"{c} (U+{ord(c):04X})" for c in lacking], most=8)
        notes.append(
            f"the figure's font lacks {named}, so boxes are drawn; give `sslmc plot --style` "
            "a file whose font.family has them"
        )
    return notes


def _grow(figure: Figure, lines: float, font_size: float) -> None:
    """Further lines of text add to the height, and take nothing from the panels."""
    figure.set_figheight(figure.get_figheight() + 1.3 * lines * font_size / 72)


def _legend_below(figure: Figure) -> None:
    """In as many columns as fit."""
    axes = [axis for axis in figure.axes if axis.get_subplotspec() and not axis.get_legend()]
    artists: list[Any] = [a for axis in axes for a in (*axis.lines, *axis.collections)]
    artists += [bars for axis in axes for bars in axis.containers]
    named = ((str(artist.get_label() or ""), artist) for artist in artists)
    entries = {label.lstrip(" "): artist for label, artist in named if label[:1] not in ("", "_")}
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


def _wrap(text: Text, inches: float) -> int:
    """Returns the number of lines after the first."""
    text.set_text(wrapped(text.get_text(), inches, text.get_fontproperties()))
    return text.get_text().count("\n")


def _fit_labels(figure: Figure) -> None:
    """Break the panels' titles and labels into lines."""
    size, (width, height) = style.rc("font.size"), figure.get_size_inches()
    panels = {axis: place for axis in figure.axes if (place := axis.get_subplotspec())}
    bars = figure.axes[len(panels) :]
    rows, columns = next(iter(panels.values())).get_gridspec().get_geometry()
    margin = MARGIN * size / 72
    # A title or label is centred on its axes, which ticks and a colour bar push off the middle.
    if columns == 1:
        title_room = label_room = width - (0.7 if bars else 1.1) * margin
    else:
        title_room = (width - margin * len(bars) - margin / 2) / columns - 0.8 * margin
        label_room = title_room + margin / 3
    added = 0
    for axis, place in panels.items():
        below = [other for other, at in panels.items() if at.num1 == place.num1 + columns]
        if below and below[0].get_xlabel() == axis.get_xlabel():
            axis.set_xlabel("")
        added = max(added, _wrap(axis.title, title_room) + _wrap(axis.xaxis.label, label_room))
        _wrap(axis.yaxis.label, (height - FOOT) / rows - margin / 2)
    for bar in bars:
        _wrap(bar.yaxis.label, height - FOOT - margin / 2)
    _grow(figure, rows * added, size)


def draw_figure(
    experiment: str, curves: Curves, settings: FigureSettings, sheet: style.StyleSheet
) -> StyledFigure:
    """Draw in the sheet's style, add the legend and the title, and note what the fonts lack.

    Each experiment is drawn by the module of its name in this folder.
    """
    size = sheet.get("figure.figsize") if settings.width is None else None
    if size:
        settings = settings.model_copy(update={"width": size[0]})
    with style.styled(sheet):
        figure: StyledFigure = import_module(f"sslmc_cli.figures.{experiment}").draw(
            curves, settings
        )
        _fit_labels(figure)
        _legend_below(figure)
        heading = figure.heading if settings.title is None else settings.text(settings.title)
        if title := f"{heading}\n{figure.remark}".strip():
            lines = 1 + _wrap(figure.suptitle(title), 0.96 * figure.get_figwidth())
            _grow(figure, lines, 1.2 * style.rc("font.size"))
        # A style's height is meant for one row of panels.
        if size and (grid := figure.axes[0].get_gridspec()) and grid.nrows == 1:
            figure.set_figheight(size[1])
        keep_from_latex(figure)
        figure.sheet, figure.notes = sheet, list(dict.fromkeys(figure.notes + font_notes(figure)))
    return figure
