"""Finish a figure: fit its legend and titles to its size and its fonts."""

import re
from collections.abc import Sequence
from importlib import import_module
from math import ceil
from typing import Any

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text

from sslmc_cli.config.curves import Curves
from sslmc_cli.errors import listed
from sslmc_cli.figures import bands, scales, style
from sslmc_cli.figures.panels import LEGEND_INCHES, StyledFigure
from sslmc_cli.figures.settings import FigureSettings
from sslmc_cli.figures.text import FORMULA, wrapped

FALLBACK, MATH_FALLBACK = "DejaVu Sans", "STIXGeneral"  # both come with matplotlib
GENERIC_FAMILIES = ("serif", "sans-serif", "monospace", "cursive", "fantasy")
MARGIN = 5.5  # what ticks and a label take from a panel's width or height, in font sizes
LINE_HEIGHT = 1.3  # in font sizes
POINTS_PER_INCH = 72


def _texts(figure: Figure) -> list[Text]:
    """List all texts of a figure, except the ticks' labels."""
    texts = list(figure.texts)
    for axis in figure.axes:
        texts += [axis.title, axis.xaxis.label, axis.yaxis.label, *axis.texts]
    for legend in (*figure.legends, *(axis.get_legend() for axis in figure.axes)):
        texts += legend.get_texts() if legend else []
    return texts


def _font_file(text: Text, family: str) -> str | None:
    """Find the file of a font family in this text's weight and shape, or None if there is none."""
    wanted = text.get_fontproperties().copy()
    wanted.set_family(family)
    try:
        return findfont(wanted, fallback_to_default=False)
    except ValueError:
        return None


def _font_name(family: str) -> str:
    """Name the font that a family stands for: for one such as serif, the style's first choice."""
    generic = "sans-serif" if family.lower() in ("sans", "sans serif") else family.lower()
    choices = style.rc(f"font.{generic}") if generic in GENERIC_FAMILIES else []
    return choices[0] if choices else family


def keep_from_latex(figure: Figure) -> None:
    """Have matplotlib, and not LaTeX, set each text with characters that LaTeX would misread.

    Under a style with text.usetex, LaTeX would stop at a δ, and take a % for a comment.
    """
    for text in _texts(figure):
        if re.search(r"[^\n -~]|[\\%&#^~{}<>|]", re.sub(FORMULA, "", text.get_text())):
            text.set_usetex(False)


def font_notes(figure: Figure) -> list[str]:
    """Return notes on the fonts that are not installed, and on characters that the fonts lack."""
    missing_fonts: dict[str, None] = {}
    missing_characters: dict[str, None] = {}
    for text in _texts(figure):
        if text.get_usetex():
            continue
        files = {family: _font_file(text, family) for family in text.get_fontfamily()}
        missing_fonts |= {_font_name(family): None for family, file in files.items() if not file}
        font_files = [*filter(None, files.values())]
        font_files = font_files or [findfont(FALLBACK)]
        for line in text.get_text().split("\n"):
            usable_files: Sequence[str | None] = font_files
            if re.search(FORMULA, line):  # set in the first font alone, with a font for symbols
                usable_files = [font_files[0], _font_file(text, MATH_FALLBACK)]
            fonts = [get_font(file) for file in usable_files if file]
            for character in line:
                if not any(font.get_char_index(ord(character)) for font in fonts):
                    missing_characters[character] = None
    notes = [
        f"the font {family} is not installed, so another stands in" for family in missing_fonts
    ]
    if missing_characters:
        named = listed([f"{c} (U+{ord(c):04X})" for c in missing_characters], most=8)
        notes.append(
            f"the figure's font lacks {named}, so boxes are drawn; give `sslmc plot --style` "
            "a file whose font.family has them"
        )
    return notes


def _grow(figure: Figure, lines: float, font_size: float) -> None:
    """Make a figure taller by some lines of text, so that they take no room from the panels."""
    figure.set_figheight(figure.get_figheight() + LINE_HEIGHT * lines * font_size / POINTS_PER_INCH)


