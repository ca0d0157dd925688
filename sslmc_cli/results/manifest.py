"""The manifest beside each table, with the config and what else decided its numbers."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any

from sslmc_cli.config.fields import Settings
from sslmc_cli.config.resolve import Config
from sslmc_cli.errors import InputError
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.files import content_digest
from sslmc_cli.models.base import Component
from sslmc_cli.results.checks import CaseTotal, case_totals
from sslmc_cli.results.result import ExperimentConfig, Result
from sslmc_cli.runner.blocks import versions
from sslmc_cli.user_function import UserFunction

FORMAT_VERSION = 6
SPLITS = "splits.csv"  # the suffix of a comparison's second table
FORMAT_2_RULES = ("pcssl", "voting", "predictive", "noise_aware", "centroid", "supervised")


def _with_functions(manifest: dict[str, Any]) -> dict[str, Any]:
    """Any other method was a user's function, even if a built-in rule has its name by now."""
    config = manifest["config"]
    lists = (case.get("methods") for case in (config, *config.get("cases", ())))
    names = {str(name) for own in lists if isinstance(own, list) for name in own}
    return manifest | {"functions": sorted(names - set(FORMAT_2_RULES)), "tables": {}}


def _with_former_em(manifest: dict[str, Any]) -> dict[str, Any]:
    """Record that `em` was another method up to format 5, so that it is never taken for today's."""
    config, estimators = manifest["config"], manifest.get("estimators") or {}
    lists = (case.get("methods") for case in (config, *config.get("cases", ())))
    if any(isinstance(methods, list) and "em" in methods for methods in lists):
        estimators = {"em": "with a ridge of a tenth of the total variance"} | estimators
    return manifest | {"estimators": estimators}


# From each format to the next.
MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {
    1: lambda manifest: manifest,
    2: _with_functions,
    3: lambda manifest: manifest,  # without scale and bands, whose defaults serve
    4: lambda manifest: manifest | {"written": {}},  # the digests were not recorded
    5: _with_former_em,  # its rows get their cases from case_matching.py
}


class StoredConfig(dict[str, Any]):
    """A manifest's config, with what else decided its numbers."""

    versions: dict[str, str]
    functions: list[str]  # the rules and choosers that were a user's own
    tables: dict[str, dict[str, str]]  # each one's sha256, and a file's path from the manifest
    estimators: dict[str, Any]  # the class and parameters of each of a user's estimators
    code: dict[str, str]  # the digest of each of a user's functions
    written: dict[str, str]  # the digest of each of the result's tables, by its suffix
    case_totals: list[CaseTotal]
    is_edited: bool  # whether it has changed since sslmc wrote it; known from format 6


def _plain(value: Any) -> Any:
    if isinstance(value, Component):
        return {"family": value.family, **{k: _plain(v) for k, v in value.parameters}}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    is_json = isinstance(value, int | float | str) and value not in (inf, -inf)
    return value if is_json else str(value)  # a rule is stored by its name


def _given(settings: Settings) -> dict[str, Any]:
    return {key: value for key, value in vars(settings).items() if value is not None}


def resolved(config: Config) -> dict[str, Any]:
    """Every setting, defaults too. What all cases share stands once."""
    cases = [_given(case) for case in config.cases]
    shared = {k: v for k, v in cases[0].items() if all(case.get(k) == v for case in cases)}
    own = [{k: _plain(v) for k, v in case.items() if k not in shared} for case in cases]
    top = {k: _plain(v) for k, v in (shared | _given(config.figure_settings)).items()}
    return {"experiment": config.experiment, **top, **({"cases": own} if len(own) > 1 else {})}


def is_manifest(data: bytes) -> bool:
    return data.lstrip().startswith(b"{") and b'"format_version"' in data


def _checksum(manifest: Mapping[str, Any]) -> str:
    """Hash what a manifest says, however it is laid out."""
    content = {key: value for key, value in manifest.items() if key != "checksum"}
    return content_digest(json.dumps(content, sort_keys=True).encode())[:16]


