"""Load a stored result: its manifest, its table and its splits, checked against each other."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sslmc_cli.config.fields import spelling
from sslmc_cli.config.resolve import read_layer
from sslmc_cli.config.sources import config_bytes
from sslmc_cli.errors import InputError, RunError, about
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.experiments.methods import MethodRegistry
from sslmc_cli.figures.style import StyleSheet
from sslmc_cli.files import content_digest, contents
from sslmc_cli.result_table import Table, cell
from sslmc_cli.results.case_matching import as_in_manifest, case_numbers
from sslmc_cli.results.case_rows import CASE
from sslmc_cli.results.checks import (
    RowError,
    check_coordinates,
    check_differences,
    check_rows,
    check_splits,
)
from sslmc_cli.results.manifest import SPLITS, StoredConfig, read_manifest
from sslmc_cli.results.reading import line_of_row, read_result
from sslmc_cli.results.replay import replayed
from sslmc_cli.results.result import ExperimentConfig, Result
from sslmc_cli.results.rounding import Rounding
from sslmc_cli.results.totals import check_totals

MIXED_CASE_COLUMNS = ("l_K", "l_K_low", "l_K_high")  # beside the settings
EXACT_DIGITS = 6  # errors with fewer digits can tie where they did not


@dataclass(frozen=True)
class StoredResult:
    """A result that was loaded from its files, with its manifest."""

    path: Path  # of its table
    result: Result
    manifest: StoredConfig

    @property
    def is_rounded(self) -> bool:
        """Whether its errors have lost so many digits that a test can come out otherwise."""
        scores = self.result.splits or self.result.table
        if self.result._config.experiment not in ("compare", "error") or "error" not in scores:
            return False
        is_edited = content_digest(contents(self.path)) not in self.manifest.written.values()
        return is_edited and Rounding.of([scores["error"]]).digits < EXACT_DIGITS

    @property
    def notes(self) -> list[str]:
        """Notes on what the files have lost: rows, or the digits that a comparison's tests need."""
        table, notes = self.result.table, []
        present, written = len(table[CASE]), sum(total.rows for total in self.manifest.curve_totals)
        if present < written:  # a file that was cut short looks like a filtered one
            notes.append(
                f"{self.path} has only {present:,} of the {written:,} rows that the run wrote"
            )
        if self.result._config.experiment == "compare" and self.is_rounded:
            notes.append(
                f"{self.path} seems rounded, which can change ranks, verdicts and p; "
                "quote those of the files that the run wrote"
            )
        return notes


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Report an error in the use of a stored table as a fault of that file."""
    with about(path):
        try:
            yield
        except RowError as error:
            raise InputError(f"line {line_of_row(path, error.row)}: {error}") from None
        except KeyError as error:
            raise InputError(f"the header has no column {error}, which is needed") from None
        except InputError:
            raise
        except (ValueError, TypeError, IndexError) as error:
            raise InputError(f"cannot be drawn: {error}") from None
        except RuntimeError as error:  # as when a style asks for LaTeX, and there is none
            raise RunError(f"{path}: cannot be drawn: {error}") from None


def manifest_beside(table: Path) -> Path:
    """Return the path of a table's manifest. Refuse a table or a manifest that is not there."""
    if table.suffix.lower() != ".csv":
        raise InputError(f"{table}: give the result's table, {table.stem}.csv")
    try:
        table.stat()
    except OSError as error:
        raise InputError(f"{table}: {error.strerror}") from None
    if not (manifest := table.with_suffix(".json")).exists():
        if table.name.endswith(f".{SPLITS}"):
            name = table.name.removesuffix(SPLITS)
            raise InputError(f"{table}: it holds a comparison's splits; give its table, {name}csv")
        raise InputError(f"{table}: its manifest, {manifest}, is missing; copy it beside the table")
    return manifest


def _config_for_figure(
    stored: StoredConfig, path: Path, overrides: Mapping[str, Any]
) -> ExperimentConfig:
    """Rebuild a manifest's config for drawing, with overrides of the figure's keys.

    An override of any other key is refused, since it would mislabel the stored numbers.
    """
    config = replayed(stored, path, {}, MethodRegistry(only_names=True))
    if not overrides:
        return config
    experiment = EXPERIMENTS[config.experiment]
    figure_keys = [*experiment.figure_settings.model_fields]
    known = ["experiment", "cases", *experiment.case.model_fields, *figure_keys]
    for key, entry in read_layer(overrides, known, "--set").items():
        if key not in figure_keys:
            raise InputError(
                f"{entry.where}: {key} needs `sslmc run {path} --set`; "
                f"plot takes the figure's keys: {', '.join(figure_keys)}"
            )
    return replayed(stored, path, overrides, MethodRegistry(only_names=True))


def _with_standard_header(table: Table, config: ExperimentConfig) -> Table:
    """Add each column under sslmc's name for it: one retitled "Excess low" is still excess_low."""
    key_by_spelling = {spelling(key): key for key in (*vars(config.cases[0]), *MIXED_CASE_COLUMNS)}
    snake_case = {name: re.sub(r"[\s.-]+", "_", name.strip()).lower() for name in table}
    renamed = {
        key_by_spelling.get(spelling(name), snake_case[name]): column
        for name, column in table.items()
    }
    return renamed | table


def _checked_table(path: Path, config: ExperimentConfig) -> Table:
    """Read a table or its splits, with each row's case, and check the rows against the cases."""
    cases = config.cases
    table = read_result(path, names={case.name for case in cases if case.name})
    table = _with_standard_header(table, config)
    check_coordinates(table)
    if "method" in table and "methods" in vars(cases[0]):
        names = {cell(rule.name): rule.name for case in cases for rule in vars(case)["methods"]}
        cells = as_in_manifest("method", table["method"], names.values())
        table["method"] = np.array([names[text] for text in cells], object)
    if CASE not in table:
        table[CASE] = case_numbers(table, cases)
    if not len(table[CASE]):
        raise InputError("it has no rows")
    check_rows(table, cases)
    return table


def load_result(
    path: Path, overrides: Mapping[str, Any] | None = None, sheet: StyleSheet | None = None
) -> StoredResult:
    """Load the result whose table is at path. overrides may set the figure's keys."""
    manifest_path, splits = manifest_beside(path), None
    manifest = read_manifest(config_bytes(manifest_path), str(manifest_path))
    config = _config_for_figure(manifest, manifest_path, overrides or {})
    with blaming(path):
        table = _checked_table(path, config)
        check_totals(table, EXPERIMENTS[config.experiment].main_column, manifest.curve_totals)
        if config.experiment == "error" and manifest.curve_totals:
            check_differences(table)
    if SPLITS in manifest.written and (splits_path := path.with_suffix(f".{SPLITS}")).exists():
        if absent := {"method", "l", "nRep", "error"} - set(table):
            raise InputError(f"{path}: the header has no column {min(absent)!r}, which is needed")
        with blaming(splits_path):
            splits = _checked_table(splits_path, config)
            check_splits(table, splits, config.cases)
    return StoredResult(path, Result(config, table, splits, sheet), manifest)
