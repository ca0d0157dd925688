"""Write files so that a reader sees the old one or the new one, and never a part."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryFile

from sslmc_cli.errors import InputError, RunError


def prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = "It is a file" if folder.is_file() else error.strerror
        raise InputError(f"cannot write to the folder {folder}: {reason}") from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(ImportError, OSError):  # Windows and some network file systems have no flock
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def replace_files(folder: Path, contents: Mapping[str, bytes | None]) -> None:
    """Replace files that belong together; None removes one.

    All are written before any is renamed, so a full disk changes nothing. The renames happen under
    a lock, so two runs cannot leave one's table beside the other's manifest.
    """
    drafts = {
        name: folder / f".{token_hex(8)}.tmp" for name, data in contents.items() if data is not None
    }
    name = ""
    try:
        for name, draft in drafts.items():
            with draft.open("xb") as file:
                file.write(contents[name] or b"")
                file.flush()
                os.fsync(file.fileno())
        with _locked(folder):
            for name in contents:
                if name in drafts:
                    drafts[name].replace(folder / name)
                else:
                    (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise RunError(f"cannot write {folder / name}: {error.strerror}") from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
