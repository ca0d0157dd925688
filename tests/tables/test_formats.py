"""Every format takes one route, and what has two meanings is refused."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import DATA, labelled_sheet

import sslmc_cli
from sslmc_cli.pipeline import load
from sslmc_cli.tables.options import ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SAVED = DATA / "as_saved"
PLAIN = pd.read_csv(SAVED / "plain.csv")
COMPARE = {"experiment": "compare", "methods": ["supervised"], "l_per_K": [5]}


def read(data, **keys):
    if str(data).endswith((".csv", ".csv.gz")):
        keys = {"target": "kind"} | keys
    (case,) = load(COMPARE | {"data": data} | keys).cases
    return next(iter(case.tables.values())).data


def rows(table):
    """Whatever their order, and the classes' names."""
    return sorted(sorted(map(tuple, table.x[table.classes == c])) for c in range(len(table.priors)))


CONTROL = rows(read(SAVED / "plain.csv"))


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        *((f"{name}.arff", {}) for name in ("quotes-later", "one-space", "sparse", "string", "id")),
        ("none.csv", {"classes": ["None", "Mild", "Severe"]}),
        ("three-signs.csv", {"classes": [-1, 0, 1]}),
    ],
)
def test_a_file_as_saved_is_the_control(name, keys):
    assert rows(read(SAVED / name, **keys)) == CONTROL


def test_keels_unlabeled_rows_have_no_class_and_its_header_names_the_columns(tmp_path):
    table, text = read(SAVED / "keel.dat"), (SAVED / "keel.dat").read_text()
    assert (len(table.priors), np.sum(table.classes < 0)) == (3, text.count("unlabeled"))
    edited = text.replace("oak}", "oak, unlabeled}").replace("@inputs a, b", "@inputs b")
    (tmp_path / "t.dat").write_text(edited.replace("\n3.61, -0.36", "\n3.61, <null>"))
    other = read(tmp_path / "t.dat")
    assert (other.classes.tolist(), other.x.shape[1]) == (table.classes.tolist(), 1)
    assert other.gaps.sum() == 1


@pytest.mark.parametrize(
    ("name", "question", "answer", "K"),
    [
        ("class-first.arff", "target: class, or target: b", {"target": "class"}, 3),
        ("none.csv", "is 'None' a class.*classes.*missing: None", {"missing": "None"}, 2),
        ("three-signs.csv", "is '-1' a class.*classes.*missing: -1", {"missing": -1}, 2),
        ("gap-code.csv", "missing: -999;.*missing: not -999", {"missing": "not -999"}, 3),
    ],
)
def test_a_file_with_two_meanings_asks(name, question, answer, K):
    with pytest.raises(ValueError, match=question):
        read(SAVED / name)
    assert len(read(SAVED / name, **answer).priors) == K


def test_minus_one_beside_one_class_can_only_be_a_class(tmp_path):
    PLAIN.assign(kind=np.resize([-1.0, 1.0], 90)).to_csv(tmp_path / "t.csv", index=False)
    assert read(tmp_path / "t.csv").priors == (0.5, 0.5)


def test_a_gap_code_is_an_empty_cell_in_any_format(tmp_path):
    coded = pd.read_csv(SAVED / "gap-code.csv")
    coded.replace(-999, np.nan).to_csv(tmp_path / "t.csv", index=False)
    X = coded[["a", "b"]]
    sources = [SAVED / "gap-code.csv", (X, coded["kind"]), (X.to_numpy(), coded["kind"])]
    assert {read(source, missing=-999) for source in sources[::2]} == {read(tmp_path / "t.csv")}
    assert rows(read(sources[1], missing=-999)) == rows(read(tmp_path / "t.csv"))


