"""The merged blocks of each job, on disk. They are a cache, and safe to delete."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from hashlib import sha256
from io import BytesIO
from pathlib import Path

import numpy as np

from sslmc_cli.errors import InputError
from sslmc_cli.files import prepare_ignored_folder, replace_files
from sslmc_cli.runner import blocks
from sslmc_cli.runner.blocks import State, Tally
from sslmc_cli.simulation.moments import Estimates, Moments

FILE_NAME = re.compile(r".+_\d+\.moments")
CHECKSUM_BYTES = 32
# The checkpoints of another version are kept this long, since the user may go back to it.
OTHER_CODE_SECONDS = 7 * 24 * 3600


def _checksum(identity: str, body: bytes) -> bytes:
    """Hash a checkpoint with its job's identity, to detect a damaged or a renamed file."""
    return sha256(identity.encode() + body).digest()


def _encode(identity: str, state: State) -> bytes:
    """Serialise a job's state as a checksum, followed by a NumPy .npz archive."""
    arrays: dict = {"best_before": state.best_before, "probe": state.probe}
    for prefix, part in (("whole", state.whole), ("tail", state.tail)):
        if part:
            arrays |= {f"{prefix}_trials": part.trials, "names": list(part.moments)}
            for place, moments in enumerate(part.moments.values()):
                arrays[f"{prefix}_{place}"] = [moments.mean, moments.squares]
                if moments.values is not None:
                    arrays[f"{prefix}_{place}_values"] = moments.values
            arrays[f"{prefix}_messages"] = json.dumps(list(part.messages.items()))
    np.savez(body := BytesIO(), **arrays)
    return _checksum(identity, body.getvalue()) + body.getvalue()


def _decode(identity: str, data: bytes) -> State:
    """Read a job's state from a checkpoint's bytes. A wrong checksum gives an empty state."""
    checksum, body = data[:CHECKSUM_BYTES], data[CHECKSUM_BYTES:]
    if checksum != _checksum(identity, body):
        return State()
    arrays = np.load(BytesIO(body))

    def estimates(prefix: str) -> Estimates | None:
        """Rebuild the estimates stored as "whole" or "tail", or return None if there are none."""
        if f"{prefix}_trials" not in arrays:
            return None
        trials = int(arrays[f"{prefix}_trials"])
        moments = {}
        for place, name in enumerate(map(tuple, arrays["names"].tolist())):
            mean, squares = arrays[f"{prefix}_{place}"]
            moments[name] = Moments(trials, mean, squares, arrays.get(f"{prefix}_{place}_values"))
        messages = json.loads(str(arrays[f"{prefix}_messages"]))
        return Estimates(moments, {tuple(key): text for key, text in messages})

    best_before, probe = float(arrays["best_before"]), str(arrays["probe"])
    return State(estimates("whole"), estimates("tail"), best_before, probe)


def _code_hash() -> str:
    """Return a short hash of the installed code, for a checkpoint's file name."""
    return blocks.digest(blocks.code_fingerprint())[:16]


def _file_prefix(tally: Tally) -> str:
    """Return the start of the name of every checkpoint of this job and target."""
    return f"{tally.job.identity}-{tally.job.target}_"


class Checkpoints:
    """A folder of checkpoints, each named JOB-TARGET_CODE_TRIALS.moments.

    Only a file with at least as many trials replaces another, so a quick run never erases a long
    one.
    """

    def __init__(self, folder: Path) -> None:
        """List the folder's checkpoints, and delete old ones that other code wrote."""
        self.folder = folder
        self._names: dict[str, set[str]] = defaultdict(set)  # by the job's identity
        # A sweep over nRep has several tallies of one job, and each keeps its file.
        self._in_use: dict[Tally, str] = {}
        for file in folder.glob("*.moments"):
            with suppress(OSError):
                age = time.time() - file.stat().st_mtime
                if f"_{_code_hash()}_" not in file.name and age > OTHER_CODE_SECONDS:
                    file.unlink()
                elif FILE_NAME.fullmatch(file.name):
                    self._names[file.name.partition("-")[0]].add(file.name)

    def exist_for(self, tally: Tally) -> bool:
        """Return whether the installed code has written a checkpoint of this tally's job."""
        return any(f"_{_code_hash()}_" in name for name in self._names[tally.job.identity])

    def has_saved(self, tally: Tally) -> bool:
        """Return whether this run has saved or resumed a checkpoint for the tally."""
        return tally in self._in_use

    def resume(self, tally: Tally) -> None:
        """Advance a tally to the furthest saved state that it can use. Skip unreadable files."""
        identity = tally.job.identity
        for name in sorted(self._names[identity]):
            with suppress(OSError):
                saved = _decode(identity + _code_hash(), (self.folder / name).read_bytes())
                if tally.resume(saved):
                    self._in_use[tally] = name

    def discard(self, tally: Tally) -> None:
        """Delete all checkpoints of a tally's job, except those that another tally uses."""
        self._in_use.pop(tally, None)
        names = self._names[tally.job.identity]
        for name in names - set(self._in_use.values()):
            names.remove(name)
            with suppress(OSError):
                (self.folder / name).unlink()

    def save(self, tallies: Collection[Tally]) -> None:
        """Write each tally's state, and delete the unused checkpoints that it supersedes."""
        names = {
            tally: f"{_file_prefix(tally)}{_code_hash()}_{tally.state.trials}.moments"
            for tally in tallies
        }
        if not self.folder.exists():  # it was deleted meanwhile
            with suppress(InputError):  # a real failure shows in the write
                prepare_ignored_folder(self.folder)
        contents = {
            self.folder / name: _encode(tally.job.identity + _code_hash(), tally.state)
            for tally, name in names.items()
        }
        replace_files(contents)
        self._in_use |= names
        in_use = set(self._in_use.values())
        for tally, name in names.items():
            job_files = self._names[tally.job.identity]
            job_files.add(name)
            for other in job_files - in_use:
                trials = int(Path(other).stem.rpartition("_")[2])
                if other.startswith(_file_prefix(tally)) and trials <= tally.state.trials:
                    job_files.remove(other)
                    with suppress(OSError):
                        (self.folder / other).unlink()
