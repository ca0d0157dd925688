"""From the keys that were typed, in layers that override each other, to validated cases."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from pydantic import ValidationError

from sslmc_cli.config.fields import BaseFigureSettings, CaseSettings, Settings, chosen, spelling
from sslmc_cli.config.roles import Form, Role
from sslmc_cli.config.sources import duplicate
from sslmc_cli.config.stated_values import restated
from sslmc_cli.config.typed_numbers import as_sequence, items
from sslmc_cli.errors import InputError, SettingError, quoted, suggest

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
OTHER_WORDS = {"trials": "nRep", "labels": "l_max", "shift": "bias", "sd": "sigma"}

MAX_CASES = 10_000
MAX_ROWS = 5_000_000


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


S = TypeVar("S", bound=Settings)
C = TypeVar("C", bound=CaseSettings, covariant=True)
L = TypeVar("L", bound=BaseFigureSettings, covariant=True)


class Kind(Protocol[C, L]):
    """What the loader knows of an experiment."""

    @property
    def case(self) -> type[C]: ...

    @property
    def figure_settings(self) -> type[L]: ...


@dataclass(frozen=True)
class Config(Generic[C, L]):
    experiment: str
    figure_settings: L
    cases: Sequence[C]
    notes: tuple[str, ...] = field(default=(), compare=False)  # on what differs from a manifest
    file: Path | None = field(default=None, compare=False)  # the config or manifest that was read


def _placed(error: Exception, key: str, layer: Layer, source: str) -> InputError:
    where = getattr(error, "where", None) or (layer[key].where if key in layer else source)
    problem = error.problem if isinstance(error, SettingError) else error
    where = source if where == "config" else where
    return InputError(
        f"{where}: {problem}" if where == f"--{key}" else f"{where}: {key}: {problem}"
    )


def _validated(
    model: type[S], values: dict[str, Any], layer: Layer, source: str, context: object = None
) -> S:
    try:
        return model.model_validate(values, context=context)
    except ValidationError as failure:
        first = failure.errors()[0]
        error = first.get("ctx", {}).get("error", InputError("this key is required"))
        key = error.key if isinstance(error, SettingError) else str(first["loc"][0])
        raise _placed(error, key, layer, source) from None


def _sweep(
    key: str, layer: Layer, model: type[Settings], source: str, context: object
) -> Sequence[Any]:
    value = layer[key].value
    if key in model.keys_with(Role.NAME):
        return [value]
    if key in model.keys_with(Form.LIST):
        listed = as_sequence(value)
        nested = listed and all(as_sequence(item) is not None for item in listed[:MAX_CASES])
        return listed if listed and nested else [value]
    try:
        if key in model.keys_with(Form.VERBATIM):
            texts = value if isinstance(value, list) and value else [value]
            return [own for text in texts for own in model.expanded(key, text, context)]
        if not (values := items(value)):
            raise InputError("the list is empty")
    except InputError as error:
        raise _placed(error, key, layer, source) from None
    return values


def _case_layers(cases: Entry | None, keys: list[str], source: str) -> Iterator[Layer]:
    if cases is None or cases.value is None:
        yield {}
        return
    listed = as_sequence(cases.value)
    if not listed or not all(isinstance(case, Mapping) for case in listed):
        raise InputError(f"{cases.where}: cases: list mappings, like - {{delta: 1, l_max: 50}}")
    if len(listed) > MAX_CASES:
        raise InputError(f"{cases.where}: cases: more than the limit of {MAX_CASES:,}")
    for case in listed:
        yield read_layer(case, keys, source)


def _refuse_foreign(layer: Layer, allowed: Sequence[str], problem: str) -> None:
    for key, entry in layer.items():
        if key not in allowed and entry.value is not None:
            raise InputError(f"{entry.where}: {key}: {problem}")


def _expand(model: type[C], layers: Iterator[Layer], source: str, context: object) -> list[C]:
    sweeps, total = [], 0
    for layer in layers:
        sweep = {key: _sweep(key, layer, model, source, context) for key in layer}
        sweeps.append((layer, sweep))
        total += prod(map(len, sweep.values()))
        if total > MAX_CASES:
            key = max(sweep, key=lambda key: len(sweep[key]))
            problem = InputError(f"the lists give more than the limit of {MAX_CASES:,} cases")
            raise _placed(problem, key, layer, source)
    cases, rows = {}, 0
    for layer, sweep in sweeps:
        keys = [key for key in model.model_fields if key in sweep]  # not in the order typed
        for values in product(*(sweep[key] for key in keys)):
            case = _validated(model, dict(zip(keys, values, strict=True)), layer, source, context)
            cases[tuple(vars(case).values())] = case
            if (rows := rows + case.row_count) > MAX_ROWS:
                problem = InputError(f"the table would pass the limit of {MAX_ROWS:,} rows")
                key = next(
                    (key for key in ("l_max", "l", "l_per_K", "samples") if key in layer), "cases"
                )
                raise _placed(problem, key, layer, source)
    return list(cases.values())


def _restate_titles(figure: Settings, cases: Sequence[Settings], forced: Layer) -> None:
    """Correct the values that the title and the cases' names state, where they are overridden."""
    texts = [(figure, "title", cases), *((case, "name", [case]) for case in cases)]
    for settings, key, described in texts:
        if key not in forced and (text := vars(settings).get(key)):
            setattr(settings, key, restated(text, forced, described))


def resolve(
    typed: Any,
    overrides: Mapping[str, Any],
    kinds: Mapping[str, Kind[C, L]],
    source: str,
    context: object = None,
) -> Config[C, L]:
    """The first of kinds is the default experiment. overrides win over the cases too.

    context is passed on to the cases' validators.
    """
    if not isinstance(typed, Mapping) or not typed:
        where = getattr(typed, "where", source)
        raise InputError(f"{where}: expected lines of key: value, such as K: 3, with the space")
    models = [model for kind in kinds.values() for model in (kind.case, kind.figure_settings)]
    keys = list(
        dict.fromkeys(["experiment", "cases", *(k for m in models for k in m.model_fields)])
    )
    top, forced = read_layer(typed, keys, source), read_layer(overrides, keys, source)

    both, name = overlay([top, forced], {}), next(iter(kinds))
    if "experiment" in both:
        try:
            name = chosen(both["experiment"].value, kinds)
        except InputError as error:
            raise _placed(error, "experiment", both, source) from None
    case_model, figure_model = kinds[name].case, kinds[name].figure_settings
    case_keys, figure_keys = [*case_model.model_fields], [*figure_model.model_fields]
    unsupported = (
        f"experiment {name} does not support it; it takes {', '.join(case_keys + figure_keys)}"
    )
    _refuse_foreign(both, ["experiment", "cases", *case_keys, *figure_keys], unsupported)

    def layers() -> Iterator[Layer]:
        for own in _case_layers(both.get("cases"), keys, source):
            whole_run = {
                key: own[key] for key in ("experiment", "cases", *figure_keys) if key in own
            }
            _refuse_foreign(whole_run, [], "belongs outside cases; a case's own title is its name")
            _refuse_foreign(own, case_keys, unsupported)
            merged = overlay([top, own, forced], case_model.rivals())
            yield {key: entry for key, entry in merged.items() if key in case_keys}

    figure_settings = _validated(
        figure_model, {k: both[k].value for k in figure_keys if k in both}, both, source
    )
    cases = _expand(case_model, layers(), source, context)
    _restate_titles(figure_settings, cases, forced)
    try:
        figure_settings.check(cases)
    except SettingError as error:
        raise _placed(error, error.key, both, source) from None
    return Config(name, figure_settings, cases)
