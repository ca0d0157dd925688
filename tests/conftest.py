import gc
import os
import sys
from types import SimpleNamespace

from sslmc_cli.figures.signature import UNSIGNED, signed
from sslmc_cli.runner import progress

# Tests run side by side, so each keeps to one thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from sslmc_cli.cli import main
from sslmc_cli.runner import blocks

gc.set_threshold(50_000)  # or a twelfth of the time goes on looking for garbage
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path, own_imports):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(progress, "FIRST_LINE_SECONDS", 3600)  # so a slow machine says the same

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sslmc", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run


@pytest.fixture
def quick_figures(monkeypatch):
    """For tests of files and failures, which need not wait for matplotlib."""

    def drawn(result, name, formats):
        return {
            f"{name}.{suffix}": signed(f"{UNSIGNED}\n{result._csv}".encode()) for suffix in formats
        }

    monkeypatch.setattr("sslmc_cli.pipeline.figure_files", drawn)
    monkeypatch.setattr("sslmc_cli.results.result.Result.figure_notes", [])


@pytest.fixture
def trials(monkeypatch):
    """The size of each block that is computed in this process."""
    computed, run_bundle = [], blocks.Bundle.run
    monkeypatch.setattr(blocks.Bundle, "run", lambda b: computed.extend(b.sizes) or run_bundle(b))
    return computed


@pytest.fixture
def own_imports(monkeypatch, tmp_path):
    """The test's folder can be imported from. What it and --rules leave behind is forgotten."""
    monkeypatch.syspath_prepend(tmp_path)
    before = set(sys.modules)
    yield
    for name in sys.modules.keys() - before:
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        if str(file).startswith(str(tmp_path)):
            del sys.modules[name]
