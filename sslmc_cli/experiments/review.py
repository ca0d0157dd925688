"""The notes of a whole run."""

from collections.abc import Iterator, Sequence

from sslmc_cli.config.captions import caption
from sslmc_cli.experiments.case import Case
from sslmc_cli.experiments.notes import digest_of
from sslmc_cli.experiments.tabulate import setting_columns
from sslmc_cli.tables.table import Rows


def _idle_notes(cases: Sequence[Case]) -> Iterator[str]:
    """For a key that was set, and has no effect on any case that has it."""
    idle = [case.idle_settings() for case in cases]
    for key, reason in {key: why for own in idle for key, why in own.items()}.items():
        default = type(cases[0]).model_fields[key].default
        given = [own for case, own in zip(cases, idle, strict=True) if vars(case)[key] != default]
        if given and all(key in own for own in given):
            yield f"{key} has no effect {reason}"


def _rule_notes(cases: Sequence[Case]) -> Iterator[str]:
    rules = {vars(case)["methods"] for case in cases if vars(case).get("clusters")}
    if len(rules) > 1 and not frozenset.intersection(*map(frozenset, rules)):
        yield "no rule is in all the cases, to compare them by; methods: plurality serves any"


def notes_before(cases: Sequence[Case]) -> list[str]:
    own = (note for case in cases for note in case.notes_before())
    return list(dict.fromkeys([*_idle_notes(cases), *_rule_notes(cases), *own]))


def notes_after(cases: Sequence[Case], parts: Sequence[Rows]) -> Iterator[str]:
    keys = set(setting_columns(cases)) - {"name", "l_max", "components"}
    return digest_of(
        (caption(case, keys), note)
        for case, rows in zip(cases, parts, strict=True)
        for note in case.notes_after(rows)
    )
