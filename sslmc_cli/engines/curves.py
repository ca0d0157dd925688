"""Error against the number of labels, by plain Monte Carlo (Section 8).

Each trial's labelled set grows one label at a time, so one pass gives the whole curve. No test
points are drawn: eq. 11 gives the error of an assignment exactly.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.engines.em import learn_models
from sslmc_cli.engines.moments import Moments
from sslmc_cli.engines.trackers import CompiledTracker, ScipyTracker, Tracker, VectorisedTracker
from sslmc_cli.mixtures.base import Mixture, regret
from sslmc_cli.mixtures.coarsening import coarse_cells
from sslmc_cli.mixtures.gaussian_line import GaussianLine
from sslmc_cli.mixtures.spec import Spec, build
from sslmc_cli.rules.averaging import mean_regret
from sslmc_cli.rules.predictive import predictive_regret

Solver = Literal["average", "scipy", "compiled"]

BATCH_VALUES = 1 << 17  # evidence held at once by the trials of a few classes


@dataclass(frozen=True)
class Models:
    true: Mixture
    matching: Mixture  # what Stage 2 believes
    classifying: Mixture  # what Stage 3 believes


@dataclass(frozen=True)
class Block:
    """What a rule needs to start on a block of trials."""

    models: Models
    regret: Array
    solver: Solver
    l_max: int
    trials: int


def _assignment_tracker(block: Block, rng: np.random.Generator, *, votes: bool) -> Tracker:
    can_tie = votes or block.models.matching.can_tie
    if block.solver != "average":
        tracker = CompiledTracker if block.solver == "compiled" else ScipyTracker
        return tracker(block.regret, block.trials, rng, can_tie=can_tie)

    def solve(scores: Array) -> Array:
        regret = block.regret
        if regret.ndim == 3:  # one for each trial, and the same trials recur for each l
            regret = np.tile(regret, scores.shape[-1] // block.trials)
        return mean_regret(scores, regret, rounded_ties=can_tie and not votes)

    return VectorisedTracker(solve, len(block.regret), block.l_max)


def _predictive_tracker(block: Block, rng: np.random.Generator) -> Tracker:
    cells = coarse_cells(block.models.true, block.models.classifying)
    floor = np.trace(block.regret)
    return VectorisedTracker(  # rounding must not take it below the Bayes error
        lambda scores: (floor + predictive_regret(scores, cells)).clip(min=0),
        len(block.regret),
        block.l_max,
    )


@dataclass(frozen=True)
class Method:
    votes: bool  # whether a label gives its region, rather than its log-likelihoods
    start: Callable[[Block, np.random.Generator], Tracker]


# Append only: a method's place here picks the random stream of its ties.
METHODS = {
    "pcssl": Method(False, partial(_assignment_tracker, votes=False)),
    "voting": Method(True, partial(_assignment_tracker, votes=True)),
    "predictive": Method(False, _predictive_tracker),
}


def block_size(K: int) -> int:
    """Trials in a block. It depends on K alone, so that all settings see the same labelled sets."""
    sizes = (5000, 2500, 1000, 500, 250, 100, 50, 25, 10, 5, 2)
    return next((size for size in sizes if size * K * K <= 2000 * max(K, 100)), 1)


def labelled_batches(
    model: Mixture, l_max: int, rng: np.random.Generator, trials: int
) -> Iterator[tuple[Indices, Array]]:
    """Whole batches are drawn even at the end, so that l_max does not change the labels."""
    K = len(model.priors)
    batch = int(np.clip(BATCH_VALUES * (1 if K <= 12 else 4) // (K * trials), 1, 256))
    for start in range(0, l_max, batch):
        classes, x = model.draw(rng, (batch, trials))
        yield classes[: l_max - start], x[: l_max - start]


def paired_moments(excess: dict[str, Array]) -> Moments:
    """[2 × methods, l]: each method's excess, then each one's gap to PC_SSL on the same trials."""
    own = {method: Moments.of(values) for method, values in excess.items()}
    zero = np.zeros_like(own["pcssl"].mean)
    gaps = [
        Moments(0, zero, zero) if method == "pcssl" else Moments.of(values - excess["pcssl"])
        for method, values in excess.items()
    ]
    rows = [*own.values(), *gaps]
    means, squares = np.array([r.mean for r in rows]), np.array([r.squares for r in rows])
    return Moments(own["pcssl"].trials, means, squares)


def error_curves(
    models: Models,
    methods: Sequence[str],
    ls: Sequence[int],
    solver: Solver,
    rng: np.random.Generator,
    trials: int,
) -> Moments:
    """The paired moments of methods, which include pcssl, at the increasing label counts ls."""
    K, l_max = len(models.true.priors), int(ls[-1])
    block = Block(models, regret(models.true, models.classifying), solver, l_max, trials)
    region_rng, *tie_rngs = rng.spawn(1 + len(METHODS))
    streams = dict(zip(METHODS, tie_rngs, strict=True))
    trackers = {method: METHODS[method].start(block, streams[method]) for method in methods}
    is_wanted = np.zeros(l_max + 1, bool)
    is_wanted[np.asarray(ls)] = True

    parts = []
    if is_wanted[0]:
        # With no label every assignment ties, and so does every decision (Theorem 1).
        blind = np.broadcast_to(block.regret.sum(axis=(0, 1)) / K, (1, trials))
        parts.append(paired_moments(dict.fromkeys(methods, blind)))
    seen = 0
    for classes, x in labelled_batches(models.true, l_max, rng, trials):
        wanted = is_wanted[seen + 1 : seen + 1 + len(classes)]
        seen += len(classes)
        log_joint = models.matching.log_joint(x)
        excess = {}
        for method, tracker in trackers.items():
            evidence = log_joint
            if METHODS[method].votes:
                evidence = models.matching.region(x, log_joint, region_rng)
            excess[method] = tracker.follow(classes, evidence, wanted)
        if wanted.any():
            parts.append(paired_moments(excess))
    return Moments.side_by_side(parts)


def given_model_curves(
    specs: tuple[Spec, Spec, Spec],
    methods: Sequence[str],
    ls: Sequence[int],
    solver: Solver,
    rng: np.random.Generator,
    trials: int,
) -> Moments:
    """With infinite unlabelled data. specs describes the three Models."""
    return error_curves(Models(*map(build, specs)), methods, ls, solver, rng, trials)


def fitted_model_curves(
    spec: Spec,
    u: int,
    methods: Sequence[str],
    ls: Sequence[int],
    solver: Solver,
    rng: np.random.Generator,
    trials: int,
) -> Moments:
    """With u unlabelled points. A last row holds the share of fits that did not converge."""
    true = build(spec)
    assert isinstance(true, GaussianLine)
    # A spawned stream leaves the labelled sets as they are with infinite u.
    learnt, unconverged = learn_models(true, u, rng.spawn(1)[0], trials)
    curves = error_curves(Models(true, learnt, learnt), methods, ls, solver, rng, trials)
    share = np.full((1, len(ls)), unconverged.mean())
    return Moments(trials, np.vstack([curves.mean, share]), np.vstack([curves.squares, 0 * share]))
