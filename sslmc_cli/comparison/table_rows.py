"""Read what the intervals need from a comparison's rows, in any format that was stored."""

from collections.abc import Mapping
from math import ceil, inf
from typing import Any

import numpy as np

from sslmc_cli.comparison.intervals import Scores, SharedRows
from sslmc_cli.config.curves import Case
from sslmc_cli.result_table import Table


def shared_rows_of(row: Mapping[str, Any]) -> SharedRows:
    return SharedRows(row["overlap"], row["effective_groups"])


def _overlap(case: Case, rows: Table, *, is_current: bool) -> float:
    if not case.data:
        return 0.0  # each split of a mixture is drawn afresh
    if isinstance(case.test, str):
        return np.nan
    stored, nominal = (
        rows["overlap"][0] if "overlap" in rows else np.nan,
        case.test / (1 - case.test),
    )
    if is_current:
        return stored
    # Format 5 divided by the pool, which u makes too small and rows without a class too large.
    return nominal if case.u < inf else np.fmax(stored, nominal)


def with_intervals(case: Case, rows: Table) -> Table:
    """Give one method's rows the intervals of its gaps, and the band around its errors.

    If the splits were kept, each row also gets its Scores, as "paired".

    A band takes out none of the labels' noise. Two methods' bands are then together at least as
    wide as the interval of their gap, so bands that are clear of each other always mean a verdict.
    """
    count = len(rows["l"])
    is_current = {"overlap", "label_overlap", "effective_groups", "gap_low", "gap_high"} <= {*rows}
    unknown = dict.fromkeys(["label_overlap", "effective_groups"], np.full(count, np.nan))
    rows = unknown | rows | {"overlap": np.full(count, _overlap(case, rows, is_current=is_current))}
    shared = shared_rows_of({key: values[0] for key, values in rows.items()})
    splits = rows["nRep"] / ceil(case.nRep / case.fits)
    if not is_current:  # formats up to 4 store no interval, and 5 one with its overlap
        margin = shared.margin(rows["gap_stderr"], splits)
        rows |= {"gap_low": rows["gap"] - margin, "gap_high": rows["gap"] + margin}
    label_deviation = np.zeros(count)
    if "scores" in rows:
        columns = zip(rows["scores"], rows["half_differences"], rows["label_overlap"], strict=True)
        rows["paired"] = np.array([Scores.of(*row) for row in columns])
        label_deviation = np.array([scores.label_deviation for scores in rows["paired"]])
    margin = shared.margin(rows["stderr"], splits, 0, label_deviation)
    least, most = (-inf, inf) if case.metric.is_users else (0, 1)
    low, high = np.clip([rows["error"] - margin, rows["error"] + margin], least, most)
    return rows | {"band_low": low, "band_high": high}
