"""The merged blocks of each simulation, on disk. They are a cache, and safe to delete."""

import re
import time
from collections import Counter, defaultdict
from contextlib import suppress
from hashlib import sha256
from io import BytesIO
from pathlib import Path

import numpy as np

from sslmc_cli.runner import blocks
from sslmc_cli.runner.tally import State, Tally
from sslmc_cli.simulation.moments import Estimates, Moments
from sslmc_cli.tables.files import replace_files

NAME = re.compile(r".+_\d+\.moments")
# Another install may share the folder, or the user may go back to it, but not for ever.
OTHER_CODE_SECONDS = 7 * 24 * 3600


def _seal(identity: str, body: bytes) -> bytes:
    """Fails for a damaged file, and for one renamed from another simulation."""
    return sha256(identity.encode() + body).digest()


def _encode(identity: str, state: State) -> bytes:
    arrays: dict = {"best_before": state.best_before}
    for name, part in (("whole", state.whole), ("tail", state.tail)):
        if part:
            arrays |= {f"{name}_trials": part.trials, "names": list(part.moments)}
            for place, moments in enumerate(part.moments.values()):
                arrays[f"{name}_{place}"] = [moments.mean, moments.squares]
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
        return Estimates(
            {own: Moments(trials, *arrays[f"{name}_{place}"]) for place, own in enumerate(names)}
        )

    return State(estimates("whole"), estimates("tail"), float(arrays["best_before"]))


def _code() -> str:
    return blocks.digest(blocks.code_fingerprint())[:16]


class Checkpoints:
    """A file is named SIMULATION-TARGET_CODE_TRIALS.moments.

    One with more trials supersedes it. So a quick run never erases a long one.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._names: dict[str, set[str]] = defaultdict(set)  # by the simulation's identity
        self._in_use: dict[Tally, str] = {}
        self._users: Counter[str] = Counter()
        for file in folder.glob("*.moments"):
            with suppress(OSError):
                age = time.time() - file.stat().st_mtime
                if f"_{_code()}_" not in file.name and age > OTHER_CODE_SECONDS:
                    file.unlink()
                elif NAME.fullmatch(file.name):
                    self._names[file.name.partition("-")[0]].add(file.name)

    def _use(self, tally: Tally, name: str) -> None:
        """A sweep over nRep has several tallies of one simulation, and each keeps its file."""
        self._users[self._in_use.get(tally, "")] -= 1
        self._users[name] += 1
        self._in_use[tally] = name

    def resume(self, tally: Tally) -> None:
        identity = tally.simulation.identity
        for name in sorted(self._names[identity]):
            before = tally.state
            with suppress(OSError):
                tally.resume(_decode(identity + _code(), (self.folder / name).read_bytes()))
            if tally.state is not before:
                self._use(tally, name)

    def save(self, tally: Tally) -> None:
        identity, trials = tally.simulation.identity, tally.state.trials
        stem = f"{identity}-{tally.simulation.target}_"
        name = f"{stem}{_code()}_{trials}.moments"
        with suppress(OSError):  # if it was deleted meanwhile; a real failure shows in the write
            self.folder.mkdir(exist_ok=True)
        replace_files(self.folder, {name: _encode(identity + _code(), tally.state)})
        self._use(tally, name)
        names = self._names[identity]
        names.add(name)
        for other in [other for other in names if other.startswith(stem)]:
            if not self._users[other] and int(Path(other).stem.rpartition("_")[2]) <= trials:
                names.remove(other)
                with suppress(OSError):
                    (self.folder / other).unlink()
