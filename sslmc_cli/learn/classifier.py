"""Algorithm 2 as a scikit-learn estimator."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from sslmc_cli.arrays import Array
from sslmc_cli.learn.models import Clustering, Ensemble, Single, gaussian_mixture
from sslmc_cli.learn.targets import Labels, labelled, read_target
from sslmc_cli.learn.verdict import judge

RULES = ("robust", "pcssl", "voting", "centroid")


class PCSSLClassifier(ClassifierMixin, BaseEstimator):
    """Cluster all the rows, and use the few labels to name the clusters.

    Parameters
    ----------
    classes : list, optional
        All the classes, with or without labels. One that has none is named by elimination.
    random_state : int or RandomState, optional
        Seeds the clusterings and the breaking of ties.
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
        return tags

    def _features(self, X: Any, *, reset: bool) -> Array:
        finite = "allow-nan" if self.mixture is None else True
        return validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=finite)

    def _fit_model(self, X: Array, labels: Labels, rng: np.random.Generator) -> Ensemble | Single:
        if self.mixture is not None:
            estimator = self.mixture
        elif self.rule == "robust":
            return Ensemble(X, labels, rng)
        elif self.rule == "centroid":
            estimator = KMeans(labels.K, n_init=4, random_state=int(rng.integers(2**31)))
        else:
            estimator = gaussian_mixture(labels.K, "full", rng)
        stage_1 = Clustering(estimator, X, labels.K, sphere=self.mixture is None)
        return Single(stage_1, "pcssl" if self.rule == "centroid" else self.rule, X, labels, rng)

    def fit(self, X: Any, y: Any) -> Self:
        """Unlabelled rows have −1, None or NaN in y. An empty feature takes its column's median."""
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
            model = self._model = self._fit_model(X, labels, rng)

        self.match_, self.clusters_ = model.match, model.clusters
        self.label_distributions_ = model.predict_proba(X)
        self.label_distributions_[labels.rows] = np.eye(labels.K)[labels.classes]
        self.transduction_ = self.classes_[self.label_distributions_.argmax(axis=1)]
        inside = model.match[labels.classes] == model.clusters[labels.rows]
        self.verdict_, self.verdict_reason_ = judge(
            labels.classes, self.classes_, inside, model.held_out, model.agreement
        )
        return self

    def predict_proba(self, X: Any) -> Array:
        """The model's belief, which is no accuracy: it is too sure where the model is wrong."""
        check_is_fitted(self)
        return self._model.predict_proba(self._features(X, reset=False))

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
