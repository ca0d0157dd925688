"""Text as matplotlib reads it: `$…$` is mathematics, and `\\$` is a dollar."""

import re

from sslmc_cli.errors import InputError, quoted
from sslmc_cli.output import style

DOLLAR = r"(?<!\\)\$"
FORMULA = rf"{DOLLAR}.*?{DOLLAR}"
LETTER = rf"{FORMULA}|\\\$|."  # what a line break must not split
LETTER_WIDTH = 0.56  # of the font's size, on average


def literal(text: str) -> str:
    """Escaping, unlike parse_math=False, does not carry over to a text that replaces this one."""
    return text.replace("$", r"\$")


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


def _length(text: str) -> int:
    """About as many letters as it is wide."""

    def symbols(formula: re.Match[str]) -> str:
        return re.sub(r"[$_^{}]|\\\W", "", re.sub(r"\\[a-zA-Z]+", "x", formula[0]))

    return len(re.sub(FORMULA, symbols, text))


def _words(line: str, room: int) -> list[str]:
    """A word that is longer than a line is cut."""
    words = [""]
    for letter in re.findall(LETTER, line):
        if letter == " ":
            words.append("")
        elif _length(words[-1]) >= room:
            words.append(letter)
        else:
            words[-1] += letter
    return words


def wrapped(text: str, inches: float, font_size: float) -> str:
    """Broken into lines of about this width, but never inside a formula, or around an =."""
    room, lines = max(8, int(72 * inches / (LETTER_WIDTH * font_size))), []
    for line in text.split("\n"):
        first, *rest = _words(line.replace(" = ", "\0"), room)
        lines.append(first.replace("\0", " = "))
        for word in (word.replace("\0", " = ") for word in rest):
            if _length(f"{lines[-1]} {word}") <= room:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
    return "\n".join(lines)
