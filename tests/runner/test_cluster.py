"""What can differ or go wrong on a cluster. Schedulers run in this process, on 127.0.0.1."""

import pickle
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import dask
import numpy as np
import pytest
from distributed import LocalCluster, Security

from sslmc_cli.pipeline import compute, load
from sslmc_cli.runner import blocks, cluster, on_worker
from sslmc_cli.runner.tasks import Task, attempt
from sslmc_cli.runner.trials import Execution

pytestmark = pytest.mark.usefixtures("quick_figures")

SMALL = "K: 3\ndelta: 1\nl_max: 2\nnRep: 300\n"


def local_cluster(workers, **options):
    return LocalCluster(
        n_workers=workers,
        processes=False,
        memory_limit=0,  # or each worker counts all of pytest's memory as its own, and pauses
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        **{"protocol": "tcp://", "threads_per_worker": 1} | options,
    )


@pytest.fixture
def run(cli):
    Path("x.yaml").write_text(SMALL)
    return lambda *options: cli("run", "x.yaml", "--fresh", *options)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--scheduler", ""], 2, "--scheduler is empty"),
        (["--scheduler", " "], 2, "--scheduler is empty"),
        (["--wait", "nan"], 2, "--wait must be 0 or more"),
        (["--wait", "60"], 0, "--wait has no effect without --scheduler"),
    ],
)
def test_no_option_is_ignored_in_silence(run, options, status, message):
    result = run(*options)
    assert result.status == status
    assert message in result.err


@pytest.fixture
def wanted():
    return {
        "Python": on_worker.python_version(),
        "code": blocks.code_fingerprint(),
        **blocks.versions(),
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Python": "3.99"}, f"a worker runs Python {on_worker.python_version()}, not 3.99"),
        ({"numpy": "1.0"}, "another version of numpy: 2."),
        ({"code": "edited"}, "the same number, but other code"),
    ],
)
def test_a_worker_names_its_difference_and_never_loads_the_task(wanted, change, message):
    assert message in on_worker.run_checked(wanted | change, b"loading this would raise", [])


