"""The interface of a rule, which does Stages 2 and 3: from labelled points to a classifier."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import factorial, inf
from typing import ClassVar

import numpy as np

from sslmc_cli.arrays import Array, Indices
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
from sslmc_cli.theory.cycle_bound import CycleBound
from sslmc_cli.theory.exponents import Confusions

NEAR_TIE = 1e-7  # a share of the largest score; no curve is long enough to settle a smaller lead
SAME_COST_ABSOLUTE, SAME_COST_RELATIVE = 1e-9, 1e-3  # tolerances, for the costs of tied assignments


@dataclass(frozen=True)
class Needs:
    """What a rule or a chooser requires. A scenario that lacks any of it is refused."""

    one_to_one: bool = False  # as many clusters as classes
    probabilities: bool = False  # a probability for each cluster, and not hard clusters
    features: bool = False
    one_model: bool = False  # all the trials of a block share one learnt model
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
    unit: float = 1.0  # multiplies x to give it in the config's units
    mismatch: bool = False  # whether to report the chance that the match is not the true one
    is_class_chosen: bool = False  # whether a label's class is chosen before its point (per_class)
    takes_one_optimum: bool = False  # whether every rule must break its ties at random

    @property
    def needs_namings(self) -> bool:
        """Whether the metric needs whole predictions, so that ties cannot be averaged."""
        return self.stage1.split is not None and self.stage1.split.weights is None


@dataclass(frozen=True)
class Batch:
    """The next few labels of every trial. All rules see the same ones."""

    classes: Indices  # [label, trial]: as given, right or wrong
    points: Array  # [label, trial], or [label, trial, axis]
    wanted: Array  # [label]: whether the result table has a row after this label
    stage1: Stage1
    region_rng: np.random.Generator
    chosen_regions: Indices | None = None  # if the points were chosen by region

    @staticmethod
    def joined(parts: Sequence["Batch"], wanted: Array) -> "Batch":
        """Concatenate batches along the labels, and keep the first len(wanted) labels."""

        def concatenated(field: str) -> Array:
            arrays = [getattr(part, field) for part in parts]
            return (np.concatenate(arrays) if len(arrays) > 1 else arrays[0])[: len(wanted)]

        first = parts[0]
        regions = None if first.chosen_regions is None else concatenated("chosen_regions")
        classes, points = concatenated("classes"), concatenated("points")
        return Batch(classes, points, wanted, first.stage1, first.region_rng, regions)

    @cached_property
    def x(self) -> Array:
        """The points' features, scaled as for the learner: [label, trial(, axis)]."""
        return self.stage1.scaling(self.stage1.features(self.points))

    @cached_property
    def log_joint(self) -> Array:
        """log(η_j f_j(x)), as [cluster, label, trial], up to a constant for each point."""
        return self.stage1.matching.log_joint(self.points)

    def log_likelihood(self, block: BlockContext) -> Array:
        """Return each label's log-likelihood under each cluster, as [cluster, label, trial].

        That is log(η_j f_j(x)). If the class was chosen before the point, the weight η_j plays no
        part, and it is log f_j(x).
        """
        if not block.is_class_chosen:
            return self.log_joint
        weights = self.stage1.matching.weights.reshape(self.stage1.M, 1, -1).clip(min=1e-300)
        return self.log_joint - np.log(weights / weights.max(axis=0)).astype(self.log_joint.dtype)

    @cached_property
    def regions(self) -> Indices:
        """The cluster whose decision region holds each point (eq. 5), as [label, trial]."""
        if self.chosen_regions is not None:
            return self.chosen_regions
        return self.stage1.matching.region(self.points, lambda: self.log_joint, self.region_rng)


@dataclass(frozen=True)
class LabelDistribution:
    """How labels are distributed in the long run, which decides a rule's limiting error."""

    # [label, class]: how much more often than at random a class's point gets that label. None if
    # it also depends on where the point lies.
    weights: Array | None
    noise: float
    is_random: bool  # whether the labelled points are drawn at random
    is_uniform_in_region: bool  # whether they are drawn at random within each region


# Follows one rule through a block: given each batch in turn, it returns the rule's losses.
Tracker = Callable[[Batch], Outcome]


