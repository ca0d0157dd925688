"""The recipes of docs/labelling.md, run as they are printed."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris
from support import ROOT

from sslmc_cli.learn import PCSSLClassifier

IRIS = load_iris(as_frame=True)
SPECIES = pd.Series(IRIS.target_names[IRIS.target], dtype=object)
SIX_LABELS = SPECIES.where(SPECIES.index.isin([0, 1, 60, 61, 120, 122]), None)


def run(heading, X=IRIS.data, y=SIX_LABELS):
    docs = (ROOT / "docs/labelling.md").read_text(encoding="utf-8")
    names = {"PCSSLClassifier": PCSSLClassifier, "X": X, "y": y}
    exec(re.search(rf"(?s)### {heading}\n.*?```python\n(.*?)```", docs)[1], names)
    return names


def test_settings_are_compared_on_six_labels():
    names = run("Choosing among settings")
    assert np.all(names["search"].cv_results_["mean_test_score"] > 0.5)
    assert sorted(np.concatenate([held for _, held in names["splits"]])) == list(names["known"])
    assert {len(kept) for kept, _ in names["splits"]} == {148}


def test_a_fit_is_applied_to_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    IRIS.data.iloc[:, ::-1].assign(note="new").to_csv("next_week.csv", index=False)
    assert np.mean(run("Next week's file")["new"]["predicted"] == SPECIES) > 0.9


def test_a_rotation_saves_principal_components_from_scaling():
    truth = np.arange(150) % 3
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 40)) / 10)
    X[0] += 1.5 * truth
    y = np.where(np.arange(150) < 3, truth, -1)
    rotated = run("Principal components", X, y)["model"]
    assert np.mean(rotated.transduction_ == truth) > 0.95
    assert PCSSLClassifier(random_state=0).fit(X, y).score(X, truth) < 0.85


def test_labels_typed_into_the_suggested_rows_reach_the_table(cli):
    IRIS.data.assign(species=SIX_LABELS).to_csv("iris.csv", index=False)
    cli("suggest", "iris.csv", "--target", "species", "--random", "--out", "next.csv")
    typed = pd.read_csv("next.csv")
    typed.assign(species=SPECIES[typed["line"] - 2].to_numpy()).to_csv("next.csv", index=False)
    run("Labels typed into the suggested rows")
    merged = pd.read_csv(Path("iris_with_more_labels.csv"))["species"].dropna()
    assert len(merged) == 16
    assert merged.tolist() == SPECIES[merged.index].tolist()
