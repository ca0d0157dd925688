"""The manifest beside each table, with the config and what else decided its numbers."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from hashlib import sha256
from math import inf
from pathlib import Path
from typing import Any

from sslmc_cli.config.fields import Settings
from sslmc_cli.config.resolve import Config
from sslmc_cli.errors import InputError
from sslmc_cli.models.base import Component
from sslmc_cli.results.result import ExperimentConfig
from sslmc_cli.runner.blocks import versions

FORMAT_VERSION = 5
FORMAT_2_RULES = ("pcssl", "voting", "predictive", "noise_aware", "centroid", "supervised")


def _with_functions(manifest: dict[str, Any]) -> dict[str, Any]:
    """Any other method was a user's function, even if a built-in rule has its name by now."""
    config = manifest["config"]
    lists = (case.get("methods") for case in (config, *config.get("cases", ())))
    names = {str(name) for own in lists if isinstance(own, list) for name in own}
    return manifest | {"functions": sorted(names - set(FORMAT_2_RULES)), "tables": {}}


# From each format to the next.
MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {
    1: lambda manifest: manifest,
    2: _with_functions,
    3: lambda manifest: manifest,  # without scale and bands, whose defaults serve
    4: lambda manifest: manifest | {"source": None, "written": {}},  # they were not recorded
}


class StoredConfig(dict[str, Any]):
    """A manifest's config, with what else decided its numbers."""

    versions: dict[str, str]
    functions: list[str]  # the rules and choosers that were a user's own
    tables: dict[str, dict[str, str]]  # each one's sha256, and a file's path from the manifest
    source: str | None  # the path from the manifest to the config that was typed
    written: dict[str, str]  # the digest of each of the result's tables, by its suffix

    def source_from(self, folder: Path) -> Path | None:
        """folder is the manifest's."""
        return Path(os.path.realpath(folder / self.source)) if self.source else None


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


def table_digest(data: bytes) -> str:
    """Git may change the line endings, which is no edit."""
    return sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def read_manifest(data: bytes, source: str) -> StoredConfig:
    try:
        manifest = json.loads(data)
        version = manifest["format_version"]
        if version in (*MIGRATIONS, FORMAT_VERSION):
            for older in range(int(version), FORMAT_VERSION):
                manifest = MIGRATIONS[older](manifest)
            stored = StoredConfig(manifest["config"])
            for case in stored.get("cases", ()) if "K" in stored else ():
                case.setdefault("K", stored["K"])  # or the case's own data would drop it
            stored.versions = dict(manifest.get("versions") or {})
            stored.source = str(manifest["source"]) if manifest.get("source") else None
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


def changed_tables(config: ExperimentConfig, stored: StoredConfig) -> list[str]:
    now = {name: table.sha256 for case in config.cases for name, table in case.tables.items()}
    before = {name: own.get("sha256") for name, own in stored.tables.items()}
    return [name for name in now if before.get(name) not in (None, now[name])]


def _path_from(folder: Path, file: Path) -> str:
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()
    return file.resolve().as_posix()


def manifest_bytes(config: ExperimentConfig, out: Path, written: Mapping[str, bytes]) -> bytes:
    """The manifest of a result whose tables, by their suffixes, are written to this folder."""
    tables = {}
    for name, table in (item for case in config.cases for item in case.tables.items()):
        tables[name] = {"sha256": table.sha256}
        if table.path and not Path(name).expanduser().is_absolute():
            tables[name]["path"] = _path_from(out, table.path)
    functions = sorted(_own_methods(config))
    manifest = {
        "format_version": FORMAT_VERSION,
        "versions": versions_of(config),
        "source": _path_from(out, config.source) if config.source else None,
        "written": {suffix: table_digest(data) for suffix, data in written.items()},
        "functions": functions,
        "estimators": _estimators(config),
        "tables": tables,
        "config": resolved(config),
    }
    return json.dumps(manifest, indent=1, ensure_ascii=False).encode() + b"\n"
