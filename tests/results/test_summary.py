"""`sslmc summary`, and the figures of a comparison."""

from io import StringIO
from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import t
from sklearn.svm import SVC
from support import DATA, ROOT

import sslmc_cli
from sslmc_cli.results.summary import formatted

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BUNDLED = ROOT / "figures/compare.csv"
TABLES = ["sklearn:iris", "sklearn:breast_cancer"]
SMALL = {"experiment": "compare", "data": TABLES, "fits": 2, "nRep": 4, "l_per_K": [1, 5]}


def test_the_summary_is_what_pandas_finds_in_the_table(cli):
    table = pd.read_csv(BUNDLED).eval("l_per_K = l // K")
    table["rank"] = table.groupby(["data", "l"])["error"].rank()
    margin = t.ppf(0.975, 19) * table["gap_stderr"]
    table["better"], table["worse"] = table["gap"] < -margin, table["gap"] > margin
    table["level"] = ~table["better"] & ~table["worse"]
    ways = {"error": "mean", "rank": "mean", "better": "sum", "level": "sum", "worse": "sum"}
    expected = table.groupby(["method", "l_per_K"]).agg(ways)
    found = pd.read_csv(StringIO(cli("summary", BUNDLED, "--format", "csv").out))
    pd.testing.assert_frame_equal(found.set_index(["method", "l_per_K"]).sort_index(), expected)


def test_names_stay_text_in_every_format():
    methods = ["em", sslmc_cli.Classifier(SVC(), "=a_b 5% & c|d")]
    summary = sslmc_cli.run(SMALL | {"methods": methods}, jobs=1).summary
    latex = formatted(summary, "tex")
    assert r"=a\_b 5\% \& c\textbar{}d & 1 & " in latex
    assert [latex.count(rule) for rule in (r"\toprule", r"\midrule", r"\bottomrule")] == [1, 2, 1]
    assert r"| =a_b 5% \& c\|d | 1 |" in formatted(summary, "md")
    assert "\n=a" not in formatted(summary, "csv")


def test_another_experiment_has_no_summary(cli):
    assert sslmc_cli.run({"K": 2, "delta": 1, "l": 1, "nRep": 9}).summary is None
    refused = cli("summary", ROOT / "figures/fig4.csv")
    assert refused.status
    assert "experiment: compare" in refused.err


def test_a_classifier_that_no_sweep_touches_stands_once():
    config = SMALL | {"methods": ["plurality", "em"], "clusters_per_K": [1, 2]}
    result = sslmc_cli.run(config, jobs=1)
    assert list(dict.fromkeys(result.summary["method"])) == [
        "plurality (clusters_per_K = 1)",
        "em",
        "plurality (clusters_per_K = 2)",
    ]
    assert result.summary["rank"].sum() == 2 * (1 + 2 + 3)
    assert [len(axis.lines) for axis in result.figure.axes] == [3, 3]


def test_two_metrics_are_never_averaged():
    config = SMALL | {"methods": "em", "metric": ["error", "balanced_error"]}
    summary = sslmc_cli.run(config, jobs=1).summary
    assert list(summary["metric"]) == ["error", "error", "balanced_error", "balanced_error"]


@pytest.mark.parametrize(("plot", "panels"), [("error", 2), ("difference", 2), ("ranks", 1)])
def test_a_method_keeps_its_colour_and_has_its_own_marker(plot, panels):
    def looks(*methods):
        config = SMALL | {"methods": list(methods), "plot": plot}
        axes = sslmc_cli.run(config, jobs=1).figure.axes
        assert len(axes) == panels
        return {line.get_label(): (line.get_color(), line.get_marker()) for line in axes[-1].lines}

    every = looks("pcssl", "voting", "supervised", "nearest_neighbour", "label_spreading", "em")
    assert looks("em", "voting").items() <= every.items()
    assert all(len(set(own)) == 6 for own in zip(*every.values(), strict=True))


def test_an_error_figure_has_one_panel_for_each_table():
    data = [*TABLES, "sklearn:wine", "sklearn:digits"]
    config = {"data": data, "learner": "kmeans", "l": [5, 9], "fits": 2, "nRep": 4}
    titles = [axis.get_title() for axis in sslmc_cli.run(config, jobs=1).figure.axes]
    assert len(titles) == 4
    assert all(name.removeprefix("sklearn:") in own for name, own in zip(data, titles, strict=True))


@pytest.mark.parametrize("experiment", ["error", "compare"])
def test_tables_that_share_their_K_keep_it_when_drawn_again(cli, experiment):
    config = {"experiment": experiment, "data": ["sklearn:iris", "sklearn:wine"], "l": [3]}
    sslmc_cli.run(config | {"methods": "voting", "fits": 2, "nRep": 2}, out=".", jobs=1)
    first = Path("result.png").read_bytes()
    assert cli("plot", "result.csv").status == 0
    assert Path("result.png").read_bytes() == first


@pytest.mark.parametrize(
    ("config", "note"),
    [
        ({"fits": 1}, "one split gives no interval"),
        ({"sampling": ["random", "per_class"]}, "the sweep changes the reference too"),
        ({"cases": [{"data": TABLES[0]}, {"data": TABLES[1], "l_per_K": 1}]}, "different tables"),
        ({"methods": ["em", sslmc_cli.Classifier(SVC(), "C ≤ 3")]}, "pdfLaTeX may lack ≤"),
    ],
)
def test_a_summary_names_its_reference_and_says_where_it_could_mislead(cli, config, note):
    sslmc_cli.run(SMALL | {"methods": ["em", "logistic"]} | config, out=".", jobs=1)
    said = cli("summary", "result.csv", "--format", "tex").err
    assert "better than em," in said
    assert note in said


def test_two_sets_of_features_are_never_averaged():
    table = {"data": str(DATA / "clustered.csv"), "target": "kind", "methods": "em", "l_per_K": 2}
    summary = sslmc_cli.run(SMALL | table | {"features": [["p1"], ["p1", "p2"]]}, jobs=1).summary
    assert list(summary["features"]) == ["p1", "p1, p2"]
