"""Load one stored result for `sslmc summary`, or merge comparisons on the same splits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sslmc_cli.comparison.contenders import METHOD_VARIANTS, budget_of
from sslmc_cli.config.curves import Case, Curves
from sslmc_cli.config.fields import spelling
from sslmc_cli.config.names import EXAMPLE, Names, checked_names, read_names
from sslmc_cli.config.roles import Role
from sslmc_cli.errors import InputError, about
from sslmc_cli.result_table import Table, plain, select
from sslmc_cli.results.loading import StoredResult, blaming, load_result
from sslmc_cli.results.manifest import StoredConfig
from sslmc_cli.results.rounding import with_rounding_allowed_for
from sslmc_cli.results.summary import ErrorSummary, Summary, at_label_counts

SAME_SCORE = 1e-9  # scores that differ by no more than this count as equal


def _check_comparison(stored: StoredResult, needing_splits: Sequence[str]) -> None:
    """Refuse a stored result unless it is a comparison that can be summarised.

    needing_splits names what the user asked for that needs the score of each split.
    """
    path = stored.path
    with blaming(path):
        if (experiment := stored.result._config.experiment) == "error":
            raise InputError(
                "a result of experiment: error is summarised alone; give only one file"
            )
        if experiment != "compare":
            raise InputError(
                "summary needs a result of experiment: compare or error, "
                f"and this is of {experiment}"
            )
        if stored.result.splits is None and needing_splits:
            raise InputError(
                f"{' and '.join(needing_splits)} needs each split's score, and it has no "
                f"{path.stem}.splits.csv from the same run; run {path.with_suffix('.json')} again"
            )
        Summary(stored.result._curves, {}).by_table()  # so that a fault is reported as this file's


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
    shown_names: dict[str, str] = field(default_factory=dict)  # the key names; the first wins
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
        shown_names = stored.result._config.figure_settings.names or {}
        self.shown_names = shown_names | self.shown_names
        for stored_case, rows in curves:
            case = self._with_shared_name(stored_case, stored.manifest)
            if shown := shown_names.get(plain(stored_case.data)):
                self.shown_names.setdefault(plain(case.data), shown)
            if shares_nRep:
                case = case.model_copy(update={"nRep": min(trial_counts[0])})
            for index, (other, other_rows) in enumerate(self.curves[:earlier_count]):
                if case.nRep == other.nRep and _shares_cells(case, other):
                    rows, other_rows = _settle_shared_cells(rows, other_rows, stored.manifest)
                    self.curves[index] = other, other_rows
            self.curves.append((case, rows))
        self.results.append(stored)


def _shown_names(overrides: Mapping[str, Any], stored_names: Names, curves: Curves) -> Names:
    """Return the names that --set gives, or else those of the manifests. Refuse any other key."""
    if others := [key for key in overrides if spelling(key) != "names"]:
        raise InputError(f"--set {others[0]}: summary takes only names, as in 'names={EXAMPLE}'")
    if not overrides:
        return stored_names
    with about("--set names"):
        typed = list(overrides.values())[-1]
        names = {} if typed is None else read_names(typed)
    with about("--set"):
        return checked_names(names, [case for case, _ in curves])


def stored_summary(
    tables: Sequence[Path],
    overrides: Mapping[str, Any],
    reference: str | None,
    ls: Sequence[int],
    column: str | None,
    *,
    is_area: bool,
    is_by_table: bool,
) -> tuple[Summary | ErrorSummary, list[str]]:
    """Summarise stored results, at the numbers of labels in ls, or else at all.

    Return the summary, and the notes on the files.
    """
    # A pattern such as figures/*.csv also lists each result's splits.
    splits = {path.with_suffix(".splits.csv") for path in tables if path.name}
    results = [load_result(path) for path in dict.fromkeys(tables) if path not in splits]
    notes = [note for stored in results for note in stored.notes]
    settings = [stored.result._config.figure_settings for stored in results]
    has_formulas = any(figure.math for figure in settings)
    given = {"--area": is_area, "--by table": is_by_table}

    if [stored.result._config.experiment for stored in results] == ["error"]:
        if unsupported := [option for option, value in given.items() if value]:
            problem = f"needs a result of experiment: compare, and {results[0].path} is of error"
            raise InputError(f"{unsupported[0]} {problem}")
        curves = results[0].result._curves
        names = _shown_names(overrides, settings[0].names or {}, curves)
        with blaming(results[0].path):
            if results[0].is_rounded:
                curves = with_rounding_allowed_for(curves, results[0].result.table)
                notes.append(f"{results[0].path} seems rounded, so its intervals were widened")
            curves, l_notes = at_label_counts(curves, ls, "l")
            error_summary = ErrorSummary(
                curves, names, reference, column, has_formulas=has_formulas
            )
            return error_summary, notes + l_notes

    if column:
        raise InputError("--column needs one result of experiment: error")
    needing_splits = [key for key, value in {"--reference": reference, **given}.items() if value]
    if len(results) > 1 and not needing_splits:
        needing_splits = ["a summary of several results"]
    merger = _Merger()
    for stored in results:
        _check_comparison(stored, needing_splits)
        with about(stored.path):
            merger.add(stored)
    names = _shown_names(overrides, merger.shown_names, merger.curves)
    curves, l_notes = at_label_counts(merger.curves, ls, budget_of(merger.curves))
    summary = Summary(
        curves,
        names,
        reference,
        is_area=is_area,
        is_by_table=is_by_table,
        has_formulas=has_formulas,
    )
    return summary, notes + l_notes
