"""sslmc run, init, plot and summary."""

import re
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
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Override a config key, as in --set nRep=1000. Repeatable.",
    ),
]
Rules = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE.py",
        help="Run this Python file, so that a config can use the methods that it defines.",
    ),
]


Force = Annotated[
    bool,
    typer.Option(
        "--force",
        help="Also replace files that were edited, or are not sslmc's. They are kept in .earlier/.",
    ),
]


def method_registry(files: list[Path] | None) -> "MethodRegistry":
    """Run the files given with --rules, and collect the methods that they define."""
    from sslmc_cli.cli.rule_files import registry_of

    return registry_of(files or [])


def _check_execution(jobs: int | None, scheduler: str | None, wait: float | None) -> None:
    """Raise InputError for a bad --jobs, --scheduler or --wait, and note an unused --wait."""
    if jobs == 0:
        raise InputError("--jobs must be 1 or more, or -1 for all cores")
    if scheduler is not None and not scheduler.strip():
        raise InputError(
            "--scheduler is empty; write tcp://HOST:PORT, or leave it out to run locally"
        )
    if wait is not None and not wait >= 0:
        raise InputError(f"--wait must be 0 or more seconds, not {wait:g}")
    if wait is not None and scheduler is None:
        say_note("--wait has no effect without --scheduler")


def _print_outcome(outcome: "ConfigOutcome", runner: "Runner", *, is_only_config: bool) -> int:
    """Print a config's table, files and error. Return its exit status."""
    if outcome.result and outcome.files:
        if overview := outcome.result._overview:
            say_table(overview[0], overview[1:])
        if comparison := outcome.result._summary:
            complain(comparison.caption("text"))
        blank_line = "" if is_only_config else "\n"
        say(f"wrote {', '.join(map(str, outcome.files))}{blank_line}")
    if not outcome.error:
        return 0
    text, status = explained(outcome.error)
    if not outcome.files and runner.has_checkpoints(outcome.name) and "\n" not in text:
        text += "; finished blocks are kept for the next run"
    subject = "" if is_only_config else f"{outcome.name}: "
    complain(f"error: {subject}{text}")
    return status


def _print_outcomes(outcomes: Iterator["ConfigOutcome"], names: list[str], runner: "Runner") -> int:
    """Print each config's outcome as it ends, and the run's notes. Return the exit status.

    The notes of several configs wait until the end, so that one they share is printed once.
    """
    from sslmc_cli.results.notes import ConfigNote, note_lines

    exit_status, is_only_config = 0, len(names) == 1
    unfinished = set(names)
    waiting_notes: dict[str, list[ConfigNote]] = {name: [] for name in names}

    def print_waiting_notes() -> None:
        for line in note_lines(waiting_notes):
            say_note(line)
        waiting_notes.clear()

    try:
        for outcome in outcomes:
            unfinished.remove(outcome.name)
            waiting_notes[outcome.name] = outcome.notes
            if is_only_config:
                print_waiting_notes()
            status = _print_outcome(outcome, runner, is_only_config=is_only_config)
            exit_status = max(exit_status, status)
    except KeyboardInterrupt:
        print_waiting_notes()
        if any(map(runner.has_checkpoints, unfinished)):
            without_fresh = ", without --fresh," if runner.execution.fresh else ""
            complain(f"interrupted; the same command{without_fresh} continues from the checkpoints")
        else:
            complain("interrupted")
        raise
    finally:
        print_waiting_notes()
    return exit_status


def run(
    configs: Annotated[
        list[Path],
        typer.Argument(
            metavar="CONFIG...", help="YAML configs, or the .json manifests of results to repeat."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")] = Path(
        "figures"
    ),
    jobs: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=-1,
            max=MAX_JOBS,
            help="The number of workers, or -1 for all cores. By default a long run uses all.",
        ),
    ] = None,
    overrides: Overrides = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Simulate everything again, ignoring saved progress.")
    ] = False,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at tcp://HOST:PORT."),
    ] = None,
    wait: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help="How long to wait while the cluster has no worker. Default: 30."
        ),
    ] = None,
    rules: Rules = None,
    force: Force = False,
) -> None:
    """Run experiments, and write their tables and figures."""
    from sslmc_cli.runner.workers import MANY_CONFIGS, Workers

    _check_execution(jobs, scheduler, wait)
    paths: dict[str, Path] = {}
    for path in configs:
        if paths.setdefault(path.stem, path) != path:
            raise InputError(
                f"{paths[path.stem]} and {path} would both write {path.stem}.csv; rename one"
            )
    with closing(Workers(jobs, say_note)) as workers:
        if len(paths) >= MANY_CONFIGS and not rules:  # a rules file adds to the workers' sys.path
            workers.start_early()
        from sslmc_cli import pipeline
        from sslmc_cli.config.sources import read_overrides
        from sslmc_cli.results.writing import Destination
        from sslmc_cli.runner.trials import NO_WORKER_SECONDS, Execution, Runner

        registry, overridden = method_registry(rules), read_overrides(overrides or [])
        loaded = {name: pipeline.load(path, overridden, registry) for name, path in paths.items()}
        folder = Destination(out, force)
        folder.prepare(loaded, rules or ())
        wait = NO_WORKER_SECONDS if wait is None else wait
        report = begin_step(next(iter(paths)) if len(paths) == 1 else f"{len(paths)} configs")
        execution = Execution(
            jobs, scheduler, folder.checkpoints, fresh, report, complain, say_note, wait
        )
        with closing(Runner(execution, workers)) as runner:
            outcomes = pipeline.run_all(loaded, runner, folder)
            status = _print_outcomes(outcomes, list(loaded), runner)
    raise typer.Exit(status)


