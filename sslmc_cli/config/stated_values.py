"""Keep a title true when `--set` overrides a value that it states, as in "Easy (δ = 5)"."""

import re
from collections.abc import Collection, Sequence

from sslmc_cli.config.fields import SYMBOLS
from sslmc_cli.result_table import plain

_NUMBER = r"(?:[-−]?\d(?:[\d/]|[.,]\d)*(?:[eE][-+]?\d+|[kM%])?|∞|\\infty)"


def statement_of(key: str) -> re.Pattern[str]:
    """Compile a pattern for a key's value in a title: "δ = 5", "delta=5" or "$\\delta$ = 5".

    The pattern's first group is everything but the number.
    """
    names = "|".join({key, SYMBOLS.get(key, key), "v" if key == "bias" else key})
    return re.compile(rf"((?<!\w)(?:{names})\$?\s*=\s*\$?){_NUMBER}")


def restated(text: str, keys: Collection[str], cases: Sequence[object]) -> str:
    """Put the cases' values in place of those that the text states for these keys."""
    for key in keys:
        values = [vars(case).get(key) for case in cases]
        if all(isinstance(value, int | float) for value in values):
            stated = ", ".join(dict.fromkeys(map(plain, values))).replace("inf", "∞")
            text = statement_of(key).sub(rf"\g<1>{stated}", text)
    return text
