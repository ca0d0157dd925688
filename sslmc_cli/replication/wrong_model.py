"""Section 8.2 and Figure 12, in two set-ups.

The authors' package shifts the model in Stage 3 only. Their text shifts it in Stage 2 as well.
"""

from collections.abc import Iterator

import numpy as np

from sslmc_cli.experiments.error import ErrorCase
from sslmc_cli.models.arrays import Array
from sslmc_cli.pipeline import load
from sslmc_cli.replication.check import SIGMAS, Check, confirmed, corrected, listed, table
from sslmc_cli.rules import RULES
from sslmc_cli.simulation.labels_needed import limiting_excess

MODEL = {"K": 3, "delta": 2.5, "bias": "0..5 by 0.25", "methods": "pcssl"}
SHIFTS = 21
WHOLE_SHIFTS = slice(None, None, 4)


def _curves(bias_in: str, l_max: int, trials: int) -> tuple[Array, Array, Array]:
    """[shift, l]: the error, the excess, and their standard error."""
    rows = table(**MODEL, bias_in=bias_in, l_max=l_max, nRep=trials)
    error, excess, stderr = (rows[key].reshape(SHIFTS, -1) for key in ("error", "excess", "stderr"))
    return error, excess, stderr


def _disordered(error: Array, stderr: Array) -> Array:
    """[l]: whether some curve lies below that of a smaller shift."""
    dip = np.maximum.accumulate(error) - error
    return (dip > SIGMAS * np.sqrt(2) * stderr + 1e-12).any(axis=0)


def as_computed() -> Iterator[Check]:
    error, excess, stderr = _curves("classification", 50, 10_000)
    cases = load(MODEL | {"bias_in": "classification", "l": 0}).cases
    limits = np.array(
        [limiting_excess(c.scenario, RULES["pcssl"]) for c in cases if isinstance(c, ErrorCase)]
    )
    least = excess[1:].min()
    yield confirmed(
        "Excess under any shift v > 0", "above 0", f"{least:.4f} or more", least > 0.005
    )

    small = slice(1, 5)
    settled = np.abs(excess[small, 50] - limits[small]).max()
    holds = settled < 1e-3 and np.all(np.diff(excess[small, :12]) < 0)
    text = f"within {max(settled, 1e-5):.0e} of it at l = 50"
    yield confirmed("For v ≤ 1 the error falls to e_B + ε", "yes", text, holds)
    text = listed(limits[WHOLE_SHIFTS], 3)
    yield confirmed("ε for v = 0, 1, …, 5", "grows", text, np.diff(limits) > 0)

    disordered = _disordered(error, stderr)
    text = f"at {np.mean(~disordered):.0%} of the values of l"
    yield confirmed("A lower v gives a lower curve", "always", text, ~disordered)
    drop = (error[:, 0] - error.min(axis=1))[WHOLE_SHIFTS]
    claim = "Fall of the error, v = 0, 1, …, 5"
    yield confirmed(claim, "flattens", listed(drop, 2), np.diff(drop) < 0)
    text = f"{error[-1].min():.3f} to {error[-1].max():.3f}"
    yield confirmed("Error at v = 5", "about 2/3", text, np.abs(error[-1] - 2 / 3) < 0.005)


def as_defined() -> Iterator[Check]:
    error, _, stderr = _curves("both", 50, 10_000)
    few, many = error[10, 2], error[10, 50]
    yield corrected(
        "Both stages shifted: v = 2.5, l = 2 to 50",
        "the error falls",
        f"{few:.3f} rises to {many:.3f}",
        many - few > 0.05,
    )

    early_error, _, early_stderr = _curves("both", 6, 200_000)  # the dips are shallow
    disordered = np.append(_disordered(early_error, early_stderr), _disordered(error, stderr)[7:])
    places = np.flatnonzero(disordered)
    yield corrected(
        "Both stages shifted: a lower v, a lower curve",
        "always",
        f"except at l = {listed(places, 0)}",
        1 in places and set(places) <= {1, 2},
    )


def checks() -> Iterator[Check]:
    yield from as_computed()
    yield from as_defined()
