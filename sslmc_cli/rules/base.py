"""What a rule is: Stages 2 and 3, from labelled points to a classifier."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import factorial, inf
from typing import ClassVar

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.models.base import Clustering, Mixture, Truth
from sslmc_cli.solvers.averaged_ties import AveragedTies
from sslmc_cli.solvers.base import (
    AVERAGED_TIES,
    Evidence,
    Outcome,
    Problem,
    Solver,
    SolverState,
    Votes,
)
from sslmc_cli.solvers.one_assignment import best_assignment, tie_noise
from sslmc_cli.stage1.base import Stage1
from sslmc_cli.theory.exponents import Confusions

NEAR_TIE = 1e-7  # of the largest score: no curve is long enough to settle a smaller lead


@dataclass(frozen=True)
class Needs:
    """What a rule or a chooser asks of a scenario. One that lacks it is refused by name."""

    one_to_one: bool = False  # as many clusters as classes
    probabilities: bool = False  # and not hard clusters
    features: bool = False
    one_model: bool = False  # for all the trials of a block
    test_rows: bool = False
    additive_error: bool = False  # a metric that is a sum over the rows
    max_classes: float = inf


@dataclass(frozen=True)
class BlockContext:
    """What a rule or a chooser is told when it starts on a block of trials."""

    stage1: Stage1
    noise: float  # ρ: the chance that a label is wrong
    solver: Solver
    trials: int
    l_max: int
    unit: float = 1.0  # of x, in the config's units
    mismatch: bool = False  # whether it is asked for
    is_class_chosen: bool = False  # before its point, as by per_class

    @property
    def needs_namings(self) -> bool:
        """Whether the metric needs whole predictions, so that ties cannot be averaged."""
        return self.stage1.split is not None and self.stage1.split.weights is None


@dataclass(frozen=True)
class Batch:
    """The next few labels of every trial. All rules see the same ones."""

    classes: Indices  # [label, trial]: as given, right or wrong
    points: Array  # [label, trial], or [label, trial, axis]
    wanted: Array  # [label]: whether the table has a row after this label
    stage1: Stage1
    region_rng: np.random.Generator
    chosen_regions: Indices | None = None  # if the points were chosen by region

    @staticmethod
    def joined(parts: Sequence["Batch"], wanted: Array) -> "Batch":
        """The labels of one part after another, as many as wanted has."""

        def of_all(field: str) -> Array:
            arrays = [getattr(part, field) for part in parts]
            return (np.concatenate(arrays) if len(arrays) > 1 else arrays[0])[: len(wanted)]

        first = parts[0]
        regions = None if first.chosen_regions is None else of_all("chosen_regions")
        classes, points = of_all("classes"), of_all("points")
        return Batch(classes, points, wanted, first.stage1, first.region_rng, regions)

    @cached_property
    def x(self) -> Array:
        """[label, trial], or [label, trial, axis]: scaled, as the learner had them."""
        return self.stage1.scaling(self.stage1.features(self.points))

    @cached_property
    def log_joint(self) -> Array:
        """[cluster, label, trial]: log(η_j f_j(x)), up to a constant for each point."""
        return self.stage1.matching.log_joint(self.points)

    def log_likelihood(self, block: BlockContext) -> Array:
        """As log_joint. But where the class was chosen, it is f_j(x), without η_j."""
        if not block.is_class_chosen:
            return self.log_joint
        weights = self.stage1.matching.weights.reshape(self.stage1.M, 1, -1).clip(min=1e-300)
        return self.log_joint - np.log(weights / weights.max(axis=0)).astype(self.log_joint.dtype)

    @cached_property
    def regions(self) -> Indices:
        """[label, trial]: eq. 5."""
        if self.chosen_regions is not None:
            return self.chosen_regions
        return self.stage1.matching.region(self.points, lambda: self.log_joint, self.region_rng)


@dataclass(frozen=True)
class LabelDistribution:
    """What is known of the labels in the long run, for a rule's limit."""

    # [label, class]: how much more often than at random a class's point gets that label. None if
    # it also depends on where the point lies.
    weights: Array | None
    noise: float
    is_random: bool  # the points are
    is_uniform_in_region: bool  # they are within each region


# Follows one rule through a block: given each batch in turn, it says how the rule fared.
Tracker = Callable[[Batch], Outcome]


