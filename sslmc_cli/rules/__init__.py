"""What is decided from the labels: one rule a file."""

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

# A rule's place here picks its colour and dash.
RULES: dict[str, Rule] = {
    rule.name: rule
    for rule in (
        pcssl.RULE,
        voting.RULE,
        predictive.RULE,
        noise_aware.RULE,
        centroid.RULE,
        supervised.RULE,
        plurality.RULE,
        soft_plurality.RULE,
    )
}
# These need the test rows of `experiment: compare`.
CLASSIFIERS: dict[str, Rule] = {
    rule.name: rule
    for rule in (
        nearest_neighbour.RULE,
        logistic.RULE,
        label_spreading.RULE,
        em.RULE,
        cluster_kernel.RULE,
    )
}
REFERENCE = pcssl.RULE  # every rule's gap is measured from it, but in a comparison
