"""Algorithm 2 as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from sslmc_cli.arrays import Array
from sslmc_cli.kernels.chunks import StepCount
from sslmc_cli.learn.targets import labelled, read_target
from sslmc_cli.learn.transduction import NUMBERS, RULES, Transduction


class PCSSLClassifier(ClassifierMixin, BaseEstimator):
    """Cluster all the rows, and use the few labels to name the clusters.

    Parameters
    ----------
    classes : list, optional
        All the classes, with or without labels. One that has none gets a left-over cluster.
    random_state : int or RandomState, optional
        Seeds the clusterings, a `mixture` that has no seed, and the breaking of ties.
    rule : {"robust", "pcssl", "voting", "centroid"}
        "robust" is the rule `cluster_kernel`, which follows clusters only as far as the labels
        bear them out. The others are the paper's: eq. 8 or eq. 7 on one Gaussian mixture, and
        Section 9.3's nearest centroids.
    mixture : estimator, optional
        What finds the clusters: any clusterer, or an estimator with `predict_proba`. A clone with
        one component for each class is fitted to X as it is. It may be the last step of a
        Pipeline. A FrozenEstimator is not fitted again.
    embeddings : bool, optional
        Whether the columns share one scale, as embeddings and principal components do. By
        default they do if there are 16 or more, and every row has length 1.

    Attributes
    ----------
    classes_ : the classes, sorted.
    transduction_ : the class of each training row; a labelled row keeps its label.
    label_distributions_ : the probability of each class, for each training row.
    clusters_ : the component of each training row, in the clustering with the most weight.
    match_ : the component of each class in `classes_`, in that clustering.
    accuracy_interval_ : (low, high), 95%, for the share of the unlabelled rows that are right. It
        comes from held-out labels, and is (0, 1) if their rows do not look picked at random.
    verdict_ : "unverified", "consistent" or, where held-out labels speak against the predictions,
        "these clusters do not fit your classes".
    verdict_reason_ : the evidence for it, in words.
    """

    def __init__(
        self,
        classes: ArrayLike | None = None,
        random_state: Any = None,
        *,
        rule: str = "robust",
        mixture: Any = None,
        embeddings: bool | None = None,
    ) -> None:
        self.classes, self.random_state = classes, random_state
        self.rule, self.mixture, self.embeddings = rule, mixture, embeddings

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.mixture is None
        tags.input_tags.sparse = True
        return tags

    def _features(self, X: Any, *, reset: bool) -> Any:
        """Validate X as numbers. For a user's mixture, only check its columns' names and count."""
        if self.mixture is not None:  # it validates X itself, and may need its names or its text
            return indexable(validate_data(self, X, reset=reset, skip_check_array=True))[0]
        with np.errstate(invalid="ignore"):  # the test for infinity sums X, which may overflow
            return validate_data(self, X, reset=reset, **NUMBERS)

    def fit(self, X: Any, y: Any, at_random: ArrayLike | None = None) -> Self:
        """Cluster all the rows of X, and name the clusters by the labels in y.

        Unlabelled rows have −1, None or NaN in y. An empty feature takes its column's median.

        at_random is True for each row that was picked at random; only their labels check the
        accuracy. Without it all labels do, if their rows pass a test of randomness.
        """
        self._refuse_bad_settings()
        X = self._features(X, reset=True)
        if y is None:
            raise ValueError("PCSSLClassifier requires y to be passed, but the target y is None")
        self.classes_, target = read_target(y, self.classes, at_random)
        check_consistent_length(X, np.asarray(y, dtype=object))
        self._fitted = fitted = Transduction(
            X,
            self.classes_,
            target,
            rule=self.rule,
            random_state=self.random_state,
            embeddings=self.embeddings,
            mixture=self.mixture,
        )
        self.transduction_, self.label_distributions_ = fitted.predicted, fitted.probabilities
        self.clusters_, self.match_ = fitted.clusters, fitted.model.match
        self.accuracy_interval_ = fitted.interval
        self.verdict_, self.verdict_reason_ = fitted.verdict, fitted.reason
        return self

    def _refuse_bad_settings(self) -> None:
        if self.rule not in RULES:
            raise ValueError(f"rule must be one of {', '.join(RULES)}, not {self.rule!r}")
        if self.embeddings not in (None, True, False):
            raise ValueError(f"embeddings must be True, False or None, not {self.embeddings!r}")
        if self.mixture is not None and self.rule == "centroid":
            raise ValueError("rule='centroid' brings its own mixture; use rule='pcssl' with yours")
        if self.mixture is not None and self.embeddings:
            raise ValueError("embeddings=True has no effect on your mixture, which gets X as it is")

    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability for each row of X, in the order of `classes_`.

        With the default rule it is about how often that class is right. With another, it is the
        mixture's belief, which may be overconfident.
        """
        check_is_fitted(self)
        return self._fitted.predict(self._features(X, reset=False), StepCount())[0]

    def predict(self, X: Any) -> Array:
        """Return the most probable class for each row of X."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy on the rows of X that have a label in y."""
        predicted = self.predict(X)
        is_labelled, labels = labelled(y, self.classes_.tolist())
        check_consistent_length(predicted, is_labelled, sample_weight)
        if not is_labelled.any():
            raise ValueError("y has no labelled row to score")
        weights = None if sample_weight is None else np.asarray(sample_weight)[is_labelled]
        return float(np.average(predicted[is_labelled].astype(object) == labels, weights=weights))
