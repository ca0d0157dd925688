"""Repeat a stored result from its manifest, and say what differs here."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sslmc_cli.config.resolve import resolve
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.experiments.data import ConfigContext
from sslmc_cli.experiments.methods import MethodRegistry
from sslmc_cli.files import EARLIER
from sslmc_cli.results.manifest import StoredConfig, changed_tables, versions_of
from sslmc_cli.results.result import ExperimentConfig


def _difference_notes(config: ExperimentConfig, stored: StoredConfig) -> Iterator[str]:
    """Yield a note on each table of data, and on the versions, that differ from the manifest's."""
    for name in changed_tables(config, stored):
        yield f"{name} has changed since the manifest was made, so the numbers will not repeat"
    changes = [
        f"{package} {stored.versions[package]} (here {version})"
        for package, version in versions_of(config).items()
        if stored.versions.get(package, version) != version
    ]
    if changes:
        yield f"the manifest was made with {' and '.join(changes)}, so the numbers may differ"


def replayed(
    stored: StoredConfig, manifest: Path, overrides: Mapping[str, Any], registry: MethodRegistry
) -> ExperimentConfig:
    """Rebuild the config that a manifest stores, with notes on what has changed since.

    If the registry has only the names of a user's methods, the config can be drawn but not run.
    """
    functions = dict.fromkeys(stored.functions) if registry.only_names else registry.functions
    registry = MethodRegistry(functions, registry.only_names, stored.functions, registry.imported)
    paths = {name: record["path"] for name, record in stored.tables.items() if "path" in record}
    folder = manifest.parent
    if folder.resolve().parent.name == EARLIER:  # its paths start from where it was written
        folder = folder.resolve().parent.parent
    context = ConfigContext(registry, folder, paths)
    config = resolve(stored, overrides, EXPERIMENTS, str(manifest), context)
    notes = () if registry.only_names else tuple(_difference_notes(config, stored))
    return replace(config, notes=notes, file=manifest)
