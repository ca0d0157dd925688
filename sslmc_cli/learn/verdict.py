"""Whether the labels bear out the clusters. A posterior cannot tell: it assumes that they do."""

from dataclasses import dataclass

from scipy.special import bdtr

from sslmc_cli.arrays import Array

GOOD_SHARE = 0.85
LABELS_PER_CLASS = 5  # fewer can be matched by almost any clustering

UNVERIFIED, CONSISTENT, MISFIT = (
    "unverified",
    "consistent",
    "these clusters do not fit your classes",
)


@dataclass(frozen=True)
class Verdict:
    word: str
    reason: str


def judge(
    in_named_cluster: Array, held_out: Array, agreement: float, K: int, unnamed: int
) -> Verdict:
    """in_named_cluster and held_out have one value for each label; unnamed classes have none."""
    count, wanted = len(held_out), LABELS_PER_CLASS * K
    if count < wanted:
        inside = int(in_named_cluster.sum())
        if bdtr(inside, count, GOOD_SHARE) < 0.02:
            return Verdict(MISFIT, f"only {inside} of {count} labels lie in their class's cluster")
        return Verdict(
            UNVERIFIED, f"a check takes about {wanted} labels on random rows, and there are {count}"
        )
    foreseen = int((held_out > 0.5).sum())
    tally = f"the clusters foresee {foreseen} of {count} labels, each from the others"
    if foreseen < GOOD_SHARE * count:
        return Verdict(MISFIT, tally)
    if agreement < GOOD_SHARE:
        return Verdict(
            UNVERIFIED, f"{tally}, but the clusterings agree on only {agreement:.0%} of rows"
        )
    if unnamed:
        return Verdict(UNVERIFIED, f"{tally}, but no label checks the classes named by elimination")
    return Verdict(
        CONSISTENT, f"{tally}; that is a fair check only if the rows were picked at random"
    )
