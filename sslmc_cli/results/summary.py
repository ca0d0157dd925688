"""A comparison in one table, over all its tables: as text, Markdown, LaTeX or CSV."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sslmc_cli.errors import printable
from sslmc_cli.figures.cases import Curves
from sslmc_cli.figures.contenders import (
    budget_of,
    contests,
    on_each_table,
    several_references,
    standings,
)
from sslmc_cli.result_table import Table, aligned, join, plain, to_csv

FORMATS = ("text", "md", "tex", "csv")
DIGITS = {"error": 3, "rank": 2}
GREEK = re.compile(r"GREEK SMALL LETTER (?!FINAL|OMICRON)(\w+)")
IN_LATEX = {
    "\\": "backslash",
    "~": "asciitilde",
    "^": "asciicircum",
    "<": "less",
    ">": "greater",
    "|": "bar",
}


def summarised(curves: Curves) -> Table:
    """A row for each budget and method, and for each condition that is swept."""
    (keys, groups), budget, parts = contests(curves), budget_of(curves), []
    for own in groups:
        conditions = {key: vars(own[0][0])[key] for key in keys}
        if "features" in conditions:
            conditions["features"] = ", ".join(conditions["features"] or ["all"])
        for contender, row in standings(own, budget):
            name, *swept = contender.identity
            method = f"{name} ({', '.join(swept)})" if swept else name
            parts.append({"method": method} | conditions | row)
    return join(parts)


def summary_notes(curves: Curves, summary: Table) -> Iterator[str]:
    tables = [contenders for _, contenders in on_each_table(curves)]
    if np.isnan(summary["error"]).any():
        yield "a method that is not on every table has no mean error or rank"
    elif len(set(summary["better"] + summary["level"] + summary["worse"])) > 1:
        yield "the rows are means over different tables, so compare them only within a budget"
    if any(np.isnan(own.rows["gap_high"]).any() for table in tables for own in table):
        yield "one split gives no interval, so every method counts as level; raise fits"
    yield from several_references(curves)


def caption(curves: Curves) -> str:
    """What the columns mean."""
    metrics = " or ".join(dict.fromkeys(case.metric for case, _ in curves))
    references = " or ".join(dict.fromkeys(case.reference.name for case, _ in curves))
    return (
        f"mean {metrics} and rank; tables on which a method is better than {references}, "
        "level with it or worse"
    )


def cells_of(summary: Table) -> list[list[str]]:
    """The header and the rows, rounded."""

    def shown(key: str, value: object) -> str:
        return f"{value:.{DIGITS[key]}f}" if key in DIGITS and value == value else plain(value)

    columns = [
        [key, *(shown(key, own) for own in values.tolist())] for key, values in summary.items()
    ]
    return [list(map(printable, row)) for row in zip(*columns, strict=True)]


def _in_latex(letter: str) -> str:
    if letter in IN_LATEX:
        return f"\\text{IN_LATEX[letter]}{{}}"
    if greek := GREEK.fullmatch(unicodedata.name(letter, "")):  # which pdfLaTeX lacks as text
        return f"$\\{greek[1].lower().replace('lamda', 'lambda')}$"
    if letter in "_%&#${}":
        return f"\\{letter}"
    return f"{{{letter}}}" if letter in "[*" else letter  # either would continue a \\\\ before it


def _latex(cells: list[list[str]]) -> list[str]:
    """A tabular for booktabs, with a rule above each budget."""
    lines = [f"\\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}", "\\toprule"]
    budget = slice(1, cells[0].index("error"))
    for above, row in pairwise([cells[0], *cells]):
        if above[budget] != row[budget]:
            lines.append("\\midrule")
        lines.append(" & ".join("".join(map(_in_latex, text)) for text in row) + " \\\\")
    return [*lines, "\\bottomrule", "\\end{tabular}"]


def _markdown(cells: list[list[str]]) -> list[str]:
    special = re.compile(
        r"[\\|*`<>\[\]$~&]|(?<![^\W_])_|_(?![^\W_])"
    )  # but not the _ within a word
    header, *rows = (" | ".join(special.sub(r"\\\g<0>", text) for text in row) for row in cells)
    return [
        f"| {line} |"
        for line in (header, " | ".join(["---", *["--:"] * (len(cells[0]) - 1)]), *rows)
    ]


def beyond_pdflatex(latex: str) -> list[str]:
    """The characters past the Latin alphabets, dashes and quotation marks."""
    return sorted(set(re.findall(r"[^\0-\u017f\u2013\u2014\u2018\u2019\u201c\u201d]", latex)))


def formatted(summary: Table, form: str) -> str:
    if form == "csv":
        return to_csv(summary).removesuffix("\n")
    return "\n".join({"text": aligned, "md": _markdown, "tex": _latex}[form](cells_of(summary)))
