"""l_K, the labels needed to name K clusters: Figure 2, Table 2 and the plot of l_3."""

from functools import partial
from typing import Annotated, Self

import numpy as np
from pydantic import model_validator

from sslmc_cli.config.components import PRIORS
from sslmc_cli.config.fields import real, whole
from sslmc_cli.config.roles import Replaces, Role
from sslmc_cli.errors import SettingError
from sslmc_cli.experiments.base import Experiment, Note
from sslmc_cli.experiments.settings import (
    MAX_COUNT,
    MAX_K,
    WithTrials,
    class_count,
    weights,
    worst_stderr,
)
from sslmc_cli.figures.settings import FigureSettings
from sslmc_cli.models.priors import rounding_notes
from sslmc_cli.result_table import Rows
from sslmc_cli.runner.blocks import Job
from sslmc_cli.simulation.min_labels import LABELS_UNTIL_NAMED, labels_until_named
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.theory.min_labels import MAX_CLASSES, for_equal_priors, for_priors, min_labels

MAX_SAMPLED_WEIGHTS = 10**8


class MinLabelsCase(WithTrials):
    K: Annotated[int | None, *whole(2, MAX_CLASSES), Replaces("K_max")] = None
    """The number of classes."""
    K_max: Annotated[int | None, *whole(2, 10**6), Role.EXTENT, Replaces("K")] = None
    """Instead of K: every number of equally likely classes from 2 to this."""
    priors: Annotated[tuple[float, ...] | None, *PRIORS] = None
    """The class weights; equal if not given."""
    eta: Annotated[float | None, *real(1e-9, 1 - 1e-9)] = None
    """Instead of priors: the first class's weight. The others share the rest."""
    samples: Annotated[int | None, *whole(1, 10**7), Role.EXTENT] = None
    """Instead of priors: draw this many from a flat Dirichlet distribution."""
    bins: Annotated[int, *whole(0, 10**4)] = 40
    """Summarise the samples in this many bins of Var(η); 0 lists them all."""
    nRep: Annotated[int, *whole(0, MAX_COUNT)] = 0
    """Also estimate l_K from this many trials, as the paper does."""
    target_stderr: Annotated[float | None, *real(1e-100, 1e100)] = None
    """Stop once that estimate has a standard error of at most this."""

    @model_validator(mode="after")
    def _one_kind_of_priors(self) -> Self:
        """Refuse two ways to give the priors at once, and sizes past the limits."""
        given = [key for key in ("K_max", "priors", "eta", "samples") if getattr(self, key)]
        if self.K_max and self.K:
            given.append("K")
        if self.nRep and (self.K_max or self.samples):
            given.append("nRep")
        if len(given) > 1:
            raise SettingError(given[1], f"does not go with {given[0]}")
        if self.target_stderr and not self.nRep:
            raise SettingError("target_stderr", "needs nRep, the most trials to run")
        if not self.K_max:
            self.K = class_count(self.K, priors=self.priors)
            if self.K > MAX_K and (self.nRep or self.eta or self.samples):
                raise SettingError("K", f"with nRep, eta or samples, the limit is {MAX_K:,}")
            if self.K * (self.samples or 0) > MAX_SAMPLED_WEIGHTS:
                raise SettingError(
                    "samples", f"K × samples is past the limit of {MAX_SAMPLED_WEIGHTS:,}"
                )
        return self

    @property
    def row_count(self) -> int:
        if self.samples:
            return self.bins or self.samples
        return self.K_max or 1

    @property
    def class_weights(self) -> tuple[float, ...]:
        assert self.K
        if self.eta:
            return (self.eta, *[(1 - self.eta) / (self.K - 1)] * (self.K - 1))
        return weights(self.priors, self.K)

    def job(self) -> Job | None:
        if not self.nRep:
            return None
        priors = self.class_weights
        return self.job_of(
            partial(labels_until_named, priors),
            stream_key=f"({', '.join(map(repr, priors))})",
            block_size=10 ** (5 - len(str(len(priors)))),
            precision=partial(worst_stderr, names=[LABELS_UNTIL_NAMED]),
        )

    def _sampled_rows(self, K: int, samples: int) -> Rows:
        """Compute l_K for random priors: each one, or quantiles in bins of their variance."""
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(K,)))
        priors = rng.dirichlet(np.ones(K), samples)
        variance, l_K = priors.var(axis=1), for_priors(priors)
        if not self.bins:
            return {"K": K, "variance": variance, "l_K": l_K}
        bin_of = (variance / variance.max() * self.bins).astype(int).clip(max=self.bins - 1)
        order = np.argsort(bin_of, kind="stable")
        bins = np.split(order, np.flatnonzero(np.diff(bin_of[order])) + 1)
        low, median, high = np.transpose(
            [np.quantile(l_K[rows], [0.05, 0.5, 0.95]) for rows in bins]
        )
        return {
            "K": K,
            "variance": np.array([variance[rows].mean() for rows in bins]),
            "l_K": median,
            "l_K_low": low,
            "l_K_high": high,
            "count": np.array([len(rows) for rows in bins]),
        }

    def rows(self, estimates: Estimates | None) -> Rows:
        if self.K_max:
            K = np.arange(2, self.K_max + 1)
            return {"K": K, "variance": 0.0, "l_K": np.array([for_equal_priors(int(k)) for k in K])}
        assert self.K
        if self.samples:
            return self._sampled_rows(self.K, self.samples)
        priors = self.class_weights if self.priors or self.eta else None
        variance = float(np.var(priors)) if priors else 0.0
        exact = {"K": self.K, "variance": variance, "l_K": min_labels(priors or self.K)}
        if not estimates:
            return exact
        return exact | {
            "nRep": estimates.trials,
            "estimate": estimates[LABELS_UNTIL_NAMED].mean,
            "stderr": estimates[LABELS_UNTIL_NAMED].stderr,
        }

    def unused_settings(self) -> dict[str, str]:
        unused = {}
        if not self.samples:
            unused["bins"] = "without samples"
            if not self.nRep:
                unused["seed"] = "without samples or nRep, since l_K is exact"
        return unused

    def notes_before(self) -> list[str]:
        return rounding_notes("priors", self.priors)

    def notes_after(self, rows: Rows) -> list[Note]:
        return self.precision_notes(rows) if self.nRep else []


EXPERIMENT = Experiment(
    MinLabelsCase, FigureSettings, ("K", "variance", "l_K", "estimate", "stderr"), "l_K"
)