@dataclass(frozen=True)
class Rule(ABC):
    """A way to classify from labels. A subclass must define `start`; the rest is optional."""

    name: str  # in configs and tables
    title: str  # in figures

    needs: ClassVar[Needs] = Needs()
    makes_match: ClassVar[bool] = True  # whether it gives each region a class
    uses_clusters: ClassVar[bool] = True
    reports_convergence: ClassVar[bool] = False  # whether it fills Outcome.unconverged
    averages_ties: ClassVar[bool] = True  # whether a loss can be a mean over tied optima
    errs_locally: ClassVar[bool] = True  # whether its rare failures misname only a few regions
    # A bound on the bias from breaking ties at random, in standard deviations of one trial.
    random_tie_bias: ClassVar[float] = 0.0

    def __str__(self) -> str:
        return self.name

    @property
    def setting(self) -> str:
        """The line of a config that asks for this rule, for use in messages."""
        return f"methods: {self.name}"

    @abstractmethod
    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker:
        """Begin a block of trials, and return the function to call with each batch of labels."""

    def chance_of_match_without_labels(self, K: int) -> float:
        """Return the chance that, with no labels, every region gets its true class, or NaN."""
        return np.nan

    def has_exact_loss(self, mixture: Mixture | None) -> bool:
        """Tell whether a trial's loss is computed, and not estimated from a few random points.

        mixture is the truth, or None where the loss is measured on rows.
        """
        return True

    def guess(self, K: int, M: int, trials: int, rng: np.random.Generator) -> Indices | None:
        """Draw the class [cluster, trial] that the rule gives without labels; None if unknown."""
        return None

    def limit(self, stage1: Stage1, labels: LabelDistribution) -> Array | None:
        """Return the excess risk with unlimited labels, as [trial or 1], or None if unknown."""
        return None

    def confusions(self, model: Mixture) -> Confusions | None:
        """Return the ways in which the rule can confuse classes, or None if they are unknown.

        They hold for the true model and random labels.
        """
        return None

    def cycle_bound(self, model: Mixture) -> CycleBound | None:
        """Return a proved bound from above on the rule's excess risk, or None if there is none.

        It holds for the true model and random, right labels.
        """
        return None

    def exponent(self, model: Mixture) -> float:
        """Return the rate Z at which the excess risk falls, as exp(−Z·l), or NaN if unknown."""
        confusions = self.confusions(model)
        return np.nan if confusions is None else confusions.least_exponent


def one_class_everywhere(K: int, M: int, trials: int, rng: np.random.Generator) -> Indices:
    """Draw one of K classes for each trial, and give it to all M clusters: [cluster, trial]."""
    return np.broadcast_to(rng.integers(K, size=trials), (M, trials))


def loss_of_naming(stage1: Stage1, class_of_cluster: Indices) -> Array:
    """Return each trial's loss, where its clusters get the classes [cluster, trial]."""
    regret = np.broadcast_to(stage1.regret, (stage1.K, *class_of_cluster.shape))
    return np.take_along_axis(regret, class_of_cluster[None], axis=0)[0].sum(axis=0)


def naming_tracker(
    block: BlockContext,
    rng: np.random.Generator,
    evidence: Callable[[Batch], Evidence],
    *,
    is_one_to_one: bool,
) -> Tracker:
    """Return a tracker that gives each cluster a class, and measures the loss of that naming.

    It breaks ties at random, for metrics such as F1 that need whole predictions, and for the
    spread of the error. With is_one_to_one, no two clusters get the same class.
    """
    stage1, all_trials = block.stage1, np.arange(block.trials)
    scores = tie_noise((block.trials, stage1.K, stage1.M), rng)

    def track(batch: Batch) -> Outcome:
        """Add a batch's evidence, and return the test errors after each wanted label."""
        batch_evidence, errors = evidence(batch), []
        if isinstance(batch_evidence, Votes):
            increments = np.eye(stage1.M)[batch_evidence.component]
        else:
            increments = np.moveaxis(batch_evidence.values, 0, -1)
        for classes, increment, is_wanted in zip(
            batch.classes, increments, batch.wanted, strict=True
        ):
            scores[all_trials, classes] += increment
            if is_wanted:
                class_of_cluster = scores.argmax(axis=1)
                if is_one_to_one:
                    matches = [best_assignment(trial_scores, rng) for trial_scores in scores]
                    class_of_cluster = np.argsort(matches)
                if stage1.split:
                    errors.append(stage1.error_of_naming(class_of_cluster, rng))
                else:
                    errors.append(loss_of_naming(stage1, class_of_cluster.T))
        return Outcome(np.array(errors))

    return track


