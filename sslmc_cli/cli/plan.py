"""sslmc plan."""

from math import ceil, floor, isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sslmc_cli.cli.console import begin_step, say, say_note, say_table
from sslmc_cli.cli.experiments import Overrides, Rules, method_registry
from sslmc_cli.cli.theory import prior_list
from sslmc_cli.errors import InputError, about

if TYPE_CHECKING:
    from sslmc_cli.config.curves import Curves
    from sslmc_cli.result_table import Table
    from sslmc_cli.results.result import ExperimentConfig

MOST_ADVISED_TRIALS = 10**9
UNANSWERED = {"unreachable": "cannot reach it", "lower bound": "gave only a lower bound"}
LEAST_ERROR_NAMES = {"floor": "floor", "bayes_error": "Bayes error"}
# A case's caption shows each of these keys, unless it has its default.
FAMILY_KEYS = ("layout", "dimensions", "mixture")
CAPTION_KEYS = (
    "data",
    "learner",
    "clusters",
    "bias",
    "u",
    "label_noise",
    "sampling",
    "priors",
    "chance",
    *FAMILY_KEYS,
)


def _error_targets(text: str) -> list[float]:
    """Parse the list given with --error into distinct error rates between 0 and 1."""
    from sslmc_cli.config.fields import in_range
    from sslmc_cli.config.typed_numbers import items, number

    with about("--error"):
        targets = (in_range(item, number(item), 1e-100, 1) for item in items(text.strip("[] ")))
        return list(dict.fromkeys(targets))


def _where_search_ended(row: dict[str, Any]) -> str:
    """Describe the excess risk at the last l of a search that did not reach its target.

    Advise more trials only where the curve may have crossed the target already.
    """
    where = f"with {row['last_l']:.0f} labels"
    curve, target = "the excess", row["target_excess"]
    if row.get("chance", 0) > 0:
        curve, target = "the chance of missing the target", row["chance"]
    if row["labels_low"] >= row["last_l"] or row["last_excess"] > 2 * target:
        is_sure = row["labels_low"] >= row["last_l"]
        doubt = "" if is_sure else ", by too few failed trials to be sure"
        return f"{curve} is still {row['last_excess']:.2g} {where}{doubt}"
    advised_trials = row["trials"] * max(10, 4 * row["last_high"] / target)
    seen = f"{curve} is under {row['last_high']:.2g} {where}"
    if advised_trials > MOST_ADVISED_TRIALS:
        return seen
    return f"{seen}; for an answer, run more trials with --set nRep={advised_trials:.0f}"


def _answer_cells(row: dict[str, Any]) -> list[str]:
    """Return the printed cells for one rule: the labels needed, their interval, and a remark."""
    labels, low, limit = f"{row['labels']:.0f}", f"{row['labels_low']:.0f}", row["limit"]
    if row["basis"] == "simulated":
        high = "or more" if isnan(row["labels_high"]) else f"to {row['labels_high']:.0f}"
        return [labels, f"{low} {high}", f"from {row['trials']:,.0f} trials"]
    if row["basis"] == "proved":
        if low == labels:
            return [labels, f"{low} to {labels}", "from the bounds"]
        return [f"at most {labels}", f"{low} to {labels}", "from the bounds: too rare for trials"]
    if row["basis"] == "lower bound":
        return [f"at least {low}", "", _where_search_ended(row)]
    if row.get("chance", 0) > 0 and row["target_excess"] > 0:
        return ["cannot be reached", "", f"unlimited labels miss it with a chance of {limit:.2g}"]
    if isnan(limit) or not limit:
        return ["cannot be reached", "", "no rule beats the Bayes error"]
    error = limit + row["floor" if isnan(row["bayes_error"]) else "bayes_error"]
    text = f"unlimited labels leave an excess of {limit:.4g} (an error of {error:.4g})"
    if row.get("limit_low", limit) < limit:
        limit_range = f"{row['limit_low']:.2g} to {row['limit_high']:.2g}"
        text = f"unlimited labels leave an excess of {limit_range}"
    return ["cannot be reached", "", text]


def _proved_cell(row: dict[str, Any]) -> str:
    """Return the labels that are proved necessary and sufficient for one rule, as a range."""
    high = "or more" if isnan(row["labels_sufficient"]) else f"to {row['labels_sufficient']:.0f}"
    return f"{row['labels_necessary']:.0f} {high}"


def _median_cells(row: dict[str, Any]) -> list[str]:
    """Return the printed cells for one rule over mixtures: the median, and the middle 80%."""
    if row["basis"] == "unreachable":
        return ["cannot be reached", ""]
    if row["basis"] == "lower bound":
        return [f"at least {row['labels_low']:.10g}", ""]
    high = "or more" if isnan(row["labels_high"]) else f"to {ceil(row['labels_high'])}"
    prefix = "at most " if row["basis"] == "upper bound" else ""
    return [f"{prefix}{row['labels']:.10g}", f"{floor(row['labels_low'])} {high}"]


def _say_medians(family: "Curves", heading: str) -> None:
    """Print a heading, and a table of the labels that each rule needs over a family's mixtures."""
    from sslmc_cli.comparison.medians import median_rows

    medians, lines = median_rows([rows for _, rows in family]), []
    say(f"{heading}: {len(family)} mixtures, median Bayes error {medians['bayes_error'][0]:.4g}")
    for place, method in enumerate(medians["method"]):
        bases = [basis for _, rows in family for basis in rows["basis"][rows["method"] == method]]
        remarks = [
            f"{bases.count(basis)} of {len(family)} {text}"
            for basis, text in UNANSWERED.items()
            if basis in bases
        ]
        cells = _median_cells({key: column[place] for key, column in medians.items()})
        lines.append([method, *cells, "; ".join(remarks)])
    say_table(["method", "median labels", "middle 80%", ""], lines)


