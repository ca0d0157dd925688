"""Suggest, type, label: files of labels, embeddings, and the user's own clusters."""

import csv
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import labelled_sheet

from sslmc_cli.labelling.user_clusters import UserClusters
from sslmc_cli.tables.options import ReadOptions

TOPICS = ["sport", "food", "music"]
TRUTH = np.arange(90) % 3
VECTORS = np.random.default_rng(0).normal(size=(90, 16)) + 4 * np.eye(16)[TRUTH]
OPENINGS = ["=1+1", 'He said "so; what"', "@you, é"]
HEADER = ["day", *(f"e{n}" for n in range(16)), "text", "topic"]
ROWS = [
    [f"2026-03-{n % 28 + 1:02}", *VECTORS[n], OPENINGS[n % 3] + "\n" * (n % 4) + f" no. {n}", ""]
    for n in range(90)
]


def write(name, rows, **dialect):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)


def read(name):
    with open(name, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def fill_in(name, blank=0, delimiter=";"):
    """As in a German spreadsheet: sorted, rounded, and with its own dates. Returns the labels."""
    rows, typed = sorted(read(name), key=lambda row: row["text"], reverse=True), {}
    for place, row in enumerate(rows):
        n = int(row["text"].split()[-1])
        if place >= blank:
            row["topic"] = typed[n] = TOPICS[TRUTH[n]]
        row |= {e: f"{float(row[e]):.2f}".replace(".", ",") for e in row if e[0] == "e"}
        if "day" in row:
            row["day"] = "{2}.{1}.{0}".format(*row["day"][2:].split("-"))
    write(name, [rows[0], *(row.values() for row in rows)], delimiter=delimiter)
    return typed


@pytest.fixture
def run(cli):
    write("in.csv", [HEADER, *ROWS])

    def command(name, *options, out="out.csv"):
        quick = ["--rule", "centroid"] if name == "label" and "--clusters" not in options else []
        return cli(name, "in.csv", "--target", "topic", "--out", out, *quick, *options)

    return command


@pytest.fixture
def one_round(run):
    run("suggest", "--random", out="one.csv")
    return fill_in("one.csv")


def predictions():
    return [(row["predicted"], row["probability"]) for row in read("out.csv")]


def test_three_rounds_give_what_the_labels_give_in_the_table(run):
    files, typed = [], {}
    for name, options in {"1.csv": [], "2.csv": [], "3.csv": ["--random"]}.items():
        assert run("suggest", "-n", 7, *files, *options, out=name).status == 0
        assert {row["picked"] for row in read(name)} == {"random" if options else "typical"}
        assert list(read(name)[0])[:4] == ["text", "day", "topic", "e0"]
        assert all(row["text"][0] not in "=@" for row in read(name))
        typed |= fill_in(name, blank=1)
        files += ["--labels", name]
    said = run("label", *files).out
    assert "90 rows, 18 with a label" in said
    assert "of 6 labels are predicted correctly when held out" in said
    assert "random rows left blank: 1" in said
    assert "e0, e1, e2 and 13 more, as embeddings" in said
    from_files = predictions()
    assert np.mean([name for name, _ in from_files] == np.array(TOPICS)[TRUTH]) > 0.95
    write("in.csv", [HEADER, *([*row[:-1], typed.get(n, "")] for n, row in enumerate(ROWS))])
    assert "do not look randomly picked" in run("label").out  # 12 of the 18 are typical
    assert predictions() == from_files


@pytest.mark.parametrize(("blank", "verdict"), [(0, "consistent"), (12, "unverified")])
def test_random_rows_left_blank_may_be_the_hard_ones(run, blank, verdict):
    assert run("suggest", "--random", "-n", 50, out="1.csv").status == 0
    fill_in("1.csv", blank=blank)
    assert f"verdict: {verdict}" in run("label", "--labels", "1.csv").out


def test_typical_rows_vouch_for_nothing(run):
    run("suggest", "-n", 40, out="one.csv")
    fill_in("one.csv")
    said = run("label", "--labels", "one.csv").out
    assert "accuracy: unknown" in said
    assert "verdict: unverified" in said


def test_the_least_sure_rows_are_named_as_a_spreadsheet_counts_them(run, one_round):
    last = run("label", "--labels", "one.csv").out.splitlines()[-1]
    lines, rows = (list(map(int, re.findall(r"\d+", part))) for part in last.split("("))
    beliefs = [float(belief) for _, belief in predictions()]
    assert [beliefs[row - 2] for row in rows] == sorted(beliefs)[:10]
    assert lines == [row + sum(n % 4 for n in range(row - 2)) for row in rows]


CHANGES = {
    "gained": [ROWS[4], *ROWS],
    "lost": ROWS[4:],
    "cut short": ROWS[:8],
    "reordered, with each row starting on a line where one did": ROWS[4:8] + ROWS[:4] + ROWS[12:],
    "reversed": ROWS[::-1],
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_table_whose_rows_have_moved_is_noticed(run, one_round, change):
    write("in.csv", [HEADER, *CHANGES[change]])
    result = run("label", "--labels", "one.csv")
    assert (result.status, Path("out.csv").exists()) == (2, False)
    assert re.search(r"one.csv: line \d+: .* give the table as it was", result.err)


@pytest.mark.parametrize(
    ("original", "saved", "is_same"),
    [
        ("1234.5678", "1.234,57", True),
        ("0.00012345", "1,2E-04", True),
        ("1234567890123456789", "1234567890123450000", True),
        ("007", "7", True),
        ("0.256", "26%", True),
        ("True", "TRUE", True),
        ("Zoë's", "Zoë’s", True),
        ("NA", "", True),
        ("SEPT2", "2-Sep", True),
        ("2026-01-05 13:45:10", "1/5/26 13:45", True),
        ("2026-01-05", "1/6/26", False),
        ("1.26", "1.2", False),
        ("5.3", "5,0", False),
        ("5", "5.3", False),
        ("1501", "1500", False),
        ("0", "1", False),
        ("3", "", False),
        ("кот", "кит", False),
    ],
)
def test_a_cell_may_differ_only_as_a_spreadsheet_changes_it(tmp_path, original, saved, is_same):
    write(tmp_path / "in.csv", [["x", "cell", "kind"], [1, original, ""], [5, "", ""], [2, "", ""]])
    write(tmp_path / "one.csv", [["X", "Cell", "Kind", "Line"], [1, saved, "a", 2]])
    reading = ReadOptions("kind", features=["x"], labels=[tmp_path / "one.csv"])
    if is_same:
        assert list(labelled_sheet(tmp_path / "in.csv", reading).labels) == ["a", None, None]
    else:
        with pytest.raises(ValueError, match="in Cell is"):
            labelled_sheet(tmp_path / "in.csv", reading)


def test_two_labels_that_disagree_are_both_named(run, one_round):
    text = Path("one.csv").read_bytes()
    Path("two.csv").write_bytes(text.replace(b";food;", b";drink;", 1))
    assert run("label", "--labels", "one.csv", "--labels", "one.csv").status == 0
    said = run("label", "--labels", "one.csv", "--labels", "two.csv").err
    assert re.search(r"'food' on line (\d+) of one.csv and 'drink' on line \1 of two.csv", said)
    write("in.csv", [HEADER, *([*row[:-1], "food"] for row in ROWS)])
    said = run("label", "--labels", "one.csv").err
    assert re.search(r"'food' on line \d+ and '(sport|music)' on line \d+ of one.csv", said)


@pytest.mark.parametrize("command", ["label", "suggest"])
@pytest.mark.parametrize("options", [[], ["--labels", "one.csv"]])
def test_no_out_replaces_a_file_of_labels(run, one_round, command, options):
    before = Path("one.csv").read_bytes()
    done = run(command, *options, out="one.csv")
    assert (done.status, "one.csv" in done.err) == (2, True)
    assert Path("one.csv").read_bytes() == before


def test_a_file_of_labels_is_kept_even_without_its_column_picked(run):
    write("one.csv", [["day", "topic", "line"], ["2026-03-01", "food", 2]])
    assert "is not a table that label wrote" in run("label", out="one.csv").err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_of_labels_is_in_the_tables_encoding_unless_it_is_marked(tmp_path, encoding):
    (tmp_path / "in.csv").write_text("x,kind\n1,thé\n5,\n2,\n", encoding="cp1252")
    (tmp_path / "one.csv").write_text("x,kind,line\n5,thé,3\n", encoding=encoding)
    reading = ReadOptions("kind", encoding="cp1252", labels=[tmp_path / "one.csv"])
    assert list(labelled_sheet(tmp_path / "in.csv", reading).labels) == ["thé", "thé", None]


def test_a_file_that_was_not_saved_is_named(run, one_round):
    run("suggest", "--random", "--labels", "one.csv", out="two.csv")
    said = run("label", "--labels", "one.csv", "--labels", "two.csv").out
    assert "files of --labels that are not filled in yet: two.csv" in said


def test_slips_in_a_file_of_labels_are_named(run, one_round):
    with open("one.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter=";"))
    place = rows[0].index("topic")
    labels = [row[place] for row in rows]
    typed = max(sorted(labels), key=labels.count)
    rows[labels.index(typed)][place] = typed + typed[-1]
    write("one.csv", rows)
    assert f"a typo for '{typed}'" in run("label", "--labels", "one.csv").err
    rows[labels.index(typed)][place] = typed
    write("one.csv", [row[:-1] for row in rows])
    said = run("label", "--labels", "one.csv").out
    assert "without the column picked, which marks random rows: one.csv" in said

    Path("one.csv").write_bytes(Path("one.csv").read_bytes() + "é".encode("cp1252"))
    assert run("label", "--labels", "one.csv").err.endswith("save it in UTF-8\n")


def test_random_rounds_add_up_to_one_random_sample(run, one_round):
    run("suggest", "--random", "--labels", "one.csv", out="two.csv")
    run("suggest", "--random", "-n", 20, out="both.csv")
    assert one_round | fill_in("two.csv") == fill_in("both.csv")


def test_an_earlier_result_is_replaced_whatever_its_texts_say(run):
    write("in.csv", [["note", "c", "topic"], ["picked a line", 1, "a"], ["x", 2, "b"]])
    assert [run("label", "--clusters", "c").status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["text", "topic"], ["a", "b"]], "it has no column 'line'"),
        ([["line", "topic"], [2, "food"]], "none of the table's columns"),
        ([["line", "day", "topic"], ["", "", "food"]], "line 2: '' in line is where no row"),
        ([["line", "day", "theme"], [2, "2026-03-01", "food"]], "no column 'topic'"),
    ],
)
def test_a_file_that_cannot_be_matched_is_refused(run, rows, message):
    write("one.csv", rows)
    assert message in run("label", "--labels", "one.csv").err


