"""An interrupt is always an interrupt: never a failed figure, a traceback or half a result."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest

import sslmc_cli
from sslmc_cli import pipeline
from sslmc_cli.runner.interrupts import handling_interrupts
from sslmc_cli.runner.tasks import Task
from sslmc_cli.runner.workers import Workers

SMALL = "K: 3\ndelta: 1\nl_max: 2\nnRep: 300\n"


def interrupt():
    signal.raise_signal(signal.SIGTERM)


def linger():
    for _ in range(3000):
        time.sleep(0.01)
    pytest.fail("the interrupt was lost")


def turned_into_an_error():
    try:
        interrupt()
    except KeyboardInterrupt:
        raise ImportError("initialization failed") from None


def in_a_finaliser():
    type("Finalised", (), {"__del__": lambda self: interrupt()})()
    linger()


def during_an_import():
    Path("slow_import.py").write_text(
        "import signal\ntry:\n    signal.raise_signal(signal.SIGTERM)\n"
        "except KeyboardInterrupt:\n    open('aborted', 'w').close()\n"
    )
    __import__("slow_import")
    linger()


@pytest.mark.usefixtures("quick_figures")
@pytest.mark.parametrize("fault", [turned_into_an_error, in_a_finaliser, during_an_import])
def test_an_interrupted_figure_leaves_the_older_result(cli, monkeypatch, fault):
    Path("x.yaml").write_text(SMALL)
    cli("run", "x.yaml")
    before = {file: file.read_bytes() for file in Path("figures").glob("x.*")}
    monkeypatch.setattr(pipeline, "figure_files", lambda *_: fault())
    result = cli("run", "x.yaml", "--set", "seed=1")
    assert (result.status, result.out) == (130, "")
    assert result.err == "interrupted; the same command continues from the checkpoints\n"
    assert before == {file: file.read_bytes() for file in Path("figures").glob("x.*")}
    assert not Path("aborted").exists()


def test_an_interrupt_speaks_of_checkpoints_only_if_there_are_some(cli, monkeypatch):
    Path("x.yaml").write_text("experiment: disjoint\nK: 3\nl: 5")
    monkeypatch.setattr(pipeline, "figure_files", lambda *_: interrupt())
    assert cli("run", "x.yaml").err == "interrupted\n"


def test_ctrl_c_at_start_up_prints_nothing(tmp_path):
    (tmp_path / "typer.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)")
    result = subprocess.run(
        [sys.executable, "-m", "sslmc_cli", "lk", "3"],
        cwd=tmp_path,
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    assert (result.returncode, result.stdout, result.stderr) == (130, b"", b"")


def test_a_starting_worker_hears_no_interrupt(capfd):
    has_answered, pestered = threading.Event(), set()

    def pester():
        while not has_answered.wait(0.005):
            for worker in multiprocessing.active_children():
                pestered.add(worker.pid)
                for number in (signal.SIGINT, signal.SIGTERM):
                    os.kill(worker.pid, number)

    with closing(Workers(2, print)) as pool:
        (thread := threading.Thread(target=pester)).start()
        try:
            ((_, done),) = pool.stream(iter([Task(os.getpid, "x")]))
        finally:
            has_answered.set()
            thread.join()
    assert done.value in pestered
    assert capfd.readouterr().err == ""


@pytest.mark.filterwarnings("error")
def test_a_stream_that_is_broken_off_prints_nothing_and_leaves_no_worker(capfd):
    """Just after a task was sent, which is when joblib's own thread can fail."""
    pool = Workers(2, print)
    with pytest.raises(ZeroDivisionError):
        list(pool.stream(Task(os.getpid, 1 / left) for left in (2, 1, 0)))
    pool.close()
    assert (capfd.readouterr().err, multiprocessing.active_children()) == ("", [])


def test_an_interrupt_between_two_renames_waits_for_the_last(tmp_path, monkeypatch, quick_figures):
    rename = Path.replace

    def interrupted(draft, target):
        rename(draft, target)
        if target.stem == "result":  # and not the .gitignore, which is written before the run
            interrupt()

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt), handling_interrupts([signal.SIGTERM]):
        sslmc_cli.run({"experiment": "disjoint", "K": 2, "l": 1}, out=tmp_path)
    assert len(list(tmp_path.glob("result.*"))) == 4
