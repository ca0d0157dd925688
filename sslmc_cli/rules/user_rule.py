"""A user's rule: a function from labelled sets to the class of each region."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from os import SEEK_END
from tempfile import TemporaryFile
from typing import IO
from weakref import finalize

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.errors import RunError
from sslmc_cli.rules.base import Batch, BlockContext, Rule, Tracker
from sslmc_cli.solvers.base import Outcome
from sslmc_cli.user_function import UserFunction

HELD_BYTES = 1 << 25  # of labels in memory; more go to a temporary file
CALL_VALUES = 1 << 21  # in the largest array of one call, unless one trial alone has more


@dataclass(frozen=True)
class _Written:
    """A run of labels in the temporary file: its offset in bytes, and its labels per trial."""

    offset: int
    labels: int


class History:
    """Every trial's labels so far. Those of a long curve are moved to a temporary file."""

    def __init__(self) -> None:
        self.labels = 0
        self._held: list[Array] = []  # [trial, label], of (class, x)
        self._written: list[_Written] = []
        self._file: IO[bytes] | None = None

    def add(self, classes: Indices, x: Array) -> None:
        """Append labels to every trial. classes and the points x are both [label, trial]."""
        self._record = np.dtype([("class", classes.dtype), ("x", x.dtype, x.shape[2:])])
        records = np.empty(classes.shape[::-1], self._record)
        records["class"], records["x"] = classes.T, x.swapaxes(0, 1)
        self._held.append(records)
        self.labels += len(classes)
        if len(self._held) * records.nbytes > HELD_BYTES:
            self._write(np.concatenate(self._held, axis=1))
            self._held = []

    def _write(self, records: Array) -> None:
        """Append records[trial, label] to the temporary file, creating it on first use."""
        try:
            if self._file is None:
                self._file = TemporaryFile()  # noqa: SIM115
                finalize(self, self._file.close)
            self._written.append(_Written(self._file.seek(0, SEEK_END), records.shape[1]))
            self._file.write(records.reshape(-1).view(np.uint8).data)
            self._file.flush()
        except OSError as error:
            raise RunError(
                f"no room for a long curve's labels in the temporary folder ({error}); "
                "set TMPDIR to a folder with more space"
            ) from None

    def _read(self, part: _Written, trials: range) -> Array:
        """Read these trials' records [trial, label] from one part of the temporary file."""
        assert self._file
        trial_bytes = part.labels * self._record.itemsize
        self._file.seek(part.offset + trials.start * trial_bytes)
        data = self._file.read(len(trials) * trial_bytes)
        return np.frombuffer(data, self._record).reshape(len(trials), -1)

    def of(self, trials: Indices) -> tuple[Indices, Array]:
        """Return the classes and the points of these trials, each as [trial, label].

        trials must be ascending and close together, since all the trials between them are read.
        """
        span = range(trials[0], trials[-1] + 1)
        written = [self._read(part, span)[trials - span.start] for part in self._written]
        records = np.concatenate(written + [part[trials] for part in self._held], axis=1)
        return records["class"], records["x"]


