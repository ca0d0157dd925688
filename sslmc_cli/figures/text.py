"""Text as matplotlib reads it: `$…$` is mathematics, and `\\$` is a dollar."""

import re
from typing import TYPE_CHECKING

from sslmc_cli.errors import InputError, quoted
from sslmc_cli.figures import style

if TYPE_CHECKING:
    from matplotlib.font_manager import FontProperties

CONTROL = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]"
DOLLAR = r"(?<!\\)\$"
FORMULA = rf"{DOLLAR}.*?{DOLLAR}"
LETTER = rf"{FORMULA}|\\\$|."  # what a line break must not split


def literal(text: str) -> str:
    """Escaping, unlike parse_math=False, does not carry over to a text that replaces this one.

    A control character is spelt out: no font has it, and an SVG may not hold it.
    """
    return re.sub(CONTROL, lambda found: ascii(found[0])[1:-1], text).replace("$", r"\$")


def check_formulas(text: str) -> None:
    for line in text.split("\n"):
        if len(re.findall(DOLLAR, line)) % 2:
            raise InputError(f"{quoted(line)} has a $ that is not closed; write \\$ for a dollar")
        for formula in re.findall(FORMULA, line):
            from matplotlib.mathtext import MathTextParser

            try:
                with style.styled():
                    MathTextParser("path").parse(formula)
            except (ValueError, RecursionError) as error:
                reason = re.sub(r"^\w+: |\s*\(at char.*", "", str(error).strip().splitlines()[-1])
                raise InputError(f"the formula {formula} does not parse: {reason}") from None


def _width(text: str, font: "FontProperties") -> float:
    """In inches. A formula counts as its symbols in a row, which is quicker than setting it."""
    from matplotlib.textpath import text_to_path

    def symbols(formula: re.Match[str]) -> str:
        return re.sub(r"[$_^{}]|\\\W", "", re.sub(r"\\[a-zA-Z]+", "x", formula[0]))

    letters = re.sub(FORMULA, symbols, text)
    return text_to_path.get_text_width_height_descent(letters, font, ismath=False)[0] / 72


def _words(line: str) -> list[str]:
    """A formula is one word, and so is "δ = 1"."""
    return re.findall(rf"(?:{FORMULA}| = |[^ ])+", line)


def wrapped(text: str, inches: float, font: "FontProperties") -> str:
    """Broken into lines of at most this width: between words if it can be, and not in a formula."""
    lines = []
    for line in text.split("\n"):
        if _width(line, font) <= inches:
            lines.append(line)
            continue
        lines.append("")
        for word in _words(line):
            pieces = [word] if _width(word, font) <= inches else re.findall(LETTER, word)
            for place, piece in enumerate(pieces):
                longer = f"{lines[-1]} {piece}" if lines[-1] and not place else lines[-1] + piece
                if lines[-1] and _width(longer, font) > inches:
                    lines.append(piece)
                else:
                    lines[-1] = longer
    return "\n".join(lines)
