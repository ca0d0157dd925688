"""sslmc plan."""

from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sslmc_cli.cli.console import begin_step, say, say_note, say_table
from sslmc_cli.cli.experiments import Overrides, Rules, method_registry
from sslmc_cli.cli.theory import Priors, prior_list
from sslmc_cli.errors import InputError, about

if TYPE_CHECKING:
    from sslmc_cli.result_table import Table
    from sslmc_cli.results.result import ExperimentConfig

MOST_ADVISED = 10**9  # trials
NAMES = {"floor": "floor", "bayes_error": "Bayes error"}


def _error_targets(text: str) -> list[float]:
    from sslmc_cli.config.fields import in_range
    from sslmc_cli.config.typed_numbers import items, number

    with about("--error"):
        targets = (in_range(item, number(item), 1e-100, 1) for item in items(text.strip("[] ")))
        return list(dict.fromkeys(targets))


def _last_seen(row: dict[str, Any]) -> str:
    """More trials help only where the curve may have crossed the target already."""
    where = f"at l = {row['last_l']:.0f}"
    if row["labels_low"] >= row["last_l"] or row["last_excess"] > 2 * row["target_excess"]:
        return f"the excess is still {row['last_excess']:.2g} {where}"
    more = row["trials"] * max(10, 4 * row["last_high"] / row["target_excess"])
    seen = f"the excess is under {row['last_high']:.2g} {where}"
    return seen if more > MOST_ADVISED else f"{seen}; to see further, add --set nRep={more:.0f}"


def _cells(row: dict[str, Any]) -> list[str]:
    labels, low, limit = f"{row['labels']:.0f}", f"{row['labels_low']:.0f}", row["limit"]
    if row["basis"] == "simulated":
        high = "or more" if isnan(row["labels_high"]) else f"to {row['labels_high']:.0f}"
        return [labels, f"{low} {high}", f"from {row['trials']:,.0f} trials"]
    if row["basis"] == "extrapolated":
        return [f"about {labels}", f"{low} or more", "extrapolated with the exponents"]
    if row["basis"] == "lower bound":
        return [f"at least {low}", "", _last_seen(row)]
    if isnan(limit) or not limit:
        return ["cannot be reached", "", "no rule beats the Bayes error"]
    error = limit + row["floor" if isnan(row["bayes_error"]) else "bayes_error"]
    text = f"the limit is an excess of {limit:.4g} (an error of {error:.4g})"
    if row.get("limit_low", limit) < limit:
        text = f"the limit is an excess of {row['limit_low']:.2g} to {row['limit_high']:.2g}"
    return ["cannot be reached", "", text]


def _say_answers(config: "ExperimentConfig", table: "Table") -> None:
    from sslmc_cli.config.fields import caption, differing
    from sslmc_cli.results.case_rows import curves_of

    swept = set(differing(config.cases)) - {"name", "methods"}
    for case, rows in curves_of(config.cases, table):
        fields = type(case).model_fields
        wrong = {
            key
            for key in ("data", "learner", "clusters", "bias", "u", "label_noise", "sampling")
            if vars(case)[key] != fields[key].default
        }
        least = "floor" if case.tables else "bayes_error"
        facts = f"{NAMES[least]} {rows[least][0]:.4g}, l_K = {rows['l_K'][0]:.6g}"
        say(f"{caption(case, {'K', 'delta'} | wrong | swept)}: {facts}")
        each = (dict(zip(rows, values, strict=True)) for values in zip(*rows.values(), strict=True))
        say_table(
            ["method", "labels", "95% interval", ""],
            [[row["method"], *_cells(row)] for row in each],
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
        str | None, typer.Option(metavar="LIST", help="Targets: error above the Bayes error.")
    ] = None,
    error: Annotated[
        str | None, typer.Option(metavar="LIST", help="Targets: the error itself.")
    ] = None,
    overrides: Overrides = None,
    rules: Rules = None,
) -> None:
    """Print the labels that each rule needs to reach a target."""
    if excess is not None and error is not None:
        raise InputError("give either --excess or --error")
    report = begin_step("plan")
    from sslmc_cli.cli.plan_config import load_plan
    from sslmc_cli.config.sources import TypedText, read_overrides, read_value
    from sslmc_cli.pipeline import compute
    from sslmc_cli.runner.trials import Execution

    settings: dict[str, Any] = {}
    for flag, text in {"K": K, "delta": delta, "sigma": sigma, "bias": bias}.items():
        if text:
            settings[TypedText.at(flag, f"--{flag}")] = read_value(flag, text, f"--{flag}")
    if excess is not None:
        settings[TypedText.at("target_excess", "--excess")] = read_value("", excess, "--excess")
    if priors:
        with about("--priors"):
            settings[TypedText.at("priors", "--priors")] = prior_list(priors)
    settings |= read_overrides(overrides or [])
    errors = [] if error is None else _error_targets(error)
    loaded = load_plan(config, settings, errors, method_registry(rules), say_note)
    result = compute(loaded, Execution(progress=report, note=say_note))
    _say_answers(loaded, result.table)
