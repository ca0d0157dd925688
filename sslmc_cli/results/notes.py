"""Gather the notes of a run, so that each is given once, with the cases and configs it concerns."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sslmc_cli.config.fields import caption
from sslmc_cli.experiments.base import Case, CaseResult
from sslmc_cli.results.case_rows import setting_columns
from sslmc_cli.results.result import ExperimentConfig

MOST_OF_A_KIND = 3  # so that a common kind of note does not bury a rare one
MOST_NAMED_CASES = 3  # before one note


@dataclass(frozen=True)
class ConfigNote:
    """A note on one config's run."""

    text: str
    cases: str = ""  # names the cases that it concerns, unless it concerns all
    similar_cases: int = 0  # how many further cases have a note of this kind, which is left out


def _name_cases(cases: Sequence[Case], indices: Collection[int]) -> str:
    """Name some of a config's cases by their settings. Return "" if they are all its cases."""
    if len(indices) == len(cases):
        return ""
    keys = set(setting_columns(cases)) - {"name", "l_max", "components"}
    captions = dict.fromkeys(caption(cases[index], keys) for index in sorted(indices))
    names = [text for text in captions if text]
    if len(names) > MOST_NAMED_CASES:
        names[MOST_NAMED_CASES:] = [f"and {len(names) - MOST_NAMED_CASES} more"]
    return "; ".join(names)


def notes_after(cases: Sequence[Case], results: Sequence[CaseResult]) -> list[ConfigNote]:
    """Merge the notes that a config's cases returned: each text once, and a few of each kind."""
    cases_by_kind_and_text: dict[str, dict[str, set[int]]] = defaultdict(dict)
    for index, result in enumerate(results):
        for note in result.notes:
            cases_by_text = cases_by_kind_and_text[note.kind]
            if not note.is_general:
                cases_by_text.setdefault(note.text, set()).add(index)
            elif not cases_by_text:
                cases_by_text[note.text] = set(range(len(cases)))
    notes = []
    for cases_by_text in cases_by_kind_and_text.values():
        texts = list(cases_by_text)
        shown, left_out = texts[:MOST_OF_A_KIND], texts[MOST_OF_A_KIND:]
        similar_cases = {index for text in left_out for index in cases_by_text[text]}
        for text in shown:
            similar_count = len(similar_cases) if text == shown[-1] else 0
            notes.append(ConfigNote(text, _name_cases(cases, cases_by_text[text]), similar_count))
    return notes


def note_lines(notes_by_config: Mapping[str, Sequence[ConfigNote]]) -> list[str]:
    """Word a line for each distinct note, which starts with the configs and cases it concerns.

    A run of a single config does not name that config.
    """
    notes_by_text: dict[str, dict[str, ConfigNote]] = defaultdict(dict)
    for name, notes in notes_by_config.items():
        for note in notes:
            notes_by_text[note.text].setdefault(name, note)
    lines = []
    for text, note_by_config in notes_by_text.items():
        subjects = []
        for name, note in note_by_config.items():
            if len(notes_by_config) == 1:
                subjects.append(note.cases)
            else:
                subjects.append(f"{name} ({note.cases})" if note.cases else name)
        line = f"{', '.join(subjects)}: {text}" if any(subjects) else text
        if count := sum(note.similar_cases for note in note_by_config.values()):
            more = "1 more case has" if count == 1 else f"{count} more cases have"
            line += f" ({more} the same problem)"
        lines.append(line)
    return lines


def _unused_key_notes(cases: Sequence[Case]) -> Iterator[str]:
    """Yield a note for each key that was set, but has no effect on any case that sets it."""
    reasons_by_case = [case.unused_settings() for case in cases]
    all_reasons = {key: reason for reasons in reasons_by_case for key, reason in reasons.items()}
    for key, reason in all_reasons.items():
        default = type(cases[0]).model_fields[key].default
        is_unused_where_set = [
            key in reasons
            for case, reasons in zip(cases, reasons_by_case, strict=True)
            if vars(case)[key] != default
        ]
        if is_unused_where_set and all(is_unused_where_set):
            yield f"{key} has no effect {reason}"


def _no_shared_rule_notes(cases: Sequence[Case]) -> Iterator[str]:
    """Yield a note if the cases that set `clusters` have no rule in common."""
    rules = {vars(case)["methods"] for case in cases if vars(case).get("clusters")}
    if len(rules) > 1 and not frozenset.intersection(*map(frozenset, rules)):
        yield (
            "no rule is in all the cases, so they cannot be compared; "
            "set methods: plurality, which supports any number of clusters"
        )


def notes_before(cases: Sequence[Case]) -> list[str]:
    """List the notes on a config's settings, which are known before any trial runs."""
    case_notes = [note for case in cases for note in case.notes_before()]
    notes = [*_unused_key_notes(cases), *_no_shared_rule_notes(cases), *case_notes]
    return list(dict.fromkeys(notes))


def opening_notes(config: ExperimentConfig) -> list[ConfigNote]:
    """List the notes that are given before a config runs: on its file, and on its settings."""
    return [ConfigNote(text) for text in (*config.notes, *notes_before(config.cases))]
