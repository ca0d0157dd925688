"""What a fresh Jupyter kernel shows, with no magic and no pyplot."""

import json
import re
import sys
from base64 import b64decode

import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from support import ROOT

PNG = b"\x89PNG"
STATE = """
import csv, logging, signal, warnings, matplotlib, numpy
def state():
    return (
        csv.field_size_limit(),
        dict.copy(matplotlib.rcParams),
        numpy.geterr(),
        numpy.random.get_state()[1].tolist(),
        signal.getsignal(signal.SIGTERM),
        logging.getLogger("matplotlib.mathtext").level,
    )
before = state()
"""


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    """Runs code in one kernel, and returns the forms of all that it shows."""
    folder = tmp_path_factory.mktemp("notebook")
    (folder / "here").mkdir()
    spec = {
        "argv": [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "env": {"PYTHONPATH": str(ROOT), "IPYTHONDIR": str(folder / "ipython")},
    }
    (folder / "here/kernel.json").write_text(json.dumps(spec))
    manager = KernelManager(
        kernel_name="here",
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[str(folder)]),
        connection_file=str(folder / "connection.json"),
    )
    manager.start_kernel(cwd=folder)
    client = manager.client()

    def run(code):
        messages = []
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=120)
        assert reply["content"]["status"] == "ok", reply["content"]
        return [message["content"]["data"] for message in messages if "data" in message["content"]]

    try:
        client.start_channels()
        client.wait_for_ready(timeout=60)
        run(STATE)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_notebook_shows_results_figures_and_progress_and_keeps_its_state(cell):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    shown = cell(re.search(r"```python\n(.*?)```", readme, re.S)[1])[-1]
    assert b64decode(re.search(r'base64,([^"]+)', shown["text/html"])[1]).startswith(PNG)
    assert shown["text/html"].count("<tr>") == 5
    assert re.search(r"0.25 +pcssl +30 ", shown["text/plain"])

    (picture,) = cell("result.figure")
    assert b64decode(picture["image/png"]).startswith(PNG)
    (changed,) = cell(r"result.figure.axes[0].set_title(r'$\delta$'); result.figure")
    assert changed["image/png"] != picture["image/png"]

    *progress, named = cell(
        "import time, sslmc_cli.runner.progress as notebook\n"
        "notebook.QUIET_SECONDS = 0\n"
        "def slow(sets):\n"
        "    time.sleep(0.6)\n"
        "    return sets.labels[:, :2]\n"
        "cases = [{'name': '<b>$1'}, {'name': '$2'}]\n"
        "config = {'K': 2, 'delta': 1, 'l': 2, 'nRep': 9, 'methods': [slow], 'cases': cases}\n"
        "sslmc_cli.run(config, out='.', jobs=1)"
    )
    assert "sslmc: " in progress[0]["text/plain"]
    assert progress[-1]["text/plain"] == ""
    assert "<td>&lt;b&gt;<span>$</span>1</td>" in named["text/html"]

    (unchanged,) = cell(
        "import sys, pathlib\nfrom sslmc_cli.results.redrawing import redraw\n"
        "redraw(pathlib.Path('result.csv'), ['pdf'], {}, ['ggplot'])\n"
        "state() == before, 'matplotlib.pyplot' in sys.modules"
    )
    assert unchanged["text/plain"] == "(True, False)"
