"""Choose the rows of a table to label next."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from sslmc_cli.arrays import Indices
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
from sslmc_cli.tables.cell_numbers import is_missing, number_in
from sslmc_cli.tables.columns import Column
from sslmc_cli.tables.embeddings import holds_lists
from sslmc_cli.tables.options import ReadOptions

MOST_COLUMNS, MOST_CHARACTERS = 8, 80  # of a row and of a cell, in the terminal
SAMPLE_CELLS = 20  # that show whether a column is text


def _text_columns(columns: Iterable[Column]) -> list[Column]:
    """Return the columns that mostly hold words, those with the most letters in a cell first."""
    lengths = {}
    for column in columns:
        cells = list(islice((cell for cell in column if not is_missing(cell)), SAMPLE_CELLS))
        if 2 * sum(number_in(cell) is None for cell in cells) > len(cells):
            lengths[column] = np.mean([sum(map(str.isalpha, cell)) for cell in cells])
    return sorted(lengths, key=lambda column: -lengths[column])


def _shortened(text: str) -> str:
    """Put a cell's text on one line, and cut it to fit the terminal."""
    text = " ".join(text.split())
    return text if len(text) <= MOST_CHARACTERS else text[: MOST_CHARACTERS - 1] + "…"


def _choose(
    dataset: LabelledSheet, count: int, at_random: bool, seed: int, progress: Progress
) -> tuple[str, Indices, Indices | None]:
    """Choose the rows to label. Return how they were picked, the rows, and each one's weight.

    The weight is the number of rows that it stands for. Random rows have none.
    """
    if not len(free := np.flatnonzero(~dataset.is_labelled)):
        raise InputError("every row has a label already")
    count = min(count, len(free))
    if at_random:
        # Shuffle all the rows: the same indices into free would be the last round's neighbours.
        order = np.random.default_rng(seed).permutation(len(dataset.rows))
        return RANDOM, order[~dataset.is_labelled[order]][:count], None
    if dataset.clusters:
        from sslmc_cli.labelling.user_clusters import UserClusters

        clusters = UserClusters(dataset, seed)
        if not len(rows := clusters.least_sure_rows(count)):
            raise InputError("every row in a cluster has a label already")
        return "least_sure", rows, clusters.sizes[clusters.of_row[rows]]
    from sslmc_cli.labelling.suggest import suggest_rows

    X, embeddings = dataset.features.X, dataset.features.shares_scale or None
    report, column_of_axis = progress("choosing rows"), dataset.features.column_of_axis
    rows, sizes = suggest_rows(
        X, dataset.is_labelled, count, seed, embeddings, report, column_of_axis
    )
    return "typical", rows, sizes


def _next_file(folder: Path) -> Path:
    """Return the next numbered file in a folder of rounds: 3.csv after 1.csv and 2.csv."""
    numbers = (int(file.stem) for file in folder.iterdir() if file.stem.isdecimal())
    return folder / f"{max(numbers, default=0) + 1}.csv"


def _check_replaceable(out: Path, dataset: LabelledSheet, *, force: bool) -> bool:
    """Tell whether the file may hold labels. Such a file is refused, unless forced."""
    if not contents(out, 1) or is_untouched(out, dataset.sheet):
        return False
    with about("--out"):
        refuse_inputs([out], dataset.label_files)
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
    """Run `sslmc suggest`: choose rows to label, write them to out, and return what to print."""
    given = out  # a file, or a folder of rounds
    if out and out in read_options.labels and not (out.suffix or out.exists()):  # a first round
        prepare_file(out / "1.csv")
    if out and out.is_dir():
        out = _next_file(out)
    check_outputs(data, read_options, {"--out": out})
    dataset = read_table(data, read_options, progress)
    sheet = dataset.sheet
    if out:
        _check_replaceable(out, dataset, force=force)
    with about(data):
        first_columns = [sheet.find(name, "--show") for name in show]
        picked, chosen, sizes = _choose(dataset, count, at_random, seed, progress)
    first_columns = first_columns or _text_columns(
        column
        for column in sheet.columns
        if column is not dataset.target and not holds_lists(column)
    )
    rows = dataset.rows[chosen].tolist()
    above, below = list(dataset.account()), []

    target = dataset.target.name if dataset.target else read_options.target
    if target is None:
        above.append("name the column of labels with --target, even if it has none yet")
    if out:
        names = [column.name for column in first_columns] + ([target] if target else [])
        text = write_suggestions(sheet, names, rows, picked)
        if _check_replaceable(out, dataset, force=force):  # labels may have been saved meanwhile
            below.append(f"moved the earlier {out.name} to {keep_earlier([out])}")
        replace_files({out: text})
        where = f"its column {target}" if target else "a column that --target then names"
        next_step = (
            "save it there" if out.parent in read_options.labels else f"add --labels {given}"
        )
        below.append(f"wrote {out}; type the labels into {where}, and {next_step}")

    embedding_axes = set(dataset.features.names if dataset.features.shares_scale else ())
    rest = [
        column
        for column in sheet.columns
        if column not in first_columns and column.name not in embedding_axes
    ]
    shown = first_columns if show else (first_columns + rest)[:MOST_COLUMNS]
    if not out and not show and (hidden := len(sheet.columns) - len(shown)):
        below.append(f"columns not shown: {hidden:,}; choose with --show, or write all with --out")
    numbers = {"line": sheet.lines[rows]}
    if sizes is not None:
        numbers["stands for"] = sizes
    table = [
        [f"{values[index]}" for values in numbers.values()]
        + [_shortened(column[row]) for column in shown]
        for index, row in enumerate(rows)
    ]
    return Printout(above, [*numbers, *(_shortened(column.name) for column in shown)], table, below)
