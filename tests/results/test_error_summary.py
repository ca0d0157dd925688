"""The reference, the summary and the shown names of `experiment: error`."""

import re
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, lognorm, poisson
from support import DATA

import sslmc_cli
from sslmc_cli.comparison.intervals import median_interval, trial_gap_interval
from sslmc_cli.results.summary import mean_text

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SMALL = {"K": 3, "delta": 1, "l": [0, 5, 20], "nRep": 500}


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.mark.parametrize("estimator", ["plain", "importance"])
def test_another_reference_changes_the_gaps_and_nothing_else(estimator):
    config = SMALL | {"estimator": estimator, "plot": "difference"}
    usual = sslmc_cli.run(config, jobs=1).table
    result = sslmc_cli.run(config | {"reference": "voting"}, jobs=1)
    table = result.table
    assert list(table) == list(usual)
    for key in set(table) - {"gap", "gap_stderr"}:
        np.testing.assert_array_equal(table[key], usual[key])
    voting, pcssl = table["excess"].reshape(2, -1)
    np.testing.assert_allclose(table["gap"], [0, 0, 0, *(pcssl - voting)], atol=1e-11)
    np.testing.assert_allclose(table["gap_stderr"][3:], usual["gap_stderr"][:3])
    assert result.figure.axes[0].get_ylabel() == "PC_SSL's error minus Voting's"
    assert "Voting" not in legend(result.figure)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reference": "centroid"}, "reference: centroid is not among the methods"),
        ({"reference": "voting", "methods": "voting", "plot": "difference"}, "beside voting"),
        ({"reference": "voting", "experiment": "stopping", "l": None}, "reference: stopping"),
        ({"names": {"pcsl": "Ours"}}, "no method or table is named 'pcsl'; did you mean pcssl"),
        ({"names": {"centroid": "Ours"}}, "no method or table is named 'centroid'"),
        ({"names": {"pcssl": "Voting"}}, "would both be shown as 'Voting'"),
        ({"names": {"pcssl": "a", "PC_SSL": "b"}}, "pcssl is given twice"),
        ({"names": {"pcssl:Ours": None}}, "with the space"),
        ({"names": ["Ours"]}, "as in {pcssl: Ours}"),
        ({"names": {"pcssl": "$x"}, "math": True}, "names: .* not closed"),
    ],
)
def test_a_reference_or_a_name_that_cannot_apply_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        sslmc_cli.run(SMALL | settings, jobs=1)


def test_names_reach_the_figure_from_the_manifest_and_from_set(cli):
    names = {"PC_SSL": "_Ours $5", "iris": "Fisher's irises"}
    config = {"data": "sklearn:iris", "l": 5, "fits": 2, "nRep": 4, "names": names}
    figure = sslmc_cli.run(config, out=".", jobs=1).figure
    assert r"_Ours \$5" in legend(figure)
    assert figure.axes[0].get_title().startswith("Fisher's irises, K = 3")
    assert "Ours" not in Path("result.csv").read_text()
    assert cli("plot", "result.csv", "--format", "svg").status == 0
    assert "_Ours" in Path("result.svg").read_text()
    renaming = ("--set", "names={voting: Theirs}")
    assert cli("plot", "result.csv", "--format", "svg", *renaming).status == 0
    assert "Theirs" in Path("result.svg").read_text()


def summary(cli, *arguments):
    done = cli("summary", *arguments, "--format", "csv")
    assert done.status == 0, done.err
    return pd.read_csv(StringIO(done.out))


