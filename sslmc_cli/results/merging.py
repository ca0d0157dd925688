"""`sslmc summary`: one stored comparison, or several on the same splits, as one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sslmc_cli.errors import InputError
from sslmc_cli.figures.cases import Curves
from sslmc_cli.figures.contenders import OF_METHODS, OF_SPLITS
from sslmc_cli.result_table import plain, where
from sslmc_cli.results.redrawing import stored_result
from sslmc_cli.results.summary import Summary


def _read(table: Path, needing_splits: Sequence[str]) -> tuple[Curves, dict[str, str]]:
    """Its curves, and the digest of each of its tables."""
    with stored_result(table, {}) as (result, stored):
        if result._config.experiment != "compare":
            raise InputError(
                f"a summary is of experiment: compare, not {result._config.experiment}"
            )
        if result.splits is None and needing_splits:
            raise InputError(
                f"{' and '.join(needing_splits)} needs each split's score, and it has no "
                f"{table.stem}.splits.csv of its own; run {table.with_suffix('.json')} again"
            )
        Summary(result._curves).by_table()  # so that a fault in the file is told as its own
        return result._curves, {name: own["sha256"] for name, own in stored.tables.items()}


def _refuse_other_splits(first: Curves, other: Curves) -> None:
    for key in OF_SPLITS:
        ours, theirs = ({plain(vars(case)[key]) for case, _ in own} for own in (first, other))
        if ours != theirs:
            values = (", ".join(sorted(own)) or "not given" for own in (theirs, ours))
            raise InputError(
                f"its splits are not the first result's: {key} is {' and not '.join(values)}"
            )


def _refuse_namesakes(earlier: Curves, case: Any, rows: Any) -> None:
    """The same method on the same trials has the same scores, unless it is another by that name."""
    ignored = {"methods", "reference", "name", "l", "l_per_K"}
    for other, other_rows in earlier:
        settings = {key for key, value in vars(case).items() if vars(other)[key] != value} - ignored
        unset = {key for key in OF_METHODS if None in (vars(case)[key], vars(other)[key])}
        if settings <= unset:
            for method, l, error in zip(rows["method"], rows["l"], rows["error"], strict=True):
                if np.any(np.abs(where(other_rows, method=method, l=l)["error"] - error) > 1e-9):
                    raise InputError(
                        f"its {method} has other scores than an earlier result's; rename one"
                    )


def stored_summary(
    tables: Sequence[Path], reference: str | None, *, is_area: bool, is_by_table: bool
) -> Summary:
    given = {"--reference": reference, "--area": is_area, "--by table": is_by_table}
    # A pattern such as figures/*.csv also lists each result's splits.
    splits = {own.with_suffix(".splits.csv") for own in tables if own.name}
    tables = [own for own in dict.fromkeys(tables) if own not in splits]
    needing_splits = [option for option, value in given.items() if value]
    if len(tables) > 1 and not needing_splits:
        needing_splits = ["a summary of several results"]
    merged: Curves = []
    by_digest: dict[str, Any] = {}
    for table in tables:
        curves, digests = _read(table, needing_splits)
        earlier = list(merged)
        try:
            _refuse_other_splits(earlier or curves, curves)
            for case, rows in curves:
                if not earlier:
                    by_digest.setdefault(digests.get(str(case.data), ""), case.data)
                    merged.append((case, rows))
                    continue
                digest = digests.get(str(case.data), "")
                if digest not in by_digest and case.data in by_digest.values():
                    raise InputError(
                        f"its {case.data} is not the table of that name in an earlier result"
                    )
                case = case.model_copy(update={"data": by_digest.setdefault(digest, case.data)})
                _refuse_namesakes(earlier, case, rows)
                # A slow method may have had fewer trials on each split.
                merged.append((case.model_copy(update={"nRep": earlier[0][0].nRep}), rows))
        except InputError as error:
            raise InputError(f"{table}: {error}") from None
    return Summary(merged, reference, is_area=is_area)
