"""Rough times of a trial on one core. They shape the schedule, and the budgets of plan."""

from math import inf
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sslmc_cli.experiments.curve_case import CurveCase


def trial_seconds(case: "CurveCase") -> float:
    K, labels, reports = case.K, case.ls[-1], len(case.ls)
    steps = K * 2 ** (K - 1) if K <= 12 else 0  # of the sum over subsets
    if case.estimator == "importance":
        return 1e-9 * reports * (100 * K * K + 4 * steps)
    per_label, per_report = {
        "average": (4 * K * K, 2.5 * steps),
        "compiled": (25 * K, 0),
        "scipy": (10 * K, 60_000 + 150 * K * K),
    }[case.solver]
    per_label += 40 * K * bool(case.components or case.learnt)
    per_report += (200 * K * K + 12 * steps) * ("predictive" in case.methods)
    fitting = 100_000 * K * K * (case.u < inf)
    return 1e-9 * (labels * per_label + reports * per_report + fitting + 20)
