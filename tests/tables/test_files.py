"""Users' files come to no harm."""

import errno
import os
import stat
import sys
from pathlib import Path

import pytest

import sslmc_cli
from sslmc_cli.files import DRAFT, prepare_folder, replace_files
from sslmc_cli.pipeline import compute, load
from sslmc_cli.runner import blocks, checkpoints
from sslmc_cli.runner.trials import Execution

pytestmark = pytest.mark.usefixtures("quick_figures")

SMALL = "K: 3\ndelta: 1\nl_max: 2\nnRep: 300\n"


@pytest.fixture
def run(cli):
    Path("x.yaml").write_text(SMALL)
    return lambda *options: cli("run", "x.yaml", "--out", ".", *options)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("x.csv", b"sepal length,species\n5.1,setosa\n"),
        ("x.csv", b"K,l,error\n3,1,0.5\n"),
        ("x.csv", "a,b\n1,2\n".encode("utf-16")),
        ("x.json", b'{"source": "Fisher"}'),
        ("x.json", b'{"format_version": 1, "config": {}}'),
        ("x.pdf", b"%PDF-1.5\n/Producer (pdfTeX)"),
        ("x.png", b"\x89PNG" + bytes(33) + b"tEXt"),
        ("x.png", b"\x89PNG" + bytes(33) + b"pHYs" + 2 * (11811).to_bytes(4)),
        ("x.png", b"\xff\xd8\xff a JPEG"),
    ],
)
def test_a_file_of_the_users_is_refused_before_any_trial(run, monkeypatch, name, data):
    monkeypatch.delattr(blocks.Bundle, "run")
    Path(name).write_bytes(data)
    result = run()
    assert result.status == 2
    assert f"{name} " in result.err
    with pytest.raises(ValueError, match="--force"):
        sslmc_cli.run("x.yaml", out=".")
    assert Path(name).read_bytes() == data
    assert set(os.listdir()) == {"x.yaml", name}


def test_a_table_of_the_users_is_safe_beside_our_manifest_and_during_a_run(run, monkeypatch):
    assert run().status == 0
    run_bundle = blocks.Bundle.run

    def meanwhile(bundle):
        Path("x.csv").write_text("mine\n")
        return run_bundle(bundle)

    monkeypatch.setattr(blocks.Bundle, "run", meanwhile)
    assert run("--fresh").status == 2
    assert Path("x.csv").read_text() == "mine\n"


def test_links_stay_and_modes_are_kept(run):
    Path("paper").mkdir()
    Path("x.png").symlink_to("paper/figure.png")
    assert run().status == 0
    Path("x.csv").rename("paper/table.csv")
    Path("x.csv").symlink_to("paper/table.csv")
    for name, mode in (("x.csv", 0o600), ("x.json", 0o664)):
        Path(name).chmod(mode)
    assert run("--set", "nRep=77").status == 0
    assert [Path(name).is_symlink() for name in ("x.csv", "x.png")] == [True, True]
    assert ",77," in Path("paper/table.csv").read_text()
    assert [stat.S_IMODE(os.stat(name).st_mode) for name in ("x.csv", "x.json")] == [0o600, 0o664]
    assert sorted(os.listdir("paper")) == ["figure.png", "table.csv"]


