"""Section 8.2 and Figure 12, in two set-ups.

The authors' package shifts the model in Stage 3 only. Their text shifts it in Stage 2 as well.
"""

from collections.abc import Iterator

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.experiments.error import ErrorCase
from sslmc_cli.pipeline import load
from sslmc_cli.replication.check import SIGMAS, Check, confirmed, corrected, listed, table
from sslmc_cli.rules import RULES
from sslmc_cli.simulation.labels_needed import limiting_excess

MODEL = {"K": 3, "delta": 2.5, "bias": "0..5 by 0.25", "methods": "pcssl"}
SHIFTS = 21  # the values of bias, which is the paper's shift v
WHOLE_SHIFTS = slice(None, None, 4)  # v = 0, 1, …, 5
SMALL_SHIFTS = slice(1, 5)  # 0 < v ≤ 1
MIDDLE_SHIFT = 10  # v = 2.5


def _curves(bias_in: str, l_max: int, trials: int) -> tuple[Array, Array, Array]:
    """Simulate PC_SSL under each shift of the model, in the stages that bias_in names.

    Return the error, the excess risk and their standard error, each as [shift, l].
    """
    rows = table(**MODEL, bias_in=bias_in, l_max=l_max, nRep=trials)
    error, excess, stderr = (rows[key].reshape(SHIFTS, -1) for key in ("error", "excess", "stderr"))
    return error, excess, stderr


def _disordered(error: Array, stderr: Array) -> Array:
    """Return, for each l, whether some shift has a clearly lower error than a smaller shift."""
    dip = np.maximum.accumulate(error) - error
    return (dip > SIGMAS * np.sqrt(2) * stderr + 1e-12).any(axis=0)


def as_computed() -> Iterator[Check]:
    """Check Figure 12 as the authors computed it: the model is shifted only to classify."""
    error, excess, stderr = _curves("classification", 50, 10_000)
    cases = load(MODEL | {"bias_in": "classification", "l": 0}).cases
    limits = np.array(
        [
            limiting_excess(case.scenario, RULES["pcssl"])
            for case in cases
            if isinstance(case, ErrorCase)
        ]
    )
    least_excess = excess[1:].min()
    yield confirmed(
        "Excess under any shift v > 0",
        "above 0",
        f"{least_excess:.4f} or more",
        least_excess > 0.005,
    )

    distance_to_limit = np.abs(excess[SMALL_SHIFTS, 50] - limits[SMALL_SHIFTS]).max()
    holds = distance_to_limit < 1e-3 and np.all(np.diff(excess[SMALL_SHIFTS, :12]) < 0)
    text = f"within {max(distance_to_limit, 1e-5):.0e} of the limit at l = 50"
    yield confirmed("For a shift v ≤ 1 the error falls to a limit, e_B + ε", "yes", text, holds)
    text = listed(limits[WHOLE_SHIFTS], 3)
    yield confirmed(
        "The limiting excess ε for shifts v = 0, 1, …, 5", "grows", text, np.diff(limits) > 0
    )

    disordered = _disordered(error, stderr)
    text = f"at {np.mean(~disordered):.0%} of the values of l"
    yield confirmed("A smaller shift v gives a lower error", "always", text, ~disordered)
    drop = (error[:, 0] - error.min(axis=1))[WHOLE_SHIFTS]
    claim = "Fall of the error with labels, for shifts v = 0, 1, …, 5"
    yield confirmed(claim, "shrinks", listed(drop, 2), np.diff(drop) < 0)
    text = f"{error[-1].min():.3f} to {error[-1].max():.3f}"
    yield confirmed("Error at v = 5", "about 2/3", text, np.abs(error[-1] - 2 / 3) < 0.005)


def as_defined() -> Iterator[Check]:
    """Check Figure 12's claims as the text defines it: the model is shifted in matching too."""
    error, _, stderr = _curves("both", 50, 10_000)
    error_at_2, error_at_50 = error[MIDDLE_SHIFT, 2], error[MIDDLE_SHIFT, 50]
    yield corrected(
        "Both stages shifted: v = 2.5, l = 2 to 50",
        "the error falls",
        f"{error_at_2:.3f} rises to {error_at_50:.3f}",
        error_at_50 - error_at_2 > 0.05,
    )

    early_error, _, early_stderr = _curves("both", 6, 200_000)  # the dips are shallow
    disordered = np.append(_disordered(early_error, early_stderr), _disordered(error, stderr)[7:])
    disordered_l = np.flatnonzero(disordered)
    yield corrected(
        "Both stages shifted: a smaller shift v gives a lower error",
        "always",
        f"except at l = {listed(disordered_l, 0)}",
        1 in disordered_l and set(disordered_l) <= {1, 2},
    )


def checks() -> Iterator[Check]:
    """Run the checks of Section 8.2, where the learnt model is shifted from the true one."""
    yield from as_computed()
    yield from as_defined()
