"""Choose the rows of a table to label next."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sslmc_cli.errors import InputError
from sslmc_cli.learn.job import Printout, Progress, Source, announce, check_outputs
from sslmc_cli.learn.suggest import suggest_rows
from sslmc_cli.learn.workload import SECONDS_TO_SCALE_A_CELL, Workload
from sslmc_cli.tables.files import replace_files
from sslmc_cli.tables.sheet import Sheet

MOST_COLUMNS, MOST_CHARACTERS = 8, 24  # of a row in the terminal


def _excerpt(sheet: Sheet, lines: Iterable[int]) -> bytes:
    """The header and these rows as they are in the file, each with its line there."""
    name = "line"
    while name in sheet.names:
        name = f"source {name}"
    additions = [(line, (str(line),)) for line in sorted(lines)]
    return sheet.with_columns([name], additions, other_lines=False)


def _refuse_to_lose_labels(sheet: Sheet, out: Path) -> None:
    """Users type labels into this file, so only an excerpt that nobody has touched is replaced."""
    try:
        old = out.read_bytes() if out.exists() else b""
    except OSError as error:
        raise InputError(f"--out: {out}: {error.strerror}") from None
    lines = re.findall(r'\b(\d{1,9})"?(?:[\r\n]|$)', old.decode(sheet.text.encoding, "replace"))
    if old and old != _excerpt(sheet, map(int, lines)):
        raise InputError(
            f"--out: {out} exists already, and may hold your labels; delete it, or name another"
        )


def suggest_table(
    source: Source, *, count: int, at_random: bool, out: Path | None, seed: int, progress: Progress
) -> Printout:
    check_outputs(source.path, {"--out": out})
    given = source.read(progress)
    if out:
        _refuse_to_lose_labels(given.sheet, out)
    free = np.flatnonzero(~given.is_labelled)
    if not len(free):
        raise InputError(f"{source.path}: every row has a label already")
    count = min(count, len(free))
    if at_random:
        chosen = np.random.default_rng(seed).choice(free, count, replace=False)
        columns = {"line": given.lines[chosen]}
    else:
        with progress("choosing rows") as report:
            announce(report, SECONDS_TO_SCALE_A_CELL * given.features.X.size)
            X, labelled = given.features.X, given.is_labelled
            chosen, sizes = suggest_rows(X, labelled, count, seed, Workload(report))
        columns = {"line": given.lines[chosen], "stands for": sizes}

    above, below = list(given.account()), []
    if source.reading.target is None:
        above.append("if some rows have labels already, name their column with --target")
    if out:
        replace_files(out.parent, {out.name: _excerpt(given.sheet, given.lines[chosen].tolist())})
        below.append(f"wrote {out}; copy each label to its line in {source.path}")
    elif (hidden := len(given.sheet.names) - MOST_COLUMNS) > 0:
        below.append(f"columns not shown: {hidden:,}; --out FILE writes the rows whole")
    names, shown = given.sheet.names[:MOST_COLUMNS], given.sheet.columns[:MOST_COLUMNS]
    rows = [
        [f"{values[place]}" for values in columns.values()]
        + [column[row][:MOST_CHARACTERS] for column in shown]
        for place, row in enumerate(given.rows[chosen].tolist())
    ]
    return Printout(above, [*columns, *(name[:MOST_CHARACTERS] for name in names)], rows, below)
