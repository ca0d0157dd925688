"""What a figure is drawn from: cases with their rows, and the settings that they sweep."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np

from sslmc_cli.config.curves import Case, Curves, group
from sslmc_cli.config.fields import differing
from sslmc_cli.config.roles import Role
from sslmc_cli.result_table import Table

LOG_AXIS_RATIO = 100  # a sweep over this factor or more gets a log axis


def measuring_keys(case: Case) -> list[str]:
    """List the keys that say how a curve is measured, and not which curve it is."""
    return case.keys_with(Role.LABEL_COUNTS, Role.EXTENT, Role.PRECISION, Role.TIES)


def has_data(case: Case) -> bool:
    """Tell whether a case draws its points from a table, which has no known Bayes error."""
    return vars(case).get("data") is not None


def infinite_u_label(case: Case) -> str:
    """Return the legend's text for unlimited unlabelled data (u = ∞) in this case."""
    return "all rows" if has_data(case) else "$u = \\infty$"


def shared_name(curves: Curves) -> str | None:
    """Return the name that all these cases have, or None if their names differ."""
    names = {case.name for case, _ in curves}
    return names.pop() if len(names) == 1 else None


def swept_numbers(cases: Sequence[Case]) -> list[str]:
    """List the numeric settings whose values differ between the cases."""
    keys = differing(cases)
    return [key for key in keys if all(type(vars(case)[key]) in (int, float) for case in cases)]


def scale_of(key: str, cases: Sequence[Case]) -> str:
    """Choose "log" or "linear" for an axis that shows this setting's values over the cases."""
    if key in ("u", "pool"):
        return "log"
    values = [value for case in cases if (value := vars(case)[key]) < inf]
    return "log" if 0 < LOG_AXIS_RATIO * min(values) <= max(values) else "linear"


def is_whole(key: str, cases: Sequence[Case]) -> bool:
    """Tell whether a setting is an integer in every case."""
    return all(isinstance(vars(case)[key], int) for case in cases)


def compared_sampling(curves: Curves) -> list[str]:
    """Return ["sampling"] if some cases differ in that key alone, and so can share a panel."""
    return ["sampling"] if len(group(curves, ["sampling"])) < len(curves) else []


def keys_along_curve(curves: Curves, keys: Sequence[str]) -> list[str]:
    """List the settings that may change along one curve over these keys.

    They are the keys themselves, and each measuring key (or the name) that can be ignored without
    giving a curve two points at one place. A sweep over K, say, changes the default of `ties` on
    its way.
    """

    def has_distinct_points(curve: Curves) -> bool:
        return len({tuple(getattr(case, key) for key in keys) for case, _ in curve}) == len(curve)

    within = list(keys)
    values_by_name: dict[str | None, set[Any]] = {}
    for case, _ in curves:
        values_by_name.setdefault(case.name, set()).add(getattr(case, keys[0]))
    names_are_points = all(len(values) == 1 for name, values in values_by_name.items() if name)
    candidates = measuring_keys(curves[0][0])
    if names_are_points:
        candidates = [*candidates, "name"]
    for key in candidates:
        if all(map(has_distinct_points, group(curves, [*within, key]))):
            within.append(key)
    return within


def joined(curves: Curves, *keys: str) -> Table:
    """Join the cases' rows into one table, with a column of exact values for each of the keys."""
    table = {key: np.concatenate([rows[key] for _, rows in curves]) for key in curves[0][1]}
    lengths = [len(next(iter(rows.values()))) for _, rows in curves]
    for key in set(keys) - {"l"}:  # each row has an l of its own
        values = [
            str(case.sampling) if key == "sampling" else vars(case)[key] for case, _ in curves
        ]
        table[key] = np.repeat(values, lengths)
    return table
