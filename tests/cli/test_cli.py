"""The commands, their files and their exit statuses."""

import json
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from support import DATA, ROOT

import sslmc_cli
from sslmc_cli.cli import console
from sslmc_cli.figures import style
from sslmc_cli.pipeline import load
from sslmc_cli.replication import SECTIONS, printed_numbers
from sslmc_cli.runner import progress
from sslmc_cli.runner.trials import Runner

SMALL = "K: 3\ndelta: [0.25, 1]\nl_max: 5\nnRep: 300\n"
COUNTS = "components: [{family: poisson, mu: 1}, {family: binom, n: 9, p: 0.5}]"
COLUMNS = "K delta sigma bias method l nRep error stderr bayes_error excess gap gap_stderr"
COLUMNS += " excess_low excess_high"


def files(folder="figures"):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir() if file.is_file()}


@pytest.fixture(scope="module")
def first_run():
    return {}


@pytest.fixture
def small(cli, first_run, tmp_path_factory):
    """It runs once. Later tests get a copy of its folder."""
    if not first_run:
        Path("x.yaml").write_text(SMALL)
        first_run.update(said=cli("run", "x.yaml"), folder=tmp_path_factory.mktemp("small"))
        shutil.copytree(".", first_run["folder"], dirs_exist_ok=True)
    shutil.copytree(first_run["folder"], ".", dirs_exist_ok=True)
    return first_run["said"]


@pytest.fixture
def drawn_without_files(monkeypatch):
    """Every artist is drawn, but no layout is solved and no pixel is painted."""

    def render(figure, formats):
        figure.set_layout_engine(None)
        figure.draw_without_rendering()
        return dict.fromkeys(formats, b"")

    monkeypatch.setattr(style, "render", render)


def test_run_writes_four_files_and_a_summary(small, tmp_path):
    assert small.status == 0
    assert set(files()) == {"x.csv", "x.json", "x.png", "x.pdf"}
    assert list(pd.read_csv("figures/x.csv")) == [*COLUMNS.split(), "case"]
    assert "pcssl" in small.out
    assert "figures/x.csv" in small.out
    assert str(tmp_path.parent) not in (manifest := Path("figures/x.json").read_text())
    assert set(json.loads(manifest)["versions"]) == {"sslmc", "numpy", "scipy"}


@pytest.mark.usefixtures("small")
def test_a_manifest_python_and_plot_all_repeat_the_bytes(cli):
    first = files()
    assert cli("run", "figures/x.json", "--out", "again").status == 0
    result = sslmc_cli.run("x.yaml", out="python")
    assert files("again") == files("python") == first
    assert len(result.figure.axes) == 2
    pd.testing.assert_frame_equal(
        pd.DataFrame(result.table), pd.read_csv("figures/x.csv"), check_dtype=False
    )
    Path("figures/x.png").unlink()
    assert cli("plot", "figures/x.csv", "--format", "svg,pdf,png").status == 0
    assert files().items() > first.items()


