"""`sslmc plan`: a config of `error`, or a few flags, as one of `labels_needed`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sslmc_cli.config.fields import spelling
from sslmc_cli.config.resolve import ALIASES
from sslmc_cli.config.roles import Role
from sslmc_cli.errors import InputError
from sslmc_cli.experiments.error import ErrorCase
from sslmc_cli.experiments.labels_needed import LabelsNeededCase
from sslmc_cli.experiments.methods import MethodRegistry
from sslmc_cli.figures.settings import ErrorFigureSettings, FigureSettings
from sslmc_cli.pipeline import load, read_config
from sslmc_cli.results.result import ExperimentConfig

# Of a config of error, these say how its curves are measured and drawn.
CURVE_KEYS = (
    *ErrorCase.keys_with(Role.LABEL_COUNTS, Role.EXTENT, Role.PRECISION, Role.EXTRA_COLUMNS),
    *(key for key in ErrorFigureSettings.model_fields if key not in FigureSettings.model_fields),
)


def _by_spelling(typed: Mapping[str, Any]) -> dict[str, Any]:
    return {spelling(ALIASES.get(spelling(str(k)), str(k))): value for k, value in typed.items()}


def _for_errors(config: ExperimentConfig, errors: Sequence[float]) -> ExperimentConfig:
    """A target for the error is another excess in each case, and may lie below the Bayes error."""
    if any(case.tables for case in config.cases):
        raise InputError("data does not support --error; give --excess, the error above the floor")
    cases = [
        case.model_copy(update={"target_excess": error - case.scenario.bayes_error})
        for case in config.cases
        if isinstance(case, LabelsNeededCase)
        for error in errors
    ]
    return replace(config, cases=cases)


def load_plan(
    path: Path | None,
    overrides: Mapping[str, Any],
    errors: Sequence[float],
    rules: MethodRegistry,
    note: Callable[[str], None],
) -> ExperimentConfig:
    """errors are targets for the error itself, in place of target_excess."""
    typed, given = read_config(path) if path else {}, _by_spelling(overrides)
    top = _by_spelling(typed) if isinstance(typed, Mapping) else {}
    experiment = str(given.get("experiment") or top.get("experiment") or "error")
    if spelling(experiment) not in ("error", "labelsneeded"):
        raise InputError(f"{path}: experiment: plan takes error or labels_needed, not {experiment}")
    forced: dict[str, Any] = {"experiment": "labels_needed"}
    if spelling(experiment) == "error":
        if not errors and "targetexcess" not in given:
            raise InputError("give a target, as in: sslmc plan --K 6 --delta 1 --excess 0.01")
        forced |= {key: None for key in CURVE_KEYS if spelling(key) not in given}
        if path:
            note("plan chooses its own l, nRep and estimator, whatever the config says")
    forced |= {key: value for key, value in overrides.items() if spelling(key) != "experiment"}
    if errors:
        forced["target_excess"] = 1
    config = load(path or {"experiment": "labels_needed"}, forced, rules)
    return _for_errors(config, errors) if errors else config
