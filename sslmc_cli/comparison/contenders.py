"""Who is compared with whom: the methods on each table, at each budget. This draws nothing."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.choosers.base import AmongCandidates
from sslmc_cli.comparison.intervals import Scores, paired_gap, verdict
from sslmc_cli.comparison.rank_tests import mean_ranks
from sslmc_cli.comparison.table_rows import shared_rows_of, with_intervals
from sslmc_cli.config.curves import Case, Curves, group
from sslmc_cli.config.fields import caption, differing
from sslmc_cli.config.names import Names, described, short_table_name, value_title
from sslmc_cli.config.roles import Role
from sslmc_cli.errors import InputError
from sslmc_cli.result_table import Table, plain, select, where
from sslmc_cli.rules.base import Rule

# A sweep over a key of these roles makes several contenders of each method that it touches.
METHOD_VARIANTS = (Role.CLUSTERING, Role.TIES, Role.METHOD_INPUT)
# A sweep over one of these makes another contest, whose errors are never averaged with the first's.
CONDITIONS = (Role.CONDITION, Role.SPLITS, Role.PRECISION)
VERDICTS = ("better", "level", "worse")


def keys_within_a_table(case: Case) -> set[str]:
    """List the keys in which cases may differ and still be one table's."""
    roles = (Role.NAME, Role.METHODS, Role.REFERENCE, Role.LABEL_COUNTS, *METHOD_VARIANTS)
    return set(case.keys_with(*roles))


@dataclass(frozen=True)
class Contender:
    """A method on one table."""

    rule: Rule
    case: Case
    swept: tuple[str, ...]  # the settings that tell it from its namesakes
    rows: Table  # one for each l; if the splits were kept, with their "scores"

    @property
    def name(self) -> str:
        """Name the method and its swept settings, in the same way on every table."""
        settings = ", ".join(f"{key} = {plain(vars(self.case)[key])}" for key in self.swept)
        return f"{self.rule.name} ({settings})" if settings else self.rule.name

    def title(self, names: Names) -> str:
        """Word the method and its swept settings for a reader."""
        title = names.get(self.rule.name, self.rule.title)
        return f"{title} ({described(self.case, self.swept)})" if self.swept else title


def _touching(case: Case, rows: Table) -> Iterator[str]:
    """List the settings of this case that bear on the method with these rows."""
    names_clusters = np.isfinite(rows["floor"]).any()
    touches = {"pool": isinstance(case.sampling, AmongCandidates), "ties": names_clusters}
    touches |= dict.fromkeys(
        case.keys_with(Role.CLUSTERING), names_clusters or case.sampling.uses_clusters
    )
    return (key for key in case.keys_with(*METHOD_VARIANTS) if touches.get(key, True))


def _merged(first: Contender, other: Contender) -> Contender:
    """Join one method's rows from two cases, which may list other numbers of labels."""
    if first.rows.keys() != other.rows.keys():
        return first
    rows = {key: np.concatenate([first.rows[key], other.rows[key]]) for key in first.rows}
    return replace(first, rows=select(rows, np.unique(rows["l"], return_index=True)[1]))


def on_each_table(
    curves: Curves, along: Collection[str] = ()
) -> list[tuple[Curves, list[Contender]]]:
    """List each table's cases and contenders. A method that no swept setting touches stands once.

    The settings in `along` separate tables, and not contenders.
    """
    tables, found, swept = group(curves, keys_within_a_table(curves[0][0]) - {*along}), [], set()
    for table in tables:
        contenders, values = [], defaultdict(set)
        for case, rows in table:
            for rule in (rule for rule in case.methods if rule.name in rows["method"]):
                curve = with_intervals(case, where(rows, method=rule.name))
                contenders.append(Contender(rule, case, tuple(_touching(case, curve)), curve))
                for key in contenders[-1].swept:
                    values[key].add(vars(case)[key])
        swept |= {key for key, seen in values.items() if len(seen) > 1}
        found.append(contenders)
    for place, contenders in enumerate(found):
        by_name: dict[str, Contender] = {}
        for one in contenders:
            keys = (key for key in one.swept if key in swept and vars(one.case)[key] is not None)
            one = replace(one, swept=tuple(keys))
            by_name[one.name] = _merged(by_name.get(one.name, one), one)
        found[place] = list(by_name.values())
    return list(zip(tables, found, strict=True))


def budget_of(curves: Curves) -> str:
    """Return the key in which all the tables give their numbers of labels."""
    return "l_per_K" if all(case.l_per_K for case, _ in curves) else "l"


