"""What tells cases apart, and how it is written."""

from collections.abc import Collection, Sequence

from sslmc_cli.tables.table import plain

SYMBOLS = {"delta": "δ", "sigma": "σ", "eta": "η"}


def differing(cases: Sequence[object]) -> list[str]:
    first = vars(cases[0])
    return [key for key in first if any(vars(case)[key] != first[key] for case in cases)]


def caption(case: object, keys: Collection[str]) -> str:
    given = ((key, value) for key, value in vars(case).items() if key in keys and value is not None)
    return ", ".join(f"{SYMBOLS.get(key, key)} = {plain(value)}" for key, value in given)
