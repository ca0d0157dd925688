"""The key `x`, where it names a setting that is swept."""

from collections.abc import Sequence
from math import inf
from typing import Any

from sslmc_cli.config.captions import differing
from sslmc_cli.config.fields import chosen, kind, spelling
from sslmc_cli.config.keys import ALIASES
from sslmc_cli.errors import SettingError, listed
from sslmc_cli.figures.cases import Case

NUMBERS = (
    "K",
    "delta",
    "sigma",
    "l_max",
    "nRep",
    "seed",
    "target_stderr",
    "bias",
    "u",
    "label_noise",
    "clusters",
    "fits",
    "pool",
)
WIDE = 100  # a sweep over this factor or more gets a log axis


def x_choice(*options: str) -> tuple[Any, Any]:
    """One of these, in any spelling that a key may have."""
    return kind(lambda x: chosen(ALIASES.get(spelling(str(x)), x), options), {"enum": [*options]})


def swept_numbers(cases: Sequence[Case]) -> list[str]:
    return [
        key for key in differing(cases) if all(type(vars(c)[key]) in (int, float) for c in cases)
    ]


def check_swept(key: str, cases: Sequence[Case]) -> None:
    if any(vars(case).get(key) is None for case in cases):
        raise SettingError("x", f"{key} cannot be the x axis, since not every case has one")
    if key not in (swept := swept_numbers(cases)):
        other = f", or choose from {listed(swept)}" if swept else ""
        raise SettingError("x", f"{key} has one value only; give it a list{other}")


def scale_of(key: str, cases: Sequence[Case]) -> str:
    values = [value for case in cases if (value := vars(case)[key]) < inf]
    return "log" if key == "u" or 0 < WIDE * min(values) <= max(values) else "linear"


def is_whole(key: str, cases: Sequence[Case]) -> bool:
    return all(isinstance(vars(case)[key], int) for case in cases)
