"""From what was typed to one validated Settings for each case."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any, Generic, Protocol, TypeVar

from pydantic import ValidationError

from sslmc_cli.config.fields import CaseSettings, LookSettings, Settings, chosen
from sslmc_cli.config.keys import Entry, Layer, overlay, read_layer
from sslmc_cli.config.numbers import as_sequence, could_be_list, items, short_ranges
from sslmc_cli.errors import InputError, SettingError

MAX_CASES = 10_000
MAX_ROWS = 5_000_000

S = TypeVar("S", bound=Settings)
C = TypeVar("C", bound=CaseSettings, covariant=True)
L = TypeVar("L", bound=LookSettings, covariant=True)


class Kind(Protocol[C, L]):
    """What the loader knows of an experiment."""

    @property
    def case(self) -> type[C]: ...

    @property
    def look(self) -> type[L]: ...


@dataclass(frozen=True)
class Config(Generic[C, L]):
    experiment: str
    look: L
    cases: Sequence[C]
    notes: tuple[str, ...] = field(default=(), compare=False)  # on how it was read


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


def _sweep(key: str, layer: Layer, model: type[Settings], source: str) -> Sequence[Any]:
    value = layer[key].value
    if key == "name":
        return [value]
    if key in model.texts and not (isinstance(value, list) and value):
        return [value]
    if key in model.texts:
        return value
    if key in model.lists:
        listed = as_sequence(value)
        nested = listed and all(as_sequence(item) is not None for item in listed[:MAX_CASES])
        return listed if listed and nested else [value]
    try:
        if not (values := items(value)):
            raise InputError("the list is empty")
    except InputError as error:
        raise _placed(error, key, layer, source) from None
    return values


def _reading_notes(layer: Layer, texts: frozenset[str]) -> Iterator[str]:
    """Where what was typed may not be what was meant."""
    for key, entry in layer.items():
        if key in ("name", "features", "memberships", *texts):
            continue
        is_text = isinstance(entry.value, str)
        for part in entry.value.split(", ") if is_text else ():
            if as_list := could_be_list(part):
                one = part.strip().replace(",", "")
                yield f"{entry.where}: {key}: read as {one}; for a list, write {as_list}"
        for part in short_ranges(entry.value):
            yield f"{entry.where}: {key}: {part}"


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
        sweep = {key: _sweep(key, layer, model, source) for key in layer}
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
                key = next((key for key in ("l_max", "l", "samples") if key in layer), "cases")
                raise _placed(problem, key, layer, source)
    return list(cases.values())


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
    models = [model for kind in kinds.values() for model in (kind.case, kind.look)]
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
    case_model, look_model = kinds[name].case, kinds[name].look
    case_keys, look_keys = [*case_model.model_fields], [*look_model.model_fields]
    unsupported = (
        f"experiment {name} does not support it; it takes {', '.join(case_keys + look_keys)}"
    )
    _refuse_foreign(both, ["experiment", "cases", *case_keys, *look_keys], unsupported)

    notes: dict[str, None] = {}

    def layers() -> Iterator[Layer]:
        for own in _case_layers(both.get("cases"), keys, source):
            whole_run = {key: own[key] for key in ("experiment", "cases", *look_keys) if key in own}
            _refuse_foreign(whole_run, [], "belongs outside cases; a case's own title is its name")
            _refuse_foreign(own, case_keys, unsupported)
            merged = overlay([top, own, forced], case_model.rivals)
            layer = {key: entry for key, entry in merged.items() if key in case_keys}
            notes.update(dict.fromkeys(_reading_notes(layer, case_model.texts)))
            yield layer

    look = _validated(look_model, {k: both[k].value for k in look_keys if k in both}, both, source)
    cases = _expand(case_model, layers(), source, context)
    try:
        look.check(cases)
    except SettingError as error:
        raise _placed(error, error.key, both, source) from None
    return Config(name, look, cases, tuple(notes))
