"""Which files label and suggest replace, keep or refuse."""

import shutil
from itertools import count
from pathlib import Path

import pytest
from support import DATA

from sslmc_cli.labelling import label_table

TABLE = "x,group,kind\n1,p,a\n2,p,\n8,q,b\n9,q,\n7,q,\n"
GIVEN = ("in.csv", "--target", "kind", "--clusters", "group")
OUT, RECORD = Path("labelled.csv"), Path(".labelled.csv.sslmc")


@pytest.fixture
def label(cli):
    Path("in.csv").write_text(TABLE)
    return lambda *options: cli("label", *GIVEN, "--out", OUT, *options)


def kept_tables():
    return [file.read_bytes() for file in Path(".earlier").glob("[!.]*/*.csv")]


def edit(path):
    path.write_bytes(edited := path.read_bytes().replace(b",model", b",checked", 1))
    return edited


def add_a_row():
    Path("in.csv").write_text(TABLE + "3,p,\n")


def test_an_unedited_table_is_replaced_and_nothing_is_kept(label):
    label()
    add_a_row()
    assert label().status == 0
    assert len(OUT.read_text().splitlines()) == 7
    assert {file.name for file in Path().iterdir()} == {"in.csv", OUT.name, RECORD.name}


def test_an_edited_table_is_refused_after_its_folder_was_renamed(label, tmp_path, monkeypatch):
    Path("project").mkdir()
    shutil.copy("in.csv", "project")
    monkeypatch.chdir("project")
    label()
    edited = edit(OUT)
    monkeypatch.chdir(tmp_path)
    monkeypatch.chdir(Path("project").rename("renamed"))
    done = label()
    assert (done.status, "was edited since label wrote it" in done.err) == (2, True)
    assert OUT.read_bytes() == edited
    assert [label("--force").status, label().status] == [0, 0]


def test_force_keeps_an_edited_table_and_no_other(label):
    label()
    assert "moved" not in label("--force").out
    edited = edit(OUT)
    assert "moved the earlier labelled.csv to .earlier" in label("--force").out
    assert kept_tables() == [edited]
    next(Path(".earlier").glob("*/labelled.csv")).replace(OUT)
    assert "was edited" in label().err


def test_force_keeps_a_table_and_a_figure_that_label_did_not_write(label, cli):
    mine = {OUT.name: "my,table\n", "rows.svg": "<svg/>"}
    for name, text in mine.items():
        Path(name).write_text(text)
    options = ("--target=kind", "--rule=centroid", "--plot=rows.svg", "--force")
    assert cli("label", "in.csv", "--out", OUT, *options).out.count("moved the earlier") == 2
    assert {file.name: file.read_text() for file in Path(".earlier").glob("*/*")} == mine


def test_the_refusal_of_a_corrected_table_gives_steps_that_work(label, cli):
    label()
    again = ("label", OUT, *GIVEN[1:], "--out=again.csv")
    for done in (cli(*again), cli("label", *GIVEN, "--labels", OUT, "--out=again.csv")):
        assert done.status == 2
        assert "type each corrected class into the column 'kind'" in done.err
        assert "delete its columns predicted, probability, predicted_from" in done.err
    rows = [line.rsplit(",", 3)[0] for line in OUT.read_text().splitlines()]
    OUT.write_text("\n".join(rows) + "a\n")
    assert cli(*again).status == 0
    assert Path("again.csv").read_text().splitlines()[-1] == "7,q,a,a,1.000,label"


def test_a_link_leads_to_the_record_of_its_table(label, cli):
    Path("elsewhere").mkdir()
    OUT.symlink_to("elsewhere/real.csv")
    label()
    edit(OUT)
    assert "was edited" in cli("label", *GIVEN, "--out", "elsewhere/real.csv").err


