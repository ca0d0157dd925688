"""What the two commands share: the table that they read, and the files that they may write."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from sslmc_cli.errors import InputError, about
from sslmc_cli.tables.dataset import Dataset
from sslmc_cli.tables.files import prepare_file
from sslmc_cli.tables.reading import Reading

# Given a step's name, it yields report(done, left), both in guessed seconds.
Tell = Callable[[float, float], None]
Progress = Callable[[str], AbstractContextManager[Tell]]

SECONDS_TO_READ_A_BYTE = 1.5e-7
SHORT_STEP_SECONDS = 1


def announce(report: Tell, seconds: float) -> None:
    """The guess for a short step would pass for the time that the whole command has left."""
    if seconds >= SHORT_STEP_SECONDS:
        report(0, seconds)


@dataclass(frozen=True)
class Source:
    """A file, and how the user says that it is to be read."""

    path: Path
    reading: Reading

    def read(self, progress: Progress) -> Dataset:
        with about(self.path), progress(f"reading {self.path.name}") as report:
            with suppress(OSError):  # which the reader explains
                announce(report, SECONDS_TO_READ_A_BYTE * self.path.stat().st_size)
            return Dataset(self.path, self.reading)


@dataclass(frozen=True)
class Printout:
    """A table, with the lines that go above and below it."""

    above: list[str]
    header: list[str]
    rows: list[list[str]]
    below: list[str]


def check_outputs(data: Path, outputs: Mapping[str, Path | None]) -> None:
    """Before any work is done. outputs holds each file by its option."""
    paths = {option: path for option, path in outputs.items() if path}
    if (out := paths.get("--out")) and out.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"--out: the result is CSV text, so name it {out.stem}.csv")
    for option, path in paths.items():
        try:
            if path.exists() and data.exists() and path.samefile(data):
                raise InputError(f"{option}: {path} is the input, which is never overwritten")
            if path.exists() and not path.is_file():
                raise InputError(f"{option}: {path} is not a regular file")
        except OSError as error:
            raise InputError(f"{option}: {error.filename}: {error.strerror}") from None
        prepare_file(path)
    if len({os.path.realpath(path) for path in paths.values()}) < len(paths):
        raise InputError("--plot and --out name the same file")
