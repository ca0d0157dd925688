"""Write files so that a reader sees the old one or the new one, and never a part."""

import os
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from sslmc_cli.errors import InputError, RunError

LOCK_SECONDS = 120
DRAFTS = f".{'[0-9a-f]' * 16}.tmp"


def _draft_in(folder: Path) -> Path:
    return folder / f".{token_hex(8)}.tmp"


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock's file is there only while it is held, and open to all who share the folder."""
    from filelock import FileLock, Timeout

    try:
        try:
            path = folder / ".sslmc.lock"
            lock = FileLock(path, mode=0o666).acquire(LOCK_SECONDS)
        except PermissionError:  # another account left it there, and only that one may remove it
            path = folder / f".sslmc.{os.getuid() if hasattr(os, 'getuid') else 'own'}.lock"
            lock = FileLock(path).acquire(LOCK_SECONDS)
    except Timeout as error:
        raise RunError(
            f"{error.lock_file} has been held for {LOCK_SECONDS} s; "
            "if no other sslmc is writing there, delete it"
        ) from None
    with lock:
        try:
            yield
        finally:
            _remove(path)


def prepare_folder(folder: Path) -> None:
    """Make it, check that it takes files, and clear the drafts that a killed run left in it."""
    try:
        if os.path.islink(folder):
            Path(os.path.realpath(folder)).stat()  # names a loop, or a missing target
        folder.mkdir(parents=True, exist_ok=True)
        (probe := _draft_in(folder)).open("xb").close()
        _remove(probe)
    except OSError as error:
        reason = "It is a file" if os.path.isfile(folder) else error.strerror
        raise InputError(f"cannot write to the folder {folder}: {reason}") from None
    if any(folder.glob(DRAFTS)):
        with suppress(OSError), _locked(folder):  # a living run holds the lock while it has drafts
            for draft in folder.glob(DRAFTS):
                _remove(draft)


def _status(path: Path) -> os.stat_result | None:
    """Of what the path leads to."""
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _is_stream(status: os.stat_result | None) -> bool:
    """A device or a pipe, which is written to and never replaced."""
    return status is not None and not stat.S_ISREG(status.st_mode)


def prepare_file(path: Path) -> None:
    """Check, before any work, that replace_files can write it."""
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
    """What replacing it would lose. A device or a pipe holds nothing."""
    if not path.is_file():
        return b""
    try:
        with path.open("rb") as file:
            return file.read(most_bytes)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def refusal_to_replace(path: Path, reason: str) -> InputError:
    return InputError(f"{path} {reason}; move it, write elsewhere, or replace it with --force")


def refuse_inputs(outputs: Iterable[Path], inputs: Collection[Path]) -> None:
    """No command replaces a file that it reads, by whatever name or link."""
    for path in filter(os.path.isfile, outputs):
        if any(os.path.exists(own) and path.samefile(own) for own in inputs):
            raise InputError(f"{path} is an input, which is never overwritten")


def _write_draft(draft: Path, data: bytes, old: os.stat_result | None) -> None:
    """With the old file's mode and owner, before it holds anything."""
    with draft.open("xb") as file:
        if old:
            if hasattr(os, "chown"):
                for user, group in ((-1, old.st_gid), (old.st_uid, -1)):
                    with suppress(OSError):  # only some users may give a file away
                        os.chown(draft, user, group)
            with suppress(PermissionError):  # a file system without modes
                draft.chmod(stat.S_IMODE(old.st_mode))
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _keep_copy(target: Path, copy: Path) -> None:
    try:
        os.link(target, copy)  # which takes no room
    except OSError:
        shutil.copy2(target, copy)


def _put(source: Path | None, target: Path) -> None:
    if source:
        source.replace(target)
    else:
        target.unlink(missing_ok=True)


def _put_back(copy: Path | None, target: Path) -> None:
    with suppress(OSError):  # as for the one that could not be replaced
        _put(copy, target)


def replace_files(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """Replace files that belong together; None removes one. Links are followed, and stay.

    All are written before any is renamed, so a full disk changes nothing. If a rename fails or is
    interrupted, the earlier ones are undone. It happens under a lock, so two runs cannot leave
    one's table beside the other's manifest.
    """
    name = ""
    try:
        old = {}
        for name in files:
            old[name] = _status(folder / name)
        streams = [name for name in files if _is_stream(old[name])]
        targets = {n: Path(os.path.realpath(folder / n)) for n in files if n not in streams}
        with ExitStack() as stack:
            # Each folder once and in one order, so that two runs cannot wait for each other.
            for home, name in sorted({t.parent: n for n, t in targets.items()}.items()):  # noqa: B007
                stack.enter_context(_locked(home))
            drafts, copies = {}, {}
            for name, target in targets.items():
                if (data := files[name]) is not None:
                    drafts[name] = _draft_in(target.parent)
                    stack.callback(_remove, drafts[name])
                    _write_draft(drafts[name], data, old[name])
                if len(targets) > 1 and target.exists():
                    copies[name] = _draft_in(target.parent)
                    stack.callback(_remove, copies[name])
                    _keep_copy(target, copies[name])
            with ExitStack() as undo:
                for name, target in targets.items():
                    if len(targets) > 1:
                        undo.callback(_put_back, copies.get(name), target)
                    _put(drafts.get(name), target)
                undo.pop_all()
        for name in streams:
            if (data := files[name]) is not None:
                with suppress(BrokenPipeError):  # its reader has seen enough
                    (folder / name).write_bytes(data)
    except OSError as error:
        raise RunError(f"cannot write {folder / name}: {error.strerror}") from None
