"""How the methods stand: means, ranks and tests over the tables, and each table's verdicts."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from sslmc_cli.comparison.contenders import Contender, Contest, budget_of, contests
from sslmc_cli.comparison.error_contests import CHANCES, error_contests, quantity_of
from sslmc_cli.comparison.intervals import NO_VERDICT_FROM_A_COLUMN, median_interval
from sslmc_cli.comparison.rank_tests import friedman_p, wilcoxon_p
from sslmc_cli.config.curves import Curves
from sslmc_cli.config.fields import spelling
from sslmc_cli.config.names import Names
from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.result_table import Table, join

FEWEST_FOR_P = 6  # tables, with which Wilcoxon's test can give 2 / 2⁶


def contenders_of(all_contests: list[Contest]) -> dict[str, Contender]:
    """Collect the contenders of all these contests, by their names."""
    return {name: one for contest in all_contests for name, one in contest.contenders.items()}


def deviation(contest: Contest, name: str, table: int) -> float:
    """Return the standard deviation of a method's error over one table's splits."""
    scores = contest.cells.get((name, table), {}).get("scores", ())
    return float(np.std(scores, ddof=1)) if len(scores) > 1 else np.nan


def _named(typed: str, contenders: dict[str, Contender], names: Names) -> str:
    """Return the name of the contender that --reference means, by its key or as it is shown."""
    if typed in contenders:
        return typed
    titles = {name: contender.title(names) for name, contender in contenders.items()}
    for shown in (titles, {name: name for name in contenders}):
        exact = [name for name in contenders if shown[name] == typed]
        similar = [name for name in contenders if spelling(shown[name]) == spelling(typed)]
        if len(fitting := exact or similar) == 1:
            return fitting[0]
    raise InputError(
        f"--reference: no curve is named {quoted(typed)}; {suggest(typed, contenders)}"
    )


class Standings:
    """The standings of `experiment: compare`. names holds what is shown for methods and tables."""

    def __init__(
        self, curves: Curves, names: Names, reference: str | None = None, *, is_area: bool = False
    ) -> None:
        self.contests, self.budget = contests(curves, is_area=is_area), budget_of(curves)
        self.metrics = " or ".join(dict.fromkeys(case.metric.title for case, _ in curves))
        self.names, self.contenders = names, contenders_of(self.contests)
        if reference is None:
            everyone = self.contenders.items()
            first = (name for name, one in everyone if one.rule == one.case.reference)
            reference = next(first, next(iter(self.contenders)))
        self.reference = _named(reference, self.contenders, names)

    def heading(self, contest: Contest) -> dict[str, Any]:
        """Return the columns that tell a contest from the others."""
        conditions = dict(contest.conditions)
        if "features" in conditions:
            conditions["features"] = ", ".join(conditions["features"] or ["default"])
        return conditions | {self.budget: contest.budget}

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
                    | contest.verdict_counts(name, self.reference)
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
                for table, data in enumerate(contest.table_names())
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
        if 1 < (tables := max(len(contest.tables) for contest in self.contests)) < FEWEST_FOR_P:
            yield f"with {tables} tables p cannot reach 0.05; that takes {FEWEST_FOR_P} or more"
        trials = {
            ((place, table), row["nRep"])
            for place, contest in enumerate(self.contests)
            for (_, table), row in contest.cells.items()
        }
        if len(trials) > len(dict(trials)):
            yield "nRep differs between methods, so they share their splits but not their labels"


def estimate(contest: Contest, name: str) -> tuple[float, float, float]:
    """Return a method's value in `experiment: error`, and the two ends of its 95% interval.

    Over several mixtures the value is their median. All are NaN if the method has no row here.
    """
    cells = (contest.cells.get((name, mixture)) for mixture in range(len(contest.tables)))
    rows = [(cell["error"], cell["low"], cell["high"]) for cell in cells if cell]
    if not rows:
        return np.nan, np.nan, np.nan
    if len(contest.tables) == 1:
        return rows[0]
    values, lows, highs = np.transpose(rows)
    return float(np.median(values)), *median_interval(lows, highs)


class ErrorStandings:
    """The standings of `experiment: error`: each method's estimate and verdicts, by case and l."""

    def __init__(
        self, curves: Curves, names: Names, reference: str | None = None, column: str | None = None
    ) -> None:
        self.quantity = quantity_of(curves, column)
        self.contests = error_contests(curves, self.quantity)
        self.names, self.contenders = names, contenders_of(self.contests)
        self.has_mixtures = any(len(contest.tables) > 1 for contest in self.contests)
        self.fits = {case.fits for case, _ in curves if case.learner}
        self.references = {
            case.reference_rule.name: Contender(case.reference_rule, case, (), {})
            for case, _ in curves
        }
        if reference is not None:
            if self.quantity in CHANCES:
                raise InputError(f"--reference: {self.quantity} has no verdicts; leave it out")
            name = _named(reference, self.references | self.contenders, names)
            if [name] != list(self.references):
                raise InputError(
                    f"--reference: the result has only the gaps to {', '.join(self.references)}; "
                    f"run its config again with --set reference={name}"
                )
        cells = (cell for contest in self.contests for cell in contest.cells.values())
        self.judged = {cell["method"] for cell in cells if cell["verdict"]}

    def _method_columns(self, contest: Contest, name: str) -> dict[str, Any]:
        """Return one method's cells in a contest's row, by the suffixes of their columns."""
        columns = dict[str, Any](zip(("", "_low", "_high"), estimate(contest, name), strict=True))
        if name not in self.judged:
            return columns
        if not self.has_mixtures:
            return columns | {"_verdict": contest.verdict(name, 0, "")}
        counts = contest.verdict_counts(name, "")
        return columns | {f"_{verdict}": count for verdict, count in counts.items()}

    @cached_property
    def table(self) -> Table:
        """Make a row for each case and l, with a group of columns for each method."""
        rows = []
        for contest in self.contests:
            row = contest.conditions | {"l": contest.budget}
            if self.has_mixtures:
                row["mixtures"] = len(contest.tables)
            for name in self.contenders:
                for suffix, value in self._method_columns(contest, name).items():
                    if name + suffix in row:
                        problem = f"two columns of the summary would be named {name + suffix}"
                        raise InputError(f"{problem}; give the method {name} another name")
                    row[name + suffix] = value
            rows.append(row)
        return join(rows)

    def notes(self) -> Iterator[str]:
        """Say where the standings could mislead, and why a verdict is missing."""
        if any(len(one.cells) < len(one.contenders) * len(one.tables) for one in self.contests):
            yield "some mixtures have no row for a method, so its median and counts are of the rest"
        if self.fits:
            yield "the intervals allow for a poor optimum that no fit found; more fits narrow them"
        if len(self.contenders) > 1 and not self.judged and self.quantity not in CHANCES:
            yield (
                "there are no verdicts: they need two trials or fits, and a reference that ran; "
                "run with reference: one of the methods"
            )
