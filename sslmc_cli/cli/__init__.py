"""Parse arguments, call, print. Each command imports what it needs, so that --help is instant."""

import os
import signal
import sys
from typing import Annotated

import typer

import sslmc_cli
from sslmc_cli.cli import experiments, plan, plot, tables, theory
from sslmc_cli.cli.console import complain, output_failures, progress, say
from sslmc_cli.errors import InputError, MissingExtraError, RunError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    experiments.run,
    plot.plot,
    experiments.init,
    theory.verify,
    theory.lk,
    plan.plan,
    tables.label,
    tables.suggest,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"sslmc {sslmc_cli.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """How many labels does it take to name K clusters, and how are they best used?"""
    context.with_resource(progress(str(context.invoked_subcommand)))  # no command is ever silent


def main() -> None:
    # Like Ctrl-C, so that checkpoints are saved and the workers stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, as by >&-
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        getattr(sys, name).reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, MissingExtraError) as error:
        complain(f"error: {error}")
        sys.exit(2)
    except (RunError, MemoryError) as error:
        complain(f"error: {error}" if isinstance(error, RunError) else "error: out of memory")
        sys.exit(1)
    except SystemExit as stop:
        if stop.code or not output_failures:
            raise
        complain(f"error: cannot write to standard output: {output_failures.pop()}")
        sys.exit(1)