def test_the_summary_has_a_row_for_each_case_and_l_and_a_column_for_each_method(cli, quick_figures):
    config = SMALL | {"label_noise": [0, 0.1], "names": {"pcssl": "$\\pi$ & co"}, "math": True}
    result = sslmc_cli.run(config, out=".", jobs=1)
    found = summary(cli, "result.csv")
    pd.testing.assert_frame_equal(found.fillna(""), pd.DataFrame(result.summary))
    stored = pd.read_csv("result.csv").fillna({"label_noise": 0})
    stored = stored.pivot(index=["label_noise", "l"], columns="method")
    for method in ("voting", "pcssl"):
        for end in ("", "_low", "_high"):
            assert list(found[method + end]) == list(stored[f"excess{end}", method])
    assert list(found["voting_verdict"]) == ["level", "worse", "worse"] * 2

    lines = cli("summary", "result.csv", "--l", "20", "--format", "md").out.splitlines()
    assert lines[0] == r"| label noise | labels | Voting | $\pi$ \& co |"
    for line, (_, row) in zip(lines[2:], found.query("l == 20").iterrows(), strict=True):
        _, _, voting, pcssl = line.strip("| ").split(" | ")
        assert (voting[-1], pcssl[:2]) == ("−", "**")
        assert float(pcssl[2:].split()[0]) == pytest.approx(row["pcssl"], abs=5e-4)
    done = cli("summary", "result.csv", "--format", "tex", "--set", "names={voting: $a_b}")
    assert r"label noise & labels & \$a\_b & PC\_SSL \\" in done.out
    assert r"over 500 labelled sets. The 95\% interval" in done.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--area"], "--area needs a result of experiment: compare"),
        (["--by", "table"], "--by table needs a result of experiment: compare"),
        (["--reference", "Plurality"], "run its config again with --set reference=plurality"),
        (["--column", "exceeds"], "no values of exceeds; run its config again with --set tol"),
        (["--column", "exces"], "did you mean excess"),
        (["--l", "7777"], "--l: no row has l = 7777"),
        (["--l", "1,000"], "write 1000 for 1,000"),
        (["--l", "some"], "--l: "),
        (["--set", "nRep=5"], "--set nRep: summary takes only names"),
        (["--set", "names={em: x}"], "no method or table is named 'em'"),
        ([DATA / "format_4/stored.csv"], "experiment: error is summarised alone"),
    ],
)
def test_an_option_that_cannot_apply_is_refused_by_name(cli, options, message):
    done = cli("summary", DATA / "format_3/stored.csv", *options)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


@pytest.mark.parametrize(
    "stored", ["1/stored", "2/stored", "2/every_setting", "3/stored", "4/stored"]
)
def test_an_older_result_has_a_summary(cli, stored):
    assert cli("summary", DATA / f"format_{stored}.csv").status == 0


def test_a_tiny_gap_gets_its_verdict():
    config = SMALL | {"l": [0, 600], "estimator": "importance", "nRep": 2000}
    found = sslmc_cli.run(config, jobs=1).summary
    assert found["voting"][1] < 1e-9
    assert list(found["voting_verdict"]) == ["level", "worse"]


@pytest.mark.parametrize(
    ("estimate", "text"),
    [
        ((0.02944, 0.02821, 0.03073), "0.0294 ± 0.0013"),
        ((4.7194e-13, 4.62e-13, 4.8193e-13), "(4.72 ± 0.10)e-13"),
        ((0.5, 0.4999999, 0.5000001), "0.5000 ± 0.0001"),
        ((0.25531, 0.25531, 0.25531), "0.2553"),
        ((0.0, 0.0, 3.66e-4), "0 [0, 3.7e-4]"),
        ((0.094, 0.08, 0.29), "0.094 [0.080, 0.29]"),
    ],
)
def test_a_cell_keeps_the_digits_that_its_interval_supports(estimate, text):
    assert mean_text(*estimate) == text


def test_equally_good_rules_seldom_get_a_verdict_however_few_trials_differ():
    """One rule loses 0.5 in a few trials, and the other loses less, as much more often.

    The chance of a verdict is summed exactly over the two counts of such trials.
    """
    trials, chances, naive_chances = 10_000, [], []
    for expected, ratio in np.broadcast([[0.3], [1], [2], [4], [10], [30]], [1, 3, 10]):
        costly, cheap = (counts.ravel() for counts in np.indices((70, 400)))
        weight = poisson.pmf(costly, expected) * poisson.pmf(cheap, expected * ratio)
        gap = 0.5 * (costly - cheap / ratio) / trials
        variance = 0.25 * (costly + cheap / ratio**2) / trials - gap**2
        rows = {"gap": gap, "gap_stderr": np.sqrt(variance / (trials - 1))}
        low, high = trial_gap_interval(rows | {"nRep": np.full(len(gap), trials)}, 0.5)
        chances.append(weight @ ((low > 0) | (high < 0)))
        naive_chances.append(weight @ (abs(gap) > 1.96 * rows["gap_stderr"]))
    assert 0.02 < max(chances) < 0.05
    assert max(naive_chances) > 0.3


@pytest.mark.parametrize("count", [5, 6, 20, 100])
def test_the_interval_of_a_median_covers_it(count):
    draws = lognorm.rvs(3, size=(2000, count), random_state=0)  # whose median is 1
    low, high = np.transpose([median_interval(values, values) for values in draws])
    covered = np.sum((low < 1) & (high > 1))
    assert (binom.ppf(1e-4, 2000, 0.95) < covered < 1985) if count > 5 else np.isnan(low).all()


