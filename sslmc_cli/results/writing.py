"""Write a result's files, but never over a file that sslmc did not write."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from sslmc_cli.config.sources import MAX_MANIFEST_BYTES
from sslmc_cli.errors import InputError, about
from sslmc_cli.figures import style
from sslmc_cli.results.manifest import is_stored_manifest, manifest_bytes
from sslmc_cli.results.result import ExperimentConfig, Result
from sslmc_cli.tables.files import prepare_file, prepare_folder, refuse_inputs, replace_files

FORMATS = ("png", "pdf")
PNG_RESOLUTION = b"pHYs" + 2 * (5906).to_bytes(4)  # 150 dots an inch, straight after the header
# Each table of ours has one of these sets of columns.
OUR_COLUMNS = (
    {"l", "nRep", "excess", "bayes_error"},
    {"K", "variance", "l_K"},
    {"metric", "l", "nRep", "gap_stderr", "floor"},
    {"K", "component", "density", "region"},
    {"method", "target_excess", "labels_low"},
    {"confidence", "labels_stderr", "capped"},
)
COMMON_COLUMNS = {"K", "l", "error"}  # ours too, but anyone's table could have them


def _start(path: Path, size: int) -> bytes:
    """Empty for a device or a pipe, which hold nothing to lose."""
    if not path.is_file():
        return b""
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise InputError(f"cannot tell whose {path} is: {error.strerror}") from None


def _is_foreign_picture(data: bytes) -> bool:
    """Ours come from matplotlib, without the metadata that it and other programs usually add."""
    if data.startswith(b"%PDF"):
        return not data.startswith(b"%PDF-1.4\n%\xac\xdc") or b"/Producer" in data
    return bool(data) and data[37:49] != PNG_RESOLUTION


def _foreign_file(out: Path, name: str) -> Path | None:
    manifest, table = out / f"{name}.json", out / f"{name}.csv"
    record, header = _start(manifest, MAX_MANIFEST_BYTES), _start(table, 1 << 16)
    if record and not is_stored_manifest(record):
        return manifest
    # By words, so that a table is still ours once a spreadsheet has saved it.
    first_line = header.decode(errors="replace").partition("\n")[0]
    columns = set(re.findall(r"\w+", first_line))
    known = (*OUR_COLUMNS, COMMON_COLUMNS) if record else OUR_COLUMNS
    if header and not any(ours <= columns for ours in known):
        return table
    if not record and not header:
        for figure in (out / f"{name}.{suffix}" for suffix in FORMATS):
            if not figure.is_symlink() and _is_foreign_picture(_start(figure, 1 << 24)):
                return figure
    return None


def _refuse_foreign(out: Path, name: str) -> None:
    if file := _foreign_file(out, name):
        raise InputError(
            f"{file} does not look like sslmc's, and a result would replace it; "
            "move it, or change --out"
        )


def prepare(out: Path, configs: Mapping[str, ExperimentConfig], read: Iterable[Path]) -> Path:
    """Check that the results can be written, and return the folder for checkpoints.

    read has the files of the configs and of any rules. A manifest that is replayed may be renewed.
    """
    prepare_folder(out)
    inputs = {path for path in read if not is_stored_manifest(_start(path, MAX_MANIFEST_BYTES))}
    for case in (case for config in configs.values() for case in config.cases):
        inputs |= {table.path for table in case.tables.values() if table.path}
    for name in configs:
        files = [out / f"{name}.{suffix}" for suffix in ("csv", "json", *FORMATS)]
        for file in files:
            prepare_file(file)
        with about("--out"):
            refuse_inputs(files, inputs)
        _refuse_foreign(out, name)
    prepare_folder(out / ".checkpoints")
    return out / ".checkpoints"


def _stored(result: Result, out: Path, name: str) -> dict[str, bytes]:
    manifest = manifest_bytes(result._config, out)
    return {f"{name}.csv": result._csv.encode(), f"{name}.json": manifest}


def stale_notes(result: Result, out: Path, name: str) -> list[str]:
    """Figures from `plot` are not redrawn, since nothing records the style that they were given."""
    others = [
        own for own in style.FORMATS if own not in FORMATS and (out / f"{name}.{own}").exists()
    ]
    stored = _stored(result, out, name) if others else {}
    if all(_start(out / file, len(data) + 1) == data for file, data in stored.items()):
        return []
    return [
        f"{out / name}.{suffix} still shows an earlier result; "
        f"redraw it with: sslmc plot {out / name}.csv --format {suffix}"
        for suffix in others
    ]


def write_result(result: Result, out: Path, name: str, figures: Mapping[str, bytes]) -> list[Path]:
    """An older figure that is not among these is removed, since it no longer shows the table."""
    _refuse_foreign(out, name)  # one may have come during a long run
    files = {**_stored(result, out, name), **figures}
    stale = [file for suffix in FORMATS if (file := f"{name}.{suffix}") not in figures]
    replace_files(out, files | dict.fromkeys(stale))
    return [out / file for file in (f"{name}.csv", f"{name}.json", *figures)]