def test_texts_alone_take_their_features_from_a_file(run, cli):
    write("in.csv", [["text"], *([row[-2]] for row in ROWS)])
    np.save("e.npy", VECTORS.astype(np.float32))
    run("suggest", "--embeddings", "e.npy", out="one.csv")
    assert list(read("one.csv")[0]) == ["text", "topic", "line", "picked"]
    fill_in("one.csv", delimiter="\t")
    assert run("label", "--embeddings", "e.npy", "--labels", "one.csv").status == 0
    assert np.mean([name for name, _ in predictions()] == np.array(TOPICS)[TRUTH]) > 0.95
    typo = ["--target", "texts", "--out", "two.csv", "--embeddings", "e.npy"]
    assert "did you mean text?" in cli("suggest", "in.csv", *typo).err


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("header", [["", "text"], ["title", "text"]], ids=["pandas", "named"])
def test_the_marks_in_texts_split_no_cells(tmp_path, header, delimiter):
    texts = ["well, topic, so", 'a "b"; c\n\nd, e', "one, two, three"] * 30
    write(tmp_path / "in.csv", [header, *enumerate(texts)], delimiter=delimiter)
    np.save(tmp_path / "e.npy", VECTORS)
    reading = ReadOptions(
        "topic", features=None, embeddings=tmp_path / "e.npy", target_may_be_new=True
    )
    assert list(labelled_sheet(tmp_path / "in.csv", reading).sheet.find("text", "")) == texts


