"""Several configs in one command: one pool, shared simulations, and failures kept apart."""

import multiprocessing
import os
import threading
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import joblib
import psutil
import pytest
from support import sslmc

import sslmc_cli
from sslmc_cli import pipeline
from sslmc_cli.errors import RuleError
from sslmc_cli.pipeline import compute, load, run_all
from sslmc_cli.runner import tasks, workers
from sslmc_cli.runner.tasks import Task, attempt
from sslmc_cli.runner.trials import MANY_CONFIGS, Execution, Runner
from sslmc_cli.runner.workers import Workers

SMALL = "K: 3\ndelta: 1\nl_max: 3\nnRep: 6000\n"
RULES = """
import sys

def guess(sets):
    return sets.rng.integers(3, size=(len(sets.x), 3))

def raises(sets):
    return {}["absent"]

def exits(sets):
    sys.exit(3)
"""


def written(**texts):
    Path("rules.py").write_text(RULES)
    for name, text in texts.items():
        Path(f"{name}.yaml").write_text(text)
    return [*(f"{name}.yaml" for name in texts), "--rules", "rules.py"]


def files(folder):
    return {file.name: file.read_bytes() for file in Path(folder).glob("[!.]*")}


@pytest.mark.usefixtures("quick_figures")
def test_a_shared_simulation_runs_once(cli, trials):
    configs = written(a=SMALL, b=SMALL + "plot: difference", c=SMALL + "seed: 1")
    assert cli("run", *configs, "--fresh").status == 0
    assert sum(trials) == 2 * 6000
    tables = files("figures")
    assert tables["a.csv"] == tables["b.csv"] != tables["c.csv"]


def test_workers_change_neither_the_files_nor_what_is_printed(cli):
    """Also beside a rule that fails."""
    configs = written(
        slow=SMALL.replace("6000", "100000") + "title: 漢",
        broken=SMALL + "methods: [raises]",
        own=SMALL + "methods: [guess]\nbias_in: classification",
    )
    results = {}
    for jobs in (1, 2):
        results[jobs] = cli("run", *configs, "--jobs", jobs)
        Path("figures").replace(str(jobs))
    assert results[1] == results[2]
    assert results[1].status == 1
    assert results[1].out.index("slow.csv") < results[1].out.index("own.csv")
    assert files("1") == files("2")
    assert len(files("1")) == 8
    assert "error: broken: the rule raises failed" in results[1].err
    assert "KeyError: 'absent'" in results[2].err
    assert "note: slow: " in results[1].err
    assert not multiprocessing.active_children()


def test_a_config_that_kills_its_worker_costs_no_other():
    def crashes(sets):
        os._exit(1)

    settings = {"K": 3, "delta": 1, "l": 3, "nRep": 6000}
    configs = {"fatal": load(settings | {"methods": [crashes]}), "good": load(settings)}
    with closing(Runner(Execution(jobs=2))) as runner:
        fatal, good = run_all(configs, runner, None)
    assert "a worker was killed" in str(fatal.error)
    assert good.result._csv == compute(configs["good"], Execution(jobs=1))._csv
    assert not multiprocessing.active_children()


def test_one_pool_serves_all_of_a_command_and_keeps_the_order():
    def slower_at_first(place):
        return lambda: (time.sleep(0.2 * (place == 0)), place, os.getpid())[1:]

    with closing(Workers(2, print)) as pool:
        done = []
        for _ in range(3):  # as for trials, rows and figures
            stream = pool.stream(Task(slower_at_first(place), "x") for place in range(6))
            done += [finished.value for _, finished in stream]
            assert len(children := multiprocessing.active_children()) == 2
    assert [place for place, _ in done] == [*range(6)] * 3
    assert {pid for _, pid in done} <= {child.pid for child in children}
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

    def table_of(cases, rows, table_of=pipeline.table_of):
        return table_of(cases, rows) if cases[0].K == 3 else [][0]

    monkeypatch.setattr(pipeline, "figure_files", figure_files)
    monkeypatch.setattr(pipeline, "table_of", table_of)
    result = cli("run", *written(a=SMALL, b=SMALL.replace("K: 3", "K: 2"), c=SMALL))
    assert result.status == 1
    assert "a.csv is saved, but its figure failed" in result.err
    assert "error: b: sslmc itself failed:\nTraceback" in result.err
    assert set(files("figures")) == {"a.csv", "a.json", "c.csv", "c.json", "c.png"}


