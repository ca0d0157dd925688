"""Goes once the commands no longer import it."""

from typing import Any

SECONDS_TO_SCALE_A_CELL = 2e-7


def Workload(report: Any) -> Any:
    return None
