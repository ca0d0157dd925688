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


def model_rates(rows, labelled_variance, *, noise_factor=1, overlap=OVERLAP, splits=20):
    """Return the share of false verdicts and the relative width, where a gap is a sum over rows.

    Each row has a value as a test row and one as a label, with a correlation of a half. A split's
    gap is the mean of the first over its test rows, plus that of the second over its 40 labels.
    """
    rng, tables, labels = np.random.default_rng(0), 600, 40
    as_test, rest = rng.normal(size=(2, tables, 1, rows))
    as_label = np.sqrt(labelled_variance) * (as_test + np.sqrt(3) * rest) / 2
    orders = rng.permuted(np.tile(np.arange(rows), (tables, splits, 1)), axis=2)
    tested, pools = np.split(orders, [round(0.3 * rows)], axis=2)
    labelled = np.take_along_axis(pools, rng.integers(pools.shape[2], size=(1, splits, labels)), 2)
    halves = np.take_along_axis(as_label, labelled, 2).reshape(tables, splits, 2, -1).mean(axis=3)
    gaps = np.take_along_axis(as_test, tested, 2).mean(axis=2) + halves.mean(axis=2)
    scores = Scores.of(gaps, noise_factor * np.diff(halves)[..., 0] / 2, labels / rows)
    gap = paired_gap(scores, Scores.of(0 * gaps, 0 * gaps, 0), SharedRows(overlap))
    margin = gap["gap_high"] - gap["gap"]
    return np.mean(np.abs(gap["gap"]) > margin), margin.mean() / (1.96 * gap["gap"].std())


@pytest.mark.parametrize("rows", [50, 400])
@pytest.mark.parametrize("labelled_variance", [0, 0.05, 1])
def test_an_interval_covers_and_is_not_too_wide(rows, labelled_variance):
    false_share, width = model_rates(rows, labelled_variance)
    assert false_share <= 0.08
    assert width <= 2


def test_a_lesser_correction_fails():
    assert model_rates(50, 0, overlap=0)[0] > 0.08
    assert model_rates(50, 1, noise_factor=0)[0] > 0.08  # as Nadeau and Bengio have it


def test_equal_methods_rarely_get_a_verdict_where_most_rows_have_no_class(monkeypatch):
    protocol = Protocol(400, {"fits": 20, "nRep": 20, "l": 4}, classed_share=0.1)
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
    shades = [
        np.vstack([path.vertices for path in band_or_bars.get_paths()])
        for band_or_bars in result.figure.axes[0].collections[:4]
    ]
    assert bands or min(shade[:, 1].min() for shade in shades) >= 0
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
    assert header == ["method", "labels", "error", "better", "level", "worse"]
    assert "rank" not in cli("summary", stored, "--by", "table").out
    assert ",rank,better,level,worse,p,friedman_p" in cli("summary", stored, "--format", "csv").out
