"""Long work is never silent, and a run leaves no trace in its caller's process."""

import csv
import gc
import multiprocessing
import os
import random
import re
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import sslmc_cli
from sslmc_cli.cli import console
from sslmc_cli.pipeline import compute, load
from sslmc_cli.runner import progress
from sslmc_cli.runner.trials import Execution


@pytest.fixture
def heard(monkeypatch):
    """Waits, as a long step would, until so many more lines are said, and returns them."""
    monkeypatch.setattr(progress, "FIRST_LINE_SECONDS", 0)
    monkeypatch.setattr(progress, "LONGEST_GAP_SECONDS", 0)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "REPEAT_SECONDS", 0.01)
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
    with console.showing_progress("outer"):
        assert all(line.startswith("outer: still working after") for line in heard(2))
        report = console.begin_step("inner")
        assert all(line.startswith("inner: still working after") for line in heard(2))
        for done in (1, 2, 3):
            report(done, 9 - done, "3 of 9 fits")
            said = heard(2)[-1]
        assert re.fullmatch(r"inner: 33% done, about 0:00:\d\d left \(3 of 9 fits\)", said)
    assert "sslmc progress" not in [thread.name for thread in threading.enumerate()]


def test_a_command_that_reports_nothing_still_speaks(cli, heard, monkeypatch):
    lines = []
    monkeypatch.setattr(
        "sslmc_cli.theory.min_labels.min_labels", lambda K: lines.extend(heard(1)) or 1.0
    )
    assert cli("lk", 2).out == "1\n"
    assert lines[0].startswith("lk: still working after")


@pytest.mark.parametrize(
    "config",
    [
        {"experiment": "disjoint", "K": [3, 4, 5], "l": 5},
        {"experiment": "regions", "K": 3, "delta": [1, 2, 3]},
        {"K": 3, "delta": 1, "l": 1, "nRep": 15_000},
    ],
    ids=["closed forms", "regions", "trials"],
)
def test_the_time_left_counts_every_kind_of_work(config, monkeypatch):
    monkeypatch.setattr("sslmc_cli.runner.trials.REPORT_SECONDS", -1)
    reports = []
    compute(load(config), Execution(jobs=1, progress=lambda *work: reports.append(work[:2])))
    done, left = np.transpose(reports)
    assert np.all(np.diff(done) > 0)
    assert left[-2] > 0 == left[-1]


@pytest.mark.filterwarnings("ignore:where few or no trials fail")
def test_a_long_run_shows_progress_in_a_notebook_and_none_in_a_script(monkeypatch, capfd):
    shown, is_shown = [], threading.Event()

    def display(forms, **options):
        shown.append(forms["text/plain"])
        is_shown.set()
        return SimpleNamespace(update=display)

    def slow(sets):
        assert is_shown.wait(30)
        return np.zeros((len(sets.x), 2))

    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "REPEAT_SECONDS", 0.01)
    config = {"K": 2, "delta": 1, "l": 1, "nRep": 50}
    with monkeypatch.context() as patch:
        shell = SimpleNamespace(kernel=object())
        patch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
        patch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
        sslmc_cli.run(config | {"methods": [slow]})
    assert "working" in shown[0]
    assert shown[-1] == ""
    shown.clear()
    sslmc_cli.run(config | {"nRep": 10**4})
    assert (shown, *capfd.readouterr()) == ([], "", "")


def test_runs_from_three_threads_at_once_work_and_change_no_global_state(tmp_path):
    import matplotlib
    from threadpoolctl import threadpool_info, threadpool_limits

    def state():
        return (
            [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
            signal.pthread_sigmask(signal.SIG_BLOCK, []),
            (sys.unraisablehook, threading.excepthook, sys.stdout, sys.stderr),
            ([*sys.path], os.getcwd(), {**os.environ}),
            (
                [*warnings.filters],
                csv.field_size_limit(),
                gc.get_threshold(),
                gc.get_freeze_count(),
            ),
            (random.getstate(), np.geterr(), threadpool_info(), repr(matplotlib.rcParams)),
            (multiprocessing.active_children(), multiprocessing.get_start_method(allow_none=True)),
        )

    def run(place, jobs=None):
        config = {"K": 2, "delta": 1, "l": 1, "nRep": 12_000}
        sslmc_cli.run(config, out=tmp_path / str(place), jobs=jobs)
        return {file.name: file.read_bytes() for file in (tmp_path / str(place)).glob("result.*")}

    alone = run("alone")  # libraries set things up as they load
    import joblib  # noqa: F401

    with threadpool_limits(3), matplotlib.rc_context({"font.size": 33}):
        before = state()
        with ThreadPoolExecutor(3) as threads:  # two of them share a folder, and want workers
            assert list(threads.map(run, "aab", [2, 2, 1])) == [alone] * 3
        assert state() == before


def test_a_note_arrives_under_exec_with_no_module():
    code = "import sslmc_cli\nresult = sslmc_cli.run({'K': 3, 'delta': 9, 'l': 40, 'nRep': 20})"
    with pytest.warns(UserWarning, match="few or no trials fail") as notes:
        exec(code, names := {})
    assert (notes[0].filename, list(names["result"].table["nRep"])) == ("<string>", [20, 20])
