"""What Section 8.1 reads from Figures 4 to 11."""

from collections.abc import Iterator

import numpy as np

from sslmc_cli.replication.check import SIGMAS, Check, confirmed, corrected, listed, table
from sslmc_cli.result_table import Table, where
from sslmc_cli.theory.min_labels import min_labels

CLASSES, DELTAS = (3, 4, 5, 6), (0.25, 1, 5)
L_MAX_FOR_THREE = {0.25: 1000, 1: 100, 5: 20}  # by δ, for K = 3
PEAKS_FOR_SIX = {0.25: 50, 1: 17, 5: 6}  # by δ, for K = 6: the l ≤ 50 with the largest gap


def _labels_to_halve(rows: Table) -> int:
    """Return the first l at which a curve's excess risk is under half of its first value."""
    return int(rows["l"][np.argmax(rows["excess"] < rows["excess"][0] / 2)])


def slopes() -> Iterator[Check]:
    """Check that both rules' excess risk falls exponentially in l, at the rate of the theory."""
    tails = table(
        experiment="bounds",
        K=3,
        cases=[
            {"delta": delta, "l": [step * multiple for multiple in (2, 3, 4)]}
            for delta, step in ((0.25, 5000), (1, 400), (5, 20))
        ],
    )
    worst = np.abs(tails["fitted_exponent"] / tails["exponent"] - 1).max()
    yield confirmed(
        "Both rules' excess falls exponentially, K = 3",
        "yes",
        f"slopes within {worst:.1%} of theory",
        worst < 0.05,
    )


def curves() -> Iterator[Check]:
    """Check what the paper reads from the curves of PC_SSL and Voting in Figures 4 to 11.

    The gap is Voting's error minus PC_SSL's.
    """
    cases = [
        {"K": K, "delta": delta, "l_max": L_MAX_FOR_THREE[delta] if K == 3 else 50}
        for K in CLASSES
        for delta in DELTAS
    ]
    rows = table(cases=cases)
    pcssl, voting = (
        {
            (K, delta): where(rows, K=K, delta=delta, method=method)
            for K in CLASSES
            for delta in DELTAS
        }
        for method in ("pcssl", "voting")
    )

    not_behind = rows["gap"] >= -SIGMAS * rows["gap_stderr"] - 1e-12
    yield confirmed(
        "PC_SSL is never behind, Figures 4 to 11",
        "yes",
        f"at {not_behind.mean():.0%} of points",
        not_behind,
    )
    peak_share = [voting[3, delta]["gap"].max() / voting[3, delta]["excess"][0] for delta in DELTAS]
    yield confirmed(
        "Peak gap ÷ no-label excess, K = 3, δ = 5",
        "similar rules",
        f"{peak_share[2]:.3f}",
        peak_share[2] < 0.02,
    )
    yield confirmed(
        "Peak gap ÷ no-label excess, K = 3, δ = 0.25, 1, 5",
        "falls",
        listed(peak_share, 3),
        np.diff(peak_share) < 0,
    )
    initial_excess = pcssl[3, 0.25]["excess"][0]
    yield confirmed(
        "Excess at l = 0, K = 3, δ = 0.25",
        "about 0.06",
        f"{initial_excess:.4f}",
        abs(initial_excess - 0.06) < 0.01,
    )
    halving = [_labels_to_halve(pcssl[3, delta]) for delta in DELTAS]
    yield confirmed(
        "Labels to halve the excess, δ = 0.25, 1, 5",
        "falls",
        listed(halving, 0),
        np.diff(halving) < 0,
    )
    early_excess = [curve["excess"][int(min_labels(K))] for (K, _), curve in pcssl.items()]
    yield confirmed(
        "Excess with fewer than l_K labels",
        "above 0",
        f"{min(early_excess):.3f} or more",
        min(early_excess) > 0.01,
    )

    first_gaps = np.array([curve["gap"][:2] for curve in voting.values()])
    yield confirmed(
        "The gap at l = 0 and l = 1",
        "0",
        f"{np.abs(first_gaps).max():.0e}",
        np.abs(first_gaps) < 1e-6,
    )
    gaps = [voting[3, delta]["gap"] for delta in DELTAS]
    peaks = [int(gap.argmax()) for gap in gaps]
    text = f"peaks at l = {listed(peaks, 0)}"
    yield confirmed(
        "The gap, K = 3, δ = 0.25, 1, 5",
        "rises, then falls",
        text,
        [gap[-1] < gap.max() / 2 for gap in gaps],
    )
    share_left = [pcssl[K, 1]["excess"][10] / pcssl[K, 1]["excess"][0] for K in CLASSES]
    yield confirmed(
        "Share of excess left at l = 10, K = 3 to 6",
        "grows with K",
        listed(share_left, 2),
        np.diff(share_left) > 0,
    )


def relative_gap() -> Iterator[Check]:
    """Check whether Voting's relative gap to PC_SSL falls with δ for K = 6, as for K = 3.

    The paper says that it does, up to l = 50. In fact it is larger at δ = 1 than at δ = 0.25.
    """
    cases = [{"delta": delta, "l": [0, l]} for delta, l in PEAKS_FOR_SIX.items()]
    rows = table(K=6, cases=cases, methods="voting", nRep=100_000)
    peak_share = rows["gap"][1::2] / rows["excess"][::2]
    yield corrected(
        "Peak gap ÷ no-label excess, K = 6, δ = 0.25, 1, 5",
        "falls",
        listed(peak_share, 3),
        10 * peak_share[2] < peak_share[0] < peak_share[1],
    )


def checks() -> Iterator[Check]:
    """Run the checks of Section 8.1, where the learnt model is correct."""
    yield from slopes()
    yield from curves()
    yield from relative_gap()
