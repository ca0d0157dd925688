"""Several configs in one command: one pool, shared simulations, and failures kept apart."""

import multiprocessing
import threading
from pathlib import Path

import pytest
from sslmc_cli.runner.agenda import Agenda

import sslmc_cli
from sslmc_cli import pipeline
from sslmc_cli.errors import RuleError
from sslmc_cli.runner import blocks, dispatch, lanes, local
from sslmc_cli.runner.execution import Execution

SMALL = "K: 3\ndelta: 1\nl_max: 3\nnRep: 6000\n"
RULES = """
import os, sys

def guess(sets):
    return sets.rng.integers(3, size=(len(sets.x), 3))

def raises(sets):
    return {}["absent"]

def exits(sets):
    sys.exit(3)

def crashes(sets):
    os._exit(1)
"""


def written(**texts):
    Path("rules.py").write_text(RULES)
    for name, text in texts.items():
        Path(f"{name}.yaml").write_text(text)
    return [*(f"{name}.yaml" for name in texts), "--rules", "rules.py"]


def files(folder):
    return {file.name: file.read_bytes() for file in Path(folder).glob("[!.]*")}


@pytest.fixture
def trials(monkeypatch):
    """Those computed in this process."""
    computed, run_bundle = [], blocks.Bundle.run
    monkeypatch.setattr(blocks.Bundle, "run", lambda b: computed.extend(b.sizes) or run_bundle(b))
    return computed


@pytest.mark.usefixtures("quick_figures")
def test_a_shared_simulation_runs_once(cli, trials):
    configs = written(a=SMALL, b=SMALL + "plot: difference", c=SMALL + "seed: 1")
    assert cli("run", *configs, "--fresh").status == 0
    assert sum(trials) == 2 * 6000
    tables = files("figures")
    assert tables["a.csv"] == tables["b.csv"] != tables["c.csv"]


def test_workers_change_neither_the_files_nor_what_is_printed(cli, monkeypatch):
    """Also beside a rule that fails, and one that kills its worker."""
    configs = written(
        slow=SMALL.replace("6000", "300000") + "title: 漢",
        broken=SMALL + "methods: [raises]",
        own=SMALL + "methods: [guess]\nbias_in: classification",
    )
    results = {}
    for jobs in (1, 2):
        Path(str(jobs)).mkdir()
        if jobs == 2:
            Path("fatal.yaml").write_text(SMALL + "methods: [crashes]")
            configs.insert(0, "fatal.yaml")
        results[jobs] = cli("run", *configs, "--jobs", jobs)
        Path("figures").replace(str(jobs))
    assert (results[1].status, results[2].status) == (1, 1)
    assert results[1].out == results[2].out
    assert results[1].out.index("slow.csv") < results[1].out.index("own.csv")
    assert files("1") == files("2")
    assert len(files("1")) == 8
    assert "error: broken: the rule raises failed" in results[1].err
    assert "note: slow: " in results[1].err
    assert "error: fatal: a worker was killed" in results[2].err
    others = [line for line in results[2].err.splitlines() if "fatal" not in line]
    assert others == results[1].err.splitlines()
    assert not multiprocessing.active_children()


@pytest.mark.usefixtures("quick_figures")
@pytest.mark.parametrize(
    ("rule", "message"),
    [("raises", 'return {}["absent"]'), ("exits", "SystemExit: 3")],
)
def test_a_failed_config_stops_at_once_and_costs_no_other(cli, trials, rule, message):
    failing = SMALL + f"seed: [0, 1, 2]\nmethods: [{rule}]"
    result = cli("run", *written(a=failing, b=SMALL))
    assert result.status == 1
    assert message in result.err
    assert "finished blocks" not in result.err
    assert {name[0] for name in files("figures")} == {"b"}
    assert sum(trials) <= 2 * 6000


