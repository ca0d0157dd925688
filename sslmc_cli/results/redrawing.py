"""Read a stored table back, as R or a spreadsheet may have saved it, and draw or summarise it."""

import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sslmc_cli.config.fields import spelling
from sslmc_cli.config.resolve import read_layer
from sslmc_cli.config.sources import config_bytes
from sslmc_cli.errors import InputError, RunError, about, quoted
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.experiments.methods import MethodRegistry
from sslmc_cli.figures.style import StyleSheet, read_styles
from sslmc_cli.files import prepare_folder, refuse_inputs, replace_files
from sslmc_cli.models.arrays import Array
from sslmc_cli.result_table import Table
from sslmc_cli.results.case_rows import RowError, setting_columns, split
from sslmc_cli.results.manifest import StoredConfig, read_manifest
from sslmc_cli.results.replay import replayed
from sslmc_cli.results.result import ExperimentConfig, Result, figure_files
from sslmc_cli.results.writing import refuse_other_figures
from sslmc_cli.tables.cell_numbers import decimal_marks, read_numbers
from sslmc_cli.tables.columns import Column
from sslmc_cli.tables.sheet import Sheet
from sslmc_cli.tables.text import Text, file_bytes

MAX_BYTES = 2000 * 2**20  # 5,000,000 rows of 400 characters
TEXT_COLUMNS = ("name", "method")
_RESPELT = {"NA": "", "#N/A": "", "TRUE": "True", "FALSE": "False"}

CASED_COLUMNS = ("l_K", "l_K_low", "l_K_high")  # beside the settings
# Any other column may be a setting, and hold a number for one case and a list for another.
_ALWAYS_NUMBERS = re.compile(
    r"K(_max)?|l|nRep|x|component|count|density|variance|estimate|predicted|exponent|capped|split"
    r"|(l_K|error|bayes_error|floor|stderr|excess|gap|mismatch|labels)(_low|_high)?"
    r"|log10_.*|.*_stderr|overlap|pool_rows"
)


@contextmanager
def with_lines(path: Path) -> Iterator[None]:
    """For work on the table that read_result gave, which does not keep its lines."""
    try:
        yield
    except RowError as error:
        line = Sheet(Text(file_bytes(path, MAX_BYTES)), None).lines[error.row]
        raise InputError(f"line {line}: {error}") from None


def _names(column: Column, known: Collection[str]) -> Array:
    """R's readr writes a blank as NA; where blanks are left, NA is a name."""
    meant = {} if "" in set(column) else {"NA": ""}
    meant |= {name.strip(): name for name in known} | {name: name for name in known}
    return np.fromiter((sys.intern(meant.get(cell, cell)) for cell in column), object)


def _settings(column: Column, mark: str | None) -> Array:
    def original(cell: str) -> str:
        if mark == "," and re.fullmatch(r"-?\d+,\d+([eE][-+]?\d+)?", cell):
            return cell.replace(",", ".")
        return _RESPELT.get(cell, cell)

    meant = {cell: original(cell) for cell in set(column)}
    return np.fromiter(map(meant.__getitem__, column), object)


def _seeds(column: Column, values: Array) -> Array:
    """Whole at any size, where a float would round them."""
    return np.fromiter(
        (
            int(cell) if cell.isdecimal() else int(value) if np.isfinite(value) else value
            for cell, value in zip(column, values.tolist(), strict=True)
        ),
        object,
    )


def _typed(sheet: Sheet, column: Column, mark: str | None) -> Array:
    numbers = read_numbers(column, mark or ".", np.empty(len(sheet.lines)))
    is_text = numbers.where(lambda form: form.is_text or form.unit not in ("", "%"))
    if _ALWAYS_NUMBERS.fullmatch(column.name):
        if is_text.any():
            raise InputError(f"{sheet.cell(column, int(is_text.argmax()))} is no number")
    elif is_text.any() or any(" " in block or "none" in block for block in column.blocks):
        return _settings(column, mark)  # "1 100" is a list here, and "none" a word
    values = numbers.values
    if column.name == "seed":
        return _seeds(column, values)
    is_whole = np.all(np.abs(values) < 2**53) and np.all(values == values.round())
    return values.astype(int) if is_whole else values