def _families(curves: "Curves", errors: list[float]) -> list[tuple["Curves", float | None]]:
    """Group the cases that differ only in their mixture. Pair each group with its --error."""
    from sslmc_cli.config.curves import group

    if not errors:
        return [(family, None) for family in group(curves, ["mixture"])]
    # One error is another excess in each mixture. Each case was repeated for each error in turn.
    return [
        (cases[place :: len(errors)], error)
        for cases in group(curves, ["mixture", "target_excess"])
        for place, error in enumerate(errors[: len(cases)])
    ]


def _say_answers(config: "ExperimentConfig", table: "Table", errors: list[float]) -> None:
    """Print, for each case, a caption and a table of the labels that each rule needs."""
    from sslmc_cli.config.fields import caption, differing
    from sslmc_cli.results.case_rows import curves_of

    swept = set(differing(config.cases)) - {"name", "methods"}
    curves: Any = curves_of(config.cases, table)
    for family, error in _families(curves, errors):
        case, rows = family[0]
        fields = type(config.cases[0]).model_fields
        changed = {key for key in CAPTION_KEYS if vars(case)[key] != fields[key].default}
        keys = {"K", "delta", "target_excess"} | changed | swept
        if len(family) > 1:
            keys.discard("mixture")
        heading = caption(case, keys)
        if error:
            heading = f"{caption(case, keys - {'target_excess'})}, error = {error:g}"
        if len(family) > 1:
            _say_medians(family, heading)
            continue
        least = "floor" if case.tables else "bayes_error"
        facts = f"{LEAST_ERROR_NAMES[least]} {rows[least][0]:.4g}, l_K = {rows['l_K'][0]:.6g}"
        say(f"{heading}: {facts}")
        records = (
            dict(zip(rows, values, strict=True)) for values in zip(*rows.values(), strict=True)
        )
        has_proof = not isnan(rows["labels_necessary"][0])
        lines = []
        for row in records:
            labels, interval, remark = _answer_cells(row)
            proved = [_proved_cell(row)] if has_proof else []
            lines.append([row["method"], labels, interval, *proved, remark])
        proved_header = ["necessary to sufficient"] if has_proof else []
        say_table(["method", "labels", "95% interval", *proved_header, ""], lines)


def plan(
    config: Annotated[
        Path | None,
        typer.Argument(metavar="[CONFIG]", help="A YAML config, to plan each of its cases."),
    ] = None,
    K: Annotated[
        str | None, typer.Option("--K", "--k", "-K", metavar="N", help="The number of classes.")
    ] = None,
    delta: Annotated[
        str | None, typer.Option(metavar="X", help="The distance between neighbouring class means.")
    ] = None,
    sigma: Annotated[
        str | None, typer.Option(metavar="X", help="Each class's standard deviation. Default: 1.")
    ] = None,
    layout: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Where the means lie: line, simplex or random."),
    ] = None,
    dimensions: Annotated[
        str | None, typer.Option(metavar="N", help="The number of features.")
    ] = None,
    mixtures: Annotated[
        str | None, typer.Option(metavar="N", help="How many random models are drawn. Default: 1.")
    ] = None,
    priors: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="Each class's probability, as 0.5,0.3,0.2; or random."),
    ] = None,
    bias: Annotated[
        str | None,
        typer.Option(
            metavar="X", help="How far the learnt means lie to the left of the true ones."
        ),
    ] = None,
    excess: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help="Targets for the error above the least possible (Bayes) error, as 0.05,0.01.",
        ),
    ] = None,
    error: Annotated[
        str | None,
        typer.Option(
            metavar="LIST", help="Targets for the error rate itself, in place of --excess."
        ),
    ] = None,
    chance: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help="The share of labelled sets that may miss the target, as 0.05. "
            "Without it, the target is for the mean.",
        ),
    ] = None,
    overrides: Overrides = None,
    rules: Rules = None,
) -> None:
    """Print how many labels each rule needs to reach a target error.

    "necessary to sufficient" is the range that the bounds give, where they apply. l_K is the mean
    number of labels until all classes but one have been seen.
    """
    if excess is not None and error is not None:
        raise InputError("give either --excess or --error, not both")
    report = begin_step("plan")
    from sslmc_cli.cli.plan_config import load_plan
    from sslmc_cli.config.sources import TypedText, read_overrides, read_value
    from sslmc_cli.pipeline import compute
    from sslmc_cli.runner.trials import Execution

    settings: dict[str, Any] = {}
    model = {"K": K, "delta": delta, "sigma": sigma, "bias": bias}
    family = {"layout": layout, "dimensions": dimensions, "mixtures": mixtures}
    for flag, text in (model | family | {"chance": chance}).items():
        if text:
            settings[TypedText.at(flag, f"--{flag}")] = read_value(flag, text, f"--{flag}")
    if excess is not None:
        settings[TypedText.at("target_excess", "--excess")] = read_value("", excess, "--excess")
    if priors:
        with about("--priors"):
            settings[TypedText.at("priors", "--priors")] = prior_list(priors)
    if K and not (config or delta or overrides):
        raise InputError("give the distance between the means too, as in: --K 6 --delta 1")
    settings |= read_overrides(overrides or [])
    errors = [] if error is None else _error_targets(error)
    loaded = load_plan(config, settings, errors, method_registry(rules), say_note)
    result = compute(loaded, Execution(progress=report, note=say_note))
    _say_answers(loaded, result.table, errors)