@dataclass(frozen=True)
class Rule(ABC):
    """A rule needs only `start`. What else it knows of itself, it says by overriding."""

    name: str  # in configs and tables
    title: str  # in figures

    needs: ClassVar[Needs] = Needs()
    makes_match: ClassVar[bool] = True  # whether it gives each region a class
    uses_clusters: ClassVar[bool] = True
    reports_convergence: ClassVar[bool] = False  # in each Outcome
    errs_locally: ClassVar[bool] = True  # whether its rare failures misname only a few regions
    random_tie_bias: ClassVar[float] = 0.0  # at most, in standard deviations of one trial

    def __str__(self) -> str:
        return self.name

    @property
    def setting(self) -> str:
        return f"methods: {self.name}"

    @abstractmethod
    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker: ...

    def chance_of_match_without_labels(self, K: int) -> float:
        """That with no label it gives every region its true class; NaN if it is not known."""
        return np.nan

    def limit(self, stage1: Stage1, labels: LabelDistribution) -> Array | None:
        """[trial or 1]: the excess risk with unlimited labels, if it is known."""
        return None

    def confusions(self, model: Mixture) -> Confusions | None:
        """Its ways to go wrong, with the true model and random labels, if they are known."""
        return None

    def exponent(self, model: Mixture) -> float:
        """Z, for an excess risk that falls as exp(−Z·l); NaN if it is not known."""
        wrong = self.confusions(model)
        return np.nan if wrong is None else wrong.least_exponent


def naming_tracker(
    block: BlockContext,
    rng: np.random.Generator,
    evidence: Callable[[Batch], Evidence],
    *,
    is_one_to_one: bool,
) -> Tracker:
    """Names the clusters of each trial in turn, with ties broken by lot."""
    stage1, each = block.stage1, np.arange(block.trials)
    scores = tie_noise((block.trials, stage1.K, stage1.M), rng)

    def track(batch: Batch) -> Outcome:
        own, errors = evidence(batch), []
        if isinstance(own, Votes):
            added = np.eye(stage1.M)[own.component]
        else:
            added = np.moveaxis(own.values, 0, -1)
        for classes, rows, is_wanted in zip(batch.classes, added, batch.wanted, strict=True):
            scores[each, classes] += rows
            if is_wanted:
                named = scores.argmax(axis=1)
                if is_one_to_one:
                    named = np.argsort([best_assignment(one, rng) for one in scores])
                errors.append(stage1.error_of_naming(named, rng))
        return Outcome(np.array(errors))

    return track


class AssignmentRule(Rule):
    """Each label adds evidence to its class's row of scores, and the best assignment wins."""

    needs = Needs(one_to_one=True, probabilities=True)

    def chance_of_match_without_labels(self, K: int) -> float:
        return 1 / factorial(K)

    @abstractmethod
    def evidence(self, batch: Batch, block: BlockContext) -> Evidence: ...

    def expected_evidence(self, true: Truth, learnt: Clustering) -> Array | None:
        """[class, component, ...]: what one random label adds on average, if it is known."""
        return None

    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker:
        if block.needs_namings:
            return naming_tracker(
                block, rng, lambda batch: self.evidence(batch, block), is_one_to_one=True
            )
        stage1 = block.stage1
        # Solvers take the identity for the true match, so the classes are renumbered to make it so.
        is_renumbered = block.mismatch and not stage1.is_in_order
        regret = stage1.regret[stage1.true_match.argsort()] if is_renumbered else stage1.regret
        problem = Problem(regret, block.trials, block.l_max, block.mismatch)
        solver: SolverState
        if block.solver == AVERAGED_TIES:
            solver = AveragedTies(problem)
        else:
            from sslmc_cli.solvers.random_ties import RandomTies  # it loads numba

            solver = RandomTies(problem, rng)

        def track(batch: Batch) -> Outcome:
            classes = batch.classes
            if is_renumbered:
                classes = stage1.true_match.astype(classes.dtype)[classes]
            return solver.follow(classes, self.evidence(batch, block), batch.wanted)

        return track

    def limit(self, stage1: Stage1, labels: LabelDistribution) -> Array | None:
        """With ever more labels, the scores grow in proportion to their expectations."""
        expected = self.expected_evidence(stage1.true, stage1.matching)
        if labels.weights is None or expected is None:
            return None
        scores = labels.weights @ np.moveaxis(expected.reshape(stage1.K, stage1.K, -1), -1, 0)
        regret = np.moveaxis(stage1.regret, -1, 0)
        nudge = NEAR_TIE * np.abs(scores).max() / (np.abs(regret).max() or 1) * regret
        least, most = (_cost_of_best(scores + side * nudge, regret) for side in (-1, 1))
        # Where assignments of different costs tie, chance decides for ever.
        return least if most.mean() - least.mean() <= 1e-9 + 1e-3 * least.mean() else None


def _cost_of_best(scores: Array, regret: Array) -> Array:
    """[trial], from two arrays [trial, class, component]."""
    rng = np.random.default_rng(0)
    chosen = np.array([best_assignment(own, rng) for own in scores])
    return np.take_along_axis(regret, chosen[..., None], axis=2).sum(axis=(1, 2))


class ClassicRule(AssignmentRule):
    """One of the paper's two."""

    def limit(self, stage1: Stage1, labels: LabelDistribution) -> Array | None:
        if stage1.classifying is stage1.true and labels.is_random and not labels.noise:
            return np.zeros(1)  # Corollary 2
        return super().limit(stage1, labels)
