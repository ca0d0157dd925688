"""Draw a stored result again, without simulating."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sslmc_cli.config.fields import spelling
from sslmc_cli.config.keys import read_layer
from sslmc_cli.errors import InputError, RunError, about
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.experiments.loading import load
from sslmc_cli.experiments.methods import RuleBook
from sslmc_cli.experiments.result import ExperimentConfig, Result, figure_files
from sslmc_cli.figures.style import Sheet
from sslmc_cli.tables.files import prepare_folder, replace_files
from sslmc_cli.tables.results import read_result, with_lines
from sslmc_cli.tables.table import Table

CASED_COLUMNS = ("l_K", "l_K_low", "l_K_high")  # beside the settings


def _restyled(manifest: Path, overrides: Mapping[str, Any]) -> ExperimentConfig:
    """Any key but the figure's would put a wrong caption on the stored numbers."""
    stored = load(manifest, rules=RuleBook(only_names=True))
    if not overrides:
        return stored
    experiment = EXPERIMENTS[stored.experiment]
    of_figure = [*experiment.look.model_fields]
    known = ["experiment", "cases", *experiment.case.model_fields, *of_figure]
    for key, entry in read_layer(overrides, known, "--set").items():
        if key not in of_figure:
            raise InputError(
                f"{entry.where}: {key} needs `sslmc run {manifest} --set`; "
                f"plot takes the figure's keys: {', '.join(of_figure)}"
            )
    return load(manifest, overrides, RuleBook(only_names=True))


def _with_our_header(table: Table, config: ExperimentConfig) -> Table:
    """A column that was retitled "Excess low" is still excess_low."""
    cased = {spelling(key): key for key in (*vars(config.cases[0]), *CASED_COLUMNS)}
    ours = {name: re.sub(r"[\s.-]+", "_", name.strip()).lower() for name in table}
    return {cased.get(spelling(name), ours[name]): column for name, column in table.items()} | table


def redraw(
    table: Path, formats: Sequence[str], overrides: Mapping[str, Any], sheet: Sheet
) -> tuple[list[Path], list[str]]:
    """The files that it wrote, and the figure's notes."""
    if table.suffix.lower() != ".csv":
        raise InputError(f"{table}: give the result's table, {table.stem}.csv")
    try:
        table.stat()
    except OSError as error:
        raise InputError(f"{table}: {error.strerror}") from None
    if not (manifest := table.with_suffix(".json")).exists():
        raise InputError(f"{table}: its manifest, {manifest}, must lie beside it")
    config = _restyled(manifest, overrides)
    with about(table), with_lines(table):
        names = {case.name for case in config.cases if case.name}
        result = Result(config, _with_our_header(read_result(table, names=names), config), sheet)
        try:
            figures = figure_files(result, table.stem, formats)
        except KeyError as error:
            raise InputError(f"the header has no column {error}, which the figure needs") from None
        except InputError:
            raise
        except (ValueError, TypeError, IndexError) as error:
            raise InputError(f"cannot be drawn: {error}") from None
        except RuntimeError as error:  # as when a style asks for LaTeX, and there is none
            raise RunError(f"{table}: cannot be drawn: {error}") from None
    prepare_folder(table.parent)
    replace_files(table.parent, figures)
    return [table.parent / file for file in figures], result.figure_notes