def read_result(path: Path, *, names: Collection[str] = ()) -> dict[str, Array]:
    """Its columns, but for one of row numbers without a name. No row is taken for a total.

    names, the cases' names, are kept as they are, even "NA" or one that starts with a space.
    """
    sheet = Sheet(Text(file_bytes(path, MAX_BYTES)), None)
    columns = [column for column, name in zip(sheet.columns, sheet.names, strict=True) if name]
    numeric = [column for column in columns if column.name not in TEXT_COLUMNS]
    marks = dict(zip(numeric, decimal_marks(numeric, sheet.delimiter)[0], strict=True))
    table: dict[str, Array] = {}
    for column in columns:
        if column.name in table:
            raise InputError(f"two columns are named {quoted(column.name)}")
        is_text = column.name in TEXT_COLUMNS
        table[column.name] = (
            _names(column, names) if is_text else _typed(sheet, column, marks[column])
        )
    return table


def _restyled(
    typed: StoredConfig, manifest: Path, overrides: Mapping[str, Any]
) -> ExperimentConfig:
    """Any key but the figure's would put a wrong caption on the stored numbers."""
    stored = replayed(typed, manifest, {}, MethodRegistry(only_names=True))
    if not overrides:
        return stored
    experiment = EXPERIMENTS[stored.experiment]
    of_figure = [*experiment.figure_settings.model_fields]
    known = ["experiment", "cases", *experiment.case.model_fields, *of_figure]
    for key, entry in read_layer(overrides, known, "--set").items():
        if key not in of_figure:
            raise InputError(
                f"{entry.where}: {key} needs `sslmc run {manifest} --set`; "
                f"plot takes the figure's keys: {', '.join(of_figure)}"
            )
    return replayed(typed, manifest, overrides, MethodRegistry(only_names=True))


def _with_our_header(table: Table, config: ExperimentConfig) -> Table:
    """A column that was retitled "Excess low" is still excess_low."""
    cased = {spelling(key): key for key in (*vars(config.cases[0]), *CASED_COLUMNS)}
    ours = {name: re.sub(r"[\s.-]+", "_", name.strip()).lower() for name in table}
    return {cased.get(spelling(name), ours[name]): column for name, column in table.items()} | table


def _manifest_beside(table: Path) -> Path:
    if table.suffix.lower() != ".csv":
        raise InputError(f"{table}: give the result's table, {table.stem}.csv")
    try:
        table.stat()
    except OSError as error:
        raise InputError(f"{table}: {error.strerror}") from None
    if not (manifest := table.with_suffix(".json")).exists():
        raise InputError(f"{table}: its manifest, {manifest}, must lie beside it")
    return manifest


@contextmanager
def stored_result(
    table: Path, overrides: Mapping[str, Any], sheet: StyleSheet | None = None
) -> Iterator[tuple[Result, StoredConfig]]:
    """A fault that the work on it meets is the file's, and is told so."""
    manifest, splits = _manifest_beside(table), None
    stored = read_manifest(config_bytes(manifest), str(manifest))
    config = _restyled(stored, manifest, overrides)
    names = {case.name for case in config.cases if case.name}
    if "splits.csv" in stored.written and (path := table.with_suffix(".splits.csv")).exists():
        with about(path), with_lines(path):
            splits = _with_our_header(read_result(path, names=names), config)
            needed = {"method", "l", "split", "error", *setting_columns(config.cases)}
            if absent := needed - set(splits):
                raise InputError(f"the header has no column {min(absent)}")
            split(splits, config.cases)
    with about(table), with_lines(table):
        columns = _with_our_header(read_result(table, names=names), config)
        result = Result(config, columns, splits, sheet)
        try:
            yield result, stored
        except KeyError as error:
            raise InputError(f"the header has no column {error}, which the figure needs") from None
        except InputError:
            raise
        except (ValueError, TypeError, IndexError) as error:
            raise InputError(f"cannot be drawn: {error}") from None
        except RuntimeError as error:  # as when a style asks for LaTeX, and there is none
            raise RunError(f"{table}: cannot be drawn: {error}") from None


def redraw(
    table: Path,
    formats: Sequence[str],
    overrides: Mapping[str, Any],
    styles: Sequence[str],
    *,
    force: bool = False,
) -> tuple[list[Path], list[str]]:
    """The files that it wrote, and the figure's notes."""
    with about("--style"):
        sheet = read_styles(styles)
    paths = [table.parent / f"{table.stem}.{suffix}" for suffix in formats]
    manifest = _manifest_beside(table)
    refuse_inputs(paths, [table, manifest, *map(Path, styles)])
    if not force:
        refuse_other_figures(paths, read_manifest(config_bytes(manifest), str(manifest)))
    with stored_result(table, overrides, sheet) as (result, _):
        figures = figure_files(result, table.stem, formats)
    prepare_folder(table.parent)
    replace_files({table.parent / file: data for file, data in figures.items()})
    return [table.parent / file for file in figures], result.figure_notes
