"""Keep text from running as a formula when a CSV is opened in a spreadsheet."""

import re


def guarded(text: str) -> str:
    """A leading apostrophe marks text. A signed number, or a lone sign, needs none."""
    if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")):
        return text if re.fullmatch(r"[-+]([\d.,]+([eE][-+]?\d+)?)?", text) else "'" + text
    return text
