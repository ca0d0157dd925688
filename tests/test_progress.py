"""Long work is never silent."""

import threading

import pytest

from sslmc_cli.cli import console
from sslmc_cli.runner import heartbeat
from sslmc_cli.runner.heartbeat import Pace


def test_the_time_left_is_guessed_and_then_measured():
    now = 0
    pace = Pace(lambda: now)
    now = 5
    assert pace.status == "still working after 0:00:05"
    pace.report(0, 100)
    now = 15
    assert pace.status == "working, roughly 0:01:30 left"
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
