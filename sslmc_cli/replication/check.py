"""A checked claim with its verdict, and the helpers that all checks share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sslmc_cli.pipeline import compute, load
from sslmc_cli.result_table import Table
from sslmc_cli.runner.trials import Execution

# The tolerance, in standard errors. Hundreds of points are compared, and chance must fail none.
SIGMAS = 4.5


@dataclass(frozen=True)
class Check:
    """One row that `sslmc verify` prints."""

    claim: str
    paper: str  # what the paper says
    recomputed: str  # what sslmc finds
    verdict: str  # "confirmed", "corrected" or "MISMATCH"


def confirmed(claim: str, paper: str, recomputed: str, holds: Any) -> Check:
    """Record a paper's claim as confirmed if all of `holds` is true, and else as a mismatch."""
    return Check(claim, paper, recomputed, "confirmed" if np.all(holds) else "MISMATCH")


def corrected(claim: str, paper: str, recomputed: str, correction_holds: Any) -> Check:
    """Record a claim as corrected if all of correction_holds is true, and else as a mismatch.

    Use it where the paper is wrong in a way that is understood. The correction is what is tested.
    """
    return Check(claim, paper, recomputed, "corrected" if np.all(correction_holds) else "MISMATCH")


def listed(values: Iterable[Any], digits: int) -> str:
    """Join numbers with commas, each with this many decimal places."""
    return ", ".join(f"{value:.{digits}f}" for value in values)


def table(**config: Any) -> Table:
    """Run the experiment with these config keys in this process, and return its result table."""
    return compute(load(config), Execution(jobs=1)).table


def agrees(rows: Table, column: str, expected: Any, slack: float = 1e-12) -> bool:
    """Return whether a column is within SIGMAS standard errors, plus slack, of what is expected."""
    return bool(np.all(np.abs(rows[column] - expected) <= SIGMAS * rows["stderr"] + slack))
