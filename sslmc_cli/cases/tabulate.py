"""Join the cases' rows into one table, and find each case's rows in a table again."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from sslmc_cli.cases.base import C, Case, Curves
from sslmc_cli.errors import InputError
from sslmc_cli.output.table import Rows, Table, cell, plain, select

SPELT_OUT_BY_ROW = ("l", "methods", "mismatch")
SYMBOLS = {"delta": "δ", "sigma": "σ", "eta": "η"}


def differing(cases: Sequence[Case]) -> list[str]:
    first = vars(cases[0])
    return [key for key in first if any(vars(case)[key] != first[key] for case in cases)]


def caption(case: Case, keys: Collection[str]) -> str:
    given = ((key, value) for key, value in vars(case).items() if key in keys and value is not None)
    return ", ".join(f"{SYMBOLS.get(key, key)} = {plain(value)}" for key, value in given)


def setting_columns(cases: Sequence[Case]) -> list[str]:
    """The settings that differ between cases, and so need a column."""
    return [key for key in differing(cases) if key not in SPELT_OUT_BY_ROW]


def with_settings(cases: Sequence[Case], parts: Sequence[Rows]) -> list[Rows]:
    keys = setting_columns(cases)
    return [
        part | {key: getattr(case, key) for key in keys if key not in part}
        for case, part in zip(cases, parts, strict=True)
    ]


def split(table: Table, cases: Sequence[C]) -> Curves[C]:
    """Rows are matched by their settings, so a table that was sorted or filtered still draws."""
    keys = setting_columns(cases)
    if any(getattr(case, "target_stderr", None) for case in cases):
        keys = [key for key in keys if key != "nRep"]  # the column counts the trials that ran
    columns = {key: table[key] for key in keys}
    if "K" in columns and "K_max" in columns:  # one case then spans many K
        columns["K"] = np.where(np.isnan(table["K_max"]), table["K"], np.nan)
    members = defaultdict(list)
    lists = [column.tolist() for column in columns.values()]
    for row in range(len(next(iter(table.values()), ()))):
        members[tuple(cell(values[row]) for values in lists)].append(row)
    curves = []
    for case in cases:
        rows = members.pop(tuple(cell(getattr(case, key)) for key in keys), None)
        if rows is not None:
            own = select(table, np.array(rows))
            curves.append(
                (case, select(own, np.argsort(own["l"], kind="stable")) if "l" in own else own)
            )
    if members or not curves:
        raise InputError("its rows do not match the cases in its manifest")
    return curves