def test_a_worker_without_numba_says_so(wanted, monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    task = pickle.dumps(partial(attempt, partial(__import__, "numba")))
    assert on_worker.run_checked(wanted, task, []).startswith("a worker cannot import numba")


def test_the_check_needs_only_python(wanted):
    """With no site-packages, as where sslmc is missing."""
    names = {
        "source": Path(on_worker.__file__).read_text(),
        "names": {},
        "wanted": wanted,
        "task": b"",
        "arrays": [],
    }
    program = f"print(eval({cluster.CHECK_AND_RUN!r}, {names!r}))"
    said = subprocess.check_output([sys.executable, "-I", "-S", "-c", program], text=True)
    assert said.startswith("a worker cannot import sslmc")


def test_work_is_queued_before_any_worker_comes_and_enough_to_grow(monkeypatch):
    class EnoughError(Exception):
        pass

    monkeypatch.setattr("sslmc_cli.runner.trials.REPORT_SECONDS", -1)
    monkeypatch.setattr(blocks, "BUNDLE_BLOCKS", 2)
    targets = []
    with local_cluster(0) as dask_cluster:

        def worker_arrives(note):
            assert "waiting up to inf s" in note
            dask_cluster.scale(1)

        def ask_for_size(*work):
            targets.append(dask_cluster.scheduler.adaptive_target())
            # From the fourth on, the scheduler knows how long a task takes.
            if (len(targets) > 3 and targets[-1] > 1) or len(targets) == 100:
                raise EnoughError

        how = Execution(
            scheduler=dask_cluster.scheduler_address,
            wait=float("inf"),
            note=worker_arrives,
            progress=ask_for_size,
        )
        with pytest.raises(EnoughError):
            compute(load({"K": 3, "delta": 1, "l_max": 50, "nRep": 1e9}), how)
    assert targets[-1] > 1


def test_workers_that_are_missing_or_of_another_version(run, monkeypatch):
    with local_cluster(0) as dask_cluster:
        alone = run("--scheduler", dask_cluster.scheduler_address, "--wait", 0.1)
        assert "no worker for 0.1 s" in alone.err
        assert "finished blocks" not in alone.err
        dask_cluster.scale(1)
        monkeypatch.setattr(cluster, "versions", lambda: blocks.versions() | {"sslmc": "0.0.1"})
        result = run("--scheduler", dask_cluster.scheduler_address)
    assert result.status == 1
    assert "another version of sslmc" in result.err
    assert "0.0.1" in result.err


def certificate(name):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    subprocess.run(
        [*command.split(), "-keyout", f"{name}.key", "-out", name], check=True, capture_output=True
    )
    return name


def client_settings(authority, certificate):
    tls = {"ca-file": authority, "client.cert": certificate, "client.key": f"{certificate}.key"}
    return dask.config.set({f"distributed.comm.tls.{key}": value for key, value in tls.items()})


@pytest.mark.skipif(not shutil.which("openssl"), reason="it makes the certificates")
def test_tls_works_and_its_failures_are_named(run, monkeypatch):
    good, other = certificate("good"), certificate("other")
    keys = {
        f"tls_{role}_{part}": file
        for role in ("client", "scheduler", "worker")
        for part, file in (("cert", good), ("key", f"{good}.key"))
    }
    security = Security(tls_ca_file=good, require_encryption=True, **keys)
    with local_cluster(1, protocol="tls://", security=security) as dask_cluster:
        address = dask_cluster.scheduler_address
        with client_settings(good, good):
            assert run("--scheduler", address).status == 0
        monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
        assert "TLS needs DASK_DISTRIBUTED__COMM__TLS__CA_FILE" in run("--scheduler", address).err
        assert (
            "if it uses TLS, write tls://" in run("--scheduler", address.replace("tls", "tcp")).err
        )
        for files, message in [
            ((good, "missing"), "the TLS files cannot be used"),
            ((other, good), f"TLS with {address} failed (self"),
            ((good, other), "TLS with"),
        ]:
            with client_settings(*files):
                assert message in run("--scheduler", address).err


def test_a_workers_scikit_learn_is_checked_where_a_learner_needs_it(run, monkeypatch):
    monkeypatch.setattr("sklearn.__version__", "0.1")
    with local_cluster(1) as workers:
        assert run("--scheduler", workers.scheduler_address).status == 0
        done = run("--scheduler", workers.scheduler_address, "--set=learner=kmeans", "--set=u=20")
    assert "a worker has another version of scikit-learn: 0.1" in done.err


def test_a_users_estimator_gives_on_a_cluster_what_it_gives_here(run):
    Path("mine.py").write_text("from sklearn.svm import SVC\nsvm = SVC()")
    Path("x.yaml").write_text("experiment: compare\ndata: sklearn:iris\nfits: 2\nnRep: 4")
    options = ("--rules", "mine.py", "--set=methods=em,svm")
    assert run(*options, "--out", "here").status == 0
    with local_cluster(1) as workers:
        assert run(*options, "--scheduler", workers.scheduler_address).status == 0
    assert Path("figures/x.csv").read_bytes() == Path("here/x.csv").read_bytes()


@pytest.mark.parametrize(
    ("address", "problem"),
    [
        ("127.0.0.1", "it is not a host and a port"),
        ("tcp://127.0.0.1", "it is not a host and a port"),
        ("tls://127.0.0.1:", "it is not a host and a port"),
        ("tcp://127.0.0.1:PORT", "it is not a host and a port"),
        ("127.0.0.1:87860", "the port must be from 1 to 65535"),
        ("http://127.0.0.1:8787", "Dask has no protocol 'http'"),
        ("tcp://:8786", "'' is not a valid host name"),
        ("tcp:/127.0.0.1:8786", "it is not a host and a port"),
        ("tcp://HOST:8786", "the host 'HOST' was not found"),
    ],
)
def test_a_bad_address_is_refused_without_connecting(run, monkeypatch, address, problem):
    def know_no_name(*arguments):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", know_no_name)
    monkeypatch.setattr("distributed.Client", lambda *_, **__: pytest.fail("it connected"))
    result = run("--scheduler", address)
    assert result.status == 2
    assert f"--scheduler {address}: {problem}; write tcp://HOST:PORT" in result.err


def sum_when_open(gate, numbers):
    while not gate.exists():
        time.sleep(0.01)
    return numbers.sum()


def kill_first_blocks_workers(workers, most, is_given_up):
    """Drop each worker that is handed the first block, until it is given up. Return how many."""
    scheduler = workers.scheduler

    async def kill_one():
        for key, task in scheduler.tasks.items():
            if key.startswith("sslmc") and task.processing_on and task.priority[0] == 0:
                address = task.processing_on.address
                await scheduler.remove_worker(address, stimulus_id="test", close=False)
                return 1
        return 0

    killed, deadline = 0, time.monotonic() + 30
    while killed < most and not is_given_up() and time.monotonic() < deadline:
        killed += workers.sync(kill_one)
        time.sleep(0.01)
    return killed


@pytest.mark.parametrize(("deaths", "survives"), [(8, True), (12, False)])
def test_a_node_may_die_but_a_block_may_not_kill_for_ever(tmp_path, monkeypatch, deaths, survives):
    """The worst case: each worker that is handed the first block is the next to die."""
    monkeypatch.setattr(cluster, "SETTLE_SECONDS", 0)
    shared = np.ones(2**18)
    # The other blocks queue behind the first. At the gate they could hold up the array for ever.
    tasks = [Task(partial(sum_when_open, tmp_path / "open", shared), "first")]
    tasks += [Task(partial(np.sum, shared), owner) for owner in ("first", "second")]
    with (
        ThreadPoolExecutor() as pool,  # closed last, so that a stream that hangs is ended first
        local_cluster(deaths + 6) as workers,
        closing(cluster.Cluster(workers.scheduler_address, 30, print)) as client,
    ):
        results = []
        streaming = pool.submit(results.extend, client.stream(iter(tasks)))
        try:
            killed = kill_first_blocks_workers(workers, deaths, lambda: results)
        finally:
            (tmp_path / "open").touch()
        streaming.result()
        outcomes = [done.value or str(done.error) for _, done in results]
    # Dask may blame the block's array for a death too, so the block can be given up one sooner.
    assert killed == deaths if survives else 8 < killed <= deaths
    assert outcomes == [2**18 if survives else cluster.KILLED_WORKERS] * 2 + [2**18]


def test_the_wait_for_a_worker_starts_when_work_is_submitted(monkeypatch):
    """An adaptive cluster has no worker between two batches, however long that pause is."""
    pause = [0]
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + pause[0])
    monkeypatch.setattr(cluster, "time", clock)
    with local_cluster(0) as workers:
        client = cluster.Cluster(workers.scheduler_address, 30, lambda note: workers.scale(1))
        with closing(client):
            for batch in (1, 2):
                assert list(client.stream(iter([]))) == []
                ((_, done),) = client.stream(iter([Task(partial(int, batch), "case")]))
                assert done.value == batch
                workers.scale(0)
                while workers.scheduler.workers or workers.workers:
                    time.sleep(0.01)
                pause[0] += 3600


ESTIMATORS = """
import time, warnings
from sklearn import dummy, exceptions

class Slow(dummy.DummyClassifier):
    def fit(self, X, y):
        time.sleep(0.002)  # so that the threads overlap
        if self.strategy == "uniform":
            warnings.warn("stopped", exceptions.ConvergenceWarning)
        return super().fit(X, y)

stuck, settled = Slow(strategy="uniform"), Slow()
"""


def test_convergence_is_reported_rightly_by_a_worker_with_several_threads(run, monkeypatch):
    monkeypatch.setattr(blocks, "BUNDLE_BLOCKS", 1)
    Path("mine.py").write_text(ESTIMATORS)
    Path("x.yaml").write_text(
        "experiment: compare\ndata: sklearn:iris\nlearner: kmeans\nl: 30\nfits: 12\nnRep: 36\n"
        "methods: [stuck, settled, label_spreading]"
    )
    with local_cluster(1, threads_per_worker=4) as workers:
        done = run("--rules", "mine.py", "--scheduler", workers.scheduler_address)
    (note,) = (line for line in done.err.splitlines() if "converge" in line)
    assert "stuck" in note
    assert "in 100.00% of its fits" in note
    assert "settled" not in note
