"""Stage 1, clusters from unlabelled points: one learner a file."""

from sslmc_cli.learners import gaussian, kmeans

# The values of `learner`, of which the first is the default. clusterer.py calls each as
# fit(x, clusters, seed), for a fitted scikit-learn estimator.
BUILT_IN = {"gaussian": gaussian.fit, "kmeans": kmeans.fit}
