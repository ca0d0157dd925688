"""Read the matplotlib styles that a user asks for."""

import logging
import re
from collections.abc import Sequence
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from matplotlib import rc_params_from_file, rcParamsDefault
from matplotlib.style import available, library

from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.figures.style import Sheet

# What a matplotlibrc may hold, but has no bearing on a saved figure.
NOT_STYLE = re.compile(
    r"backend|interactive|toolbar|timezone|webagg|tk\.|date\.|docstring|savefig\.directory"
    r"|figure\.(max_open_warning|raise_window)"
)


def _from_file(path: Path) -> Sheet:
    """matplotlib logs a line that it cannot use, and goes on. Here that is an error."""
    log, complaints = logging.getLogger("matplotlib"), BufferingHandler(capacity=10**6)
    complaints.setLevel(logging.WARNING)
    log.addHandler(complaints)
    try:
        sheet: Any = rc_params_from_file(path.absolute(), use_default_template=False)
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', 'not UTF-8 text')}") from None
    finally:
        log.removeHandler(complaints)
    if complaints.buffer:
        raise InputError(complaints.buffer[0].getMessage().strip().splitlines()[0])
    return sheet


def _named(name: str) -> Sheet:
    known: dict[str, Any] = {"default": rcParamsDefault, **library}
    if name in known:
        return known[name]
    if not Path(name).exists():
        raise InputError(f"no style or file is named {quoted(name)}; {suggest(name, available)}")
    return _from_file(Path(name))


def _matching_mathematics(sheet: Sheet) -> Sheet:
    """Our labels hold symbols, which would stay in DejaVu Sans when the words change their font."""
    fonts = ("font.family", "font.sans-serif")
    if "mathtext.fontset" in sheet or not any(key in sheet for key in fonts):
        return {}
    family = sheet.get("font.family", ["sans-serif"])[0].replace("-", "\\-")
    shapes = {"rm": "", "it": ":italic", "bf": ":bold", "bfit": ":italic:bold", "cal": ":italic"}
    return {
        "mathtext.fontset": "custom",
        "mathtext.fallback": "stix",
        **{f"mathtext.{key}": family + shape for key, shape in shapes.items()},
    }


def read_styles(names: Sequence[str]) -> Sheet:
    """Each is the name of a matplotlib style, or a file. A later one wins."""
    sheets = [_named(name) for name in names]
    merged = {key: own[key] for own in sheets for key in own if not NOT_STYLE.match(key)}
    return {**_matching_mathematics(merged), **merged}
