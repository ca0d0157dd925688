"""The key `x`, where it names a setting that is swept."""

from collections.abc import Sequence
from math import inf
from typing import Any

from sslmc_cli.config.fields import chosen, kind, spelling
from sslmc_cli.config.keys import ALIASES
from sslmc_cli.errors import SettingError, listed
from sslmc_cli.experiments.case import Case

WIDE = 100  # a sweep over this factor or more gets a log axis


def numeric_keys(model: type[Case]) -> list[str]:
    numbers = (int, float, int | None, float | None)
    return [key for key, field in model.model_fields.items() if field.annotation in numbers]


def x_choice(model: type[Case], *others: str) -> tuple[Any, Any]:
    """One of the others, or any number that a case has."""
    options = [*others, *numeric_keys(model)]
    return kind(lambda x: chosen(ALIASES.get(spelling(str(x)), x), options), {"enum": options})


def swept_numbers(cases: Sequence[Case]) -> list[str]:
    values = {key: {vars(case)[key] for case in cases} for key in numeric_keys(type(cases[0]))}
    return [key for key, own in values.items() if len(own) > 1 and None not in own]


def check_swept(key: str, cases: Sequence[Case]) -> None:
    if any(vars(case)[key] is None for case in cases):
        raise SettingError("x", f"{key} cannot be the x axis, since not every case has one")
    if key not in (swept := swept_numbers(cases)):
        other = f", or choose from {listed(swept)}" if swept else ""
        raise SettingError("x", f"{key} has one value only; give it a list{other}")


def scale_of(key: str, cases: Sequence[Case]) -> str:
    values = [value for case in cases if (value := vars(case)[key]) < inf]
    return "log" if key == "u" or 0 < WIDE * min(values) <= max(values) else "linear"


def is_whole(key: str, cases: Sequence[Case]) -> bool:
    return all(isinstance(vars(case)[key], int) for case in cases)
