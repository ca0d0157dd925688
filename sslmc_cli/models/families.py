"""Build distributions from families' names and parameters. A name is looked up, never run."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from sslmc_cli.arrays import Array
from sslmc_cli.errors import InputError, about, suggest
from sslmc_cli.models.base import MAX_DIMENSION, Component
from sslmc_cli.models.continuous import ContinuousMixture
from sslmc_cli.models.discrete import DiscreteMixture, FiniteTable
from sslmc_cli.models.general import GeneralMixture
from sslmc_cli.models.multivariate import MultivariateMixture
from sslmc_cli.models.priors import normalised
from sslmc_cli.models.scipy_fixes import FixedDistribution, needs_fixing

MAX_UNRESOLVED_MASS = 1e-7  # between the end of a support and the next float

UNSUPPORTED = {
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
LIST_FAMILIES = {"table": (["p"], ["values"]), "multivariate_normal": (["mean"], ["cov"])}
# The name that is suggested for each family that users often call something else.
SUGGESTED_FAMILIES = {"gaussian": "norm", "gauss": "norm", "categorical": "table"}


def family_named(name: str) -> str:
    """Return a family's name in lower case. Refuse one that is unknown or unsupported."""
    family = name.strip().lower()
    if family in UNSUPPORTED:
        raise InputError(f"{family} is not supported: {UNSUPPORTED[family]}")
    if family not in UNIVARIATE and family not in LIST_FAMILIES:
        likely_name = SUGGESTED_FAMILIES.get(family, family)
        advice = suggest(likely_name, [*UNIVARIATE, *LIST_FAMILIES])
        raise InputError(f"unknown family {name!r}; {advice}")
    return family


def slow_families(components: Sequence[Component]) -> list[str]:
    """List the families among these components that SciPy evaluates slowly."""
    return sorted({component.family for component in components}.intersection(SLOW))


def parameters_of(family: str) -> tuple[list[str], list[str]]:
    """Return the names of a family's required and optional parameters, in SciPy's order."""
    if family in LIST_FAMILIES:
        return LIST_FAMILIES[family]
    shapes = (UNIVARIATE[family].shapes or "").replace(",", " ").split()
    if isinstance(UNIVARIATE[family], stats.rv_discrete):
        return shapes, ["loc"]
    return shapes, ["loc", "scale"]


def _table(p: Any, values: Any = None) -> FiniteTable:
    """Build the family `table`: probabilities p of the values, which default to 0, 1, 2, …"""
    with about("p"):
        p = normalised(p, allow_zero=True)
    values = np.arange(len(p), dtype=float) if values is None else np.array(values)
    if values.shape != p.shape or len(set(values)) < len(p):
        raise InputError(f"values must list {len(p)} different numbers, one for each p")
    return FiniteTable(values, p)


def _multivariate_normal(mean: Any, cov: Any = 1.0) -> Any:
    """Build a multivariate Gaussian. cov is one variance, a variance for each axis, or a matrix."""
    mean, cov = np.atleast_1d(mean), np.array(cov)
    dimension = len(mean)
    if mean.ndim > 1 or not 1 <= dimension <= MAX_DIMENSION:
        raise InputError(f"mean must list from 1 to {MAX_DIMENSION} numbers")
    if cov.shape not in ((), (dimension,), (dimension, dimension)):
        raise InputError(f"cov must be {dimension} by {dimension}, to go with the mean")
    cov = cov if cov.ndim == 2 else cov * np.eye(dimension)
    if np.abs(cov - cov.T).max() > 1e-9 * np.abs(cov).max():
        raise InputError("cov is not symmetric")
    try:
        return stats.multivariate_normal(
            mean, stats.Covariance.from_cholesky(np.linalg.cholesky(cov))
        )
    except np.linalg.LinAlgError:
        raise InputError("cov is not positive definite") from None


def _univariate(family: str, parameters: dict[str, Any]) -> Any:
    """Build a frozen SciPy distribution on the line, and refuse parameters out of its range."""
    for name, value in parameters.items():
        if isinstance(value, tuple):
            raise InputError(f"{name} of {family} must be one number")
    distribution = UNIVARIATE[family](**parameters)
    if isinstance(distribution.dist, stats.rv_discrete):
        whole_numbers = {name: int(value) for name, value in parameters.items() if value % 1 == 0}
        if "loc" in parameters and "loc" not in whole_numbers:
            raise InputError(f"loc of {family} must be a whole number")
        distribution = UNIVARIATE[family](**parameters | whole_numbers)
    with np.errstate(all="ignore"):
        if np.isnan(distribution.support()).any():
            given = ", ".join(f"{name} = {value:g}" for name, value in parameters.items())
            raise InputError(f"{family} is not defined for {given}")
    if isinstance(distribution.dist, stats.rv_continuous) and needs_fixing(distribution.dist):
        return FixedDistribution(UNIVARIATE[family], **parameters)
    return distribution


