"""Turn the typed keys, in layers that override each other, into validated cases."""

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
# Words that are not accepted as keys, and the key that the error message suggests for each.
SUGGESTED_KEYS = {"trials": "nRep", "labels": "l_max", "shift": "bias", "sd": "sigma"}
SUGGESTED_KEYS |= {"chance": "tolerance", "priors": "eta"}  # in the experiments that lack them

MAX_CASES = 10_000
MAX_ROWS = 5_000_000
ROW_COUNT_KEYS = ("l_max", "l", "l_per_K", "samples")  # one is named when there are too many rows


@dataclass(frozen=True)
class Entry:
    """A key's value as typed, and where it was typed, such as "fig4.yaml, line 3"."""

    value: Any
    where: str


Layer = dict[str, Entry]  # the keys of one source: the top of the file, one case, or --set


def read_layer(typed: Mapping[Any, Any], keys: Collection[str], source: str) -> Layer:
    """Store each typed value under its key's standard name. Refuse unknown and repeated keys.

    A blank value is kept, as None.
    """
    names = {spelling(key): key for key in keys}
    names |= {alias: key for alias, key in ALIASES.items() if key in keys}
    layer: Layer = {}
    typed_as: dict[str, str] = {}
    for key, value in typed.items():
        where = getattr(key, "where", source)
        if (name := names.get(spelling(str(key)))) is None:
            if re.search("[:=]", str(key)):
                advice = "write key: value, with a space"
            else:
                advice = suggest(SUGGESTED_KEYS.get(spelling(str(key)), str(key)), keys)
            raise InputError(f"{where}: unknown key {quoted(key)}; {advice}")
        if name in typed_as:
            raise duplicate(key, typed_as[name], source)
        layer[name], typed_as[name] = Entry(value, where), key
    return layer


def overlay(layers: list[Layer], rivals: Mapping[str, tuple[str, ...]]) -> Layer:
    """Merge layers of keys into one. Later layers win, and a blank value restores the default.

    A key also removes its rivals, the keys that set the same thing, from the earlier layers.
    """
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
    """An experiment, as the config loader sees it: its two classes of settings."""

    @property
    def case(self) -> type[C]: ...

    @property
    def figure_settings(self) -> type[L]: ...


@dataclass(frozen=True)
class Config(Generic[C, L]):
    """A validated config: its experiment, its figure's settings, and every case of its sweeps."""

    experiment: str
    figure_settings: L
    cases: Sequence[C]
    notes: tuple[str, ...] = field(default=(), compare=False)  # on what differs from a manifest
    file: Path | None = field(default=None, compare=False)  # the config or manifest that was read


def _placed(error: Exception, key: str, layer: Layer, source: str) -> InputError:
    """Return the error as an InputError that starts with the key and where it was typed."""
    where = getattr(error, "where", None) or (layer[key].where if key in layer else source)
    if where == "config":  # the placeholder of a value that knows no line
        where = source
    problem = error.problem if isinstance(error, SettingError) else error
    if where == f"--{key}":  # the option already names the key
        return InputError(f"{where}: {problem}")
    return InputError(f"{where}: {key}: {problem}")


def _validated(
    model: type[S], values: dict[str, Any], layer: Layer, source: str, context: object = None
) -> S:
    """Build the settings from the values. Report the first invalid one, with its key and line."""
    try:
        return model.model_validate(values, context=context)
    except ValidationError as failure:
        first_error = failure.errors()[0]
        error = first_error.get("ctx", {}).get("error", InputError("this key is required"))
        key = error.key if isinstance(error, SettingError) else str(first_error["loc"][0])
        raise _placed(error, key, layer, source) from None


def _sweep(
    key: str, layer: Layer, model: type[Settings], source: str, context: object
) -> Sequence[Any]:
    """List the values that a key takes over the cases: several if it is swept, or else one."""
    value = layer[key].value
    if key in model.keys_with(Role.NAME):
        return [value]
    if key in model.keys_with(Form.LIST):
        listed = as_sequence(value)
        is_nested = listed and all(as_sequence(item) is not None for item in listed[:MAX_CASES])
        return listed if listed and is_nested else [value]
    try:
        if key in model.keys_with(Form.VERBATIM):
            texts = value if isinstance(value, list) and value else [value]
            return [expansion for text in texts for expansion in model.expanded(key, text, context)]
        if not (values := items(value)):
            raise InputError("the list is empty")
    except InputError as error:
        raise _placed(error, key, layer, source) from None
    return values


def _case_layers(cases: Entry | None, keys: list[str], source: str) -> Iterator[Layer]:
    """Yield a layer for each item of the key `cases`, or one empty layer without that key."""
    if cases is None or cases.value is None:
        yield {}
        return
    listed = as_sequence(cases.value)
    if not listed or not all(isinstance(case, Mapping) for case in listed):
        raise InputError(
            f"{cases.where}: cases: list mappings, one a case, like - {{delta: 1, l_max: 50}}"
        )
    if len(listed) > MAX_CASES:
        raise InputError(
            f"{cases.where}: cases: more than the limit of {MAX_CASES:,}; use several configs"
        )
    for case in listed:
        yield read_layer(case, keys, source)


def _refuse_foreign(layer: Layer, allowed: Sequence[str], problem: str) -> None:
    """Raise InputError, with `problem` as its text, if the layer sets a key that is not allowed."""
    for key, entry in layer.items():
        if key not in allowed and entry.value is not None:
            raise InputError(f"{entry.where}: {key}: {problem}")


