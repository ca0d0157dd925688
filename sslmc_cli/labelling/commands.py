"""What `label` and `suggest` share: reading the table, checking the outputs, and the printout."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from sslmc_cli.errors import InputError, about
from sslmc_cli.files import prepare_file, refuse_inputs
from sslmc_cli.labelling.labelled_sheet import LabelledSheet
from sslmc_cli.tables.options import ReadOptions
from sslmc_cli.tables.sheet import Sheet
from sslmc_cli.tables.text import Text

# Given a step's name, it returns report(done, left).
Progress = Callable[[str], Callable[[float, float], None]]


@dataclass(frozen=True)
class Printout:
    """A table, with the lines that go above and below it."""

    above: list[str]
    header: list[str]
    rows: list[list[str]]
    below: list[str]


def read_table(data: Path, read_options: ReadOptions, progress: Progress) -> LabelledSheet:
    """Read the user's CSV file, with any files of labels and embeddings that go with it."""
    progress(f"reading {data.name}")
    with about(data):
        text = Text.of(data, read_options.encoding, "--encoding")
        sheet = Sheet(text, read_options.target, may_be_one_column=bool(read_options.embeddings))
        return LabelledSheet(sheet, read_options)


def check_outputs(
    data: Path, read_options: ReadOptions, outputs: Mapping[str, Path | None]
) -> None:
    """Refuse an output that cannot be written or is also an input, before any work is done.

    outputs maps each option, such as --out, to its file.
    """
    paths = {option: path for option, path in outputs.items() if path}
    inputs = [data, *read_options.labels, Path(read_options.embeddings or data)]
    if (out := paths.get("--out")) and out.suffix.lower() in (".xlsx", ".xls", ".ods", ".gz"):
        raise InputError(f"--out: the result is CSV text, so name it {Path(out.stem).stem}.csv")
    for option, path in paths.items():
        with about(option):
            refuse_inputs([path], inputs)
            if os.path.exists(path) and not path.is_file():
                raise InputError(f"{path} is not a regular file")
        prepare_file(path)
    if len({os.path.realpath(path) for path in paths.values()}) < len(paths):
        raise InputError("--plot and --out name the same file")
