"""A researcher's own rule: a function from labelled sets to the class of each region."""

from collections.abc import Callable
from dataclasses import dataclass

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


@dataclass(frozen=True)
class OwnRule(Rule):
    function: UserFunction

    is_users = True
    errs_locally = False  # nothing is known of it

    def decide(self, sets: LabelledSets) -> Indices:
        trials, l, K = sets.log_joint.shape
        shape = {"trial": trials, "K": K}
        return self.function.ask(sets, l=l, shape=shape, choices=K, meaning="a class")

    def start(self, briefing: Briefing, rng: np.random.Generator) -> Tracker:
        return _Caller(self, briefing, rng).track


class _Caller:
    """Shows a rule every trial's labels so far, a few trials at a time."""

    def __init__(self, rule: OwnRule, briefing: Briefing, rng: np.random.Generator) -> None:
        self.rule, self.briefing, self.rng, self.history = rule, briefing, rng, History()
        # Renamed classes hide the truth, which is the identity.
        self.class_named = rng.random((briefing.trials, briefing.models.K)).argsort(axis=1)
        self.name_of = self.class_named.argsort(axis=1)

    def _assignments(self, trials: slice, ls: Indices) -> Indices:
        """[l, trial, region]: the true class that each region gets."""
        classes, x = self.history.of(trials)
        log_joint = self.briefing.models.matching.for_trials(trials).log_joint(x.swapaxes(0, 1)).T
        labels = np.take_along_axis(self.name_of[trials], classes, axis=1)
        answers = []
        for l in ls:
            # Copies, so that a rule may change them.
            own_x, own_log_joint = (a[:, :l].astype(float, order="C") for a in (x, log_joint))
            own_x *= self.briefing.unit
            sets = LabelledSets(labels[:, :l].copy(), own_x, own_log_joint, self.rng)
            answers.append(np.take_along_axis(self.class_named[trials], self.rule.decide(sets), 1))
        return np.array(answers)

    def track(self, batch: Batch) -> Outcome:
        briefing, K = self.briefing, self.briefing.models.K
        ls = self.history.labels + 1 + np.flatnonzero(batch.wanted)
        self.history.add(batch.classes, batch.x)
        excess, mismatch = np.empty((2, len(ls), briefing.trials))
        regret = np.broadcast_to(briefing.models.regret, (K, K, briefing.trials))
        # A rule often builds K × K tables, so those count toward the size of a call too.
        per_trial = (self.history.labels + K) * max(K, batch.x[0, 0].size)
        step, regions = max(1, CALL_VALUES // per_trial), np.arange(K)
        for start in range(0, briefing.trials if len(ls) else 0, step):
            trials = slice(start, start + step)
            chosen, each = self._assignments(trials, ls), np.arange(briefing.trials)[trials, None]
            excess[:, trials] = regret[chosen, regions, each].sum(axis=-1)
            mismatch[:, trials] = (briefing.models.true_match[chosen] != regions).any(axis=-1)
        if self.history.labels == briefing.l_max:
            self.history.close()
        return Outcome(excess, mismatch if briefing.mismatch else None)
