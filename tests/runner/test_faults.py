"""Faults injected into real processes. After each, the same command must give the same bytes.

A rule holds the run at a gate, in its last block, so no test needs a long run.
"""

import os
import resource
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import psutil
import pytest
from support import ROOT

from sslmc_cli.cli.experiments import method_registry
from sslmc_cli.errors import RuleError
from sslmc_cli.pipeline import compute, load, run_all
from sslmc_cli.runner import blocks, cluster
from sslmc_cli.runner.trials import Execution, Runner

pytestmark = pytest.mark.usefixtures("quick_figures")

GATED = "K: 3\ndelta: 1\nl: 2\nnRep: 15007\nmethods: [pcssl, gated]\n"
GATE = """
import os, pathlib, time

def gated(sets):
    gate = pathlib.Path({gate!r})
    while len(sets.x) == 7 and gate.exists():
        gate.with_name(f"{{os.getpid()}}.waits").touch()
        time.sleep(0.02)
    return sets.rng.integers(3, size=(len(sets.x), 3))
"""
RUN = ("run", "x.yaml", "--rules", "gate.py")
# With every block saved by itself.
SSLMC_SAVING_EACH_BLOCK = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
from sslmc_cli.runner import blocks, trials
blocks.BUNDLE_BLOCKS, trials.SAVE_SECONDS = 1, -1
from sslmc_cli.__main__ import main
main()
"""
SHORT = "K: [3, 4]\ndelta: 1\nl_max: 6\nnRep: 1e6\ntarget_stderr: 2e-3\n"


@pytest.fixture
def undisturbed(cli, tmp_path, monkeypatch):
    """The table of the gated config. The gate is then closed."""
    monkeypatch.setattr(blocks, "BUNDLE_BLOCKS", 1)
    monkeypatch.setattr("sslmc_cli.runner.trials.SAVE_SECONDS", -1)
    Path("x.yaml").write_text(GATED)
    Path("gate.py").write_text(GATE.format(gate=str(tmp_path / "closed")))
    assert cli(*RUN, "--jobs", 1, "--out", "undisturbed").status == 0
    Path("closed").touch()
    yield Path("undisturbed/x.csv").read_bytes()
    (tmp_path / "closed").unlink(missing_ok=True)


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def worker_at_the_gate():
    """Once the blocks before it are saved."""
    wait_until(lambda: any(Path().glob("figures/.checkpoints/*_15000.moments")))
    wait_until(lambda: any(Path().glob("*.waits")))
    return psutil.Process(int(next(Path().glob("*.waits")).stem))


def assert_continues(cli, undisturbed):
    assert not Path("figures/x.csv").exists()
    Path("closed").unlink()
    assert "10,000 trials come from checkpoints" in cli(*RUN, "--jobs", 1).err  # but for the probe
    assert Path("figures/x.csv").read_bytes() == undisturbed


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def started(*arguments, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    process = psutil.Popen([sys.executable, *arguments], start_new_session=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


INTERRUPTED = "interrupted; the same command continues from the checkpoints"


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (lambda process: os.killpg(process.pid, signal.SIGINT), 130),
        (lambda process: process.terminate(), 130),
        (lambda process: process.kill(), -signal.SIGKILL),
    ],
    ids=["Ctrl-C", "SIGTERM", "SIGKILL"],
)
def test_without_pgrep_a_run_ends_cleanly_and_continues_after(fault, status, undisturbed, cli):
    options = {"env": os.environ | {"PATH": "nowhere"}, "stderr": subprocess.PIPE, "text": True}
    with started("-c", SSLMC_SAVING_EACH_BLOCK, *RUN, "--jobs", "2", **options) as process:
        worker_at_the_gate()
        children = process.children(recursive=True)
        fault(process)
        errors = process.communicate(timeout=60)[1]
        assert process.returncode == status
        assert "Traceback" not in errors
        if status == 130:
            said = [line for line in errors.splitlines() if not line.startswith(("x: ", "run: "))]
            assert said == [INTERRUPTED]
        assert len(children) >= 2
        wait_until(lambda: all(map(is_gone, children)))
    assert_continues(cli, undisturbed)


def run_while(cli, fault, *options):
    """The fault is given the worker that waits at the gate."""

    def strike():
        try:
            fault(worker_at_the_gate())
        except BaseException:
            Path("closed").unlink()
            raise

    with ThreadPoolExecutor() as thread:
        struck = thread.submit(strike)
        result = cli(*RUN, *options)
    struck.result()
    return result


def test_a_run_continues_after_a_killed_worker(cli, undisturbed):
    result = run_while(cli, psutil.Process.kill, "--jobs", 2)
    assert result.status == 1
    assert result.err == (
        "error: a worker was killed, perhaps for lack of memory; "
        "finished blocks are kept for the next run\n"
    )
    assert_continues(cli, undisturbed)


@pytest.mark.parametrize("checkpoints_fit", [False, True])
def test_a_full_disk_leaves_earlier_results_whole(checkpoints_fit, cli):
    Path("x.yaml").write_text(SHORT.replace("3, 4", "3, 4, 5"))
    table = compute(load("x.yaml"), Execution(jobs=1))._csv.encode()
    cli("run", "x.yaml", "--set", "seed=1", "--jobs", 1)
    before = {file: file.read_bytes() for file in Path().glob("figures/x.*")}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(
        resource.RLIMIT_FSIZE, (len(table) - 1 if checkpoints_fit else 200, limits[1])
    )
    try:
        full = cli("run", "x.yaml", "--jobs", 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert full.status == 1
    assert ("cannot keep figures/x.csv" if checkpoints_fit else "cannot write") in full.err
    assert "Traceback" not in full.err
    assert before == {file: file.read_bytes() for file in before}
    assert not list(Path().rglob("*.tmp"))
    assert ("come from checkpoints" in cli("run", "x.yaml", "--jobs", 1).err) == checkpoints_fit
    assert Path("figures/x.csv").read_bytes() == table


def big_table():
    """Of 1.3 MB, which is past the size from which workers share an array."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=20_000)
    return rng.normal(size=(len(y), 8)) + y[:, None], y


