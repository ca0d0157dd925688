"""Gather the notes of all a run's cases, and say each once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from sslmc_cli.config.fields import caption
from sslmc_cli.errors import listed
from sslmc_cli.experiments.base import Case, CaseResult, Note
from sslmc_cli.experiments.curve_rows import FEW_FAILURES
from sslmc_cli.results.case_rows import setting_columns
from sslmc_cli.results.result import ExperimentConfig

MOST_OF_A_KIND = 3
GENERAL = {FEW_FAILURES.text}  # said once, for all cases and configs


def few_of_each_kind(notes: Iterable[tuple[str, Note]]) -> Iterator[str]:
    """From each note with its case's caption: a few of a kind, so that none buries a rare one."""
    by_kind: dict[str, dict[str, None]] = defaultdict(dict)
    for case, note in notes:
        if not (note.is_general and by_kind[note.kind]):
            text = f"{case}: {note.text}" if case and not note.is_general else note.text
            by_kind[note.kind][text] = None
    for texts in by_kind.values():
        yield from list(texts)[:MOST_OF_A_KIND]
        if len(texts) > MOST_OF_A_KIND:
            yield f"and the like for {len(texts) - MOST_OF_A_KIND} more of the cases"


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


def notes_after(cases: Sequence[Case], parts: Sequence[CaseResult]) -> Iterator[str]:
    keys = set(setting_columns(cases)) - {"name", "l_max", "components"}
    return few_of_each_kind(
        (caption(case, keys), note)
        for case, part in zip(cases, parts, strict=True)
        for note in part.notes
    )


def opening_notes(configs: Mapping[str, ExperimentConfig]) -> list[str]:
    """Those that are known before the work begins, each once, with the configs that it concerns."""
    noted: dict[str, list[str]] = {}
    for name, config in configs.items():
        for note in dict.fromkeys([*config.notes, *notes_before(config.cases)]):
            noted.setdefault(note, []).append(name)
    if len(configs) == 1:
        return list(noted)
    return [f"{listed(names)}: {note}" for note, names in noted.items()]
