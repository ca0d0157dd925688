"""From a config, as a file or a dict, to its cases."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from sslmc_cli.config.manifest import Stored
from sslmc_cli.config.resolve import resolve
from sslmc_cli.config.sources import read_config
from sslmc_cli.errors import listed
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.experiments.context import Context
from sslmc_cli.experiments.methods import RuleBook
from sslmc_cli.experiments.replaying import as_stored, needless_advice
from sslmc_cli.experiments.result import ExperimentConfig
from sslmc_cli.experiments.review import notes_before


def load(
    config: str | PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    rules: RuleBook | None = None,
) -> ExperimentConfig:
    """From the path of a config or manifest, or from a dict."""
    typed, source, folder, book = config, "config", Path(), rules or RuleBook()
    if isinstance(config, str | PathLike):
        typed, source, folder = read_config(Path(config)), str(config), Path(config).parent
    if not isinstance(typed, Stored):
        return resolve(typed, overrides or {}, EXPERIMENTS, source, Context(book, folder))
    if book.only_names:
        book = RuleBook(dict.fromkeys(typed.functions), only_names=True)
    paths = {name: own["path"] for name, own in typed.tables.items() if "path" in own}
    loaded = resolve(typed, overrides or {}, EXPERIMENTS, source, Context(book, folder, paths))
    return loaded if book.only_names else as_stored(loaded, typed)


def opening_notes(configs: Mapping[str, ExperimentConfig]) -> list[str]:
    """Those that are known before the work begins, each once, with the configs that it concerns."""
    noted: dict[str, list[str]] = {}
    for name, config in configs.items():
        for note in dict.fromkeys([*config.notes, *notes_before(config.cases)]):
            if note != needless_advice(config):
                noted.setdefault(note, []).append(name)
    if len(configs) == 1:
        return list(noted)
    return [f"{listed(names)}: {note}" for note, names in noted.items()]