def test_a_failed_figure_or_a_fault_of_our_own_costs_no_other_config(cli, monkeypatch):
    def figure_files(result, name, formats):
        return {f"{name}.png": b"x"} if name != "a" else 1 / 0

    def join(parts, join=pipeline.join):
        return join(parts) if parts[0]["K"] == 3 else [][0]

    monkeypatch.setattr(pipeline, "figure_files", figure_files)
    monkeypatch.setattr(pipeline, "join", join)
    result = cli("run", *written(a=SMALL, b=SMALL.replace("K: 3", "K: 2"), c=SMALL))
    assert result.status == 1
    assert "a.csv is saved, but its figure failed" in result.err
    assert "error: b: sslmc itself failed:\nTraceback" in result.err
    assert set(files("figures")) == {"a.csv", "a.json", "c.csv", "c.json", "c.png"}


@pytest.fixture
def eager_pool(monkeypatch):
    monkeypatch.setattr(lanes, "WORTH_WORKERS_SECONDS", 0)
    monkeypatch.setattr(lanes, "usable_workers", lambda jobs: 2 if jobs == -1 else jobs)
    monkeypatch.setattr(lanes, "SECONDS_FOR_A_WORKER", 1e-9)


@pytest.mark.usefixtures("eager_pool")
def test_a_rule_that_cannot_be_pickled_runs_here_unless_workers_are_asked_for():
    lock = threading.Lock()

    def locked(sets):
        with lock:
            return sets.rng.integers(3, size=(len(sets.x), 3))

    config = {"K": 3, "delta": [1, 2], "l": 3, "nRep": 12_000, "methods": [locked]}
    assert sslmc_cli.run(config)._csv == sslmc_cli.run(config, jobs=1)._csv
    with pytest.raises(RuleError, match=r"^the rule locked cannot be sent to a worker .* one job$"):
        sslmc_cli.run(config, jobs=2)


def test_where_no_worker_can_start_all_runs_here(monkeypatch):
    def no_semaphores(pool, task):
        raise OSError(38, "Function not implemented")

    monkeypatch.setattr(local.Pool, "submit", no_semaphores)
    config = {"K": 3, "delta": [1, 2], "l": 3, "nRep": 12_000}
    with pytest.warns(UserWarning, match="workers cannot start"):
        assert sslmc_cli.run(config, jobs=2)._csv == sslmc_cli.run(config, jobs=1)._csv


def test_workers_start_for_long_work_only_also_where_the_guess_was_low(monkeypatch):
    asked = []
    monkeypatch.setattr(lanes, "usable_workers", lambda jobs: asked.append(jobs) or 1)
    config = {"K": 3, "delta": [1, 2, 3], "l": 3, "nRep": 1000}
    sslmc_cli.run(config)
    assert not asked
    clock = iter(range(0, 10**6, 10))
    monkeypatch.setattr(dispatch, "monotonic", lambda: next(clock))
    sslmc_cli.run(config)
    assert asked == [-1]


def test_the_pool_grows_with_the_work_but_never_past_the_jobs_asked_for(monkeypatch):
    monkeypatch.setattr(lanes, "usable_workers", lambda jobs: 64 if jobs == -1 else jobs)

    def sizes(jobs):
        lane = lanes.PoolLane(Agenda([], []), Execution(jobs), print)
        return [lane.grow_for(seconds) or lane.workers for seconds in (4, 6, 10, 30, 3600, 5)]

    assert sizes(None) == [1, 6, 6, 30, 64, 64]
    assert sizes(1) == [1] * 6
    assert sizes(3) == [3] * 6


def test_a_general_note_is_said_once_for_all_configs(cli):
    for name in "ab":
        Path(f"{name}.yaml").write_text("K: 3\ndelta: [8, 9]\nl: 40\nnRep: 20")
    notes = [line for line in cli("run", "a.yaml", "b.yaml").err.splitlines() if "note" in line]
    assert [note[:33] for note in notes] == ["note: where few or no trials fail"]
