"""From a family's name and parameters to a distribution. Names are looked up, never evaluated."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from sslmc_cli.errors import InputError, about, suggest
from sslmc_cli.models.arrays import Array
from sslmc_cli.models.base import Component
from sslmc_cli.models.continuous import ContinuousMixture
from sslmc_cli.models.discrete import DiscreteMixture, FiniteTable
from sslmc_cli.models.general import GeneralMixture
from sslmc_cli.models.multivariate import MultivariateMixture
from sslmc_cli.models.priors import normalised
from sslmc_cli.models.scipy_fixes import FixedDistribution, needs_fixing

MAX_DIMENSION = 256

UNSERVED = {
    "vonmises": "its density repeats along the line; use vonmises_line",
    "levy_stable": "SciPy's quantiles for it are too slow",
    "studentized_range": "SciPy's quantiles for it are too slow",
}
# SciPy works through their points one at a time, so that even a small run can take a minute.
SLOW = ("gausshyper", "genhyperbolic", "geninvgauss", "irwinhall", "ksone", "kstwo", "norminvgauss")
UNIVARIATE = {
    name: family
    for name, family in vars(stats).items()
    if isinstance(family, stats.rv_continuous | stats.rv_discrete)
}
# The families with lists for parameters: the required ones, then the optional ones.
OTHERS = {"table": (["p"], ["values"]), "multivariate_normal": (["mean"], ["cov"])}


def family_named(name: str) -> str:
    family = name.strip().lower()
    if family in UNSERVED:
        raise InputError(f"{family} is not served: {UNSERVED[family]}")
    if family not in UNIVARIATE and family not in OTHERS:
        usual = {"gaussian": "norm", "gauss": "norm", "categorical": "table"}.get(family, family)
        raise InputError(f"unknown family {name!r}; {suggest(usual, [*UNIVARIATE, *OTHERS])}")
    return family


def slow_families(components: Sequence[Component]) -> list[str]:
    return sorted({component.family for component in components}.intersection(SLOW))


def parameters_of(family: str) -> tuple[list[str], list[str]]:
    """The required names and the optional ones, in SciPy's order."""
    if family in OTHERS:
        return OTHERS[family]
    shapes = (UNIVARIATE[family].shapes or "").replace(",", " ").split()
    if isinstance(UNIVARIATE[family], stats.rv_discrete):
        return shapes, ["loc"]
    return shapes, ["loc", "scale"]


def _table(p: Any, values: Any = None) -> FiniteTable:
    with about("p"):
        p = normalised(p, allow_zero=True)
    values = np.arange(len(p), dtype=float) if values is None else np.array(values)
    if values.shape != p.shape or len(set(values)) < len(p):
        raise InputError(f"values must list {len(p)} different numbers, one for each p")
    return FiniteTable(values, p)


def _multivariate_normal(mean: Any, cov: Any = 1.0) -> Any:
    mean, cov = np.atleast_1d(mean), np.array(cov)
    size = len(mean)
    if mean.ndim > 1 or not 1 <= size <= MAX_DIMENSION:
        raise InputError(f"mean must list from 1 to {MAX_DIMENSION} numbers")
    if cov.shape not in ((), (size,), (size, size)):
        raise InputError(f"cov must be {size} by {size}, to go with the mean")
    cov = cov if cov.ndim == 2 else cov * np.eye(size)
    if np.abs(cov - cov.T).max() > 1e-9 * np.abs(cov).max():
        raise InputError("cov is not symmetric")
    try:
        return stats.multivariate_normal(
            mean, stats.Covariance.from_cholesky(np.linalg.cholesky(cov))
        )
    except np.linalg.LinAlgError:
        raise InputError("cov is not positive definite") from None


def _univariate(family: str, parameters: dict[str, Any]) -> Any:
    for name, value in parameters.items():
        if isinstance(value, tuple):
            raise InputError(f"{name} of {family} must be one number")
    distribution = UNIVARIATE[family](**parameters)
    if isinstance(distribution.dist, stats.rv_discrete):
        whole = {name: int(value) for name, value in parameters.items() if value % 1 == 0}
        if "loc" in parameters and "loc" not in whole:
            raise InputError(f"loc of {family} must be a whole number")
        distribution = UNIVARIATE[family](**parameters | whole)
    with np.errstate(all="ignore"):
        if np.isnan(distribution.support()).any():
            given = ", ".join(f"{name} = {value:g}" for name, value in parameters.items())
            raise InputError(f"{family} is not defined for {given}")
    if isinstance(distribution.dist, stats.rv_continuous) and needs_fixing(distribution.dist):
        return FixedDistribution(UNIVARIATE[family], **parameters)
    return distribution


