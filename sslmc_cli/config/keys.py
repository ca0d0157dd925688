"""Keys as people type them, and the layers of a config that override each other."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sslmc_cli.config.fields import spelling
from sslmc_cli.config.yaml_tree import duplicate
from sslmc_cli.errors import InputError, quoted, suggest

# The paper's symbols, and the argument names of its Mathematica package.
ALIASES = {
    "δ": "delta",
    "distance": "delta",
    "σ": "sigma",
    "η": "eta",
    "v": "bias",
    "maxl": "l_max",
    "nreps": "nRep",
    "method": "methods",
    "maxk": "K_max",
}
# Not read, but worth a suggestion.
OTHER_WORDS = {"classes": "K", "trials": "nRep", "labels": "l_max", "shift": "bias", "sd": "sigma"}


@dataclass(frozen=True)
class Entry:
    value: Any
    where: str


Layer = dict[str, Entry]


def read_layer(typed: Mapping[Any, Any], keys: Collection[str], source: str) -> Layer:
    """The entries under their proper names. A blank value stays, as None."""
    names = {spelling(key): key for key in keys}
    names |= {alias: key for alias, key in ALIASES.items() if key in keys}
    layer: Layer = {}
    typed_as: dict[str, str] = {}
    for key, value in typed.items():
        where = getattr(key, "where", source)
        if (name := names.get(spelling(str(key)))) is None:
            spaced = re.search("[:=]", str(key))
            meant = OTHER_WORDS.get(spelling(str(key)), str(key))
            mend = "write key: value, with a space" if spaced else suggest(meant, keys)
            raise InputError(f"{where}: unknown key {quoted(key)}; {mend}")
        if name in typed_as:
            raise duplicate(key, typed_as[name], source)
        layer[name], typed_as[name] = Entry(value, where), key
    return layer


def overlay(layers: list[Layer], rivals: Mapping[str, tuple[str, ...]]) -> Layer:
    """Later layers win, and a blank value restores the default."""
    merged: Layer = {}
    for layer in layers:
        given = [key for key, entry in layer.items() if entry.value is not None]
        dropped = {rival for key in given for rival in rivals.get(key, ())}
        merged = {key: entry for key, entry in merged.items() if key not in dropped} | layer
    return {key: entry for key, entry in merged.items() if entry.value is not None}
