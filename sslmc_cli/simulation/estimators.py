"""How the mean error of a scenario is estimated."""

from sslmc_cli.simulation.estimator import Estimator
from sslmc_cli.simulation.importance import Importance
from sslmc_cli.simulation.plain import Plain
from sslmc_cli.simulation.scenario import Scenario

ESTIMATORS: dict[str, Estimator] = {own.name: own for own in (Plain(), Importance())}


def deepest_estimator(scenario: Scenario) -> Estimator:
    """The one that sees the smallest excess risk, among those that support the scenario."""
    return Importance() if Importance().refusal(scenario) is None else Plain()
