"""A mixture described by plain values, which can be hashed, compared and sent to a worker."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from sslmc_cli.models.base import Component, Mixture
from sslmc_cli.models.gaussian_line import GaussianLine


@dataclass(frozen=True)
class MixtureSpec:
    priors: tuple[float, ...]
    separation: float | None = None  # δ/σ of the paper's Gaussians, or else
    components: tuple[Component, ...] | None = None
    shift: float = 0.0  # to the left; in units of σ for the paper's Gaussians
    unit: float = field(default=1.0, compare=False)  # that σ, in the config's units

    fault_in_features = None

    @property
    def setting(self) -> str:
        return "delta" if self.components is None else "components"

    @property
    def stream_key(self) -> str:
        """The text that chooses the random streams. Stored manifests rely on every character."""
        components = self.components and f"({', '.join(c.stream_key for c in self.components)})"
        return (
            f"Spec(priors={self.priors!r}, separation={self.separation!r}, "
            f"components={components}, shift={self.shift!r})"
        )

    def as_components(self) -> "MixtureSpec":
        """The paper's Gaussians, in the form that goes with any learnt model."""
        if self.separation is None:
            return self
        sigma = self.unit
        means = [i * self.separation * sigma for i in range(len(self.priors))]
        normals = tuple(Component("norm", (("loc", mean), ("scale", sigma))) for mean in means)
        return MixtureSpec(self.priors, components=normals)


@lru_cache(maxsize=8)
def build(spec: MixtureSpec) -> Mixture:
    priors = np.array(spec.priors)
    if spec.components is not None:
        from sslmc_cli.models.families import mixture_of

        return mixture_of(spec.components, priors, spec.shift)
    assert spec.separation is not None
    line = GaussianLine(spec.separation * np.arange(len(priors)), priors)
    return line.shifted_left(spec.shift) if spec.shift else line
