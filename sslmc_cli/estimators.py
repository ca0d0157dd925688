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

from sslmc_cli.arrays import Indices
from sslmc_cli.errors import InputError, quoted
from sslmc_cli.user_function import UserFunction


def is_frozen(estimator: Any) -> bool:
    """Return whether an estimator is a FrozenEstimator, which is fitted and must stay so."""
    from sklearn.frozen import FrozenEstimator

    return isinstance(estimator, FrozenEstimator)


def parts(estimator: Any) -> list[Any]:
    """Return an estimator and all its parameters' values, however deep, but not a frozen one's."""
    return [estimator, *_parameters(estimator).values()]


def _parameters(estimator: Any) -> dict[str, Any]:
    """Return an estimator's nested parameters by name, without those inside a frozen step."""
    if is_frozen(estimator) or not hasattr(estimator, "get_params"):
        return {}
    parameters = estimator.get_params()
    frozen_prefixes = tuple(f"{key}__" for key, value in parameters.items() if is_frozen(value))
    return {key: value for key, value in parameters.items() if not key.startswith(frozen_prefixes)}


def _parameters_named(estimator: Any, name: str) -> dict[str, Any]:
    """Return every parameter of this name in an estimator, or in the estimators inside it."""
    parameters = _parameters(estimator).items()
    return {key: value for key, value in parameters if key.rpartition("__")[2] == name}


def _flattened(value: Any) -> Iterator[Any]:
    """Yield everything inside a value's nested dicts, lists and object arrays, or the value."""
    if isinstance(value, Mapping):
        value = list(value.values())
    elif isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if isinstance(value, list | tuple):
        for item in value:
            yield from _flattened(item)
    else:
        yield value


def _hidden_parts(estimator: Any) -> list[Any]:
    """Return the estimators and splitters that get_params does not enter, as in a search's grid."""
    shown, hidden = parts(estimator), []
    shown_ids = set(map(id, shown))
    for item in _flattened(shown):
        if id(item) in shown_ids or isinstance(item, type):
            continue
        if hasattr(item, "get_params"):
            hidden += [item, *_hidden_parts(item)]
        elif hasattr(item, "get_n_splits"):
            hidden.append(item)
    return hidden


def _describe(value: Any) -> Any:
    """Turn a parameter's value into JSON for a manifest: short, and with no memory address."""
    is_finite = isinstance(value, float) and np.isfinite(value)
    if is_finite or isinstance(value, bool | int | str | None):
        return value
    text = type(value).__name__ if hasattr(value, "get_params") else " ".join(repr(value).split())
    return re.sub(" at 0x[0-9a-f]+", "", text)[:500]


def _steps(estimator: Any) -> list[Any]:
    """Return the active steps of a pipeline, flattened. Any other estimator is its only step.

    A frozen pipeline counts as one step.
    """
    from sklearn.pipeline import Pipeline

    if not isinstance(estimator, Pipeline):
        return [] if estimator in (None, "passthrough") else [estimator]
    return [inner for _, step in estimator.steps for inner in _steps(step)]


def last_step(estimator: Any) -> Any:
    """Return the final step of a pipeline, or the estimator itself, unwrapped if it is frozen.

    The caller must not change a step that was frozen.
    """
    *_, last = _steps(estimator) or [estimator]
    return last_step(last.estimator) if is_frozen(last) else last


def input_of_last_step(fitted: Any, X: Any) -> Any:
    """Pass X through all but the last step of a fitted pipeline, as to turn text into numbers."""
    *transformers, last = _steps(fitted)
    for step in transformers:
        X = step.transform(X)
    return input_of_last_step(last.estimator, X) if is_frozen(last) else X


def kind_of(estimator: Any) -> str | None:
    """Return scikit-learn's type of an estimator's last step, such as "classifier", or None."""
    last = last_step(estimator)
    return last.__sklearn_tags__().estimator_type if hasattr(last, "__sklearn_tags__") else None


def refuse_class(estimator: Any) -> None:
    """Raise InputError if the user gave an estimator's class in place of an instance."""
    if isinstance(estimator, type):
        raise InputError(f"needs an instance, such as {estimator.__name__}(), and not the class")