class AssignmentRule(Rule):
    """A rule that matches classes to clusters one to one, by the greatest total score.

    Each label adds its evidence to its class's row of scores[class, cluster].
    """

    needs = Needs(one_to_one=True, probabilities=True)

    def chance_of_match_without_labels(self, K: int) -> float:
        """Return 1/K!, the chance that a random one-to-one match is the true one."""
        return 1 / factorial(K)

    def guess(self, K: int, M: int, trials: int, rng: np.random.Generator) -> Indices:
        """Draw a random one-to-one match for each trial, as the class [cluster, trial]."""
        return rng.random((M, trials)).argsort(axis=0)

    @abstractmethod
    def evidence(self, batch: Batch, block: BlockContext) -> Evidence:
        """Return what each label of the batch adds to its class's score for each cluster."""

    def expected_evidence(self, true: Truth, learnt: Clustering) -> Array | None:
        """Return the mean evidence of a random label, as [class, component, ...], or None."""
        return None

    def start(self, block: BlockContext, rng: np.random.Generator) -> Tracker:
        """Return a tracker that passes each batch's evidence to an assignment solver."""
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
        if block.solver == AVERAGED_TIES and not block.takes_one_optimum:
            solver = AveragedTies(problem)
        else:
            from sslmc_cli.solvers.random_ties import RandomTies  # it loads numba

            solver = RandomTies(problem, rng)

        def track(batch: Batch) -> Outcome:
            """Pass a batch's evidence to the solver, and return its results."""
            classes = batch.classes
            if is_renumbered:
                classes = stage1.true_match.astype(classes.dtype)[classes]
            return solver.follow(classes, self.evidence(batch, block), batch.wanted)

        return track

    def limit(self, stage1: Stage1, labels: LabelDistribution) -> Array | None:
        """Return the excess risk with unlimited labels, as [trial or 1], or None if unknown.

        The scores grow in proportion to their expectations, so the limit is the cost of the
        assignment with the best expected score.
        """
        expected = self.expected_evidence(stage1.true, stage1.matching)
        if labels.weights is None or expected is None:
            return None
        scores = labels.weights @ np.moveaxis(expected.reshape(stage1.K, stage1.K, -1), -1, 0)
        regret = np.moveaxis(stage1.regret, -1, 0)
        nudge = NEAR_TIE * np.abs(scores).max() / (np.abs(regret).max() or 1) * regret
        cheapest, dearest = (_cost_of_best(scores + sign * nudge, regret) for sign in (-1, 1))
        # Where assignments of different costs tie, chance decides for ever, so there is no limit.
        tolerance = SAME_COST_ABSOLUTE + SAME_COST_RELATIVE * cheapest.mean()
        return cheapest if dearest.mean() - cheapest.mean() <= tolerance else None


def _cost_of_best(scores: Array, regret: Array) -> Array:
    """Return the total regret of each trial's best-scoring assignment.

    scores and regret are both [trial, class, component].
    """
    rng = np.random.default_rng(0)
    assignments = np.array([best_assignment(trial_scores, rng) for trial_scores in scores])
    return np.take_along_axis(regret, assignments[..., None], axis=2).sum(axis=(1, 2))


class ClassicRule(AssignmentRule):
    """One of the paper's two rules, PC_SSL and Voting."""

    def limit(self, stage1: Stage1, labels: LabelDistribution) -> Array | None:
        """Return the excess risk with unlimited labels: 0 under the paper's assumptions."""
        if stage1.classifying is stage1.true and labels.is_random and not labels.noise:
            return np.zeros(1)  # Corollary 2
        return super().limit(stage1, labels)
