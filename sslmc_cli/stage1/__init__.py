"""Stage 1, clusters from unlabelled points: one learner a file."""

from sslmc_cli.stage1 import gaussian, kmeans

# The values of `learner`, of which the first is the default.
BUILT_IN = {learner.name: learner for learner in (gaussian.LEARNER, kmeans.LEARNER)}
