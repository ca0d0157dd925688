"""`data`: how a table is named, refused, recorded and replayed."""

import json
import re
import shutil
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from support import DATA, table

import sslmc_cli
from sslmc_cli.errors import InputError
from sslmc_cli.pipeline import load

TREES = pd.read_csv(DATA / "clustered.csv")
FILE = {"data": "trees.csv", "target": "kind"}
NAMED = FILE | {"memberships": "cluster"}
SOFT = FILE | {"memberships": ["p1", "p2", "p3", "p4"]}
CONFIG = "data: trees.csv\ntarget: kind\nmemberships: cluster\nl: [2, 20]\nnRep: 300\n"


@pytest.fixture(autouse=True)
def trees(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TREES.to_csv("trees.csv", index=False)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"data": "trees.csv"}, "target.*required"),
        ({"data": "tress.csv", "target": "kind"}, "tress.csv"),
        ({"data": "sklearn:digts"}, "did you mean digits"),
        (FILE | {"target": "kinds"}, "'kinds'.*did you mean kind"),
        (FILE | {"features": ["length", "height"]}, "'height'"),
        (FILE | {"memberships": ["p1", "p2", "p3", "p9"]}, "'p9'"),
        (FILE | {"memberships": ["p1", "p2", "p3", "q4"]}, "sum to"),
        (FILE | {"memberships": ["length", "p2", "p3", "p4"]}, "negative"),
        (FILE | {"memberships": "p1"}, "p1 holds probabilities, not names"),
        ({"data": (TREES[["p1"]], TREES["kind"]), "memberships": "p1"}, "holds probabilities"),
        (FILE | {"clusters": 3}, "3 clusters are fewer than the 4 classes"),
        (FILE | {"learner": KMeans(2)}, "2 clusters are fewer than the 4 classes"),
        (FILE | {"learner": "kmean"}, "did you mean kmeans"),
        (FILE | {"u": 601}, "only 600 rows"),
        (FILE | {"K": 3}, "has 4 classes"),
        (FILE | {"delta": 1}, "delta.*data does not support"),
        (FILE | {"bias": 1}, "data does not support bias"),
        (SOFT | {"estimator": "importance"}, "does not support memberships"),
        (SOFT | {"learner": "kmeans"}, "does not go with memberships"),
        (NAMED | {"methods": "voting"}, "voting needs as many clusters.*choose from .*plurality"),
        (NAMED | {"mismatch": True}, "mismatch.*as many clusters"),
        (FILE | {"learner": "kmeans", "methods": "pcssl"}, "hard clusters; choose from voting"),
        ({"data": (np.ones((5, 2)), np.ones(5))}, "only the class 1"),
        ({"data": (np.ones((5, 2)), [0, 1])}, "5 rows"),
        ({"data": (np.full((4, 2), np.nan), [0, 1, 0, 1])}, "no column of numbers"),
        ({"K": 3, "delta": 1, "learner": "kmeans"}, "needs a finite u"),
        ({"K": 3, "delta": 1, "clusters": 5}, "needs a learner"),
        ({"K": 3, "delta": 1, "target": "kind"}, "needs data"),
    ],
)
def test_bad_input_is_refused_before_any_work(config, message):
    with pytest.raises(InputError, match=message):
        load(config | {"l": 1})


def test_a_file_of_one_class_is_refused():
    TREES.assign(kind="ash").to_csv("trees.csv", index=False)
    with pytest.raises(InputError, match="only the class ash"):
        load(NAMED | {"l": 1})


@pytest.mark.parametrize(
    ("config", "methods"),
    [
        (SOFT, ["voting", "pcssl"]),
        (NAMED, ["plurality"]),
        (FILE | {"learner": "kmeans"}, ["voting"]),
        (FILE | {"clusters": 6}, ["plurality"]),
    ],
)
def test_the_default_methods_serve(config, methods):
    assert [rule.name for rule in load(config | {"l": 1}).cases[0].methods] == methods


@pytest.mark.filterwarnings("ignore:where few or no trials fail")
def test_a_setting_without_effect_earns_a_note():
    with pytest.warns(UserWarning, match="fits has no effect"):
        sslmc_cli.run(NAMED | {"l": 1, "nRep": 5, "fits": 3})


def test_the_choice_of_features_is_told_where_it_matters(recwarn):
    for quiet in (NAMED, FILE | {"features": ["length", "width"], "learner": "kmeans"}):
        sslmc_cli.run(quiet | {"l": 1, "nRep": 40})
    assert not any("trees.csv" in str(note.message) for note in recwarn)
    with pytest.warns(UserWarning, match="trees.csv: used: length, width, p1"):
        sslmc_cli.run(NAMED | {"l": 1, "nRep": 2000, "methods": "supervised"})