def _identity(layer: Layer) -> tuple[tuple[str, object], ...]:
    """Return a key that is equal for layers that an override has made the same."""
    values = ((key, entry.value) for key, entry in layer.items())
    return tuple(
        (key, repr(value) if isinstance(value, str | int | float) else id(value))
        for key, value in values
    )


def _expand(model: type[C], layers: Iterator[Layer], source: str, context: object) -> list[C]:
    """Build a validated case for each combination of each layer's swept values.

    Equal cases are kept once. The number of cases is checked before any is built.
    """
    sweeps, case_count = [], 0
    for layer in {_identity(layer): layer for layer in layers}.values():
        sweep = {key: _sweep(key, layer, model, source, context) for key in layer}
        try:
            sweep |= model.implied_sweeps(sweep)
        except SettingError as error:
            raise _placed(error, error.key, layer, source) from None
        sweeps.append((layer, sweep))
        case_count += prod(map(len, sweep.values()))
        if case_count > MAX_CASES:
            key = max(layer, key=lambda key: len(sweep[key]))
            problem = InputError(f"the lists give more than the limit of {MAX_CASES:,} cases")
            raise _placed(problem, key, layer, source)
    cases, row_count = {}, 0
    for layer, sweep in sweeps:
        keys = [key for key in model.model_fields if key in sweep]  # not in the order typed
        for values in product(*(sweep[key] for key in keys)):
            case = _validated(model, dict(zip(keys, values, strict=True)), layer, source, context)
            cases[tuple(vars(case).values())] = case
            row_count += case.row_count
            if row_count > MAX_ROWS:
                problem = InputError(f"the table would pass the limit of {MAX_ROWS:,} rows")
                key = next((key for key in ROW_COUNT_KEYS if key in layer), "cases")
                raise _placed(problem, key, layer, source)
    return list(cases.values())


def _restate_titles(figure: Settings, cases: Sequence[Settings], overrides: Layer) -> None:
    """Correct the values that the title and the cases' names state, where they are overridden."""
    texts = [(figure, "title", cases), *((case, "name", [case]) for case in cases)]
    for settings, key, described_cases in texts:
        if key not in overrides and (text := vars(settings).get(key)):
            setattr(settings, key, restated(text, overrides, described_cases))


def _is_ylabel_outdated(top_layer: Layer, override_layer: Layer) -> bool:
    """Tell whether the config's label of the y axis names a `plot` that is overridden."""
    if "plot" not in override_layer or "ylabel" in override_layer or "ylabel" not in top_layer:
        return False
    old_plot = top_layer["plot"].value if "plot" in top_layer else None
    label = top_layer["ylabel"].value
    return isinstance(label, str) and bool(label) and override_layer["plot"].value != old_plot


def resolve(
    typed: Any,
    overrides: Mapping[str, Any],
    kinds: Mapping[str, Kind[C, L]],
    source: str,
    context: object = None,
) -> Config[C, L]:
    """Validate a typed config, and expand its sweeps into cases.

    `overrides` win over the top-level keys and over each case's keys. The first of `kinds` is the
    default experiment. `source` names the config in messages, and `context` is passed on to the
    cases' validators.
    """
    if not isinstance(typed, Mapping) or not typed:
        where = getattr(typed, "where", source)
        raise InputError(f"{where}: expected lines of key: value, such as K: 3, with the space")
    models = [model for kind in kinds.values() for model in (kind.case, kind.figure_settings)]
    field_names = [key for model in models for key in model.model_fields]
    keys = list(dict.fromkeys(["experiment", "cases", *field_names]))
    top_layer = read_layer(typed, keys, source)
    override_layer = read_layer(overrides, keys, source)
    run_layer = overlay([top_layer, override_layer], {})

    experiment = next(iter(kinds))
    if "experiment" in run_layer:
        try:
            experiment = chosen(run_layer["experiment"].value, kinds)
        except InputError as error:
            raise _placed(error, "experiment", run_layer, source) from None
    case_model, figure_model = kinds[experiment].case, kinds[experiment].figure_settings
    case_keys, figure_keys = [*case_model.model_fields], [*figure_model.model_fields]
    supported_keys = ", ".join(case_keys + figure_keys)
    unsupported = f"experiment {experiment} does not support it; it takes {supported_keys}"
    _refuse_foreign(run_layer, ["experiment", "cases", *case_keys, *figure_keys], unsupported)

    def layers() -> Iterator[Layer]:
        """Yield each case's keys, laid over the top-level keys and under the overrides."""
        for case_layer in _case_layers(run_layer.get("cases"), keys, source):
            misplaced = {
                key: case_layer[key]
                for key in ("experiment", "cases", *figure_keys)
                if key in case_layer
            }
            _refuse_foreign(misplaced, [], "belongs outside cases; for one case's title, use name")
            _refuse_foreign(case_layer, case_keys, unsupported)
            merged = overlay([top_layer, case_layer, override_layer], case_model.rivals())
            yield {key: entry for key, entry in merged.items() if key in case_keys}

    if _is_ylabel_outdated(top_layer, override_layer):
        del run_layer["ylabel"]
    figure_values = {key: run_layer[key].value for key in figure_keys if key in run_layer}
    figure_settings = _validated(figure_model, figure_values, run_layer, source)
    cases = _expand(case_model, layers(), source, context)
    _restate_titles(figure_settings, cases, override_layer)
    try:
        case_model.check_together(cases)
        figure_settings.check(cases)
    except SettingError as error:
        raise _placed(error, error.key, run_layer, source) from None
    return Config(experiment, figure_settings, cases)
