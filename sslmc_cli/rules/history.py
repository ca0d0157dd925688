"""Every label of a block so far. A long curve's labels wait in a temporary file, not in memory."""

from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO
from weakref import finalize

import numpy as np

from sslmc_cli.errors import RunError
from sslmc_cli.models.arrays import Array, Indices

HELD_BYTES = 1 << 25


@dataclass(frozen=True)
class _Slab:
    offset: int
    labels: int


class History:
    def __init__(self) -> None:
        self.labels = 0
        self._held: list[Array] = []  # [trial, label], of (class, x)
        self._slabs: list[_Slab] = []
        self._file: IO[bytes] | None = None

    def add(self, classes: Indices, x: Array) -> None:
        """Both are [label, trial]."""
        self._record = np.dtype([("class", classes.dtype), ("x", x.dtype, x.shape[2:])])
        records = np.empty(classes.shape[::-1], self._record)
        records["class"], records["x"] = classes.T, x.swapaxes(0, 1)
        self._held.append(records)
        self.labels += len(classes)
        if len(self._held) * records.nbytes > HELD_BYTES:
            self._write(np.concatenate(self._held, axis=1))
            self._held = []

    def _write(self, records: Array) -> None:
        try:
            if self._file is None:
                self._file = TemporaryFile()  # noqa: SIM115
                finalize(self, self._file.close)
            self._slabs.append(_Slab(self._file.seek(0, 2), records.shape[1]))
            self._file.write(records.reshape(-1).view(np.uint8).data)
            self._file.flush()
        except OSError as error:
            raise RunError(f"no room for a long curve's labels; set TMPDIR ({error})") from None

    def _read(self, slab: _Slab, trials: range) -> Array:
        assert self._file
        trial_bytes = slab.labels * self._record.itemsize
        self._file.seek(slab.offset + trials.start * trial_bytes)
        data = self._file.read(len(trials) * trial_bytes)
        return np.frombuffer(data, self._record).reshape(len(trials), -1)

    def of(self, trials: Indices) -> tuple[Indices, Array]:
        """The classes and the points of trials that lie close together, as [trial, label]."""
        span = range(trials[0], trials[-1] + 1)
        written = [self._read(slab, span)[trials - span.start] for slab in self._slabs]
        records = np.concatenate(written + [part[trials] for part in self._held], axis=1)
        return records["class"], records["x"]