class Pickled:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[Pickled()]] * 90), "not a complete .npy file of numbers"),
        (VECTORS[1:], "89 rows and the table 90"),
        (VECTORS[:, 0], "not float64 as (90,)"),
        (np.where(np.arange(90)[:, None] == 2, np.nan, VECTORS), "row 2, for line 5, holds NaN"),
        (np.ones((90, 4)), "all its rows are the same"),
    ],
)
def test_bad_embeddings_are_named(run, array, message):
    np.save("e.npy", array)
    assert message in run("suggest", "--embeddings", "e.npy").err
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("stem", "values", "expected"),
    [
        ("emb_", VECTORS, True),
        ("PC", VECTORS, True),
        ("Q", VECTORS, False),
        ("e", VECTORS**2, False),
    ],
)
def test_columns_are_embeddings_by_their_names_and_signs(tmp_path, stem, values, expected):
    header = ["price", *(f"{stem}{n}" for n in range(16))]
    write(tmp_path / "in.csv", [header, *np.column_stack([1000 * VECTORS[:, 3], values])])
    features = labelled_sheet(tmp_path / "in.csv", ReadOptions(ignore=["price"])).features
    assert features.shares_scale == expected
    mixed = labelled_sheet(tmp_path / "in.csv", ReadOptions(features=["all"])).features
    assert (mixed.shares_scale, len(mixed.names)) == (False, 17)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--clusters", "day", "--features", "e0"], "--clusters takes the place of --features"),
        (["--embeddings", "e.npy", "--features", "e0"], "takes the place of --features"),
        (["--clusters", "Topic"], "--target and --clusters name the same column"),
        (["--clusters", "day", "--plot", "a.png"], "--plot needs features"),
        (["--clusters", "day", "--rule", "voting"], "--rule needs features"),
    ],
)
def test_no_option_is_silently_ignored(run, options, message):
    assert message in run("label", *options).err