def test_over_mixtures_the_summary_is_what_pandas_finds(cli, quick_figures):
    family = {"priors": "random", "mixtures": 9, "delta": [1, 3], "l": [2, 20], "nRep": 2000}
    sslmc_cli.run(SMALL | family | {"label_noise": 0.2}, out=".", jobs=1)
    found, table = summary(cli, "result.csv").set_index(["delta", "l"]), pd.read_csv("result.csv")
    medians = table.groupby(["delta", "l", "method"])["excess"].median().unstack()
    np.testing.assert_allclose(found[medians.columns], medians)
    counts = found[["voting_better", "voting_level", "voting_worse"]]
    assert set(counts.sum(axis=1)) == set(found["mixtures"]) == {9}
    voting = table.query("method == 'voting'").set_index(["delta", "l"])
    for verdict, sign in (("better", -1), ("worse", 1)):
        lead = sign * voting["gap"]
        clear = (lead > 3 * voting["gap_stderr"] + 4 / 2000).groupby(["delta", "l"]).sum()
        possible = (lead > 1.96 * voting["gap_stderr"]).groupby(["delta", "l"]).sum()
        assert clear.any()
        assert found[f"voting_{verdict}"].between(clear, possible).all()
    done = cli("summary", "result.csv", "--l", "20")
    header, first_row, _ = map(str.split, done.out.splitlines())
    assert header == ["δ", "labels", "Voting", "better/level/worse", "PC_SSL"]
    assert "/".join(map(str, counts.loc[1, 20])) in first_row
    assert "median, over 9 mixtures" in done.err


def test_the_band_of_a_difference_excludes_zero_exactly_where_there_is_a_verdict():
    config = {"K": 3, "delta": 4, "l_max": 12, "nRep": 2000, "plot": "difference"}
    result = sslmc_cli.run(config, jobs=1)
    (band,) = result.figure.bands
    has_verdict = result.summary["voting_verdict"] != "level"
    assert list((band.low > 0) | (band.high < 0)) == list(has_verdict)
    gap, stderr = (result.table[key][: len(has_verdict)] for key in ("gap", "gap_stderr"))
    assert list(np.abs(gap) > 1.96 * stderr) != list(has_verdict)  # the standard error alone fails


@pytest.mark.parametrize(
    ("column", "methods", "caption"),
    [
        ("error", ["pcssl", "supervised"], "mean probability of error over 500"),
        ("mismatch", ["pcssl"], "share of 500 labelled sets that give any cluster a wrong name"),
        ("exceeds", ["pcssl", "supervised"], "(the error above the Bayes error) is above 0.1."),
    ],
)
def test_a_summary_can_show_another_column(cli, quick_figures, column, methods, caption):
    measured = {"methods": ["pcssl", "supervised"], "mismatch": True, "tolerance": 0.1}
    sslmc_cli.run(SMALL | measured, out=".", jobs=1)
    found = summary(cli, "result.csv", "--column", column)
    stored = pd.read_csv("result.csv").pivot(index="l", columns="method")
    assert [name for name in measured["methods"] if name in found] == methods
    for method in methods:
        assert list(found[method]) == list(stored[column, method])
        if column != "error":
            assert list(found[f"{method}_high"]) == list(stored[f"{column}_high", method])
    assert ("supervised_verdict" in found) == (column == "error")
    assert caption in cli("summary", "result.csv", "--column", column).err


def test_in_latex_a_median_has_its_interval_and_counts_below_it(cli, quick_figures):
    family = {"priors": "random", "mixtures": 6, "l": 5, "names": {"pcssl": "50% & co"}}
    sslmc_cli.run(SMALL | family, out=".", jobs=1)
    _, row = cli("summary", "result.csv").out.splitlines()
    _, median, low, high, counts, *_ = row.split()
    done = cli("summary", "result.csv", "--format", "tex")
    assert r"labels & Voting & 50\% \& co \\" in done.out
    assert re.search(rf"{median}.*size {{\[}}{low[1:]} {high}.*size {counts} ", done.out)
    assert r"better than 50\% \& co" in done.err


@pytest.mark.parametrize("decimals", [2, 3])
def test_rounding_a_table_makes_no_verdict_and_narrows_no_interval(cli, quick_figures, decimals):
    config = {"K": 3, "delta": [2, 3, 4], "l_max": 30, "nRep": 2000}
    exact = pd.DataFrame(sslmc_cli.run(config, out=".", jobs=1).summary)
    pd.read_csv("result.csv").round(decimals).to_csv("result.csv", index=False)
    rounded = summary(cli, "result.csv")
    has_verdict = rounded["voting_verdict"] != "level"
    assert has_verdict.any()
    assert (rounded["voting_verdict"] == exact["voting_verdict"])[has_verdict].all()
    assert (rounded["pcssl_low"] <= exact["pcssl_low"]).all()
    assert (rounded["pcssl_high"] >= exact["pcssl_high"]).all()
    notes = cli("summary", "result.csv", "--format", "tex").err.splitlines()[1:]
    assert notes == ["% note: result.csv seems rounded, so its intervals were widened"]
