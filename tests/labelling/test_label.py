"""sslmc label and suggest, on files as spreadsheets save them."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from support import ROOT, labelled_sheet

from sslmc_cli.tables.options import ReadOptions

X, BLOB = make_blobs(60, centers=[(5, 5, 1500), (11, 5, 1500), (5, 11, 1500)], random_state=0)
LABELS = {int(np.argmax(blob == BLOB)): name for blob, name in enumerate("ab")}
CLEAN = "id,width,height,mass,note,kind\n" + "".join(
    f"{n + 1},{x:.2f},{y:.2f},{z:.1f},seen {n},{LABELS.get(n, '')}\n"
    for n, (x, y, z) in enumerate(X)
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "clean": CLEAN,
    "semicolons": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac, no last newline": CLEAN.replace("\n", "\r").rstrip(),
    "title": "Survey, spring 2026\n\n" + CLEAN,
    "padded title and blank rows": "kind;;;;;\n;;;;;\n" + GERMAN.replace("\n7;", "\n;;;;;\n\n7;"),
    "sep line": "sep=;\n" + GERMAN,
    "spaces": CLEAN.replace(",", " , "),
    "all quoted": re.sub(r"(?m)^(.+)$", r'"\1"', CLEAN.replace(",", '","')),
    "quoted newline": CLEAN.replace("seen 3,", '"seen, ""twice""\nin all",'),
    "short rows": CLEAN.replace(",\n", "\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "thousands": re.sub(r";1(\d{3},)", r";1.\1", GERMAN),
    "quoted thousands": re.sub(r",1(\d{3}\.\d)", r',"1,\1"', CLEAN),
    "units": re.sub(r"(,1\d{3}\.\d)", r"\1 g", CLEAN),
    "units row and totals": CLEAN.replace("kind\n", "kind\n,cm,cm,g,,\n")
    + "Total,420,420,90000,,\n",
    "totals in another language": GERMAN.replace("id;", "x;")
    + f"Summe;{X[:, 0].sum():.0f};{X[:, 1].sum():.0f};;;\n",
    "R's row names": CLEAN.replace("id,", "").replace(",", "\t"),
    "currency": re.sub(r";1(\d{3},\d)", ";1\u00a0\\1 €", GERMAN),
    "seat numbers": re.sub(r"seen (\d+)", lambda m: m[1] + "AB"[int(m[1]) % 3 // 2], CLEAN),
    "NA labels": CLEAN.replace(",\n", ",NA\n"),
}


@pytest.fixture
def label(cli):
    """By the quickest rule, unless the test is of the model."""

    def run(text, *options, classes="a,b,c", encoding="utf-8", rule="centroid"):
        Path("in.csv").write_bytes(text.encode(encoding))
        return cli(
            "label",
            "in.csv",
            "--target",
            "kind",
            "--classes",
            classes,
            "--out",
            "out.csv",
            "--rule",
            rule,
            *options,
        )

    return run


def output(**options):
    with open("out.csv", newline="", **{"encoding": "utf-8"} | options) as file:
        return list(csv.DictReader(file))


def test_label_names_every_row_and_says_how(label):
    result = label(CLEAN, "--plot", "rows.png", rule="robust")
    assert [row["predicted"] for row in output()] == ["abc"[blob] for blob in BLOB]
    for line in (
        "used: width, height, mass",
        "(identifier): id",
        "(text with over 10 values): note",
        "get the clusters left over: c",
        "verdict: unverified",
        "accuracy: unknown, 95% interval",
        "to narrow the interval, label more rows",
    ):
        assert line in result.out
    assert Path("rows.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("rule", "header"),
    [
        ("robust", "class labels rows predicted"),
        ("centroid", "class labels cluster rows in it rows predicted"),
    ],
)
def test_only_a_rule_that_names_clusters_prints_them(label, rule, header):
    assert header.split() in [line.split() for line in label(CLEAN, rule=rule).out.splitlines()]


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_dialect_reads_the_same_and_is_kept(variant, tmp_path):
    def read(text):
        (tmp_path / "in.csv").write_bytes(text.encode())
        return labelled_sheet(tmp_path / "in.csv", ReadOptions("kind", ["a", "b", "c"]))

    clean, given = read(CLEAN), read(VARIANTS[variant])
    np.testing.assert_array_equal(given.features.X, clean.features.X)
    assert list(given.labels) == list(clean.labels)
    written = given.sheet.with_columns(
        ["p", "q"], [(line, ("b", "1")) for line in given.lines]
    ).decode()
    for before, after in zip(
        VARIANTS[variant].splitlines(True), written.splitlines(True), strict=True
    ):
        body = before.rstrip("\r\n")
        assert after.startswith(body)
        assert after.endswith(before[len(body) :])
    again = read(written)
    assert {again.sheet.find("p", "")[row] for row in again.rows} == {"b"}


def test_probabilities_use_the_files_decimal_mark(label):
    label(GERMAN)
    assert re.fullmatch(r".*;[abc];[01],\d{3};label", Path("out.csv").read_text().splitlines()[5])


def test_empty_cells_and_abstaining(label):
    text = CLEAN + "61,8,5,,halfway,\n62,,,,nothing,\n"
    assert "median: 1" in label(text, "--abstain", 0.9, rule="robust").out
    *rows, nothing = output()
    assert (nothing["predicted"], nothing["probability"]) == ("", "")
    assert {(bool(row["predicted"]), float(row["probability"]) >= 0.9) for row in rows} == {
        (True, True),
        (False, False),
    }


def test_encodings_are_taken_and_never_guessed(label):
    text = CLEAN.replace(",a\n", ",é\n")
    assert "--encoding" in label(text, classes="é,b,c", encoding="cp1252").err
    for encoding in ("cp1252", "utf-16"):
        assert label(text, "--encoding", encoding, classes="é,b,c", encoding=encoding).status == 0
        assert {row["predicted"] for row in output(encoding=encoding)} == {"é", "b", "c"}


def test_nothing_new_runs_as_a_formula_or_in_the_terminal(label):
    result = label(
        CLEAN.replace("note", "\x1b[2Jnote"), "--plot", "rows.svg", classes=r"a,b,=$\cmd$"
    )
    assert {row["predicted"] for row in output()} == {"a", "b", r"'=$\cmd$"}
    assert "\x1b" not in result.out


def test_numeric_labels_that_a_spreadsheet_turned_into_floats(label):
    label(CLEAN.replace(",a\n", ",1.0\n").replace(",b\n", ",-1.0\n"), classes="1,-1,0")
    assert {row["predicted"] for row in output()} == {"1", "-1", "0"}


def test_labels_that_only_look_alike_stay_apart(label):
    label(CLEAN.replace(",a\n", ",1.0\n").replace(",b\n", ',"1,000"\n'), classes='1.0,"1,000",1.5')
    assert {row["predicted"] for row in output()} == {"1.0", "1,000", "1.5"}


def test_a_word_that_could_be_a_class_or_a_blank_is_asked_about(label):
    assert "is 'NA' a class" in label(CLEAN.replace("seen 30,", "seen 30,NA"), classes="").err


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace("seen 30,", "seen 30,A"), [], "'A' on line 32 differ only in letter case"),
        (CLEAN.replace("seen 30,", "seen 30,d"), [], "'d' on line 32 is not in --classes"),
        (CLEAN.replace("\n31,", "\n31,about "), [], "line 32: 'about"),
        (CLEAN.replace("seen 30,", "seen, 30,x"), [], "line 32: 7 cells"),
        (CLEAN.replace("seen 30,", '"seen 30,'), [], "line 32: a quotation mark"),
        (CLEAN.replace("note", "kind"), [], "2 columns are named 'kind'"),
        (CLEAN.replace("kind", "kinds"), [], "did you mean kinds"),
        (CLEAN.replace("note", "predicted"), [], "'predicted' already"),
        (re.sub(",[ab]\n", ",\n", CLEAN), [], "no row has a label"),
        (
            "x;y;kind\n1,250;3;a\n900;4;b\n7;9;\n",
            [],
            "line 2: '1,250' in x may hold a decimal mark or a thousands mark",
        ),
        ("x,y,kind\n1,2,a\n3,5,b\n", [], "3 classes are more than the 2 rows"),
        ("x,y,kind\n", [], "no rows"),
        ("", [], "empty"),
        (CLEAN, ["--out", "in.csv"], "never overwritten"),
        (CLEAN, ["--features", "note"], "'note' is text"),
        (CLEAN, ["--rule", "best"], "--rule must be one of robust,"),
        (CLEAN, ["--encoding", "klingon"], "unknown encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_bad_input_is_named_and_nothing_is_written(label, text, options, message):
    result = label(text, *options)
    assert result.status == 2
    assert message in result.err
    assert [file.name for file in Path().iterdir()] == ["in.csv"]
    assert Path("in.csv").read_text() == text


def test_suggest_lists_lines_from_the_cluster_without_a_label(cli):
    Path("in.csv").write_text("A title\n" + CLEAN)
    (line,) = cli("suggest", "in.csv", "-n", 1, "--target", "kind").out.splitlines()[1:]
    assert BLOB[int(line.split()[0]) - 3] == 2
    assert len(cli("suggest", "in.csv", "-n", 6).out.splitlines()) == 7


def test_suggest_writes_the_chosen_rows_whole_with_their_text_first(cli):
    text = "A title\r\n" + GERMAN.replace("seen", "a long note " * 5).replace("\n", "\r\n")
    Path("in.csv").write_bytes(text.encode())
    shown = cli("suggest", "in.csv", "-n", 3, "--target", "kind", "--out", "next.csv").out
    assert shown.split()[:4] == ["line", "stands", "for", "note"]
    expected = ["note;kind;id;width;height;mass;line;picked"]
    for line in sorted(int(row.split()[0]) for row in shown.splitlines()[1:]):
        *numbers, note, kind = text.splitlines()[line - 1].split(";")
        expected.append(";".join([note, kind, *numbers, str(line), "typical"]))
    assert Path("next.csv").read_text().splitlines() == expected
    assert "never overwritten" in cli("suggest", "in.csv", "--out", "in.csv").err


def test_show_chooses_the_columns_and_writes_them_first(cli):
    Path("in.csv").write_text(CLEAN)
    shown = cli("suggest", "in.csv", "--random", "--show", "mass,ID", "--out", "next.csv").out
    assert shown.splitlines()[0].split() == ["line", "mass", "id"]
    assert Path("next.csv").read_text().startswith("mass,id,width,height,note,kind,line,picked")
    assert "--show: no column 'nose'" in cli("suggest", "in.csv", "--show", "nose").err


def test_suggest_keeps_a_file_that_may_hold_labels(cli):
    Path("in.csv").write_text(CLEAN)
    assert [cli("suggest", "in.csv", "--out", "next.csv", "-n", n).status for n in (3, 9)] == [0, 0]
    Path("next.csv").write_text(typed := Path("next.csv").read_text().replace(",,", ",a,"))
    assert "exists already" in cli("suggest", "in.csv", "--out", "next.csv").err
    assert Path("next.csv").read_text() == typed


def test_suggest_draws_random_rows_among_those_without_a_label(cli):
    def lines(count, seed):
        options = ["-n", count, "--target", "kind", "--random", "--seed", seed]
        return [
            int(row.split()[0]) for row in cli("suggest", "in.csv", *options).out.split("\n")[1:-1]
        ]

    Path("in.csv").write_text(CLEAN)
    assert lines(5, 0) == lines(5, 0) != lines(5, 1)
    assert sorted(lines(100, 0)) == [row + 2 for row in range(60) if row not in LABELS]


def test_a_category_can_carry_the_class(label):
    rows = [
        f"{'fm'[n % 2]},{x:.2f},{'ab'[n % 2] if n < 12 else ''}\n" for n, x in enumerate(X[:, 0])
    ]
    label("sex,age,kind\n" + "".join(rows), "--features", "sex,age", classes="a,b", rule="robust")
    assert [row["predicted"] for row in output()] == ["a", "b"] * 30


def test_counters_do_not_drown_the_measurements(label):
    label(
        (ROOT / "tests/data/as_saved/object-numbers.csv").read_text(),
        "--ignore=truth",
        classes="",
        rule="robust",
    )
    assert sum(row["predicted"] == row["truth"] for row in output()) >= 112  # with them, 60 of 120


def test_far_rows_are_named(label):
    far = "".join(f"{61 + n},{90 + n / 9:.2f},90,1500,new,\n" for n in range(6))
    result = label(CLEAN.replace("seen 30,", f"seen 30,{'abc'[BLOB[30]]}") + far, classes="")
    assert "if there are more, list all in --classes" in result.out
    assert "6 rows lie far from every label, so a class may be missing" in result.out
    assert "lines 62, 63," in result.out


def test_every_step_is_named_and_the_fit_counts_down(label, cli, monkeypatch):
    reports = {}

    def progress(name):
        reports[name] = []
        return lambda done, left: reports[name].append((done, left))

    monkeypatch.setattr("sslmc_cli.cli.label.begin_step", progress)
    label(CLEAN, rule="robust")
    cli("suggest", "in.csv")
    steps = ["reading in.csv", "labelling", "writing out.csv", "choosing rows"]
    assert list(reports) == steps
    assert all(reports[step][0][1] > 0 for step in steps[1::2])
    done, left = np.transpose(reports["labelling"])
    assert np.all(np.diff(done) >= 0)
    assert len(done) > 2  # each view, and each chunk of rows
    assert left[-1] == pytest.approx(0)


def test_a_table_with_nothing_to_predict_says_so(cli):
    rows = [f"{n % 3 + n / 50},{n % 3 - n / 70},{'ab'[n] if n < 2 else '--'}" for n in range(20)]
    Path("full.csv").write_text("\n".join(["x,y,kind", *rows]))
    result = cli("label", "full.csv", "--target", "kind", "--out", "out.csv", "--rule", "centroid")
    assert "nothing was predicted; if '--' stands for no label" in result.out
