"""`sslmc summary`, and the figures of a comparison."""

import shutil
import subprocess
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import friedmanchisquare, t, wilcoxon
from sklearn.datasets import make_blobs
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from support import DATA, ROOT

import sslmc_cli
from sslmc_cli.comparison.intervals import Scores, SharedRows, paired_gap
from sslmc_cli.comparison.rank_tests import critical_difference, mean_ranks
from sslmc_cli.results.markup import BEYOND_PDFLATEX, MARKUPS, Cell

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TABLES = ["sklearn:iris", "sklearn:breast_cancer"]
SMALL = {"experiment": "compare", "data": TABLES, "fits": 2, "nRep": 4, "l_per_K": [1, 5]}


def test_another_experiment_has_no_summary(cli):
    assert sslmc_cli.run({"experiment": "disjoint", "K": 2, "l": 1}).summary is None
    refused = cli("summary", ROOT / "figures/bounds.csv")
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
    assert all(len(set(values)) == 6 for values in zip(*every.values(), strict=True))


def test_an_error_figure_has_one_panel_for_each_table():
    data = [*TABLES, "sklearn:wine", "sklearn:digits"]
    config = {"data": data, "learner": "kmeans", "l": [5, 9], "fits": 2, "nRep": 4}
    titles = [axis.get_title() for axis in sslmc_cli.run(config, jobs=1).figure.axes]
    assert len(titles) == 4
    names = ["iris", "breast cancer", "wine", "digits"]
    assert all(name in title for name, title in zip(names, titles, strict=True))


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
        ({"sampling": ["random", "per_class"]}, "better than Gaussian EM (sampling = random),"),
        ({"cases": [{"data": TABLES[0]}, {"data": TABLES[1], "l_per_K": 1}]}, "different tables"),
        ({"methods": ["em", sslmc_cli.Classifier(SVC(), "C 名 3")]}, "pdfLaTeX lacks 名"),
    ],
)
def test_a_summary_names_its_reference_and_says_where_it_could_mislead(cli, config, note):
    sslmc_cli.run(SMALL | {"methods": ["em", "logistic"]} | config, out=".", jobs=1)
    said = cli("summary", "result.csv", "--format", "tex").err
    assert "better than Gaussian EM" in said
    assert note in said


def test_two_sets_of_features_are_never_averaged():
    table = {"data": str(DATA / "clustered.csv"), "target": "kind", "methods": "em", "l_per_K": 2}
    summary = sslmc_cli.run(SMALL | table | {"features": [["p1"], ["p1", "p2"]]}, jobs=1).summary
    assert list(summary["features"]) == ["p1", "p1, p2"]


def summary(cli, *arguments):
    done = cli("summary", *arguments, "--format", "csv")
    assert done.status == 0, done.err
    return pd.read_csv(StringIO(done.out))


