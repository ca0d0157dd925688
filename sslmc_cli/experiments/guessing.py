"""Rough times of the work that is not trials. They shape the schedule and the first estimate."""

from sslmc_cli.experiments.case import Case
from sslmc_cli.experiments.min_labels import MinLabelsCase
from sslmc_cli.experiments.settings import WithModel

FIGURE_SECONDS = 0.6


def preparing_seconds(case: Case) -> float:
    """For a closed form, or for finding the regions of general components before the trials."""
    if isinstance(case, MinLabelsCase):
        return 1e-6 * (case.samples or 0) * (case.K or 0)
    if isinstance(case, WithModel) and case.components:
        from sslmc_cli.models.families import sample_space

        is_continuous = sample_space(case.components[0]) == "continuous"
        return (5e-4 if is_continuous else 2e-5) * case.K**2
    return 0
