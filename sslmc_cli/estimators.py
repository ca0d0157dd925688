"""The one adapter for a user's scikit-learn estimator: it is checked, cloned, sized and seeded.

scikit-learn is slow to import, so that happens only when it is needed.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any, Self

import cloudpickle
import numpy as np

from sslmc_cli.errors import InputError, quoted
from sslmc_cli.models.arrays import Indices
from sslmc_cli.user_function import UserFunction


def is_frozen(estimator: Any) -> bool:
    from sklearn.frozen import FrozenEstimator

    return isinstance(estimator, FrozenEstimator)


def parts(estimator: Any) -> list[Any]:
    """Itself and all its parameters, however deep. A frozen one stays whole."""
    return [estimator, *_parameters(estimator).values()]


def _parameters(estimator: Any) -> dict[str, Any]:
    if is_frozen(estimator) or not hasattr(estimator, "get_params"):
        return {}
    parameters = estimator.get_params()
    frozen = tuple(f"{key}__" for key, own in parameters.items() if is_frozen(own))
    return {key: own for key, own in parameters.items() if not key.startswith(frozen)}


def _named(estimator: Any, name: str) -> dict[str, Any]:
    """The parameters of that name, its own and those of the estimators inside it."""
    parameters = _parameters(estimator).items()
    return {key: own for key, own in parameters if key.rpartition("__")[2] == name}


def _items(value: Any) -> Iterator[Any]:
    """Yield the value, or else all that its dicts, lists and arrays of objects hold."""
    if isinstance(value, Mapping):
        value = list(value.values())
    elif isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if isinstance(value, list | tuple):
        for item in value:
            yield from _items(item)
    else:
        yield value


def _candidates(estimator: Any) -> list[Any]:
    """Return the estimators and splitters that get_params does not enter, as in a search's grid."""
    shown, found = parts(estimator), []
    shown_ids = set(map(id, shown))
    for item in _items(shown):
        if id(item) in shown_ids or isinstance(item, type):
            continue
        if hasattr(item, "get_params"):
            found += [item, *_candidates(item)]
        elif hasattr(item, "get_n_splits"):
            found.append(item)
    return found


def _described(value: Any) -> Any:
    """For a manifest, which holds no address in memory."""
    is_finite = isinstance(value, float) and np.isfinite(value)
    if is_finite or isinstance(value, bool | int | str | None):
        return value
    text = type(value).__name__ if hasattr(value, "get_params") else " ".join(repr(value).split())
    return re.sub(" at 0x[0-9a-f]+", "", text)[:500]


def _steps(estimator: Any) -> list[Any]:
    """Those that are switched on, through pipelines within pipelines. A frozen one stays whole."""
    from sklearn.pipeline import Pipeline

    if not isinstance(estimator, Pipeline):
        return [] if estimator in (None, "passthrough") else [estimator]
    return [inner for _, step in estimator.steps for inner in _steps(step)]


def last_step(estimator: Any) -> Any:
    """The step that clusters or classifies. If it is frozen, it must not be changed."""
    *_, last = _steps(estimator) or [estimator]
    return last_step(last.estimator) if is_frozen(last) else last


def input_of_last_step(fitted: Any, X: Any) -> Any:
    """In a pipeline, X itself may hold text."""
    *before, last = _steps(fitted)
    for step in before:
        X = step.transform(X)
    return input_of_last_step(last.estimator, X) if is_frozen(last) else X


def kind_of(estimator: Any) -> str | None:
    """scikit-learn's word for its last step, such as "classifier" or "clusterer"."""
    last = last_step(estimator)
    return last.__sklearn_tags__().estimator_type if hasattr(last, "__sklearn_tags__") else None


def refuse_class(estimator: Any) -> None:
    if isinstance(estimator, type):
        raise InputError(f"needs an instance, such as {estimator.__name__}(), and not the class")


def check_clusterer(estimator: Any) -> None:
    """Raise InputError unless it is a clusterer, a pipeline that ends in one, or a frozen one."""
    refuse_class(estimator)
    last, kind = last_step(estimator), kind_of(estimator)
    if hasattr(last, "fit_predict"):
        serves = kind != "outlier_detector"
    elif hasattr(last, "predict_proba"):
        serves = kind != "classifier" or is_frozen(estimator)
    else:  # one's own may give distances to its centres, as scikit-learn's other steps do not
        serves = hasattr(last, "transform") and not type(last).__module__.startswith("sklearn.")
    if not (serves and hasattr(last, "get_params")):
        wanted = "a scikit-learn clusterer, or a pipeline that ends in one"
        raise InputError(f"needs {wanted}, and not {quoted(type(last).__name__)}")


def count_parameter(estimator: Any) -> str | None:
    """What sets its number of clusters. In SpectralClustering, n_components is something else."""
    parameters = last_step(estimator).get_params(deep=False)
    return next((key for key in ("n_clusters", "n_components") if key in parameters), None)


def can_be_sized(estimator: Any) -> bool:
    return not is_frozen(_steps(estimator)[-1]) and count_parameter(estimator) is not None


def _shuffling_splitters(estimator: Any) -> list[Any]:
    """Such as KFold(shuffle=True), whose seed get_params does not show."""
    splitters = (own for own in parts(estimator) if hasattr(own, "get_n_splits"))
    shuffling = (own for own in splitters if getattr(own, "shuffle", True))
    return [own for own in shuffling if getattr(own, "random_state", 0) is None]


