"""Lay out a result's standings for printing, with readable names, rounded cells and a caption."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from math import floor, log10
from typing import Any

import numpy as np

from sslmc_cli.comparison.contenders import VERDICTS, Contest
from sslmc_cli.comparison.intervals import DIGITS
from sslmc_cli.comparison.standings import ErrorStandings, Standings, deviation, estimate
from sslmc_cli.config.curves import Curves
from sslmc_cli.config.names import Names, key_title, value_title
from sslmc_cli.config.stated_values import statement_of
from sslmc_cli.errors import InputError, listed
from sslmc_cli.result_table import Table, plain, select
from sslmc_cli.results.markup import Blocks, Cell, escaped

MARKS = {"better": "+", "worse": "−"}
FORMATS = {"error": ".3f", "rank": ".2f", "p": "#.2g", "friedman_p": "#.2g"}
NEED_SEVERAL_TABLES = ("rank", "p", "friedman_p")
COLUMN_TITLES = {"l": "labels", "name": "case", "friedman_p": "Friedman's p"}
COLUMNS_OF_WORDS = (
    "name",
    "data",
    "method",
    "learner",
    "sampling",
    "metric",
    "layout",
    "reference",
)
LEAST_DECIMAL = 1e-3  # a smaller number is written with a power of ten
MOST_DIGITS = 4  # of an estimate, however precise it is
LOPSIDED = 2  # an interval that reaches so many times further on one side gets no ±
FEWEST_FOR_INTERVAL = 6  # mixtures, for an interval of their median
SAME_VALUE = 1e-9  # relative: estimates so close are both the best


def at_label_counts(curves: Curves, ls: Sequence[int], budget: str) -> tuple[Curves, list[str]]:
    """Keep the rows whose budget, "l" or "l_per_K", is in ls. Note the cases that this empties.

    Without ls, all rows are kept. A number that no row has is refused.
    """
    if not ls:
        return curves, []
    budgets = [rows["l"] // (case.K if budget == "l_per_K" else 1) for case, rows in curves]
    present = np.unique(np.concatenate(budgets)).astype(int).tolist()
    if absent := [l for l in ls if l not in present]:
        raise InputError(f"--l: no row has {budget} = {absent[0]}; there are {listed(present, 12)}")
    kept = [
        (case, select(rows, np.isin(case_budgets, ls)))
        for (case, rows), case_budgets in zip(curves, budgets, strict=True)
        if np.isin(case_budgets, ls).any()
    ]
    emptied = sum(len(rows["l"]) > 0 for _, rows in curves) - len(kept)
    return kept, [
        f"--l leaves out {emptied} of the cases, which have no such row"
    ] if emptied else []


def _emphasis(markup: str) -> str:
    """Say how a format marks the best cell of a row."""
    return "starred" if markup == "text" else "bold"


def _header(key: str) -> Cell:
    return Cell(COLUMN_TITLES.get(key, key_title(key)), is_left=key in COLUMNS_OF_WORDS)


def _setting_cells(settings: Mapping[str, Any], names: Names, *, has_formulas: bool) -> list[Cell]:
    """Word the settings that head a row."""
    cells = []
    for key, value in settings.items():
        text = value_title(key, value)
        if key in ("name", "data", "reference"):
            cells.append(Cell(names.get(plain(value), text), has_formulas=has_formulas))
        elif key == "priors" and value is None:
            cells.append(Cell("equal"))
        elif isinstance(value, int | float):
            cells.append(Cell(text, is_number=True))
        else:
            cells.append(Cell(text))
    return cells


def _rounded(key: str, value: Any) -> Cell:
    """Format a number of a comparison's column key with that column's digits."""
    is_rounded = key in FORMATS and value is not None and value == value  # NaN is not
    return Cell(f"{value:{FORMATS[key]}}" if is_rounded else plain(value), is_number=True)


class Summary(Standings):
    """A comparison's standings: over all tables or, with is_by_table, with a row for each."""

    def __init__(
        self,
        curves: Curves,
        names: Names,
        reference: str | None = None,
        *,
        is_area: bool = False,
        is_by_table: bool = False,
        has_formulas: bool = False,
    ) -> None:
        super().__init__(curves, names, reference, is_area=is_area)
        self.is_by_table, self.has_formulas = is_by_table, has_formulas

    @property
    def _has_several_tables(self) -> bool:
        return any(len(contest.tables) > 1 for contest in self.contests)

    @property
    def table(self) -> Table:
        """The unrounded table, with keys in place of readable names."""
        return self.by_table() if self.is_by_table else self.over_tables

    def blocks(self, *, is_narrow: bool = False) -> Blocks:
        """Return the header, and then the rows of each budget. They have no narrower form."""
        return self._blocks_by_table() if self.is_by_table else self._blocks_over_tables()

    def _method(self, name: str) -> Cell:
        return Cell(self.contenders[name].title(self.names), has_formulas=self.has_formulas)

    def _heading_cells(self, contest: Contest) -> list[Cell]:
        return _setting_cells(self.heading(contest), self.names, has_formulas=self.has_formulas)

    def _blocks_over_tables(self) -> Blocks:
        heading_keys = ["method", *self.heading(self.contests[0])]
        hidden = [*heading_keys, *(() if self._has_several_tables else NEED_SEVERAL_TABLES)]
        table = {key: values for key, values in self.over_tables.items() if key not in hidden}
        columns = ([_rounded(key, value) for value in table[key].tolist()] for key in table)
        numbers = zip(*columns, strict=True)
        blocks = [[list(map(_header, [*heading_keys, *table]))]]
        for contest in self.contests:
            heading = self._heading_cells(contest)
            blocks.append(
                [[self._method(name), *heading, *next(numbers)] for name in contest.contenders]
            )
        return blocks

    def _blocks_by_table(self) -> Blocks:
        """Return the header, and for each budget a row for each table and one of mean ranks."""
        heading_keys = [*self.heading(self.contests[0]), "data"]
        blocks = [[[*map(_header, heading_keys), *map(self._method, self.contenders)]]]
        for contest in self.contests:
            heading, rows = self._heading_cells(contest), []
            for table, title in enumerate(contest.table_titles(self.names)):
                cells = (self._cell(contest, name, table) for name in self.contenders)
                is_given = title in self.names.values() or title == contest.tables[table].name
                rows.append(
                    [*heading, Cell(title, has_formulas=self.has_formulas and is_given), *cells]
                )
            blocks.append(rows)
            if self._has_several_tables:
                ranks = dict(zip(contest.contenders, contest.ranks, strict=True))
                rank_cells = (_rounded("rank", ranks.get(name)) for name in self.contenders)
                blocks.append([[*heading, Cell("mean rank"), *rank_cells]])
        return blocks

    def _cell(self, contest: Contest, name: str, table: int) -> Cell:
        """Format a method's error on one table as "mean ± deviation", with its verdict's mark."""
        if not (row := contest.cells.get((name, table))):
            return Cell("")
        spread = _rounded("error", deviation(contest, name, table)).text
        text = _rounded("error", row["error"]).text + (f" ± {spread}" if spread else "")
        is_best = not round(row["error"] - np.nanmin(contest.errors[:, table]), DIGITS)
        mark = MARKS.get(contest.verdict(name, table, self.reference), "")
        return Cell(text, is_best, mark, is_number=True)

    def caption(self, markup: str) -> str:
        """Return the caption that says what the cells and marks mean, in a table's format."""
        return escaped(self._caption(markup), markup, has_formulas=self.has_formulas)

    def _caption(self, markup: str) -> str:
        """Word the caption, as plain text."""
        is_csv, tables = markup == "csv", (table for one in self.contests for table in one.tables)
        units = "mixtures" if all(table.mixture for table in tables) else "tables"
        reference = self.reference if is_csv else self._method(self.reference).text
        if self.is_by_table and is_csv:
            return (
                f"error is the mean {self.metrics}, and sd its standard deviation over the splits. "
                f"verdict says whether a method is better than {reference}, level, or worse."
            )
        if self.is_by_table:
            return (
                f"Cells are the mean {self.metrics} ± its standard deviation over the splits. The "
                f"best is {_emphasis(markup)}. + is better than {reference}, and − is worse."
            )
        verdicts = f"better than {reference}, level with it, or worse"
        if not self._has_several_tables:
            return (
                f"Each row has a method's mean {self.metrics}. A 1 marks whether it is {verdicts}."
            )
        return (
            f"Each row has a method's mean {self.metrics} and rank, and counts the {units} on "
            f"which it is {verdicts}. p tests it against {reference} over all the {units}."
        )


