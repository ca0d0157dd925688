"""Long work is never silent, and a run leaves no trace in its caller's process."""

import csv
import gc
import multiprocessing
import os
import random
import signal
import sys
import threading
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import sslmc_cli
from sslmc_cli.cli import console
from sslmc_cli.pipeline import compute, load
from sslmc_cli.runner import heartbeat, notebook
from sslmc_cli.runner.execution import Execution
from sslmc_cli.runner.heartbeat import Pace


class EnoughError(Exception):
    pass


def test_the_time_left_is_guessed_and_then_measured():
    now = 0
    pace = Pace(lambda: now)
    now = 5
    assert pace.status == "still working after 0:00:05"
    pace.report(0, 100)
    now = 15
    assert pace.status == "working, roughly 0:01:30 left"
    pace.report(0.001, 100)  # too little to tell the speed
    assert pace.status == "working, roughly 0:01:40 left"
    now = 25
    pace.report(10, 90)  # half as fast as guessed
    assert pace.status == "12% done, about 0:03:00 left"
    now = 85
    assert pace.status == "41% done, about 0:02:00 left"
    now = 300
    assert pace.status == "still working after 0:05:00, which is longer than expected"


@pytest.fixture
def heard(monkeypatch):
    """Waits, as a long step would, until so many more lines are said, and returns them."""
    monkeypatch.setattr(console, "FIRST_LINE_SECONDS", 0)
    monkeypatch.setattr(console, "LONGEST_GAP_SECONDS", 0)
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.01)
    lines, spoken = [], threading.Condition()

    def listen(text):
        with spoken:
            lines.append(text)
            spoken.notify()

    def wait(count):
        with spoken:
            lines.clear()
            assert spoken.wait_for(lambda: len(lines) >= count, timeout=30)
            return lines[-count:]

    monkeypatch.setattr(console, "complain", listen)
    return wait


def test_progress_goes_on_speaking_without_reports(heard):
    with console.progress("outer"):
        assert all(line.startswith("outer: still working after") for line in heard(2))
        with console.progress("inner") as report:
            report(0, 7000)
            assert all(line.startswith("inner: working, roughly 1:5") for line in heard(2))
        assert heard(1)[0].startswith("outer")
    assert "sslmc heartbeat" not in [thread.name for thread in threading.enumerate()]


def test_a_command_that_reports_nothing_still_speaks(cli, heard, monkeypatch):
    lines = []
    monkeypatch.setattr(
        "sslmc_cli.theory.min_labels.min_labels", lambda K: lines.extend(heard(1)) or 1.0
    )
    assert cli("lk", 2).out == "1\n"
    assert lines[0].startswith("lk: still working after")


def test_the_first_estimate_counts_closed_forms_and_regions():
    def first_guess(config):
        def report(done, left):
            raise EnoughError(left)

        with pytest.raises(EnoughError) as stop:
            compute(load(config), Execution(jobs=1, progress=report))
        return stop.value.args[0]

    assert first_guess({"experiment": "min_labels", "K": 5000, "samples": 20_000}) > 60
    assert first_guess({"K": 3, "delta": 1, "l": 10**7}) > 60
    gammas = [{"family": "gamma", "a": 2 + place} for place in range(100)]
    assert first_guess({"components": gammas, "l": 1, "nRep": 1}) > 2


@pytest.mark.filterwarnings("ignore:stderr")
def test_a_long_run_shows_progress_in_a_notebook_and_none_in_a_script(monkeypatch, capfd):
    shown, is_shown = [], threading.Event()

    def display(forms, **options):
        shown.append(forms["text/plain"])
        is_shown.set()
        return SimpleNamespace(update=display)

    def slow(sets):
        assert is_shown.wait(30)
        return np.zeros((len(sets.x), 2))

    monkeypatch.setattr(notebook, "QUIET_SECONDS", 0)
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.01)
    config = {"K": 2, "delta": 1, "l": 1, "nRep": 50}
    with monkeypatch.context() as patch:
        shell = SimpleNamespace(kernel=object())
        patch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
        patch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
        sslmc_cli.run(config | {"methods": [slow]})
    assert "working" in shown[0]
    assert shown[-1] == ""
    shown.clear()
    sslmc_cli.run(config | {"nRep": 10**6})
    assert (shown, *capfd.readouterr()) == ([], "", "")


def test_run_changes_no_global_state(tmp_path):
    import matplotlib
    from threadpoolctl import threadpool_info

    def state():
        return (
            [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
            signal.pthread_sigmask(signal.SIG_BLOCK, []),
            (sys.unraisablehook, sys.stdout, sys.stderr, [*sys.path], os.getcwd(), {**os.environ}),
            (
                [*warnings.filters],
                csv.field_size_limit(),
                gc.get_threshold(),
                gc.get_freeze_count(),
            ),
            (random.getstate(), np.geterr(), threadpool_info(), repr(matplotlib.rcParams)),
            (multiprocessing.active_children(), multiprocessing.get_start_method(allow_none=True)),
        )

    config = {"K": 2, "delta": 1, "l": 1}
    sslmc_cli.run(config, out=tmp_path)  # libraries set things up as they load
    import joblib  # noqa: F401

    before = state()
    sslmc_cli.run(config | {"seed": 1}, out=tmp_path, jobs=2)
    assert state() == before