def write_clusters(clusters):
    """From each cluster's size and labels."""
    rows = [
        [name, labels[n] if n < len(labels) else ""]
        for name, (size, labels) in clusters.items()
        for n in range(size)
    ]
    write("in.csv", [["leiden", "topic"], *rows])


CLUSTERS = {7: (9, "aab"), 0: (8, "a"), 12: (7, ""), 3: (6, "bc"), 5: (9, "cccc"), -1: (20, "b")}


def test_clusters_are_named_by_plurality(run):
    write_clusters(CLUSTERS)
    said = run("label", "--clusters", "leiden").out
    rows = read("out.csv")
    named = {row["leiden"]: (row["predicted"], row["probability"]) for row in rows}
    assert named.pop("3") in [("b", "0.444"), ("c", "0.444")]
    blank = ("", "")
    assert named == {
        "7": ("a", "0.583"),  # (2 + 1/3) / (3 + 1)
        "0": ("a", "0.667"),
        "5": ("c", "0.867"),
        "12": blank,
        "-1": blank,
    }
    assert all(row["predicted"] == row["topic"] for row in rows if row["topic"])
    for line in ("whose 7 rows are left blank: 12", "left blank: 19", "settled by lot: 3"):
        assert line in said


def test_suggest_asks_where_the_vote_is_closest(run):
    write_clusters(CLUSTERS)
    shown = run("suggest", "--clusters", "leiden", "-n", 6).out.splitlines()[1:]
    assert [row.split()[2] for row in shown] == ["12", "3", "7", "0", "12", "3"]
    assert {(row["topic"], row["picked"]) for row in read("out.csv")} == {("", "least_sure")}
    assert len(run("suggest", "--clusters", "leiden", "-n", 99).out.splitlines()) == 1 + 29


def test_clusters_need_no_extra(run):
    write_clusters(CLUSTERS)
    script = (
        "import sys; sys.modules.update(sklearn=None, pandas=None); "
        "from sslmc_cli.cli import main; main()"
    )
    options = ["in.csv", "--target", "topic", "--clusters", "leiden", "--out", "out.csv"]
    subprocess.run([sys.executable, "-c", script, "label", *options], check=True)
    assert read("out.csv")[8]["predicted"] == "a"


class Clustered:
    """What UserClusters asks of a dataset: 600 rows in 12 clusters, each 85% of one class."""

    classes = ("a", "b", "c")

    def __init__(self, rng):
        self.of_row = rng.integers(12, size=600)
        strays = (rng.random(600) < 0.15) * rng.integers(1, 3, 600)
        self.truth = np.array(self.classes, object)[(self.of_row + strays) % 3]
        self.is_labelled = np.zeros(600, bool)
        self.labels = self.truth

    def cluster_names(self, has_outliers):
        return list(map(str, range(12))), self.of_row