def test_a_pipe_is_written_to_and_never_replaced_or_removed(run):
    os.mkfifo("x.csv")
    reader = os.open("x.csv", os.O_RDONLY | os.O_NONBLOCK)
    assert run().status == 0
    assert os.read(reader, 8) == b"K,delta,"
    os.close(reader)
    replace_files({Path("x.csv"): None})
    assert Path("x.csv").is_fifo()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "x.yaml", "--out", "loop"], "levels of symbolic links"),
        (["run", "x.yaml", "--out", "."], "levels of symbolic links"),
        (["run", "loop"], "levels of symbolic links"),
        (["run", "x.yaml", "--out", "n" * 300], "too long"),
        (["run", "n" * 253 + ".y"], "too long"),
        (["run", "x.yaml", "--rules", "n" * 300], "too long"),
        (["run", "x.yaml", "--out", "dangling"], "is missing"),
        (["init", "loop"], "levels of symbolic links"),
        (["plot", "x.csv"], "levels of symbolic links"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_looping_link_or_a_long_name_gets_a_plain_error(run, cli, arguments, message):
    Path("loop").symlink_to("loop")
    Path("x.csv").symlink_to("x.csv")
    Path("dangling").mkdir()
    Path("dangling/x.csv").symlink_to("gone/x.csv")
    Path("n" * 253 + ".y").write_text(SMALL)
    result = cli(*arguments)
    assert result.status == 2
    assert message in result.err
    assert len(result.err.splitlines()) == 1


@pytest.mark.parametrize("kind", ["without a reader", "full", "closed"])
def test_a_broken_standard_output_costs_no_result(cli, monkeypatch, kind):
    for name in "abc":
        Path(f"{name}.yaml").write_text(SMALL)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, open("/dev/full", "w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", {"without a reader": pipe, "full": full}.get(kind))
        result = cli("run", "a.yaml", "b.yaml", "c.yaml")
    assert len(list(Path("figures").glob("*.csv"))) == 3
    assert result.status == (1 if kind == "full" else 0)
    assert ("cannot write to standard output: No space" in result.err) == (kind == "full")


def test_a_folder_is_probed_with_one_plain_open(tmp_path, monkeypatch):
    """On Windows, tempfile would try again almost for ever."""
    opened = []

    def denied(path, *arguments):
        opened.append(path.parent)
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(Path, "open", denied)
    with pytest.raises(ValueError, match=r"cannot write to the folder .*: Permission denied"):
        prepare_folder(tmp_path)
    assert opened == [tmp_path]


@pytest.mark.parametrize("held_open", ["x.csv", "x.json"])
def test_a_table_stays_with_its_manifest_if_either_cannot_be_replaced(run, monkeypatch, held_open):
    """As when Excel has it open on Windows."""
    run()
    before, rename = {file: file.read_bytes() for file in Path().glob("x.*")}, Path.replace

    def replace(source, target):
        if target.name == held_open:
            raise PermissionError(errno.EACCES, "Permission denied")
        rename(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    result = run("--set", "seed=1")
    assert result.status == 1
    assert f"cannot write {held_open}: Permission denied" in result.err
    assert {file: file.read_bytes() for file in Path().glob("x.*")} == before
    assert not list(Path().glob("*.tmp"))


@pytest.mark.parametrize("suffix", ["svg", "tiff", "eps"])
def test_a_figure_from_plot_is_said_to_be_stale_after_other_settings(run, suffix):
    run()
    Path(f"x.{suffix}").write_text("from plot")
    assert "earlier result" not in run().err
    said = run("--set", "delta=2").err
    assert f"x.{suffix} still shows an earlier result" in said
    assert f"sslmc plot x.csv --format {suffix}" in said
    assert Path(f"x.{suffix}").read_text() == "from plot"


def test_only_our_own_stale_drafts_are_cleared(tmp_path):
    kept = [".mine.tmp", f"{DRAFT}{os.getpid()}-0.tmp", "notes.tmp"]
    for name in (*kept, f"{DRAFT}99999999-0.tmp"):
        (tmp_path / name).touch()
    prepare_folder(tmp_path)
    assert sorted(os.listdir(tmp_path)) == kept


def test_superseded_checkpoints_are_cleared(tmp_path, monkeypatch):
    def kept_after(nRep):
        config = load({"K": 3, "delta": 1, "l": 2, "nRep": nRep})
        compute(config, Execution(jobs=1, checkpoints=tmp_path))
        return sorted(int(file.stem.rpartition("_")[2]) for file in tmp_path.iterdir())

    assert kept_after(6000) == [6000]
    assert kept_after(12_000) == [12_000]
    assert kept_after(100) == [100, 12_000]
    assert kept_after([100, 20_000]) == [100, 20_000]
    monkeypatch.setattr(blocks, "code_fingerprint", lambda: "another")
    assert kept_after(100) == [100, 20_000]
    monkeypatch.setattr(checkpoints, "OTHER_CODE_SECONDS", -1)
    assert kept_after(100) == [100]
