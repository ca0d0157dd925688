"""sslmc run, init, plot and summary."""

from collections.abc import Iterator
from contextlib import closing
from os.path import lexists
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sslmc_cli.cli.console import begin_step, complain, say, say_note, say_table
from sslmc_cli.errors import InputError, about, explained

if TYPE_CHECKING:
    from sslmc_cli.experiments.methods import MethodRegistry
    from sslmc_cli.pipeline import ConfigOutcome
    from sslmc_cli.runner.trials import Runner

MAX_JOBS = 1024

Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, in every case."),
]
Rules = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE.py", help="Run this file, so that a config can name its methods."),
]


Force = Annotated[
    bool, typer.Option("--force", help="Also replace files that were edited, or are not sslmc's.")
]


def method_registry(files: list[Path] | None) -> "MethodRegistry":
    from sslmc_cli.cli.rule_files import registry_of

    return registry_of(files or [])


def _check_execution(jobs: int | None, scheduler: str | None, wait: float | None) -> None:
    if jobs == 0:
        raise InputError("--jobs must be 1 or more, or -1 for all cores")
    if scheduler is not None and not scheduler.strip():
        raise InputError("--scheduler is empty; write tcp://HOST:PORT, or leave it out to run here")
    if wait is not None and not wait >= 0:
        raise InputError(f"--wait must be 0 or more seconds, not {wait:g}")
    if wait is not None and scheduler is None:
        say_note("--wait has no effect without --scheduler")


def _follow(configs: Iterator["ConfigOutcome"], names: list[str], runner: "Runner") -> int:
    """Print what becomes of each config, and return the exit status."""
    from sslmc_cli.results.notes import GENERAL

    worst, is_one, unfinished, unsaid = 0, len(names) == 1, set(names), set(GENERAL)
    try:
        for config in configs:
            unfinished.remove(config.name)
            subject = "" if is_one else f"{config.name}: "
            for note in config.notes:
                if note in unsaid:
                    unsaid.remove(note)
                    say_note(note)
                elif note not in GENERAL:
                    say_note(subject + note)
            if config.result and config.files:
                if summary := config.result._overview:
                    say_table(summary[0], summary[1:])
                say(f"wrote {', '.join(map(str, config.files))}" + ("" if is_one else "\n"))
            if config.error:
                text, status = explained(config.error)
                if not config.files and runner.has_checkpoints(config.name) and "\n" not in text:
                    text += "; finished blocks are kept for the next run"
                complain(f"error: {subject}{text}")
                worst = max(worst, status)
    except KeyboardInterrupt:
        same = "the same command, without --fresh," if runner.how.fresh else "the same command"
        can_resume = any(map(runner.has_checkpoints, unfinished))
        complain(
            f"interrupted; {same} continues from the checkpoints" if can_resume else "interrupted"
        )
        raise
    return worst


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
    wait: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="How long the cluster may be without workers (30)."),
    ] = None,
    rules: Rules = None,
    force: Force = False,
) -> None:
    """Run experiments, and write their tables and figures."""
    from sslmc_cli import pipeline
    from sslmc_cli.config.sources import read_overrides
    from sslmc_cli.results.writing import Destination
    from sslmc_cli.runner.trials import NO_WORKER_SECONDS, Execution, Runner

    _check_execution(jobs, scheduler, wait)
    paths: dict[str, Path] = {}
    for path in configs:
        if paths.setdefault(path.stem, path) != path:
            raise InputError(f"{paths[path.stem]} and {path} would both write {path.stem}.csv")
    registry, forced = method_registry(rules), read_overrides(overrides or [])
    loaded = {name: pipeline.load(path, forced, registry) for name, path in paths.items()}
    folder = Destination(out, force)
    folder.prepare(loaded, rules or ())
    wait = NO_WORKER_SECONDS if wait is None else wait
    report = begin_step(next(iter(paths)) if len(paths) == 1 else f"{len(paths)} configs")
    how = Execution(jobs, scheduler, folder.checkpoints, fresh, report, complain, say_note, wait)
    with closing(Runner(how)) as runner:
        status = _follow(pipeline.run_all(loaded, runner, folder), list(loaded), runner)
    raise typer.Exit(status)