def test_all_formats_give_the_same_features(tmp_path):
    colour = np.resize(["red", "dark, blue", "it's"], 90)
    frame = PLAIN.assign(PatientID=np.arange(90) ** 2, year=np.arange(90) % 3, colour=colour, one=1)
    frame.to_csv(tmp_path / "t.csv.gz", index=False, sep=";", decimal=",", encoding="utf-16")
    header = "@RELATION t % trees\n@attribute a real\n@attribute 'b' NUMERIC\n"
    header += "@attribute kind{ash,elm,oak}\n@attribute PatientID integer\n@attribute year real\n"
    header += "@attribute colour {red, \"dark, blue\", 'it\\'s'}\n@attribute one real\n\n@DATA\n"
    quoted = {"dark, blue": "'dark, blue'", "it's": '"it\'s"'}
    lines = (" , ".join(map(str, row)) + " % x\n" for row in frame.replace(quoted).to_numpy())
    (tmp_path / "t.arff.gz").write_bytes(gzip.compress((header + "".join(lines)).encode()))
    tables = [
        read(tmp_path / "t.csv.gz", features="all", encoding="utf-16", decimal=","),
        read(tmp_path / "t.arff.gz", target="kind"),
        read((frame.drop(columns="kind"), frame["kind"]), features="all"),
    ]
    assert tables[0].x.shape == (90, 5)
    assert rows(tables[0]) == rows(tables[1]) == rows(tables[2])
    assert read(tmp_path / "t.arff.gz", target="kind", ignore=["a", "colour"]).x.shape == (90, 1)


def test_an_identifier_in_a_dataframe_reaches_no_estimator():
    frame = pd.DataFrame({"id": np.arange(90), "noise": np.random.default_rng(0).random(90)})
    table = read((frame, np.arange(90) // 30))
    assert (table.x.shape, list(table.frame)) == ((90, 1), ["noise"])


def test_npz_is_x_and_y_and_is_never_unpickled(tmp_path):
    X = PLAIN[["a", "b"]].to_numpy()
    np.savez(tmp_path / "t.npz", X=X, y=PLAIN["kind"].to_numpy(str))
    assert rows(read(tmp_path / "t.npz")) == CONTROL
    for arrays, problem in [({"X": X}, "X and y"), ({"X": X, "y": PLAIN["kind"]}, "objects")]:
        np.savez(tmp_path / "t.npz", **arrays)
        with pytest.raises(ValueError, match=problem):
            read(tmp_path / "t.npz")


@pytest.mark.parametrize("name", ["None", "-1", "NA", "'?'"])
def test_a_declared_class_is_a_class(tmp_path, name):
    (tmp_path / "t.arff").write_text((SAVED / "one-space.arff").read_text().replace("ash", name))
    assert rows(read(tmp_path / "t.arff")) == CONTROL


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("1,2,fir", "'fir' is not declared"),
        ("x,2,ash", "'x' in a is not a number"),
        ("1,2,ash,{3}", "weight"),
        ("{7 1}", "not a column's number followed by its value"),
    ],
)
def test_a_bad_row_of_arff_is_named(tmp_path, row, problem):
    (tmp_path / "t.arff").write_text((SAVED / "one-space.arff").read_text() + row)
    with pytest.raises(ValueError, match=f"line 96: .*{problem}"):
        read(tmp_path / "t.arff")


def test_a_pattern_is_its_files_in_order_and_any_name_serves(cli):
    Path("configs/keel").mkdir(parents=True)
    for name in ("b[1].csv", "+drug.csv"):
        shutil.copy(SAVED / "plain.csv", f"configs/{name}")
    config = "experiment: compare\ndata: '*.csv'\ntarget: kind\nmethods: supervised\nfits: 2"
    Path("configs/x.yaml").write_text(config)
    for command in ("run configs/x.yaml", "run figures/x.json", "summary figures/x.csv"):
        assert cli(*command.split()).status == 0
    assert list(pd.read_csv("figures/x.csv")["data"].unique()) == ["'+drug.csv", "b[1].csv"]
    assert "no file matches" in cli("run", "configs/x.yaml", "--set", "data=keel/*.dat").err


