"""One look for every figure. Curves differ in lightness and dash as well as in hue."""

import logging
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from logging.handlers import BufferingHandler
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any

from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.figures.signature import UNSIGNED, signed

if TYPE_CHECKING:
    from matplotlib.figure import Figure
# Okabe and Ito's palette, and some of Paul Tol's colours.
ORANGE, BLUE, GREEN = "#E69F00", "#0072B2", "#009E73"
PINK, RED, SKY = "#CC79A7", "#D55E00", "#56B4E9"
GREY = "0.45"
FONT_SIZE = 9  # the other sizes are relative, so that a style's font.size moves them all
CAP = "_"  # matplotlib's marker for the ends of an error bar

Line = dict[str, Any]  # keywords for matplotlib
StyleSheet = Mapping[str, Any]  # a matplotlib style: some rcParams

# Each with its options. Without the blank metadata, the same figure has other bytes each time.
FORMATS: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"Software": UNSIGNED}},
    "pdf": {"metadata": {"CreationDate": None, "Creator": UNSIGNED, "Producer": None}},
    "svg": {"metadata": {"Date": None, "Creator": UNSIGNED}},
    "tiff": {"pil_kwargs": {"compression": "tiff_lzw", "software": UNSIGNED}},
    "eps": {"metadata": {"Creator": UNSIGNED}},
}
CYCLE: tuple[str, ...] = ("#000000", ORANGE, BLUE, GREEN, PINK, "#882255", SKY, RED)
CYCLE += ("#777777", "#4455CC", "#117733", "#EE6677", "#999933")
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED)  # of classes
RC: StyleSheet = {
    "font.size": FONT_SIZE,
    "axes.titlesize": "medium",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={list(CYCLE)})",
    "grid.color": "0.92",
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.4,
    "lines.markersize": 3,
    "figure.dpi": 150,  # as it is saved, so that the PNG reuses what the layout has measured
    "svg.hashsalt": "sslmc",
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "ps.fonttype": 42,
}
# Our own labels and layout need these, whatever a style says.
FIXED: StyleSheet = {
    "text.parse_math": True,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}
GUIDE: Line = {"color": GREY, "linewidth": 0.9, "linestyle": ":"}
LEAST_ERROR: Line = GUIDE | {"linestyle": "--"}
_DRAWING = RLock()  # rcParams belong to the whole process, so threads draw in turn


@contextmanager
def _without_font_warnings() -> Iterator[None]:
    """Silence matplotlib's repeated warnings on fonts. The figure's notes report each once."""
    logs = [logging.getLogger(f"matplotlib.{name}") for name in ("font_manager", "mathtext")]
    levels = [log.level for log in logs]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Data has no positive values")
        try:
            for log in logs:
                log.setLevel(logging.ERROR)
            yield
        finally:
            for log, level in zip(logs, levels, strict=True):
                log.setLevel(level)


@contextmanager
def styled(sheet: StyleSheet | None = None) -> Iterator[None]:
    """Apply sslmc's style, and the user's sheet over it. Restore the caller's rcParams after."""
    with _DRAWING:
        from matplotlib.style import context

        layers: list[Any] = ["default", RC, sheet or {}, FIXED]
        with context(layers), _without_font_warnings():
            yield


def rc(key: Any) -> Any:
    """Return one of matplotlib's current settings, without loading matplotlib on import."""
    from matplotlib import rcParams

    return rcParams[key]


def cycle() -> list[Line]:
    """List the entries of the current style's cycle: a colour, and whatever else it varies."""
    lines = [{"color": ink()} | entry for entry in rc("axes.prop_cycle")]
    for line in lines:
        if "dashes" in line:  # matplotlib's other word for a linestyle
            dashes = tuple(line.pop("dashes"))
            line["linestyle"] = (0, dashes) if dashes else "-"
    return lines


def has_dashes() -> bool:
    """Tell whether the current style's cycle sets the lines' dashes."""
    return "linestyle" in cycle()[0]


