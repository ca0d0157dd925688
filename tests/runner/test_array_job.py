"""The guide's recipe for array jobs gives the table of one long run."""

import shutil
from pathlib import Path


def test_the_last_run_joins_the_tasks_checkpoints(cli, quick_figures, trials):
    Path("sweep.yaml").write_text("K: 2..4\ndelta: [1, 2]\nl_max: 5\nnRep: 300")
    assert cli("run", "sweep.yaml", "--out", "whole").status == 0
    for task in (2, 3):  # the third task has failed
        assert cli("run", "sweep.yaml", "--set", f"K={task}", "--out", f"parts/{task}").status == 0
    Path("figures/.checkpoints").mkdir(parents=True)
    for checkpoint in Path().glob("parts/*/.checkpoints/*.moments"):
        shutil.copy(checkpoint, "figures/.checkpoints")
    trials.clear()
    assert cli("run", "sweep.yaml").status == 0
    assert sum(trials) == 2 * 300
    assert Path("figures/sweep.csv").read_bytes() == Path("whole/sweep.csv").read_bytes()
