"""A file is replaced only if sslmc wrote it, for the same job."""

import json
import shutil
from io import BytesIO
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from PIL import Image
from support import DATA

import sslmc_cli
from sslmc_cli.figures import style
from sslmc_cli.figures.signature import is_our_figure

SMALL = "K: 3\ndelta: 1\nl_max: 2\nnRep: 300\n"


@pytest.fixture
def first(cli, quick_figures):
    Path("a").mkdir()
    Path("a/x.yaml").write_text(SMALL)
    assert cli("run", "a/x.yaml").status == 0


def files():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def assert_needs_force(cli, reason, *arguments):
    before, done = files(), cli(*arguments)
    assert (done.status, reason in done.err, files()) == (2, True, before), done.err
    assert cli(*arguments, "--force").status == 0
    assert cli(*arguments).status == 0


def test_an_edited_config_replaces_its_own_results_also_after_a_replay(first, cli):
    assert cli("run", "figures/x.json").status == 0
    Path("a/x.yaml").write_text("experiment: disjoint\nK: 4\nl: 2")
    Path("figures/x.csv").write_bytes(Path("figures/x.csv").read_bytes().replace(b"\n", b"\r\n"))
    assert cli("run", Path("a/x.yaml").resolve()).status == 0


@pytest.mark.parametrize("file", ["figures/x.csv", "figures/x.png"])
def test_an_edited_result_is_kept(first, cli, file):
    Path(file).write_bytes(Path(file).read_bytes().replace(b"voting", b"Voting"))
    assert_needs_force(cli, file, "run", "a/x.yaml")


def test_a_table_without_its_manifest_is_kept(first):
    Path("figures/x.json").unlink()
    with pytest.raises(ValueError, match="has no manifest"):
        sslmc_cli.run("a/x.yaml", out="figures")
    sslmc_cli.run("a/x.yaml", out="figures", force=True)


@pytest.mark.parametrize("is_replayed", [False, True])
def test_another_config_of_the_same_name_is_refused_unless_the_first_is_gone(
    first, cli, is_replayed
):
    if is_replayed:
        assert cli("run", "figures/x.json").status == 0
    Path("x.yaml").write_text(SMALL)
    assert_needs_force(cli, "another config", "run", "x.yaml")
    assert cli("run", "a/x.yaml").status == 2
    Path("x.yaml").unlink()
    assert cli("run", "a/x.yaml").status == 0


def test_a_dicts_results_are_replaced_but_a_dict_replaces_no_configs(first):
    config = {"K": 3, "delta": 1, "l": 1, "nRep": 900}
    Path("result.yaml").write_text(SMALL)
    for job in (config, config | {"K": 2}, "result.yaml"):
        sslmc_cli.run(job, out="figures")
    with pytest.raises(ValueError, match="another config"):
        sslmc_cli.run(config, out="figures")


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_results_that_are_too_old_to_tell_are_replaced(first, cli, version):
    for suffix in ("csv", "json"):
        shutil.copy(DATA / f"format_{version}/stored.{suffix}", f"figures/x.{suffix}")
    Figure((1, 1)).savefig("figures/x.png", dpi=150, metadata={"Software": None})
    assert cli("run", "a/x.yaml").status == 0
    shutil.copy(DATA / f"format_{version}/stored.json", "figures/x.json")
    Path("figures/x.csv").write_text("a,b\n1,2\n")
    assert cli("run", "a/x.yaml").status == 2


def test_the_record_of_a_run_outlasts_a_change_of_its_data(cli, quick_figures):
    shutil.copy(DATA / "clustered.csv", "t.csv")
    target = Path("t.csv").read_text().partition("\n")[0].split(",")
    assert "kind" in target
    Path("x.yaml").write_text("data: t.csv\ntarget: kind\nmemberships: cluster\nl: 3\nnRep: 50")
    assert cli("run", "x.yaml").status == 0
    Path("t.csv").write_text("".join(Path("t.csv").read_text().splitlines(True)[:-1]))
    assert cli("run", "figures/x.json", "--out", "elsewhere").status == 0
    assert_needs_force(cli, "t.csv, which has changed", "run", "figures/x.json")
    assert json.loads(Path("figures/x.json").read_text())["source"] == "../x.yaml"


@pytest.mark.parametrize("suffix", style.FORMATS)
def test_a_figure_is_known_until_it_is_edited(suffix):
    figure = Figure((1, 1))
    data = style.render(figure, [suffix])[suffix]
    assert is_our_figure(data)
    assert not is_our_figure(data + b" ", may_be_unsigned=True)
    figure.savefig(theirs := BytesIO(), format=suffix, dpi=150)
    assert not is_our_figure(theirs.getvalue(), may_be_unsigned=True)
    if suffix in ("png", "tiff"):
        Image.open(BytesIO(data)).verify()


def test_plot_keeps_another_programs_file(cli):
    Path("x.yaml").write_text("experiment: disjoint\nK: 4\nl: 2")
    assert cli("run", "x.yaml").status == 0
    Path("figures/x.svg").write_text("<svg/>")
    assert_needs_force(cli, "x.svg is not a figure", "plot", "figures/x.csv", "--format", "png,svg")


@pytest.mark.parametrize("file", ["o.csv", "o.png"])
def test_label_keeps_any_file_but_its_own(cli, file):
    Path(file).write_text("predicted,probability\n1,2\n")
    options = ["--target", "kind", "--out", "o.csv", "--plot", "o.png", "--rule", "centroid"]
    assert_needs_force(cli, f"{file} is not a", "label", DATA / "as_saved/dose.csv", *options)


def test_label_keeps_its_own_table_once_a_prediction_is_corrected(cli):
    arguments = ["label", DATA / "as_saved/dose.csv", "--target", "kind", "--out", "o.csv"]
    assert cli(*arguments, "--rule", "centroid").status == 0
    Path("o.csv").write_text(Path("o.csv").read_text().replace(",model", ",checked", 1))
    assert_needs_force(cli, "o.csv was edited", *arguments, "--rule", "centroid")


def test_a_finished_run_of_a_users_code_is_not_reused(cli, quick_figures):
    Path("mine.py").write_text("def mine(sets):\n    return sets.labels[:, :3]\n")
    Path("x.yaml").write_text("K: 3\ndelta: 1\nl: 3\nmethods: mine\nnRep: 10000")
    for _ in range(2):
        done = cli("run", "x.yaml", "--rules", "mine.py")
        assert (done.status, "checkpoints" in done.err) == (0, False)
    assert not list(Path("figures/.checkpoints").iterdir())