def test_the_summary_is_what_pandas_and_scipy_find_in_the_splits(cli, quick_figures):
    config = {"data": [*TABLES, "sklearn:wine"], "fits": 20, "nRep": 80, "l_per_K": [1, 2]}
    methods = ["supervised", "nearest_neighbour", "logistic", "em"]
    sslmc_cli.run(SMALL | config | {"methods": methods}, out=".", jobs=1)
    splits = pd.read_csv("result.splits.csv").eval("l_per_K = l // K")
    table = pd.read_csv("result.csv").eval("l_per_K = l // K")
    overlap = table.groupby("data")["overlap"].first()
    assert overlap["sklearn:iris"] == pytest.approx(45 / 105)
    found = summary(cli, "result.csv", "--reference", "logistic").set_index(["l_per_K", "method"])
    long = (
        summary(cli, "result.csv", "--reference", "logistic", "--by", "table")
        .set_index(["l_per_K", "data", "method"])
        .sort_index()
    )
    for budget, rows in splits.groupby("l_per_K"):
        scores = rows.pivot(index=["data", "split"], columns="method")["error"]
        stated, gaps = found.loc[budget], scores.sub(scores["logistic"], axis=0).groupby("data")
        errors = scores.groupby("data").mean().round(11)  # the file's twelve digits part a tie
        halves = rows.pivot(index=["data", "split"], columns="method")["half_difference"]
        noise = halves.sub(halves["logistic"], axis=0).pow(2).groupby("data").mean()
        label_overlap = table[table["l_per_K"] == budget].groupby("data")["label_overlap"].first()
        of_rows = np.maximum(gaps.var() - noise, 0.1 * gaps.var()).mul(overlap, axis=0)
        between_tables = np.sqrt(of_rows) + np.sqrt(noise.mul(label_overlap, axis=0))
        margin = t.ppf(0.975, 19) * np.sqrt(gaps.var() / 20 + between_tables**2)
        others = stated.index.drop("logistic")
        assert list(stated["better"][others]) == list((gaps.mean() < -margin).sum()[others])
        assert list(stated["worse"][others]) == list((gaps.mean() > margin).sum()[others])
        assert stated.loc["logistic", ["better", "level", "worse", "p"]].isna().all()
        np.testing.assert_allclose(stated["error"], errors.mean()[stated.index])
        np.testing.assert_allclose(stated["rank"], errors.rank(axis=1).mean()[stated.index])
        np.testing.assert_allclose(
            stated["friedman_p"], friedmanchisquare(*errors.to_numpy().T).pvalue
        )
        p = pd.Series(
            {name: wilcoxon(errors[name], errors["logistic"]).pvalue for name in others}
        ).sort_values()
        np.testing.assert_allclose(
            stated["p"][p.index], (p * np.arange(len(p), 0, -1)).cummax().clip(upper=1)
        )
        np.testing.assert_allclose(
            long.loc[budget, "sd"], scores.groupby("data").std().to_numpy().ravel()
        )
    area = summary(cli, "result.csv", "--area").set_index("method")
    assert set(area["l_per_K"]) == {"all"}
    np.testing.assert_allclose(area["error"], splits.groupby("method")["error"].mean()[area.index])


def test_the_corrected_interval_covers_where_splits_share_rows():
    """Two fixed rules that are equally good, on tables of 100 rows drawn afresh."""
    rng, tables = np.random.default_rng(0), 1000
    losses = rng.random((2, tables, 100)) < 0.3
    tested = rng.permuted(np.tile(np.arange(100) < 30, (tables, 20, 1)), axis=-1)
    scores = np.einsum("mtr,tsr->mts", losses / 30, tested)
    covered = {}
    for overlap in (30 / 70, 0):
        gap = paired_gap(
            *(Scores.of(errors, 0 * errors, 0) for errors in scores), SharedRows(overlap)
        )
        covered[overlap] = np.mean((gap["gap_low"] <= 0) & (gap["gap_high"] >= 0))
    assert covered[30 / 70] > 0.95 - 4.5 * np.sqrt(0.05 * 0.95 / tables) > covered[0]


def test_a_gap_of_rounding_size_is_level():
    config = {
        "data": make_blobs(200, 5, cluster_std=6, random_state=0),
        "fits": 10,
        "nRep": 20,
        "l_per_K": [1, 2, 5],
    }
    found = sslmc_cli.run(
        SMALL | config | {"methods": ["nearest_neighbour", KNeighborsClassifier(1)]}
    ).summary
    assert (set(found["rank"]), list(found["level"][1::2])) == ({1.5}, [1, 1, 1])


def test_ranks_are_among_the_methods_on_every_table():
    errors = np.array([[0.3, 0.2], [0.4, 0.1], [0.1, np.nan], [0.2, np.nan]])
    np.testing.assert_array_equal(mean_ranks(errors), [1.5, 1.5, np.nan, np.nan])


