"""Faults injected into real processes. After each, the same command must give the same bytes."""

import os
import resource
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from importlib import import_module

import psutil
import pytest
from support import SSLMC, sslmc

from sslmc_cli.cli.experiments import rule_book
from sslmc_cli.errors import RuleError
from sslmc_cli.pipeline import Batch, compute, load
from sslmc_cli.runner import connecting
from sslmc_cli.runner.execution import Execution

LONG = "K: 3\ndelta: [1, 2]\nl: [5, 60]\nnRep: 1300000\n"
SHORT = "K: [3, 12]\ndelta: 1\nl_max: 6\nnRep: 1e6\ntarget_stderr: 6e-4\n"


def undisturbed(text, tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "x.yaml"
    path.write_text(text)
    return compute(load(path), Execution(jobs=1))._csv.encode()


@pytest.fixture(scope="module")
def long_table(tmp_path_factory):
    return undisturbed(LONG, tmp_path_factory)


@pytest.fixture(scope="module")
def short_table(tmp_path_factory):
    return undisturbed(SHORT, tmp_path_factory)


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def started(command, folder, **options):
    process = psutil.Popen(
        command,
        cwd=folder,
        start_new_session=True,
        text=True,
        **{"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | options,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


@contextmanager
def in_mid_run(folder, *options):
    (folder / "x.yaml").write_text(LONG)

    # A shell that runs the tests in the background would otherwise pass on "ignore SIGINT".
    def hear_ctrl_c():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with started([*SSLMC, "run", "x.yaml", *options], folder, preexec_fn=hear_ctrl_c) as process:
        wait_until(lambda: any(folder.glob("figures/.checkpoints/*.moments")))
        yield process


def kill_a_worker(process):
    next(child for child in process.children() if "LokyProcess" in " ".join(child.cmdline())).kill()


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (lambda process: os.killpg(process.pid, signal.SIGINT), 130),
        (lambda process: process.terminate(), 130),
        (lambda process: process.kill(), -signal.SIGKILL),
        (kill_a_worker, 1),
    ],
    ids=["Ctrl-C", "SIGTERM", "SIGKILL", "killed worker"],
)
def test_a_run_continues_after(fault, status, tmp_path, long_table, cli):
    with in_mid_run(tmp_path, "--jobs", "2") as process:
        children = process.children(recursive=True)
        fault(process)
        errors = process.communicate(timeout=60)[1]
        assert process.returncode == status
        assert "Traceback" not in errors
        assert len(children) >= 2
        wait_until(lambda: all(map(is_gone, children)))
    assert not (tmp_path / "figures/x.csv").exists()
    assert "come from checkpoints" in cli("run", "x.yaml", "--jobs", 1).err
    assert (tmp_path / "figures/x.csv").read_bytes() == long_table


@pytest.mark.parametrize("checkpoints_fit", [False, True])
def test_a_full_disk_leaves_earlier_results_whole(checkpoints_fit, tmp_path, short_table, cli):
    room = len(short_table) - 1 if checkpoints_fit else 200
    (tmp_path / "x.yaml").write_text(SHORT)
    cli("run", "x.yaml", "--set", "seed=1", "--jobs", 1)
    before = {file: file.read_bytes() for file in tmp_path.glob("figures/x.*")}
    full = sslmc(
        "run",
        "x.yaml",
        "--jobs",
        1,
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert full.returncode == 1
    assert "cannot write" in full.stderr
    assert "Traceback" not in full.stderr
    assert before == {file: file.read_bytes() for file in before}
    assert not list(tmp_path.rglob("*.tmp"))
    assert ("come from checkpoints" in cli("run", "x.yaml", "--jobs", 1).err) == checkpoints_fit
    assert (tmp_path / "figures/x.csv").read_bytes() == short_table


def test_two_runs_into_one_folder_on_different_numbers_of_workers(tmp_path, short_table):
    (tmp_path / "x.yaml").write_text(SHORT)
    command = [*SSLMC, "run", "x.yaml", "--jobs"]
    with started([*command, "1"], tmp_path) as one, started([*command, "3"], tmp_path) as other:
        assert [one.wait(90), other.wait(90)] == [0, 0]
    assert (tmp_path / "figures/x.csv").read_bytes() == short_table


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def scheduler(tmp_path):
    address = free_address()
    command = [
        sys.executable,
        "-m",
        "dask",
        "scheduler",
        "--host",
        address,
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    with started(command, tmp_path, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: len(process.net_connections()) >= 2)
        yield address, process


def worker(address, folder, *options):
    command = [
        sys.executable,
        "-m",
        "dask",
        "worker",
        address,
        "--host",
        "127.0.0.1",
        "--nthreads",
        "1",
        "--no-nanny",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    return started([*command, *options], folder, stderr=subprocess.DEVNULL)


GUESS = """
def {name}(sets):
    return sets.rng.integers(3, size=(len(sets.x), 3))

def broken(sets):
    return 1 / 0
"""


def check_own_rules(address, folder, monkeypatch):
    """From a notebook, a --rules file and a module, none of which the workers can import."""
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    for name in ("in_file", "in_module"):
        (folder / f"{name}.py").write_text(GUESS.format(name=name))
    exec(GUESS.format(name="in_notebook"), notebook := {"__name__": "__main__"})
    book = rule_book([folder / "in_file.py"])
    methods = [notebook["in_notebook"], "in_file", import_module("in_module").in_module]
    settings = {"K": 3, "delta": 1, "l_max": 3, "nRep": 12_000}
    configs = {
        "broken": load(settings | {"methods": "broken"}, rules=book),
        "own": load(settings | {"methods": methods}, rules=book),
    }
    outcomes = dict(Batch(configs, Execution(scheduler=address)).outcomes())
    assert outcomes["own"].result._csv == compute(configs["own"], Execution(jobs=1))._csv
    assert isinstance(outcomes["broken"].error, RuleError)
    assert 'in_file.py", line 6, in broken\n    return 1 / 0' in str(outcomes["broken"].error)


def test_a_cluster_gives_the_same_bytes_though_a_worker_dies(
    scheduler, tmp_path, long_table, monkeypatch
):
    address, _ = scheduler
    with worker(address, tmp_path) as doomed, worker(address, tmp_path):
        with in_mid_run(tmp_path, "--scheduler", address) as process:
            doomed.kill()
            assert not (tmp_path / "figures/x.csv").exists()
            assert process.wait(90) == 0
        check_own_rules(address, tmp_path / "elsewhere", monkeypatch)
    assert (tmp_path / "figures/x.csv").read_bytes() == long_table


def test_a_lost_scheduler_is_an_error(scheduler, tmp_path):
    address, server = scheduler
    with worker(address, tmp_path), in_mid_run(tmp_path, "--scheduler", address) as process:
        server.kill()
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert "lost the Dask scheduler" in errors
    assert "Traceback" not in errors


def test_workers_that_are_missing_or_of_another_version(scheduler, tmp_path, cli):
    address, _ = scheduler
    (tmp_path / "x.yaml").write_text(SHORT)
    alone = cli("run", "x.yaml", "--scheduler", address, "--wait", 0.5)
    assert "no worker for 0.5 s" in alone.err
    assert "finished blocks" not in alone.err
    (tmp_path / "older.py").write_text("import sslmc_cli\nsslmc_cli.__version__ = '0.0.1'\n")
    with worker(address, tmp_path, "--preload", "older.py"):
        result = cli("run", "x.yaml", "--scheduler", address)
    assert result.status == 1
    assert "another version of sslmc" in result.err
    assert "0.0.1" in result.err


def test_an_unreachable_scheduler_is_an_error(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(connecting, "CONNECT_SECONDS", 0.5)
    (tmp_path / "x.yaml").write_text(SHORT)
    result = cli("run", "x.yaml", "--scheduler", free_address())
    assert result.status == 1
    assert "no Dask scheduler answered" in result.err
