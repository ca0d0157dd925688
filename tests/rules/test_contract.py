"""What every rule owes, registered or a user's own: to be right, or to be refused by name."""

from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import pytest
import yaml
from support import ROOT, assert_close, assert_same_curves, majority, table

import sslmc_cli
from sslmc_cli.choosers.base import AtRandom
from sslmc_cli.errors import InputError
from sslmc_cli.pipeline import load
from sslmc_cli.rules import RULES
from sslmc_cli.simulation.importance import MONTE_CARLO_KINDS, deepest_monte_carlo
from sslmc_cli.theory.bounds import disjoint_error

every_rule = pytest.mark.parametrize("rule", [*RULES, majority], ids=[*RULES, "majority"])

# The refusals that are expected. Any other fails a test, and so does the lack of one of these.
MOST_CLASSES = {"predictive": 12}
UNSUPPORTED = {
    "importance": {
        "predictive",
        "noise_aware",
        "centroid",
        "supervised",
        "plurality",
        "soft_plurality",
        "majority",
    }
}


def name_of(rule):
    return getattr(rule, "__name__", rule)


def assert_refused(rule, reason, **config):
    with pytest.raises(InputError, match=reason) as refusal:
        table(methods=[rule], **config)
    assert name_of(rule) in str(refusal.value)


@every_rule
@pytest.mark.parametrize("K", [5, 12, 30, 300])
def test_far_apart_components_give_a_known_error(rule, K):
    """A class with a label is right. The others get the spare regions, or none at all."""
    l = np.array([0, 1, K, 3 * K])
    config = {"K": K, "delta": 80, "l": l, "nRep": 20 if K > 100 else 200}
    if MOST_CLASSES.get(rule, K) < K:
        assert_refused(rule, f"needs K ≤ {MOST_CLASSES[rule]}", **config)
        return
    rows = table(methods=[rule], **config)
    unseen = (1 - 1 / K) ** l
    with_elimination, without = disjoint_error(K, l[-1])[l], np.minimum(unseen, 1 - 1 / K)
    expected = without if name_of(rule) in ("supervised", "majority") else with_elimination
    if rule in ("plurality", "soft_plurality"):
        expected = unseen * (1 - 1 / K)  # a region without a label gets any class
    # Majority gives all empty regions one class, which may by luck be an unseen one's own.
    luck = unseen * (l > 0) / K if rule is majority else 0
    assert_close(rows["error"], rows["stderr"], expected - luck, slack=0.1 / K)


@every_rule
@pytest.mark.parametrize("estimator", MONTE_CARLO_KINDS)
def test_each_estimator_agrees_with_plain_trials(rule, estimator):
    config = {"priors": [0.5, 0.3, 0.2], "delta": 1.5, "l": [0, 2, 7], "nRep": 5000}
    if name_of(rule) in UNSUPPORTED.get(estimator, ()):
        assert_refused(rule, f"{estimator} does not support", **config, estimator=estimator)
    else:
        rows = table(**config, methods=[rule], estimator=estimator, seed=1)
        assert_same_curves(rows, table(**config, methods=[rule]))


@every_rule
def test_plan_names_the_labels_at_which_the_curve_crosses(rule):
    config = {"K": 3, "delta": 2, "methods": [rule]}
    (labels,) = table(**config, experiment="labels_needed", target_excess=0.05, nRep=20_000)[
        "labels"
    ]
    rows = table(**config, l=[labels - 1, labels], seed=1)
    margin = 4.5 * rows["stderr"]
    assert rows["excess"][0] + margin[0] > 0.05 > rows["excess"][1] - margin[1]


@every_rule
def test_a_figure_shows_the_rule(rule):
    result = sslmc_cli.run({"K": 3, "delta": 1, "l": [0, 2], "methods": [rule], "nRep": 100})
    title = RULES[rule].title if rule in RULES else name_of(rule)
    (line,) = (line for line in result.figure.axes[0].lines if line.get_label() == title)
    assert list(line.get_ydata()) == list(result.table["excess"])


def test_a_new_part_is_refused_by_importance_sampling_until_it_is_supported():
    @dataclass(frozen=True)
    class Censored(AtRandom):
        setting = "censoring"

    scenario = load({"K": 3, "delta": 1, "l": 1}).cases[0].scenario
    censored = replace(scenario, chooser=Censored("random"))
    assert "does not support censoring" in str(MONTE_CARLO_KINDS["importance"].refusal(censored))
    assert [deepest_monte_carlo(checked).name for checked in (scenario, censored)] == [
        "importance",
        "plain",
    ]
    assert not censored.is_ideal


def test_the_manuals_table_of_what_goes_together_is_true():
    text = (ROOT / "docs/reference/configs.md").read_text(encoding="utf-8")
    section = text.partition("## Which settings go together")[2].partition("\n## ")[0]
    lines = [line.replace("`", "") for line in section.splitlines() if line.startswith("| ")]
    (_, *columns), *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    normals = [{"family": "norm", "loc": i} for i in range(3)]
    spelt_out = {
        "components": {"components": normals, "delta": None},
        "learnt": {"learnt": normals},
        "a rule of your own": {"methods": [majority]},
    }

    def each_of(setting):
        key, _, values = setting.partition(": ")
        if key not in ("methods", "sampling"):
            return [setting]
        return [f"{key}: {name}" for name in yaml.safe_load(values)]

    rows = [
        [setting, *rest]
        for cell, *rest in rows
        for one in cell.split("; ")
        for setting in each_of(one)
    ]
    assert {f"methods: {name}" for name in RULES} <= {row[0] for row in rows}
    for setting, *answers in rows:
        for column, answer in zip(columns, answers, strict=True):
            model = {"fits": 1} if column.startswith("data") else {"K": 3, "delta": 4}
            config = model | {"l": 2, "nRep": 3} | yaml.safe_load(column)
            config |= spelt_out.get(setting) or yaml.safe_load(setting)
            with nullcontext() if answer == "yes" else pytest.raises(InputError, match="support"):
                table(**config)
