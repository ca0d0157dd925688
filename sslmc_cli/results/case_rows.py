"""Join the cases' rows into one table, and find each case's rows in a table again."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation
from unicodedata import normalize

import numpy as np

from sslmc_cli.config.fields import caption, differing
from sslmc_cli.errors import InputError, listed, quoted
from sslmc_cli.experiments.base import C, Case, Curves
from sslmc_cli.models.arrays import Array
from sslmc_cli.result_table import Rows, Table, cell, plain, select, where

SPELT_OUT_BY_ROW = ("l", "l_per_K", "methods", "mismatch")
ALONG_A_CURVE = ("l", "x", "component")
SUMMARY_ROWS = 12


def setting_columns(cases: Sequence[Case]) -> list[str]:
    """The settings that differ between cases, and so need a column."""
    return [key for key in differing(cases) if key not in SPELT_OUT_BY_ROW]


def with_settings(cases: Sequence[Case], parts: Sequence[Rows]) -> list[Rows]:
    keys = setting_columns(cases)
    return [
        {key: own for key, own in part.items() if key not in ("for_notes", "splits")}
        | {key: getattr(case, key) for key in keys if key not in part}
        for case, part in zip(cases, parts, strict=True)
    ]


def _folded(text: str) -> str:
    return normalize("NFKC", text).casefold()


def _is_shown_as(value: object, shown: str) -> bool:
    """Whether a spreadsheet could show the setting so; a number, with at least two digits."""
    try:
        exact, rounded = Decimal(plain(value)), Decimal(shown)
    except InvalidOperation:
        return _folded(cell(value)) == _folded(shown)
    if not (exact.is_finite() and rounded.is_finite()):
        return exact == rounded
    _, digits, place = rounded.normalize().as_tuple()
    miss = abs(exact - rounded)
    is_rounded = len(digits) >= 2 and miss <= Decimal("0.5").scaleb(int(place))
    return is_rounded or miss <= abs(exact) * Decimal("1e-6")


def _as_set(key: str, column: Array, values: Iterable[object]) -> list[str]:
    """The cells of a setting's column, each as one of the values, even if it was rounded."""
    settings = {cell(value): value for value in values}
    cells, meant = [cell(value) for value in column.tolist()], {}
    for shown in dict.fromkeys(cells):
        if shown in settings:
            continue
        fitting = [text for text, value in settings.items() if _is_shown_as(value, shown)]
        if len(fitting) != 1:
            problem = f"is not in the manifest, which has {listed([*filter(None, settings)], 8)}"
            if fitting:
                problem = f"could be {listed(fitting, 3)}; save more digits"
            raise RowError(cells.index(shown), f"{quoted(shown)} in {key} {problem}")
        meant[shown] = fitting[0]
    return [meant.get(shown, shown) for shown in cells]


def _with_rule_names(table: Table, cases: Sequence[Case]) -> Table:
    if "method" not in table or "methods" not in vars(cases[0]):
        return table
    names = {cell(rule.name): rule.name for case in cases for rule in vars(case)["methods"]}
    cells = _as_set("method", table["method"], names.values())
    return table | {"method": np.array([names[text] for text in cells], object)}


def _refuse_blanks(table: Table) -> None:
    for key in ("K", *ALONG_A_CURVE):
        if key in table and (blank := ~np.isfinite(table[key])).any():
            row = int(blank.argmax())
            raise RowError(row, f"{quoted(plain(table[key][row].item()))} in {key} is no number")


def _as_one(twins: Sequence[C]) -> C:
    """Cases that differ only in what each row spells out share their rows."""
    if len(twins) == 1 or "methods" not in vars(twins[0]):
        return twins[0]
    methods = dict.fromkeys(rule for case in twins for rule in vars(case)["methods"])
    return twins[0].model_copy(update={"methods": tuple(methods)})


def _refuse_duplicates(table: Table, places: Sequence[int], cases: int) -> None:
    """Each of these cases has at most one row for a method, l and split."""
    keys, seen = [key for key in ("method", "l", "split") if key in table], Counter[tuple]()
    for row in places if "method" in keys else ():
        seen[own := tuple(table[key][row] for key in keys)] += 1
        if seen[own] > cases:
            twin = ", ".join(f"{key} = {value}" for key, value in zip(keys, own, strict=True))
            raise RowError(row, f"a second row has {twin} and the same settings; delete one")