def check_clusterer(estimator: Any) -> None:
    """Raise InputError unless this is a clusterer, a pipeline that ends in one, or a frozen one."""
    refuse_class(estimator)
    last, kind = last_step(estimator), kind_of(estimator)
    if hasattr(last, "fit_predict"):
        can_cluster = kind != "outlier_detector"
    elif hasattr(last, "predict_proba"):
        can_cluster = kind != "classifier" or is_frozen(estimator)
    else:  # a user's transform may give distances to centres; scikit-learn's others do not
        can_cluster = hasattr(last, "transform") and not type(last).__module__.startswith(
            "sklearn."
        )
    if not (can_cluster and hasattr(last, "get_params")):
        wanted = "a scikit-learn clusterer, or a pipeline that ends in one"
        raise InputError(f"needs {wanted}, and not {quoted(type(last).__name__)}")


def count_parameter(estimator: Any) -> str | None:
    """Return the name of the parameter that sets an estimator's number of clusters, or None.

    n_clusters comes first, since in SpectralClustering n_components means something else.
    """
    parameters = last_step(estimator).get_params(deep=False)
    return next((key for key in ("n_clusters", "n_components") if key in parameters), None)


def can_be_sized(estimator: Any) -> bool:
    """Return whether an estimator's number of clusters can be set."""
    return not is_frozen(_steps(estimator)[-1]) and count_parameter(estimator) is not None


def _shuffling_splitters(estimator: Any) -> list[Any]:
    """Return an estimator's cross-validation splitters that shuffle and have no seed yet.

    KFold(shuffle=True) is one. get_params does not show their random_state.
    """
    splitters = (part for part in parts(estimator) if hasattr(part, "get_n_splits"))
    shuffling = (splitter for splitter in splitters if getattr(splitter, "shuffle", True))
    return [splitter for splitter in shuffling if getattr(splitter, "random_state", 0) is None]


def _set_seeds(estimator: Any, seed: Callable[[], int], *, keeps_user_seeds: bool = False) -> None:
    """Set each random_state that get_params shows to a new seed(), in place.

    With keeps_user_seeds, those that the user has set are left alone.
    """
    for key, given in _parameters_named(estimator, "random_state").items():
        if given is None or not keeps_user_seeds:
            estimator.set_params(**{key: seed()})


def fresh_copy(
    estimator: Any,
    seed: Callable[[], int],
    *,
    clusters: int | None = None,
    keeps_user_seeds: bool = False,
) -> Any:
    """Clone an estimator, set its number of clusters if possible, and seed each random step.

    seed() gives each seed. With keeps_user_seeds, those that the user has set are left alone.
    """
    from sklearn.base import clone

    copy = clone(estimator)
    if clusters is not None and can_be_sized(copy):
        last_step(copy).set_params(**{str(count_parameter(copy)): clusters})
    for part in (copy, *_hidden_parts(copy)):
        _set_seeds(part, seed, keeps_user_seeds=keeps_user_seeds)
    return copy


