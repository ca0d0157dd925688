"""The paper's Monte Carlo estimate of l_K (Section 6.2), as a check on the exact value."""

from collections.abc import Sequence

import numpy as np

from sslmc_cli.simulation.moments import Estimates

LABELS_UNTIL_NAMED = "labels", "waiting"


def labels_until_named(priors: Sequence[float], rng: np.random.Generator, trials: int) -> Estimates:
    """Simulate how many random labels it takes until K − 1 of the K classes are seen.

    Classes first appear in the order of independent exponential clocks. The wait for the next new
    class is geometric in the weight of those still unseen, so repeats need not be drawn.
    """
    weights = np.array(priors)
    latest_first = np.argsort(-rng.standard_exponential((trials, len(weights))) / weights, axis=1)
    unseen_weight = weights[latest_first].cumsum(axis=1)[:, 1:].clip(max=1 - 1e-16)
    waits = np.ceil(rng.standard_exponential(unseen_weight.shape) / -np.log1p(-unseen_weight)).clip(
        min=1
    )
    return Estimates.of({LABELS_UNTIL_NAMED: waits.sum(axis=1)[None]})
