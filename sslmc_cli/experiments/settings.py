"""Groups of settings that several experiments share."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from sslmc_cli.config.components import COMPONENTS, PRIORS
from sslmc_cli.config.fields import in_range, kind, list_of, real, whole
from sslmc_cli.config.roles import Replaces, Role
from sslmc_cli.config.sources import PlacedError
from sslmc_cli.config.typed_numbers import count_beside_K, number
from sslmc_cli.errors import SettingError
from sslmc_cli.experiments.base import Case, Note
from sslmc_cli.models.base import Component
from sslmc_cli.models.priors import normalised, rounding_notes
from sslmc_cli.models.spec import MixtureSpec
from sslmc_cli.result_table import Rows
from sslmc_cli.runner.blocks import Job
from sslmc_cli.simulation.moments import RULE_OF_THREE, Estimates, Name, TrialBounds, uncertainty
from sslmc_cli.simulation.monte_carlo import Plain
from sslmc_cli.simulation.scenario import MAX_L

MAX_K = 5000
MAX_COUNT = 10**12
MORE_TRIALS = "; raise nRep"
SMALL, LARGE = 1e-100, 1e100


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
    priors: Annotated[tuple[float, ...] | None, *PRIORS] = None
    """The class weights; equal if not given."""
    components: Annotated[
        tuple[Component, ...] | None, *COMPONENTS, Replaces("K", "delta", "sigma")
    ] = None
    """Instead of K and delta: distributions, with the names of scipy.stats."""

    @model_validator(mode="after")
    def _complete_model(self) -> Self:
        self.complete_mixture()
        return self

    def complete_mixture(self) -> None:
        """Fill in K and sigma, and require either delta or components."""
        self.K = class_count(self.K or None, components=self.components, priors=self.priors)
        if self.K > MAX_K:
            raise SettingError("priors", f"more than the limit of {MAX_K:,} classes")
        if self.components:
            for key in ("delta", "sigma"):
                if getattr(self, key) is not None:
                    raise SettingError(key, "does not go with components; give one or the other")
        elif self.delta is None:
            raise SettingError("delta", "this key is required, unless components is given")
        else:
            self.sigma = self.sigma or 1.0
            if not SMALL <= self.delta / self.sigma <= LARGE:
                raise SettingError("delta", f"delta / sigma must lie between {SMALL} and {LARGE}")

    @property
    def spec(self) -> MixtureSpec:
        separation = self.delta / self.sigma if self.delta and self.sigma else None
        return MixtureSpec(
            weights(self.priors, self.K), separation, self.components, unit=self.sigma or 1.0
        )

    def model_columns(self) -> Rows:
        return {"K": self.K, "delta": self.delta, "sigma": self.sigma}

    def notes_before(self) -> list[str]:
        notes = rounding_notes("priors", self.priors) if self.priors else []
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
    seed: Annotated[int, *whole(0, 2**128), Role.SPLITS] = 0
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
        for key in (key for key in ("excess", "error") if f"{key}_low" in rows):
            worst = max(
                worst, uncertainty((rows[f"{key}_low"], rows[f"{key}_high"]), rows["stderr"])
            )
        if self.target_stderr and (worst := max(worst, least / trials)) > self.target_stderr:
            text = f"target_stderr is not met after {trials:,} trials: it stands at {worst:.2g}"
            return [Note("target", text + MORE_TRIALS)]
        if trials == 1:
            return [Note("one trial", "one trial has no standard error, so stderr is empty")]
        return []
