"""Decide which files `label` may replace, by a record of the tables that it wrote."""

import os
import re
from pathlib import Path

from sslmc_cli.figures.signature import is_our_figure
from sslmc_cli.files import (
    content_digest,
    contents,
    keep_earlier,
    prepare_file,
    refusal_to_replace,
    replace_files,
)
from sslmc_cli.tables.dataset import NEW_COLUMNS

# The end of a header that `label` wrote, with any delimiter and quoting.
RESULT_HEADER = re.compile(r'"?[,;|\t ]"?'.join(NEW_COLUMNS).encode() + rb'"?[\r\n]')
LONGEST_HEADER = 2**22  # bytes


def _link_target(path: Path) -> Path:
    """Return the file that a symbolic link points to, or the path itself if it is no link."""
    return Path(os.path.realpath(path)) if path.is_symlink() else path


def record_of(out: Path) -> Path:
    """Return the hidden file beside the table that lists the digests of what `label` wrote there.

    A CSV file has no room for a digest of itself.
    """
    table = _link_target(out)
    return table.with_name(f".{table.name}.sslmc")


def _recorded_digests(out: Path) -> list[str]:
    """Return the digests of the tables that `label` has written to this path."""
    return re.findall(r"[0-9a-f]{64}", contents(record_of(out)).decode("latin-1"))


def _is_table_of_label(path: Path) -> bool:
    """Tell whether the file's header ends in the columns that `label` adds."""
    start = contents(path, LONGEST_HEADER).replace(b"\0", b"")  # UTF-16 has those zeros
    return bool(RESULT_HEADER.search(start))


def _is_users_figure(path: Path) -> bool:
    """Tell whether the file holds anything other than a figure as sslmc drew it."""
    figure = contents(path)
    return bool(figure) and not is_our_figure(figure)


def check_replaceable(out: Path, plot: Path | None, *, force: bool) -> None:
    """Refuse a file that `label` did not write, or that was edited since, unless forced."""
    prepare_file(record_of(out))
    if force:
        return
    if contents(out, 1):
        if not _is_table_of_label(out):
            raise refusal_to_replace(out, "is not a table that label wrote")
        # The table is read first, since another run writes its record first.
        digest, recorded = content_digest(contents(out)), _recorded_digests(out)
        if recorded and digest not in recorded:
            raise refusal_to_replace(out, "was edited since label wrote it")
    if plot and _is_users_figure(plot):
        raise refusal_to_replace(plot, "is not a figure as sslmc drew it")


def write_outputs(
    out: Path, table: bytes, plot: Path | None, figure: bytes, *, force: bool
) -> dict[Path, Path]:
    """Write the table, its record and any figure, and keep each old file that may hold edits.

    Return the folder in .earlier/ for each file that was kept.

    The record is renamed first, and lists the old table too. So after a kill, it knows either one.
    """
    check_replaceable(out, plot, force=force)  # a file may have been saved meanwhile
    digests, kept = _recorded_digests(out), {}
    if contents(out, 1) and (old_digest := content_digest(contents(out))) not in digests:
        kept[out] = keep_earlier([_link_target(out)])
        if not force:  # it has no record. A table that needed --force must need it again.
            digests.append(old_digest)
    if plot and _is_users_figure(plot):
        kept[plot] = keep_earlier([_link_target(plot)])
    digests.append(content_digest(table))
    record = "".join(f"{digest}\n" for digest in dict.fromkeys(digests))
    files = {record_of(out): record.encode(), out: table}
    if plot:
        files[plot] = figure
    replace_files(files)
    return kept