@lru_cache(maxsize=1024)
def frozen(component: Component, shift: float = 0.0) -> Any:
    parameters = dict(component.parameters)
    for name, value in parameters.items():
        is_end = component.family.startswith("trunc") and name not in ("loc", "scale")
        if not is_end and not np.isfinite(value).all():
            raise InputError(f"{name} must be finite")
    if component.family == "table":
        return _table(**parameters)
    if component.family == "multivariate_normal":
        return _multivariate_normal(**parameters)
    if shift:
        parameters["loc"] = parameters.get("loc", 0.0) - shift
    return _univariate(component.family, parameters)


def sample_space(component: Component) -> str:
    if component.family == "multivariate_normal":
        return f"{frozen(component).dim}-dimensional"
    continuous = isinstance(UNIVARIATE.get(component.family), stats.rv_continuous)
    return "continuous" if continuous else "discrete"


def mixture_of(components: Sequence[Component], priors: Array, shift: float = 0) -> GeneralMixture:
    distributions = [frozen(component, shift) for component in components]
    space = sample_space(components[0])
    if space == "continuous":
        return ContinuousMixture(distributions, priors)
    return (DiscreteMixture if space == "discrete" else MultivariateMixture)(distributions, priors)


def _signatures(mixture: GeneralMixture) -> Array:
    """[component, value]: equal rows for equal distributions, whatever their names."""
    with np.errstate(all="ignore"):
        if isinstance(mixture, DiscreteMixture):
            return np.exp(mixture.log_density(mixture.values))
        if isinstance(mixture, ContinuousMixture):
            return np.array([d.ppf(np.linspace(0.02, 0.98, 9)) for d in mixture.distributions])
    return np.array([[*d.mean, *d.cov.ravel()] for d in mixture.distributions])


def _check_resolution(distributions: Sequence[Any]) -> None:
    """Two spikes at one end of their supports can be too sharp for floats to tell apart."""
    spikes: dict[float, int] = {}
    for number, distribution in enumerate(distributions, 1):
        for end, inward in zip(distribution.support(), (np.inf, -np.inf), strict=True):
            mass = np.diff(distribution.cdf([end, np.nextafter(end, inward)]))[0]
            if np.isfinite(end) and abs(mass) > 1e-7 and spikes.setdefault(end, number) != number:
                raise InputError(
                    f"components {spikes[end]} and {number} both hold mass closer to {end:g} than "
                    "floating point can resolve; shift or mirror them so that this end is at 0"
                )


@lru_cache(maxsize=64)
def check_components(components: tuple[Component, ...]) -> None:
    """They must share a sample space, and differ: the paper assumes an identifiable mixture."""
    first = sample_space(components[0])
    for number, component in enumerate(components, 1):
        if (space := sample_space(component)) != first:
            raise InputError(f"component 1 is {first}, but component {number} is {space}")
    if first == "continuous":
        with np.errstate(all="ignore"):
            _check_resolution([frozen(component) for component in components])
    signatures = _signatures(mixture_of(components, np.ones(len(components))))
    for (i, one), (j, other) in combinations(enumerate(signatures, 1), 2):
        if np.abs(one - other).max() <= 1e-13 * np.abs(one).max():
            raise InputError(f"components {i} and {j} coincide, so no data can tell them apart")


def describe(distribution: Any) -> dict[str, Any]:
    """A frozen SciPy distribution, as a config would give it."""
    if isinstance(distribution, type(stats.multivariate_normal())):
        return {"family": "multivariate_normal", "mean": distribution.mean, "cov": distribution.cov}
    family = getattr(distribution, "dist", distribution)
    if hasattr(family, "pk") and family is distribution:
        return {"family": "table", "p": family.pk, "values": family.xk}
    name = getattr(family, "name", "")
    if type(family) is not type(UNIVARIATE.get(name)) or not hasattr(distribution, "kwds"):
        raise InputError("write {family: gamma, a: 2}, or give a frozen scipy.stats distribution")
    required, optional = parameters_of(name)
    by_place = dict(zip(required + optional, distribution.args, strict=False))
    return {"family": name, **by_place, **distribution.kwds}
