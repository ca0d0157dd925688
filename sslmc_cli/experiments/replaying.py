"""Record what decided a result beside its config; repeat it so, or say what differs here."""

import os
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from sslmc_cli.config.manifest import Stored, manifest_bytes
from sslmc_cli.errors import InputError, install_hint, quoted
from sslmc_cli.experiments.result import ExperimentConfig
from sslmc_cli.runner.blocks import versions
from sslmc_cli.solvers.choice import SOLVERS, solver_for

ALWAYS_INSTALLED = "scipy"
WITHIN_INTERVALS = "so simulated numbers may repeat only within their intervals"


def solver_of(config: ExperimentConfig) -> str | None:
    """The solver on which its numbers depend, if they depend on one."""
    return next((case.solver_name for case in config.cases if case.solver_name), None)


def needless_advice(config: ExperimentConfig) -> str | None:
    """A replay on the slow solver need not be told to install the fast one, if that is here."""
    is_forced = solver_of(config) == ALWAYS_INSTALLED != solver_for("random").name
    return SOLVERS[ALWAYS_INSTALLED].advice if is_forced else None


def _versions(config: ExperimentConfig) -> dict[str, str]:
    has_learner = any(vars(case).get("learner") for case in config.cases)
    return versions() | ({"scikit-learn": version("scikit-learn")} if has_learner else {})


def _functions(config: ExperimentConfig, *, is_users: bool) -> set[str]:
    """The names of its rules and choosers that are a user's own, or of the others."""
    given = (vars(case) for case in config.cases)
    parts = [part for own in given for part in (*own.get("methods", ()), own.get("sampling"))]
    return {part.name for part in parts if part and getattr(part, "is_users", False) == is_users}


def manifest_of(config: ExperimentConfig, out: Path) -> bytes:
    tables = {}
    for name, table in (item for case in config.cases for item in case.tables.items()):
        tables[name] = {"sha256": table.sha256}
        if table.path and not Path(name).expanduser().is_absolute():
            with suppress(ValueError):  # on Windows, no path leads to another drive
                path = os.path.relpath(table.path.resolve(), out.resolve())
                tables[name]["path"] = Path(path).as_posix()
    functions = sorted(_functions(config, is_users=True))
    record = {"versions": _versions(config), "solver": solver_of(config)}
    return manifest_bytes(config, record | {"functions": functions, "tables": tables})


def _edited_tables(config: ExperimentConfig, stored: Stored) -> list[str]:
    now = {name: table.sha256 for case in config.cases for name, table in case.tables.items()}
    return [
        f"{name} has changed since the manifest was made (its SHA-256 differs), "
        "so the numbers will not repeat"
        for name, sha256 in now.items()
        if stored.tables.get(name, {}).get("sha256", sha256) != sha256
    ]


def as_stored(config: ExperimentConfig, stored: Stored) -> ExperimentConfig:
    built_in = _functions(config, is_users=False) - _functions(config, is_users=True)
    if shadowed := built_in.intersection(stored.functions):
        raise InputError(
            f"the manifest's {min(shadowed)} was a function of your own; "
            "give it with --rules FILE.py"
        )
    cases, notes, here = config.cases, _edited_tables(config, stored), solver_of(config)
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
        for package, own in _versions(config).items()
        if stored.versions.get(package, own) != own
    ]
    if changes:
        notes.append(f"the manifest was made with {' and '.join(changes)}, {WITHIN_INTERVALS}")
    return replace(config, cases=cases, notes=(*config.notes, *notes))
