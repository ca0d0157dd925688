"""Text columns with few values are features of label and suggest, and each weighs as one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import normalize
from support import DATA, labelled_sheet

from sslmc_cli.kernels.views import scalings
from sslmc_cli.tables.options import ReadOptions

SAVED = DATA / "as_saved"
ROWS = 60
NUMBERS = np.random.default_rng(0).normal(size=(ROWS, 16))


def values(count):
    return [f"value {'abcdefghijklmnopqrstuvwxyz'[row % count]}" for row in range(ROWS)]


@pytest.fixture
def read(tmp_path):
    def run(columns, footer="", **options):
        frame = pd.DataFrame(columns | {"x": columns.get("x", NUMBERS[:, 0])})
        (tmp_path / "in.csv").write_text(frame.to_csv(index=False) + footer)
        return labelled_sheet(tmp_path / "in.csv", ReadOptions(**options))

    return run


def test_classes_that_lie_in_the_text_are_found(cli):
    given = (SAVED / "categories.csv", "--target", "kind")
    said = cli("label", *given, "--out", "out.csv").out
    truth = (SAVED / "categories-truth.txt").read_text().split()
    assert np.mean(pd.read_csv("out.csv")["predicted"] == truth) > 0.9
    preamble = [
        "150 rows, 18 with a label",
        "used: height, bark (3 categories), leaf (3 categories)",
        "left out (text with over 10 values): plot",
    ]
    assert said.splitlines()[:3] == preamble
    assert cli("suggest", *given).err.splitlines() == preamble
    assert "the commonest class, 'oak', gets 39%" in said  # 7 of the 18 labels
    advice, verdict = said.splitlines()[-4:-2]
    assert advice.startswith("to narrow the interval, label more rows")
    assert verdict.startswith("verdict: consistent")


def test_a_config_still_leaves_text_out(cli, quick_figures):
    keys = f"data: {SAVED / 'categories.csv'}\ntarget: kind\nlearner: kmeans\nl: 3\nfits: 1"
    Path("x.yaml").write_text(keys)
    assert "left out (text): bark, leaf, plot" in cli("run", "x.yaml").err


@pytest.mark.parametrize(
    ("name", "cells", "said"),
    [
        ("text", values(10), "text (10 categories)"),
        ("text", values(11), "left out (text with over 10 values): text"),
        ("text", [*values(10)[:-1], "Value  A"], "text (10 categories)"),
        ("text", [*values(10)[:-1], "NA"], "text (10 categories)"),
        ("text", values(1), "left out (constant): text"),
        ("remark", values(2)[:9] + [""] * 51, "left out (mostly empty): remark"),
        ("site_id", values(3), "left out (identifier): site_id"),
        ("Month", values(3), "left out (date): Month"),
    ],
)
def test_which_text_is_a_feature(read, name, cells, said):
    assert said in "\n".join(read({name: cells}).account())


def test_a_row_with_only_a_category_is_data_and_a_footnote_is_not(read):
    given = read({"text": values(10), "x": [np.nan, *NUMBERS[1:, 0]]}, footer="Source: us,\n")
    assert given.features.X.shape == (ROWS, 11)


def test_a_slip_in_the_only_number_of_a_row_with_a_category_is_refused(read):
    with pytest.raises(ValueError, match="line 2: 'about 3' in x is not a number"):
        read({"text": values(3), "x": ["about 3", *NUMBERS[1:, 0]]})


def test_a_value_in_another_letter_case_gives_the_same_features(read):
    clean, slipped = (
        read({"text": values(3)}),
        read({"text": [*values(3)[:2], "VALUE C", *values(3)[3:]]}),
    )
    np.testing.assert_array_equal(slipped.features.X, clean.features.X)


@pytest.mark.parametrize(("stem", "numbers"), [("e", NUMBERS), ("q", normalize(NUMBERS))])
def test_text_does_not_spoil_the_one_scale_of_embeddings(read, stem, numbers):
    columns = pd.DataFrame(numbers).add_prefix(stem).to_dict("list")
    assert read(columns | {"text": values(2)}, ignore=["x"]).features.X.shape == (ROWS, 16)


@pytest.mark.parametrize("count", [2, 5, 20])
def test_a_text_column_has_the_variance_of_one_column(read, count):
    features = read({"text": values(count)}, features=["x", "text"]).features
    by_deviation, _, without_codes = scalings(features.X, False, features.column_of_axis)
    variances = by_deviation(features.X).var(axis=0)
    assert variances[1:].sum() == pytest.approx(variances[0])
    assert not without_codes(features.X)[:, 1:].any()


@pytest.mark.parametrize("options", [{}, {"features": ["all"]}, {"features": ["x", "text"]}])
@pytest.mark.parametrize(
    ("cells", "missing", "categories", "gaps"),
    [
        (["+", "-"], [], 2, 0),
        (["+", "-", "–", "−"], [], 2, 0),
        (["-", "+", "++", "NA"], [], 3, 15),
        (["-", "1+", "2+"], [], 3, 0),
        (["-", "+", "++"], ["-"], 2, 20),
        (["A+", "B+", "-"], [], 2, 20),
        (["yes", "-"], ["not -"], 2, 0),
        (["EU", "AS", "NA", "?"], ["not NA"], 3, 15),
        (["red", "green", "blue", ""], [], 3, 15),
    ],
)
def test_which_cells_of_text_are_gaps(read, options, cells, missing, categories, gaps):
    given = read({"text": cells * (ROWS // len(cells))}, missing=missing, **options)
    assert f"used: x, text ({categories} categories)" in given.account()
    assert np.isnan(given.features.X).any(axis=1).sum() == gaps
    assert [int(note.split()[-1]) for note in given.gaps()] == ([gaps] if gaps else [])


def test_a_column_of_signs_gives_the_features_of_one_of_words(read):
    signs, words = read({"text": ["+", "-"] * 30}), read({"text": ["high", "low"] * 30})
    np.testing.assert_array_equal(signs.features.X, words.features.X)


def test_a_dash_in_a_line_of_units_is_no_value(read):
    given = read({"text": ["-", *["+", "-"] * 30], "x": ["mm", *NUMBERS[:, 0]]})
    assert given.features.X.shape == (ROWS, 2)


def test_a_column_that_its_gaps_make_constant_names_the_remedy(read):
    said = "\n".join(read({"text": ["yes", "-"] * 30}).account())
    assert (
        "(constant apart from '-', an empty cell unless you give --missing='not -'): text" in said
    )


def test_a_config_takes_a_dash_as_a_value_only_if_told(read):
    columns, keys = {"text": ["+", "++", "-"] * 20}, {"in_config": True, "features": ["x", "text"]}
    assert read(columns, **keys).features.names == ["x", "text=+"]
    assert read(columns, missing=["not -"], **keys).features.names[-1] == "text=-"


def test_a_real_word_among_numbers_is_a_gap_and_reported(read):
    given = read({"x": ["NA", *NUMBERS[1:, 0]], "text": values(2)}, missing=["not NA"])
    assert "NA counts as an empty cell, since it stands among numbers: x" in given.account()


def test_a_real_value_names_a_cluster(read):
    columns, options = {"text": ["NA", "-1", "EU"] * 20}, {"clusters": ["text"], "features": None}
    for missing, names in [([], ["EU"]), (["not NA", "not -1"], ["-1", "EU", "NA"])]:
        given = read(columns, missing=missing, **options)
        assert given.cluster_names(has_outliers=True)[0] == names


def test_a_value_cannot_be_both_a_gap_and_real(read):
    with pytest.raises(ValueError, match="--missing has both '-' and 'not -'; keep one"):
        read({"text": values(2)}, missing=["-", "not -"])


def test_a_word_for_no_label_is_refused_with_both_remedies(cli):
    given = ("label", SAVED / "unsure.csv", "--target=kind", "--classes=oak,elm,ash", "--out=o.csv")
    assert "leave the cell blank, or give --missing=unsure" in cli(*given).err
    assert cli(*given, "--missing=unsure", "--rule=centroid").status == 0


def test_a_useless_category_does_not_take_over_the_papers_gaussians(cli, monkeypatch):
    rng = np.random.default_rng(0)
    kinds = np.arange(400) % 2
    frame = pd.DataFrame(rng.normal(size=(400, 2)) + 2.5 * kinds[:, None], columns=["x", "y"])
    for name in ("sex", "site"):
        frame[name] = rng.choice(["left", "right"], 400)
    frame["kind"] = np.where(np.arange(400) < 20, np.array(["a", "b"])[kinds], "")
    frame.to_csv("in.csv", index=False)

    def accuracies():
        for seed in range(6):
            options = ("--rule", "pcssl", "--seed", seed, "--out", "out.csv")
            assert cli("label", "in.csv", "--target", "kind", *options).status == 0
            yield np.mean((pd.read_csv("out.csv")["predicted"] == "b") == kinds)

    assert min(accuracies()) > 0.9  # the Bayes rule gets 96%
    monkeypatch.setattr("sslmc_cli.learn.single.INDICATOR_NOISE", 0)
    assert min(accuracies()) < 0.7
