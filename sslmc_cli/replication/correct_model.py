"""What Section 8.1 reads from Figures 4 to 11."""

from collections.abc import Iterator

import numpy as np

from sslmc_cli.replication.check import SIGMAS, Check, confirmed, corrected, listed, table
from sslmc_cli.result_table import Table, where
from sslmc_cli.theory.min_labels import min_labels

CLASSES, DELTAS = (3, 4, 5, 6), (0.25, 1, 5)
L_MAX_FOR_THREE = {0.25: 1000, 1: 100, 5: 20}
PEAKS_FOR_SIX = {0.25: 50, 1: 17, 5: 6}  # the l, up to 50, at which the gap is largest


def _labels_to_halve(rows: Table) -> int:
    return int(rows["l"][np.argmax(rows["excess"] < rows["excess"][0] / 2)])


def slopes() -> Iterator[Check]:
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


def curves() -> Iterator[Check]:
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

    ahead = rows["gap"] >= -SIGMAS * rows["gap_stderr"] - 1e-12
    yield confirmed(
        "PC_SSL is never behind, Figures 4 to 11", "yes", f"at {ahead.mean():.0%} of points", ahead
    )
    share = [voting[3, d]["gap"].max() / voting[3, d]["excess"][0] for d in DELTAS]
    yield confirmed(
        "Peak gap over e_0 − e_B at δ = 5", "similar rules", f"{share[2]:.3f}", share[2] < 0.02
    )
    yield confirmed(
        "The same at δ = 0.25, 1, 5, K = 3", "falls", listed(share, 3), np.diff(share) < 0
    )
    room = pcssl[3, 0.25]["excess"][0]
    yield confirmed("e_0 − e_B at δ = 0.25", "about 0.06", f"{room:.4f}", abs(room - 0.06) < 0.01)
    halving = [_labels_to_halve(pcssl[3, d]) for d in DELTAS]
    yield confirmed(
        "Labels to halve the excess, δ = 0.25, 1, 5",
        "falls",
        listed(halving, 0),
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
    text = f"peaks at l = {listed(peaks, 0)}"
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
        listed(left, 2),
        np.diff(left) > 0,
    )


def relative_gap() -> Iterator[Check]:
    """The paper carries its findings for K = 3 over to more classes, up to l = 50."""
    cases = [{"delta": delta, "l": [0, l]} for delta, l in PEAKS_FOR_SIX.items()]
    rows = table(K=6, cases=cases, methods="voting", nRep=100_000)
    share = rows["gap"][1::2] / rows["excess"][::2]
    yield corrected(
        "Peak gap over e_0 − e_B, K = 6, δ = 0.25, 1, 5",
        "falls",
        listed(share, 3),
        10 * share[2] < share[0] < share[1],
    )


def checks() -> Iterator[Check]:
    yield from slopes()
    yield from curves()
    yield from relative_gap()
