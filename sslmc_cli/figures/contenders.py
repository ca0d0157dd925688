"""Who is compared with whom: the methods on each table, and their ranks. This draws nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.special import stdtrit

from sslmc_cli.choosers.base import AmongCandidates
from sslmc_cli.config.fields import differing
from sslmc_cli.figures.cases import Case, Curves, group
from sslmc_cli.result_table import Table, select, where
from sslmc_cli.rules.base import Rule

OF_CLUSTERS = ("learner", "memberships", "clusters", "clusters_per_K")
# A sweep over one of these makes several contenders of each method that it touches.
OF_METHODS = (*OF_CLUSTERS, "ties", "sampling", "pool", "scale")
WITHIN_A_TABLE = (*OF_METHODS, "name", "methods", "reference", "l", "l_per_K")
# One over these is another contest, whose errors are never averaged with the first's.
CONDITIONS = (
    "metric",
    "features",
    "test",
    "u",
    "label_noise",
    "seed",
    "fits",
    "nRep",
    "target_stderr",
)


@dataclass(frozen=True)
class Contender:
    """A method on one table."""

    rule: Rule
    case: Case
    swept: tuple[str, ...]  # the settings that tell it from its namesakes
    rows: Table  # with the 95% interval of its gap, too

    @property
    def identity(self) -> tuple[str, ...]:
        """The same on every table."""
        return self.rule.name, *(f"{key} = {vars(self.case)[key]}" for key in self.swept)


def _touches(key: str, case: Case, *, names_clusters: bool) -> bool:
    if key == "pool":
        return isinstance(case.sampling, AmongCandidates)
    if key == "ties":
        return names_clusters
    return key not in OF_CLUSTERS or names_clusters or case.sampling.uses_clusters


def _contenders(table: Curves, swept: Sequence[str]) -> Iterator[Contender]:
    for case, rows in table:
        for rule in (rule for rule in case.methods if rule.name in rows["method"]):
            own = where(rows, method=rule.name)
            own = select(own, np.unique(own["l"], return_index=True)[1])
            splits = own["nRep"] / ceil(case.nRep / case.fits)
            margin = stdtrit(splits - 1, 0.975) * own["gap_stderr"]
            own |= {"gap_low": own["gap"] - margin, "gap_high": own["gap"] + margin}
            has_floor = bool(np.isfinite(own["floor"]).any())
            keys = (key for key in swept if _touches(key, case, names_clusters=has_floor))
            yield Contender(rule, case, tuple(k for k in keys if vars(case)[k] is not None), own)


def _varied(tables: list[Curves]) -> set[str]:
    """The settings that differ between the cases on some table."""
    return {key for table in tables for key in differing([case for case, _ in table])}


def on_each_table(curves: Curves) -> list[tuple[Curves, list[Contender]]]:
    """A method that no swept setting touches stands once, as its first case has it."""
    tables = group(curves, WITHIN_A_TABLE)
    varied = _varied(tables)
    found = []
    for table in tables:
        first: dict[tuple[str, ...], Contender] = {}
        for own in _contenders(table, [key for key in OF_METHODS if key in varied]):
            first.setdefault(own.identity, own)
        found.append((table, list(first.values())))
    return found


def several_references(curves: Curves) -> Iterator[str]:
    """A note. Gaps are paired within a case, so a sweep has a reference for each of its values."""
    for _, contenders in on_each_table(curves):
        if sum(own.rule == own.case.reference for own in contenders) > 1:
            yield (
                "the sweep changes the reference too, and each gap is to the reference with the "
                "same settings, or else the first; to compare the settings, go by error and rank"
            )
            return


def budget_of(curves: Curves) -> str:
    """What the tables' numbers of labels have in common."""
    return "l_per_K" if all(case.l_per_K for case, _ in curves) else "l"


def contests(curves: Curves) -> tuple[list[str], list[Curves]]:
    """The conditions that are swept on some table, and the cases under each of their values."""
    tables = group(curves, (*WITHIN_A_TABLE, *CONDITIONS))
    varied = _varied(tables)
    keys = [
        key
        for key in CONDITIONS
        if key in varied or (key == "metric" and key in differing([case for case, _ in curves]))
    ]
    return keys, group(curves, set(vars(curves[0][0])) - set(keys))


def standings(curves: Curves, budget: str) -> Iterator[tuple[Contender, dict[str, float]]]:
    """Of one contest: each contender at each budget, over the tables that have that budget."""
    from scipy.stats import rankdata  # slow to import

    results = defaultdict(list)  # for each budget, each table's row of each contender
    for table, contenders in on_each_table(curves):
        unit = table[0][0].K if budget == "l_per_K" else 1
        for l in np.unique(np.concatenate([own.rows["l"] for own in contenders])):
            present = [own for own in contenders if l in own.rows["l"]]
            results[int(l) // unit].append([(own, where(own.rows, l=l)) for own in present])
    for labels, tables in sorted(results.items()):
        by_identity = defaultdict(list)
        for rows in tables:
            ranks = rankdata([row["error"].item() for _, row in rows])
            for (own, row), rank in zip(rows, ranks, strict=True):
                by_identity[own.identity].append((own, row | {"rank": np.array([rank])}))
        for found in by_identity.values():
            error, rank, low, high = (
                np.concatenate([row[key] for _, row in found])
                for key in ("error", "rank", "gap_low", "gap_high")
            )
            is_whole = len(found) == len(tables)  # a mean over other tables would compare with none
            better, worse = int(np.sum(high < 0)), int(np.sum(low > 0))
            yield (
                found[0][0],
                {
                    budget: labels,
                    "error": error.mean() if is_whole else np.nan,
                    "rank": rank.mean() if is_whole else np.nan,
                    "better": better,
                    "level": len(found) - better - worse,
                    "worse": worse,
                },
            )
