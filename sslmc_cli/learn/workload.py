"""A guess at how long a fit takes, which is all that a progress line needs."""

from collections.abc import Callable
from dataclasses import dataclass

EM_PASSES = 20
SECONDS_TO_SCALE_A_CELL = 2e-7


def pass_seconds(rows: int, dimension: int, K: int) -> float:
    """One pass of one Gaussian mixture over the rows."""
    return rows * K * (25 + 2.5 * dimension) * 1e-9


@dataclass
class Workload:
    report: Callable[[float, float], None] = lambda done, left: None
    done: float = 0
    total: float = 0

    def expect(self, seconds: float) -> None:
        self.total += seconds
        self.advance(0)

    def advance(self, seconds: float) -> None:
        self.done += seconds
        self.report(self.done, max(self.total - self.done, 0))
