"""Titles, legends, printed tables and suggestions say what was run."""

import re
from pathlib import Path

import pytest
from support import ROOT

import sslmc_cli
from sslmc_cli.config.stated_values import restated
from sslmc_cli.pipeline import compute, load
from sslmc_cli.runner.trials import Execution

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SMALL = {"K": 3, "delta": 1, "l": [1, 4], "nRep": 50}


def titles(config, **overrides):
    figure = compute(load(config, {"nRep": 9, "l_max": 2} | overrides), Execution(jobs=1)).figure
    return [figure.get_suptitle(), *(axis.get_title() for axis in figure.axes)]


def test_no_bundled_name_holds_a_value():
    for config in (ROOT / "configs").glob("*.yaml"):
        names = re.findall(r"(?:name|title): ([^,}\n]*)", config.read_text(encoding="utf-8"))
        assert not [name for name in names if re.search(r"=|\d\.\d", name)], config


def test_figure_4_states_the_delta_that_was_run():
    assert titles(ROOT / "configs/fig4.yaml")[1] == "(a) Complex problem, δ = 0.25"
    assert re.findall(r"= ([\d.]+)", " ".join(titles(ROOT / "configs/fig4.yaml", delta=2))) == [
        "3",
        "2",
    ]


def test_a_users_title_follows_an_override():
    cases = [{"delta": 1, "name": "Hard (δ = 1)"}, {"delta": 5, "name": "Easy (δ = 5)"}]
    config = {"K": 3, "title": "K=3", "cases": cases}
    assert titles(config) == ["K=3", "(a) Hard (δ = 1)", "(b) Easy (δ = 5)"]
    assert titles(config, delta=2, K=4) == ["K=4", "(a) Hard (δ = 2)", "(b) Easy (δ = 2)"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"$\delta = 0.25$, K = 3.", r"$\delta = 1$, K = 3."),
        ("delta=1/3, u = 1,000", "delta=1, u = ∞"),
        ("mu = 2, l_K = 5", "mu = 2, l_K = 5"),
    ],
)
def test_only_a_keys_own_statement_is_restated(text, expected):
    assert restated(text, ["delta", "u", "K"], load(SMALL).cases) == expected


def test_a_curve_that_the_sweep_does_not_touch_is_drawn_once():
    config = SMALL | {"u": [10, 30, 100, 300, "inf"], "methods": ["pcssl", "supervised"]}
    figure = sslmc_cli.run(config, jobs=1).figure
    curves = [line for line in figure.axes[0].lines if list(line.get_xdata()) == [1, 4]]
    legend = [text.get_text() for text in figure.legends[0].get_texts()]
    assert len(curves) == 5 + 1
    assert {"Supervised", r"PC_SSL, $u = \infty$"} <= set(legend)
    assert not [entry for entry in legend if "correct" in entry]


def test_a_model_with_wrong_priors_is_not_called_correct():
    config = SMALL | {"bias": [0, 1, 2, 3], "learnt_priors": [0.6, 0.3, 0.1], "methods": "pcssl"}
    legend = sslmc_cli.run(config, jobs=1).figure.legends[0]
    assert legend.get_texts()[0].get_text() == "PC_SSL, $v$ = 0"


@pytest.mark.parametrize(
    ("config", "columns"),
    [
        ({"mismatch": True}, {"mismatch", "mismatch_high"}),
        ({"plot": "difference"}, {"gap", "gap_stderr"}),
        ({"experiment": "bounds"}, {"log10_lower", "log10_upper"}),
        ({"cases": [{"name": "a"}, {"name": "b", "K": 2, "delta": 2, "seed": 1}]}, {"name"}),
    ],
)
def test_a_short_table_is_printed_whole_with_the_columns_that_were_asked_for(config, columns):
    result = sslmc_cli.run(SMALL | config, jobs=1)
    header, *rows = repr(result).splitlines()[1:]
    assert columns <= set(header.split())
    assert len(rows) == len(result.table["l"])


@pytest.mark.parametrize(
    "key", ["colour", "rules", "samples_per_class", "noise_level", "data_set_x"]
)
def test_a_far_key_gets_no_suggestion(key):
    with pytest.raises(ValueError, match="choose from"):
        load(SMALL | {key: 1})


def test_a_rules_files_imports_are_not_offered(cli):
    Path("mine.py").write_text(
        "from pathlib import Path\nfrom scipy.special import softmax\ndef soft_vote(sets): ...\n"
    )
    Path("x.yaml").write_text("{K: 3, delta: 1, l: 1, methods: unheard_of}")
    said = cli("run", "x.yaml", "--rules", "mine.py").err
    assert ["soft_vote" in said, "softmax" in said, "Path" in said] == [True, False, False]