@lru_cache(maxsize=1024)
def frozen(component: Component, shift: float = 0.0) -> Any:
    """Build a component's frozen distribution. `shift` moves a SciPy one on the line leftward."""
    parameters = dict(component.parameters)
    for name, value in parameters.items():
        is_truncation_point = component.family.startswith("trunc") and name not in ("loc", "scale")
        if not is_truncation_point and not np.isfinite(value).all():
            raise InputError(f"{name} must be finite")
    if component.family == "table":
        return _table(**parameters)
    if component.family == "multivariate_normal":
        return _multivariate_normal(**parameters)
    if shift:
        parameters["loc"] = parameters.get("loc", 0.0) - shift
    return _univariate(component.family, parameters)


def sample_space(component: Component) -> str:
    """Name the space of a component's points: continuous, discrete or, say, 3-dimensional."""
    if component.family == "multivariate_normal":
        return f"{frozen(component).dim}-dimensional"
    is_continuous = isinstance(UNIVARIATE.get(component.family), stats.rv_continuous)
    return "continuous" if is_continuous else "discrete"


def mixture_of(components: Sequence[Component], priors: Array, shift: float = 0) -> GeneralMixture:
    """Build the continuous, discrete or multivariate mixture of these components."""
    distributions = [frozen(component, shift) for component in components]
    space = sample_space(components[0])
    if space == "continuous":
        return ContinuousMixture(distributions, priors)
    if space == "discrete":
        return DiscreteMixture(distributions, priors)
    return MultivariateMixture(distributions, priors)


def _signatures(mixture: GeneralMixture) -> Array:
    """Return a row of numbers for each component, equal for equal distributions of any name."""
    with np.errstate(all="ignore"):
        if isinstance(mixture, DiscreteMixture):
            return np.exp(mixture.log_density(mixture.values))
        if isinstance(mixture, ContinuousMixture):
            levels = np.linspace(0.02, 0.98, 9)
            return np.array([dist.ppf(levels) for dist in mixture.distributions])
    return np.array([[*dist.mean, *dist.cov.ravel()] for dist in mixture.distributions])


def _check_resolution(distributions: Sequence[Any]) -> None:
    """Refuse two components with spikes at the same end, too sharp for floats to tell apart."""
    spikes: dict[float, int] = {}  # for each end of a support, the first component with a spike
    for number, distribution in enumerate(distributions, 1):
        for end, inward in zip(distribution.support(), (np.inf, -np.inf), strict=True):
            mass = np.diff(distribution.cdf([end, np.nextafter(end, inward)]))[0]
            has_spike = np.isfinite(end) and abs(mass) > MAX_UNRESOLVED_MASS
            if has_spike and spikes.setdefault(end, number) != number:
                raise InputError(
                    f"components {spikes[end]} and {number} both hold mass closer to {end:g} than "
                    "floating point can resolve; shift or mirror them so that this end is at 0"
                )


@lru_cache(maxsize=64)
def check_components(components: tuple[Component, ...]) -> None:
    """Refuse components that lie in different sample spaces, or of which two are equal.

    The paper assumes an identifiable mixture.
    """
    first_space = sample_space(components[0])
    for number, component in enumerate(components, 1):
        if (space := sample_space(component)) != first_space:
            raise InputError(
                f"component 1 is {first_space}, but component {number} is {space}; "
                "all must be of one kind"
            )
    if first_space == "continuous":
        with np.errstate(all="ignore"):
            _check_resolution([frozen(component) for component in components])
    signatures = _signatures(mixture_of(components, np.ones(len(components))))
    for (i, signature), (j, other_signature) in combinations(enumerate(signatures, 1), 2):
        if np.abs(signature - other_signature).max() <= 1e-13 * np.abs(signature).max():
            raise InputError(f"components {i} and {j} coincide, so no data can tell them apart")


def describe(distribution: Any) -> dict[str, Any]:
    """Convert a frozen SciPy distribution to a config's mapping, like {family: gamma, a: 2}."""
    if isinstance(distribution, type(stats.multivariate_normal())):
        return {"family": "multivariate_normal", "mean": distribution.mean, "cov": distribution.cov}
    family = getattr(distribution, "dist", distribution)
    if hasattr(family, "pk") and family is distribution:
        return {"family": "table", "p": family.pk, "values": family.xk}
    name = getattr(family, "name", "")
    if type(family) is not type(UNIVARIATE.get(name)) or not hasattr(distribution, "kwds"):
        raise InputError("write {family: gamma, a: 2}, or give a frozen scipy.stats distribution")
    required, optional = parameters_of(name)
    positional = dict(zip(required + optional, distribution.args, strict=False))
    return {"family": name, **positional, **distribution.kwds}
