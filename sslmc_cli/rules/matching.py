"""Stage 2 for one labelled set."""

import numpy as np
from numpy.typing import ArrayLike

from sslmc_cli.models.arrays import Indices
from sslmc_cli.rules import RULES
from sslmc_cli.rules.base import ClassicRule
from sslmc_cli.solvers.single import best_assignment


def match_components(
    log_joint: ArrayLike,
    labels: ArrayLike,
    rule: str = "pcssl",
    *,
    random_state: int | np.random.Generator | None = None,
) -> Indices:
    """Return the component of each class, from labelled points.

    log_joint[n, j] is log(η_j f_j(x_n)), and may be −inf. labels[n] is in 0..K−1. rule is "pcssl"
    or "voting". Ties, as between classes with no label, are broken at random by random_state.
    """
    served = {name: own for name, own in RULES.items() if isinstance(own, ClassicRule)}
    if rule not in served:
        raise ValueError(f"rule must be one of {', '.join(served)}, not {rule!r}")
    log_joint, labels = np.asarray(log_joint, dtype=float), np.asarray(labels)
    if log_joint.ndim != 2 or log_joint.shape[1] == 0 or labels.shape != log_joint.shape[:1]:
        raise ValueError("log_joint must have shape (n, K), and labels shape (n,)")
    if not np.all(log_joint < np.inf):
        raise ValueError("log_joint must not hold NaN or +inf")
    K = log_joint.shape[1]
    if not np.isin(labels, np.arange(K)).all():
        raise ValueError(f"labels must be whole numbers from 0 to {K - 1}")
    rng = np.random.default_rng(random_state)
    return best_assignment(served[rule].scores_of_set(log_joint, labels.astype(int), rng), rng)
