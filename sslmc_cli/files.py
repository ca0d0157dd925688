"""Write files so that a reader sees the old one or the new one, and never a part."""

import os
import platform
import shutil
import stat
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path
from secrets import token_hex
from zlib import crc32

from sslmc_cli.errors import InputError, RunError

EARLIER = ".earlier"  # the folder that keeps what another result has displaced
DRAFT = f".sslmc-{crc32(platform.node().encode()):x}-"  # a temporary file's prefix on this host


def _draft_in(folder: Path) -> Path:
    """Return a new name in the folder for a temporary file. It holds this process's id."""
    return folder / f"{DRAFT}{os.getpid()}-{token_hex(4)}.tmp"


def _remove(path: Path) -> None:
    """Delete a file, and ignore any failure."""
    with suppress(OSError):
        path.unlink()


def prepare_folder(folder: Path) -> None:
    """Create a folder, check that it is writable, and delete the drafts that killed runs left."""
    try:
        if os.path.islink(folder):
            Path(os.path.realpath(folder)).stat()  # names a loop, or a missing target
        folder.mkdir(parents=True, exist_ok=True)
        (probe := _draft_in(folder)).open("xb").close()
        _remove(probe)
    except OSError as error:
        reason = "It is a file" if os.path.isfile(folder) else error.strerror
        raise InputError(f"cannot write to the folder {folder}: {reason}") from None
    for draft in folder.glob(f"{DRAFT}[0-9]*-*.tmp"):
        from psutil import pid_exists

        writer_pid = int(draft.name.split("-")[2])
        if not pid_exists(writer_pid):
            shutil.rmtree(draft, ignore_errors=True)  # a draft of keep_earlier is a folder
            _remove(draft)


def _status(path: Path) -> os.stat_result | None:
    """Return the status of the file at a path, following links, or None if there is none."""
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _is_stream(status: os.stat_result | None) -> bool:
    """Return whether a file is a device or a pipe, which is written to and never replaced."""
    return status is not None and not stat.S_ISREG(status.st_mode)


def prepare_file(path: Path) -> None:
    """Check, before any work, that a file can be written at this path. Create its folder."""
    try:
        status = _status(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not _is_stream(status):
        folder = Path(os.path.realpath(path)).parent if path.is_symlink() else path.parent
        if path.is_symlink() and not folder.is_dir():
            raise InputError(f"cannot write {path}: it links into {folder}, which is missing")
        prepare_folder(folder)


def contents(path: Path, most_bytes: int = -1) -> bytes:
    """Read the bytes that replacing a file would lose: none for a missing file, device or pipe."""
    if not path.is_file():
        return b""
    try:
        with path.open("rb") as file:
            return file.read(most_bytes)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def content_digest(data: bytes) -> str:
    """Hash a file's content. Git may change its line ends, which is no edit."""
    return sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def prepare_ignored_folder(folder: Path) -> None:
    """Create a folder for sslmc's records, with a .gitignore so that git leaves it out."""
    prepare_folder(folder)
    if not (folder / ".gitignore").exists():
        replace_files({folder / ".gitignore": b"*\n"})


def keep_earlier(files: Sequence[Path]) -> Path:
    """Copy files that are about to be replaced to a folder in .earlier/, and return that folder.

    The folder is named for the first file, its date and its content, and appears whole or not at
    all. So a command that was killed, and is given again, keeps no second copy.
    """
    first = files[0]
    prepare_ignored_folder(earlier := first.parent / EARLIER)
    draft = _draft_in(earlier)
    try:
        modified_at = time.strftime("%Y-%m-%d-%H%M%S", time.localtime(first.stat().st_mtime))
        digest = content_digest(b"".join(map(contents, files)))
        kept = earlier / f"{first.stem}-{modified_at}-{digest[:6]}"
        if not kept.exists():
            draft.mkdir()
            for file in files:
                _write_draft(draft / file.name, contents(file), file.stat())
            draft.rename(kept)
    except OSError as error:
        raise RunError(f"cannot keep {first} in {earlier}: {error.strerror}") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return kept


def refusal_to_replace(path: Path, reason: str) -> InputError:
    """Return the error for a file that sslmc will not replace without --force."""
    return InputError(f"{path} {reason}; move it, write elsewhere, or replace it with --force")


def refuse_inputs(outputs: Iterable[Path], inputs: Collection[Path]) -> None:
    """Raise InputError if an output file is also an input, under any name or link."""
    for output_path in filter(os.path.isfile, outputs):
        if any(
            os.path.exists(input_path) and output_path.samefile(input_path) for input_path in inputs
        ):
            raise InputError(
                f"{output_path} is an input, which is never overwritten; write elsewhere"
            )


def _write_draft(draft: Path, data: bytes, old_status: os.stat_result | None) -> None:
    """Write a temporary file to disk. It gets the old file's owner and mode before any data."""
    with draft.open("xb") as file:
        if old_status:
            _copy_permissions(draft, old_status)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _copy_permissions(path: Path, status: os.stat_result) -> None:
    """Give a file the group, owner and mode in `status`, as far as the system allows."""
    if hasattr(os, "chown"):
        for user, group in ((-1, status.st_gid), (status.st_uid, -1)):  # -1 changes nothing
            with suppress(OSError):  # only some users may give a file away
                os.chown(path, user, group)
    with suppress(PermissionError):  # a file system without modes
        path.chmod(stat.S_IMODE(status.st_mode))


def replace_files(files: Mapping[Path, bytes | None]) -> None:
    """Replace files that belong together; None removes one. Links are followed, and stay.

    All are written before any is renamed, so a full disk changes nothing. If a rename fails, as
    when Excel holds the file open, the earlier ones are undone.
    """
    drafts = {}
    targets = {path: Path(os.path.realpath(path)) for path in files}
    try:
        for path, data in files.items():
            if data is not None and not _is_stream(old_status := _status(path)):
                drafts[path] = _draft_in(targets[path].parent)
                _write_draft(drafts[path], data, old_status)
        with ExitStack() as undo:
            for path, data in files.items():
                if path in drafts:
                    old_data = contents(path) if path.exists() else None
                    drafts[path].replace(targets[path])
                    undo.callback(replace_files, {path: old_data})
                elif data is not None:
                    with suppress(BrokenPipeError):  # its reader has seen enough
                        path.write_bytes(data)
                elif path.is_file():
                    targets[path].unlink()
            undo.pop_all()
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}") from None
    finally:
        for draft in drafts.values():
            _remove(draft)
