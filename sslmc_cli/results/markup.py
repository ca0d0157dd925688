"""Format a table of cells as text, Markdown or LaTeX. Users' names stay text in each."""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from sslmc_cli.errors import printable
from sslmc_cli.figures.text import FORMULA
from sslmc_cli.result_table import aligned


class Cell(NamedTuple):
    """A table's cell: its text, whether it is bold, and the mark of its verdict."""

    text: str
    is_bold: bool = False
    mark: str = ""  # + or −
    is_number: bool = False  # if so, LaTeX sets its 1e-5 as a power of ten
    has_formulas: bool = False  # if so, its $…$ is mathematics, as under `math: true`
    is_left: bool = False  # in the header: whether its column holds words, and not numbers
    below: tuple[str, ...] = ()  # lines of numbers that LaTeX sets under the text, in small type


Blocks = list[list[list[Cell]]]  # rows that belong together; the first block is the header

POWER_OF_TEN = re.compile(r"e-0*(\d+)")
MARKDOWN_SIGNS = re.compile(r"[\\|*`<>\[\]$~&]|(?<![^\W_])_|_(?![^\W_])")  # not _ within a word
GREEK = re.compile(r"GREEK \w+ LETTER (?!FINAL|OMICRON)(\w+)")
LIKE_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
TEXT_SIGNS = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum"}
TEXT_SIGNS |= {"<": "less", ">": "greater", "|": "bar"}
MATH_SIGNS = {
    "≤": r"\leq",
    "≥": r"\geq",
    "≠": r"\neq",
    "≈": r"\approx",
    "±": r"\pm",
    "×": r"\times",
    "÷": r"\div",
}
MATH_SIGNS |= {"−": "-", "→": r"\to", "∞": r"\infty", "√": r"\surd", "∈": r"\in", "ℓ": r"\ell"}
ONLY_IN_T1 = '"«»‹›„‚ÐðÞþĄąĐđĘęĮįŊŋŲų'  # which LaTeX's default encoding lacks
BEYOND_PDFLATEX = re.compile(r"[^\0-\u017f–—‘’“”‹›„‚…€]|[ĦħĸĿŀŉŦŧſ]")


def _latex_letter(letter: str) -> str:
    """Return the LaTeX source that prints one character as itself."""
    if letter in TEXT_SIGNS:
        return f"\\text{TEXT_SIGNS[letter]}{{}}"
    if letter in MATH_SIGNS:
        return f"${MATH_SIGNS[letter]}$"
    letter = LIKE_LATIN.get(letter, letter)
    if greek := GREEK.fullmatch(unicodedata.name(letter, "")):  # which pdfLaTeX lacks as text
        name = greek[1].lower().replace("lamda", "lambda")
        return f"$\\{name if letter.islower() else name.title()}$"
    if letter in ONLY_IN_T1:
        return f"{{\\fontencoding{{T1}}\\selectfont{{}}{letter}}}"
    if letter in "_%&#${}":
        return f"\\{letter}"
    return f"{{{letter}}}" if letter in "[*" else letter  # either would continue a \\ before it


def _outside_formulas(cell: Cell, escape: Callable[[str], str]) -> str:
    """Escape a cell's text for a markup, apart from any formulas that it is meant to hold."""
    text = unicodedata.normalize("NFC", printable(cell.text))
    if not cell.has_formulas:
        return escape(text)
    parts = re.split(f"({FORMULA})", text)
    parts[::2] = [escape(part.replace(r"\$", "$")) for part in parts[::2]]
    return "".join(parts)


def _latex_text(text: str) -> str:
    """Return the LaTeX source that prints a text as itself."""
    return re.sub("(?<=-)-", "{}-", "".join(map(_latex_letter, text)))  # or -- would be a dash


def _latex_cell(cell: Cell) -> str:
    """Return the LaTeX source of a cell, without its mark."""
    text = _outside_formulas(cell, _latex_text)
    if cell.is_number:
        text = POWER_OF_TEN.sub(r"$\\times$10\\textsuperscript{-\1}", text).replace("-", "$-$")
    if cell.is_bold:
        text = f"\\textbf{{{text}}}"
    if not cell.below:
        return text
    below = (f"\\scriptsize {_latex_cell(Cell(line, is_number=True))}" for line in cell.below)
    lines = " \\\\[-0.6ex] ".join([text, *below])
    return f"\\begin{{tabular}}[t]{{@{{}}r@{{}}}}{lines} \\\\[0.6ex]\\end{{tabular}}"


def _latex(blocks: Blocks) -> list[str]:
    """Return the lines of a booktabs tabular. Marks hang to the right, to keep numbers aligned.

    A raised mark would read as part of an exponent, so beside powers of ten it is in parentheses.
    """
    cells = [pair for rows in blocks for row in rows for pair in enumerate(row)]
    marked_columns = {column for column, cell in cells if cell.mark}
    has_powers = any(cell.is_number and POWER_OF_TEN.search(cell.text) for _, cell in cells)

    def shown(column: int, cell: Cell) -> str:
        text, sign = _latex_cell(cell), cell.mark.replace("−", "-")
        if has_powers and column in marked_columns:
            mark = f"\\scriptsize$({sign})$" if sign else ""
            return f"{text}\\makebox[1.6em][r]{{{mark}}}"
        return f"{text}\\rlap{{$^{{{sign}}}$}}" if sign else text

    lines = [f"\\begin{{tabular}}{{{''.join(_alignments(blocks, 'l', 'r'))}}}"]
    for index, rows in enumerate(blocks):
        lines.append("\\midrule" if index else "\\toprule")
        lines += (" & ".join(shown(*pair) for pair in enumerate(row)) + " \\\\" for row in rows)
    return [*lines, "\\bottomrule", "\\end{tabular}"]


def _alignments(blocks: Blocks, left: str, right: str) -> list[str]:
    """Return each column's alignment: left for the first and for words, otherwise right."""
    return [
        left if index == 0 or cell.is_left else right for index, cell in enumerate(blocks[0][0])
    ]


def _markdown_text(text: str) -> str:
    return MARKDOWN_SIGNS.sub(r"\\\g<0>", text)


def escaped(text: str, markup: str, *, has_formulas: bool = False) -> str:
    """Return the source that prints a sentence, such as a caption, in "tex", "md" or any text."""
    escape = {"tex": _latex_text, "md": _markdown_text}.get(markup)
    return _outside_formulas(Cell(text, has_formulas=has_formulas), escape) if escape else text


def _markdown(blocks: Blocks) -> list[str]:
    """Return the lines of a Markdown table, with its special characters escaped."""

    def shown(cell: Cell) -> str:
        text = " ".join(_outside_formulas(cell, _markdown_text).split())
        return f"{f'**{text}**' if cell.is_bold else text} {cell.mark}".rstrip()

    header, *rows = (map(shown, row) for block in blocks for row in block)
    return [f"| {' | '.join(row)} |" for row in (header, _alignments(blocks, "---", "--:"), *rows)]


def as_text(blocks: Blocks) -> list[list[str]]:
    """Convert the blocks' cells to rows of plain text, in which a star stands for bold."""
    rows = (row for block in blocks for row in block)
    return [
        [f"{cell.text}{'*' if cell.is_bold else ''} {cell.mark}".rstrip() for cell in row]
        for row in rows
    ]


MARKUPS: dict[str, Callable[[Blocks], list[str]]] = {
    "text": lambda blocks: aligned(as_text(blocks)),
    "md": _markdown,
    "tex": _latex,
}
