"""Choose the rows of a table to label next."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from sslmc_cli.errors import InputError, about
from sslmc_cli.files import (
    contents,
    keep_earlier,
    prepare_file,
    refusal_to_replace,
    refuse_inputs,
    replace_files,
)
from sslmc_cli.labelling.commands import Printout, Progress, check_outputs, read_table
from sslmc_cli.labelling.label_files import RANDOM, is_untouched, write_suggestions
from sslmc_cli.labelling.labelled_sheet import LabelledSheet
from sslmc_cli.models.arrays import Indices
from sslmc_cli.tables.cell_numbers import is_missing, number_in
from sslmc_cli.tables.columns import Column
from sslmc_cli.tables.embeddings import holds_lists
from sslmc_cli.tables.options import ReadOptions

MOST_COLUMNS, MOST_CHARACTERS = 8, 80  # of a row and of a cell, in the terminal
SAMPLE_CELLS = 20  # that show whether a column is text


def _texts(columns: Iterable[Column]) -> list[Column]:
    """Those that mostly hold words, those with most letters first."""
    lengths = {}
    for column in columns:
        cells = list(islice((cell for cell in column if not is_missing(cell)), SAMPLE_CELLS))
        if 2 * sum(number_in(cell) is None for cell in cells) > len(cells):
            lengths[column] = np.mean([sum(map(str.isalpha, cell)) for cell in cells])
    return sorted(lengths, key=lambda column: -lengths[column])


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= MOST_CHARACTERS else text[: MOST_CHARACTERS - 1] + "…"


def _choose(
    given: LabelledSheet, count: int, at_random: bool, seed: int, progress: Progress
) -> tuple[str, Indices, Indices | None]:
    """Return how the rows are picked, the rows, and how many rows each stands for."""
    if not len(free := np.flatnonzero(~given.is_labelled)):
        raise InputError("every row has a label already")
    count = min(count, len(free))
    if at_random:
        # One order serves all rounds: the same places in free would be the last rows' neighbours.
        order = np.random.default_rng(seed).permutation(len(given.rows))
        return RANDOM, order[~given.is_labelled[order]][:count], None
    if given.clusters:
        from sslmc_cli.labelling.own_clusters import OwnClusters

        clusters = OwnClusters(given, seed)
        if not len(rows := clusters.least_sure_rows(count)):
            raise InputError("every row in a cluster has a label already")
        return "least_sure", rows, clusters.sizes[clusters.of_row[rows]]
    from sslmc_cli.labelling.suggest import suggest_rows

    X, embeddings = given.features.X, given.features.shares_scale or None
    report, column_of_axis = progress("choosing rows"), given.features.column_of_axis
    rows, sizes = suggest_rows(
        X, given.is_labelled, count, seed, embeddings, report, column_of_axis
    )
    return "typical", rows, sizes


def _next_file(folder: Path) -> Path:
    numbers = (int(own.stem) for own in folder.iterdir() if own.stem.isdecimal())
    return folder / f"{max(numbers, default=0) + 1}.csv"


def _check_replaceable(out: Path, given: LabelledSheet, *, force: bool) -> bool:
    """Tell whether the file may hold labels. Such a file is refused, unless forced."""
    if not contents(out, 1) or is_untouched(out, given.sheet):
        return False
    with about("--out"):
        refuse_inputs([out], given.label_files)
        if not force:
            raise refusal_to_replace(out, "exists already, and may hold your labels")
    return True


def suggest_table(
    data: Path,
    read_options: ReadOptions,
    *,
    count: int,
    at_random: bool,
    show: Sequence[str],
    out: Path | None,
    seed: int,
    force: bool,
    progress: Progress,
) -> Printout:
    if out and out in read_options.labels and not (out.suffix or out.exists()):  # a first round
        prepare_file(out / "1.csv")
    if out and out.is_dir():
        out = _next_file(out)
    check_outputs(data, read_options, {"--out": out})
    given = read_table(data, read_options, progress)
    sheet = given.sheet
    if out:
        _check_replaceable(out, given, force=force)
    with about(data):
        first = [sheet.find(name, "--show") for name in show]
        picked, chosen, sizes = _choose(given, count, at_random, seed, progress)
    first = first or _texts(
        own for own in sheet.columns if own is not given.target and not holds_lists(own)
    )
    rows, above, below = given.rows[chosen].tolist(), list(given.account()), []

    target = given.target.name if given.target else read_options.target
    if target is None:
        above.append("name the column of labels with --target, even if it has none yet")
    if out:
        names = [column.name for column in first] + ([target] if target else [])
        text = write_suggestions(sheet, names, rows, picked)
        if _check_replaceable(out, given, force=force):  # labels may have been saved meanwhile
            below.append(f"moved the earlier {out.name} to {keep_earlier([out])}")
        replace_files({out: text})
        where = f"its column {target}" if target else "a column that --target then names"
        then = "save it there" if out.parent in read_options.labels else f"add --labels {out}"
        below.append(f"wrote {out}; type the labels into {where}, and {then}")

    unreadable = set(given.features.names if given.features.shares_scale else ())
    rest = [own for own in sheet.columns if own not in first and own.name not in unreadable]
    shown = first if show else (first + rest)[:MOST_COLUMNS]
    if not out and not show and (hidden := len(sheet.columns) - len(shown)):
        below.append(f"columns not shown: {hidden:,}; choose with --show, or write all with --out")
    numbers = {"line": sheet.lines[rows]} | ({} if sizes is None else {"stands for": sizes})
    table = [
        [f"{values[place]}" for values in numbers.values()] + [_short(own[row]) for own in shown]
        for place, row in enumerate(rows)
    ]
    return Printout(above, [*numbers, *(_short(own.name) for own in shown)], table, below)