def test_memberships_that_lack_a_column_are_refused():
    config = {"memberships": [f"q{n}" for n in range(1, 8)], "methods": "plurality"}
    with pytest.raises(ValueError, match=r"only with q8.*list it too.*ignore: q8"):
        read(DATA / "clustered.csv", **config)
    assert read(DATA / "clustered.csv", **config, ignore="q8").memberships.shape == (600, 7)


@pytest.mark.parametrize("name", ["lipid", "dose"])
def test_a_measurement_is_no_identifier(name):
    assert labelled_sheet(SAVED / f"{name}.csv", ReadOptions("kind")).features.names == [
        name,
        "noise",
    ]


@pytest.mark.parametrize(
    ("name", "question", "answer"),
    [
        (
            "beside-components",
            "glucose a feature.*--features=all.*--ignore=glucose",
            {"features": ["all"]},
        ),
        (
            "typo",
            "a typo for 'wych eml' on line 2",
            {"classes": ["wych eml", "wych elm", "mountain ash", "sessile oak"]},
        ),
    ],
)
def test_label_asks(name, question, answer):
    with pytest.raises(ValueError, match=question):
        labelled_sheet(SAVED / f"{name}.csv", ReadOptions("kind"))
    assert labelled_sheet(SAVED / f"{name}.csv", ReadOptions("kind", **answer)).is_labelled.any()


@pytest.mark.parametrize(
    "names",
    [("cat", "rat"), ("type A", "type B"), ("T1a", "T2a"), ("VII", "VIII"), ("male", "female")],
)
def test_classes_that_differ_on_purpose_are_no_slips(tmp_path, names):
    PLAIN.assign(kind=[names[0], *names, *[""] * 87]).to_csv(tmp_path / "t.csv", index=False)
    assert labelled_sheet(tmp_path / "t.csv", ReadOptions("kind")).classes == list(names)


@pytest.mark.parametrize("row", ["3.61,", "3,61,-0.36,"])
def test_a_row_whose_cells_may_be_out_of_place_is_refused(tmp_path, row):
    (tmp_path / "t.csv").write_text((SAVED / "lipid.csv").read_text() + row)
    with pytest.raises(ValueError, match=r"cells, but the header has 3\. If .*; if "):
        labelled_sheet(tmp_path / "t.csv", ReadOptions("kind"))


def test_a_key_that_a_format_has_no_use_for_is_named():
    with pytest.warns(UserWarning, match="encoding has no effect"):
        sslmc_cli.run(COMPARE | {"data": "sklearn:iris", "encoding": "cp1252", "fits": 2})


def keel_file(folder, inputs):
    """Haberman's header, with columns that would elsewhere be taken for no features."""
    header = "@relation haberman\n@attribute Age integer [30, 83]\n"
    header += "@attribute Year integer [58, 69]\n@attribute Id integer\n@attribute ward_id {n, s}\n"
    header += f"@attribute Survival {{positive, negative}}\n@inputs {inputs}\n@outputs Survival\n"
    rows = (
        f"{30 + row * 7 % 50}, {58 + row % 12}, {row}, {'ns'[row % 2]}, "
        + ("positive" if row % 3 else "negative")
        for row in range(60)
    )
    (folder / "t.dat").write_text(header + "@data\n" + "\n".join(rows))
    return folder / "t.dat"


@pytest.mark.parametrize("inputs", ["Age, Year", "Age, Year, Id, ward_id", "age,YEAR", "'Year'"])
def test_a_column_that_keels_inputs_name_is_a_feature(tmp_path, inputs):
    assert read(keel_file(tmp_path, inputs)).x.shape[1] == len(inputs.split(","))


def test_an_unknown_name_in_keels_inputs_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"@inputs: no column 'Yaer'; did you mean Year\?"):
        read(keel_file(tmp_path, "Age, Yaer"))
