"""Algorithm 2 as a scikit-learn estimator."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import (
    check_array,
    check_consistent_length,
    check_random_state,
    indexable,
)
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from sslmc_cli.learn.accuracy import (
    NOT_RANDOM,
    UNVERIFIED,
    accuracy_interval,
    judge,
    look_random,
    misfit,
)
from sslmc_cli.learn.kernel_model import KernelModel
from sslmc_cli.learn.outliers import outlying_groups
from sslmc_cli.learn.single import Single, fitted_mixture
from sslmc_cli.learn.targets import Target, labelled, read_target
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.runner.tasks import one_thread
from sslmc_cli.stage1.chunks import Matrix, StepCount, chunks, rows_of
from sslmc_cli.stage1.views import MAX_DIMENSIONS, are_embeddings, scalings

RULES = ("robust", "pcssl", "voting", "centroid")
NUMBERS = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": "allow-nan"}


def _row_count(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


class PCSSLClassifier(ClassifierMixin, BaseEstimator):
    """Cluster all the rows, and use the few labels to name the clusters.

    Parameters
    ----------
    classes : list, optional
        All the classes, with or without labels. One that has none is named by elimination.
    random_state : int or RandomState, optional
        Seeds the clusterings, a `mixture` that has no seed, and the breaking of ties.
    rule : {"robust", "pcssl", "voting", "centroid"}
        "robust" is the rule `cluster_kernel`, which follows clusters only as far as the labels
        bear them out. The others are the paper's: eq. 8 or eq. 7 on one Gaussian mixture, and
        Section 9.3's nearest centroids.
    mixture : estimator, optional
        Stage 1 of your own: any clusterer, or an estimator with `predict_proba`. A clone with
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
        if self.mixture is not None:  # which judges X itself, and may need its names or its text
            return indexable(validate_data(self, X, reset=reset, skip_check_array=True))[0]
        return validate_data(self, X, reset=reset, **NUMBERS)

    def fit(self, X: Any, y: Any, at_random: ArrayLike | None = None) -> Self:
        """Unlabelled rows have −1, None or NaN in y. An empty feature takes its column's median.

        at_random is True for each row that was picked at random; only their labels check the
        accuracy. Without it all do, if they pass a test of randomness.
        """
        return self._fit(X, y, at_random)

    def _fit(
        self,
        X: Any,
        y: Any,
        at_random: ArrayLike | None = None,
        report: Callable[[int, int], None] | None = None,
        blanks: int = 0,
    ) -> Self:
        self._refuse_bad_settings()
        numbers = X = self._features(X, reset=True)
        if y is None:
            raise ValueError("PCSSLClassifier requires y to be passed, but the target y is None")
        self.classes_, target = read_target(y, self.classes, at_random)
        check_consistent_length(X, np.asarray(y, dtype=object))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        mixture = None
        if self.mixture is not None:
            mixture, clustered = fitted_mixture(self.mixture, X, target.K, rng)
            numbers = check_array(clustered, **NUMBERS)
        embeddings = are_embeddings(numbers, self.embeddings)
        steps = StepCount(report, left=len(self._chunks(X)))
        # A poor fit just gets little weight, or a poor verdict.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), one_thread():
            if mixture is None and self.rule == "robust":
                self._model: KernelModel | Single = KernelModel(X, embeddings, target, rng, steps)
            else:
                scaling = next(scalings(numbers, embeddings))
                self._model = Single(X, scaling, target, self.rule, mixture, rng)

        self.match_ = self._model.match
        self.label_distributions_, self.clusters_ = self._predict(X, steps)
        self.label_distributions_[target.rows] = np.eye(target.K)[target.classes]
        self.transduction_ = self.classes_[self.label_distributions_.argmax(axis=1)]
        self._judge(numbers, target, blanks)
        if at_random is None and not self._look_random(numbers, target, rng):
            self.accuracy_interval_, self.verdict_ = (0.0, 1.0), UNVERIFIED
            self.verdict_reason_ = f"{NOT_RANDOM}; label some random rows too"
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

    def _chunks(self, X: Any) -> list[slice]:
        columns = getattr(self, "n_features_in_", 1)
        return chunks(_row_count(X), columns // 10 + 2 * (MAX_DIMENSIONS + len(self.classes_)))

    def _predict(self, X: Any, steps: StepCount) -> tuple[Array, Indices]:
        rows = _row_count(X)
        probability, clusters = np.empty((rows, len(self.classes_))), np.empty(rows, int)
        with threadpool_limits(1, "blas"):  # its threads and OpenMP's would wait for each other
            for span in self._chunks(X):
                probability[span], clusters[span] = self._model.predict(rows_of(X, span))
                steps.advance()
        return probability, clusters

    def _judge(self, X: Matrix, target: Target, blanks: int) -> None:
        model, names = self._model, self.classes_
        # A class without a label is far from the labels as a matter of course.
        has_label = np.bincount(target.classes, minlength=target.K) > 0
        suspects = has_label[self.label_distributions_.argmax(axis=1)]
        suspects[target.rows] = False
        self._far_rows = outlying_groups(X, model.scaling, target.rows, np.flatnonzero(suspects))
        far, unlabelled = len(self._far_rows), len(suspects) - len(target.rows)
        self.accuracy_interval_ = accuracy_interval(model.check, unlabelled, far, blanks)

        labels, rows = target.classes[model.used], target.rows[model.used]
        inside = model.match[labels] == self.clusters_[rows]
        evidence = misfit(labels, target.at_random[model.used], names, inside, model.held_out)
        count, low = int(target.at_random.sum()), self.accuracy_interval_[0]
        self.verdict_, self.verdict_reason_ = judge(model.check, names, count, low, far, evidence)

    def _look_random(self, X: Matrix, target: Target, rng: np.random.Generator) -> bool:
        def points(rows: Indices) -> Array:
            """A cluster that has no label stands out more among the kernels' features."""
            if isinstance(self._model, KernelModel):
                return self._model.kernels.features(X[rows])[0]
            return self._model.scaling(X, rows)

        def distances(rows: Indices, to: Indices) -> Array:
            return euclidean_distances(points(rows), points(to))

        return look_random(target.rows, X.shape[0], distances, rng)

    def predict_proba(self, X: Any) -> Array:
        """By default, about how often each class is right; with another rule, a model's belief."""
        check_is_fitted(self)
        return self._predict(self._features(X, reset=False), StepCount())[0]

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
