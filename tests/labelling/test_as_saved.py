"""Files as people save them get their right outcome, and none with labels in it is lost."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from support import DATA

from sslmc_cli.labelling import label_table, suggest_table

pytestmark = pytest.mark.usefixtures("quick_figures")
BY_GROUP = ("accents.csv", "--target", "kind", "--clusters", "group")


@pytest.fixture(autouse=True)
def files(cli, tmp_path):
    shutil.copytree(DATA / "as_saved", tmp_path, dirs_exist_ok=True)


def label(cli, *arguments):
    return cli("label", *arguments, "--out", "o.csv")


@pytest.mark.parametrize(("name", "least"), [("soft-under-one", "0."), ("soft-zero-rows", "0 ")])
def test_memberships_that_leave_some_probability_over_are_rescaled(cli, name, least):
    config = f"data: {name}.csv\ntarget: kind\nmemberships: [t0, t1, t2]\nl: [3, 10]\n"
    Path("x.yaml").write_text(config)
    said = cli("run", "x.yaml").err
    assert f"the memberships sum to between {least}" in said
    frame, names = pd.read_csv(f"{name}.csv"), ["t0", "t1", "t2"]
    frame[names] = frame[names].div(frame[names].sum(axis=1), axis=0).fillna(1 / 3)
    frame.to_csv(f"{name}.csv", index=False)
    assert "rescaled" not in cli("run", "x.yaml", "--out", "clean").err
    pd.testing.assert_frame_equal(pd.read_csv("figures/x.csv"), pd.read_csv("clean/x.csv"))


def test_accents_survive_a_spreadsheet_or_are_named_as_the_cause(cli):
    said = label(cli, *BY_GROUP, "--labels", "accents-sheet.csv").err
    assert "another encoding; delete that column" in said
    sheet = pd.read_csv("accents-sheet.csv", encoding="utf-8-sig")
    sheet.drop(columns="text").to_csv("mended.csv", index=False)
    assert label(cli, *BY_GROUP, "--labels", "mended.csv").status == 0
    for _ in range(2):  # it is still known as untouched
        assert cli("suggest", *BY_GROUP, "--out", "1.csv").status == 0
    assert Path("1.csv").read_bytes().startswith(b"\xef\xbb\xbftext,")


@pytest.mark.parametrize("form", [str, lambda row: str(np.array(row)), lambda row: str(tuple(row))])
def test_a_column_of_lists_is_pointed_out_and_serves_as_embeddings(cli, form):
    frame = pd.read_csv("embedding-in-one-cell.csv")
    rows = [json.loads(cell) for cell in frame["embedding"]]
    frame["embedding"] = list(map(form, rows))
    frame.to_csv("t.csv", index=False)
    assert "--embeddings embedding" in label(cli, "t.csv", "--target", "kind").out
    assert label(cli, "t.csv", "--target", "kind", "--embeddings", "embedding").status == 0
    groups = KMeans(3, n_init=5, random_state=0).fit_predict(rows)
    assert len(set(zip(groups, pd.read_csv("o.csv")["predicted"], strict=True))) == 3


@pytest.mark.parametrize(
    ("cell", "message"), [("[1, 2]", "has 2 numbers"), ("[1 ... 2]", "tolist"), ("", "not a list")]
)
def test_a_bad_list_is_refused_with_its_line(cli, cell, message):
    frame = pd.read_csv("embedding-in-one-cell.csv")
    frame.loc[7, "embedding"] = cell
    frame.to_csv("t.csv", index=False)
    said = label(cli, "t.csv", "--target", "kind", "--embeddings", "embedding").err
    assert "line 9" in said
    assert message in said


@pytest.mark.parametrize("shape", [(60, 2**70), (60, -3), (2**62, 2**62), (60, 2.5), (60, True)])
def test_a_npy_header_with_an_impossible_shape_is_refused(cli, shape):
    header = repr({"descr": "<f8", "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    Path("e.npy").write_bytes(b"\x93NUMPY\x01\x00\x76\x00" + header.encode() + bytes(64))
    done = label(cli, "embedding-in-one-cell.csv", "--target", "kind", "--embeddings", "e.npy")
    assert (done.status, "not a complete .npy file" in done.err) == (2, True)


def test_any_negative_cluster_marks_outliers(cli):
    given = ("noise-minus-three.csv", "--target", "kind", "--clusters", "cluster")
    assert "rows in no cluster" in label(cli, *given).out
    assert pd.read_csv("o.csv").query("cluster < 0 and kind.isna()")["predicted"].isna().all()
    cli("suggest", *given, "--out", "1.csv")
    assert pd.read_csv("1.csv")["cluster"].min() == 0


def test_every_class_is_listed_with_its_labels(cli):
    said = label(cli, "two-tags.csv", "--target", "label", "--clusters", "group").out
    assert "billing#login (1)" in said


def test_repeated_classes_add_up_and_the_refusal_shows_how_to_quote_a_comma(cli):
    given = ("classes-with-commas.csv", "--target", "kind", "--clusters", "leiden")
    names = [f"CD{n}-positive, alpha-beta T cell" for n in (4, 8)] + ["B cell"]
    assert f"""--classes '"{names[1]}"'""" in label(cli, *given, "--classes", ",".join(names)).err
    assert label(cli, *given, *(f'--classes="{name}"' for name in names)).status == 0
    assert set(pd.read_csv("o.csv")["predicted"]) == set(names)


@pytest.mark.parametrize("command", [("suggest",), ("label", "--target", "kind", "--out", "o.csv")])
def test_the_labelling_commands_refuse_arff_by_name(cli, command):
    assert "this is an ARFF file" in cli(*command, "three-columns.arff").err


def test_cluster_names_that_differ_only_in_case_are_refused(cli):
    Path("t.csv").write_text("side,kind\nleft,a\nright,b\nright,b\nRIGHT,b\nleft,a\n")
    Path("x.yaml").write_text("data: t.csv\ntarget: kind\nmemberships: side\nl: 1")
    for done in (cli("run", "x.yaml"), label(cli, "t.csv", "--target=kind", "--clusters=side")):
        assert "'RIGHT' on line 5 and 'right' on line 3 differ only in letter case" in done.err


def test_a_target_of_thousands_of_classes_is_refused_at_once(cli):
    Path("t.csv").write_text("x,kind\n" + "".join(f"{n % 7}.5,c{n}\n" for n in range(4000)))
    for done in (label(cli, "t.csv", "--target=kind"), cli("suggest", "t.csv", "--target=kind")):
        assert "4,000 classes are more than 500" in done.err


@pytest.fixture
def filled(cli):
    cli("suggest", *BY_GROUP, "--out", "1.csv")
    sheet = pd.read_csv("1.csv", encoding="utf-8-sig").assign(kind="billing")
    sheet.to_csv("1.csv", index=False)
    return sheet.to_csv(index=False)


@pytest.mark.parametrize(("above", "encoding"), [(0, "cp1252"), (0, "utf-16"), (9, "utf-8")])
@pytest.mark.parametrize("command", ["label", "suggest"])
def test_a_file_of_labels_is_never_replaced(cli, filled, command, above, encoding):
    Path("2.csv").write_bytes(content := ("A remark\n" * above + filled).encode(encoding))
    done = cli(command, *BY_GROUP, "--labels", "1.csv", "--out", "2.csv")
    assert re.search("may hold your labels|is not a table that label wrote", done.err)
    assert Path("2.csv").read_bytes() == content


@pytest.mark.parametrize(
    ("command", "module", "step"),
    [("suggest", suggest_table, "_choose"), ("label", label_table, "_predict_by_cluster")],
)
def test_nor_is_one_that_is_saved_while_the_command_works(
    cli, filled, monkeypatch, command, module, step
):
    work = getattr(module, step)

    def saving(*arguments):
        Path("2.csv").write_text(filled, "utf-8")
        return work(*arguments)

    monkeypatch.setattr(module, step, saving)
    assert cli(command, *BY_GROUP, "--labels", "1.csv", "--out", "2.csv").status == 2
    assert Path("2.csv").read_text("utf-8") == filled


@pytest.mark.parametrize(("typed", "rows"), [(b"billing", -1), (b"billing", 1), (b"random", 1)])
def test_a_file_whose_picked_was_typed_over_is_not_untouched(cli, typed, rows):
    cli("suggest", *BY_GROUP, "--out", "1.csv")
    Path("1.csv").write_bytes(Path("1.csv").read_bytes().replace(b"least_sure", typed, rows))
    assert "may hold your labels" in cli("suggest", *BY_GROUP, "--out", "1.csv").err


@pytest.mark.parametrize("config", ["x.yaml", "other.yaml"])
def test_run_never_replaces_the_data_of_any_of_its_configs(cli, config):
    text = "K,variance,l_K,kind\n" + "0,0.5,3,a\n1,0.7,4,b\n" * 3  # it looks like a result
    Path("x.csv").write_text(text)
    Path("x.yaml").write_text("K: 2\ndelta: 1\nl: 1")
    Path(config).write_text("data: x.csv\ntarget: kind\nmemberships: K\nl: 1")
    assert "x.csv is an input" in cli("run", *{"x.yaml", config}, "--out", ".").err
    assert Path("x.csv").read_text() == text
