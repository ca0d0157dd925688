"""Repeat a stored result from its manifest, or say what differs here."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sslmc_cli.config.resolve import resolve
from sslmc_cli.errors import install_hint, quoted
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.experiments.base import Case
from sslmc_cli.experiments.data import ConfigContext
from sslmc_cli.experiments.methods import MethodRegistry
from sslmc_cli.results.manifest import StoredConfig, changed_tables, solver_of, versions_of
from sslmc_cli.results.result import ExperimentConfig
from sslmc_cli.solvers.selection import SOLVERS, solver_for

ALWAYS_INSTALLED = "scipy"
WITHIN_INTERVALS = "so simulated numbers may repeat only within their intervals"


def needless_advice(config: ExperimentConfig) -> str | None:
    """A replay on the slow solver need not be told to install the fast one, if that is here."""
    is_forced = solver_of(config) == ALWAYS_INSTALLED != solver_for("random").name
    return SOLVERS[ALWAYS_INSTALLED].advice if is_forced else None


def _edited_tables(config: ExperimentConfig, stored: StoredConfig) -> list[str]:
    return [
        f"{name} has changed since the manifest was made (its SHA-256 differs), "
        "so the numbers will not repeat"
        for name in changed_tables(config, stored)
    ]


def _corrections(case: Case) -> Iterator[str]:
    """What was wrong with such a case up to format 3."""
    given = defaultdict(lambda: None, vars(case))
    rules, sampling = set(map(str, given["methods"] or ())), str(given["sampling"])
    if given["data"] and given["scale"] != "none" and rules & {"supervised", "centroid"}:
        yield "supervised and centroid now get scaled features, as a learner does"
    if (given["data"] or given["learner"]) and "centroid" in rules:
        yield "centroid now uses the centres that were learnt"
    if given["learner"]:
        yield "the intervals now allow for an optimum that no fit has found"
    if sampling == "per_class" and (given["confidence"] or "predictive" in rules):
        yield "the posterior now allows for the choice of classes, where their weights differ"
    if sampling == "informative":
        yield "informative no longer lets rounding choose among equally good points"


def _as_stored(config: ExperimentConfig, stored: StoredConfig) -> ExperimentConfig:
    cases, notes, here = config.cases, _edited_tables(config, stored), solver_of(config)
    if stored.format_version < 4 and (
        corrections := dict.fromkeys(text for case in cases for text in _corrections(case))
    ):
        notes.append(f"the manifest's numbers were corrected: {'; '.join(corrections)}")
    if here and stored.solver == ALWAYS_INSTALLED != here:
        cases = [case.with_solver(ALWAYS_INSTALLED) for case in cases]
        notes.append(
            f"the manifest's solver, {ALWAYS_INSTALLED}, repeats its numbers; "
            f"the config itself would run on the faster one, {here}"
        )
    elif here and stored.solver is None:
        notes.append(f"the manifest names no solver for random ties, {WITHIN_INTERVALS}")
    elif here and stored.solver != here:
        mend = f"; for the same numbers, {install_hint('fast')}" if here == ALWAYS_INSTALLED else ""
        notes.append(
            f"the manifest's solver is {quoted(stored.solver)}, and the one here is '{here}', "
            f"{WITHIN_INTERVALS}{mend}"
        )
    changes = [
        f"{package} {stored.versions[package]} (here {own})"
        for package, own in versions_of(config).items()
        if stored.versions.get(package, own) != own
    ]
    if changes:
        notes.append(f"the manifest was made with {' and '.join(changes)}, {WITHIN_INTERVALS}")
    return replace(config, cases=cases, notes=(*config.notes, *notes))


def replayed(
    stored: StoredConfig, manifest: Path, overrides: Mapping[str, Any], registry: MethodRegistry
) -> ExperimentConfig:
    """Its cases. With a registry of only names they can be drawn, and not run."""
    functions = dict.fromkeys(stored.functions) if registry.only_names else registry.functions
    registry = MethodRegistry(functions, only_names=registry.only_names, stored=stored.functions)
    paths = {name: own["path"] for name, own in stored.tables.items() if "path" in own}
    context = ConfigContext(registry, manifest.parent, paths)
    config = resolve(stored, overrides, EXPERIMENTS, str(manifest), context)
    config = replace(config, file=manifest, source=stored.source_from(manifest.parent))
    return config if registry.only_names else _as_stored(config, stored)