def lopsided(*counts):
    """From each cluster's count of each class."""
    cluster, kind = np.divmod(np.repeat(np.arange(9), np.ravel(counts)), 3)
    return {"data": (cluster, kind), "memberships": "0", "l": 300, "nRep": 200}


@pytest.mark.parametrize(
    ("config", "note"),
    [
        (lopsided([50, 0, 0], [30, 10, 0], [0, 4, 6]), "one-to-one rules stay 0.2 or more above"),
        (lopsided([9, 0, 0], [9, 0, 0], [0, 9, 9]) | {"mismatch": True}, "accepts only one"),
        (FILE | {"features": ["length", "kind"], "fits": 10}, "left out .*: kind"),
        ({"data": (TREES["length"], np.arange(600) % 3 - 1), "fits": 2}, "without a class.*: 200"),
        (FILE | {"learner": "kmeans", "clusters": [4, 5], "fits": 2}, "no rule is in all"),
        (FILE | {"learner": "kmeans", "fits": 3}, "with only 3 fits, intervals are wide"),
    ],
)
def test_what_could_mislead_earns_a_note(config, note, recwarn):
    sslmc_cli.run({"l": 1, "nRep": 20} | config)
    assert any(re.search(note, str(warning.message)) for warning in recwarn)


def test_clusters_that_stand_for_their_classes_earn_none(recwarn):
    config = lopsided([9, 3, 0], [0, 3, 9], [3, 9, 0]) | {"mismatch": True, "l": 3}
    sslmc_cli.run(config)
    assert not [str(warning.message) for warning in recwarn]


def test_each_number_of_trials_for_a_fit_is_run():
    config = {"data": "sklearn:iris", "learner": "kmeans", "fits": 2, "l": 3}
    swept = table(**config, nRep=[10, 400])["error"]
    assert list(swept) == [table(**config, nRep=nRep)["error"][0] for nRep in (10, 400)]


def test_arrays_give_the_same_as_their_file():
    config = {"learner": "kmeans", "clusters": 6, "fits": 2, "l": 5, "nRep": 40}
    from_file = table(**FILE, **config, features=["length", "width"])
    from_arrays = table(data=(TREES[["length", "width"]], TREES["kind"]), **config)
    assert from_file["error"] == from_arrays["error"]


@pytest.mark.usefixtures("quick_figures")
def test_an_edited_table_reuses_no_checkpoint_and_its_replay_says_so(cli):
    Path("study").mkdir()
    source = Path(shutil.move("trees.csv", "study"))  # beside its config, not where we stand
    Path("study/x.yaml").write_text(CONFIG)
    assert cli("run", "study/x.yaml").status == 0
    first = Path("figures/x.csv").read_bytes()
    recorded = json.loads(Path("figures/x.json").read_text())["tables"]["trees.csv"]
    assert recorded["sha256"] == sha256(source.read_bytes()).hexdigest()
    assert "from checkpoints" in cli("run", "study/x.yaml").err
    assert "changed" not in cli("run", "figures/x.json", "--out", "again").err
    assert Path("again/x.csv").read_bytes() == first

    source.write_text(source.read_text().replace(",ash,", ",fir,", 30))
    assert "trees.csv has changed" in cli("run", "figures/x.json", "--out", "again").err
    assert "from checkpoints" not in cli("run", "study/x.yaml").err
    assert Path("figures/x.csv").read_bytes() != first


@pytest.mark.parametrize("version", [3, 4])
def test_stored_results_on_a_table_still_open_and_repeat(cli, version):
    shutil.copytree(DATA / f"format_{version}", "old")
    assert cli("plot", "old/stored.csv", "--format", "svg").status == 0
    shutil.copy(DATA / "clustered.csv", ".")
    assert cli("run", "old/stored.json").status == 0
    old, new = pd.read_csv("old/stored.csv"), pd.read_csv("figures/stored.csv")
    pd.testing.assert_frame_equal(old, new[list(old)], rtol=1e-8, atol=1e-12)


def test_plan_of_a_table_points_to_data(cli):
    done = cli("plan", "trees.csv", "--excess", "0.05")
    assert done.status == 2
    assert "data: trees.csv" in done.err


def test_plan_with_few_fits_leaves_the_high_end_open(cli):
    Path("x.yaml").write_text("data: sklearn:iris\nlearner: kmeans\nfits: 3\n")
    done = cli("plan", "x.yaml", "--excess", "0.02", "--set", "nRep=900")
    assert "or more" in done.out
    assert "raise fits" in done.err
