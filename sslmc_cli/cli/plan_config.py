"""Turn the flags of `sslmc plan`, or an `error` config, into a `labels_needed` config."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sslmc_cli.config.fields import spelling
from sslmc_cli.config.resolve import ALIASES
from sslmc_cli.config.roles import Role
from sslmc_cli.errors import InputError, listed
from sslmc_cli.experiments.error import ErrorCase
from sslmc_cli.experiments.labels_needed import LabelsNeededCase
from sslmc_cli.experiments.methods import MethodRegistry
from sslmc_cli.figures.settings import ErrorFigureSettings
from sslmc_cli.pipeline import load, read_config
from sslmc_cli.results.result import ExperimentConfig

# These keys of an `error` config say how its curves are measured and drawn, so plan drops them.
CURVE_KEYS = (
    *ErrorCase.keys_with(Role.LABEL_COUNTS, Role.EXTENT, Role.PRECISION, Role.EXTRA_COLUMNS),
    *ErrorCase.keys_with(Role.REFERENCE),
    "tolerance",
)
FIGURE_KEYS = tuple(ErrorFigureSettings.model_fields)  # plan drops these too


def _with_normal_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings with each key in one standard spelling, and aliases resolved."""
    return {
        spelling(ALIASES.get(spelling(str(key)), str(key))): value
        for key, value in settings.items()
    }


def _with_error_targets(config: ExperimentConfig, errors: Sequence[float]) -> ExperimentConfig:
    """Repeat each case for each target error, which becomes a target for its excess risk.

    The excess is the error less that case's Bayes error, so it may be negative.
    """
    if any(case.tables for case in config.cases):
        raise InputError(
            "data does not support --error; "
            "give --excess, the error above that of the best naming of the clusters"
        )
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
    """Load the `labels_needed` config that `sslmc plan` runs, from a file, overrides or both.

    errors are targets for the error itself, in place of target_excess.
    """
    content = read_config(path) if path else {}
    overridden = _with_normal_keys(overrides)
    in_file = _with_normal_keys(content) if isinstance(content, Mapping) else {}
    experiment = str(overridden.get("experiment") or in_file.get("experiment") or "error")
    if spelling(experiment) not in ("error", "labelsneeded"):
        raise InputError(f"{path}: experiment: plan takes error or labels_needed, not {experiment}")
    forced: dict[str, Any] = {"experiment": "labels_needed"}
    if spelling(experiment) == "error":
        if not errors and "targetexcess" not in overridden:
            raise InputError("give a target, as in: sslmc plan --K 6 --delta 1 --excess 0.01")
        forced |= {key: None for key in CURVE_KEYS + FIGURE_KEYS if spelling(key) not in overridden}
        cases = in_file.get("cases")
        layers = [in_file, *(cases if isinstance(cases, list) else [])]
        typed = {
            key for one in layers if isinstance(one, Mapping) for key in _with_normal_keys(one)
        }
        if ignored := [key for key in CURVE_KEYS if key in forced and spelling(key) in typed]:
            note(f"plan ignores the config's {listed(ignored)}, which only a run uses")
    if unused := [key for key in FIGURE_KEYS if spelling(key) in overridden]:
        raise InputError(
            f"--set {unused[0]} has no effect, since plan draws no figure; leave it out"
        )
    forced |= {key: value for key, value in overrides.items() if spelling(key) != "experiment"}
    if errors:
        forced["target_excess"] = 1
    config = load(path or {"experiment": "labels_needed"}, forced, rules)
    return _with_error_targets(config, errors) if errors else config