@pytest.mark.usefixtures("small")
def test_plot_takes_a_table_that_was_sorted_and_saved_again(cli):
    before = files()["x.png"]
    table = pd.read_csv("figures/x.csv").sort_values(["method", "l"], ascending=False)
    table.to_csv("figures/x.csv", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    assert cli("plot", "figures/x.csv").status == 0
    assert files()["x.png"] == before
    table.drop(columns="excess").to_csv("figures/x.csv", index=False)
    assert "no column 'excess'" in cli("plot", "figures/x.csv").err


@pytest.mark.usefixtures("drawn_without_files")
def test_results_in_format_1_still_open(cli):
    shutil.copytree(DATA / "format_1", "old")
    assert cli("plot", "old/stored.csv").status == 0
    assert cli("run", "old/stored.json").status == 0
    old, new = pd.read_csv("old/stored.csv"), pd.read_csv("figures/stored.csv")
    pd.testing.assert_frame_equal(
        old[["name", "method", "l", "bayes_error"]], new[["name", "method", "l", "bayes_error"]]
    )


@pytest.mark.parametrize(
    "path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.stem
)
def test_each_committed_table_belongs_to_its_config_and_draws(cli, path):
    for suffix in (".csv", ".json"):
        shutil.copy(ROOT / "figures" / path.with_suffix(suffix).name, ".")
    assert load(f"{path.stem}.json") == load(path)
    assert cli("plot", f"{path.stem}.csv", "--format", "svg").status == 0
    drawn = {group.get("id", "") for group in ElementTree.parse(f"{path.stem}.svg").iter()}
    assert {"axes_1", "line2d_1", "text_1"} <= drawn


@pytest.mark.parametrize(
    "config",
    [
        "K: [2, 3]\ndelta: 1..8\nl: 0\nnRep: 1",
        "K: 2\ndelta: 1\nseed: [1, 1e20]\nl: [1]\nnRep: 9\nyscale: log\nxscale: log",
        "delta: 1\npriors: [[0.5, 0.5], [0.2, 0.8]]\nl: 2\nnRep: [9, 20]\nregions: yes",
        "K: 3\ndelta: 3\nu: [50, 100, 200, inf]\nl_max: 3\nnRep: 20\nplot: difference",
        "K: 3\ndelta: 1\ncases: [{l: [1]}, {l: [2], methods: pcssl}]\nnRep: 9\ntarget_stderr: 0.5",
        "experiment: bounds\nl_max: 9\n" + COUNTS,
        "experiment: regions\n" + COUNTS,
        "experiment: min_labels\nnRep: 99\ncases: [{K: 5}, {priors: [0.4, 0.6]}, {K: 3, eta: 0.2}]",
        "experiment: min_labels\nK: 3\nsamples: 50\nbins: [0, 5]",
        "experiment: disjoint\nK: 4\nl: [3, 1]",
        "experiment: castelli_cover\ndelta: 1\nl: 0\nu: 0\nnRep: 9",
        "experiment: regions\nK: 3\ndelta: 2",
    ],
    ids=lambda text: text[:40],
)
@pytest.mark.usefixtures("drawn_without_files")
def test_unusual_configs_run_and_draw(cli, config):
    Path("x.yaml").write_text(config)
    assert cli("run", "x.yaml").status == 0
    assert len(pd.read_csv("figures/x.csv")) > 0


@pytest.mark.usefixtures("drawn_without_files")
def test_users_text_stays_text(cli):
    Path("x.yaml").write_text(
        SMALL + "title: $5 vs $10\nxlabel: $\\foo$\ncases: [{name: =1+1}, {name: $\\bar$}]"
    )
    assert cli("run", "x.yaml").status == 0
    assert set(pd.read_csv("figures/x.csv")["name"]) == {"'=1+1", r"$\bar$"}
    result = sslmc_cli.run("x.yaml")
    assert set(result.table["name"]) == {"=1+1", r"$\bar$"}
    assert result.figure.get_suptitle() == r"\$5 vs \$10"
    assert "\x1b" not in cli("run", "x.yaml", "--set", "\x1b[2J=1").err


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "nRep=9", "missing.yaml"], "missing.yaml: No such file"),
        (["--set", "K=1"], "--set K=1: K: must be at least 2"),
        (["--set", "delta=0,25"], "0.25"),
        (["--set", "nRep"], "KEY=VALUE"),
        (["--out", "x.yaml/inside"], "cannot write to the folder"),
        (["--jobs", "0"], "--jobs"),
        (["figures/x.json"], "would both write x.csv"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(cli, arguments, message):
    before = files(), files("figures/.checkpoints")
    result = cli("run", "x.yaml", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert (files(), files("figures/.checkpoints")) == before


@pytest.mark.usefixtures("small")
def test_a_failed_figure_does_not_cost_the_table(cli, monkeypatch):
    monkeypatch.setattr(style, "render", lambda *_: 1 / 0)
    assert cli("run", "x.yaml", "--set", "nRep=77").status == 1
    assert set(files()) == {"x.csv", "x.json"}
    assert set(pd.read_csv("figures/x.csv")["nRep"]) == {77}


@pytest.mark.usefixtures("quick_figures")
def test_progress_in_a_log_is_plain_lines(cli, monkeypatch):
    said, complain, close = threading.Event(), console.complain, Runner.close
    for name in ("QUIET_SECONDS", "FIRST_LINE_SECONDS", "LONGEST_GAP_SECONDS"):
        monkeypatch.setattr(progress, name, 0)
    monkeypatch.setattr(
        console, "complain", lambda text: (complain(text), "x: " in text and said.set())
    )
    monkeypatch.setattr(Runner, "close", lambda runner: (said.wait(30), close(runner)))
    Path("x.yaml").write_text(SMALL)
    assert re.search(r"(?m)^x: [ -~]*$", cli("run", "x.yaml").err)


def test_a_cluster_without_dask_gets_its_install_command(cli, monkeypatch):
    monkeypatch.setattr("sslmc_cli.runner.cluster.find_spec", lambda name: None)
    result = cli("run", ROOT / "configs/fig4.yaml", "--scheduler", "127.0.0.1:1")
    assert result.status == 2
    assert 'pip install ".[cluster]"' in result.err


def test_init_keeps_what_is_there(cli):
    Path("configs").mkdir()
    Path("configs/fig4.yaml").write_text("mine")
    assert cli("init").status == 0
    assert files("configs") == files(ROOT / "configs") | {"fig4.yaml": b"mine"}


def test_lk_prints_the_number_alone(cli):
    assert cli("lk", 6).out == "8.7\n"
    assert float(cli("lk", "--priors", "0.4,0.3,0.2,0.1").out) == pytest.approx(5.015873)
    assert cli("lk", "--priors", "0.33, 0.33, 0.33").out == "2.5\n"
    assert [cli("lk", *bad).status for bad in ([], [1], ["x"], ["--priors", "0.5,0.6"])] == [2] * 4


def test_verify_passes_and_tells_confirmed_from_corrected(cli):
    result = cli("verify")
    assert result.status == 0
    assert "corrected  e_B for K = 3, δ = 0.25  0.6004     0.600349" in result.out
    assert result.out.splitlines()[-1] in (ROOT / "docs/findings/replication.md").read_text(
        encoding="utf-8"
    )


def test_verify_fails_on_an_unexplained_mismatch(cli, monkeypatch):
    monkeypatch.setitem(printed_numbers.MIN_LABELS, 4, 4.34)
    for title in list(SECTIONS)[1:]:
        monkeypatch.delitem(SECTIONS, title)
    result = cli("verify")
    assert result.status == 1
    assert "MISMATCH   l_K for K = 4" in result.out


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sslmc_cli", "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "scipy", "matplotlib", "pydantic", "joblib", "sklearn", "numba"}