@pytest.mark.parametrize("options", [[], ["--force"]])
def test_a_table_without_a_record_moves_to_earlier(label, options):
    """The sample is what sslmc 0.4.0 wrote for TABLE. It kept no record beside it."""
    shutil.copy(DATA / "labelled_0_4_0.csv", OUT)
    edited = edit(OUT)
    assert "moved the earlier labelled.csv to .earlier" in label(*options).out
    assert kept_tables() == [edited]
    assert OUT.read_bytes() == (DATA / "labelled_0_4_0.csv").read_bytes()
    assert Path(".earlier/.gitignore").exists()
    assert "moved" not in label().out


@pytest.mark.parametrize(("old", "new"), [(b"\n", b"\r\n"), (b"\r\n", b"\n")])
def test_line_ends_are_no_edit(label, cli, old, new):
    def commands():
        given = ("--rule", "centroid", "--target", "kind", "--out", OUT, "--plot", "rows.svg")
        return [cli("label", "in.csv", *given), cli("suggest", *GIVEN, "--out", "1.csv")]

    Path("in.csv").write_bytes(TABLE.encode().replace(b"\n", old))
    commands()
    for file in Path().iterdir():
        file.write_bytes(file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", new))
    assert [done.status for done in commands()] == [0, 0]
    assert not Path(".earlier").exists()


@pytest.mark.parametrize("has_record", [True, False])
def test_a_table_that_is_saved_while_label_works_is_not_lost(label, monkeypatch, has_record):
    label()
    saved = OUT.read_bytes().replace(b",model", b",checked")
    if not has_record:
        OUT.unlink()
        RECORD.unlink()
    work = label_table._predict_by_cluster
    monkeypatch.setattr(
        label_table, "_predict_by_cluster", lambda *given: OUT.write_bytes(saved) and work(*given)
    )
    assert label().status == (2 if has_record else 0)
    assert ([OUT.read_bytes()] if has_record else kept_tables()) == [saved]


@pytest.mark.parametrize(
    "before", ["nothing", "a recorded table", "a table without a record", "an edited table"]
)
def test_after_a_kill_at_any_rename_the_same_command_finishes(label, tmp_path, monkeypatch, before):
    """A copy of the folder, made just before a rename, is what a kill at that moment leaves."""
    Path("live").mkdir()
    shutil.copy("in.csv", "live")
    monkeypatch.chdir("live")
    if before != "nothing":
        label()
    to_keep = []
    if before == "a table without a record":
        RECORD.unlink()
        to_keep = [edit(OUT)]
    options = []
    if before == "an edited table":
        to_keep, options = [edit(OUT)], ["--force"]
    add_a_row()
    numbers = count()

    def copying_first(rename):
        def renamed(path, target):
            shutil.copytree(tmp_path / "live", tmp_path / f"killed{next(numbers)}")
            return rename(path, target)

        return renamed

    with monkeypatch.context() as patch:
        for name in ("replace", "rename"):
            patch.setattr(Path, name, copying_first(getattr(Path, name)))
        assert label(*options).status == 0
    finished, folders = OUT.read_bytes(), list(tmp_path.glob("killed*"))
    assert len(folders) >= 2
    for folder in folders:
        monkeypatch.chdir(folder)
        assert label(*options).status == 0
        assert (OUT.read_bytes(), kept_tables()) == (finished, to_keep)


def test_suggest_replaces_typed_labels_only_by_force_and_keeps_them(label, cli):
    cli("suggest", *GIVEN, "--out", "1.csv")
    typed = Path("1.csv").read_bytes().replace(b"q,,", b"q,b,")
    Path("1.csv").write_bytes(typed)
    assert "--force" in cli("suggest", *GIVEN, "--out", "1.csv").err
    assert "is an input" in cli("suggest", *GIVEN, "--labels=.", "--out=1.csv", "--force").err
    assert "moved the earlier 1.csv" in cli("suggest", *GIVEN, "--out", "1.csv", "--force").err
    assert kept_tables() == [typed]
    assert "--force has no effect without --out" in cli("suggest", *GIVEN, "--force").err