def colour(default_colour: str) -> Any:
    """Return the colour that the current style has in the place of one from sslmc's CYCLE."""
    lines = cycle()
    return lines[CYCLE.index(default_colour) % len(lines)]["color"]


def ink() -> Any:
    """Return the current style's colour for text."""
    return rc("text.color")


def thin() -> float:
    """Return the width of a thin line in the current style, in points."""
    return 0.7 * rc("lines.linewidth")


def render(figure: "Figure", formats: Sequence[str]) -> dict[str, bytes]:
    """Render a figure in each format. Return the signed bytes of each file, by its suffix."""
    files, engine = {}, figure.get_layout_engine()
    with styled(getattr(figure, "sheet", None)):
        # Laid out once, so that a file does not depend on the formats saved before it. With an
        # engine, even the one called "none", savefig would also draw each file twice.
        if engine:
            engine.execute(figure)
        figure.set_layout_engine(None)
        try:
            for suffix in formats:
                figure.savefig(data := BytesIO(), format=suffix, **FORMATS[suffix])
                files[suffix] = data.getvalue()
        finally:
            figure.set_layout_engine(engine)
    if "eps" in files:  # matplotlib has no option to leave its date out
        files["eps"] = re.sub(rb"%%CreationDate:.*\n", b"", files["eps"], count=1)
    return {suffix: signed(data) for suffix, data in files.items()}


# What a matplotlibrc may hold, but has no bearing on a saved figure.
NOT_STYLE = re.compile(
    r"backend|interactive|toolbar|timezone|webagg|tk\.|date\.|docstring|savefig\.directory"
    r"|figure\.(max_open_warning|raise_window)"
)


def _read_style_file(path: Path) -> StyleSheet:
    """Read a matplotlib style file. Refuse a bad line, which matplotlib would only log."""
    from matplotlib import rc_params_from_file

    log, log_records = logging.getLogger("matplotlib"), BufferingHandler(capacity=10**6)
    log_records.setLevel(logging.WARNING)
    log.addHandler(log_records)
    try:
        sheet: Any = rc_params_from_file(path.absolute(), use_default_template=False)
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', 'not UTF-8 text')}") from None
    finally:
        log.removeHandler(log_records)
    if log_records.buffer:
        raise InputError(log_records.buffer[0].getMessage().strip().splitlines()[0])
    return sheet


def _find_style(name: str) -> StyleSheet:
    """Return matplotlib's style of this name, or else the style in the file of this name."""
    from matplotlib import rcParamsDefault
    from matplotlib.style import available, library

    known: dict[str, Any] = {"default": rcParamsDefault, **library}
    if name in known:
        return known[name]
    if not Path(name).exists():
        raise InputError(f"no style or file is named {quoted(name)}; {suggest(name, available)}")
    return _read_style_file(Path(name))


def _matching_math_fonts(sheet: StyleSheet) -> StyleSheet:
    """Return the settings that set formulas in a sheet's font, if the sheet changes the font.

    Without them the symbols in a label would stay in DejaVu Sans.
    """
    font_keys = ("font.family", "font.sans-serif")
    if "mathtext.fontset" in sheet or not any(key in sheet for key in font_keys):
        return {}
    family = sheet.get("font.family", ["sans-serif"])[0].replace("-", "\\-")
    shapes = {"rm": "", "it": ":italic", "bf": ":bold", "bfit": ":italic:bold", "cal": ":italic"}
    return {
        "mathtext.fontset": "custom",
        "mathtext.fallback": "stix",
        **{f"mathtext.{key}": family + shape for key, shape in shapes.items()},
    }


def read_styles(names: Sequence[str]) -> StyleSheet:
    """Merge matplotlib styles, each given by its name or its file. A later one wins."""
    sheets = [_find_style(name) for name in names]
    merged = {key: sheet[key] for sheet in sheets for key in sheet if not NOT_STYLE.match(key)}
    return {**_matching_math_fonts(merged), **merged}
