"""sslmc run and init."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sslmc_cli.cli.console import complain, progress, say, say_table
from sslmc_cli.errors import InputError, RuleError, RunError

if TYPE_CHECKING:
    from sslmc_cli.cases.methods import RuleBook
    from sslmc_cli.output.table import Table
    from sslmc_cli.result import Run

SUMMARY_ROWS = 12
MAX_JOBS = 1024

Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, in every case."),
]
Rules = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE.py", help="Run this file, so that methods can name its functions."),
]


def rule_book(files: list[Path] | None) -> "RuleBook":
    from sslmc_cli.cases.methods import RuleBook
    from sslmc_cli.rules.files import functions_in

    return RuleBook(functions_in(files or []))


def _summarise(config: "Run", table: "Table") -> None:
    """The last row of each curve."""
    from sslmc_cli.cases.tabulate import setting_columns, split
    from sslmc_cli.experiments import EXPERIMENTS

    results = [key for key in EXPERIMENTS[config.experiment].summary if key in table]
    if not results:
        return
    settings = [
        key for key in setting_columns(config.cases) if key not in ("l_max", "K_max", "samples")
    ]
    header = list(
        dict.fromkeys([key for key in settings if key != "name" or len(settings) < 3] + results)
    )
    lines = []
    for _, rows in split(table, config.cases):
        methods = rows.get("method", [""] * len(rows[results[0]]))
        for row in {method: row for row, method in enumerate(methods)}.values():
            values = (rows[key][row] for key in header)
            texts = (f"{value:.6g}" if isinstance(value, float) else str(value) for value in values)
            lines.append(["" if text == "nan" else text[:40] for text in texts])
    if len(lines) > SUMMARY_ROWS:
        lines[SUMMARY_ROWS // 2 : -SUMMARY_ROWS // 2] = [["…"] * len(header)]
    say_table(header, lines)


def _say_resumed(trials: int) -> None:
    complain(f"{trials:,} trials come from checkpoints")


def run(
    configs: Annotated[
        list[Path], typer.Argument(metavar="CONFIG...", help="YAML configs, or manifests.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the results.")] = Path("figures"),
    jobs: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=-1, max=MAX_JOBS, help="Workers. By default, all cores for a long run."
        ),
    ] = None,
    overrides: Overrides = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Ignore all checkpoints.")] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    rules: Rules = None,
) -> None:
    """Run experiments, and write their tables and figures."""
    from sslmc_cli import pipeline
    from sslmc_cli.config.sources import read_overrides
    from sslmc_cli.runner.simulate import Execution

    if jobs == 0:
        raise InputError("--jobs must be 1 or more, or -1 for all cores")
    paths: dict[str, Path] = {}
    for path in configs:
        if paths.setdefault(path.stem, path) != path:
            raise InputError(f"{paths[path.stem]} and {path} would both write {path.stem}.csv")
    book = rule_book(rules)
    loaded = {
        name: pipeline.load(path, read_overrides(overrides or []), book)
        for name, path in paths.items()
    }
    checkpoints = pipeline.prepare(out, paths)
    said: set[str] = set()

    def note(text: str) -> None:
        if text not in said:
            complain(f"note: {text}")
        said.add(text)

    for name, config in loaded.items():
        try:
            with progress(name) as report:
                how = Execution(jobs, scheduler, checkpoints, fresh, report, _say_resumed, note)
                result = pipeline.compute(config, how)
        except KeyboardInterrupt:
            complain(
                "interrupted; the same command, without --fresh, continues from the checkpoints"
            )
            raise
        except RuleError:
            raise
        except RunError as error:
            raise RunError(f"{error}; finished blocks are kept for the next run") from None
        files = pipeline.publish(result, out, name)
        _summarise(config, result.table)
        say(f"wrote {', '.join(map(str, files))}" + "\n" * (len(loaded) > 1))


def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("configs")) -> None:
    """Write the bundled configs to DIR. Files that are there already are kept."""
    from sslmc_cli.config.sources import bundled_configs
    from sslmc_cli.files import prepare_folder, replace_files

    prepare_folder(folder)
    bundled = bundled_configs()
    new = {
        name: file.read_bytes() for name, file in bundled.items() if not (folder / name).exists()
    }
    replace_files(folder, new)
    kept = f"; kept {len(bundled) - len(new)} that were there" if len(new) < len(bundled) else ""
    say(f"wrote {len(new)} files to {folder}{kept}")
