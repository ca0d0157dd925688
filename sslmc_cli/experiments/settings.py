"""Groups of settings that several experiments share."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import prod
from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from sslmc_cli.arrays import Array
from sslmc_cli.config.components import COMPONENTS, MAX_COMPONENTS, PRIORS_OR_RANDOM
from sslmc_cli.config.fields import choice, in_range, kind, list_of, real, whole
from sslmc_cli.config.resolve import MAX_CASES
from sslmc_cli.config.roles import Replaces, Role
from sslmc_cli.config.sources import PlacedError
from sslmc_cli.config.typed_numbers import count, count_beside_K, number
from sslmc_cli.errors import InputError, SettingError
from sslmc_cli.experiments.base import Case, Note
from sslmc_cli.models import layouts
from sslmc_cli.models.base import MAX_DIMENSION, Component
from sslmc_cli.models.priors import normalised, rounding_notes
from sslmc_cli.models.spec import MixtureSpec
from sslmc_cli.result_table import Rows
from sslmc_cli.runner.blocks import Job
from sslmc_cli.simulation.moments import RULE_OF_THREE, Estimates, Name, TrialBounds, uncertainty
from sslmc_cli.simulation.monte_carlo import Plain
from sslmc_cli.simulation.scenario import MAX_L

MAX_K = 5000
MAX_COUNT = 10**12
NOTHING_TO_DRAW = "nothing in this model is drawn at random; add layout: random or priors: random"
MORE_TRIALS = "; raise nRep"
SMALL, LARGE = 1e-100, 1e100
SEED = *whole(0, 2**128), Role.SPLITS


def _distance(value: Any) -> float:
    """Read the distance between two means, which must be above 0."""
    if number(value) == 0:
        raise PlacedError("at 0 the components coincide, so no data can tell them apart", value)
    return in_range(value, number(value), SMALL, LARGE)


def _label_counts(values: list[Any]) -> tuple[int, ...]:
    return tuple(sorted({in_range(value, count_beside_K(value), 0, MAX_L) for value in values}))


LABEL_COUNTS = *list_of(_label_counts, {"type": ["integer", "string"]}), Role.LABEL_COUNTS
DISTANCE = kind(_distance, {"type": ["number", "string"], "exclusiveMinimum": 0})


def class_count(K: int | None, **lists: Sequence[Any] | None) -> int:
    """Return K, as given or from the length of a list. All the lists must have that length."""
    for key, values in lists.items():
        if values is not None:
            K = K or len(values)
            if len(values) != K:
                raise SettingError(key, f"lists {len(values)}, but there are {K} classes")
    if K is None:
        raise SettingError("K", "this key is required: the number of classes")
    return K


def weights(priors: Sequence[float] | None, K: int) -> tuple[float, ...]:
    """Return K class weights that sum to 1; equal ones if no priors are given."""
    equal = priors is None or len(set(priors)) == 1
    return (1 / K,) * K if equal else tuple(normalised(np.array(priors)).tolist())


def slowness_notes(components: Sequence[Component] | None) -> list[str]:
    """Return a note for each family of components that SciPy is slow to compute."""
    if not components:
        return []
    from sslmc_cli.models.families import slow_families  # scipy.stats is slow to import

    return [
        f"SciPy computes {family} point by point, so even a small run can take a minute"
        for family in slow_families(components)
    ]


class WithModel(Case):
    K: Annotated[int, *whole(2, MAX_K)] = 0
    """The number of classes."""
    delta: Annotated[float | None, *DISTANCE] = None
    """The distance between the means of neighbouring Gaussians."""
    sigma: Annotated[float | None, *real(SMALL, LARGE)] = None
    """The Gaussians' standard deviation; 1 if not given."""
    layout: Annotated[str, *choice(*layouts.LAYOUTS)] = "line"
    """Where the means lie: on a line, all δ apart, or at random and about δ apart."""
    dimensions: Annotated[int | None, *whole(1, MAX_DIMENSION)] = None
    """The number of features; 1 for a line, K − 1 for a simplex and 2 at random if not given."""
    priors: Annotated[tuple[float, ...] | str | None, *PRIORS_OR_RANDOM] = None
    """The class weights, or random; equal if not given."""
    components: Annotated[
        tuple[Component, ...] | None,
        *COMPONENTS,
        Replaces("K", "delta", "sigma", "layout", "dimensions"),
    ] = None
    """Instead of K and delta: distributions, with the names of scipy.stats."""
    mixtures: Annotated[int, *whole(1, MAX_CASES), Replaces("mixture")] = 1
    """How many models are drawn, with layout: random or priors: random."""
    mixture: Annotated[int | None, *whole(1, MAX_CASES)] = None
    """Run only the drawn model with this number, from 1."""

    @classmethod
    def implied_sweeps(cls, sweeps: Mapping[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
        """Sweep `mixture` from 1 to `mixtures`, unless it is given."""
        if "mixtures" not in sweeps or "mixture" in sweeps:
            return {}
        typed, *others = sweeps["mixtures"]
        if others or re.fullmatch(r"\d+,\d\d?", str(typed)):
            raise SettingError("mixtures", "give one number: how many models are drawn")
        try:
            mixtures = in_range(typed, count(typed), 1, MAX_CASES)
        except InputError as error:
            raise SettingError("mixtures", str(error)) from None
        if (cases := mixtures * prod(map(len, sweeps.values()))) > MAX_CASES:
            problem = f"with the lists it gives {cases:,} cases, past the limit of {MAX_CASES:,}"
            raise SettingError("mixtures", problem)
        return {"mixture": range(1, mixtures + 1)} if mixtures > 1 else {}

    @classmethod
    def check_together(cls, cases: Sequence[Self]) -> None:
        """Refuse `mixtures` if no case draws a model. Otherwise a fixed model runs once."""
        if any(case.mixtures > 1 for case in cases) and not any(case.mixture for case in cases):
            raise SettingError("mixtures", NOTHING_TO_DRAW)

    @model_validator(mode="after")
    def _complete_model(self) -> Self:
        self.complete_mixture()
        return self

    def complete_mixture(self) -> None:
        """Fill in K and sigma, and require either delta or components."""
        self.K = class_count(self.K or None, components=self.components, priors=self._typed_priors)
        if self.K > MAX_K:
            raise SettingError("priors", f"more than the limit of {MAX_K:,} classes")
        if self.components:
            problem = "does not go with components; give one or the other"
            self.refuse(problem, "delta", "sigma", "layout", "dimensions")
        elif self.delta is None:
            raise SettingError("delta", "this key is required, unless components is given")
        else:
            self.sigma = self.sigma or 1.0
            if not SMALL <= self.delta / self.sigma <= LARGE:
                raise SettingError("delta", f"delta / sigma must lie between {SMALL} and {LARGE}")
            self._check_layout()
        self._number_mixture()

    def refuse(self, problem: str, *keys: str) -> None:
        """Raise this problem for the first of the keys that is not at its default."""
        for key in keys:
            if vars(self)[key] != type(self).model_fields[key].default:
                raise SettingError(key, problem)

    def _check_layout(self) -> None:
        """Refuse a layout of too many classes, and a simplex in too few dimensions."""
        if self.K > MAX_COMPONENTS and not self._is_papers_line:
            key = "dimensions" if self.layout == "line" else "layout"
            raise SettingError(key, f"it supports K ≤ {MAX_COMPONENTS}, and K is {self.K:,}")
        if self.layout == "simplex" and self._dimensions < self.K - 1:
            problem = f"a simplex of {self.K} classes needs {self.K - 1} or more"
            raise SettingError("dimensions", f"{problem}, not {self.dimensions}")

    def _number_mixture(self) -> None:
        """Give a drawn model its number, and take the number from a fixed model."""
        if "random" in (self.layout, self.priors):
            self.mixture = self.mixture or 1
            if 1 < self.mixtures < self.mixture:
                raise SettingError("mixture", f"is {self.mixture}, but mixtures is {self.mixtures}")
        elif self.mixture and self.mixtures == 1:
            raise SettingError("mixture", NOTHING_TO_DRAW)
        else:
            self.mixture = None

    @property
    def _typed_priors(self) -> tuple[float, ...] | None:
        return None if isinstance(self.priors, str) else self.priors

    @property
    def _dimensions(self) -> int:
        return self.dimensions or layouts.default_dimensions(self.layout, self.K)

    @property
    def _is_papers_line(self) -> bool:
        return self.layout != "random" and self._dimensions == 1  # so is a simplex of two classes

    @property
    def _means(self) -> Array:
        """The Gaussians' means in the config's units, as [class, axis]."""
        assert self.delta
        seed, number = vars(self)["seed"], self.mixture or 1
        return self.delta * layouts.unit_means(self.layout, self.K, self._dimensions, seed, number)

    @property
    def class_priors(self) -> tuple[float, ...] | None:
        """The priors as they were typed or drawn, or None if they are equal by default."""
        if self.priors == "random":
            return layouts.random_priors(self.K, vars(self)["seed"], self.mixture or 1)
        return self._typed_priors

    @property
    def spec(self) -> MixtureSpec:
        priors, sigma = weights(self.class_priors, self.K), self.sigma or 1.0
        if self._is_papers_line:
            separation = self.delta / sigma if self.delta else None
            return MixtureSpec(priors, separation, self.components, unit=sigma)
        components = layouts.gaussians_at(self._means, sigma)
        return MixtureSpec(priors, components=components, layout=self.layout)

    def drawn_model(self) -> dict[str, Any]:
        """Return what was drawn at random: the priors, the means as [class, axis], or both."""
        drawn = {"priors": self.class_priors} if self.priors == "random" else {}
        return drawn | ({"means": self._means.tolist()} if self.layout == "random" else {})

    def model_columns(self) -> Rows:
        """Return the columns of the model. A drawn one gets its number, and what makes it hard."""
        columns: Rows = {"K": self.K, "delta": self.delta, "sigma": self.sigma}
        if self.layout != "line" or self.dimensions:
            columns |= {"layout": self.layout, "dimensions": self._dimensions}
        if self.mixture:
            columns["mixture"] = self.mixture
        if self.layout == "random":
            columns["least_distance"] = layouts.least_distance(self._means)
        if self.priors == "random":
            columns["least_prior"] = min(self.spec.priors)
        return columns

    def notes_before(self) -> list[str]:
        notes = rounding_notes("priors", self._typed_priors)
        return notes + slowness_notes(self.components)


class WithLabels(Case):
    l_max: Annotated[int | None, *whole(0, MAX_L, count_beside_K), Role.EXTENT, Replaces("l")] = (
        None
    )
    """Report every number of labels from 0 to this."""
    l: Annotated[tuple[int, ...] | None, *LABEL_COUNTS, Replaces("l_max")] = None
    """Instead of l_max: report these numbers of labels only."""

    @model_validator(mode="after")
    def _one_way_to_count(self) -> Self:
        if self.l_max is None and self.l is None:
            raise SettingError("l_max", "this key, or l, is required: the number of labels")
        if self.l_max is not None and self.l is not None:
            raise SettingError("l", "does not go with l_max; give one or the other")
        return self

    @property
    def ls(self) -> Sequence[int]:
        return self.l or range((self.l_max or 0) + 1)

    @property
    def row_count(self) -> int:
        return len(self.ls)


def worst_stderr(
    estimates: Estimates, names: Sequence[Name], limits: Mapping[Name, TrialBounds] | None = None
) -> float:
    """Return the largest standard error. With limits, the intervals' widths count too."""
    stderrs = [np.nan_to_num(estimates[name].stderr, nan=np.inf).max() for name in names]
    return float(max(*stderrs, Plain().precision(limits or {}, estimates)))


class WithTrials(Case):
    nRep: Annotated[int, *whole(1, MAX_COUNT), Role.PRECISION] = 10_000
    """The number of trials; with target_stderr, the most."""
    seed: Annotated[int, *SEED] = 0
    """The root of all random streams."""
    target_stderr: Annotated[float | None, *real(SMALL, 1), Role.PRECISION] = None
    """Stop once every point has a standard error of at most this."""

    def job_of(
        self,
        engine: partial[Estimates],
        *,
        stream_key: str,
        block_size: int,
        precision: Callable[[Estimates], float],
        has_user_code: bool = False,
    ) -> Job:
        """Make the job that runs an engine with this case's trials, seed and target."""
        return Job(
            engine=engine,
            stream_key=stream_key,
            seed=self.seed,
            trials=self.nRep,
            block_size=block_size,
            precision=precision,
            target=self.target_stderr,
            has_user_code=has_user_code,
            libraries=self.libraries,
        )

    def precision_notes(self, rows: Rows, least: float = RULE_OF_THREE) -> list[Note]:
        """Return a note if target_stderr was missed, or if a single trial gave no standard error.

        No precision counts as better than least / trials, since rare failures may be unseen.
        """
        trials, worst = rows["nRep"], np.nan_to_num(rows["stderr"]).max()
        for key in (key for key in ("excess", "error", "exceeds") if f"{key}_low" in rows):
            worst = max(
                worst, uncertainty((rows[f"{key}_low"], rows[f"{key}_high"]), rows["stderr"])
            )
        if self.target_stderr and (worst := max(worst, least / trials)) > self.target_stderr:
            text = f"target_stderr is not met after {trials:,} trials: it stands at {worst:.2g}"
            return [Note("target", text + MORE_TRIALS)]
        if trials == 1:
            return [Note("one trial", "one trial has no standard error, so stderr is empty")]
        return []
