"""Load one stored comparison for `sslmc summary`, or merge several on the same splits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sslmc_cli.comparison.contenders import METHOD_VARIANTS
from sslmc_cli.config.curves import Case, Curves
from sslmc_cli.config.roles import Role
from sslmc_cli.errors import InputError, about
from sslmc_cli.result_table import Table, plain, select
from sslmc_cli.results.loading import StoredResult, blaming, load_result
from sslmc_cli.results.manifest import StoredConfig
from sslmc_cli.results.summary import Summary

SAME_SCORE = 1e-9  # scores that differ by no more than this count as equal


def _load_comparison(path: Path, needing_splits: Sequence[str]) -> StoredResult:
    """Load a stored result, and refuse it unless it is a comparison.

    needing_splits names what the user asked for that needs the score of each split.
    """
    stored = load_result(path)
    with blaming(path):
        if (experiment := stored.result._config.experiment) != "compare":
            raise InputError(
                f"summary needs a result of experiment: compare, and this is of {experiment}"
            )
        if stored.result.splits is None and needing_splits:
            raise InputError(
                f"{' and '.join(needing_splits)} needs each split's score, and it has no "
                f"{path.stem}.splits.csv from the same run; run {path.with_suffix('.json')} again"
            )
        Summary(stored.result._curves).by_table()  # so that a fault is reported as this file's
    return stored


def _refuse_other_splits(first: Curves, other: Curves) -> None:
    """Refuse a result whose tables were split with other settings than the first result's."""
    for key in first[0][0].keys_with(Role.SPLITS):
        expected = {plain(vars(case)[key]) for case, _ in first}
        actual = {plain(vars(case)[key]) for case, _ in other}
        if actual != expected:
            values = (", ".join(sorted(texts)) or "not given" for texts in (actual, expected))
            raise InputError(
                f"its splits are not the first result's: {key} is {' and not '.join(values)}"
            )


def _names_used(curves: Curves) -> set[str]:
    """Collect the names of a result's methods, choosers, learners and metrics."""
    names = {name for _, rows in curves for name in rows["method"]}
    for case, _ in curves:
        names |= {str(part) for part in (case.sampling, case.metric, case.learner) if part}
    return names


def _refuse_namesakes(stored: StoredResult, earlier: StoredResult) -> None:
    """Refuse two results whose manifests give one name to different things."""
    shared_names = _names_used(stored.result._curves) & _names_used(earlier.result._curves)
    for name in sorted(shared_names):
        manifest, earlier_manifest = stored.manifest, earlier.manifest
        code_digests = {
            either.code[name] for either in (manifest, earlier_manifest) if name in either.code
        }
        if (
            (name in manifest.functions) != (name in earlier_manifest.functions)
            or manifest.estimators.get(name) != earlier_manifest.estimators.get(name)
            or len(code_digests) > 1
        ):
            raise InputError(
                f"its {name} is not the {name} of {earlier.path}: their code or parameters differ; "
                "rename one, or run both with the same one"
            )


def _shares_cells(case: Case, other: Case) -> bool:
    """Tell whether a method's row at one l is the same cell of the summary in both cases."""
    ignored = {"nRep", *case.keys_with(Role.NAME, Role.METHODS, Role.REFERENCE, Role.LABEL_COUNTS)}
    variants = case.keys_with(*METHOD_VARIANTS)
    ignored |= {key for key in variants if None in (vars(case)[key], vars(other)[key])}
    return all(vars(other)[key] == value for key, value in vars(case).items() if key not in ignored)


