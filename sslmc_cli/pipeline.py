"""The main job: config → cases → blocks of trials → moments → table → figure."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import warn

from sslmc_cli.cases.methods import RuleBook
from sslmc_cli.cases.review import notes_after, notes_before
from sslmc_cli.cases.tabulate import with_settings
from sslmc_cli.config.manifest import is_manifest, manifest_bytes
from sslmc_cli.config.resolve import resolve
from sslmc_cli.config.sources import read_config
from sslmc_cli.errors import InputError, RunError
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.files import prepare_folder, replace_files
from sslmc_cli.output.table import join
from sslmc_cli.result import Result, Run, figure_files
from sslmc_cli.runner.blocks import versions
from sslmc_cli.runner.simulate import Execution, simulate

if TYPE_CHECKING:
    pass

DEFAULT_FORMATS = ("png", "pdf")
UNRESUMABLE = (
    "no checkpoints are kept for a rule that reads files, or uses objects or packages beyond "
    "NumPy and SciPy, since an edit to those could go unseen"
)


def load(
    config: str | PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    rules: RuleBook | None = None,
) -> Run:
    """From the path of a config or manifest, or from a dict."""
    typed, source = config, "config"
    if isinstance(config, str | PathLike):
        typed, source = read_config(Path(config)), str(config)
    return resolve(typed, overrides or {}, EXPERIMENTS, source, rules or RuleBook())


def compute(config: Run, how: Execution) -> Result:
    cases = config.cases
    for note in notes_before(cases):
        how.note(note)
    simulations = [case.simulation() for case in cases]
    if how.checkpoints and not all(own.resumable for own in simulations if own):
        how.note(UNRESUMABLE)
    estimates = iter(simulate([simulation for simulation in simulations if simulation], how))
    parts = [
        case.rows(next(estimates) if simulation else None)
        for case, simulation in zip(cases, simulations, strict=True)
    ]
    for note in notes_after(cases, parts):
        how.note(note)
    return Result(config, join(with_settings(cases, parts)))


def prepare(out: Path, sources: Mapping[str, Path | None]) -> Path:
    """Check that the results can be written, and return the folder for checkpoints."""
    prepare_folder(out)
    for name, source in sources.items():
        for file in (out / f"{name}.{suffix}" for suffix in ("csv", "json", *DEFAULT_FORMATS)):
            if file.is_dir():
                raise InputError(f"cannot write {file}: it is a folder")
            is_source = source is not None and file.resolve() == source.resolve()
            if is_source and not is_manifest(file.read_bytes()):
                raise InputError(f"{file}: a result would replace this config; change --out")
    prepare_folder(out / ".checkpoints")
    return out / ".checkpoints"


def publish(result: Result, out: Path, name: str) -> list[Path]:
    record = {
        f"{name}.csv": result._csv.encode(),
        f"{name}.json": manifest_bytes(result._config, versions()),
    }
    try:
        figures = figure_files(result, name, DEFAULT_FORMATS)
        replace_files(out, record | figures)
    except Exception as error:
        # The table is saved all the same, without older figures, which would no longer show it.
        replace_files(out, record | dict.fromkeys(f"{name}.{suffix}" for suffix in DEFAULT_FORMATS))
        raise RunError(f"{out / name}.csv is saved, but its figure failed: {error}") from None
    return [out / file for file in record | figures]


def run(
    config: str | PathLike[str] | Mapping[str, Any],
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
) -> Result:
    """Run a config, given as a path or a dict, and return its table and figure.

    With out, also write the files and checkpoints that `sslmc run` would; a dict's files are named
    "result". Bad input raises ValueError. Notes, as on a standard error of 0, arrive as warnings.
    """
    if jobs is not None and (jobs < -1 or jobs == 0):
        raise InputError("jobs must be 1 or more, or -1 for all cores")
    loaded = load(config)
    source = None if isinstance(config, Mapping) else Path(config)
    name = source.stem if source else "result"
    checkpoints = None if out is None else prepare(Path(out), {name: source})
    result = compute(
        loaded, Execution(jobs, checkpoints=checkpoints, note=lambda text: warn(text, stacklevel=4))
    )
    if out is not None:
        publish(result, Path(out), name)
    return result
