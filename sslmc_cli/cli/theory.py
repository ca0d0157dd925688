"""sslmc verify, lk and plan."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sslmc_cli.cli.console import complain, say, say_table
from sslmc_cli.cli.experiments import Overrides, Rules, rule_book
from sslmc_cli.errors import InputError, about

if TYPE_CHECKING:
    from sslmc_cli.cases.curve import CurveCase
    from sslmc_cli.planning import Need

Priors = Annotated[str | None, typer.Option(metavar="LIST", help="Class weights, as 0.5,0.3,0.2.")]


def verify() -> None:
    """Recompute the papers' printed numbers and claims."""
    from sslmc_cli.replication import SECTIONS

    verdicts: Counter[str] = Counter()
    for title, section in SECTIONS.items():
        checks = list(section())
        say(title)
        say_table(
            ["verdict", "claim", "paper", "sslmc"],
            [(c.verdict, c.claim, c.paper, c.ours) for c in checks],
        )
        say()
        verdicts.update(check.verdict for check in checks)
    say("{confirmed} confirmed, {corrected} corrected, {MISMATCH} unexplained".format_map(verdicts))
    if verdicts["MISMATCH"]:
        raise typer.Exit(1)


def _target(option: str, text: str | None) -> float | None:
    from sslmc_cli.config.fields import in_range
    from sslmc_cli.config.numbers import number

    with about(option):
        return None if text is None else in_range(text, number(text), 1e-100, 1)


def _prior_list(text: str) -> list[Any]:
    from sslmc_cli.config.numbers import items

    return items(text.strip("[] "), always_split=True)


def lk(
    # In lower case, since Typer before 0.27 lowers an argument's name.
    k: Annotated[str | None, typer.Argument(metavar="[K]", help="Equally likely classes.")] = None,
    priors: Priors = None,
) -> None:
    """Print l_K, the expected number of labels until K − 1 classes are seen."""
    from sslmc_cli.config.numbers import count, number
    from sslmc_cli.mixtures.priors import rounding_notes
    from sslmc_cli.theory.min_labels import min_labels

    if k is not None and priors is None:
        with about("K"):
            classes = count(k)
        value = min_labels(classes)
    elif priors is not None and k is None:
        with about("--priors"):
            weights = [*map(number, _prior_list(priors))]
            value = min_labels(weights)
        for note in rounding_notes("priors", weights):
            complain(f"note: {note}")
    else:
        raise InputError("give either K or --priors, as in: sslmc lk 6")
    say(f"{value:.12g}")


def _need_cells(need: "Need", least_error: float) -> list[str]:
    if need.extrapolated:
        return [f"about {need.labels}", "", "too rare to simulate; extrapolated with the exponent"]
    if need.labels is not None:
        return [f"{need.labels}", f"{need.low} to {need.high}", f"from {need.trials:,} trials"]
    if need.low is not None:
        return [f"at least {need.low}", "", "beyond what a quick simulation can see; use sslmc run"]
    limit = (
        f"the limit is an excess of {need.limit:.4g} (an error of {least_error + need.limit:.4g})"
    )
    return ["cannot be reached", "", limit if need.limit else "no rule beats the Bayes error"]


def _plan_case(
    case: "CurveCase", keys: list[str], excess: float | None, error: float | None
) -> None:
    from sslmc_cli.cases.tabulate import caption
    from sslmc_cli.mixtures.base import bayes_error
    from sslmc_cli.mixtures.spec import build
    from sslmc_cli.planning import labels_needed
    from sslmc_cli.theory.min_labels import min_labels

    model = build(case.spec)
    least = bayes_error(model.region_mass(model))
    target = excess if error is None else error - least
    assert target is not None
    l_K = min_labels(case.priors or case.K)
    say(f"{caption(case, keys)}: Bayes error {least:.4g}, l_K = {l_K:.6g}")
    needs = {method: labels_needed(case, method, target) for method in case.methods}
    say_table(
        ["method", "labels", "95% interval", ""],
        [[m.name, *_need_cells(n, least)] for m, n in needs.items()],
    )


def plan(
    config: Annotated[
        Path | None, typer.Argument(metavar="[CONFIG]", help="Plan each of its cases.")
    ] = None,
    K: Annotated[str | None, typer.Option("--K", "--k", "-K", metavar="N", help="Classes.")] = None,
    delta: Annotated[str | None, typer.Option(metavar="X", help="Distance between means.")] = None,
    sigma: Annotated[str | None, typer.Option(metavar="X", help="Standard deviation.")] = None,
    priors: Priors = None,
    bias: Annotated[
        str | None, typer.Option(metavar="X", help="Shift of the learnt means.")
    ] = None,
    excess: Annotated[
        str | None, typer.Option(metavar="X", help="Target: error above the Bayes error.")
    ] = None,
    error: Annotated[
        str | None, typer.Option(metavar="X", help="Target: the error itself.")
    ] = None,
    overrides: Overrides = None,
    rules: Rules = None,
) -> None:
    """Print the labels that each rule needs to reach a target."""
    from sslmc_cli.cases.curve import CurveCase
    from sslmc_cli.cases.tabulate import differing
    from sslmc_cli.config.sources import read_overrides, read_value
    from sslmc_cli.config.text import Text
    from sslmc_cli.pipeline import load

    if (excess is None) == (error is None):
        raise InputError("give one target, as in: sslmc plan --K 6 --delta 1 --excess 0.01")
    targets = _target("--excess", excess), _target("--error", error)
    given = {"K": K, "delta": delta, "sigma": sigma, "bias": bias}
    settings = {
        Text.at(key, f"--{key}"): read_value(key, text, f"--{key}")
        for key, text in given.items()
        if text
    }
    if priors:
        with about("--priors"):
            settings[Text.at("priors", "--priors")] = _prior_list(priors)
    # The plan chooses its own numbers of labels.
    forced = settings | read_overrides(overrides or []) | {"l_max": 0}
    loaded = load(config or {"experiment": "error"}, forced, rule_book(rules))
    if loaded.experiment != "error":
        raise InputError(f"{config}: experiment: plan takes error, not {loaded.experiment}")
    for note in dict.fromkeys(note for case in loaded.cases for note in case.notes_before()):
        complain(f"note: {note}")
    for case in loaded.cases:
        assert isinstance(case, CurveCase)
        keys = ["K", "delta", *["bias"] * bool(case.bias), *differing(loaded.cases)]
        _plan_case(case, [key for key in keys if key not in ("name", "nRep")], *targets)
