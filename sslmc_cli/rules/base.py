"""What a rule is: Stages 2 and 3, from labelled points to a classifier."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import ClassVar

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import Mixture
from sslmc_cli.models.gaussian_line import GaussianLine
from sslmc_cli.simulation.learners import Learner, Models
from sslmc_cli.simulation.sources import LabelSource, RandomLabels
from sslmc_cli.solvers.base import Evidence, Outcome, Problem, Solver, Ties
from sslmc_cli.solvers.single import best_assignment
from sslmc_cli.theory.exponents import Confusions

NEAR_TIE = 1e-7  # of the largest score: no curve is long enough to settle a smaller lead


@dataclass(frozen=True)
class Block:
    """What a rule knows when it starts on a block of trials."""

    models: Models
    source: LabelSource
    solver: Solver
    trials: int
    l_max: int
    unit: float = 1.0  # of x, in the config's units
    mismatch: bool = False  # whether it is asked for


@dataclass(frozen=True)
class Batch:
    """The next few labels of every trial. All rules see the same ones."""

    classes: Indices  # [label, trial]
    x: Array  # [label, trial], or [label, trial, axis]
    wanted: Array  # [label]: whether the table has a row after this label
    model: Mixture  # what Stage 2 believes
    region_rng: np.random.Generator
    chosen_regions: Indices | None = None  # if the points were chosen by region

    @cached_property
    def log_joint(self) -> Array:
        """[component, label, trial]: log(η_j f_j(x)), up to a constant for each point."""
        return self.model.log_joint(self.x)

    @cached_property
    def regions(self) -> Indices:
        """[label, trial]: eq. 5."""
        if self.chosen_regions is not None:
            return self.chosen_regions
        return self.model.region(self.x, self.log_joint, self.region_rng)


# Follows one rule through a block: given each batch in turn, it says how the rule fared.
Tracker = Callable[[Batch], Outcome]


@dataclass(frozen=True)
class Rule(ABC):
    """A rule needs only `start`. What else it knows of itself, it says by overriding."""

    name: str  # in configs and tables
    title: str  # in figures

    max_classes: ClassVar[float] = inf
    makes_match: ClassVar[bool] = True  # whether it gives each region a class
    errs_locally: ClassVar[bool] = True  # whether its rare failures misname only a few regions
    random_tie_bias: ClassVar[float] = 0.0  # at most, in standard deviations of one trial

    def __str__(self) -> str:
        return self.name

    @property
    def setting(self) -> str:
        return f"methods: {self.name}"

    @abstractmethod
    def start(self, block: Block, rng: np.random.Generator) -> Tracker: ...

    def accepts(self, learner: Learner) -> bool:
        return True

    def limit(self, models: Models, source: LabelSource) -> Array | None:
        """[trial or 1]: the excess risk with unlimited labels, if it is known."""
        return None

    def confusions(self, model: Mixture) -> Confusions | None:
        """Its ways to go wrong, with the true model and random labels, if they are known."""
        return None

    def exponent(self, model: Mixture) -> float:
        """Z, for an excess risk that falls as exp(−Z·l); NaN if it is not known."""
        wrong = self.confusions(model)
        return np.nan if wrong is None else wrong.least_exponent


class AssignmentRule(Rule):
    """Each label adds evidence to its class's row of scores, and the best assignment wins."""

    @abstractmethod
    def evidence(self, batch: Batch, block: Block) -> Evidence: ...

    @abstractmethod
    def ties(self, block: Block) -> Ties: ...

    def expected_evidence(self, true: Mixture, learnt: Mixture) -> Array | None:
        """[class, component, ...]: what one random label adds on average, if it is known."""
        return None

    def start(self, block: Block, rng: np.random.Generator) -> Tracker:
        regret, ties = block.models.regret, self.ties(block)
        problem = Problem(regret, block.trials, block.l_max, ties, block.mismatch)
        follow = block.solver.start(problem, rng).follow
        return lambda batch: follow(batch.classes, self.evidence(batch, block), batch.wanted)

    def limit(self, models: Models, source: LabelSource) -> Array | None:
        """With ever more labels, the scores grow in proportion to their expectations."""
        weights = source.label_weights(models.true.priors)
        expected = self.expected_evidence(models.true, models.matching)
        if weights is None or expected is None:
            return None
        scores = weights @ np.moveaxis(expected.reshape(models.K, models.K, -1), -1, 0)
        regret = np.moveaxis(models.regret, -1, 0)
        nudge = NEAR_TIE * np.abs(scores).max() / (np.abs(regret).max() or 1) * regret
        least, most = (_cost_of_best(scores + side * nudge, regret) for side in (-1, 1))
        # Where assignments of different costs tie, chance decides for ever.
        return least if most.mean() - least.mean() <= 1e-9 + 1e-3 * least.mean() else None


def _cost_of_best(scores: Array, regret: Array) -> Array:
    """[trial], from two arrays [trial, class, component]."""
    rng = np.random.default_rng(0)
    chosen = np.array([best_assignment(own, rng) for own in scores])
    return np.take_along_axis(regret, chosen[..., None], axis=2).sum(axis=(1, 2))


@dataclass(frozen=True)
class Tilts:
    """Model m multiplies the true density by exp(weights[m] · scores), to favour assignment[m]."""

    assignment: Indices  # [model, class]
    weights: Array  # [model, class, component]


class ClassicRule(AssignmentRule):
    """One of the paper's two. These also serve importance sampling and `match_components`."""

    def limit(self, models: Models, source: LabelSource) -> Array | None:
        if models.classifying is models.true and source == RandomLabels():
            return np.zeros(1)  # Corollary 2
        return super().limit(models, source)

    @abstractmethod
    def confusions(self, model: Mixture) -> Confusions | None: ...

    @abstractmethod
    def tilted_walk(
        self,
        model: GaussianLine,
        tilts: Tilts,
        drawn: Indices,
        steps: Indices,
        rng: np.random.Generator,
    ) -> tuple[Array, Iterator[Array]]:
        """Each tilted model's normaliser, and the scores after each step of so many labels.

        Trial t draws its labels from model drawn[t].
        """

    @abstractmethod
    def scores_of_set(self, log_joint: Array, labels: Indices, rng: np.random.Generator) -> Array:
        """[class, component], from log_joint[label, component], which may hold −inf."""
