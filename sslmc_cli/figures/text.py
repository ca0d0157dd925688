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
JOINTS = set("_-/\\.,:;(=+")  # a long name may break after these


def literal(text: str) -> str:
    """Escape a text so that matplotlib draws it as it is, and not as mathematics.

    Escaping, unlike parse_math=False, does not carry over to a text that replaces this one. A
    control character is spelt out: no font has it, and an SVG may not hold it.
    """
    return re.sub(CONTROL, lambda match: ascii(match[0])[1:-1], text).replace("$", r"\$")


def check_formulas(text: str) -> None:
    """Refuse a text with an unclosed $, or with a formula that matplotlib cannot parse."""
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
    """Estimate a text's width in inches. A formula counts as its symbols in a row, for speed."""
    from matplotlib.textpath import text_to_path

    def symbols(formula: re.Match[str]) -> str:
        return re.sub(r"[$_^{}]|\\\W", "", re.sub(r"\\[a-zA-Z]+", "x", formula[0]))

    letters = re.sub(FORMULA, symbols, text)
    return text_to_path.get_text_width_height_descent(letters, font, ismath=False)[0] / 72


def _words(line: str) -> list[str]:
    """Split a line into words. A formula counts as one word, as do "δ = 1" and "(0.7, 0.3)"."""
    return re.findall(rf"(?:{FORMULA}|\([\w.=, +-]{{1,24}}\)| = |[^ ])+", line)


def _pieces(word: str, inches: float, font: "FontProperties") -> list[str]:
    """Split a word that is wider than a line at its joints.

    A joint follows a mark such as _ or /, or comes before a capital in CamelCase. Only a part that
    is still too wide is split into letters.
    """
    if _width(word, font) <= inches:
        return [word]
    parts, previous = [""], ""
    for letter in re.findall(LETTER, word):
        follows_mark = previous in JOINTS and not (previous in ".,-" and letter.isdigit())
        if previous and (follows_mark or (previous.islower() and letter.isupper())):
            parts.append("")
        parts[-1] += letter
        previous = letter
    return [
        piece
        for part in parts
        for piece in ([part] if _width(part, font) <= inches else re.findall(LETTER, part))
    ]


def cut(text: str, most_characters: int) -> str:
    """Shorten a long text at the end of a word, and mark the cut."""
    if len(text) <= most_characters:
        return text
    whole_words = re.match(r"(.*[^\W_])[\W_]", text[: most_characters + 1], re.DOTALL)
    return f"{whole_words[1] if whole_words else text[:most_characters]}…"


def wrapped(text: str, inches: float, font: "FontProperties") -> str:
    """Break a text into lines of at most this width: between words if possible, not in formulas."""
    lines = []
    for line in text.split("\n"):
        if _width(line, font) <= inches:
            lines.append(line)
            continue
        lines.append("")
        for word in _words(line):
            for index, piece in enumerate(_pieces(word, inches, font)):
                space = " " if lines[-1] and index == 0 else ""
                longer = lines[-1] + space + piece
                if lines[-1] and _width(longer, font) > inches:
                    lines.append(piece)
                else:
                    lines[-1] = longer
    return "\n".join(lines)
