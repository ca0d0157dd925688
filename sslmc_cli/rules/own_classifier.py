"""Any scikit-learn classifier as a method of a comparison: one fit for each labelled set."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from sslmc_cli import estimators
from sslmc_cli.errors import InputError, quoted
from sslmc_cli.estimators import UserEstimator
from sslmc_cli.models.arrays import Indices
from sslmc_cli.models.real_table import NO_CLASS
from sslmc_cli.models.split import Split
from sslmc_cli.rules.base import Needs
from sslmc_cli.rules.classifier import Refitted
from sslmc_cli.solvers.base import Outcome

OURS = "sslmc_cli.learn."  # PCSSLClassifier's home


@dataclass(frozen=True, eq=False)
class Classifier:
    """A scikit-learn classifier or pipeline, with what `experiment: compare` cannot guess of it."""

    estimator: Any
    name: str | None = None
    """Its `method` in the table; by default its class's name, or its last step's."""
    unlabelled: bool | None = None
    """Whether it is fitted to the whole pool, with −1 for the rows that have no label.

    By default, only those of `sklearn.semi_supervised` and `PCSSLClassifier` are.
    """


def is_classifier_like(value: Any) -> bool:
    """Whether it is meant as one. A rule may be a callable object with a fit of its own."""
    is_rule = callable(value) and not isinstance(value, type)
    return isinstance(value, Classifier) or (hasattr(value, "fit") and not is_rule)


def _comes_from(estimator: Any, *packages: str) -> bool:
    return any(
        own.__module__.startswith(packages) for own in type(estimators.last_step(estimator)).__mro__
    )


def _as_the_user_gave(split: Split) -> tuple[Any, Any]:
    return split.pool.for_estimator(split.scaling), split.test.for_estimator(split.scaling)


@dataclass(frozen=True)
class OwnClassifier(Refitted):
    own: UserEstimator
    unlabelled: bool
    knows_classes: bool  # it is told all K, as the rules are

    needs = Needs(test_rows=True)  # it judges the features itself
    is_users = True
    reports_convergence = True

    @classmethod
    def of(cls, name: str, given: Classifier) -> "OwnClassifier":
        estimators.refuse_class(estimator := given.estimator)
        kind = estimators.kind_of(estimator)
        if kind not in ("classifier", None) or not hasattr(estimator, "predict"):
            what = (
                f"a {kind.replace('_', ' ')}"
                if kind not in ("classifier", None)
                else "without predict"
            )
            raise InputError(f"{name} is {what}; a method must be a classifier")
        if given.unlabelled not in (None, True, False):
            raise InputError(f"unlabelled must be True or False, not {quoted(given.unlabelled)}")
        unlabelled = given.unlabelled
        if unlabelled is None:
            unlabelled = _comes_from(estimator, "sklearn.semi_supervised.", OURS)
        own = UserEstimator.of("classifier", name, estimator)
        return cls(name, name, own, bool(unlabelled), _comes_from(estimator, OURS))

    def _predicted(self, split: Split, rows: Indices, labels: Indices, seed: int) -> Any:
        pool, test = split.prepared(_as_the_user_gave)
        model = self.own.seeded(seed)
        if self.knows_classes:
            estimators.last_step(model).set_params(classes=list(range(split.K)))
        if self.unlabelled:
            X, y = pool.copy(), np.full(len(pool), NO_CLASS)  # a step may work in place
            y[rows] = labels
        else:
            X, y = getattr(pool, "iloc", pool)[rows].copy(), labels.copy()
        model.fit(X, y)
        return model.predict(test.copy())

    def outcome(self, split: Split, rows: Indices, labels: Indices, seeds: Indices) -> Outcome:
        from sklearn.exceptions import ConvergenceWarning

        errors, unconverged = np.zeros((2, len(rows)))
        with self.own.configured(), warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings(
                "ignore", module="sklearn|scipy|numpy"
            )  # there would be thousands
            warnings.simplefilter("always", ConvergenceWarning)
            for trial, (own, seed) in enumerate(zip(labels, seeds.tolist(), strict=True)):
                predicted = own[0]
                if self.knows_classes or np.ptp(own):
                    shape, sent = {"test row": len(split.weights)}, self.own.sent
                    with sent.blamed(len(own)):
                        returned = self._predicted(split, rows[trial], own, seed)
                    predicted = sent.checked(returned, shape, split.K, "a class")
                errors[trial] = (predicted != split.test.classes) @ split.weights
                unconverged[trial] = any(w.category is ConvergenceWarning for w in caught)
                caught.clear()
        return Outcome(errors, unconverged=unconverged)
