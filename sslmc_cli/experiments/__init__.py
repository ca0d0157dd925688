"""One file for each kind of experiment: its settings and its table."""

from sslmc_cli.experiments import (
    bounds,
    castelli_cover,
    compare,
    disjoint,
    error,
    labels_needed,
    min_labels,
    regions,
    stopping,
)
from sslmc_cli.experiments.base import Experiment

# The first is the default.
EXPERIMENTS: dict[str, Experiment] = {
    "error": error.EXPERIMENT,
    "bounds": bounds.EXPERIMENT,
    "castelli_cover": castelli_cover.EXPERIMENT,
    "compare": compare.EXPERIMENT,
    "disjoint": disjoint.EXPERIMENT,
    "labels_needed": labels_needed.EXPERIMENT,
    "min_labels": min_labels.EXPERIMENT,
    "regions": regions.EXPERIMENT,
    "stopping": stopping.EXPERIMENT,
}
