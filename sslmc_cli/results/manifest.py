"""The manifest beside each table, with the config and what else decided its numbers."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from sslmc_cli.config.fields import Settings
from sslmc_cli.config.resolve import Config
from sslmc_cli.errors import InputError
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.experiments.settings import WithModel
from sslmc_cli.files import content_digest
from sslmc_cli.models.base import Component
from sslmc_cli.results.result import ExperimentConfig, Result
from sslmc_cli.results.totals import CurveTotal, curve_totals
from sslmc_cli.runner.blocks import versions
from sslmc_cli.user_function import UserFunction

MOST_DRAWN_NUMBERS = 200_000  # of the means and priors that a manifest lists
FORMAT_VERSION = 6
SPLITS = "splits.csv"  # the suffix of a comparison's second table
FORMAT_2_RULES = ("pcssl", "voting", "predictive", "noise_aware", "centroid", "supervised")


def _record_user_functions(manifest: dict[str, Any]) -> dict[str, Any]:
    """Migrate a manifest of format 2: list its methods that were a user's functions.

    Those are all that were not built in then, even if a built-in rule has such a name by now.
    """
    config = manifest["config"]
    method_lists = (case.get("methods") for case in (config, *config.get("cases", ())))
    names = {str(name) for methods in method_lists if isinstance(methods, list) for name in methods}
    return manifest | {"functions": sorted(names - set(FORMAT_2_RULES)), "tables": {}}


def _record_former_em(manifest: dict[str, Any]) -> dict[str, Any]:
    """Record that `em` was another method up to format 5, so that it is never taken for today's."""
    config, estimators = manifest["config"], manifest.get("estimators") or {}
    method_lists = (case.get("methods") for case in (config, *config.get("cases", ())))
    if any(isinstance(methods, list) and "em" in methods for methods in method_lists):
        estimators = {"em": "with a ridge of a tenth of the total variance"} | estimators
    return manifest | {"estimators": estimators}


# The function at n turns a manifest of format n into one of format n + 1.
MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {
    1: lambda manifest: manifest,
    2: _record_user_functions,
    3: lambda manifest: manifest,  # without scale and bands, whose defaults apply
    4: lambda manifest: manifest | {"written": {}},  # the digests were not recorded
    5: _record_former_em,  # its rows get their cases from case_matching.py
}


class StoredConfig(dict[str, Any]):
    """A manifest's config, with what else decided its numbers."""

    versions: dict[str, str]
    functions: list[str]  # the rules and choosers that a user wrote
    tables: dict[str, dict[str, str]]  # each one's sha256, and a file's path from the manifest
    estimators: dict[str, Any]  # the class and parameters of each of a user's estimators
    code: dict[str, str]  # the digest of each of a user's functions
    written: dict[str, str]  # the digest of each of the result's tables, by its suffix
    curve_totals: list[CurveTotal]
    is_edited: bool  # whether it has changed since sslmc wrote it; known from format 6