def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("configs")) -> None:
    """Write the bundled configs to DIR. Files that are there already are kept."""
    from sslmc_cli.config.sources import bundled_configs
    from sslmc_cli.files import prepare_folder, replace_files

    prepare_folder(folder)
    bundled = bundled_configs()
    new = {name: file.read_bytes() for name, file in bundled.items() if not lexists(folder / name)}
    replace_files({folder / name: data for name, data in new.items()})
    kept = f"; kept {len(bundled) - len(new)} that were there" if len(new) < len(bundled) else ""
    say(f"wrote {len(new)} files to {folder}{kept}")


def plot(
    table: Annotated[
        Path, typer.Argument(metavar="RESULT.csv", help="A table, beside its manifest.")
    ],
    formats: Annotated[
        str, typer.Option("--format", metavar="LIST", help="Of png, pdf, svg, tiff and eps.")
    ] = "png,pdf",
    styles: Annotated[
        list[str] | None,
        typer.Option("--style", metavar="NAME_OR_FILE", help="A matplotlib style; it wins."),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a key of the figure."),
    ] = None,
    force: Force = False,
) -> None:
    """Redraw a result's figure, without simulating."""
    from sslmc_cli.config.fields import chosen
    from sslmc_cli.config.sources import read_overrides
    from sslmc_cli.figures.style import FORMATS
    from sslmc_cli.results.redrawing import redraw

    with about("--format"):
        suffixes = [chosen(suffix.strip(". "), FORMATS) for suffix in formats.split(",")]
    begin_step(table.stem)
    settings = read_overrides(overrides or [])
    files, notes = redraw(table, suffixes, settings, styles or [], force=force)
    for note in notes:
        say_note(note)
    say(f"wrote {', '.join(map(str, files))}")


def summary(
    tables: Annotated[
        list[Path],
        typer.Argument(metavar="RESULT.csv...", help="Comparisons on the same splits."),
    ],
    form: Annotated[
        str, typer.Option("--format", metavar="NAME", help="text, md, tex or csv.")
    ] = "text",
    by: Annotated[
        str | None,
        typer.Option(metavar="table", help="A row for each table: a paper's main table."),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The curve that the others are tested against."),
    ] = None,
    area: Annotated[
        bool, typer.Option("--area", help="One budget: each split's mean over the budgets.")
    ] = False,
) -> None:
    """Print the methods' errors, ranks and tests over the tables of a comparison."""
    from sslmc_cli.config.fields import chosen
    from sslmc_cli.result_table import to_csv
    from sslmc_cli.results.markup import BEYOND_PDFLATEX, MARKUPS
    from sslmc_cli.results.merging import stored_summary

    with about("--format"):
        form = chosen(form, [*MARKUPS, "csv"])
    with about("--by"):
        is_by_table = by is not None and bool(chosen(by, ["table"]))
    found, file_notes = stored_summary(tables, reference, is_area=area, is_by_table=is_by_table)
    if form == "csv":
        text = to_csv(found.by_table() if is_by_table else found.over_tables).removesuffix("\n")
    else:
        blocks = found.blocks_by_table() if is_by_table else found.blocks_over_tables()
        text = "\n".join(MARKUPS[form](blocks))
    say(text)
    complain(found.caption(is_by_table=is_by_table))
    notes = [*file_notes, *found.notes()]
    if form == "tex" and (odd := sorted(set(BEYOND_PDFLATEX.findall(text)))):
        notes.append(f"pdfLaTeX lacks {' '.join(odd)}; use LuaLaTeX with a font that has them")
    for note in notes:
        say_note(note)
