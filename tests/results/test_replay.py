"""A manifest records what decided its numbers, and a replay uses that or says what differs."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import DATA

from sslmc_cli.pipeline import load
from sslmc_cli.results.manifest import FORMAT_VERSION

pytestmark = pytest.mark.usefixtures("quick_figures")

RANDOM_TIES = "K: 3\ndelta: 1\nl_max: 4\nnRep: 50\nties: random\n"


@pytest.fixture
def stored(cli, quick_figures):
    Path("x.yaml").write_text(RANDOM_TIES)
    assert cli("run", "x.yaml").status == 0
    return json.loads(Path("figures/x.json").read_text())


def notes_on(manifest):
    Path("edited.json").write_text(json.dumps(manifest))
    return " ".join(load("edited.json").notes)


def test_a_replay_says_what_it_cannot_repeat(stored):
    assert notes_on(stored) == ""
    older = stored | {"format_version": 4, "solver": "scipy", "versions": {"sslmc": "0.3.0"}}
    assert "made with sslmc 0.3.0 (here 0." in notes_on(older)


def test_results_in_format_2_still_open(cli):
    shutil.copytree(DATA / "format_2", "old")
    assert cli("plot", "old/stored.csv", "--format", "svg").status == 0
    assert cli("run", "old/stored.json").status == 0
    old, new = pd.read_csv("old/stored.csv"), pd.read_csv("figures/stored.csv")
    pd.testing.assert_frame_equal(old[["K", "method", "l"]], new[["K", "method", "l"]])
    assert (new["excess_low"] <= old["excess_high"]).all()
    assert (old["excess_low"] <= new["excess_high"]).all()


def test_a_result_in_format_2_with_every_setting_repeats_to_rounding(cli):
    shutil.copytree(DATA / "format_2", "old")
    assert cli("plot", "old/every_setting.csv", "--format", "svg").status == 0
    assert cli("run", "old/every_setting.json").status == 0
    old, new = pd.read_csv("old/every_setting.csv"), pd.read_csv("figures/every_setting.csv")
    pd.testing.assert_frame_equal(old, new[list(old)], rtol=1e-8, atol=1e-12)


def test_every_format_has_a_sample_and_a_newer_one_is_refused(stored):
    for version in range(1, FORMAT_VERSION + 1):
        sample = json.loads((DATA / f"format_{version}/stored.json").read_bytes())
        assert sample["format_version"] == version
    with pytest.raises(ValueError, match="needs a newer sslmc"):
        notes_on(stored | {"format_version": FORMAT_VERSION + 1})
    with pytest.raises(ValueError, match="damaged"):
        notes_on(stored | {"versions": 3})
