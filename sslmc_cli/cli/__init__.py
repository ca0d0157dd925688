"""Parse arguments, call, print. Each command imports what it needs, so that --help is instant."""

import os
import signal
import sys
from typing import Annotated

import typer

import sslmc_cli
from sslmc_cli.cli import experiments, label, plan, theory
from sslmc_cli.cli.console import complain, output_failures, say, showing_progress
from sslmc_cli.errors import explained
from sslmc_cli.runner.interrupts import SIGNALS, handling_interrupts

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    experiments.run,
    experiments.plot,
    experiments.summary,
    experiments.init,
    theory.verify,
    theory.lk,
    plan.plan,
    label.label,
    label.suggest,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    """Print the version and exit, if --version was given."""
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
    context.with_resource(showing_progress(str(context.invoked_subcommand)))


def _run_command() -> int:
    """Run the command that was typed, print any error, and return the exit status."""
    # SIGTERM is like Ctrl-C, so that checkpoints are saved and the workers stopped.
    signals = [number for number in SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    try:
        with handling_interrupts(signals):
            app()
    except KeyboardInterrupt:
        return 130
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception as error:
        text, status = explained(error)
        complain(f"error: {text}")
        return status
    return 0


def main() -> None:
    """Set up the output streams, run the command, and exit with its status."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, as by >&-
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        stream = getattr(sys, name)
        # Windows would write a file or a pipe in its code page, which lacks − and δ.
        encoding = stream.encoding if stream.isatty() else "utf-8"
        stream.reconfigure(encoding=encoding, errors="backslashreplace")
    status = _run_command()
    if output_failures:
        complain(f"error: cannot write to standard output: {output_failures.pop()}")
        status = status or 1
    sys.exit(status)
