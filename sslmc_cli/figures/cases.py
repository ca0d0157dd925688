"""What a figure is drawn from: cases with their rows, and the settings that they sweep."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np

from sslmc_cli.config.curves import Case, Curves, group
from sslmc_cli.config.fields import differing
from sslmc_cli.config.roles import Role
from sslmc_cli.result_table import Table

WIDE = 100  # a sweep over this factor or more gets a log axis


def measuring_keys(case: Case) -> list[str]:
    """List the keys that say how a curve is measured, and not which curve it is."""
    return case.keys_with(Role.LABEL_COUNTS, Role.EXTENT, Role.PRECISION, Role.TIES)


def has_data(case: Case) -> bool:
    """Its truth is a table, which has no known Bayes error."""
    return vars(case).get("data") is not None


def endless(case: Case) -> str:
    """What an infinite u is called."""
    return "all rows" if has_data(case) else "$u = \\infty$"


def shared_name(curves: Curves) -> str | None:
    names = {case.name for case, _ in curves}
    return names.pop() if len(names) == 1 else None


def swept_numbers(cases: Sequence[Case]) -> list[str]:
    keys = differing(cases)
    return [key for key in keys if all(type(vars(case)[key]) in (int, float) for case in cases)]


def scale_of(key: str, cases: Sequence[Case]) -> str:
    values = [value for case in cases if (value := vars(case)[key]) < inf]
    return "log" if key in ("u", "pool") or 0 < WIDE * min(values) <= max(values) else "linear"


def is_whole(key: str, cases: Sequence[Case]) -> bool:
    return all(isinstance(vars(case)[key], int) for case in cases)


def compared_sampling(curves: Curves) -> list[str]:
    """The key sampling, if some cases differ in that alone, and so can share a panel."""
    return ["sampling"] if len(group(curves, ["sampling"])) < len(curves) else []


def along(curves: Curves, keys: Sequence[str]) -> list[str]:
    """These keys, and whatever else may change along a curve over them without doubling a point.

    A sweep over K, say, changes the default of ties on its way.
    """

    def is_single(own: Curves) -> bool:
        return len({tuple(getattr(case, key) for key in keys) for case, _ in own}) == len(own)

    within = list(keys)
    values_named: dict[str | None, set[Any]] = {}
    for case, _ in curves:
        values_named.setdefault(case.name, set()).add(getattr(case, keys[0]))
    names_are_points = all(len(values) == 1 for name, values in values_named.items() if name)
    measuring = measuring_keys(curves[0][0])
    for key in (*measuring, "name") if names_are_points else measuring:
        if all(map(is_single, group(curves, [*within, key]))):
            within.append(key)
    return within


def joined(curves: Curves, *keys: str) -> Table:
    """All the rows. These settings become columns, as the cases have them and never rounded."""
    table = {key: np.concatenate([rows[key] for _, rows in curves]) for key in curves[0][1]}
    lengths = [len(next(iter(rows.values()))) for _, rows in curves]
    for key in set(keys) - {"l"}:  # each row has an l of its own
        values = [
            str(case.sampling) if key == "sampling" else vars(case)[key] for case, _ in curves
        ]
        table[key] = np.repeat(values, lengths)
    return table