def _first_place(value: float) -> int:
    """Return the power of ten of a positive number's first digit."""
    return floor(log10(value))


def _significant(value: float, digits: int) -> str:
    """Round a number to so many significant digits: 0.0213, or 2.13e-5 if it is small."""
    if abs(value) >= LEAST_DECIMAL:
        return f"{value:#.{digits}g}"
    return f"{value:.{digits - 1}e}".replace("e-0", "e-") if value else "0"


def bracketed_text(value: float, low: float, high: float) -> str:
    """Format an estimate with both ends of its interval, to the digits that tell them apart."""
    if not high > low:  # it is exact, or has no interval
        return _significant(value, 3)
    extra_digits = _first_place(value if value > 0 else high) - _first_place(high - low)
    digits = int(np.clip(2 + extra_digits, 2, MOST_DIGITS))
    value_text, low_text, high_text = (_significant(end, digits) for end in (value, low, high))
    return f"{value_text} [{low_text}, {high_text}]"


def mean_text(value: float, low: float, high: float) -> str:
    """Format a mean ± the distance to its interval's farther end, which gets two digits.

    A lopsided interval, as where few trials fail, is written out in brackets instead.
    """
    nearer, farther = sorted([high - value, value - low])
    if not farther > SAME_VALUE * abs(value):  # it is exact, or has no interval
        return _significant(value, MOST_DIGITS)
    if farther > min(LOPSIDED * nearer, value):
        return bracketed_text(value, low, high)
    margin = float(f"{farther:.2g}")
    power = 0 if value >= LEAST_DECIMAL else _first_place(value)
    last_place = max(_first_place(margin) - 1, _first_place(value) - MOST_DIGITS + 1)
    margin = max(margin, 10.0**last_place)  # or it could be rounded to 0
    mean, spread = (f"{number / 10.0**power:.{power - last_place}f}" for number in (value, margin))
    return f"({mean} ± {spread})e{power}" if power else f"{mean} ± {spread}"


