"""A case of the paper's main experiment: error against the number of labels."""

from importlib.util import find_spec
from math import inf
from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from sslmc_cli.config.components import COMPONENTS, PRIORS
from sslmc_cli.config.fields import choice, choices, real, whole_or_infinite
from sslmc_cli.engines import importance
from sslmc_cli.engines.curves import (
    METHODS,
    Solver,
    block_size,
    fitted_model_curves,
    given_model_curves,
)
from sslmc_cli.engines.moments import Moments
from sslmc_cli.errors import SettingError, install_hint
from sslmc_cli.experiments.costs import trial_seconds
from sslmc_cli.experiments.settings import (
    LARGE,
    MAX_COUNT,
    WithLabels,
    WithModel,
    WithTrials,
    agreement_notes,
    class_count,
    places,
    weights,
)
from sslmc_cli.mixtures.base import bayes_error
from sslmc_cli.mixtures.priors import rounding_notes
from sslmc_cli.mixtures.spec import Component, Spec, build
from sslmc_cli.rules import subsets
from sslmc_cli.runner.blocks import Simulation
from sslmc_cli.theory import exponents

AVERAGED_BY_DEFAULT = 8
MAX_FITTED_CLASSES = 20
MAX_FITTED_SEPARATION = 1000


class CurveCase(WithTrials, WithLabels, WithModel):
    methods: Annotated[tuple[str, ...], *choices(*METHODS)] = ("voting", "pcssl")
    """The rules to compare."""
    bias: Annotated[float, *real(-LARGE, LARGE)] = 0.0
    """The learnt components lie this far to the left of the true ones."""
    bias_in: Annotated[str, *choice("both", "classification")] = "both"
    """Whether a wrong model serves in Stages 2 and 3, or in Stage 3 only."""
    learnt: Annotated[tuple[Component, ...] | None, *COMPONENTS] = None
    """The components of a wrong learnt model."""
    learnt_priors: Annotated[tuple[float, ...] | None, *PRIORS] = None
    """The weights of a wrong learnt model."""
    u: Annotated[float, *whole_or_infinite(1, MAX_COUNT)] = inf
    """The number of unlabelled points to which Stage 1 fits the mixture."""
    ties: Annotated[str | None, *choice("average", "random")] = None
    """Average over tied assignments (the default up to K = 8), or take one at random."""
    estimator: Annotated[str, *choice("plain", "importance")] = "plain"
    """Importance sampling sees an excess risk far below 1/nRep."""

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        class_count(self.K, learnt=self.learnt, learnt_priors=self.learnt_priors)
        self.ties = self.ties or ("average" if self.K <= AVERAGED_BY_DEFAULT else "random")
        if self.K > subsets.MAX_CLASSES and self.ties == "average":
            raise SettingError("ties", f"average needs K ≤ {subsets.MAX_CLASSES}; use random")
        if self.K > subsets.MAX_CLASSES and "predictive" in self.methods:
            raise SettingError("methods", f"predictive needs K ≤ {subsets.MAX_CLASSES}")
        if self.estimator == "importance":
            self._refuse_with("estimator: importance", "u", "ties: random")
            if self.K > exponents.MAX_CLASSES:
                raise SettingError("estimator", f"importance needs K ≤ {exponents.MAX_CLASSES}")
        if self.u < inf:
            self._refuse_with("a finite u", "bias_in: classification")
            if self.u <= self.K or self.K > MAX_FITTED_CLASSES:
                raise SettingError(
                    "u", f"needs more points than classes, and K ≤ {MAX_FITTED_CLASSES}"
                )
            if (self.spec.separation or 0) > MAX_FITTED_SEPARATION:
                raise SettingError("u", f"needs delta / sigma ≤ {MAX_FITTED_SEPARATION}")
        self._check_wrong_model()
        return self

    def _refuse_with(self, option: str, *also: str) -> None:
        """The option serves the paper's Gaussians, their correct model and its two rules."""
        is_set = {
            "components": self.components,
            "bias": self.bias,
            "learnt": self.learnt,
            "learnt_priors": self.learnt_priors,
            "methods: predictive": "predictive" in self.methods,
        }
        others = {
            "u": self.u < inf,
            "ties: random": self.ties == "random" and self.K <= AVERAGED_BY_DEFAULT,
            "bias_in: classification": self.bias_in != "both",
        }
        for setting, value in (is_set | {name: others[name] for name in also}).items():
            if value:
                key = setting.partition(":")[0]
                raise SettingError(key, f"{option} does not support {setting}")

    def _check_wrong_model(self) -> None:
        if abs(self.bias) / (self.sigma or 1) > LARGE:
            raise SettingError("bias", f"bias / sigma is past the limit of {LARGE}")
        if self.learnt and self.bias:
            raise SettingError("bias", "does not go with learnt; shift its components instead")
        if self.components or self.learnt:
            from sslmc_cli.mixtures.families import sample_space

            space = sample_space(self.components[0]) if self.components else "continuous"
            if self.bias and space != "continuous":
                raise SettingError("bias", f"cannot shift {space} components; give learnt instead")
            if self.learnt and (other := sample_space(self.learnt[0])) != space:
                raise SettingError("learnt", f"is {other}, but the true components are {space}")

    @property
    def specs(self) -> tuple[Spec, Spec, Spec]:
        """The true model, Stage 2's and Stage 3's."""
        true = self.spec.as_components(self.sigma or 1) if self.learnt else self.spec
        priors = weights(self.learnt_priors, self.K) if self.learnt_priors else true.priors
        shift = self.bias / (self.sigma or 1)
        learnt = Spec(priors, true.separation, self.learnt or true.components, shift)
        return true, learnt if self.bias_in == "both" else true, learnt

    @property
    def solver(self) -> Solver:
        return (
            "average" if self.ties == "average" else "compiled" if find_spec("numba") else "scipy"
        )

    @property
    def computed_methods(self) -> tuple[str, ...]:
        """PC_SSL is always among them, for the gap."""
        return tuple(method for method in METHODS if method in ("pcssl", *self.methods))

    @property
    def row_count(self) -> int:
        return len(self.ls) * len(self.methods)

    @property
    def _floor(self) -> float:
        return 3 if self.estimator == "plain" else 0

    @property
    def _integration_stderr(self) -> float:
        true, _, learnt = map(build, self.specs)
        return max(true.region_mass_stderr(true), true.region_mass_stderr(learnt))

    def simulation(self) -> Simulation:
        methods, specs, size = self.computed_methods, self.specs, block_size(self.K)
        call: tuple[Any, ...]
        if self.estimator == "importance":
            call, size = (importance.tail_curves, specs[0], methods, self.ls), importance.BLOCK_SIZE
        elif self.u < inf:
            call = (fitted_model_curves, specs[0], self.u, methods, self.ls, self.solver)
        else:
            call = (given_model_curves, specs, methods, self.ls, self.solver)
        rows = [methods.index(method) for method in self.methods]
        cost = trial_seconds(self)
        return self.simulated(
            *call, model=specs[0], block_size=size, trial_seconds=cost, rows=rows, floor=self._floor
        )

    def rows(self, moments: Moments | None) -> dict[str, Any]:
        assert moments
        true = build(self.specs[0])
        least = bayes_error(true.region_mass(true))
        own = np.array([self.computed_methods.index(method) for method in self.methods])
        gap = own + len(self.computed_methods)
        columns = self.model_columns() | {
            "bias": self.bias,
            "method": np.repeat(self.methods, len(self.ls)),
            "l": np.tile(self.ls, len(self.methods)),
            "nRep": moments.trials,
            "error": least + moments.mean[own].ravel(),
            "stderr": np.hypot(moments.stderr[own].ravel(), self._integration_stderr),
            "bayes_error": least,
            "excess": moments.mean[own].ravel(),
            "gap": moments.mean[gap].ravel(),
            "gap_stderr": moments.stderr[gap].ravel(),
        }
        return columns | ({"u": self.u, "unconverged": moments.mean[-1, 0]} if self.u < inf else {})

    def notes_before(self) -> list[str]:
        notes = super().notes_before() + rounding_notes("learnt_priors", self.learnt_priors)
        if self.solver == "scipy":
            notes.append(
                f"random ties are many times faster with sslmc[fast]: {install_hint('fast')}"
            )
        if self.target_stderr and self._integration_stderr > self.target_stderr:
            floor = self._integration_stderr
            notes.append(f"target_stderr cannot be met: integrating the regions leaves {floor:.2g}")
        return notes

    def notes_after(self, rows: dict[str, Any]) -> list[str]:
        notes, labelled = self.precision_notes(rows, self._floor), rows["l"] > 0
        if self.estimator == "importance":
            vague = (rows["stderr"] > 0.2 * rows["excess"]) | (rows["excess"] < 1e-150)
            if (doubtful := rows["l"][labelled & vague]).size:
                notes.append(
                    f"importance sampling is not to be trusted {places(doubtful)}: the relative "
                    "error is above 20%, or the excess below 1e-150"
                )
        else:
            notes += agreement_notes(rows)
        if rows.get("unconverged"):
            notes.append(
                f"EM did not converge in {rows['unconverged']:.2%} of the fits, which count"
            )
        return notes
