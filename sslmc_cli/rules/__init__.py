"""The rules, which turn labels into a classifier. Each file is one value of `methods`."""

from sslmc_cli.rules import (
    centroid,
    cluster_kernel,
    em,
    label_spreading,
    logistic,
    nearest_neighbour,
    noise_aware,
    pcssl,
    plurality,
    predictive,
    soft_plurality,
    supervised,
    voting,
)
from sslmc_cli.rules.base import Rule

# A rule's position here picks its colour and line style in figures.
_RULES = (pcssl, voting, predictive, noise_aware, centroid, supervised, plurality, soft_plurality)
RULES: dict[str, Rule] = {module.RULE.name: module.RULE for module in _RULES}
# These need the test rows of `experiment: compare`.
_CLASSIFIERS = (nearest_neighbour, logistic, label_spreading, em, cluster_kernel)
CLASSIFIERS: dict[str, Rule] = {module.RULE.name: module.RULE for module in _CLASSIFIERS}
REFERENCE = pcssl.RULE  # each rule's gap is measured from this rule, except in a comparison
