"""Stage 1 on the rows of a table: its clusters are given, or scikit-learn fits them.

A mixture becomes a table too, for each fit: a large sample of it, which measures mass[K, M].
"""

from dataclasses import dataclass, field
from functools import lru_cache, partial
from importlib.metadata import version
from math import inf, prod
from typing import Any

import numpy as np

from sslmc_cli.errors import SettingError
from sslmc_cli.models.arrays import Indices
from sslmc_cli.models.clusterers import Clusterer, Clusters
from sslmc_cli.models.data import Data
from sslmc_cli.models.general import relative_to_best
from sslmc_cli.models.learnt import Models
from sslmc_cli.models.recipe import Recipe, build
from sslmc_cli.models.table import RowClusters, TableTruth
from sslmc_cli.simulation.learners import Learner

SAMPLE_ROWS = 1 << 16
LEAST_SAMPLED_PRIOR = 0.001  # so that the sample holds every class
MOST_FITTED_VALUES = 10**8  # points times the larger of axes and clusters
KEPT_FITS = 64

_kept_fits: dict[tuple[str, str, float, int], Clusters] = {}


def _models(true: TableTruth, clusters: RowClusters, **reports: float) -> Models:
    floor = true.least_error + true.regret(clusters).min(axis=0).sum()
    by_trial = {key: np.array([value], float) for key, value in {"floor": floor, **reports}.items()}
    return Models(true, clusters, clusters, by_trial, is_in_order=False)


def _truth_of(data: Data) -> TableTruth:
    classes = np.asarray(data.classes)[data.labelled].astype(np.min_scalar_type(len(data.priors)))
    return TableTruth(np.asarray(data.x)[data.labelled], classes)


@lru_cache(maxsize=1)
def _given(data: Data) -> Models:
    true, count = _truth_of(data), GivenClusters().clusters(data)
    given = np.asarray(data.memberships)[data.labelled]
    if given.ndim == 1:
        return _models(true, RowClusters(true.x, count, hard=given))
    with np.errstate(divide="ignore"):
        scores = relative_to_best(np.log(given.T, order="C"))
    return _models(true, RowClusters(true.x, count, scores=scores))


@dataclass(frozen=True)
class GivenClusters(Learner):
    """The table's memberships."""

    setting = "memberships"

    def clusters(self, truth: Any) -> int:
        given = truth.memberships
        return given.shape[1] if given.ndim == 2 else int(given.max()) + 1

    def is_soft(self, truth: Any) -> bool:
        return truth.memberships.ndim == 2

    def learn(self, truth: Any, rng: np.random.Generator, trials: int) -> Models:
        return _given(truth)


@dataclass(frozen=True)
class FittedClusters(Learner):
    """One fit to u unlabelled points serves many trials."""

    clusterer: Clusterer
    u: float  # inf for all the rows of a table
    library: str = field(default_factory=partial(version, "scikit-learn"))  # for checkpoints

    setting = "learner"

    @property
    def is_users(self) -> bool:
        return self.clusterer.estimator is not None

    def clusters(self, truth: Any) -> int | None:
        return self.clusterer.count

    def is_soft(self, truth: Any) -> bool:
        return self.clusterer.is_soft

    def columns(self) -> dict[str, float]:
        return {"u": int(self.u)} if self.u < inf else {}

    def check(self, truth: Any) -> None:
        name, least = self.clusterer.name, max(self.clusterer.count or 0, 2)
        if isinstance(truth, Data):
            rows, axes = truth.x.shape
            if not axes:
                raise SettingError("learner", "the table has no features to fit")
            if not self.is_users and not np.isfinite(truth.x).all():
                raise SettingError("data", f"X holds NaN or inf, which {name} cannot fit")
            if rows < self.u < inf:
                raise SettingError("u", f"the table has only {rows:,} rows")
        else:
            rows, axes = inf, prod(build(truth).point_shape)
            if self.u == inf:
                raise SettingError("u", "a learner needs a finite u, or data")
            if min(truth.priors) < LEAST_SAMPLED_PRIOR:
                raise SettingError(
                    "priors", f"a learner needs each to be {LEAST_SAMPLED_PRIOR} or more"
                )
        points = min(self.u, rows)
        if points < least:
            key = "u" if self.u < inf else "clusters"
            raise SettingError(key, f"{points:,} points are too few for {least:,} clusters")
        if points * max(axes, least) > MOST_FITTED_VALUES:
            raise SettingError(
                "u",
                f"{points:,} points × {max(axes, least):,} axes or clusters are past the limit of "
                f"{MOST_FITTED_VALUES:.0e}; lower u",
            )
        if self.u < rows and not self.clusterer.scores_new_points:
            raise SettingError(
                "u", f"{name} has no predict, so it must be fitted to all of a table"
            )

    def learn(self, truth: Any, rng: np.random.Generator, trials: int) -> Models:
        seed = int(rng.integers(2**32))
        if isinstance(truth, Data):
            true, fit = _truth_of(truth), self._fit_to_rows(truth, seed, rng)
            rows = truth.labelled
        else:
            _, unlabelled = build(truth).draw(rng, (int(self.u), 1))
            fit = self.clusterer.fit(unlabelled.reshape(int(self.u), -1).astype(float), seed)
            true, rows = _sampled_truth(truth, rng), slice(None)
        return _models(true, self._of_rows(fit, true, rows), unconverged=not fit.converged)

    def _fit_to_rows(self, data: Data, seed: int, rng: np.random.Generator) -> Clusters:
        """The cases of a sweep often ask for the same fit. A user's estimator may have changed."""
        key = data.digest, repr(self.clusterer), self.u, seed
        if fit := _kept_fits.get(key):
            return fit
        x = np.asarray(data.x)
        if self.u < len(x):
            x = x[rng.choice(len(x), int(self.u), replace=False)]
        fit = self.clusterer.fit(x, seed)
        if not self.is_users:
            if len(_kept_fits) >= KEPT_FITS:
                _kept_fits.clear()
            _kept_fits[key] = fit
        return fit

    def _of_rows(self, fit: Clusters, true: TableTruth, rows: Indices | slice) -> RowClusters:
        if fit.labels is not None:
            return RowClusters(true.x, fit.count, hard=fit.labels[rows])
        x = true.x.reshape(len(true.x), -1)
        if self.clusterer.is_soft:
            return RowClusters(true.x, fit.count, scores=fit.log_joint(x))
        return RowClusters(true.x, fit.count, hard=fit.region(x))


def _sampled_truth(recipe: Recipe, rng: np.random.Generator) -> TableTruth:
    classes, points = build(recipe).draw(rng, (1, SAMPLE_ROWS))
    chances = build(recipe).class_chances(points.astype(float))[:, 0]
    return TableTruth(points[0].astype(float), classes[0], chances)
