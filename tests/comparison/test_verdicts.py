"""Verdicts on tables where the truth is known. benchmarks/verdicts.py has the full grid."""

import shutil
from io import StringIO
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, adjusted_rand_score, f1_score, zero_one_loss
from support import DATA, assert_close
from verdicts import METHODS, Protocol, measure_rates

import sslmc_cli
from sslmc_cli.comparison.intervals import Scores, SharedRows, paired_gap

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

QUICK = {"fits": 8, "nRep": 32, "l": [2, 6]}
OVERLAP = 3 / 7


def run(protocol, seed=0, **options):
    return sslmc_cli.run(protocol.config(seed), jobs=1, **options)


@pytest.mark.parametrize("splits", [10, 20])
@pytest.mark.parametrize("shared_share", [0, 0.3, 0.5, 1])
def test_an_interval_covers_and_is_not_too_wide_whatever_the_splits_share(splits, shared_share):
    """A split's variance is 1, and this share of it comes from the rows of the table."""
    rng, tables = np.random.default_rng(0), 20_000
    gaps, noise = rng.normal(size=(2, tables, splits))
    gaps += rng.normal(size=(tables, 1)) * np.sqrt(OVERLAP * shared_share)
    needed = 1.96 * np.sqrt(1 / splits + OVERLAP * shared_share)

    def holds(noise, overlap):
        gap = paired_gap(Scores(gaps, noise), Scores(0 * gaps, 0 * gaps), SharedRows(overlap))
        margin = gap["gap_high"] - gap["gap"]
        return np.mean(np.abs(gap["gap"]) > margin) <= 0.08 and margin.mean() <= 2 * needed

    assert holds(noise * np.sqrt(1 - shared_share), OVERLAP)
    assert holds(0 * noise, OVERLAP) == (shared_share > 0)  # Nadeau and Bengio's is then too wide
    assert holds(0 * noise, 0) == (shared_share == 0)


def test_equal_methods_rarely_get_a_verdict_where_most_rows_have_no_class(monkeypatch):
    protocol = Protocol(400, {"fits": 20, "nRep": 40, "l": 12}, classed_share=0.1)
    assert not any(rate.has_too_many_verdicts for rate in measure_rates(protocol, 16))
    monkeypatch.setattr("sslmc_cli.experiments.compare.SharedRows", lambda *_: SharedRows())
    assert measure_rates(protocol, 16)[0].has_too_many_verdicts


def test_a_true_gap_is_found_with_a_small_pool():
    """The Bayes errors of the two halves are 0.198 and 0.240."""
    protocol = Protocol(5000, {"u": 100, "l": 30, "fits": 20, "nRep": 40})
    assert measure_rates(protocol, 5, right_shift=1.0)[0].verdicts >= 4


@pytest.mark.parametrize(
    "protocol",
    [Protocol(1000, QUICK | {"u": 20}), Protocol(1000, QUICK, classed_share=0.2)],
    ids=["u", "no class"],
)
def test_the_overlap_counts_all_the_rows_that_could_be_tested(protocol):
    assert run(protocol).table["overlap"] == pytest.approx(OVERLAP, abs=0.01)


def test_few_groups_leave_few_degrees_of_freedom():
    table = run(Protocol(300, QUICK | {"nRep": 8}, groups=4)).table
    assert 3.9 < table["effective_groups"][-1] <= 4
    stderr = table["gap_stderr"][-1] * np.sqrt(1 + 8 * table["overlap"][-1])
    assert 3.18 < (table["gap_high"][-1] - table["gap"][-1]) / stderr < 3.25  # t with 3, not 7


@pytest.mark.parametrize("trials", [2, 3])
def test_half_differences_have_the_variance_that_the_labels_cause(trials):
    """With one pool and one set of test rows, the splits differ in their labels alone."""
    settings = {"test": "is_test", "l": 2, "fits": 200, "nRep": 200 * trials}
    splits = pd.DataFrame(run(Protocol(60, settings)).splits).query("method == 'left'")
    excess = splits["half_difference"] ** 2 - (splits["error"] - splits["error"].mean()) ** 2
    assert_close(excess.mean(), excess.sem(), 0)
    with pytest.raises(AssertionError):
        assert_close(excess.mean(), excess.sem(), splits["error"].var())


