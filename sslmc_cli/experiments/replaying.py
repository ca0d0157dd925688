"""Repeat a stored result on the solver that gave it, and say what else differs here."""

from dataclasses import replace

from sslmc_cli.config.manifest import Stored
from sslmc_cli.errors import install_hint, quoted
from sslmc_cli.experiments.result import Run
from sslmc_cli.runner.blocks import versions
from sslmc_cli.solvers.choice import SOLVERS, solver_for

ALWAYS_INSTALLED = "scipy"
WITHIN_INTERVALS = "so simulated numbers may repeat only within their intervals"


def solver_of(config: Run) -> str | None:
    """The solver on which its numbers depend, if they depend on one."""
    return next((case.solver_name for case in config.cases if case.solver_name), None)


def needless_advice(config: Run) -> str | None:
    """A replay on the slow solver need not be told to install the fast one, if that is here."""
    is_forced = solver_of(config) == ALWAYS_INSTALLED != solver_for("random").name
    return SOLVERS[ALWAYS_INSTALLED].advice if is_forced else None


def as_stored(config: Run, stored: Stored) -> Run:
    cases, notes, here = config.cases, [], solver_of(config)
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
        f"{package} {stored.versions[package]} (here {version})"
        for package, version in versions().items()
        if stored.versions.get(package, version) != version
    ]
    if changes:
        notes.append(f"the manifest was made with {' and '.join(changes)}, {WITHIN_INTERVALS}")
    return replace(config, cases=cases, notes=(*config.notes, *notes))
