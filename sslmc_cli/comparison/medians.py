"""Reduce a family of mixtures to one curve for each method: the median, and the middle 80%."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sslmc_cli.arrays import Array
from sslmc_cli.config.curves import Curves, group
from sslmc_cli.result_table import Table, select

MIXTURE = "mixture"  # the key that numbers the models of a family
COUNT = "mixture_count"  # the column that says how many mixtures a row stands for
LEVELS = (0.1, 0.5, 0.9)
BANDED = ("error", "excess", "gap", "mismatch", "exceeds", "labels")
ENDS = ("low", "high")


def has_several_mixtures(curves: Curves) -> bool:
    """Tell whether some of these cases differ only in their mixture."""
    return len(group(curves, [MIXTURE])) < len(curves)


def quantiles(values: Array) -> Array:
    """Return the 10%, 50% and 90% quantiles of values, which may include +inf."""
    is_infinite = np.quantile(values, LEVELS, method="higher") == np.inf
    return np.where(is_infinite, np.inf, np.quantile(values.clip(max=np.finfo(float).max), LEVELS))


def _median_of_logs(logs: Array) -> float:
    """Return log10 of the median of 10**logs, so that a bound's median bounds the median."""
    middle = np.sort(logs)[[(len(logs) - 1) // 2, len(logs) // 2]] * np.log(10)
    return np.nan if np.isnan(logs).any() else (np.logaddexp(*middle) - np.log(2)) / np.log(10)


def _labels_needed(rows: Table) -> dict[str, object]:
    """Summarise the labels needed. A mixture without an answer counts, with what is known of it."""
    basis, labels = rows["basis"], rows["labels"]
    least = np.where(np.isin(basis, ["proved", "lower bound"]), rows["labels_low"], labels)
    least = np.where(basis == "unreachable", np.inf, least)
    low, least_median, _ = quantiles(least)
    _, median, high = quantiles(np.where(np.isnan(labels), np.inf, labels))
    if least_median == np.inf:
        kind, low = "unreachable", np.nan
    elif median == np.inf:
        kind, low = "lower bound", least_median
    else:
        kind = "simulated" if least_median == median else "upper bound"
    median, high = (end if end < np.inf else np.nan for end in (median, high))
    return {"labels": median, "labels_low": low, "labels_high": high, "basis": kind}


def _median_row(rows: Table) -> dict[str, object]:
    """Reduce the mixtures' rows of one method and l to one row."""
    row: dict[str, object] = {COUNT: len(next(iter(rows.values())))}
    for key, values in rows.items():
        if values.dtype.kind != "f":
            row[key] = values[0]
        elif key.startswith("log10_"):
            row[key] = _median_of_logs(values)
        else:
            row[key] = values.max() if key == "capped" else np.median(values)
    for key in (key for key in BANDED if key in rows):
        row[f"{key}_low"], _, row[f"{key}_high"] = quantiles(rows[key].astype(float))
        row[key] = np.median(rows[key])
    return row | _labels_needed(rows) if "last_l" in rows else row


def median_rows(tables: Sequence[Table]) -> Table:
    """Reduce the mixtures' tables to one, with the median of each number.

    The columns X_low and X_high then hold the middle 80% of X. One table keeps its intervals.
    """
    table = {key: np.concatenate([rows[key] for rows in tables]) for key in tables[0]}
    length = len(next(iter(table.values())))
    if len(tables) == 1:
        ends = (f"{key}_{end}" for key in BANDED if key in table for end in ENDS)
        return dict.fromkeys(ends, np.full(length, np.nan)) | table | {COUNT: np.ones(length, int)}
    places = defaultdict(list)
    methods, ls = (table.get(key, np.zeros(length)).tolist() for key in ("method", "l"))
    for place, cell in enumerate(zip(methods, ls, strict=True)):
        places[cell].append(place)
    cells = sorted(places, key=lambda cell: (methods.index(cell[0]), cell[1]))
    rows = [_median_row(select(table, np.array(places[cell]))) for cell in cells]
    return {
        key: np.array([row[key] for row in rows], object if isinstance(value, str) else None)
        for key, value in rows[0].items()
    }


def median_curves(curves: Curves) -> Curves:
    """Replace each family of mixtures by one case, without a number, and its median rows."""
    if not has_several_mixtures(curves):
        return curves
    return [
        (
            family[0][0].model_copy(update={MIXTURE: None}),
            median_rows([rows for _, rows in family]),
        )
        for family in group(curves, [MIXTURE])
    ]


def mixture_counts(curves: Curves) -> set[int]:
    """Collect the numbers of mixtures that the rows of these median curves stand for."""
    return {int(count) for _, rows in curves for count in rows.get(COUNT, [1])}
