"""The numbers that the paper prints."""

from collections.abc import Iterator

from sslmc_cli.replication.check import Check, confirmed, corrected, table
from sslmc_cli.theory.min_labels import min_labels

BAYES_ERRORS = {0.25: 0.6004, 1: 0.4114, 5: 0.0083}  # by δ, for K = 3
MIN_LABELS = {3: 2.5, 4: 4.33, 5: 6.42, 6: 8.7}  # l_K, by K
TABLE_2 = {  # classes, l_K, and the decimal place to which it is printed
    "16K ImageNet": (15_589, 143_911, 0),
    "22K ImageNet": (21_841, 208_992, 0),
    "21K WebData": (21_171, 201_921, 0),
    "97K WebData": (96_812, 1_070_000, -4),
}


def checks() -> Iterator[Check]:
    """Recompute the Bayes errors and the values of l_K that the paper prints, to its digits."""
    errors = table(K=3, delta=list(BAYES_ERRORS), l=0, nRep=2, methods="pcssl")["bayes_error"]
    for (delta, printed), recomputed in zip(BAYES_ERRORS.items(), errors, strict=True):
        claim = f"e_B for K = 3, δ = {delta}"
        if delta == 0.25:  # rounded twice, it seems: 0.600349 → 0.60035 → 0.6004
            yield corrected(
                claim, f"{printed}", f"{recomputed:.6f}", 5e-5 < printed - recomputed < 5.5e-5
            )
        else:
            yield confirmed(
                claim, f"{printed}", f"{recomputed:.6f}", round(recomputed, 4) == printed
            )
    for K, printed in MIN_LABELS.items():
        recomputed = min_labels(K)
        yield confirmed(
            f"l_K for K = {K}", f"{printed}", f"{recomputed:.4f}", round(recomputed, 2) == printed
        )
    for name, (K, printed, place) in TABLE_2.items():
        recomputed = min_labels(K)
        yield confirmed(
            f"Table 2: {name}",
            f"{printed:,}",
            f"{recomputed:,.1f}",
            round(recomputed, place) == printed,
        )