def test_the_critical_difference_is_demsars(cli):
    assert critical_difference(4, 14) == pytest.approx(2.569 * np.sqrt(4 * 5 / (6 * 14)), abs=1e-3)
    config = SMALL | {"methods": ["voting", "em", "supervised"], "plot": "critical_difference"}
    result = sslmc_cli.run(config, jobs=1)
    p = result.summary["friedman_p"][-1]
    assert result.figure.axes[1].get_title() == f"$l$ = 5$K$, 2 tables, Friedman's $p$ = {p:#.2g}"
    assert f"Voting ({result.summary['rank'][0]:.2f})" in [
        text.get_text() for text in result.figure.axes[0].texts
    ]


def test_several_results_are_one_if_their_splits_are_the_same(cli, quick_figures):
    runs = {"all": ["voting", "em", "supervised"], "a": ["voting", "em"], "b": ["supervised", "em"]}
    for name, methods in runs.items():
        sslmc_cli.run(SMALL | {"methods": methods}, out=name, jobs=1)
    for options in ([], ["--by", "table"], ["--area", "--reference", "supervised"]):
        assert summary(cli, "a/result.csv", "b/result.csv", *options).equals(
            summary(cli, "all/result.csv", *options)
        )
    sslmc_cli.run(SMALL | {"methods": "em", "seed": 1}, out="b", jobs=1)
    assert "seed is 1 and not 0" in cli("summary", "a/result.csv", "b/result.csv").err
    sslmc_cli.run(SMALL | {"methods": [sslmc_cli.Classifier(SVC(), "em")]}, out="b", jobs=1)
    assert (
        "its em is not the em of a/result.csv" in cli("summary", "a/result.csv", "b/result.csv").err
    )


def test_results_that_differ_in_trials_or_budgets_say_so(cli, quick_figures):
    config = SMALL | {"methods": "supervised"}
    sslmc_cli.run(config, out="a")
    sslmc_cli.run(config | {"methods": "em", "nRep": 6, "l_per_K": [1, 2]}, out="b")
    assert "nRep differs" in cli("summary", "a/result.csv", "b/result.csv").err
    assert "nRep differs" not in cli("summary", "a/result.csv").err
    refused = cli("summary", "a/result.csv", "b/result.csv", "--area")
    assert (refused.status, "supervised lacks l = 6" in refused.err) == (2, True)


def test_one_split_gives_no_verdict():
    summary = sslmc_cli.run(SMALL | {"methods": ["supervised", "em"], "fits": 1}).summary
    assert np.isnan(summary["level"]).all()


def test_long_names_leave_room_for_the_ranks():
    config = SMALL | {"methods": ["voting", "supervised"], "plot": "critical_difference"}
    sweeps = {"learner": ["gaussian", "kmeans"], "sampling": ["random", "per_class"]}
    figure = sslmc_cli.run(config | sweeps | {"l_per_K": 2}).figure
    figure.draw_without_rendering()
    assert figure.axes[0].get_position().width > 0.35


def test_a_named_classifier_keeps_its_name_and_its_failure_is_told_beside_the_figures(cli):
    Path("mine.py").write_text(
        "import sslmc_cli\nfrom sklearn.neighbors import KNeighborsClassifier\n"
        "knn = sslmc_cli.Classifier(KNeighborsClassifier(50), name='50-NN')\n"
    )
    Path("x.yaml").write_text(
        "{experiment: compare, data: 'sklearn:iris', methods: [knn, supervised], l: 9, fits: 2,"
        " nRep: 2, plot: critical_difference}"
    )
    for config in ("x.yaml", "figures/x.json"):
        done = cli("run", config, "--rules", "mine.py")
        assert "50-NN has no result on sklearn:iris at l = 9" in done.err
        assert (done.status, "its figure failed" in done.err) == (1, True)


def test_any_curve_of_a_sweep_can_be_the_reference(cli, quick_figures):
    sslmc_cli.run(SMALL | {"methods": "em", "sampling": ["random", "per_class"]}, out=".", jobs=1)
    found = summary(cli, "result.csv", "--reference", "em (sampling = per_class)")
    assert list(found["level"].isna()) == [False, True] * 2
    assert (
        "choose from em (sampling = random)"
        in cli("summary", "result.csv", "--reference", "em (sampling)").err
    )


