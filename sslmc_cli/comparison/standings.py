"""How the methods stand: means, ranks and tests over the tables, and each table's verdicts."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from sslmc_cli.comparison.contenders import Contest, budget_of, contests
from sslmc_cli.comparison.intervals import NO_VERDICT_FROM_A_COLUMN
from sslmc_cli.comparison.rank_tests import friedman_p, wilcoxon_p
from sslmc_cli.config.curves import Curves
from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.result_table import Table, join

VERDICTS = ("better", "level", "worse")


def deviation(contest: Contest, name: str, table: int) -> float:
    """Return the standard deviation of a method's error over one table's splits."""
    scores = contest.cells.get((name, table), {}).get("scores", ())
    return float(np.std(scores, ddof=1)) if len(scores) > 1 else np.nan


class Standings:
    def __init__(
        self, curves: Curves, reference: str | None = None, *, is_area: bool = False
    ) -> None:
        self.contests, self.budget = contests(curves, is_area=is_area), budget_of(curves)
        self.metrics = " or ".join(dict.fromkeys(case.metric.name for case, _ in curves))
        everyone = {
            name: contender
            for contest in self.contests
            for name, contender in contest.contenders.items()
        }
        if reference is None:
            first = (name for name, one in everyone.items() if one.rule == one.case.reference)
            reference = next(first, next(iter(everyone)))
        unspaced = {name.replace(" ", ""): name for name in everyone}
        self.reference = unspaced.get(reference.replace(" ", ""), "")
        if not self.reference:
            advice = suggest(reference, everyone)
            raise InputError(f"--reference: no curve is named {quoted(reference)}; {advice}")

    def heading(self, contest: Contest) -> dict[str, Any]:
        """Return the columns that tell a contest from the others."""
        conditions = dict(contest.conditions)
        if "features" in conditions:
            conditions["features"] = ", ".join(conditions["features"] or ["default"])
        return conditions | {self.budget: contest.budget}

    def _verdict_counts(self, contest: Contest, name: str) -> dict[str, int | None]:
        verdicts = (contest.verdict(name, n, self.reference) for n in range(len(contest.tables)))
        counts = Counter(filter(None, verdicts))
        return {verdict: counts[verdict] if counts else None for verdict in VERDICTS}

    @cached_property
    def over_tables(self) -> Table:
        """Make a row for each budget and method, and for each condition that is swept."""
        parts = []
        for contest in self.contests:
            names, errors = list(contest.contenders), contest.errors
            p, friedman = np.full(len(names), np.nan), friedman_p(errors)
            if self.reference in names:
                p = wilcoxon_p(errors, names.index(self.reference))
            for place, name in enumerate(names):
                parts.append(
                    {"method": name, **self.heading(contest)}
                    | {"error": errors[place].mean(), "rank": contest.ranks[place]}
                    | self._verdict_counts(contest, name)
                    | {"p": p[place], "friedman_p": friedman}
                )
        return join(parts)

    def by_table(self) -> Table:
        """Make a row for each budget, table and method."""
        return join(
            [
                self.heading(contest)
                | {"data": data, "method": name, "error": contest.errors[place, table]}
                | {"sd": deviation(contest, name, table)}
                | {"verdict": contest.verdict(name, table, self.reference)}
                for contest in self.contests
                for table, data in enumerate(contest.table_names(is_short=False))
                for place, name in enumerate(contest.contenders)
            ]
        )

    def notes(self) -> Iterator[str]:
        """Say where the standings could mislead, and why a cell is empty."""
        cells = [cell for contest in self.contests for cell in contest.cells.values()]
        if any(np.isnan(contest.errors).any() for contest in self.contests):
            yield "a method that is not on every table has no mean error or rank"
        if len({len(contest.tables) for contest in self.contests}) > 1:
            yield "the rows are means over different tables, so compare them only within a budget"
        if any(np.isnan(cell["overlap"]) for cell in cells):
            yield NO_VERDICT_FROM_A_COLUMN
        elif any(np.isnan(cell["stderr"]) for cell in cells):
            yield "one split gives no interval, and so no verdict; raise fits"
        trials = {
            ((place, table), row["nRep"])
            for place, contest in enumerate(self.contests)
            for (_, table), row in contest.cells.items()
        }
        if len(trials) > len(dict(trials)):
            yield "nRep differs between methods, so they share their splits but not their labels"