@dataclass(frozen=True)
class Contest:
    """All the methods on all the tables, or on all the mixtures of a case, at one budget."""

    conditions: dict[str, Any]  # those that are swept
    budget: int | str
    tables: list[Case]
    contenders: dict[str, Contender]  # each as its first table has it
    cells: dict[tuple[str, int], dict[str, Any]]  # a contender's row, by its name and its table

    @cached_property
    def errors(self) -> Array:
        """Return the errors as [method, table], with NaN where a method did not run."""
        tables = range(len(self.tables))
        cells = ((self.cells.get((name, n)) for n in tables) for name in self.contenders)
        return np.array([[cell["error"] if cell else np.nan for cell in row] for row in cells])

    @cached_property
    def ranks(self) -> Array:
        return mean_ranks(self.errors)

    def verdict(self, name: str, table: int, reference: str) -> str:
        """Judge a method against the reference on one table, or return "" if nothing can."""
        cell, reference_cell = self.cells.get((name, table)), self.cells.get((reference, table))
        if cell and "verdict" in cell:  # in experiment: error, whose run fixes the reference
            return str(cell["verdict"])
        if name == reference or not cell or not reference_cell:
            return ""
        gap = cell
        if "scores" in cell:
            gap = paired_gap(cell["paired"], reference_cell["paired"], shared_rows_of(cell))
        elif round(cell["error"] - cell["gap"] - reference_cell["error"], 3):
            return ""  # the stored gap is to another curve
        return verdict(gap["gap_low"], gap["gap_high"])

    def verdict_counts(self, name: str, reference: str) -> dict[str, int | None]:
        """Count the tables with each verdict on a method. The counts are None if it has none."""
        verdicts = (self.verdict(name, table, reference) for table in range(len(self.tables)))
        counts = Counter(filter(None, verdicts))
        return {verdict: counts[verdict] if counts else None for verdict in VERDICTS}

    @property
    def _table_keys(self) -> set[str]:
        """The settings beside `data` in which the tables differ."""
        return {*differing(self.tables)} - keys_within_a_table(self.tables[0]) - {"data"}

    def table_names(self) -> list[str]:
        """Name the tables as the column `data` does, with more settings if two would be alike."""
        keys = self._table_keys
        typed = [str(case.data or caption(case, keys | {"K", "delta"})) for case in self.tables]
        if len(set(typed)) == len(typed):
            return typed
        pairs = zip(typed, self.tables, strict=True)
        return [f"{name}, {caption(case, keys)}" for name, case in pairs]

    def table_titles(self, names: Names) -> list[str]:
        """Name the tables for a reader: without folders and suffixes, if that tells them apart."""
        keys, short, full = self._table_keys, [], []
        for case in self.tables:
            given = names.get(case.name or "") or names.get(plain(case.data))
            if case.data:
                data = value_title("data", case.data)
                short.append(given or case.name or short_table_name(data))
                full.append(given or data)
            else:
                full.append(described(case, keys | {"K", "delta"}))
                short.append(given or case.name or full[-1])
        for titles in (short, full):
            if len(set(titles)) == len(titles):
                return titles
        pairs = zip(full, self.tables, strict=True)
        return [f"{title}, {described(case, keys)}" for title, case in pairs]


def _cells(
    contender: Contender, budgets: Array, unit: int, *, is_area: bool
) -> Iterator[tuple[int | str, dict[str, Any]]]:
    """Yield each budget with the contender's row. For the area, that is one mean row."""
    columns = contender.rows
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if not is_area:
        yield from ((int(row["l"]) // unit, row) for row in rows)
        return
    if lacking := np.setdiff1d(budgets, columns["l"]).tolist():
        raise InputError(
            f"--area needs the same budgets, and {contender.name} lacks l = {lacking[0]}"
        )
    area = Scores.mean([row["paired"] for row in rows])
    yield "all", rows[0] | {"scores": area.errors, "paired": area, "error": area.errors.mean()}


def contests(curves: Curves, *, is_area: bool = False) -> list[Contest]:
    """Make a contest for each budget, under each value of the conditions that are swept."""
    condition_keys = curves[0][0].keys_with(*CONDITIONS)
    by_table = group(curves, (*keys_within_a_table(curves[0][0]), *condition_keys))
    varied = {key for table in by_table for key in differing([case for case, _ in table])}
    varied |= {"metric"} & {*differing([case for case, _ in curves])}
    keys, found = [key for key in condition_keys if key in varied], []
    is_per_K = budget_of(curves) == "l_per_K"
    for alike in group(curves, set(vars(curves[0][0])) - set(keys)):
        conditions, by_budget = {key: vars(alike[0][0])[key] for key in keys}, dict[Any, Contest]()
        for table, contenders in on_each_table(alike):
            case, budgets = table[0][0], np.unique(np.hstack([one.rows["l"] for one in contenders]))
            for one in contenders:
                for budget, row in _cells(one, budgets, case.K if is_per_K else 1, is_area=is_area):
                    contest = by_budget.setdefault(budget, Contest(conditions, budget, [], {}, {}))
                    if not contest.tables or contest.tables[-1] is not case:
                        contest.tables.append(case)
                    contest.contenders.setdefault(one.name, one)
                    if np.isfinite(row["error"]):
                        contest.cells[one.name, len(contest.tables) - 1] = row
        found += [by_budget[budget] for budget in sorted(by_budget)]
    if not found:
        raise InputError("no row is of a method that the manifest lists")
    return found