def assert_same_bytes_as_here(how):
    """For a target, and for fits to a table. The scenario's arrays may be large, but no task."""
    fitted = {"data": big_table(), "learner": ["kmeans", "gaussian"], "u": 100, "fits": 3}
    configs = {
        "target": load({"K": [3, 4], "delta": 1, "l": 6, "nRep": 1e6, "target_stderr": 1e-3}),
        "data": load(fitted | {"sampling": "least_sure", "l": 5, "nRep": 30}),
    }
    with closing(Runner(how)) as runner:
        finished = list(run_all(configs, runner, None))
    for done in finished:
        assert done.error is None
        assert done.result._csv == compute(configs[done.name], Execution(jobs=1))._csv


def test_three_workers_give_the_same_bytes_and_are_sent_a_big_table_once(monkeypatch):
    written, write = [], Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda *given: written.append(write(*given)))
    assert_same_bytes_as_here(Execution(jobs=3))
    # For the six fits; and for the rows, as it was given and as it was read.
    assert 1 <= sum(size > 1e6 for size in written) <= 3


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def dask(*arguments):
    quiet = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    return started("-m", "dask", *arguments, *quiet, cwd=ROOT)


def worker(address):
    return dask("worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny")


GUESS = """
def {name}(sets):
    return sets.rng.integers(3, size=(len(sets.x), 3))

def last(sets, pool):
    return pool.x.argmax(axis=1)

def broken(sets):
    return 1 / 0
"""


def check_own_functions(address):
    """From a notebook, a --rules file and a module, none of which the workers can import."""
    for name in ("in_file", "in_module"):
        Path(f"{name}.py").write_text(GUESS.format(name=name))
    exec(GUESS.format(name="in_notebook"), notebook := {"__name__": "__main__"})
    registry = method_registry([Path("in_file.py")])
    methods = [notebook["in_notebook"], "in_file", import_module("in_module").in_module]
    settings = {"K": 3, "delta": 1, "l_max": 3, "nRep": 6000}
    configs = {
        "broken": load(settings | {"methods": "broken"}, rules=registry),
        "own": load(settings | {"methods": methods, "sampling": "last", "pool": 2}, rules=registry),
    }
    with closing(Runner(Execution(scheduler=address))) as runner:
        broken, healthy = run_all(configs, runner, None)
    assert healthy.result._csv == compute(configs["own"], Execution(jobs=1))._csv
    assert isinstance(broken.error, RuleError)
    assert 'in_file.py", line 9, in broken\n    return 1 / 0' in str(broken.error)


def check_a_big_table_is_sent_once(address, monkeypatch):
    from distributed import Client

    sizes, submit = [], Client.submit

    def measured(client, function, *arguments, **options):
        sizes.append(len(arguments[0] if function is bytes else arguments[1]["task"]))
        return submit(client, function, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Client, "submit", measured)
        assert_same_bytes_as_here(Execution(scheduler=address))
    assert [size for size in sizes if size > 50_000] == [array.nbytes for array in big_table()]


def test_a_cluster_outlives_a_worker_but_not_its_scheduler(cli, undisturbed, monkeypatch):
    """One cluster serves all these checks, since starting it takes longer than they do."""
    address = free_address()

    def replace_worker(at_the_gate):
        at_the_gate.kill()
        assert not Path("figures/x.csv").exists()
        Path("closed").unlink()

    with dask("scheduler", "--host", address) as scheduler, worker(address), worker(address):
        wait_until(lambda: len(scheduler.net_connections()) >= 2)
        assert run_while(cli, replace_worker, "--scheduler", address, "--wait", 90).status == 0
        assert Path("figures/x.csv").read_bytes() == undisturbed
        check_own_functions(address)
        check_a_big_table_is_sent_once(address, monkeypatch)

        Path("figures").rename("first")
        Path("closed").touch()
        result = run_while(cli, lambda _: scheduler.kill(), "--scheduler", address)
    assert result.status == 1
    assert "lost the Dask scheduler" in result.err
    assert "Traceback" not in result.err
    assert_continues(cli, undisturbed)


def test_an_unreachable_scheduler_is_an_error(cli, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    Path("x.yaml").write_text(SHORT)
    result = cli("run", "x.yaml", "--scheduler", free_address())
    assert result.status == 1
    assert "no Dask scheduler answered" in result.err
