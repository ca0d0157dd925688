"""The default model of `label`: the rule `cluster_kernel`, on one labelled set."""

import numpy as np
from scipy.spatial.distance import cdist

from sslmc_cli.learn.accuracy import cross_validate
from sslmc_cli.learn.naming import name_components, pool
from sslmc_cli.learn.targets import Target
from sslmc_cli.learn.training_labels import training_labels
from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.rules.cluster_kernel import Regression
from sslmc_cli.stage1.chunks import Matrix, StepCount, chunks
from sslmc_cli.stage1.kernels import Kernels


class KernelModel:
    def __init__(
        self,
        X: Matrix,
        embeddings: bool,
        target: Target,
        rng: np.random.Generator,
        steps: StepCount,
        column_of_axis: Indices | None = None,
    ) -> None:
        self.kernels = kernels = Kernels(X, target.K, embeddings, rng, steps, column_of_axis)
        self.scaling, self.used = kernels.scaling, training_labels(target, rng)
        labelled, labels = X[target.rows[self.used]], target.classes[self.used]
        features, self.labelled = kernels.features(labelled)[0], self._places(labelled)

        def fitted(kept: Indices | slice) -> Regression:
            return Regression(features[None, kept], kernels.widths, labels[None, kept], target.K)

        self.regression = fitted(slice(None))

        # Any label on a random row can check the accuracy, even if the model cannot learn from it.
        unused = np.setdiff1d(np.flatnonzero(target.at_random), self.used)
        places = np.append(self.used, unused)

        def predict(kept: Indices, held: Indices) -> Array:
            regression = fitted(kept[kept < len(labels)])
            means = [regression.means(features[held[held < len(labels)]])[0].T]
            rows = target.rows[places[held[held >= len(labels)]]]
            for span in chunks(len(rows), features.shape[1]):
                means.append(regression.means(kernels.features(X[rows[span]])[0])[0].T)
            return np.vstack(means)

        self.check = cross_validate(target.classes[places], target.at_random[places], predict, rng)
        # What the clusters alone say, for the printed match and the verdict.
        namings = [name_components(own, labels, rng) for own in kernels.memberships(features)]
        weights, self.held_out = pool(namings)
        self.leader = int(weights.argmax())
        self.match = namings[self.leader].best

    def _places(self, X: Matrix) -> Array:
        return np.column_stack([self.scaling(X), self.scaling.overshoot(X)])

    def _nearness(self, X: Matrix, remoteness: Array) -> Array:
        """[row]: 1 among the data or beside a label, and 0 far from both."""
        reach = self.kernels.views[0].reach
        if len(far := np.flatnonzero(remoteness > reach)):
            to_label = cdist(self._places(X[far]), self.labelled).min(axis=1)
            remoteness[far] = np.minimum(remoteness[far], to_label)
        return np.exp(-((remoteness / reach - 1).clip(0, 10) ** 2) / 2)

    def predict(self, X: Matrix) -> tuple[Array, Indices]:
        """[row, class] probabilities, and each row's component in the leading clustering."""
        (features, remoteness), kernels = self.kernels.features(X), self.kernels
        nearness = self._nearness(X, remoteness)
        belief = self.regression.probabilities(features, are_embeddings=kernels.are_embeddings)[0].T
        # Far from the data nothing is known, but the likeliest class stays the first.
        belief = 1 / kernels.K + nearness.clip(min=1e-6)[:, None] * (belief - 1 / kernels.K)
        return belief, kernels.memberships(features)[self.leader].argmax(axis=1)