@pytest.mark.parametrize(("configs", "is_here"), [(2, True), (MANY_CONFIGS, False)])
def test_many_configs_have_workers_from_the_start(monkeypatch, configs, is_here):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    with closing(Runner(Execution())) as runner:
        list(runner.simulate({str(n): [None] for n in range(configs)}))
        _, done = next(runner.map({"0": [os.getpid, os.getpid]}))
    assert (done.value[0] == os.getpid()) == is_here


@pytest.fixture
def all_work_is_long(monkeypatch):
    monkeypatch.setattr(workers, "WORTH_WORKERS_SECONDS", 0)
    monkeypatch.setattr("sslmc_cli.runner.trials.REPORT_SECONDS", -1)


@pytest.mark.usefixtures("all_work_is_long")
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
    def no_semaphores(*arguments, **options):
        raise OSError(38, "Function not implemented")

    monkeypatch.setattr("joblib.externals.loky.ProcessPoolExecutor", no_semaphores)
    config = {"K": 3, "delta": [1, 2], "l": 3, "nRep": 12_000}
    with pytest.warns(UserWarning, match="workers cannot start"):
        assert sslmc_cli.run(config, jobs=2)._csv == sslmc_cli.run(config, jobs=1)._csv


def test_workers_start_only_for_work_that_proves_long(monkeypatch, request):
    asked = []
    monkeypatch.setattr(joblib, "cpu_count", lambda: asked.append("cores") or 1)
    config = {"K": 3, "delta": [1, 2, 3], "l": 3, "nRep": 1000}
    sslmc_cli.run(config)
    assert not asked
    request.getfixturevalue("all_work_is_long")
    sslmc_cli.run(config)
    assert asked == ["cores"]


def test_the_pool_comes_with_the_work_but_never_passes_the_jobs_asked_for(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)

    def sizes(jobs):
        pool = Workers(jobs, print)
        return [pool.expect(seconds) or pool.count for seconds in (1, 3600, 1)]

    assert sizes(None) == [1, 64, 64]
    assert sizes(1) == [1] * 3
    assert sizes(3) == [3] * 3


@pytest.mark.usefixtures("own_imports")
def test_a_task_that_imports_says_nothing_of_later_ones_unless_it_is_long(tmp_path, monkeypatch):
    for name in ("first", "second"):
        (tmp_path / f"{name}.py").touch()
    assert [attempt(lambda: __import__("first")).is_typical for _ in range(2)] == [False, True]
    monkeypatch.setattr(tasks, "LONGEST_IMPORT_SECONDS", -1)
    assert attempt(lambda: __import__("second")).is_typical


@pytest.mark.usefixtures("quick_figures")
def test_a_general_note_is_said_once_for_all_configs(cli):
    for name in "ab":
        Path(f"{name}.yaml").write_text("K: 3\ndelta: [8, 9]\nl: 40\nnRep: 20")
    notes = [line for line in cli("run", "a.yaml", "b.yaml").err.splitlines() if "note" in line]
    assert [note[:39] for note in notes] == ["note: a, b: where few or no trials fail"]


def test_where_joblib_has_no_processes_all_runs_here(tmp_path):
    (tmp_path / "x.yaml").write_text("K: 3\ndelta: [1, 2]\nl: 3\nnRep: 100")
    without = os.environ | {"JOBLIB_MULTIPROCESSING": "0"}
    done = sslmc("run", "x.yaml", "--jobs", 2, cwd=tmp_path, env=without)
    assert (done.returncode, "workers cannot start" in done.stderr) == (0, True)


def test_the_callers_own_pool_is_left_alone():
    from joblib.externals.loky import get_reusable_executor

    try:
        with joblib.Parallel(2) as theirs:
            theirs(joblib.delayed(os.getpid)() for _ in range(2))
            before = {child.pid for child in multiprocessing.active_children()}
            sslmc_cli.run({"K": 3, "delta": [1, 2], "l": 3}, jobs=2)
            assert set(theirs(joblib.delayed(os.getpid)() for _ in range(4))) <= before
    finally:
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def test_a_worker_gets_all_of_joblibs_thread_variables():
    from joblib.parallel import ParallelBackendBase

    names = ParallelBackendBase.MAX_NUM_THREADS_VARS
    with closing(Workers(2, print)) as workers:
        done = workers.stream(Task(partial(os.getenv, name), name) for name in names)
        assert [finished.value for _, finished in done] == ["1"] * len(names)


def test_a_bad_config_among_many_leaves_no_worker_behind(cli):
    configs = written(**dict.fromkeys("abcde", SMALL), bad="K: 3")
    before = set(psutil.Process().children())
    done = cli("run", *configs, "--jobs", 2)
    left = set(psutil.Process().children()) - before
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert not [child for child in left if "LokyProcess" in " ".join(child.cmdline())]