def _add_legend_below(figure: Figure) -> None:
    """Add one legend for all panels below them, in as many columns as fit."""
    axes = [axis for axis in figure.axes if axis.get_subplotspec() and not axis.get_legend()]
    artists: list[Any] = [artist for axis in axes for artist in (*axis.lines, *axis.collections)]
    artists += [bars for axis in axes for bars in axis.containers]
    labelled_artists = ((str(artist.get_label() or ""), artist) for artist in artists)
    entries = {
        label.lstrip(" "): artist
        for label, artist in labelled_artists
        if label[:1] not in ("", "_")
    }
    font_size, width = style.rc("font.size"), figure.get_figwidth()
    font = FontProperties(size=style.rc("legend.fontsize"))
    labels = [
        wrapped(label, width - MARGIN * font_size / POINTS_PER_INCH, font) for label in entries
    ]
    for rows in range(1, len(entries) + 1):
        columns = ceil(len(entries) / rows)
        legend = figure.legend(
            [*entries.values()], ["name"] * len(labels), loc="outside lower center", ncols=columns
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
        if columns == 1 or legend.get_window_extent().width < 0.98 * figure.bbox.width:
            _grow(figure, 1.3 * (rows - 1) + "".join(labels).count("\n"), font_size)
            return
        legend.remove()


def _wrap(text: Text, inches: float) -> int:
    """Break a text into lines of at most this width. Return the number of lines after the first."""
    text.set_text(wrapped(text.get_text(), inches, text.get_fontproperties()))
    return text.get_text().count("\n")


def _fit_labels(figure: Figure) -> None:
    """Break the panels' titles and labels into lines that fit.

    An x label is dropped if the panel below has the same one.
    """
    font_size, (width, height) = style.rc("font.size"), figure.get_size_inches()
    panels = {axis: place for axis in figure.axes if (place := axis.get_subplotspec())}
    colour_bars = figure.axes[len(panels) :]
    rows, columns = next(iter(panels.values())).get_gridspec().get_geometry()
    margin = MARGIN * font_size / POINTS_PER_INCH
    # A title or label is centred on its axes, which ticks and a colour bar push off the middle.
    if columns == 1:
        title_room = label_room = width - (0.7 if colour_bars else 1.1) * margin
    else:
        title_room = (width - margin * len(colour_bars) - margin / 2) / columns - 0.8 * margin
        label_room = title_room + margin / 3
    added_lines = 0
    for axis, place in panels.items():
        below = [
            other
            for other, other_place in panels.items()
            if other_place.num1 == place.num1 + columns
        ]
        if below and below[0].get_xlabel() == axis.get_xlabel():
            axis.set_xlabel("")
        added_lines = max(
            added_lines, _wrap(axis.title, title_room) + _wrap(axis.xaxis.label, label_room)
        )
        _wrap(axis.yaxis.label, (height - LEGEND_INCHES) / rows - margin / 2)
    for bar in colour_bars:
        _wrap(bar.yaxis.label, height - LEGEND_INCHES - margin / 2)
    _grow(figure, rows * added_lines, font_size)


def _pin_titles(figure: StyledFigure) -> None:
    """Fix each title just above its panel, unless the ticks' common factor may stand there.

    Otherwise matplotlib measures all ticks again to place it, whenever the figure is drawn.
    """
    for axis in figure.data_panels:
        formatter = axis.yaxis.get_major_formatter()
        formatter.set_locs(list(axis.get_yticks()))
        if not formatter.get_offset() and style.rc("axes.titley") is None and axis.get_title():
            axis.set_title(axis.get_title(), y=1)


def draw_figure(
    experiment: str, curves: Curves, settings: FigureSettings, sheet: style.StyleSheet
) -> StyledFigure:
    """Draw an experiment's figure in the sheet's style, with its legend, title and notes.

    Each experiment is drawn by the module of its name in this folder.
    """
    style_size = sheet.get("figure.figsize") if settings.width is None else None
    if style_size:
        settings = settings.model_copy(update={"width": style_size[0]})
    with style.styled(sheet):
        figure: StyledFigure = import_module(f"sslmc_cli.figures.{experiment}").draw(
            curves, settings
        )
        for axis, ylim in figure.data_panels.items():  # last: an experiment sets its own limits
            scales.set_limits(axis, settings.xlim, ylim)
            scales.tidy_short_log_y(axis)
        bands.make_legible(figure, figure.bands, avoids_bars=figure.avoids_bars)
        _fit_labels(figure)
        _pin_titles(figure)
        _add_legend_below(figure)
        heading = figure.heading if settings.title is None else settings.text(settings.title)
        if title := f"{heading}\n{figure.remark}".strip():
            lines = 1 + _wrap(figure.suptitle(title), 0.96 * figure.get_figwidth())
            _grow(figure, lines, 1.2 * style.rc("font.size"))
        # A style's height is meant for one row of panels.
        if style_size and (grid := figure.axes[0].get_gridspec()) and grid.nrows == 1:
            figure.set_figheight(style_size[1])
        keep_from_latex(figure)
        figure.sheet = sheet
        figure.notes = list(dict.fromkeys(figure.notes + font_notes(figure)))
    return figure