def _seed_hidden_parts(estimator: Any, seed: int) -> None:
    """Seed the estimators in a search's grid, from a stream that no other part uses."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1,)))
    for candidate in _hidden_parts(estimator):
        _set_seeds(candidate, lambda: int(rng.integers(2**31)))
        for splitter in _shuffling_splitters(candidate):
            splitter.random_state = int(rng.integers(2**31))


def cluster_of(fitted: Any, X: Any) -> Indices:
    """Return each row's cluster, by the fitted model's predict, predict_proba or transform."""
    if hasattr(fitted, "predict"):
        return np.asarray(fitted.predict(X))
    if hasattr(fitted, "predict_proba"):
        return np.asarray(fitted.predict_proba(X)).argmax(axis=1)
    return np.asarray(fitted.transform(X)).argmin(axis=1)


def places_new_rows(estimator: Any) -> bool:
    """Return whether a clusterer can assign rows that it was not fitted on."""
    return any(hasattr(estimator, name) for name in ("predict", "predict_proba", "transform"))


def fitted_clusters(clusterer: Any, X: Callable[[], Any]) -> Indices:
    """Fit a clusterer, and return each row's cluster, or −1 for noise.

    X() returns a new copy of the rows each time, since the clusterer may change them.
    """
    if hasattr(clusterer, "fit_predict"):
        return np.asarray(clusterer.fit_predict(X()))
    return cluster_of(clusterer.fit(X(), None), X())


@dataclass(frozen=True)
class UserEstimator:
    """A user's estimator, ready for a worker: with its code and scikit-learn's settings."""

    digest: str  # of all its parameters, and of those settings
    sent: UserFunction = field(repr=False, compare=False)
    settings: dict[str, Any] = field(repr=False, compare=False)
    described: dict[str, Any] = field(repr=False, compare=False)  # as the user gave it

    @classmethod
    def of(cls, role: str, name: str, estimator: Any, clusters: int | None = None) -> Self:
        """Clone and wrap a user's estimator. Its role and name are used in error messages."""
        from sklearn import get_config

        try:
            copy, settings = fresh_copy(estimator, lambda: 0, clusters=clusters), get_config()
        except Exception as error:
            raise InputError(f"{name} cannot be cloned: {error}") from None
        content = repr(copy).encode()
        with suppress(Exception):  # one that cannot be pickled runs in this process
            content = cloudpickle.dumps(copy)
        digest = sha256(content + repr(settings).encode()).hexdigest()
        parameters = {key: _describe(value) for key, value in _parameters(estimator).items()}
        described = {"class": type(estimator).__name__, "parameters": parameters}
        return cls(digest, UserFunction(role, name, copy), settings, described)

    @property
    def estimator(self) -> Any:
        return self.sent.function

    @cached_property
    def _special_parameters(self) -> dict[str, dict[str, Any]]:
        """The parameters that sslmc sets or reads, by their short name and then their full key.

        A clone is made for every labelled set, so the estimator is searched only once.
        """
        names = ("random_state", "classes", "missing_label")
        return {name: _parameters_named(self.estimator, name) for name in names}

    @cached_property
    def has_frozen_part(self) -> bool:
        return any(map(is_frozen, parts(self.estimator)))

    @cached_property
    def ends_frozen(self) -> bool:
        """Whether the estimator's last step is frozen, so that fitting does not change it."""
        return is_frozen(_steps(self.estimator)[-1])

    @cached_property
    def _splitter_count(self) -> int:
        return len(_shuffling_splitters(self.estimator))

    @cached_property
    def _has_hidden_parts(self) -> bool:
        return bool(_hidden_parts(self.estimator))

    def parameter(self, name: str, default: Any) -> Any:
        """Return the estimator's "random_state", "classes" or "missing_label", or the default."""
        return next(iter(self._special_parameters[name].values()), default)

    def class_keys(self, K: int) -> list[str]:
        """Return the keys of the `classes` parameters that are unset, or that list K classes."""
        parameters = self._special_parameters["classes"].items()
        return [key for key, classes in parameters if classes is None or np.shape(classes) == (K,)]

    def seeded(self, seed: int) -> Any:
        """Return a copy of the estimator in which each random part has a seed derived from this."""
        from sklearn.base import clone

        # It is a clone already, and copying that is far faster. But a frozen step may be large.
        copy = (clone if self.has_frozen_part else deepcopy)(self.estimator)
        keys = self._special_parameters["random_state"]
        seeds = [seed]
        if (count := len(keys) + self._splitter_count) > 1:
            seeds = np.random.default_rng(seed).integers(2**31, size=count).tolist()
        if self._splitter_count:
            for splitter in _shuffling_splitters(copy):
                splitter.random_state = seeds.pop()
        if self._has_hidden_parts:
            _seed_hidden_parts(copy, seed)
        return copy.set_params(**{key: seeds.pop() for key in keys}) if keys else copy

    def configured(self) -> AbstractContextManager[None]:
        """Apply the caller's scikit-learn settings in this thread, since each thread has a set."""
        from sklearn import config_context

        return config_context(**self.settings)
