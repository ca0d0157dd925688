"""The recipes of docs/guides/labelling.md, run as they are printed."""

import re

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris
from support import ROOT

IRIS = load_iris(as_frame=True)
SPECIES = pd.Series(IRIS.target_names[IRIS.target], dtype=object)
SIX_LABELS = SPECIES.where(SPECIES.index.isin([0, 1, 60, 61, 120, 122]), None)


def run(heading):
    docs = (ROOT / "docs/guides/labelling.md").read_text(encoding="utf-8")
    names = {"X": IRIS.data, "y": SIX_LABELS}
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
