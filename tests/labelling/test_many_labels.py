"""Past the limit on labels, which is lowered here from 2,500 to 120."""

import numpy as np
import pandas as pd
import pytest

from sslmc_cli.learn.targets import read_target
from sslmc_cli.learn.training_labels import training_labels


@pytest.fixture(autouse=True)
def lower_limits(monkeypatch):
    monkeypatch.setattr("sslmc_cli.learn.training_labels.MOST_LABELS", 120)
    monkeypatch.setattr("sslmc_cli.learn.training_labels.SMALL_CLASS", 20)
    monkeypatch.setattr("sslmc_cli.kernels.features.NODES", 200)


@pytest.mark.parametrize("sizes", [[900, 10, 1], [500, 500], [400, *[2] * 30], [9] * 100])
def test_every_class_keeps_a_label_and_a_small_one_all_while_there_is_room(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    at_random = np.arange(len(y)) % 30 == 0
    used = training_labels(read_target(y, None, at_random)[1], np.random.default_rng(0))
    assert len(set(used)) == 120
    assert set(y[used]) == set(y)
    if len(sizes) < 100:
        assert set(np.flatnonzero(at_random | (np.array(sizes)[y] <= 20))) <= set(used)


def write_table(labelled):
    """Write 1,000 rows of two common classes and 20 of a rare one, and return their classes."""
    rng = np.random.default_rng(0)
    truth = rng.permutation(np.repeat(["ash", "elm", "rare"], [700, 300, 20]))
    centres = {"ash": (0, 0), "elm": (7, 0), "rare": (0, 7)}
    frame = pd.DataFrame(rng.normal([centres[name] for name in truth]), columns=["x", "y"]).round(3)
    frame.assign(kind=np.where(np.arange(1020) < labelled, truth, "")).to_csv("in.csv", index=False)
    return truth


def test_label_learns_from_all_of_a_rare_class_and_checks_with_every_random_row(cli):
    truth, given = write_table(500), ("in.csv", "--target", "kind")
    cli("suggest", *given, "--random", "-n", 30, "--out", "1.csv")
    drawn = pd.read_csv("1.csv")
    drawn.assign(kind=truth[drawn["line"] - 2]).to_csv("1.csv", index=False)
    said = cli("label", *given, "--labels", "1.csv", "--out", "out.csv").out
    assert "120 of the 530 labels: all labels of rare; 30 of the 30 on random rows;" in said
    assert "of 30 labels are predicted" in said
    assert "far from every label" not in said
    assert set(pd.read_csv("out.csv")["predicted"][truth == "rare"]) == {"rare"}


def test_the_accuracy_is_measured_on_all_random_rows_and_not_on_those_learnt_from(cli):
    truth = write_table(500)
    said = cli("label", "in.csv", "--target", "kind", "--out", "out.csv").out
    assert "of 500 labels are predicted" in said
    assert f"'ash', gets {np.mean(truth[:500] == 'ash'):.0%}" in said