@dataclass(frozen=True)
class LabelledSets:
    """The labelled sets of some trials, all with the same number l of labels.

    A rule takes one of these, and returns [trial, M]: the class that each region gets.
    """

    labels: Indices
    """[trial, l]: classes from 0 to K − 1, as they were given, renamed at random in each trial."""
    x: Array
    """[trial, l], or [trial, l, d]: the points, in the config's units."""
    log_joint: Array
    """[trial, l, M]: log(η_j f_j(x)) under the learnt model, up to a constant for each point."""
    rng: np.random.Generator
    """The random generator that the function should draw from."""
    K: int = 0
    """The number of classes; if not given, M."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "K", self.K or np.shape(self.log_joint)[-1])


class UserView:
    """What a user's function is shown of a block: the labels so far, a few trials at a time."""

    def __init__(self, block: BlockContext, rng: np.random.Generator) -> None:
        self.block, self.rng, self.history = block, rng, History()
        # Renamed classes hide the truth, which is often the identity.
        self.class_named = rng.random((block.trials, block.stage1.K)).argsort(axis=1)
        self._name_of = self.class_named.argsort(axis=1)  # [trial, true class]: the name shown

    def calls(self, trials: Indices, more_points: int = 0) -> Iterator[Indices]:
        """Split the trials into groups, each small enough for one call of the user's function.

        more_points is how many points each trial shows besides its labels. A function often builds
        K × M tables, so those count too.
        """
        stage1 = self.block.stage1
        points = self.history.labels + stage1.K + more_points
        values_per_point = max(stage1.M, prod(stage1.true.point_shape))
        trials_per_call = max(1, CALL_VALUES // (points * values_per_point))
        if len(trials):
            yield from np.split(trials, np.flatnonzero(np.diff(trials // trials_per_call)) + 1)

    def scored(self, points: Array, trials: Indices) -> tuple[Array, Array]:
        """Return the features x and the log joint densities of points[point, trial].

        Both are [trial, point, ...], and x is in the config's units.
        """
        stage1 = self.block.stage1
        x = stage1.features(points).swapaxes(0, 1).astype(float, order="C")
        log_joint = stage1.matching.for_trials(trials).log_joint(points).T.astype(float, order="C")
        return x * self.block.unit, log_joint

    def sets(self, trials: Indices, ls: Sequence[int] | Indices) -> Iterator[LabelledSets]:
        """Yield the labelled sets of these trials, cut to their first l labels for each l in ls.

        The arrays are copies, so a user's function may change them.
        """
        stage1 = self.block.stage1
        if self.history.labels:
            classes, points = self.history.of(trials)
            x, log_joint = self.scored(points.swapaxes(0, 1), trials)
            labels = np.take_along_axis(self._name_of[trials], classes, axis=1)
        else:
            labels = np.empty((len(trials), 0), np.intp)
            x = np.empty(labels.shape + stage1.true.point_shape)
            log_joint = np.empty((*labels.shape, stage1.M))
        for l in ls:
            yield LabelledSets(
                labels[:, :l].copy(), x[:, :l].copy(), log_joint[:, :l].copy(), self.rng, stage1.K
            )


@dataclass(frozen=True)
class UserRule(Rule):
    """A rule that lets a user's function give each region its class."""

    function: UserFunction

    is_users = True
    averages_ties = False
    errs_locally = False  # nothing is known of how a user's rule fails

    def decide(self, sets: LabelledSets) -> Indices:
        """Call the user's function, and return its checked answer: classes as [trial, region]."""
        trials, l, M = sets.log_joint.shape
        shape = {"trial": trials, "K" if M == sets.K else "M": M}
        return self.function.ask(sets, l=l, shape=shape, choices=sets.K, meaning="a class")

    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker:
        """Return a tracker that calls the user's function after each wanted label."""
        view, stage1 = UserView(block, rng), block.stage1
        regret = np.broadcast_to(stage1.regret, (stage1.K, stage1.M, block.trials))
        regions = np.arange(stage1.M)

        def track(batch: Batch) -> Outcome:
            """Record a batch, and return the loss of the user's rule after each wanted label."""
            ls = view.history.labels + 1 + np.flatnonzero(batch.wanted)
            view.history.add(batch.classes, batch.points)
            loss, mismatch = np.empty((2, len(ls), block.trials))
            for trials in view.calls(np.arange(block.trials if len(ls) else 0)):
                for n, sets in enumerate(view.sets(trials, ls)):
                    answer = self.decide(sets)  # in the renamed classes that the function saw
                    class_of_region = np.take_along_axis(view.class_named[trials], answer, axis=1)
                    loss[n, trials] = regret[class_of_region, regions, trials[:, None]].sum(axis=1)
                    if block.needs_namings:
                        loss[n, trials] = stage1.error_of_naming(class_of_region, rng)
                    if block.mismatch:
                        is_misnamed = stage1.true_match[class_of_region] != regions
                        mismatch[n, trials] = is_misnamed.any(axis=1)
            return Outcome(loss, mismatch if block.mismatch else None)

        return track
