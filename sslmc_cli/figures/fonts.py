"""What a figure's fonts cannot draw."""

import re

from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.text import Text

from sslmc_cli.errors import listed
from sslmc_cli.figures.text import FORMULA

FALLBACK, MATH_FALLBACK = "DejaVu Sans", "STIXGeneral"  # both come with matplotlib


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