def _settle_shared_cells(
    rows: Table, earlier_rows: Table, manifest: StoredConfig
) -> tuple[Table, Table]:
    """Keep only the row with more trials of each (method, l) that both tables have.

    Return what is left of both. Refuse two scores that differ where they should be the same.
    """
    keep, keep_earlier = np.ones(len(rows["l"]), bool), np.ones(len(earlier_rows["l"]), bool)
    for row, (method, l) in enumerate(zip(rows["method"], rows["l"], strict=True)):
        for earlier_row in np.flatnonzero(
            (earlier_rows["method"] == method) & (earlier_rows["l"] == l)
        ):
            trials, earlier_trials = rows["nRep"][row], earlier_rows["nRep"][earlier_row]
            differs = abs(rows["error"][row] - earlier_rows["error"][earlier_row]) > SAME_SCORE
            # A user's function can depend on values that no manifest records.
            is_function = method in manifest.functions and method not in manifest.estimators
            if differs and (trials == earlier_trials or is_function):
                raise InputError(
                    f"its {method} has other scores than an earlier result's; rename one, "
                    "or leave it out of one result"
                )
            keep[row] &= trials >= earlier_trials
            keep_earlier[earlier_row] &= trials <= earlier_trials
    return select(rows, keep), select(earlier_rows, keep_earlier)


@dataclass
class _Merger:
    """The curves of several stored comparisons, merged one result at a time."""

    results: list[StoredResult] = field(default_factory=list)
    curves: Curves = field(default_factory=list)
    _names: dict[str, Any] = field(default_factory=dict)  # the name of each table, by its digest

    def _with_shared_name(self, case: Case, manifest: StoredConfig) -> Case:
        """Name a case's data as the first result with that data does."""
        record = manifest.tables.get(str(case.data), {})
        digests = [record[key] for key in record if key.startswith("sha256")] or [""]
        names = [self._names[digest] for digest in digests if digest in self._names]
        if self.results and not names and case.data in self._names.values():
            raise InputError(f"its {case.data} is not the table of that name in an earlier result")
        name = names[0] if names else case.data
        self._names |= dict.fromkeys(digests, name)
        return case.model_copy(update={"data": name}) if self.results else case

    def add(self, stored: StoredResult) -> None:
        """Merge a result's curves into those so far. Refuse one that contradicts an earlier one."""
        curves, earlier_count = stored.result._curves, len(self.curves)
        for earlier in self.results:
            _refuse_other_splits(earlier.result._curves, curves)
            _refuse_namesakes(stored, earlier)
        # A slow method may have had fewer trials. But a sweep over nRep keeps its cases apart.
        trial_counts = [
            {case.nRep for case, _ in some_curves} for some_curves in (self.curves, curves)
        ]
        shares_nRep = len(trial_counts[0]) == len(trial_counts[1]) == 1
        for case, rows in curves:
            case = self._with_shared_name(case, stored.manifest)
            if shares_nRep:
                case = case.model_copy(update={"nRep": min(trial_counts[0])})
            for index, (other, other_rows) in enumerate(self.curves[:earlier_count]):
                if case.nRep == other.nRep and _shares_cells(case, other):
                    rows, other_rows = _settle_shared_cells(rows, other_rows, stored.manifest)
                    self.curves[index] = other, other_rows
            self.curves.append((case, rows))
        self.results.append(stored)


def stored_summary(
    tables: Sequence[Path], reference: str | None, *, is_area: bool, is_by_table: bool
) -> tuple[Summary, list[str]]:
    """Summarise stored comparisons. Return the summary, and the notes on their files."""
    given = {"--reference": reference, "--area": is_area, "--by table": is_by_table}
    # A pattern such as figures/*.csv also lists each result's splits.
    splits = {path.with_suffix(".splits.csv") for path in tables if path.name}
    tables = [path for path in dict.fromkeys(tables) if path not in splits]
    needing_splits = [option for option, value in given.items() if value]
    if len(tables) > 1 and not needing_splits:
        needing_splits = ["a summary of several results"]
    merger = _Merger()
    for path in tables:
        stored = _load_comparison(path, needing_splits)
        with about(path):
            merger.add(stored)
    notes = [note for stored in merger.results for note in stored.notes]
    return Summary(merger.curves, reference, is_area=is_area), notes
