"""A comparison over all its tables: the means and the tests, or the main table of a paper."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from sslmc_cli.errors import InputError, quoted, suggest
from sslmc_cli.figures.cases import Curves
from sslmc_cli.figures.contenders import Contest, budget_of, contests
from sslmc_cli.result_table import Table, join, plain
from sslmc_cli.results.markup import Cell
from sslmc_cli.simulation.split_scores import DIGITS, friedman_p, wilcoxon_p

VERDICTS = {"better": "+", "level": "", "worse": "−"}  # with their marks
FORMATS = {"error": ".3f", "rank": ".2f", "p": "#.2g", "friedman_p": "#.2g"}


class Summary:
    def __init__(
        self, curves: Curves, reference: str | None = None, *, is_area: bool = False
    ) -> None:
        self.contests, self.budget = contests(curves, is_area=is_area), budget_of(curves)
        self.metrics = " or ".join(dict.fromkeys(case.metric.name for case, _ in curves))
        everyone = {name: own for one in self.contests for name, own in one.contenders.items()}
        if reference is None:
            first = (name for name, own in everyone.items() if own.rule == own.case.reference)
            reference = next(first, next(iter(everyone)))
        unspaced = {name.replace(" ", ""): name for name in everyone}
        self.reference = unspaced.get(reference.replace(" ", ""), "")
        if not self.reference:
            mend = suggest(reference, everyone)
            raise InputError(f"--reference: no curve is named {quoted(reference)}; {mend}")

    def _heading(self, contest: Contest) -> dict[str, Any]:
        conditions = dict(contest.conditions)
        if "features" in conditions:
            conditions["features"] = ", ".join(conditions["features"] or ["default"])
        return conditions | {self.budget: contest.budget}

    def _verdicts(self, contest: Contest, name: str) -> list[str]:
        tables = range(len(contest.tables))
        return [contest.verdict(name, table, self.reference) for table in tables]

    @cached_property  # with ties among a few tables, an exact test takes seconds
    def over_tables(self) -> Table:
        """A row for each budget and method, and for each condition that is swept."""
        parts = []
        for contest in self.contests:
            names, errors = list(contest.contenders), contest.errors
            p, friedman = np.full(len(names), np.nan), friedman_p(errors)
            if self.reference in names:
                p = wilcoxon_p(errors, names.index(self.reference))
            for place, name in enumerate(names):
                counts = Counter(filter(None, self._verdicts(contest, name)))
                parts.append(
                    {"method": name, **self._heading(contest)}
                    | {"error": errors[place].mean(), "rank": contest.ranks[place]}
                    | {own: counts[own] if counts else None for own in VERDICTS}
                    | {"p": p[place], "friedman_p": friedman}
                )
        return join(parts)

    def by_table(self) -> Table:
        """A row for each budget, table and method."""
        return join(
            [
                self._heading(contest)
                | {"data": data, "method": name, "error": contest.errors[place, table]}
                | {"sd": _deviation(contest, name, table)}
                | {"verdict": contest.verdict(name, table, self.reference)}
                for contest in self.contests
                for table, data in enumerate(contest.table_names(is_short=False))
                for place, name in enumerate(contest.contenders)
            ]
        )

    def blocks_over_tables(self) -> list[list[list[Cell]]]:
        """The header, and then the rows of each budget, rounded."""
        table = self.over_tables
        columns = [
            [Cell(_rounded(key, own)) for own in values.tolist()] for key, values in table.items()
        ]
        rows = (list(row) for row in zip(*columns, strict=True))
        blocks = [[next(rows) for _ in contest.contenders] for contest in self.contests]
        return [[list(map(Cell, table))], *blocks]

    def blocks_by_table(self) -> list[list[list[Cell]]]:
        """The header, and for each budget a row for each table, with the mean ranks below."""
        names = list(dict.fromkeys(name for own in self.contests for name in own.contenders))
        blocks = [[list(map(Cell, [*self._heading(self.contests[0]), "data", *names]))]]
        for contest in self.contests:
            start, rows = [Cell(plain(own)) for own in self._heading(contest).values()], []
            for table, data in enumerate(contest.table_names(is_short=True)):
                cells = (self._cell(contest, name, table) for name in names)
                rows.append([*start, Cell(data), *cells])
            ranks = dict(zip(contest.contenders, contest.ranks, strict=True))
            last = (Cell(_rounded("rank", ranks.get(name))) for name in names)
            blocks += [rows, [[*start, Cell("mean rank"), *last]]]
        return blocks

    def _cell(self, contest: Contest, name: str, table: int) -> Cell:
        if not (own := contest.cells.get((name, table))):
            return Cell("")
        deviation = _rounded("error", _deviation(contest, name, table))
        text = _rounded("error", own["error"]) + (f" ± {deviation}" if deviation else "")
        is_best = not round(own["error"] - np.nanmin(contest.errors[:, table]), DIGITS)
        return Cell(text, is_best, VERDICTS.get(contest.verdict(name, table, self.reference), ""))

    def caption(self, *, is_by_table: bool) -> str:
        if is_by_table:
            return (
                f"{self.metrics}: mean ± sd over the splits; the best is bold or starred, "
                f"+ is better than {self.reference} and − is worse"
            )
        return (
            f"mean {self.metrics} and rank; tables on which a method is better than "
            f"{self.reference}, level with it or worse; p is against {self.reference} too"
        )

    def notes(self) -> Iterator[str]:
        if any(np.isnan(own.errors).any() for own in self.contests):
            yield "a method that is not on every table has no mean error or rank"
        if len({len(own.tables) for own in self.contests}) > 1:
            yield "the rows are means over different tables, so compare them only within a budget"
        if any(np.isnan(row["stderr"]) for own in self.contests for row in own.cells.values()):
            yield "one split gives no interval, and so no verdict; raise fits"
        trials = {
            ((place, table), row["nRep"])
            for place, contest in enumerate(self.contests)
            for (_, table), row in contest.cells.items()
        }
        if len(trials) > len(dict(trials)):
            yield "nRep differs between methods, so they share their splits but not their labels"


def _deviation(contest: Contest, name: str, table: int) -> float:
    scores = contest.cells.get((name, table), {}).get("scores", ())
    return float(np.std(scores, ddof=1)) if len(scores) > 1 else np.nan


def _rounded(key: str, value: Any) -> str:
    is_number = key in FORMATS and value is not None and value == value
    return f"{value:{FORMATS[key]}}" if is_number else plain(value)
