"""One fit to a partly labelled table: each row's class, and how far that can be trusted."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import check_array, check_random_state
from threadpoolctl import threadpool_limits

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.kernels.chunks import Matrix, StepCount, chunks, rows_of
from sslmc_cli.kernels.views import MAX_DIMENSIONS, are_embeddings, scalings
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
from sslmc_cli.learn.single import SingleClustering, fitted_mixture
from sslmc_cli.learn.targets import Target
from sslmc_cli.learn.training_labels import training_labels
from sslmc_cli.threads import one_thread

RULES = ("robust", "pcssl", "voting", "centroid")
NUMBERS = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": "allow-nan"}


def _row_count(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


class Transduction:
    """What `PCSSLClassifier` and `sslmc label` both compute. The settings are the estimator's."""

    def __init__(
        self,
        X: Any,
        classes: Array,
        target: Target,
        *,
        rule: str,
        random_state: Any,
        embeddings: bool | None,
        mixture: Any = None,
        column_of_axis: Indices | None = None,
        blanks: int = 0,
        report: Callable[[int, int], None] | None = None,
    ) -> None:
        """Fit the model, and predict every row of X.

        column_of_axis says which axes of X encode one text column. blanks counts the random rows
        that the user left without a label. report(done, left) is called with counts of steps.
        """
        self.classes, self.target, self.rule = classes, target, rule
        rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
        if mixture is None:
            numbers = X = X.astype(float, copy=False)
        else:
            mixture, clustered = fitted_mixture(mixture, X, target.K, rng)
            numbers = check_array(clustered, **NUMBERS)
        embeddings = are_embeddings(numbers, embeddings)
        steps = StepCount(report, left=len(self._chunks(X)))
        # A poor fit just gets little weight, or a poor verdict.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), one_thread():
            if mixture is None and rule == "robust":
                self.model: KernelModel | SingleClustering = KernelModel(
                    X, embeddings, target, rng, steps, column_of_axis
                )
            else:
                scaling = next(scalings(numbers, embeddings, column_of_axis))
                is_table = column_of_axis is not None and not embeddings
                self.model = SingleClustering(
                    X, scaling, target, rule, mixture, rng, may_have_categories=is_table
                )

        self.probabilities, self.clusters = self.predict(X, steps)
        self.probabilities[target.rows] = np.eye(target.K)[target.classes]
        self.predicted = classes[self.probabilities.argmax(axis=1)]
        self._judge(numbers, blanks)
        if target.is_assumed_random and not self._look_random(numbers, rng):
            self.interval, self.verdict = (0.0, 1.0), UNVERIFIED
            self.reason = f"{NOT_RANDOM}; label some random rows too"

    def _chunks(self, X: Any) -> list[slice]:
        """Split the rows of X into slices that are small enough to predict at once."""
        shape: Sequence[int] = getattr(X, "shape", ())  # a list of texts has none
        columns = shape[1] if len(shape) > 1 else 1
        cells_per_row = columns // 10 + 2 * (MAX_DIMENSIONS + self.target.K)  # a rough estimate
        return chunks(_row_count(X), cells_per_row)

    def predict(self, X: Any, steps: StepCount) -> tuple[Array, Indices]:
        """Return the probabilities [row, class], and each row's cluster."""
        rows = _row_count(X)
        probability, clusters = np.empty((rows, self.target.K)), np.empty(rows, int)
        with threadpool_limits(1, "blas"):  # its threads and OpenMP's would wait for each other
            for span in self._chunks(X):
                probability[span], clusters[span] = self.model.predict(rows_of(X, span))
                steps.advance()
        return probability, clusters

    def _judge(self, X: Matrix, blanks: int) -> None:
        """Set the rows that lie far from every label, the accuracy's interval, and the verdict."""
        model, target = self.model, self.target
        # A class without a label is far from the labels as a matter of course.
        has_label = np.bincount(target.classes, minlength=target.K) > 0
        suspects = has_label[self.probabilities.argmax(axis=1)]
        suspects[target.rows] = False
        training_rows = target.rows[np.sort(training_labels(target, np.random.default_rng(0)))]
        self.far_rows = outlying_groups(X, model.scaling, training_rows, np.flatnonzero(suspects))
        far_count, unlabelled = len(self.far_rows), len(suspects) - len(target.rows)
        self.interval = accuracy_interval(model.check, unlabelled, far_count, blanks)

        labels, rows = target.classes[model.used], target.rows[model.used]
        in_named_cluster = model.match[labels] == self.clusters[rows]
        evidence = misfit(
            labels, target.at_random[model.used], self.classes, in_named_cluster, model.held_out
        )
        random_labels, low = int(target.at_random.sum()), self.interval[0]
        self.verdict, self.reason = judge(
            model.check, self.classes, random_labels, low, far_count, evidence
        )

    def _look_random(self, X: Matrix, rng: np.random.Generator) -> bool:
        """Test whether the labelled rows look randomly picked, by the model's distances."""

        def points(rows: Indices) -> Array:
            # A cluster that has no label stands out more among the kernels' features.
            if isinstance(self.model, KernelModel):
                return self.model.kernels.features(X[rows])[0]
            return self.model.scaling(X, rows)

        def distances(rows: Indices, to: Indices) -> Array:
            return euclidean_distances(points(rows), points(to))

        return look_random(self.target.rows, X.shape[0], distances, rng)