def _json_value(value: Any) -> Any:
    """Convert a setting's value to one that JSON can hold, and that a config reads back."""
    if isinstance(value, Component):
        return {
            "family": value.family,
            **{key: _json_value(item) for key, item in value.parameters},
        }
    if isinstance(value, dict):
        return {key: _json_value(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_json_value(item) for item in value]
    is_json = isinstance(value, int | float | str) and value not in (inf, -inf)
    return value if is_json else str(value)  # a rule is stored by its name


def _set_values(settings: Settings) -> dict[str, Any]:
    """Return the settings whose values are not None."""
    return {key: value for key, value in vars(settings).items() if value is not None}


def resolved(config: Config) -> dict[str, Any]:
    """Write a config out with every setting, defaults too. What all cases share stands once."""
    cases = [_set_values(case) for case in config.cases]
    shared = {
        key: value
        for key, value in cases[0].items()
        if all(case.get(key) == value for case in cases)
    }
    top_level = shared | _set_values(config.figure_settings)
    stored: dict[str, Any] = {"experiment": config.experiment}
    stored |= {key: _json_value(value) for key, value in top_level.items()}
    if len(cases) > 1:
        stored["cases"] = [
            {key: _json_value(value) for key, value in case.items() if key not in shared}
            for case in cases
        ]
    return stored


def is_manifest(data: bytes) -> bool:
    """Tell whether a file's bytes are a manifest, and not a config that a user wrote."""
    return data.lstrip().startswith(b"{") and b'"format_version"' in data


def _checksum(manifest: Mapping[str, Any]) -> str:
    """Hash what a manifest says, however it is laid out."""
    content = {key: value for key, value in manifest.items() if key != "checksum"}
    return content_digest(json.dumps(content, sort_keys=True).encode())[:16]


def read_manifest(data: bytes, source: str) -> StoredConfig:
    """Parse a manifest of any format up to the current one. source names it in errors."""
    try:
        manifest = json.loads(data)
        version = manifest["format_version"]
        if version in (*MIGRATIONS, FORMAT_VERSION):
            is_edited = "checksum" in manifest and manifest["checksum"] != _checksum(manifest)
            for older in range(int(version), FORMAT_VERSION):
                manifest = MIGRATIONS[older](manifest)
            stored = StoredConfig(manifest["config"])
            for case in stored.get("cases", ()) if "K" in stored else ():
                case.setdefault("K", stored["K"])  # or a case that sets data would lose K
            stored.versions = dict(manifest.get("versions") or {})
            stored.is_edited = is_edited
            stored.estimators = dict(manifest.get("estimators") or {})
            stored.code = dict(manifest.get("code") or {})
            totals = manifest.get("curve_totals") or ()
            stored.curve_totals = [CurveTotal(**total) for total in totals]
            stored.written = dict(manifest.get("written") or {})
            stored.functions = [str(name) for name in manifest.get("functions") or ()]
            stored.tables = {
                name: {key: str(text) for key, text in record.items()}
                for name, record in (manifest.get("tables") or {}).items()
            }
            return stored
    except (ValueError, RecursionError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{source}: the manifest is damaged ({error})") from None
    raise InputError(f"{source}: format version {version} needs a newer sslmc")


def versions_of(config: ExperimentConfig) -> dict[str, str]:
    """Map sslmc, and each library that this config's numbers depend on, to its version here."""
    return versions() | {
        name: version for case in config.cases for name, version in case.libraries.items()
    }


def _user_methods(config: ExperimentConfig) -> dict[str, Any]:
    """Collect the rules, classifiers, choosers and metrics that a user supplied, by name."""
    methods: dict[str, Any] = {}
    for settings in map(vars, config.cases):
        parts = (*settings.get("methods", ()), settings.get("sampling"), settings.get("metric"))
        methods |= {part.name: part for part in parts if part and getattr(part, "is_users", False)}
    return methods


def _estimators(config: ExperimentConfig) -> dict[str, Any]:
    """Describe the class and the parameters of each of a user's classifiers and learners."""
    estimators = {
        name: part.user_estimator
        for name, part in _user_methods(config).items()
        if hasattr(part, "user_estimator")
    }
    for case in config.cases:
        clusterer = getattr(getattr(case, "_table_learner", None), "clusterer", None)
        if estimator := getattr(clusterer, "user_estimator", None):
            estimators[estimator.sent.name] = estimator
    return {name: estimator.described for name, estimator in estimators.items()}


def _code_digests(config: ExperimentConfig) -> dict[str, str]:
    """Hash the code of each of a user's rules, choosers and metrics."""
    parts = _user_methods(config).items()
    functions = {name: getattr(part, "function", None) for name, part in parts}
    return {
        name: function.digest[:16]
        for name, function in functions.items()
        if isinstance(function, UserFunction)
    }


def changed_tables(config: ExperimentConfig, stored: StoredConfig) -> list[str]:
    """List the tables of data whose content has changed since the manifest was written."""
    now = {name: table.digests for case in config.cases for name, table in case.tables.items()}
    before = {name: record.get("sha256") for name, record in stored.tables.items()}
    return [name for name in now if before.get(name) not in (None, *now[name])]


def _case_settings(typed: Mapping[str, Any], model: type[Settings]) -> list[dict[str, Any]]:
    """List each case of a manifest's config with the settings that are not at their defaults."""
    defaults = {key: _json_value(field.default) for key, field in model.model_fields.items()}
    cases = ({**typed, **case} for case in typed.get("cases") or [{}])
    return [
        {key: value for key, value in case.items() if key in defaults and value != defaults[key]}
        for case in cases
    ]


def _distinct_cases(cases: list[dict[str, Any]], *ignored: str) -> set[str]:
    """Return the cases' settings as a set that can be compared, without the ignored keys."""
    return {json.dumps(case | dict.fromkeys(ignored), sort_keys=True) for case in cases}


def has_same_settings(result: Result, stored: StoredConfig, tables: Mapping[str, bytes]) -> bool:
    """Tell whether a result repeats a stored one, apart from nRep and the figure's keys."""
    config = result._config
    if not stored.written:  # up to format 4, nothing shows whether the table was edited
        return False
    if stored.get("experiment") != config.experiment or changed_tables(config, stored):
        return False
    if stored.functions != sorted(_user_methods(config)) or stored.estimators != _estimators(
        config
    ):
        return False
    model = type(config.cases[0])
    before, now = _case_settings(stored, model), _case_settings(resolved(config), model)
    # A user's code has changed if the same trials give other numbers, whatever its digest.
    has_other_numbers = stored.written.get("csv") != content_digest(tables["csv"])
    has_same_trials = _distinct_cases(before) == _distinct_cases(now)
    if stored.functions and has_other_numbers and has_same_trials:
        return False
    if stored.code != _code_digests(config):
        return False
    return _distinct_cases(before, "nRep") == _distinct_cases(now, "nRep")


def _path_from(folder: Path, file: Path) -> str:
    """Return the path of a file relative to a folder, or its absolute path if there is none."""
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()
    return file.resolve().as_posix()


def _is_absolute(name: str, file: Path) -> bool:
    """Tell whether a file was named from the root or from a home folder."""
    return file.is_absolute() and file == Path(os.path.expanduser(name))


def _drawn_models(config: ExperimentConfig) -> list[dict[str, Any]]:
    """Describe each case's random priors and means for a reader, unless they are too many."""
    models, numbers = [], 0
    for case_number, case in enumerate(config.cases, 1):
        if isinstance(case, WithModel) and case.mixture:
            drawn = case.drawn_model()
            if (numbers := numbers + sum(map(np.size, drawn.values()))) > MOST_DRAWN_NUMBERS:
                return []
            models.append({"case": case_number, "mixture": case.mixture} | drawn)
    return models


def manifest_bytes(result: Result, out: Path, written: Mapping[str, bytes]) -> bytes:
    """Make the manifest of a result whose tables, by their suffixes, are written to this folder."""
    config, tables = result._config, {}
    experiment = EXPERIMENTS[config.experiment]
    totals = curve_totals(result.table, experiment.main_column, experiment.case.model_fields)
    for name, table in (item for case in config.cases for item in case.tables.items()):
        # Up to format 5 a text's one digest was of the line ends that it had, which may be either.
        tables[name] = dict(zip(("sha256", "sha256_with_crlf"), table.digests, strict=False))
        if table.path and not _is_absolute(name, table.path):
            tables[name]["path"] = _path_from(out, table.path)
    functions = sorted(_user_methods(config))
    manifest = {
        "format_version": FORMAT_VERSION,
        "versions": versions_of(config),
        "written": {suffix: content_digest(data) for suffix, data in written.items()},
        "functions": functions,
        "code": _code_digests(config),
        "estimators": _estimators(config),
        "tables": tables,
        "config": resolved(config),
        "drawn_models": _drawn_models(config),
        "curve_totals": [vars(total) for total in totals],
    }
    manifest["checksum"] = _checksum(manifest)
    return json.dumps(manifest, indent=1, ensure_ascii=False).encode() + b"\n"