def init(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="The folder for the configs.")
    ] = Path("configs"),
) -> None:
    """Write the example configs to DIR. Files that are there already are kept."""
    from sslmc_cli.config.sources import bundled_configs
    from sslmc_cli.files import prepare_folder, replace_files

    prepare_folder(folder)
    bundled = bundled_configs()
    new = {name: file.read_bytes() for name, file in bundled.items() if not lexists(folder / name)}
    replace_files({folder / name: data for name, data in new.items()})
    message = f"wrote {len(new)} files to {folder}"
    if kept := len(bundled) - len(new):
        message += f"; kept {kept} that were there"
    say(message)


def plot(
    table: Annotated[
        Path,
        typer.Argument(
            metavar="RESULT.csv", help="A table that `run` wrote, with its .json file beside it."
        ),
    ],
    formats: Annotated[
        str,
        typer.Option(
            "--format",
            metavar="LIST",
            help="The formats to write, from png, pdf, svg, tiff and eps.",
        ),
    ] = "png,pdf",
    styles: Annotated[
        list[str] | None,
        typer.Option(
            "--style",
            metavar="NAME_OR_FILE",
            help="A matplotlib style, which overrides sslmc's. Repeatable.",
        ),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Override a figure setting, as in --set plot=error. Repeatable.",
        ),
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


def _label_counts(typed: str) -> list[int]:
    """Read the option --l. Each comma parts two numbers, so 1,000 is refused as ambiguous."""
    from sslmc_cli.config.typed_numbers import count_beside_K, items

    if re.search(r"\d,0\d\d\b", typed):
        raise InputError("a comma parts two numbers here; write 1000 for 1,000")
    return [count_beside_K(item) for item in items(typed, always_split=True)]


def summary(
    tables: Annotated[
        list[Path],
        typer.Argument(
            metavar="RESULT.csv...",
            help="One result of `experiment: error`, or comparisons that share their splits.",
        ),
    ],
    output_format: Annotated[
        str,
        typer.Option("--format", metavar="NAME", help="The output format: text, md, tex or csv."),
    ] = "text",
    by: Annotated[
        str | None,
        typer.Option(
            metavar="table", help="For a comparison: `--by table` gives a row for each data table."
        ),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The method that the others are tested against."),
    ] = None,
    area: Annotated[
        bool,
        typer.Option(
            "--area", help="For a comparison: average the error over the numbers of labels."
        ),
    ] = False,
    column: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For `experiment: error`: show excess, error, mismatch or exceeds in the cells.",
        ),
    ] = None,
    label_counts: Annotated[
        str | None,
        typer.Option(
            "--l",
            metavar="LIST",
            help="Show only these numbers of labels, as in 5,10,20. With l_per_K, 2 means 2 × K.",
        ),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="names=…",
            help="Show other names for methods or tables, as in --set 'names={pcssl: Ours}'.",
        ),
    ] = None,
) -> None:
    """Print a result's table for a paper: each method's error, and how it compares."""
    from sslmc_cli.comparison.error_contests import QUANTITIES
    from sslmc_cli.config.fields import chosen
    from sslmc_cli.config.sources import read_overrides
    from sslmc_cli.result_table import to_csv
    from sslmc_cli.results.markup import BEYOND_PDFLATEX, MARKUPS
    from sslmc_cli.results.merging import stored_summary

    with about("--format"):
        output_format = chosen(output_format, [*MARKUPS, "csv"])
    with about("--by"):
        is_by_table = by is not None and bool(chosen(by, ["table"]))
    with about("--column"):
        column = None if column is None else chosen(column, QUANTITIES)
    with about("--l"):
        ls = [] if label_counts is None else _label_counts(label_counts)
    if overrides and output_format == "csv":
        raise InputError("--set has no effect on --format csv, which keeps the keys; leave it out")
    standings, file_notes = stored_summary(
        tables,
        read_overrides(overrides or []),
        reference,
        ls,
        column,
        is_area=area,
        is_by_table=is_by_table,
    )
    if output_format == "csv":
        text = to_csv(standings.table).removesuffix("\n")
    else:
        text = "\n".join(MARKUPS[output_format](standings.blocks(is_narrow=output_format == "tex")))
    say(text)
    complain(standings.caption(output_format))
    notes = [*file_notes, *standings.notes()]
    if output_format == "tex" and (unsupported := sorted(set(BEYOND_PDFLATEX.findall(text)))):
        notes.append(
            f"pdfLaTeX lacks {' '.join(unsupported)}; use LuaLaTeX with a font that has them"
        )
    comment_sign = "% " if output_format == "tex" else ""  # the notes may be saved with the caption
    for note in notes:
        complain(f"{comment_sign}note: {note}")
