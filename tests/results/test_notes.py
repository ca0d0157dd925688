"""A run gives each note once, and a command that succeeds prints nothing like an error."""

from pathlib import Path

import numpy as np
import pytest
from support import DATA

ONE_TRIAL = "one trial has no standard error"


def notes_of(done):
    assert done.status == 0
    return [line for line in done.err.splitlines() if line.startswith("note: ")]


def subjects_of(done, phrase):
    """What stands before the phrase, in each note that has it."""
    return [note.partition(phrase)[0] for note in notes_of(done) if phrase in note]


@pytest.mark.usefixtures("quick_figures")
@pytest.mark.parametrize(
    ("cases", "subject"),
    [
        ("delta: [1, 2]", ""),
        (
            "cases: [{delta: 1}, {delta: 2}, {delta: 3, nRep: 9}]",
            "δ = 1, nRep = 1; δ = 2, nRep = 1: ",
        ),
        (
            "cases: [{delta: [1, 2, 3, 4, 5]}, {delta: 6, nRep: 9}]",
            "δ = 1, nRep = 1; δ = 2, nRep = 1; δ = 3, nRep = 1; and 2 more: ",
        ),
    ],
)
def test_cases_with_the_same_note_share_one_line(cli, cases, subject):
    Path("a.yaml").write_text(f"K: 3\nl: 2\nnRep: 1\n{cases}")
    assert subjects_of(cli("run", "a.yaml"), ONE_TRIAL) == [f"note: {subject}"]


@pytest.mark.usefixtures("quick_figures")
def test_configs_with_the_same_note_share_one_line(cli):
    for name, trials in {"a": "1", "b": "9", "c": "[1, 9]"}.items():
        Path(f"{name}.yaml").write_text(f"K: 3\ndelta: 1\nl: 2\nnRep: {trials}")
    done = cli("run", "a.yaml", "b.yaml", "c.yaml")
    assert subjects_of(done, ONE_TRIAL) == ["note: a, c (nRep = 1): "]


def test_a_note_of_the_settings_the_summary_and_the_figure_is_given_once(cli):
    x = np.random.default_rng(0).normal(size=40)
    rows = [f"{x[row] + row % 2},{row < 12},{'ab'[row % 2]}" for row in range(40)]
    Path("t.csv").write_text("\n".join(["x,is_test,kind", *rows]))
    Path("a.yaml").write_text(
        "experiment: compare\ndata: t.csv\ntarget: kind\ntest: is_test\nbands: interval\n"
        "methods: [supervised, nearest_neighbour]\nl: 4\nfits: 2\nnRep: 4"
    )
    done = cli("run", "a.yaml")
    assert subjects_of(done, "a column of test rows is one split") == ["note: "]
    assert len(set(notes_of(done))) == len(notes_of(done))


@pytest.mark.parametrize("options", [[], ["--by", "table"], ["--area"], ["--format", "csv"]])
def test_a_summary_prints_no_line_that_starts_like_an_error(cli, options):
    done = cli("summary", DATA / "format_5/small_pool.csv", *options)
    assert done.status == 0
    assert "mean error" in done.err  # the caption
    assert not [line for line in (done.out + done.err).splitlines() if line.startswith("error:")]