def _count_range(counts: set[int]) -> str:
    """Word some counts for a caption, as "10,000" or "500 to 10,000"."""
    return " to ".join(f"{count:,.0f}" for count in sorted({min(counts), max(counts)}))


class ErrorSummary(ErrorStandings):
    """The standings of `experiment: error`: a row for each case and l, a column for each method."""

    def __init__(
        self,
        curves: Curves,
        names: Names,
        reference: str | None = None,
        column: str | None = None,
        *,
        has_formulas: bool = False,
    ) -> None:
        super().__init__(curves, names, reference, column)
        self.tolerances = {vars(case).get("tolerance") for case, _ in curves}
        self.has_formulas = has_formulas

    @cached_property
    def _shown_keys(self) -> list[str]:
        """The settings that head the rows, without those that every case's name states."""
        typed = {contest.conditions.get("name") or "" for contest in self.contests}
        titles = [self.names.get(name, name) for name in typed]
        keys = self.contests[0].conditions
        if len(titles) < len({tuple(contest.conditions.values()) for contest in self.contests}):
            return list(keys)
        return [key for key in keys if not all(map(statement_of(key).search, titles))]

    def _has_counts(self, name: str) -> bool:
        """Tell whether a method's column is followed by one that counts its verdicts."""
        return self.has_mixtures and name in self.judged

    def blocks(self, *, is_narrow: bool = False) -> Blocks:
        """Return the header, and then the rows of each case.

        is_narrow puts a median's interval and counts below it, so that the table fits a page.
        """
        header = list(map(_header, [*self._shown_keys, "l"]))
        for name, contender in self.contenders.items():
            header.append(Cell(contender.title(self.names), has_formulas=self.has_formulas))
            if self._has_counts(name) and not is_narrow:
                header.append(Cell("/".join(VERDICTS)))
        by_case = groupby(self.contests, lambda contest: contest.conditions)
        blocks = [[list(self._row(one, is_narrow)) for one in contests] for _, contests in by_case]
        if all(len(rows) == 1 for rows in blocks):  # a rule under every row would only clutter
            blocks = [[row for (row,) in blocks]]
        return [[header], *blocks]

    def _row(self, contest: Contest, is_narrow: bool) -> Iterator[Cell]:
        """Yield the cells of one case at one l: its settings, and each method's estimate."""
        settings = {key: contest.conditions[key] for key in self._shown_keys} | {
            "l": contest.budget
        }
        yield from _setting_cells(settings, self.names, has_formulas=self.has_formulas)
        estimates = {name: estimate(contest, name) for name in self.contenders}
        least = np.nanmin([value for value, _, _ in estimates.values()])
        to_text = bracketed_text if len(contest.tables) > 1 else mean_text
        for name, (value, low, high) in estimates.items():
            text = "" if np.isnan(value) else to_text(value, low, high)
            is_best = len(contest.contenders) > 1 and value - least <= SAME_VALUE * abs(least)
            mark = "" if self.has_mixtures else MARKS.get(contest.verdict(name, 0, ""), "")
            cell = Cell(text, bool(is_best), mark, is_number=True)
            counts = contest.verdict_counts(name, "").values() if self._has_counts(name) else [None]
            counts_text = "" if None in counts else "/".join(map(str, counts))
            if is_narrow and self.has_mixtures:
                estimate_text, *interval = re.split(r" (?=\[)", text)
                yield cell._replace(
                    text=estimate_text, below=(*interval, *filter(None, [counts_text]))
                )
                continue
            yield cell
            if self._has_counts(name):
                yield Cell(counts_text)

    def _meaning(self, sets: str) -> str:
        """Say what a model's cell is, given the words for its labelled sets."""
        has_data = any(case.data for contest in self.contests for case in contest.tables)
        least_error = "the best naming's, for data" if has_data else "the Bayes error"
        excess = f"excess risk (the error above {least_error})"
        if self.quantity == "mismatch":
            return f"share of {sets} that give any cluster a wrong name"
        if self.quantity == "exceeds":
            tolerance, *others = self.tolerances - {None}
            limit = "the row's tolerance" if others else f"{tolerance:g}"
            return f"share of {sets} whose {excess} is above {limit}"
        return f"mean {excess if self.quantity == 'excess' else 'probability of error'} over {sets}"

    def caption(self, markup: str) -> str:
        """Return the caption that says what the cells are and how certain, in a table's format."""
        is_csv = markup == "csv"
        trials = {cell["nRep"] for contest in self.contests for cell in contest.cells.values()}
        fits = f" on {_count_range(self.fits)} fits of the clusters" if self.fits else ""
        mean = self._meaning(f"{_count_range(trials)} labelled sets{fits}")
        mixtures = {len(contest.tables) for contest in self.contests}
        sentences = []
        if self.has_mixtures:
            families = (contest for contest in self.contests if len(contest.tables) > 1)
            rows_by_method = (Counter(name for name, _ in family.cells) for family in families)
            counts = _count_range({count for rows in rows_by_method for count in rows.values()})
            where = "in _low and _high" if is_csv else "in brackets"
            sentences.append(f"Cells are the median, over {counts} mixtures, of the {mean}.")
            if max(mixtures) >= FEWEST_FOR_INTERVAL:
                sentences.append(f"The median's 95% interval is {where}.")
        if 1 in mixtures:
            cells = "Cells of a single model" if self.has_mixtures else "Cells"
            sentences.append(f"{cells} are the {mean}.")
            if is_csv:
                sentences.append("_low and _high are the ends of the 95% interval.")
            else:
                sentences.append("The 95% interval is within ±, or in brackets if it is lopsided.")
        if not is_csv and len(self.contenders) > 1:
            sentences.append(f"The least is {_emphasis(markup)}.")
        text = " ".join(sentences + self._verdict_sentences(is_csv=is_csv))
        return escaped(text, markup, has_formulas=self.has_formulas)

    def _verdict_sentences(self, *, is_csv: bool) -> list[str]:
        """Return the caption's sentence on the verdicts, if there are any."""
        if not self.judged:
            return []
        (name, contender), *others = self.references.items()
        reference = name if is_csv else contender.title(self.names)
        reference = "the row's reference" if others else reference
        basis = "by the 95% interval of the gap between the two"
        verdicts = f"a method is better than {reference}, level with it, or worse, {basis}."
        if self.has_mixtures:
            return [f"The counts are of the mixtures on which {verdicts}"]
        if is_csv:
            return [f"_verdict says whether {verdicts}"]
        return [f"+ is better than {reference}, and − is worse, {basis}."]
