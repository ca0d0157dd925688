"""No file is lost: another's is refused, and another result is moved to .earlier/."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from itertools import count
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image
from support import DATA

import sslmc_cli
from sslmc_cli.figures import style
from sslmc_cli.figures.signature import is_our_figure
from sslmc_cli.results.loading import load_result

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
    (refused,) = (file for file in before if f"error: {file} " in done.err)
    assert before[refused] in {data for file, data in files().items() if ".earlier" in file.parts}
    assert cli(*arguments).status == 0


def earlier(folder="figures"):
    return sorted(Path(folder).glob(".earlier/*/*.csv"))


def with_crlf(*files):
    for file in files:
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))


def test_the_same_settings_replace_a_result_wherever_it_lies(first, cli):
    assert cli("run", "figures/x.json").status == 0
    Path("figures").rename("moved")
    with_crlf(Path("moved/x.csv"), Path("moved/x.json"))
    Path("x.yaml").write_text(SMALL + "title: Another\nplot: error\nseed: 0")
    assert cli("run", "x.yaml", "--out", "moved", "--set", "nRep=50").status == 0
    assert not Path("moved/.earlier").exists()
    assert Path("moved/.checkpoints/.gitignore").read_text() == "*\n"
    assert set(pd.read_csv("moved/x.csv")["nRep"]) == {50}


@pytest.mark.parametrize("change", ["delta=2", "seed=1", "l_max=3", "methods=pcssl", "name=a"])
def test_a_result_of_other_settings_is_moved_whole(first, cli, change):
    before = {file.name: file.read_bytes() for file in Path("figures").glob("x.*")}
    done = cli("run", "a/x.yaml", "--set", change)
    (kept,) = earlier()
    assert {file.name: file.read_bytes() for file in kept.parent.iterdir()} == before
    assert (done.status, f"to {kept.parent}" in done.err) == (0, True)
    assert Path("figures/.earlier/.gitignore").read_text() == "*\n"
    assert cli("run", "a/x.yaml").status == 0
    assert len(earlier()) == 2


def test_a_moved_result_is_not_taken_for_another_configs_of_its_name(first, cli):
    Path("b").mkdir()
    Path("figures").rename("b/figures")
    Path("b/x.yaml").write_text("experiment: disjoint\nK: 4\nl: 2")
    assert cli("run", "b/x.yaml", "--out", "b/figures").status == 0
    assert "delta" in pd.read_csv(*earlier("b/figures"))


def test_runs_at_once_into_one_folder_keep_every_result(cli, quick_figures):
    def run(delta):
        sslmc_cli.run({"K": 3, "delta": delta, "l": 1, "nRep": 900}, out="figures", jobs=1)

    with pytest.warns(UserWarning, match="moved the earlier result"), ThreadPoolExecutor(4) as pool:
        list(pool.map(run, [1, 2, 3, 4]))
    results = [load_result(table).result for table in [*earlier(), Path("figures/result.csv")]]
    assert sorted(result.table["delta"][0] for result in results) == [1, 2, 3, 4]


def test_a_result_is_kept_when_the_users_code_has_changed_unseen(cli, quick_figures):
    Path("x.yaml").write_text("K: 3\ndelta: 1\nl: 3\nmethods: mine\nnRep: 50")
    for shift, kept in ((0, 0), (0, 0), (1, 1)):
        code = f"SHIFT = {shift}\ndef mine(sets):\n    return (sets.labels + SHIFT) % 3\n"
        Path("mine.py").write_text(code)
        assert cli("run", "x.yaml", "--rules", "mine.py").status == 0
        assert len(earlier()) == kept


@pytest.mark.parametrize("change", ["nRep=8", "seed=1", "experiment=error"])
def test_after_a_kill_between_any_two_renames_the_same_command_finishes(
    cli, quick_figures, monkeypatch, change
):
    """The folder is copied before each rename and removal, which is what SIGKILL would leave."""
    Path("x.yaml").write_text(
        "{experiment: compare, K: 2, delta: 2, u: 40, l: 4, methods: supervised, fits: 2, nRep: 4}"
    )
    assert cli("run", "x.yaml").status == 0
    old_table, numbers = Path("figures/x.csv").read_bytes(), count()
    command = ["run", "x.yaml", "--set", change, "--out"]

    def copying(step):
        def copy_first(path, *arguments):
            if ".checkpoints" not in path.parts:
                shutil.copytree("figures", f"killed{next(numbers)}")
            return step(path, *arguments)

        return copy_first

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink"):
            patch.setattr(Path, name, copying(getattr(Path, name)))
        assert cli(*command, "figures").status == 0
    expected = {file.name: file.read_bytes() for file in Path("figures").glob("*x.*")}
    folders = list(Path().glob("killed*"))
    assert len(folders) > 6
    for folder in folders:
        done = cli(*command, folder)
        assert done.status == 0, done.err
        assert {file.name: file.read_bytes() for file in folder.glob("*x.*")} == expected
        kept = [file.read_bytes() for file in folder.glob(".earlier/x-*/x.csv")]
        assert kept == ([] if change == "nRep=8" else [old_table])


def test_an_edited_manifest_is_kept_even_when_it_is_replayed(first, cli):
    manifest = Path("figures/x.json")
    manifest.write_text(manifest.read_text().replace('"delta": 1.0', '"delta": 2.0'))
    assert cli("run", manifest, "--out", "elsewhere").status == 0
    assert_needs_force(cli, "x.json has been edited", "run", manifest)


@pytest.mark.parametrize("file", ["figures/x.csv", "figures/x.png"])
def test_an_edited_result_is_kept(first, cli, file):
    Path(file).write_bytes(Path(file).read_bytes().replace(b"voting", b"Voting"))
    assert_needs_force(cli, file, "run", "a/x.yaml")


def test_a_table_without_its_manifest_is_kept(first):
    Path("figures/x.json").unlink()
    with pytest.raises(ValueError, match="has no manifest"):
        sslmc_cli.run("a/x.yaml", out="figures")
    with pytest.warns(UserWarning, match="moved the earlier x, which was not as sslmc wrote it"):
        sslmc_cli.run("a/x.yaml", out="figures", force=True)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_results_that_are_too_old_to_show_an_edit_are_moved(first, cli, version):
    for suffix in ("csv", "json"):
        shutil.copy(DATA / f"format_{version}/stored.{suffix}", f"figures/x.{suffix}")
    Figure((1, 1)).savefig("figures/x.png", dpi=150, metadata={"Software": None})
    assert cli("run", "a/x.yaml").status == 0
    assert earlier()[0].read_bytes() == (DATA / f"format_{version}/stored.csv").read_bytes()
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
    assert "t.csv has changed" in cli("run", "figures/x.json").err
    (kept,) = earlier()
    done = cli("run", kept.with_suffix(".json"), "--out", "elsewhere")  # it still finds its data
    assert (done.status, "t.csv has changed" in done.err) == (0, True)


@pytest.mark.parametrize("suffix", style.FORMATS)
def test_a_figure_is_known_until_it_is_edited(suffix):
    figure = Figure((1, 1))
    data = style.render(figure, [suffix])[suffix]
    assert is_our_figure(data)
    if suffix in ("svg", "eps"):  # git takes these for text
        assert is_our_figure(data.replace(b"\n", b"\r\n"))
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
    assert not list(Path("figures/.checkpoints").glob("*.moments"))
