"""The default model of `label`: the rule `cluster_kernel`, on one labelled set."""

import numpy as np
from scipy.spatial.distance import cdist

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.kernels.chunks import Matrix, StepCount, chunks
from sslmc_cli.kernels.features import Kernels
from sslmc_cli.kernels.regression import Regression
from sslmc_cli.learn.accuracy import cross_validate
from sslmc_cli.learn.naming import name_components, weigh_clusterings
from sslmc_cli.learn.targets import Target
from sslmc_cli.learn.training_labels import training_labels

MOST_REACHES = 10  # beyond the data, past which a row's nearness falls no further
LEAST_NEARNESS = 1e-6  # so that the likeliest class stays the first


class KernelModel:
    """Kernel regression on the labels, with kernels built from clusterings of all the rows.

    used holds the indices of the training labels, and check their cross-validation. match is each
    class's component in the leading clustering, and held_out each label's probability by the
    clusters alone.
    """

    def __init__(
        self,
        X: Matrix,
        embeddings: bool,
        target: Target,
        rng: np.random.Generator,
        steps: StepCount,
        column_of_axis: Indices | None = None,
    ) -> None:
        """Build the kernels from all the rows of X, fit the labels, and cross-validate the fit."""
        self.kernels = kernels = Kernels(X, target.K, embeddings, rng, steps, column_of_axis)
        self.scaling = kernels.scaling
        self.used = training_labels(target, rng)
        X_labelled, labels = X[target.rows[self.used]], target.classes[self.used]
        features = kernels.features(X_labelled)[0]
        self.label_coordinates = self._coordinates(X_labelled)

        def fitted(kept: Indices | slice) -> Regression:
            return Regression(features[None, kept], kernels.widths, labels[None, kept], target.K)

        self.regression = fitted(slice(None))

        # Any label on a random row can check the accuracy, even if the model cannot learn from it.
        unused = np.setdiff1d(np.flatnonzero(target.at_random), self.used)
        label_order = np.append(self.used, unused)

        def predict(kept: Indices, held: Indices) -> Array:
            """Fit on the kept labels, and return the scores [held label, class]."""
            # The training labels come first in label_order, and only their features are at hand.
            regression = fitted(kept[kept < len(labels)])
            held_used, held_unused = held[held < len(labels)], held[held >= len(labels)]
            means = [regression.means(features[held_used])[0].T]
            rows = target.rows[label_order[held_unused]]
            for span in chunks(len(rows), features.shape[1]):
                means.append(regression.means(kernels.features(X[rows[span]])[0])[0].T)
            return np.vstack(means)

        self.check = cross_validate(
            target.classes[label_order], target.at_random[label_order], predict, rng
        )
        # What the clusters alone say, for the printed match and the verdict.
        namings = [
            name_components(responsibility, labels, rng)
            for responsibility in kernels.memberships(features)
        ]
        weights, self.held_out = weigh_clusterings(namings)
        self.leader = int(weights.argmax())
        self.match = namings[self.leader].best

    def _coordinates(self, X: Matrix) -> Array:
        """Return the scaled rows, with a last axis for how far the scaling clipped each row."""
        return np.column_stack([self.scaling(X), self.scaling.overshoot(X)])

    def _nearness(self, X: Matrix, remoteness: Array) -> Array:
        """Return a weight for each row: 1 among the data or beside a label, and 0 far from both.

        remoteness is each row's distance from the data. It is overwritten where a label is nearer.
        """
        reach = self.kernels.views[0].reach
        if len(far := np.flatnonzero(remoteness > reach)):
            to_label = cdist(self._coordinates(X[far]), self.label_coordinates).min(axis=1)
            remoteness[far] = np.minimum(remoteness[far], to_label)
        reaches_beyond = (remoteness / reach - 1).clip(0, MOST_REACHES)
        return np.exp(-(reaches_beyond**2) / 2)

    def predict(self, X: Matrix) -> tuple[Array, Indices]:
        """Return the probabilities [row, class], and each row's cluster in the best clustering."""
        kernels = self.kernels
        features, remoteness = kernels.features(X)
        nearness = self._nearness(X, remoteness)
        belief = self.regression.probabilities(features, are_embeddings=kernels.are_embeddings)[0].T
        # Far from the data nothing is known, so the probabilities shrink toward a uniform guess.
        uniform = 1 / kernels.K
        belief = uniform + nearness.clip(min=LEAST_NEARNESS)[:, None] * (belief - uniform)
        return belief, kernels.memberships(features)[self.leader].argmax(axis=1)
