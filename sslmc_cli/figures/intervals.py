"""A column of a table, with its 95% interval."""

import numpy as np

from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.table import Table

STDERRS = {"gap": "gap_stderr", "mismatch": "mismatch_stderr"}


def with_interval(rows: Table, column: str) -> tuple[Array, Array, Array]:
    """The values, and their lower and upper ends: as stored, or else at 1.96 standard errors."""
    values = rows[column]
    if column in ("excess", "error") and "excess_low" in rows:
        least = rows["bayes_error"] if column == "error" else 0
        return values, least + rows["excess_low"], least + rows["excess_high"]
    reach = 1.96 * rows[STDERRS.get(column, "stderr")]
    low, high = values - reach, values + reach
    if column == "mismatch":
        return values, np.maximum(low, 0), np.minimum(high, 1)
    return values, low, high
