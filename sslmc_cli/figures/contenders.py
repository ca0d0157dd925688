"""Who is compared with whom: the methods on each table, at each budget. This draws nothing."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from pathlib import PurePath
from typing import Any

import numpy as np

from sslmc_cli.choosers.base import AmongCandidates
from sslmc_cli.config.fields import caption, differing
from sslmc_cli.config.roles import Role
from sslmc_cli.errors import InputError
from sslmc_cli.figures.cases import Case, Curves, group
from sslmc_cli.models.arrays import Array
from sslmc_cli.result_table import Table, plain, select, where
from sslmc_cli.rules.base import Rule
from sslmc_cli.simulation.split_scores import corrected_interval, mean_ranks, paired_gap, verdict

# A sweep over a key of these roles makes several contenders of each method that it touches.
METHOD_VARIANTS = (Role.CLUSTERING, Role.TIES, Role.METHOD_INPUT)
# A sweep over one of these makes another contest, whose errors are never averaged with the first's.
CONDITIONS = (Role.CONDITION, Role.SPLITS, Role.PRECISION)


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
        """The same on every table."""
        settings = ", ".join(f"{key} = {plain(vars(self.case)[key])}" for key in self.swept)
        return f"{self.rule.name} ({settings})" if settings else self.rule.name


def _touching(case: Case, rows: Table) -> Iterator[str]:
    """The settings of this case that bear on the method with these rows."""
    names_clusters = np.isfinite(rows["floor"]).any()
    touches = {"pool": isinstance(case.sampling, AmongCandidates), "ties": names_clusters}
    touches |= dict.fromkeys(
        case.keys_with(Role.CLUSTERING), names_clusters or case.sampling.uses_clusters
    )
    return (key for key in case.keys_with(*METHOD_VARIANTS) if touches.get(key, True))


def _with_interval(case: Case, rows: Table) -> Table:
    """A table of format 4 or older stores no interval of its gaps."""
    if "gap_low" in rows:
        return rows
    splits, overlap = rows["nRep"] / ceil(case.nRep / case.fits), case.test / (1 - case.test)
    overlap = overlap if case.data else 0
    low, high = corrected_interval(rows["gap"], rows["gap_stderr"], splits, overlap)
    return rows | {"gap_low": low, "gap_high": high}


def _merged(first: Contender, other: Contender) -> Contender:
    """One method, from two cases that may list other numbers of labels."""
    if first.rows.keys() != other.rows.keys():
        return first
    rows = {key: np.concatenate([own, other.rows[key]]) for key, own in first.rows.items()}
    return replace(first, rows=select(rows, np.unique(rows["l"], return_index=True)[1]))


def on_each_table(
    curves: Curves, along: Collection[str] = ()
) -> list[tuple[Curves, list[Contender]]]:
    """A method that no swept setting touches stands once. The settings `along` name none."""
    tables, found, swept = group(curves, keys_within_a_table(curves[0][0]) - {*along}), [], set()
    for table in tables:
        contenders, values = [], defaultdict(set)
        for case, rows in table:
            for rule in (rule for rule in case.methods if rule.name in rows["method"]):
                own = _with_interval(case, where(rows, method=rule.name))
                contenders.append(Contender(rule, case, tuple(_touching(case, own)), own))
                for key in contenders[-1].swept:
                    values[key].add(vars(case)[key])
        swept |= {key for key, own in values.items() if len(own) > 1}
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
    """What the tables' numbers of labels have in common."""
    return "l_per_K" if all(case.l_per_K for case, _ in curves) else "l"


@dataclass(frozen=True)
class Contest:
    """All the methods on all the tables, at one budget."""

    conditions: dict[str, Any]  # those that are swept
    budget: int | str
    tables: list[Case]
    contenders: dict[str, Contender]  # each as its first table has it
    cells: dict[tuple[str, int], dict[str, Any]]  # a contender's row, by its name and its table

    @cached_property
    def errors(self) -> Array:
        """[method, table]; NaN where it did not run."""
        tables = range(len(self.tables))
        cells = ((self.cells.get((name, n)) for n in tables) for name in self.contenders)
        return np.array([[own["error"] if own else np.nan for own in row] for row in cells])

    @cached_property
    def ranks(self) -> Array:
        return mean_ranks(self.errors)

    def verdict(self, name: str, table: int, reference: str) -> str:
        """Empty for the reference itself, and where either has no score."""
        own, other = self.cells.get((name, table)), self.cells.get((reference, table))
        if name == reference or not own or not other:
            return ""
        if "scores" in own:
            overlap = np.nan_to_num(own["overlap"])
            splits = min(len(own["scores"]), len(other["scores"]))  # target_stderr stops each
            own = paired_gap(own["scores"][:splits], other["scores"][:splits], overlap)
        elif round(own["error"] - own["gap"] - other["error"], 3):  # its gap is to another curve
            return ""
        return verdict(own["gap_low"], own["gap_high"])

    def table_names(self, *, is_short: bool) -> list[str]:
        """As the column `data` has them, or else without folders and suffixes."""
        keys = {*differing(self.tables)} - keys_within_a_table(self.tables[0]) - {"data"}
        typed = [str(case.data or caption(case, keys | {"K", "delta"})) for case in self.tables]
        short = [
            case.name or PurePath(name.removeprefix("sklearn:").removesuffix(".gz")).stem
            if case.data
            else name
            for name, case in zip(typed, self.tables, strict=True)
        ]
        for names in (short, typed) if is_short else (typed,):
            if len(set(names)) == len(names):
                return names
        pairs = zip(typed, self.tables, strict=True)
        return [f"{name}, {caption(case, keys)}" for name, case in pairs]


def _cells(
    own: Contender, budgets: Array, unit: int, *, is_area: bool
) -> Iterator[tuple[int | str, dict[str, Any]]]:
    """Each budget of its table, with its row there."""
    rows = [dict(zip(own.rows, row, strict=True)) for row in zip(*own.rows.values(), strict=True)]
    if not is_area:
        yield from ((int(row["l"]) // unit, row) for row in rows)
        return
    if lacking := np.setdiff1d(budgets, own.rows["l"]).tolist():
        raise InputError(f"--area needs the same budgets, and {own.name} lacks l = {lacking[0]}")
    scores = np.mean([row["scores"] for row in rows], axis=0)
    yield "all", rows[0] | {"scores": scores, "error": scores.mean()}


def contests(curves: Curves, *, is_area: bool = False) -> list[Contest]:
    """One for each budget, under each value of the conditions that are swept on some table."""
    condition_keys = curves[0][0].keys_with(*CONDITIONS)
    by_table = group(curves, (*keys_within_a_table(curves[0][0]), *condition_keys))
    varied = {key for table in by_table for key in differing([case for case, _ in table])}
    varied |= {"metric"} & {*differing([case for case, _ in curves])}
    keys, found = [key for key in condition_keys if key in varied], []
    is_per_K = budget_of(curves) == "l_per_K"
    for own in group(curves, set(vars(curves[0][0])) - set(keys)):
        conditions, by_budget = {key: vars(own[0][0])[key] for key in keys}, dict[Any, Contest]()
        for table, contenders in on_each_table(own):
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
