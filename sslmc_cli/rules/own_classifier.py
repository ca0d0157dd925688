"""Any scikit-learn classifier as a method of a comparison: one fit for each labelled set."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sslmc_cli import estimators
from sslmc_cli.errors import InputError, RuleError, quoted
from sslmc_cli.estimators import UserEstimator
from sslmc_cli.models.arrays import Indices
from sslmc_cli.models.real_table import NO_CLASS, FeatureScaling
from sslmc_cli.models.split import Split
from sslmc_cli.rules.base import Needs
from sslmc_cli.rules.classifier import Refitted
from sslmc_cli.solvers.base import Outcome
from sslmc_cli.warning_turns import recorded_warnings

SEMI_SUPERVISED = ("sklearn.semi_supervised.", "sslmc_cli.learn.", "skactiveml.classifier.")
FAILURE, WARNING = "failure", "warning"  # the kinds of message


@dataclass(frozen=True, eq=False)
class Classifier:
    """A scikit-learn classifier or pipeline, with what `experiment: compare` cannot guess of it."""

    estimator: Any
    name: str | None = None
    """Its `method` in the table; by default its class's name, or its last step's."""
    unlabelled: bool | None = None
    """Whether it is fitted to the whole pool, with −1 for the rows that have no label.

    By default it is, if it or any estimator inside it is semi-supervised.
    """


def is_classifier_like(value: Any) -> bool:
    """Whether it is meant as one. A rule may be a callable object with a fit of its own."""
    is_rule = callable(value) and not isinstance(value, type)
    return isinstance(value, Classifier) or (hasattr(value, "fit") and not is_rule)


def _is_semi_supervised(estimator: Any) -> bool:
    kinds = (kind for part in estimators.parts(estimator) for kind in type(part).__mro__)
    return any(kind.__module__.startswith(SEMI_SUPERVISED) for kind in kinds)


def _scaled(split: Split) -> tuple[Any, Any]:
    return split.pool.for_estimator(split.scaling), split.test.for_estimator(split.scaling)


def _in_own_units(split: Split) -> tuple[Any, Any]:
    return split.pool.for_estimator(FeatureScaling()), split.test.for_estimator(FeatureScaling())


@dataclass(frozen=True)
class OwnClassifier(Refitted):
    own: UserEstimator
    unlabelled: bool

    needs = Needs(test_rows=True)  # it judges the features itself
    is_users = True
    reports_convergence = True

    @classmethod
    def of(cls, name: str, given: Classifier) -> "OwnClassifier":
        estimators.refuse_class(estimator := given.estimator)
        if (kind := estimators.kind_of(estimator)) not in ("classifier", None):
            raise InputError(f"{name} is a {kind.replace('_', ' ')}; a method must be a classifier")
        if not hasattr(estimator, "predict"):
            raise InputError(f"{name} is without predict; a method must be a classifier")
        if given.unlabelled not in (None, True, False):
            raise InputError(f"unlabelled must be True or False, not {quoted(given.unlabelled)}")
        own = UserEstimator.of("classifier", name, estimator)
        is_given_pool = given.unlabelled
        if is_given_pool is None:
            is_given_pool = _is_semi_supervised(estimator)
        return cls(name, name, own, bool(is_given_pool))

    def _predicted(self, split: Split, rows: Indices, labels: Indices, seed: int) -> Indices:
        """One that is told all K classes, as the rules are, can name a class without a label."""
        own, class_keys = self.own, self.own.class_keys(split.K)
        classes = np.arange(split.K) if class_keys or own.ends_frozen else np.unique(labels)
        if len(classes) == 1:
            return np.full(len(split.test_x), classes[0])
        pool, test = split.prepared(_in_own_units if own.has_frozen_part else _scaled)
        with own.sent.blamed(len(labels)):
            model, y = own.seeded(seed), np.searchsorted(classes, labels)
            if class_keys:
                model.set_params(**{key: classes.tolist() for key in class_keys})
            if self.unlabelled:  # scikit-activeml has its own mark for no label
                given, y = y, np.full(len(pool), own.parameter("missing_label", NO_CLASS))
                y[rows] = given
            # Copies, since a step may work in place.
            model.fit((pool if self.unlabelled else getattr(pool, "iloc", pool)[rows]).copy(), y)
            returned = model.predict(test.copy())
        if getattr(returned, "shape", None) == (len(test), 1):
            returned = np.ravel(returned)
        return classes[own.sent.checked(returned, {"test row": len(test)}, len(classes), "a class")]

    def outcome(self, split: Split, rows: Indices, labels: Indices, seeds: Indices) -> Outcome:
        from sklearn.exceptions import ConvergenceWarning

        (errors, unconverged), messages = np.zeros((2, len(rows))), {}
        with self.own.configured(), recorded_warnings() as caught:
            for trial, seed in enumerate(seeds.tolist()):
                try:
                    predicted = self._predicted(split, rows[trial], labels[trial], seed)
                except RuleError as error:
                    errors[:], messages[FAILURE, str(rows.shape[1])] = np.nan, str(error)
                    break
                errors[trial] = split.error_of(predicted[None])[0]
                for warning in caught:
                    if issubclass(warning.category, ConvergenceWarning):
                        unconverged[trial] = 1
                    else:  # the first from each line of code stands for all
                        place = f"{warning.category.__name__} {warning.lineno}"
                        text = f"{warning.category.__name__}: {warning.message}"
                        messages.setdefault((WARNING, place), text)
                caught.clear()
        return Outcome(errors, unconverged=unconverged, messages=messages)
