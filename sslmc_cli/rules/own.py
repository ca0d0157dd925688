"""A researcher's own rule: a function from labelled sets to the class of each region."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sslmc_cli.errors import RuleError
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.rules.base import Batch, Block, Rule, Tracker
from sslmc_cli.rules.fingerprint import fingerprint
from sslmc_cli.rules.history import History
from sslmc_cli.solvers.base import Outcome, Solver

CALL_VALUES = 1 << 21  # in the largest array of one call, unless one trial alone has more


@dataclass(frozen=True)
class LabelledSets:
    """The labelled sets of some trials, all with the same number l of labels.

    A rule takes one of these, and returns [trial, K]: the class that each region gets.
    """

    labels: Indices
    """[trial, l]: classes from 0 to K − 1, renamed at random in each trial."""
    x: Array
    """[trial, l], or [trial, l, d]: the points, in the config's units."""
    log_joint: Array
    """[trial, l, K]: log(η_j f_j(x)) under the learnt model, up to a constant for each point."""
    rng: np.random.Generator
    """The rule's own generator."""


RuleFunction = Callable[[LabelledSets], ArrayLike]


@dataclass(frozen=True, repr=False, eq=False)
class OwnRule(Rule):
    function: RuleFunction | None  # None where only its name is needed

    errs_locally = False  # nothing is known of it

    @cached_property
    def _fingerprint(self) -> str | None:
        return fingerprint(self.function)

    def __repr__(self) -> str:
        return f"OwnRule({self.name!r}, {self._fingerprint})"

    @property
    def is_resumable(self) -> bool:
        return self._fingerprint is not None

    @cached_property
    def _pickled(self) -> bytes:
        """With its code, since a worker cannot import a notebook, or a file on another machine."""
        from sslmc_cli.rules.pickling import local_modules_by_value, with_source

        try:
            with local_modules_by_value():
                return with_source(self.function)
        except Exception as error:
            raise RuleError(
                f"the rule {self} cannot be sent to a worker ({error}); run it with one job"
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.name, self._pickled)

    def seconds(self, solver: Solver, K: int, labels: int, reports: int) -> float:
        return 1e-8 * (reports * (labels / 2 + K) * (K + 2))

    def decide(self, sets: LabelledSets) -> Indices:
        """The function's answer, checked."""
        assert self.function
        trials, l, K = sets.log_joint.shape
        try:
            returned = self.function(sets)
        except (Exception, SystemExit) as error:
            own_frames = error.__traceback__ and error.__traceback__.tb_next
            trace = "".join(traceback.format_exception(type(error), error, own_frames)).rstrip()
            raise RuleError(f"the rule {self} failed at l = {l}:\n{trace}") from error
        try:
            answer = np.asarray(returned)
        except ValueError:
            raise self._misbehaved("rows of unequal lengths, not [trial, K]") from None
        if answer.shape != (trials, K):
            shown = f"shape {answer.shape}" if answer.ndim else f"{answer}"[:60]
            raise self._misbehaved(f"{shown}, not [trial, K] = {(trials, K)}")
        if answer.dtype.kind not in "biuf":
            raise self._misbehaved(f"values of type {answer.dtype}, not classes")
        if not (valid := np.isin(answer, np.arange(K))).all():
            raise self._misbehaved(f"{answer[~valid][0]}, not a class from 0 to {K - 1}")
        return answer.astype(int)

    def _misbehaved(self, what: str) -> RuleError:
        code = getattr(self.function, "__code__", None)
        place = f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""
        return RuleError(f"the rule {self}{place} returned {what}")

    def start(self, block: Block, rng: np.random.Generator) -> Tracker:
        return _Caller(self, block, rng).track


def _unpickled(name: str, function: bytes) -> OwnRule:
    import pickle

    try:
        return OwnRule(name, name, pickle.loads(function))
    except ImportError as error:
        return OwnRule(name, name, _raising(error))


def _raising(error: Exception) -> RuleFunction:
    """An error while unpickling would look like a dead worker, so it waits for the call."""

    def on_this_worker(sets: LabelledSets) -> ArrayLike:
        raise error

    return on_this_worker


class _Caller:
    """Shows a rule every trial's labels so far, a few trials at a time."""

    def __init__(self, rule: OwnRule, block: Block, rng: np.random.Generator) -> None:
        self.rule, self.block, self.rng, self.history = rule, block, rng, History()
        # Renamed classes hide the truth, which is the identity.
        self.class_named = rng.random((block.trials, block.models.K)).argsort(axis=1)
        self.name_of = self.class_named.argsort(axis=1)

    def _assignments(self, trials: slice, ls: Indices) -> Indices:
        """[l, trial, region]: the true class that each region gets."""
        classes, x = self.history.of(trials)
        log_joint = self.block.models.matching.for_trials(trials).log_joint(x.swapaxes(0, 1)).T
        labels = np.take_along_axis(self.name_of[trials], classes, axis=1)
        answers = []
        for l in ls:
            # Copies, so that a rule may change them.
            own_x, own_log_joint = (a[:, :l].astype(float, order="C") for a in (x, log_joint))
            own_x *= self.block.unit
            sets = LabelledSets(labels[:, :l].copy(), own_x, own_log_joint, self.rng)
            answers.append(np.take_along_axis(self.class_named[trials], self.rule.decide(sets), 1))
        return np.array(answers)

    def track(self, batch: Batch) -> Outcome:
        block, K = self.block, self.block.models.K
        ls = self.history.labels + 1 + np.flatnonzero(batch.wanted)
        self.history.add(batch.classes, batch.x)
        excess, mismatch = np.empty((2, len(ls), block.trials))
        regret = np.broadcast_to(block.models.regret, (K, K, block.trials))
        # A rule often builds K × K tables, so those count toward the size of a call too.
        per_trial = (self.history.labels + K) * max(K, batch.x[0, 0].size)
        step, regions = max(1, CALL_VALUES // per_trial), np.arange(K)
        for start in range(0, block.trials if len(ls) else 0, step):
            trials = slice(start, start + step)
            chosen, each = self._assignments(trials, ls), np.arange(block.trials)[trials, None]
            excess[:, trials] = regret[chosen, regions, each].sum(axis=-1)
            mismatch[:, trials] = (chosen != regions).any(axis=-1)
        if self.history.labels == block.l_max:
            self.history.close()
        return Outcome(excess, mismatch if block.mismatch else None)
