"""Algorithm 2 as a scikit-learn estimator."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from sslmc_cli.learn.accuracy import accuracy_interval
from sslmc_cli.learn.blocks import Matrix, spans
from sslmc_cli.learn.ensemble import Ensemble
from sslmc_cli.learn.far import far_groups
from sslmc_cli.learn.single import Single
from sslmc_cli.learn.stages import Model, Prediction
from sslmc_cli.learn.targets import Labels, labelled, read_target
from sslmc_cli.learn.verdict import MISFIT, judge, misfit
from sslmc_cli.learn.workload import Workload
from sslmc_cli.models.arrays import Array, Indices

RULES = ("robust", "pcssl", "voting", "centroid")


class PCSSLClassifier(ClassifierMixin, BaseEstimator):
    """Cluster all the rows, and use the few labels to name the clusters.

    Parameters
    ----------
    classes : list, optional
        All the classes, with or without labels. One that has none is named by elimination.
    random_state : int or RandomState, optional
        Seeds the clusterings, a `mixture` that has no seed, and the breaking of ties.
    rule : {"robust", "pcssl", "voting", "centroid"}
        "robust" pools many clusterings, tolerates wrong labels, and hands over to other models
        where no clustering fits. The others are the paper's: eq. 8 or eq. 7 on one Gaussian
        mixture, and Section 9.3's nearest centroids.
    mixture : estimator, optional
        Stage 1 of your own, with `predict_proba`, or with `transform` giving distances. A clone
        with one component for each class is fitted to X as it is.

    Attributes
    ----------
    classes_ : the classes, sorted.
    transduction_ : the class of each training row; a labelled row keeps its label.
    label_distributions_ : the probability of each class, for each training row.
    clusters_ : the component of each training row, in the clustering with the most weight.
    match_ : the component of each class in `classes_`, in that clustering.
    accuracy_interval_ : (low, high), 95%, for the share of the unlabelled rows that are right. It
        comes from held-out labels, and holds if the labelled rows were picked at random.
    verdict_ : "unverified", "consistent" or "these clusters do not fit your classes".
    verdict_reason_ : the evidence for it, in words.
    """

    def __init__(
        self,
        classes: ArrayLike | None = None,
        random_state: Any = None,
        *,
        rule: str = "robust",
        mixture: Any = None,
    ) -> None:
        self.classes, self.random_state = classes, random_state
        self.rule, self.mixture = rule, mixture

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.mixture is None
        tags.input_tags.sparse = True
        return tags

    def _features(self, X: Any, *, reset: bool) -> Matrix:
        finite = "allow-nan" if self.mixture is None else True
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite=finite
        )

    def fit(self, X: Any, y: Any) -> Self:
        """Unlabelled rows have −1, None or NaN in y. An empty feature takes its column's median."""
        return self._fit(X, y, Workload())

    def _fit(self, X: Any, y: Any, workload: Workload) -> Self:
        if self.rule not in RULES:
            raise ValueError(f"rule must be one of {', '.join(RULES)}, not {self.rule!r}")
        if self.rule == "centroid" and self.mixture is not None:
            raise ValueError("rule='centroid' brings its own mixture; use rule='pcssl' with yours")
        X = self._features(X, reset=True)
        if y is None:
            raise ValueError("PCSSLClassifier requires y to be passed, but the target y is None")
        self.classes_, labels = read_target(y, self.classes)
        check_consistent_length(X, np.asarray(y, dtype=object))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        with warnings.catch_warnings():
            if self.mixture is None:  # a poor fit just gets little weight, or a poor verdict
                warnings.simplefilter("ignore", ConvergenceWarning)
            if self.mixture is None and self.rule == "robust":
                self._model: Model = Ensemble(X, labels, rng, workload)
            else:
                self._model = Single(X, labels, self.rule, self.mixture, rng, workload)

        prediction = self._predict(X, workload)
        self.match_, self.clusters_ = self._model.match, prediction.clusters
        self.label_distributions_ = prediction.probability
        self.label_distributions_[labels.rows] = 0
        self.label_distributions_[labels.rows, labels.classes] = 1
        self.transduction_ = self.classes_[self.label_distributions_.argmax(axis=1)]
        self._judge(X, labels)
        return self

    def _predict(self, X: Matrix, workload: Workload) -> Prediction:
        rows, K = X.shape[0], len(self.classes_)
        probability, clusters = np.empty((rows, K)), np.empty(rows, int)
        for span in spans(rows, min(X.shape[1], 100) + 5 * K):
            block = self._model.predict(X[span])
            probability[span], clusters[span] = block.probability, block.clusters
            workload.advance(len(block.clusters) * self._model.row_seconds)
        return Prediction(probability, clusters)

    def _judge(self, X: Matrix, labels: Labels) -> None:
        model, count = self._model, len(labels.rows)
        # A class without a label is far from the labels as a matter of course.
        has_label = np.bincount(labels.classes, minlength=labels.K) > 0
        suspects = has_label[self.label_distributions_.argmax(axis=1)]
        suspects[labels.rows] = False
        self._far_rows: Indices = far_groups(
            X, model.scaling, labels.rows, np.flatnonzero(suspects)
        )
        far = len(self._far_rows)
        self.accuracy_interval_ = accuracy_interval(model.check, len(suspects) - count, far)

        inside = model.match[labels.classes] == self.clusters_[labels.rows]
        if evidence := misfit(labels.classes, self.classes_, inside, model.held_out):
            self.verdict_, self.verdict_reason_ = MISFIT, evidence
        else:
            low = self.accuracy_interval_[0]
            self.verdict_, self.verdict_reason_ = judge(model.check, self.classes_, count, low, far)

    def predict_proba(self, X: Any) -> Array:
        """The model's belief, which is no accuracy: it can be far too high, or too low."""
        check_is_fitted(self)
        return self._predict(self._features(X, reset=False), Workload()).probability

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on the labelled rows."""
        predicted = self.predict(X)
        known, given = labelled(y, self.classes_.tolist())
        check_consistent_length(predicted, known, sample_weight)
        if not known.any():
            raise ValueError("y has no labelled row to score")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(predicted[known].astype(object) == given, weights=weights))