def test_the_interval_covers_in_a_loop_that_mixes_chosen_and_random_rows():
    rng, runs, covered = np.random.default_rng(0), 150, np.zeros(2)
    for seed in range(runs):
        given = Clustered(rng)
        drawn = np.isin(np.arange(600), rng.choice(600, 40, replace=False))
        given.is_labelled |= drawn
        given.is_labelled[UserClusters(given, seed).least_sure_rows(12)] = True
        # And a user who labels odd-looking rows: as a control, those count as random too.
        strays = given.truth != np.array(given.classes)[given.of_row % 3]
        given.is_labelled[np.flatnonzero(strays)[:15]] = True
        clusters = UserClusters(given, seed)
        right = clusters.naming()[0][given.of_row] == given.truth
        for way, at_random in enumerate((drawn, given.is_labelled)):
            low, high = clusters.validate(at_random[given.is_labelled])[1]
            covered[way] += low <= right[~given.is_labelled].mean() <= high
    least = 0.95 - 3 * np.sqrt(0.95 * 0.05 / runs)
    assert covered[0] / runs > least > covered[1] / runs


ROUND = ("suggest", "-n", 6, "--labels", "rounds")


def test_one_command_repeated_fills_a_folder_and_label_marks_its_rows(run):
    typed = {}
    for number, way in enumerate([[], ["--random"], []], 1):
        assert run(*ROUND, *way, out="rounds").status == 0
        rows = read(f"rounds/{number}.csv")
        assert set(rows[0]) == {*HEADER, "line", "picked"}  # and no guess of the model's
        typed |= fill_in(f"rounds/{number}.csv")
    assert {row["picked"] for row in rows} == {"typical"}
    assert len(typed) == 18
    for _ in range(2):  # the second time, its own result lies in the folder
        done = run("label", "--labels", "rounds", "--abstain", 0.5, out="rounds/all.csv")
        assert " of 6 labels are predicted correctly when held out" in done.out
    assert "skipped in rounds, since suggest did not write them for this table: all.csv" in done.out
    sources = [row["predicted_from"] for row in read("rounds/all.csv")]
    assert sources == ["label" if n in typed else "model" for n in range(90)]


def test_a_row_without_a_prediction_has_no_source(run, one_round):
    assert run("label", "--labels", "one.csv", "--abstain", 1).status == 0
    sources = {(bool(row["predicted"]), row["predicted_from"]) for row in read("out.csv")}
    assert sources - {(True, "model")} == {(True, "label"), (False, "")}


def test_a_folder_passes_over_other_tables_files_but_not_a_changed_table(run, cli):
    run(*ROUND, out="rounds")
    fill_in("rounds/1.csv")
    write("other.csv", [HEADER, *ROWS[::-1]])
    cli("suggest", "other.csv", "--target", "topic", "--out", "rounds/other.csv")
    Path("rounds/notes.txt").write_text("The first line of each text says most.")
    Path("rounds/~$1.csv").write_text("line")
    done = run("label", "--labels", "rounds")
    assert "for this table: notes.txt, other.csv\n" in done.out
    write("in.csv", [HEADER, *ROWS[1:]])
    assert "rows moved or changed" in run(*ROUND, out="rounds").err
    assert not Path("rounds/2.csv").exists()


def test_a_blank_random_row_that_is_labelled_as_doubtful_is_no_check(run):
    """Files that sslmc 0.4 wrote may hold such rows."""
    run("suggest", "--random", out="one.csv")
    Path("two.csv").write_text(Path("one.csv").read_text().replace(",random", ",doubtful"))
    fill_in("two.csv")
    fill_in("one.csv", blank=4)
    given = labelled_sheet(
        Path("in.csv"), ReadOptions("topic", labels=[Path("one.csv"), Path("two.csv")])
    )
    assert (given.is_labelled.sum(), given.at_random.sum()) == (10, 6)


@pytest.mark.parametrize("fault", ["workbook", "no line", "no target", "sorted apart", "bare"])
def test_a_filled_in_file_that_cannot_be_read_is_refused_in_a_folder(run, fault):
    for number in (1, 2):
        run(*ROUND, out="rounds")
        fill_in(f"rounds/{number}.csv")
    rows = pd.read_csv("rounds/2.csv", sep=None, engine="python", encoding="utf-8-sig")
    Path("rounds/2.csv").unlink()
    if fault == "workbook":
        Path("rounds/second.xlsx").write_bytes(b"PK\3\4")
    else:
        edited = {
            "no line": rows.drop(columns="line"),
            "no target": rows.rename(columns={"topic": "answer"}),
            "sorted apart": rows.assign(line=np.roll(rows["line"], 1)),
            "bare": rows[["topic", "line", "picked"]],
        }
        edited[fault].to_csv("rounds/second.csv", index=False)
    done = run("label", "--labels", "rounds")
    assert (done.status, "rounds/second." in done.err) == (2, True)
