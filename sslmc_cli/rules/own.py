"""A researcher's own rule: a function from labelled sets to the class of each region."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.rules.base import Batch, Briefing, Rule, Tracker
from sslmc_cli.rules.history import History
from sslmc_cli.rules.user_function import UserFunction
from sslmc_cli.solvers.base import Outcome

CALL_VALUES = 1 << 21  # in the largest array of one call, unless one trial alone has more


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
    """The function's own generator."""
    K: int = 0
    """The number of classes; if not given, M."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "K", self.K or np.shape(self.log_joint)[-1])


RuleFunction = Callable[[LabelledSets], ArrayLike]


class Shown:
    """What a user's function is shown of a block: the labels so far, a few trials at a time."""

    def __init__(self, briefing: Briefing, rng: np.random.Generator) -> None:
        self.briefing, self.rng, self.history = briefing, rng, History()
        # Renamed classes hide the truth, which is often the identity.
        self.class_named = rng.random((briefing.trials, briefing.models.K)).argsort(axis=1)
        self._name_of = self.class_named.argsort(axis=1)

    def calls(self, trials: Indices, more_points: int = 0) -> Iterator[Indices]:
        """The trials of each call. A function often builds K × M tables, so those count too."""
        models = self.briefing.models
        points = self.history.labels + models.K + more_points
        step = max(1, CALL_VALUES // (points * max(models.M, prod(models.true.point_shape))))
        if len(trials):
            yield from np.split(trials, np.flatnonzero(np.diff(trials // step)) + 1)

    def scored(self, points: Array, trials: Indices) -> tuple[Array, Array]:
        """x and log_joint as [trial, point, ...], from points [point, trial]."""
        models = self.briefing.models
        x = models.true.features(points).swapaxes(0, 1).astype(float, order="C")
        log_joint = models.matching.for_trials(trials).log_joint(points).T.astype(float, order="C")
        return x * self.briefing.unit, log_joint

    def sets(self, trials: Indices, ls: Sequence[int] | Indices) -> Iterator[LabelledSets]:
        """For each l. They are copies, so a function may change them."""
        models = self.briefing.models
        if self.history.labels:
            classes, points = self.history.of(trials)
            x, log_joint = self.scored(points.swapaxes(0, 1), trials)
            labels = np.take_along_axis(self._name_of[trials], classes, axis=1)
        else:
            labels = np.empty((len(trials), 0), np.intp)
            x, log_joint = (
                np.empty(labels.shape + s) for s in (models.true.point_shape, (models.M,))
            )
        for l in ls:
            own = (array[:, :l].copy() for array in (labels, x, log_joint))
            yield LabelledSets(next(own), next(own), next(own), self.rng, models.K)


@dataclass(frozen=True)
class OwnRule(Rule):
    function: UserFunction

    is_users = True
    errs_locally = False  # nothing is known of it

    def decide(self, sets: LabelledSets) -> Indices:
        trials, l, M = sets.log_joint.shape
        shape = {"trial": trials, "K" if M == sets.K else "M": M}
        return self.function.ask(sets, l=l, shape=shape, choices=sets.K, meaning="a class")

    def start(self, briefing: Briefing, rng: np.random.Generator) -> Tracker:
        shown, models = Shown(briefing, rng), briefing.models
        regret = np.broadcast_to(models.regret, (models.K, models.M, briefing.trials))
        regions = np.arange(models.M)

        def track(batch: Batch) -> Outcome:
            ls = shown.history.labels + 1 + np.flatnonzero(batch.wanted)
            shown.history.add(batch.classes, batch.points)
            excess, mismatch = np.empty((2, len(ls), briefing.trials))
            for trials in shown.calls(np.arange(briefing.trials if len(ls) else 0)):
                for n, sets in enumerate(shown.sets(trials, ls)):
                    named = np.take_along_axis(shown.class_named[trials], self.decide(sets), axis=1)
                    excess[n, trials] = regret[named, regions, trials[:, None]].sum(axis=1)
                    if briefing.mismatch:
                        mismatch[n, trials] = (models.true_match[named] != regions).any(axis=1)
            return Outcome(excess, mismatch if briefing.mismatch else None)

        return track