def _set_seeds(estimator: Any, seed: Callable[[], int], *, keeps_own_seeds: bool = False) -> None:
    """Give each random_state that get_params shows a seed()."""
    for key, given in _named(estimator, "random_state").items():
        if given is None or not keeps_own_seeds:
            estimator.set_params(**{key: seed()})


def fresh_copy(
    estimator: Any,
    seed: Callable[[], int],
    *,
    clusters: int | None = None,
    keeps_own_seeds: bool = False,
) -> Any:
    """A clone, with so many clusters if it can be told, and a seed() for each random step."""
    from sklearn.base import clone

    copy = clone(estimator)
    if clusters is not None and can_be_sized(copy):
        last_step(copy).set_params(**{str(count_parameter(copy)): clusters})
    for part in (copy, *_candidates(copy)):
        _set_seeds(part, seed, keeps_own_seeds=keeps_own_seeds)
    return copy


def _seed_candidates(estimator: Any, seed: int) -> None:
    """Seed the parts in a search's grid, from a stream that its other parts do not use."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1,)))
    for candidate in _candidates(estimator):
        _set_seeds(candidate, lambda: int(rng.integers(2**31)))
        for splitter in _shuffling_splitters(candidate):
            splitter.random_state = int(rng.integers(2**31))


def cluster_of(fitted: Any, X: Any) -> Indices:
    """[row], by whichever method it has."""
    if hasattr(fitted, "predict"):
        return np.asarray(fitted.predict(X))
    if hasattr(fitted, "predict_proba"):
        return np.asarray(fitted.predict_proba(X)).argmax(axis=1)
    return np.asarray(fitted.transform(X)).argmin(axis=1)


def places_new_rows(estimator: Any) -> bool:
    return any(hasattr(estimator, name) for name in ("predict", "predict_proba", "transform"))


def fitted_clusters(copy: Any, X: Callable[[], Any]) -> Indices:
    """Fit it, and return each row's cluster, or −1 for noise. X() gives rows that it may change."""
    if hasattr(copy, "fit_predict"):
        return np.asarray(copy.fit_predict(X()))
    return cluster_of(copy.fit(X(), None), X())


@dataclass(frozen=True)
class UserEstimator:
    """As it goes to a worker: with its code, and with the caller's settings of scikit-learn."""

    digest: str  # of all its parameters, and of those settings
    sent: UserFunction = field(repr=False, compare=False)
    settings: dict[str, Any] = field(repr=False, compare=False)
    described: dict[str, Any] = field(repr=False, compare=False)  # as the user gave it

    @classmethod
    def of(cls, role: str, name: str, estimator: Any, clusters: int | None = None) -> Self:
        from sklearn import get_config

        try:
            copy, settings = fresh_copy(estimator, lambda: 0, clusters=clusters), get_config()
        except Exception as error:
            raise InputError(f"{name} cannot be cloned: {error}") from None
        content = repr(copy).encode()
        with suppress(Exception):  # one that cannot be pickled runs in this process
            content = cloudpickle.dumps(copy)
        digest = sha256(content + repr(settings).encode()).hexdigest()
        parameters = {key: _described(own) for key, own in _parameters(estimator).items()}
        described = {"class": type(estimator).__name__, "parameters": parameters}
        return cls(digest, UserFunction(role, name, copy), settings, described)

    @property
    def estimator(self) -> Any:
        return self.sent.function

    # A clone is made for every labelled set, so its parts are searched only once.
    @cached_property
    def _found(self) -> dict[str, dict[str, Any]]:
        names = ("random_state", "classes", "missing_label")
        return {name: _named(self.estimator, name) for name in names}

    @cached_property
    def has_frozen_part(self) -> bool:
        return any(map(is_frozen, parts(self.estimator)))

    @cached_property
    def ends_frozen(self) -> bool:
        return is_frozen(_steps(self.estimator)[-1])

    @cached_property
    def _splitters(self) -> int:
        return len(_shuffling_splitters(self.estimator))

    @cached_property
    def _has_candidates(self) -> bool:
        return bool(_candidates(self.estimator))

    def parameter(self, name: str, default: Any) -> Any:
        return next(iter(self._found[name].values()), default)

    def class_keys(self, K: int) -> list[str]:
        """The parameters that await the classes, or that name all K in the user's own words."""
        found = self._found["classes"].items()
        return [key for key, own in found if own is None or np.shape(own) == (K,)]

    def seeded(self, seed: int) -> Any:
        """A clone, with a seed of its own for each part that draws."""
        from sklearn.base import clone

        # It is a clone already, and copying that is far faster. But a frozen step may be large.
        copy = (clone if self.has_frozen_part else deepcopy)(self.estimator)
        keys = self._found["random_state"]
        seeds = [seed]
        if (count := len(keys) + self._splitters) > 1:
            seeds = np.random.default_rng(seed).integers(2**31, size=count).tolist()
        for splitter in _shuffling_splitters(copy) if self._splitters else ():
            splitter.random_state = seeds.pop()
        if self._has_candidates:
            _seed_candidates(copy, seed)
        return copy.set_params(**{key: seeds.pop() for key in keys}) if keys else copy

    def configured(self) -> AbstractContextManager[None]:
        """scikit-learn's settings belong to one thread."""
        from sklearn import config_context

        return config_context(**self.settings)
