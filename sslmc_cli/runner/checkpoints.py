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

NAME = re.compile(r".+_\d+\.moments")
# Another install may share the folder, or the user may go back to it, but not for ever.
OTHER_CODE_SECONDS = 7 * 24 * 3600


def _seal(identity: str, body: bytes) -> bytes:
    """Fails for a damaged file, and for one renamed from another job."""
    return sha256(identity.encode() + body).digest()


def _encode(identity: str, state: State) -> bytes:
    arrays: dict = {"best_before": state.best_before, "probe": state.probe}
    for name, part in (("whole", state.whole), ("tail", state.tail)):
        if part:
            arrays |= {f"{name}_trials": part.trials, "names": list(part.moments)}
            for place, moments in enumerate(part.moments.values()):
                arrays[f"{name}_{place}"] = [moments.mean, moments.squares]
                if moments.values is not None:
                    arrays[f"{name}_{place}_values"] = moments.values
            arrays[f"{name}_messages"] = json.dumps(list(part.messages.items()))
    np.savez(body := BytesIO(), **arrays)
    return _seal(identity, body.getvalue()) + body.getvalue()


def _decode(identity: str, data: bytes) -> State:
    if data[:32] != _seal(identity, data[32:]):
        return State()
    arrays = np.load(BytesIO(data[32:]))

    def estimates(name: str) -> Estimates | None:
        if f"{name}_trials" not in arrays:
            return None
        trials, names = int(arrays[f"{name}_trials"]), map(tuple, arrays["names"].tolist())
        moments = {}
        for n, own in enumerate(names):
            mean, squares = arrays[f"{name}_{n}"]
            moments[own] = Moments(trials, mean, squares, arrays.get(f"{name}_{n}_values"))
        messages = json.loads(str(arrays[f"{name}_messages"]))
        return Estimates(moments, {tuple(key): text for key, text in messages})

    best_before, probe = float(arrays["best_before"]), str(arrays["probe"])
    return State(estimates("whole"), estimates("tail"), best_before, probe)


def _code() -> str:
    return blocks.digest(blocks.code_fingerprint())[:16]


def _stem(tally: Tally) -> str:
    return f"{tally.job.identity}-{tally.job.target}_"


class Checkpoints:
    """A file is named JOB-TARGET_CODE_TRIALS.moments.

    One with more trials supersedes it. So a quick run never erases a long one.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._names: dict[str, set[str]] = defaultdict(set)  # by the job's identity
        # A sweep over nRep has several tallies of one job, and each keeps its file.
        self._in_use: dict[Tally, str] = {}
        for file in folder.glob("*.moments"):
            with suppress(OSError):
                age = time.time() - file.stat().st_mtime
                if f"_{_code()}_" not in file.name and age > OTHER_CODE_SECONDS:
                    file.unlink()
                elif NAME.fullmatch(file.name):
                    self._names[file.name.partition("-")[0]].add(file.name)

    def exist_for(self, tally: Tally) -> bool:
        return any(f"_{_code()}_" in name for name in self._names[tally.job.identity])

    def hold(self, tally: Tally) -> bool:
        """Whether some of its work is on disk."""
        return tally in self._in_use

    def resume(self, tally: Tally) -> None:
        identity = tally.job.identity
        for name in sorted(self._names[identity]):
            with suppress(OSError):
                if tally.resume(_decode(identity + _code(), (self.folder / name).read_bytes())):
                    self._in_use[tally] = name

    def discard(self, tally: Tally) -> None:
        """All those of its job, at any budget."""
        self._in_use.pop(tally, None)
        names = self._names[tally.job.identity]
        for name in names - set(self._in_use.values()):
            names.remove(name)
            with suppress(OSError):
                (self.folder / name).unlink()

    def save(self, tallies: Collection[Tally]) -> None:
        names = {
            tally: f"{_stem(tally)}{_code()}_{tally.state.trials}.moments" for tally in tallies
        }
        if not self.folder.exists():  # it was deleted meanwhile
            with suppress(InputError):  # a real failure shows in the write
                prepare_ignored_folder(self.folder)
        contents = {
            self.folder / name: _encode(tally.job.identity + _code(), tally.state)
            for tally, name in names.items()
        }
        replace_files(contents)
        self._in_use |= names
        in_use = set(self._in_use.values())
        for tally, name in names.items():
            known = self._names[tally.job.identity]
            known.add(name)
            for other in known - in_use:
                trials = int(Path(other).stem.rpartition("_")[2])
                if other.startswith(_stem(tally)) and trials <= tally.state.trials:
                    known.remove(other)
                    with suppress(OSError):
                        (self.folder / other).unlink()
