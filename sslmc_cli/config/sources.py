"""Where settings come from: a YAML file, a manifest, or --set."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import sslmc_cli
from sslmc_cli.config.manifest import is_manifest, manifest_config
from sslmc_cli.config.text import TypedText
from sslmc_cli.config.yaml_tree import parse_yaml
from sslmc_cli.errors import InputError, quoted

MAX_BYTES = 2**20
MAX_MANIFEST_BYTES = 2**26
TEXT_KEYS = ("title", "xlabel", "ylabel", "name")
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


def read_config(path: Path) -> Any:
    if path.suffix.lower() in TABLE_SUFFIXES:
        raise InputError(
            f"{path} is a table, and not a config; to simulate on it, write a config with "
            f"data: {path.name} and target: its column of classes"
        )
    limit = MAX_MANIFEST_BYTES if path.suffix.lower() == ".json" else MAX_BYTES
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        hint = "; `sslmc init` writes the bundled configs" * (path.name in bundled_configs())
        raise InputError(f"{path}: {error.strerror}{hint}") from None
    if len(data) <= limit and is_manifest(data):
        return manifest_config(data, str(path))
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: past the limit of 1 MB for a config, or 64 MB for a manifest")
    return parse_yaml(data, lambda line: f"{path}, line {line}")


def read_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """KEY=VALUE, with the value read as in a file. A later one wins."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        where = f"--set {quoted(assignment)[1:-1]}"
        if not equals:
            raise InputError(f"{where}: write KEY=VALUE, such as nRep=1000")
        name = TypedText.at(key.strip(), where)
        overrides.pop(name, None)
        overrides[name] = read_value(name, value, where)
    return overrides


def read_value(key: str, value: str, where: str) -> Any:
    # The shell has already taken the quotes that would protect text.
    if key.lower().replace("_", "") in TEXT_KEYS and not value.startswith(("'", '"')):
        return TypedText.at(value, where) or None
    return parse_yaml(value, lambda line: where)


def bundled_configs() -> dict[str, Path]:
    package = Path(sslmc_cli.__file__).parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {file.name: file for file in sorted(folder.iterdir()) if file.is_file()}