@pytest.mark.parametrize("file", ["result.csv", "result.splits.csv"])
def test_a_duplicate_row_is_refused(cli, quick_figures, file):
    sslmc_cli.run(SMALL | {"methods": "em"}, out=".", jobs=1)
    Path(file).write_text((text := Path(file).read_text()) + text.splitlines()[1])
    assert (
        f"{file}: line {text.count(chr(10)) + 1}: a second row" in cli("summary", "result.csv").err
    )


def test_an_older_comparison_opens_and_says_what_needs_a_new_run(cli):
    older = DATA / "format_4/compared.csv"
    assert summary(cli, older)[["level", "p", "friedman_p"]][1:3].notna().all(axis=None)
    done = cli("summary", older, "--area")
    assert (done.status, "--area needs each split's score" in done.err) == (2, True)


@pytest.mark.parametrize("output_format", ["text", "md", "tex"])
@pytest.mark.parametrize("options", [[], ["--by", "table"]])
def test_a_printed_comparison_shows_no_keys(cli, options, output_format):
    done = cli("summary", ROOT / "figures/compare.csv", "--format", output_format, *options)
    assert "Nearest neighbour" in done.out
    assert "_" not in (done.out + done.err).replace("PC_SSL", "").replace("PC\\_SSL", "")


def test_a_comparison_takes_names_and_numbers_of_labels(cli, quick_figures):
    config = SMALL | {"methods": ["plurality", "em"], "clusters_per_K": [1, 2]}
    config |= {"names": {"em": "Ours", "breast_cancer": "WDBC v1.2"}}
    assert "Ours" in repr(sslmc_cli.run(config, out=".", jobs=1))
    printed = cli("summary", "result.csv", "--by", "table", "--l", "5").out
    assert all(name in printed for name in ("Ours", "WDBC v1.2", "Plurality (2K clusters)"))
    assert [line[0] for line in printed.splitlines()[1:]] == ["5"] * 3
    by_key = summary(cli, "result.csv", "--reference", "em")
    assert summary(cli, "result.csv", "--reference", "ours").equals(by_key)
    shown = summary(cli, "result.csv", "--reference", "Plurality (2K clusters)", "--l", "1")
    assert list(shown["method"][shown["level"].isna()]) == ["plurality (clusters_per_K = 2)"]
    assert "no row has l_per_K = 3; there are 1, 5" in cli("summary", "result.csv", "--l", "3").err


AWKWARD = ["=a_b 5% & c|d", "[x] #1 ~^\\ {$}", "α ≤ Δ ± Β", 'Wałęsa "ðþ" --', "*<b>"]


def test_a_mark_in_latex_is_never_part_of_an_exponent():
    rows = [[Cell("(1.1 ± 0.2)e-4", mark="−", is_number=True)], [Cell("-0.5", is_number=True)]]
    assert MARKUPS["tex"]([[[Cell("e-4")]], rows])[4:6] == [
        r"(1.1 $\pm$ 0.2)$\times$10\textsuperscript{$-$4}\makebox[1.6em][r]{\scriptsize$(-)$} \\",
        r"$-$0.5\makebox[1.6em][r]{} \\",
    ]


def test_names_stay_text_in_markdown():
    assert MARKUPS["md"]([[[Cell(AWKWARD[0])]], [[Cell(AWKWARD[4], True, "+")]]])[::2] == [
        r"| =a_b 5% \& c\|d |",
        r"| **\*\<b\>** + |",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_awkward_names_compile(tmp_path):
    names = [
        *AWKWARD,
        *(letter for letter in map(chr, range(0xA1, 0x180)) if not BEYOND_PDFLATEX.match(letter)),
    ]
    table = "\n".join(
        MARKUPS["tex"](
            [
                [[Cell("method")]],
                [[Cell(name, bold, "−")] for name in names for bold in (False, True)],
            ]
        )
    )
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{table}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "t"],
        cwd=tmp_path,
        capture_output=True,
        stdin=subprocess.DEVNULL,
    )
    assert done.returncode == 0, done.stdout[-500:]