def with_scores(curves: Curves[C], splits: Table, cases: Sequence[C]) -> Curves[C]:
    """Each row gains its splits' "scores", and takes its error from them."""
    keys, found = setting_columns(cases), []
    by_settings = {caption(case, keys): rows for case, rows in split(splits, cases)}
    for case, rows in curves:
        own, scores = by_settings.get(caption(case, keys)), np.empty(len(rows["l"]), object)
        for row, (method, l) in enumerate(zip(rows["method"], rows["l"], strict=True)):
            of_row = own and where(own, method=method, l=l)
            numbers, first = np.unique(of_row["split"] if of_row else (), return_index=True)
            if not of_row or not len(numbers) or numbers[-1] != len(numbers) - 1:
                raise InputError(f"its file of splits lacks some of {method} at l = {l}")
            scores[row] = of_row["error"][first].astype(float)
        errors = np.array([own.mean() for own in scores])
        found.append((case, rows | {"scores": scores, "error": errors}))
    return found


def split(table: Table, cases: Sequence[C]) -> Curves[C]:
    """Rows are matched by their settings, so a table that was sorted or filtered still draws."""
    _refuse_blanks(table)
    table, keys = _with_rule_names(table, cases), setting_columns(cases)
    if any(getattr(case, "target_stderr", None) for case in cases):
        keys = [key for key in keys if key != "nRep"]  # the column counts the trials that ran
    columns = {key: table[key] for key in keys}
    if "K" in columns and "K_max" in columns:  # one case then spans many K
        columns["K"] = np.where(np.isnan(table["K_max"]), table["K"], np.nan)
    lists = [_as_set(key, columns[key], (vars(case)[key] for case in cases)) for key in keys]
    members, twins = defaultdict(list), defaultdict(list)
    for row in range(len(next(iter(table.values()), ()))):
        members[tuple(cells[row] for cells in lists)].append(row)
    for case in cases:
        twins[tuple(cell(getattr(case, key)) for key in keys)].append(case)
    for settings, places in members.items():
        if settings not in twins:
            given = ", ".join(f"{key} = {text}" for key, text in zip(keys, settings, strict=True))
            raise RowError(places[0], f"no case in the manifest has {given}")
    curves = []
    for settings, own in twins.items():
        if settings not in members:
            continue
        is_long = "split" not in table and len(members[settings]) > sum(c.row_count for c in own)
        if len(members) < len(twins) and is_long:
            raise RowError(
                members[settings][-1],
                f"too many rows have {caption(own[0], keys)}, and another case has none; "
                "if the settings were rounded, save more digits",
            )
        _refuse_duplicates(table, members[settings], len(own))
        rows = select(table, np.array(members[settings]))
        for key in ALONG_A_CURVE:
            if key in rows:
                rows = select(rows, np.argsort(rows[key], kind="stable"))
        curves.append((_as_one(own), rows))
    return curves


def last_rows(table: Table, cases: Sequence[Case], columns: Sequence[str]) -> list[list[str]]:
    """A header, and those columns of the last row of each curve. Empty without such columns."""
    if not (results := [key for key in columns if key in table]):
        return []
    settings = [key for key in setting_columns(cases) if key not in ("l_max", "K_max", "samples")]
    telling = [key for key in settings if key != "name" or len(settings) < 3]
    header, lines = list(dict.fromkeys(telling + results)), []
    for _, rows in split(table, cases):
        methods = rows.get("method", [""] * len(rows[results[0]]))
        for row in {method: row for row, method in enumerate(methods)}.values():
            values = (rows[key][row] for key in header)
            texts = (f"{value:.6g}" if isinstance(value, float) else str(value) for value in values)
            shown = ("" if text == "nan" else text[:40] for text in texts)
            cells = dict(zip(header, shown, strict=True))
            if "capped" in rows and rows["capped"][row] > 0:
                cells |= {"labels": f"≥ {cells['labels']}", "labels_stderr": ""}
            lines.append(list(cells.values()))
    if len(lines) > SUMMARY_ROWS:
        lines[SUMMARY_ROWS // 2 : -SUMMARY_ROWS // 2] = [["…"] * len(header)]
    return [header, *lines]


class RowError(InputError):
    """One row of a table is at fault. `with_lines` adds its line in the file."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row
