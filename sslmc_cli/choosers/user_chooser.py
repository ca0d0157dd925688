"""A user's chooser: a function from labelled sets and a pool to the point to label next."""

from dataclasses import dataclass, field

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.choosers.base import AmongCandidates, CandidatesState, ChooserState
from sslmc_cli.rules.base import Batch, BlockContext
from sslmc_cli.rules.user_rule import UserView
from sslmc_cli.streams import stream
from sslmc_cli.user_function import UserFunction


@dataclass(frozen=True)
class Pool:
    """Unlabelled points for some trials. A chooser returns [trial]: the index of one in each."""

    x: Array
    """[trial, pool], or [trial, pool, d]: the points, in the config's units."""
    log_joint: Array
    """[trial, pool, M]: log(η_j f_j(x)) under the learnt model, up to a constant for each point."""


class _UserChooserState(CandidatesState):
    """The labels given so far in each trial, which are shown to the user's chooser."""

    def __init__(
        self, block: BlockContext, rng: np.random.Generator, chooser: "UserChooser"
    ) -> None:
        super().__init__(block, rng, chooser.candidates)
        self._function = chooser.function
        self._view = UserView(block, stream(rng, "own chooser"))

    def groups(self, trials: Indices) -> list[Indices]:
        return list(self._view.calls(trials, self.candidates))

    def pick(self, points: Array, trials: Indices) -> Indices:
        """Call the user's chooser, and return the index of the candidate it picks in each trial."""
        l, pool = self._view.history.labels, Pool(*self._view.scored(points, trials))
        (sets,) = self._view.sets(trials, [l])
        shape, meaning = {"trial": len(trials)}, "a place in the pool"
        return self._function.ask(
            sets, pool, l=l, shape=shape, choices=len(points), meaning=meaning
        )

    def observe(self, batch: Batch, trials: Indices) -> None:
        """Add the new labels to the history, with zeros for the trials that have stopped."""

        def padded_to_all_trials(array: Array) -> Array:
            padded = np.zeros((1, self.block.trials, *array.shape[2:]), array.dtype)
            padded[:, trials] = array
            return padded

        self._view.history.add(
            padded_to_all_trials(batch.classes), padded_to_all_trials(batch.points)
        )


@dataclass(frozen=True)
class UserChooser(AmongCandidates):
    """A chooser that lets a user's function pick among the candidates."""

    function: UserFunction = field(kw_only=True)

    is_users = True

    def start(self, block: BlockContext, rng: np.random.Generator) -> ChooserState:
        return _UserChooserState(block, rng, self)
