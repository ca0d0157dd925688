"""A mixture described by plain values, which can be hashed, compared and sent to a worker."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from sslmc_cli.models.base import Component, Mixture
from sslmc_cli.models.gaussian_line import GaussianLine


@dataclass(frozen=True)
class MixtureSpec:
    """A mixture's priors, with either the separation of the paper's Gaussians or components."""

    priors: tuple[float, ...]
    separation: float | None = None  # δ/σ of the paper's Gaussians; None with components
    components: tuple[Component, ...] | None = None
    shift: float = 0.0  # to the left; in units of σ for the paper's Gaussians
    unit: float = field(default=1.0, compare=False)  # their σ, in the config's units
    layout: str | None = None  # the layout that gave the components, if one did

    fault_in_features = None  # unlike a table, a mixture always has features

    @property
    def setting(self) -> str:
        """The config key that defines this mixture, for messages."""
        if self.layout:
            return "dimensions" if self.layout == "line" else f"layout: {self.layout}"
        return "delta" if self.components is None else "components"

    @property
    def stream_key(self) -> str:
        """The text that chooses the random streams. Stored manifests rely on every character."""
        components = None
        if self.components:
            components = f"({', '.join(component.stream_key for component in self.components)})"
        return (
            f"Spec(priors={self.priors!r}, separation={self.separation!r}, "
            f"components={components}, shift={self.shift!r})"
        )

    def as_components(self) -> "MixtureSpec":
        """Rewrite the paper's Gaussians as `norm` components, which work with any learnt model."""
        if self.separation is None:
            return self
        sigma = self.unit
        means = [i * self.separation * sigma for i in range(len(self.priors))]
        normals = tuple(Component("norm", (("loc", mean), ("scale", sigma))) for mean in means)
        return MixtureSpec(self.priors, components=normals)


@lru_cache(maxsize=8)
def build(spec: MixtureSpec) -> Mixture:
    """Build the mixture that a spec describes."""
    priors = np.array(spec.priors)
    if spec.layout and spec.components and spec.components[0].family == "multivariate_normal":
        from sslmc_cli.models.spherical import LaidOutMixture

        parameters = [dict(component.parameters) for component in spec.components]
        means = np.array([component["mean"] for component in parameters])
        return LaidOutMixture(means, parameters[0]["cov"] ** 0.5, priors)
    if spec.components is not None:
        from sslmc_cli.models.families import mixture_of

        return mixture_of(spec.components, priors, spec.shift)
    assert spec.separation is not None
    line = GaussianLine(spec.separation * np.arange(len(priors)), priors)
    return line.shifted_left(spec.shift) if spec.shift else line