def test_the_label_overlap_is_that_of_the_rows_which_are_labelled_most():
    x, y = np.random.default_rng(0).normal(size=(100, 4)), np.arange(100) < 20
    config = QUICK | {"experiment": "compare", "data": (x, y), "methods": METHODS[:1], "l": 6}
    table = sslmc_cli.run(config | {"sampling": ["random", "per_class"]}, jobs=1).table
    assert table["label_overlap"] == pytest.approx([4 * 6 / 100, 4 * 3 / 20])


def test_a_column_of_test_rows_gives_no_verdict_and_says_why():
    with pytest.warns(UserWarning, match="no interval and no verdict"):
        result = run(Protocol(100, QUICK | {"test": "is_test"}))
    assert np.isnan(result.table["gap_low"]).all()
    assert np.isnan(result.summary["level"]).all()


@pytest.mark.parametrize(
    ("name", "verdict"), [("test_column", ""), ("small_pool", "worse"), ("no_class", "level")]
)
@pytest.mark.parametrize("has_splits", [True, False])
def test_a_stored_comparison_gets_the_right_verdict(cli, name, verdict, has_splits):
    """Format 5 stored another verdict for each; tests/data/README.md describes them."""
    for path in (DATA / "format_5").glob(f"{name}.*"):
        if has_splits or "splits" not in path.name:
            shutil.copy(path, ".")
    stored = pd.read_csv(f"{name}.csv").iloc[-1]
    assert (stored["gap_low"] > 0 or stored["gap_high"] < 0) == (verdict != "worse")
    row = pd.read_csv(StringIO(cli("summary", f"{name}.csv", "--format", "csv").out)).iloc[-1]
    assert "".join(key for key in ("better", "level", "worse") if row[key] == 1) == verdict


def clear_pairs_that_are_level(bands):
    methods = ["supervised", "nearest_neighbour", "logistic", "em"]
    config = {"experiment": "compare", "data": "sklearn:wine", "methods": methods, "l": [9, 15]}
    result = sslmc_cli.run(config | {"nRep": 60} | bands, jobs=1)
    shades = [shade.get_paths()[0].vertices for shade in result.figure.axes[0].collections[:4]]
    count = 0
    for contest in result._summary.contests:
        ends = [shade[shade[:, 0] == contest.budget, 1] for shade in shades]
        for one, other in combinations(range(4), 2):
            is_clear = ends[one].max() < ends[other].min() or ends[other].max() < ends[one].min()
            count += is_clear and contest.verdict(methods[one], 0, methods[other]) == "level"
    return count


def test_the_default_bands_show_no_gap_that_the_verdict_denies():
    assert clear_pairs_that_are_level({}) == 0
    assert clear_pairs_that_are_level({"bands": "stderr"}) > 0


def macro_f1(true, predicted):
    return f1_score(true, predicted, average="macro")


@pytest.mark.parametrize("metric", [accuracy_score, adjusted_rand_score, macro_f1])
def test_a_metric_that_rewards_right_answers_is_refused(metric, trials):
    with pytest.raises(ValueError, match=rf"above wrong ones.*return 1 - {metric.__name__}\("):
        run(Protocol(100, QUICK | {"metric": metric}))
    assert not trials


def log_error(true, predicted):
    return np.log(wrong) if (wrong := np.mean(true != predicted)) else -np.inf


@pytest.mark.parametrize("metric", [zero_one_loss, log_error])
def test_a_loss_is_accepted_even_if_it_is_undefined_without_mistakes(metric):
    settings = {"metric": metric, "fits": 2, "nRep": 2, "l": 6}
    assert np.isfinite(run(Protocol(200, settings)).table["error"]).all()


def test_a_single_table_is_printed_without_ranks_or_p(cli):
    stored = DATA / "format_5/stored.csv"
    header = cli("summary", stored).out.splitlines()[0].split()
    assert header == ["method", "l", "error", "better", "level", "worse"]
    assert "rank" not in cli("summary", stored, "--by", "table").out
    assert ",rank,better,level,worse,p,friedman_p" in cli("summary", stored, "--format", "csv").out
