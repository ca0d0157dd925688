"""What is decided from the labels: one rule a file."""

from sslmc_cli.rules import (
    centroid,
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
# Only these names are closed to a user's function. It wins over a rule that came later.
RESERVED = ("pcssl", "voting", "predictive", "noise_aware", "centroid", "supervised")
REFERENCE = pcssl.RULE  # every rule's gap is measured from it
