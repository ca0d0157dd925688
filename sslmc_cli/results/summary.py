"""Lay out a comparison's standings for printing: over all tables, or with a row for each."""

from typing import Any

import numpy as np

from sslmc_cli.comparison.contenders import Contest
from sslmc_cli.comparison.intervals import DIGITS
from sslmc_cli.comparison.standings import Standings, deviation
from sslmc_cli.result_table import plain
from sslmc_cli.results.markup import Cell

MARKS = {"better": "+", "worse": "−"}
FORMATS = {"error": ".3f", "rank": ".2f", "p": "#.2g", "friedman_p": "#.2g"}
NEED_SEVERAL_TABLES = ("rank", "p", "friedman_p")


class Summary(Standings):
    """A comparison's standings, with the cells and the caption in which they are printed."""

    @property
    def _has_several_tables(self) -> bool:
        return any(len(contest.tables) > 1 for contest in self.contests)

    def blocks_over_tables(self) -> list[list[list[Cell]]]:
        """Return the header, and then the rows of each budget, rounded."""
        hidden = () if self._has_several_tables else NEED_SEVERAL_TABLES
        table = {key: values for key, values in self.over_tables.items() if key not in hidden}
        columns = [
            [Cell(_rounded(key, value)) for value in values.tolist()]
            for key, values in table.items()
        ]
        rows = (list(row) for row in zip(*columns, strict=True))
        blocks = [[next(rows) for _ in contest.contenders] for contest in self.contests]
        return [[list(map(Cell, table))], *blocks]

    def blocks_by_table(self) -> list[list[list[Cell]]]:
        """Return the header, and for each budget a row for each table and one of mean ranks."""
        names = list(
            dict.fromkeys(name for contest in self.contests for name in contest.contenders)
        )
        blocks = [[list(map(Cell, [*self.heading(self.contests[0]), "data", *names]))]]
        for contest in self.contests:
            heading_cells, rows = (
                [Cell(plain(value)) for value in self.heading(contest).values()],
                [],
            )
            for table, data in enumerate(contest.table_names(is_short=True)):
                cells = (self._cell(contest, name, table) for name in names)
                rows.append([*heading_cells, Cell(data), *cells])
            blocks.append(rows)
            if self._has_several_tables:
                ranks = dict(zip(contest.contenders, contest.ranks, strict=True))
                rank_cells = (Cell(_rounded("rank", ranks.get(name))) for name in names)
                blocks.append([[*heading_cells, Cell("mean rank"), *rank_cells]])
        return blocks

    def _cell(self, contest: Contest, name: str, table: int) -> Cell:
        """Format a method's error on one table as "mean ± deviation", with its verdict's mark."""
        if not (row := contest.cells.get((name, table))):
            return Cell("")
        spread = _rounded("error", deviation(contest, name, table))
        text = _rounded("error", row["error"]) + (f" ± {spread}" if spread else "")
        is_best = not round(row["error"] - np.nanmin(contest.errors[:, table]), DIGITS)
        return Cell(text, is_best, MARKS.get(contest.verdict(name, table, self.reference), ""))

    def caption(self, *, is_by_table: bool) -> str:
        """Return the caption that says what the printed cells and marks mean."""
        if is_by_table:
            return (
                f"Cells are the mean {self.metrics} ± its standard deviation over the splits. The "
                f"best is bold or starred. + is better than {self.reference}, and − is worse."
            )
        verdicts = f"better than {self.reference}, level with it, or worse"
        if not self._has_several_tables:
            return (
                f"Each row has a method's mean {self.metrics}. A 1 marks whether it is {verdicts}."
            )
        return (
            f"Each row has a method's mean {self.metrics} and rank, and counts the tables on which "
            f"it is {verdicts}. p tests it against {self.reference} over all the tables."
        )


def _rounded(key: str, value: Any) -> str:
    """Format a value of the column key with that column's digits, if it is a number."""
    is_number = key in FORMATS and value is not None and value == value  # NaN is not
    return f"{value:{FORMATS[key]}}" if is_number else plain(value)
