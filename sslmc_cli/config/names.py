"""The names that a reader sees in figures and printed tables, in place of a config's keys."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from math import inf
from pathlib import PurePath
from typing import Any

from sslmc_cli.choosers import CHOOSERS
from sslmc_cli.config.curves import Case, Curves
from sslmc_cli.config.fields import SYMBOLS, kind, read_text, shown_setting, spelling
from sslmc_cli.errors import InputError, SettingError, quoted, suggest
from sslmc_cli.models.metrics import Metric
from sslmc_cli.result_table import plain
from sslmc_cli.rules.base import Rule
from sslmc_cli.stage1 import BUILT_IN

Names = Mapping[str, str]  # the key `names`: what to show for a method, a table or a case's name

# Any other key is shown with spaces for its underscores.
KEY_TITLES = SYMBOLS | {
    "dimensions": "d",
    "l_per_K": "labels ÷ classes",
    "clusters_per_K": "clusters ÷ classes",
    "l_max": "most labels",
    "K_max": "most classes",
    "nRep": "trials",
    "target_stderr": "target standard error",
}
EXAMPLE = "{pcssl: Ours}"


def key_title(key: str) -> str:
    return KEY_TITLES.get(key, key.replace("_", " "))


def value_title(key: str, value: Any) -> str:
    """Word a setting's value for a reader. What a user named keeps its spelling."""
    if isinstance(value, Rule | Metric):
        return value.title
    text = plain(value)
    if key == "data":
        is_bundled = text.startswith("sklearn:")
        return text.removeprefix("sklearn:").replace("_", " ") if is_bundled else text
    if key == "learner" and text in BUILT_IN:
        return BUILT_IN[text].title
    if key == "sampling" and text in CHOOSERS:
        return text.replace("_", " ")
    if value == inf:
        return "∞"
    if isinstance(value, float | tuple):
        # Twelve digits come from a fraction such as 1/3, and were not typed.
        text = re.sub(r"\d+\.\d{11,}", lambda number: f"{float(number[0]):.5g}", text)
    return text


def described(case: Case, keys: Collection[str]) -> str:
    """Describe these settings of a case as a paper would: "digits, K = 10, k-means"."""
    shown = {key: shown_setting(case, key) for key in vars(case) if key in keys}
    given = {key: value for key, value in shown.items() if value is not None}
    phrases = []
    for key in sorted(given, key=lambda key: key != "data"):
        value = value_title(key, given[key])
        if key in ("data", "learner"):
            phrases.append(value)
        elif key == "layout":
            phrases.append("random means" if value == "random" else value)
        elif key in ("components", "learnt"):
            # A component's text has no commas, so that a CSV cell needs no quotes.
            components = " + ".join(str(one).replace(" ", ", ") for one in given[key])
            prefix = "learnt as " if key == "learnt" else ""
            phrases.append(prefix + components.replace("()", ""))
        elif key == "priors" and value == "random":
            phrases.append("random priors")
        elif key == "mixture":
            phrases.append(f"mixture {value}")
        elif key == "clusters_per_K":
            phrases.append(f"{value}K clusters")
        elif key == "clusters":
            phrases.append(f"{value} clusters")
        elif key in ("priors", "learnt_priors") and isinstance(given[key], tuple):
            phrases.append(f"{key_title(key)} = ({value.replace(' ', ', ')})")
        elif key == "eta_prior":
            phrases.append("prior Beta({:g}, {:g})".format(*given[key]))
        else:
            phrases.append(f"{key_title(key)} = {value}")
    return ", ".join(phrases)


def short_table_name(data: object) -> str:
    """Return the name of a table of data without its source, folder and suffix."""
    return PurePath(str(data).removeprefix("sklearn:").removesuffix(".gz")).stem


def read_names(value: Any) -> dict[str, str]:
    """Read the key `names`: a mapping whose values are texts of one line."""
    if not isinstance(value, Mapping):
        raise InputError(f"write each name with what to show for it, as in {EXAMPLE}")
    names = {}
    for key, text in value.items():
        names[str(key)] = " ".join(read_text("" if text is None else text).split())
        if not names[str(key)]:
            raise InputError(
                f"{quoted(key)} has no text; write it as in {EXAMPLE}, with the space, "
                "and put a text with a comma in 'single quotes'"
            )
    return names


NAMES = kind(read_names, {"type": "object", "additionalProperties": {"type": "string"}})


def _rules_of(case: Case) -> list[Rule]:
    """List a case's methods, and its reference, which need not be among them."""
    reference = getattr(case, "reference_rule", None)
    return [*filter(None, [reference]), *vars(case).get("methods", ())]


def checked_names(names: Names, cases: Sequence[Case]) -> dict[str, str]:
    """Return the names under their standard keys: a method's name, a `data` or a case's `name`.

    Refuse a key that stands for nothing in these cases, and a text that two things would share.
    """
    methods = {rule.name: rule.title for case in cases for rule in _rules_of(case)}
    paths = [str(case.data) for case in cases if vars(case).get("data")]
    tables = {path: value_title("data", path) for path in paths}
    case_names = {case.name: case.name for case in cases if case.name}
    known = methods | tables | case_names
    spellings = {key: {spelling(key), spelling(title)} for key, title in known.items()}
    for path in tables:
        spellings[path].add(spelling(short_table_name(path)))
    checked: dict[str, str] = {}
    for typed, text in names.items():
        keys = [typed] if typed in known else [k for k in known if spelling(typed) in spellings[k]]
        if not keys:
            advice = suggest(typed, known) if known else "this experiment has none"
            raise SettingError("names", f"no method or table is named {quoted(typed)}; {advice}")
        if len(keys) > 1:
            raise SettingError("names", f"{quoted(typed)} could be {' or '.join(keys)}; say which")
        if keys[0] in checked:
            raise SettingError("names", f"{keys[0]} is given twice; keep one")
        checked[keys[0]] = text
    for titles in (methods, tables, case_names):
        shown = {key: checked.get(key, title) for key, title in titles.items()}
        for key in (key for key in titles if key in checked):
            if twins := [other for other in shown if other != key and shown[other] == shown[key]]:
                problem = f"{key} and {twins[0]} would both be shown as {quoted(shown[key])}"
                raise SettingError("names", problem)
    return checked


def renamed(curves: Curves, names: Names) -> Curves:
    """Copy the cases with these names as their methods' titles, their `data` and their `name`.

    The copies are for showing only, since their `data` may no longer be a path.
    """
    if not names:
        return curves

    def titled(rule: Rule) -> Rule:
        return replace(rule, title=names[rule.name]) if rule.name in names else rule

    named_tables = {(case.name, plain(vars(case).get("data"))) for case, _ in curves}
    copies = []
    for case, rows in curves:
        changes: dict[str, Any] = {"name": names.get(case.name or "", case.name)}
        if "methods" in vars(case):
            changes["methods"] = tuple(map(titled, case.methods))
        if reference := getattr(case, "reference_rule", None):
            changes["reference"] = titled(reference)
        if (data := plain(vars(case).get("data"))) in names:
            changes["data"] = names[data]
            names_of_table = [name for name, other in named_tables if other == data]
            if case.name and len(names_of_table) == 1 < len(named_tables):
                changes["name"] = names.get(case.name, names[data])  # it was the table's name
        copies.append((case.model_copy(update=changes), rows))
    return copies
