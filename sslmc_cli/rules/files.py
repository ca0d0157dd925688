"""`--rules FILE.py`: the one place where sslmc runs code that a user names."""

import runpy
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path

from sslmc_cli.errors import InputError
from sslmc_cli.rules import RULES
from sslmc_cli.rules.own import RuleFunction

MODULE = "sslmc_rules"  # no worker can import it, so its functions travel with their code


def _run(file: Path) -> dict[str, object]:
    if not file.is_file():
        raise InputError(f"--rules {file}: no such file")
    sys.path.insert(0, str(file.resolve().parent))  # as for a script: it imports its neighbours
    try:
        return runpy.run_path(str(file), run_name=MODULE)
    except (Exception, SystemExit) as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != str(file):
            frames = frames.tb_next
        trace = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        raise InputError(f"--rules {file} failed:\n{trace}") from None


def functions_in(files: Iterable[Path]) -> dict[str, RuleFunction]:
    """By the names that they have in the files. A later file wins."""
    functions: dict[str, RuleFunction] = {}
    for file in files:
        for name, value in _run(file).items():
            is_imported = getattr(value, "__module__", MODULE) != MODULE
            if callable(value) and not (is_imported and name in RULES):
                functions[name] = value
    return functions
