"""What Section 8 reads from its figures."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from sslmc_cli.cases.curve import CurveCase
from sslmc_cli.output.table import Table, where
from sslmc_cli.pipeline import load
from sslmc_cli.planning import limiting_excess
from sslmc_cli.replication.check import SIGMAS, Check, confirmed, corrected, table
from sslmc_cli.rules import RULES
from sslmc_cli.theory.min_labels import min_labels

CLASSES, DELTAS = (3, 4, 5, 6), (0.25, 1, 5)
L_MAX_FOR_THREE = {0.25: 1000, 1: 100, 5: 20}


def _listed(values: Iterable[Any], digits: int) -> str:
    return ", ".join(f"{value:.{digits}f}" for value in values)


def _labels_to_halve(rows: Table) -> int:
    return int(rows["l"][np.argmax(rows["excess"] < rows["excess"][0] / 2)])


def correct_model_checks() -> Iterator[Check]:
    cases = [
        {"K": K, "delta": d, "l_max": L_MAX_FOR_THREE[d] if K == 3 else 50}
        for K in CLASSES
        for d in DELTAS
    ]
    rows = table(cases=cases)
    pcssl, voting = (
        {(K, d): where(rows, K=K, delta=d, method=m) for K in CLASSES for d in DELTAS}
        for m in ("pcssl", "voting")
    )

    tails = table(
        experiment="bounds",
        K=3,
        cases=[
            {"delta": d, "l": [n * k for k in (2, 3, 4)]}
            for d, n in ((0.25, 5000), (1, 400), (5, 20))
        ],
    )
    worst = np.abs(tails["fitted_exponent"] / tails["exponent"] - 1).max()
    yield confirmed(
        "Both errors fall exponentially, K = 3",
        "yes",
        f"slopes within {worst:.1%} of theory",
        worst < 0.05,
    )
    ahead = rows["gap"] >= -SIGMAS * rows["gap_stderr"] - 1e-12
    yield confirmed(
        "PC_SSL is never behind, Figures 4 to 11", "yes", f"at {ahead.mean():.0%} of points", ahead
    )
    share = [voting[3, d]["gap"].max() / voting[3, d]["excess"][0] for d in DELTAS]
    yield confirmed(
        "Peak gap over e_0 − e_B at δ = 5", "similar rules", f"{share[2]:.3f}", share[2] < 0.02
    )
    yield confirmed("The same at δ = 0.25, 1, 5", "falls", _listed(share, 3), np.diff(share) < 0)
    room = pcssl[3, 0.25]["excess"][0]
    yield confirmed("e_0 − e_B at δ = 0.25", "about 0.06", f"{room:.4f}", abs(room - 0.06) < 0.01)
    halving = [_labels_to_halve(pcssl[3, d]) for d in DELTAS]
    yield confirmed(
        "Labels to halve the excess, δ = 0.25, 1, 5",
        "falls",
        _listed(halving, 0),
        np.diff(halving) < 0,
    )
    early = [own["excess"][int(min_labels(K))] for (K, _), own in pcssl.items()]
    yield confirmed(
        "Excess with fewer than l_K labels",
        "above 0",
        f"{min(early):.3f} or more",
        min(early) > 0.01,
    )

    first = np.array([own["gap"][:2] for own in voting.values()])
    yield confirmed(
        "The gap at l = 0 and l = 1", "0", f"{np.abs(first).max():.0e}", np.abs(first) < 1e-6
    )
    gaps = [voting[3, d]["gap"] for d in DELTAS]
    peaks = [int(gap.argmax()) for gap in gaps]
    text = f"peaks at l = {_listed(peaks, 0)}"
    yield confirmed(
        "The gap, K = 3, δ = 0.25, 1, 5",
        "rises, then falls",
        text,
        [gap[-1] < gap.max() / 2 for gap in gaps],
    )
    left = [pcssl[K, 1]["excess"][10] / pcssl[K, 1]["excess"][0] for K in CLASSES]
    yield confirmed(
        "Share of excess left at l = 10, K = 3 to 6",
        "stretched: grows",
        _listed(left, 2),
        np.diff(left) > 0,
    )


def wrong_model_checks() -> Iterator[Check]:
    config = {"K": 3, "delta": 2.5, "bias": "0..5 by 0.25", "l_max": 50, "methods": "pcssl"}
    rows = table(**config)
    error, excess, stderr = (rows[key].reshape(21, 51) for key in ("error", "excess", "stderr"))
    cases = [case for case in load(config).cases if isinstance(case, CurveCase)]
    limits = np.array([limiting_excess(case.scenario, RULES["pcssl"]) for case in cases])

    yield confirmed(
        "Excess under any shift v > 0",
        "above 0",
        f"{excess[1:].min():.4f} or more",
        excess[1:] > 0.005,
    )
    small = slice(1, 5)
    settled = np.abs(excess[small, 50] - limits[small]).max()
    falling = np.diff(excess[small, :12]) < 0
    text = f"within {settled:.0e} of it at l = 50"
    yield confirmed(
        "For v ≤ 1 the error falls to e_B + ε", "yes", text, settled < 1e-3 and falling.all()
    )
    yield confirmed(
        "ε for v = 0, 1, …, 5", "grows", _listed(list(limits[::4]), 3), np.diff(limits) > 0
    )
    close = table(**config | {"l_max": 6, "nRep": 200_000})
    early, spread = (close[key].reshape(21, 7) for key in ("error", "stderr"))
    dip = np.maximum.accumulate(early) - early
    disordered = list(np.flatnonzero((dip > SIGMAS * np.sqrt(2) * spread + 1e-12).any(axis=0)))
    ordered_later = np.diff(error[:, 7:], axis=0) > -SIGMAS * (stderr[1:] + stderr[:-1])[:, 7:]
    text = f"except at l = {_listed(disordered, 0)}"
    holds = 1 in disordered and set(disordered) <= {1, 2} and ordered_later.all()
    yield corrected("A lower v gives a lower curve", "always", text, holds)
    few, many = error[10, 2], error[10, 50]
    yield corrected(
        "Error at v = 2.5, from l = 2 to 50",
        "falls",
        f"{few:.3f} rises to {many:.3f}",
        many - few > 0.05,
    )
    drop = error[:, 0] - error.min(axis=1)
    yield confirmed(
        "Fall of the error, v = 0, 1, …, 5",
        "flattens",
        _listed(list(drop[::4]), 2),
        np.diff(drop[::4]) < 0,
    )
    text = f"{error[20].min():.3f} to {error[20].max():.3f}"
    yield confirmed("Error at v = 5", "about 2/3", text, np.abs(error[20] - 2 / 3) < 0.02)
