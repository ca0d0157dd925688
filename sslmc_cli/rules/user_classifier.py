"""Any scikit-learn classifier as a method of a comparison: one fit for each labelled set."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sslmc_cli import estimators
from sslmc_cli.arrays import Indices
from sslmc_cli.errors import InputError, RuleError, quoted
from sslmc_cli.estimators import UserEstimator
from sslmc_cli.models.real_table import NO_CLASS, FeatureScaling
from sslmc_cli.models.split import Split
from sslmc_cli.rules.base import Needs
from sslmc_cli.rules.classifier import Refitted
from sslmc_cli.solvers.base import Outcome
from sslmc_cli.warning_turns import recorded_warnings

# The modules whose estimators expect unlabelled rows too.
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

    By default this is true if it, or any estimator inside it, is semi-supervised.
    """


def is_classifier_like(value: Any) -> bool:
    """Return whether a user's method is meant as a classifier, and not as a rule.

    A callable object counts as a rule, even if it has a method `fit`.
    """
    is_rule = callable(value) and not isinstance(value, type)
    return isinstance(value, Classifier) or (hasattr(value, "fit") and not is_rule)


def _is_semi_supervised(estimator: Any) -> bool:
    """Return whether the estimator, or one inside it, inherits from a semi-supervised class."""
    kinds = (kind for part in estimators.parts(estimator) for kind in type(part).__mro__)
    return any(kind.__module__.startswith(SEMI_SUPERVISED) for kind in kinds)


def _scaled(split: Split) -> tuple[Any, Any]:
    """Return the pool and the test rows for a user's estimator, with the columns scaled."""
    return split.pool.for_estimator(split.scaling), split.test.for_estimator(split.scaling)


def _unscaled(split: Split) -> tuple[Any, Any]:
    """Return the pool and the test rows for a user's estimator, in the table's units."""
    return split.pool.for_estimator(FeatureScaling()), split.test.for_estimator(FeatureScaling())


@dataclass(frozen=True)
class UserClassifier(Refitted):
    """A method of a comparison that fits a user's scikit-learn classifier to each labelled set."""

    user_estimator: UserEstimator
    unlabelled: bool  # whether it is given the pool's unlabelled rows too

    needs = Needs(test_rows=True)  # the user's classifier decides which features it accepts
    is_users = True
    reports_convergence = True

    @classmethod
    def of(cls, name: str, classifier: Classifier) -> "UserClassifier":
        """Make a method from a user's classifier. Raise InputError if it is not a classifier."""
        estimator = classifier.estimator
        estimators.refuse_class(estimator)
        if (kind := estimators.kind_of(estimator)) not in ("classifier", None):
            raise InputError(f"{name} is a {kind.replace('_', ' ')}; a method must be a classifier")
        if not hasattr(estimator, "predict"):
            raise InputError(f"{name} has no predict method; a method must be a classifier")
        if classifier.unlabelled not in (None, True, False):
            raise InputError(
                f"unlabelled must be True or False, not {quoted(classifier.unlabelled)}"
            )
        user_estimator = UserEstimator.of("classifier", name, estimator)
        is_given_pool = classifier.unlabelled
        if is_given_pool is None:
            is_given_pool = _is_semi_supervised(estimator)
        return cls(name, name, user_estimator, bool(is_given_pool))

    def _predicted(self, split: Split, rows: Indices, labels: Indices, seed: int) -> Indices:
        """Fit the user's classifier to one labelled set, and return its class for each test row.

        A classifier with a parameter for the classes is given all K of them, as the rules are. It
        can then predict a class that has no label.
        """
        estimator = self.user_estimator
        class_keys = estimator.class_keys(split.K)
        classes = np.arange(split.K) if class_keys or estimator.ends_frozen else np.unique(labels)
        if len(classes) == 1:
            return np.full(len(split.test_x), classes[0])
        pool, test = split.prepared(_unscaled if estimator.has_frozen_part else _scaled)
        with estimator.sent.blamed(len(labels)):
            model, y = estimator.seeded(seed), np.searchsorted(classes, labels)
            if class_keys:
                model.set_params(**{key: classes.tolist() for key in class_keys})
            if self.unlabelled:
                # scikit-activeml's classifiers have a parameter for the mark of no label.
                no_label = estimator.parameter("missing_label", NO_CLASS)
                labelled_y, y = y, np.full(len(pool), no_label)
                y[rows] = labelled_y
                training_rows = pool
            else:
                training_rows = getattr(pool, "iloc", pool)[rows]
            # Copies, since a step may work in place.
            model.fit(training_rows.copy(), y)
            predicted = model.predict(test.copy())
        if getattr(predicted, "shape", None) == (len(test), 1):
            predicted = np.ravel(predicted)
        checked = estimator.sent.checked(
            predicted, {"test row": len(test)}, len(classes), "a class"
        )
        return classes[checked]

    def outcome(self, split: Split, rows: Indices, labels: Indices, seeds: Indices) -> Outcome:
        """Fit the user's classifier in each trial, and return its errors on the test rows.

        Its warnings are returned as messages. If a fit fails, every error is NaN, and the failure
        is a message too.
        """
        from sklearn.exceptions import ConvergenceWarning

        errors, unconverged = np.zeros((2, len(rows)))
        messages = {}
        with self.user_estimator.configured(), recorded_warnings() as caught:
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
                    else:  # keep only the first warning from each line of code
                        place = f"{warning.category.__name__} {warning.lineno}"
                        text = f"{warning.category.__name__}: {warning.message}"
                        messages.setdefault((WARNING, place), text)
                caught.clear()
        return Outcome(errors, unconverged=unconverged, messages=messages)