def read_manifest(data: bytes, source: str) -> StoredConfig:
    try:
        manifest = json.loads(data)
        version = manifest["format_version"]
        if version in (*MIGRATIONS, FORMAT_VERSION):
            is_edited = "checksum" in manifest and manifest["checksum"] != _checksum(manifest)
            for older in range(int(version), FORMAT_VERSION):
                manifest = MIGRATIONS[older](manifest)
            stored = StoredConfig(manifest["config"])
            for case in stored.get("cases", ()) if "K" in stored else ():
                case.setdefault("K", stored["K"])  # or the case's own data would drop it
            stored.versions = dict(manifest.get("versions") or {})
            stored.is_edited = is_edited
            stored.estimators = dict(manifest.get("estimators") or {})
            stored.code = dict(manifest.get("code") or {})
            totals = manifest.get("case_totals") or ()
            stored.case_totals = [(int(case["rows"]), float(case["mean"])) for case in totals]
            stored.written = dict(manifest.get("written") or {})
            stored.functions = [str(name) for name in manifest.get("functions") or ()]
            stored.tables = {
                name: {key: str(text) for key, text in own.items()}
                for name, own in (manifest.get("tables") or {}).items()
            }
            return stored
    except (ValueError, RecursionError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{source}: the manifest is damaged ({error})") from None
    raise InputError(f"{source}: format version {version} needs a newer sslmc")


def versions_of(config: ExperimentConfig) -> dict[str, str]:
    return versions() | {name: own for case in config.cases for name, own in case.libraries.items()}


def _own_methods(config: ExperimentConfig) -> dict[str, Any]:
    """The rules, classifiers, choosers and metrics that are a user's own, by their names."""
    keys = ("sampling", "metric")
    cases = (vars(case) for case in config.cases)
    parts = [part for own in cases for part in (*own.get("methods", ()), *map(own.get, keys))]
    return {part.name: part for part in parts if part and getattr(part, "is_users", False)}


def _estimators(config: ExperimentConfig) -> dict[str, Any]:
    """The class and the parameters of each of a user's classifiers and learners."""
    found = {name: part.own for name, part in _own_methods(config).items() if hasattr(part, "own")}
    for case in config.cases:
        clusterer = getattr(getattr(case, "_table_learner", None), "clusterer", None)
        if own := getattr(clusterer, "own", None):
            found[own.sent.name] = own
    return {name: own.described for name, own in found.items()}


def _code_digests(config: ExperimentConfig) -> dict[str, str]:
    """Hash the code of each of a user's rules, choosers and metrics."""
    parts = _own_methods(config).items()
    functions = {name: getattr(part, "function", None) for name, part in parts}
    return {name: f.digest[:16] for name, f in functions.items() if isinstance(f, UserFunction)}


def changed_tables(config: ExperimentConfig, stored: StoredConfig) -> list[str]:
    now = {name: table.digests for case in config.cases for name, table in case.tables.items()}
    before = {name: own.get("sha256") for name, own in stored.tables.items()}
    return [name for name in now if before.get(name) not in (None, *now[name])]


def _case_settings(typed: Mapping[str, Any], model: type[Settings]) -> list[dict[str, Any]]:
    """List each case of a manifest's config with the settings that are not at their defaults."""
    defaults = {key: _plain(field.default) for key, field in model.model_fields.items()}
    cases = ({**typed, **case} for case in typed.get("cases") or [{}])
    return [
        {key: value for key, value in case.items() if key in defaults and value != defaults[key]}
        for case in cases
    ]


def _distinct(cases: list[dict[str, Any]], *ignored: str) -> set[str]:
    return {json.dumps(case | dict.fromkeys(ignored), sort_keys=True) for case in cases}


def has_same_settings(result: Result, stored: StoredConfig, tables: Mapping[str, bytes]) -> bool:
    """Tell whether a result repeats a stored one, apart from nRep and the figure's keys."""
    config = result._config
    if not stored.written:  # up to format 4, nothing shows whether the table was edited
        return False
    if stored.get("experiment") != config.experiment or changed_tables(config, stored):
        return False
    if stored.functions != sorted(_own_methods(config)) or stored.estimators != _estimators(config):
        return False
    model = type(config.cases[0])
    before, now = _case_settings(stored, model), _case_settings(resolved(config), model)
    # A user's code has changed if the same trials give other numbers, whatever its digest.
    has_other_numbers = stored.written.get("csv") != content_digest(tables["csv"])
    has_same_trials = _distinct(before) == _distinct(now)
    if stored.functions and has_other_numbers and has_same_trials:
        return False
    if stored.code != _code_digests(config):
        return False
    return _distinct(before, "nRep") == _distinct(now, "nRep")


def _path_from(folder: Path, file: Path) -> str:
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()
    return file.resolve().as_posix()


def _is_absolute(name: str, file: Path) -> bool:
    """Tell whether a file was named from the root or from a home folder."""
    return file.is_absolute() and file == Path(os.path.expanduser(name))


def manifest_bytes(result: Result, out: Path, written: Mapping[str, bytes]) -> bytes:
    """Make the manifest of a result whose tables, by their suffixes, are written to this folder."""
    config, tables = result._config, {}
    totals = case_totals(result.table, EXPERIMENTS[config.experiment].main_column)
    for name, table in (item for case in config.cases for item in case.tables.items()):
        # Up to format 5 a text's one digest was of its own line ends, which may be either.
        tables[name] = dict(zip(("sha256", "sha256_with_crlf"), table.digests, strict=False))
        if table.path and not _is_absolute(name, table.path):
            tables[name]["path"] = _path_from(out, table.path)
    functions = sorted(_own_methods(config))
    manifest = {
        "format_version": FORMAT_VERSION,
        "versions": versions_of(config),
        "written": {suffix: content_digest(data) for suffix, data in written.items()},
        "functions": functions,
        "code": _code_digests(config),
        "estimators": _estimators(config),
        "tables": tables,
        "config": resolved(config),
        "case_totals": [{"rows": rows, "mean": mean} for rows, mean in totals],
    }
    manifest["checksum"] = _checksum(manifest)
    return json.dumps(manifest, indent=1, ensure_ascii=False).encode() + b"\n"
