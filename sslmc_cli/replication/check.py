"""One claim, with its verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sslmc_cli.pipeline import compute, load
from sslmc_cli.result_table import Table
from sslmc_cli.runner.trials import Execution

SIGMAS = 4.5  # hundreds of points are compared, and chance must fail none of them


@dataclass(frozen=True)
class Check:
    claim: str
    paper: str
    ours: str
    verdict: str


def confirmed(claim: str, paper: str, ours: str, holds: Any) -> Check:
    return Check(claim, paper, ours, "confirmed" if np.all(holds) else "MISMATCH")


def corrected(claim: str, paper: str, ours: str, correction_holds: Any) -> Check:
    """The paper differs, in a way that is understood. It is the correction that is tested."""
    return Check(claim, paper, ours, "corrected" if np.all(correction_holds) else "MISMATCH")


def listed(values: Iterable[Any], digits: int) -> str:
    return ", ".join(f"{value:.{digits}f}" for value in values)


def table(**config: Any) -> Table:
    return compute(load(config), Execution(jobs=1)).table


def agrees(rows: Table, column: str, expected: Any, slack: float = 1e-12) -> bool:
    return bool(np.all(np.abs(rows[column] - expected) <= SIGMAS * rows["stderr"] + slack))
