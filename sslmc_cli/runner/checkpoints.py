"""The merged blocks of each simulation, on disk. They are a cache, and safe to delete."""

from collections import defaultdict
from contextlib import suppress
from hashlib import sha256
from io import BytesIO
from pathlib import Path

import numpy as np

from sslmc_cli.engines.moments import Estimates, Moments
from sslmc_cli.files import replace_files
from sslmc_cli.runner.blocks import Simulation
from sslmc_cli.runner.tally import State, Tally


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


class Checkpoints:
    """One file for each simulation and budget, so that a quick run never erases a long one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: dict[str, list[Path]] = defaultdict(list)
        for file in folder.glob("*.moments"):
            self._files[file.name.partition("-")[0]].append(file)

    def states(self, simulation: Simulation) -> list[State]:
        identity, found = simulation.identity, []
        for file in self._files[identity]:
            with suppress(OSError):
                found.append(_decode(identity, file.read_bytes()))
        return found

    def save(self, tally: Tally) -> None:
        simulation, identity = tally.simulation, tally.simulation.identity
        name = f"{identity}-{simulation.trials}-{simulation.target}.moments"
        with suppress(OSError):  # if it was deleted meanwhile; a real failure shows in the write
            self.folder.mkdir(exist_ok=True)
        replace_files(self.folder, {name: _encode(identity, tally.state)})
