"""Choose the rows of a table to label next."""

from pathlib import Path

import numpy as np

from sslmc_cli.arrays import Indices
from sslmc_cli.errors import InputError
from sslmc_cli.files import replace_files
from sslmc_cli.labelling.job import Progress, Report, Source, check_outputs
from sslmc_cli.learn.suggest import suggest_rows
from sslmc_cli.learn.workload import SECONDS_TO_SCALE_A_CELL, Workload
from sslmc_cli.sheets.dataset import Dataset

MOST_COLUMNS, MOST_CHARACTERS = 8, 24  # of a row in the terminal


def _excerpt(given: Dataset, chosen: Indices) -> bytes:
    """The header and the chosen rows as they are in the file, each with its line there."""
    name = "line"
    while name in given.sheet.names:
        name = f"source {name}"
    additions = [(line, (str(line),)) for line in sorted(given.lines[chosen].tolist())]
    return given.sheet.with_columns([name], additions, other_lines=False)


def suggest_table(
    source: Source, *, count: int, at_random: bool, out: Path | None, seed: int, progress: Progress
) -> Report:
    check_outputs(source.path, {"--out": out})
    given = source.read(progress)
    free = np.flatnonzero(~given.is_labelled)
    if not len(free):
        raise InputError(f"{source.path}: every row has a label already")
    count = min(count, len(free))
    if at_random:
        chosen = np.random.default_rng(seed).choice(free, count, replace=False)
        columns = {"line": given.lines[chosen]}
    else:
        with progress("choosing rows") as report:
            report(0, SECONDS_TO_SCALE_A_CELL * given.features.X.size)
            X, labelled = given.features.X, given.is_labelled
            chosen, sizes = suggest_rows(X, labelled, count, seed, Workload(report))
        columns = {"line": given.lines[chosen], "stands for": sizes}

    above, below = list(given.account()), []
    if source.target is None:
        above.append("if some rows have labels already, name their column with --target")
    if out:
        replace_files(out.parent, {out.name: _excerpt(given, chosen)})
        below.append(f"wrote {out}; copy each label to its line in {source.path}")
    elif (hidden := len(given.sheet.names) - MOST_COLUMNS) > 0:
        below.append(f"columns not shown: {hidden:,}; --out FILE writes the rows whole")
    names, shown = given.sheet.names[:MOST_COLUMNS], given.sheet.columns[:MOST_COLUMNS]
    rows = [
        [f"{values[place]}" for values in columns.values()]
        + [column[row][:MOST_CHARACTERS] for column in shown]
        for place, row in enumerate(given.rows[chosen].tolist())
    ]
    return Report(above, [*columns, *(name[:MOST_CHARACTERS] for name in names)], rows, below)
