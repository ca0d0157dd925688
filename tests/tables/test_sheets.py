"""The reader guesses nothing silently: it reads on firm evidence and says so, or it refuses."""

import re
import tracemalloc

import numpy as np
import pytest
from support import ROOT, labelled_sheet

from sslmc_cli.errors import InputError
from sslmc_cli.tables.options import ReadOptions

X = np.random.default_rng(0).normal([10, 20], 2, (24, 2)).round(2)
LABELS = ["ash", "elm", "oak", *[""] * 21]


def table(delimiter=",", **columns):
    """length, width and kind, with the given columns in their place or before them."""
    usual = {"length": X[:, 0], "width": X[:, 1], "kind": LABELS}
    columns = {name: cells for name, cells in columns.items() if name not in usual} | {
        name: columns.get(name, cells) for name, cells in usual.items()
    }
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def with_cell(cells, row, cell):
    return [cell if n == row else original for n, original in enumerate(cells)]


def inserted(text, line, new):
    lines = text.splitlines(True)
    return "".join([*lines[: line - 1], new + "\n", *lines[line - 1 :]])


CLEAN, NAMES = table(), [f"tree {n}" for n in range(24)]
NAMED, BODY = table(tree=NAMES), CLEAN.partition("\n")[2]
GERMAN = table(";").replace(".", ",")
SUMS, MEANS = (",".join(f"{value:.2f}" for value in row) for row in (X.sum(0), X.mean(0)))
R_TABLE = '"length"\t"width"\t"kind"\n' + "".join(
    f'"{n + 1}"\t{a}\t{b}\t\n' for n, (a, b) in enumerate(X)
)


@pytest.fixture
def read(tmp_path):
    def run(text, target="kind", classes=(), **options):
        (tmp_path / "in.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        given = labelled_sheet(tmp_path / "in.csv", ReadOptions(target, classes, **options))
        given.said = "".join(f"{line}\n" for line in given.account())
        return given

    return run


SAME_ROWS = {
    "a comment": ("# Leaves, measured in May\n\n" + CLEAN, "above the header on line 3: 1"),
    "a comment as wide as the table": ("# Leaves, May, 2026\n" + CLEAN, "on line 2: 1"),
    "a title as wide as the table": ("Leaves, of trees, in May\n\n" + CLEAN, "on line 3: 1"),
    "groups of columns": ("size,in cm,\n" + CLEAN, "on line 2: 1"),
    "counts above the header": ("rows,24\ncolumns,3\n" + CLEAN, "on line 3: 1, 2"),
    "a comment among the rows": (inserted(CLEAN, 9, "# checked, fine"), "no features: 9"),
    "units": (inserted(CLEAN, 2, "cm,1/cm,"), "no features: 2"),
    "the header again": (inserted(CLEAN, 9, "\ufefflength,width,kind"), "repeat the header: 9"),
    "a footnote": (CLEAN + "Source: a survey,May\n", "no features: 26"),
    "totals": (NAMED + f"Total,{SUMS},\n", "sum up other rows: 26"),
    "totals out of date": (NAMED + "Total,300,600,\n", "sum up other rows: 26"),
    "totals without a name": (CLEAN + f"{SUMS},\n", "sum up other rows: 26"),
    "totals first": (inserted(NAMED, 2, f"Total,{SUMS},"), "sum up other rows: 2"),
    "statistics": (NAMED + f"Mean,{MEANS},\nSD,2,2,\nMax,14,24,\n", "other rows: 26, 27, 28"),
    "subtotals": (
        inserted(NAMED, 14, "Subtotal,{:.2f},{:.2f},".format(*X[:12].sum(0)))
        + "Subtotal,{:.2f},{:.2f},\n".format(*X[12:].sum(0))
        + f"Total,{SUMS},\n",
        "sum up other rows: 14, 27, 28",
    ),
    "Excel's subtotals": (
        inserted(NAMED, 14, "ash Total,{:.2f},{:.2f},".format(*X[:12].sum(0)))
        + "elm Total,{:.2f},{:.2f},\n".format(*X[12:].sum(0))
        + f"Grand Total,{SUMS},\n",
        "sum up other rows: 14, 27, 28",
    ),
    "more statistics": (NAMED + f"Mean,{MEANS},\nSEM,1,1,\nN,24,24,\n", "other rows: 26, 27, 28"),
    "other words": (NAMED + f"Summe,{SUMS},\nMittelwert,{MEANS},\n", "other rows: 26, 27"),
    "longer names": (NAMED + f"Total (all),{SUMS},\nMean (all),{MEANS},\n", "rows: 26, 27"),
    "Total in a name": (table(firm=with_cell(NAMES, 23, "Total Energies")), "24 rows"),
    "Average is a rating": (table(rating=["Good", "Average"] * 12), "24 rows"),
    "Total is a company": (table(firm=["Shell", "Total", "Total"] * 8), "24 rows"),
    "Max is a name": (table(who=with_cell(NAMES, 23, "Max")), "24 rows"),
    "an index that starts again": (table(**{"": [*range(12)] * 2}), "(identifier): column 1"),
    "a named index that does": (table(index=[*range(12)] * 2), "(identifier): index"),
    "R's row names, with no label yet": (R_TABLE, "used: length, width\n"),
    "a separator after each row": (
        table(id=range(1, 25)).replace("\n", ",\n").replace("kind,", "kind"),
        "used: length, width\n",
    ),
    "a unit": (table(width=[f"{x} cm" for x in X[:, 1]]), "read with the unit cm: width"),
    "percent": (table(width=[f"{100 * x:.0f}%" for x in X[:, 1]]), "with the unit %: width"),
    "some money without its sign": (table(width=with_cell(X[:, 1], 0, f"${X[0, 1]}")), "unit $"),
    "a counter that starts again": (table(cell=[*range(1, 9)] * 3), "(identifier): cell"),
    "a counter of groups": (table(PlateNo=np.arange(24) // 8), "(identifier): PlateNo"),
    "bands are text": (table(age=["<18", "18-65", ">65"] * 8), "age (3 categories)"),
    "spaces": (table(" ", kind=[label or "NA" for label in LABELS]), "used: length, width"),
}


@pytest.mark.parametrize("target", ["kind", None])
@pytest.mark.parametrize("kind", SAME_ROWS)
def test_what_is_passed_over_or_read_unusually_is_told(read, kind, target):
    text, said = SAME_ROWS[kind]
    given = read(text, target, ["ash", "elm", "oak"])
    np.testing.assert_allclose(given.features.X[:, :2], X)
    assert [name for name in given.features.names if "=" not in name] == ["length", "width"]
    assert said in given.said


REFUSED = {
    "line 1 holds data, so the header is missing": BODY,
    "line 1 holds data, so": "1,2,3\n" + "3,1,2\n2,2,1\n" * 5,
    "line 1 holds data, so the": "-999,-999,\n" + BODY,
    "line 1 holds data, so the header": "NA,NA,\n" + BODY,
    "line 2 holds data": "Leaves\n" + BODY,
    "line 1 holds data": inserted(BODY, 9, "length,width,kind"),
    "line 12: '2.618' in length may hold a decimal mark or a thousands mark": re.sub(
        r"(?m)^(\d+,\d+);", r"\g<1>0;", inserted(GERMAN, 12, "2.618;3,43;")
    ),
    "line 5: '1,250' in width may hold": table(width=with_cell(X[:, 1], 3, '"1,250"')),
    "line 2: '2.5' in length is not a number": inserted(GERMAN, 2, "2.5;3,43;"),
    "line 5: '20%' in width is not in the unit of": table(width=with_cell(X[:, 1], 3, "20%")),
    "line 2: '5k' in width is not in the unit of": table(width=with_cell(X[:, 1], 0, "5k")),
    "line 5: '€3' in width is not in the unit of": table(
        width=with_cell([f"${x}" for x in X[:, 1]], 3, "€3")
    ),
    "line 5: '1e999' in width is not a number": table(width=with_cell(X[:, 1], 3, "1e999")),
    "line 9: 'lost' in length is not a number, nor is any": inserted(CLEAN, 9, "lost,lost,ash"),
    "line 2: 'lost' in length is not a number, nor": inserted(
        table(id=range(2, 26)), 2, "1,lost,,"
    ),
    "line 25: 'Average' in tree may name a summary": table(tree=with_cell(NAMES, 23, "Average")),
    "line 26: 'Mean' in tree may name a summary": NAMED + f"Mean,{MEANS},\nAnzahl,24,24,\n",
    "add a name to the header": R_TABLE.replace('"', ""),
    "'ash' on line 2 and 'ash.' on line 9 differ only in punctuation or Unicode form": table(
        kind=with_cell(LABELS, 7, "ash.")
    ),
    "'ａｓｈ' on line 9 differ only in punctuation": table(kind=with_cell(LABELS, 7, "ａｓｈ")),
    "'red-oak' on line 3 differ only": table(kind=["red oak", "red-oak", *LABELS[2:]]),
    "'1.50' on line 3 differ only in their zeros": table(kind=["1.5", "1.50", *LABELS[2:]]),
    "line 2: 'ND' in width is not a number": table(width=[*["ND"] * 20, *X[20:, 1]]),
    "line 2: '<1.0' in width is no": table(width=[*(f"<1.{n}" for n in range(21)), *X[21:, 1]]),
    "this is a workbook": b"PK\x03\x04\x14\x00",
    "this is an Excel workbook": b"\xd0\xcf\x11\xe0\xa1\xb1",
    "this is a Parquet file": b"PAR1\x15\x04",
    "this is a NumPy .npy file": b"\x93NUMPY\x01\x00",
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_could_be_read_in_two_ways_is_refused(read, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(REFUSED[message])


def test_a_label_in_the_first_row_does_not_make_it_a_header(read):
    with pytest.raises(InputError, match="header is missing"):
        read(table(kind=["ash", "elm"] * 12).partition("\n")[2], "ash")


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,kind", "450.5,520,610", "1h,24h,kind"])
def test_numbers_unlike_the_rows_are_a_header(read, header):
    np.testing.assert_array_equal(read(f"{header}\n{BODY}", None).features.X, X)


def test_thousands_are_read_where_their_size_suits_the_column(read):
    text = table(";", length=["950", "1.250"] * 12, width=["0,5", "2,25"] * 12)
    assert read(text).features.X[:2].tolist() == [[950, 0.5], [1250, 2.25]]
    assert "read with thousands marks: length" in read(text).said
    assert read(inserted(GERMAN, 2, "2.618;3,43;"), decimal=",").features.X[0, 0] == 2618


@pytest.mark.parametrize("style", ["{:.1f}", "{:.2f}", "{:.3f}", "{:.18e}"])
@pytest.mark.parametrize("classes", [[], ["1", "2", "3"]])
def test_labels_written_as_floats_are_whole_numbers(read, style, classes):
    given = read(table(kind=map(style.format, [1, 2, 3, *[-1] * 21])), classes=classes)
    assert list(given.labels) == ["1", "2", "3", *[None] * 21]
    assert f"{style.format(1)} as 1" in given.said


def test_minus_one_is_no_label_beside_fractions(read):
    given = read(table(kind=["0.50", "1.00", *["-1.00"] * 22]), classes=["0.5", "1"])
    assert list(given.labels) == ["0.5", "1", *[None] * 22]


def test_signs_and_marks_that_carry_meaning_keep_labels_apart(read):
    labels = ["A", "A+", "A-", "C", "C#", "<5", ">5", "1.5", "15", "1-2", "12", "007"]
    assert read(table(kind=labels * 2)).classes == labels


@pytest.mark.parametrize("code", [-999, 9999, -1, -99.9])
def test_a_code_for_gaps_is_refused_until_it_is_called_a_gap_or_a_number(read, code):
    text = table(width=np.where(np.arange(24) % 8, X[:, 1], code))
    with pytest.raises(ValueError, match=f"3 cells of width.*--missing={code};.*='not {code}'"):
        read(text)
    given = read(text, missing=[str(code)])
    assert np.flatnonzero(np.isnan(given.features.X[:, 1])).tolist() == [0, 8, 16]
    assert read(text, missing=[f"not {code}"]).features.X[8, 1] == code


@pytest.mark.parametrize("codes", [(-999, -998), (999, 888)])
def test_two_codes_for_gaps_do_not_hide_each_other(read, codes):
    with pytest.raises(ValueError, match=f"--missing=(?=.*{codes[0]})(?=.*{codes[1]}).*; if"):
        read(table(width=[*codes, *codes, *X[4:, 1]]))


def test_a_category_that_looks_like_a_gap_is_told(read):
    given = read(table(region=["EU", "NA", "AS"] * 8), features=["length", "region"])
    assert "NA counts as an empty cell, unless you give --missing='not NA': region" in given.said


def test_a_label_on_a_row_without_features_is_not_lost_silently(read):
    assert "label is therefore not used: 9" in read(inserted(CLEAN, 9, ",,ash")).said


def test_text_in_features_is_a_category(read):
    text = table(sex=with_cell(["f", "m"] * 12, 2, ""), deck=["1st", "2nd", "3rd"] * 8)
    given = read(text, features=["sex", "length", "deck"])
    assert "used: length, sex (2 categories), deck (3 categories)" in given.said
    np.testing.assert_array_equal(
        given.features.X[:3], np.column_stack([X[:3, 0], [1, 0, np.nan], np.eye(3)])
    )
    assert read(text, features=["deck"]).features.X.shape == (24, 3)
    assert "used: length, width, sex (2 categories), deck (3 categories)" in read(text).said
    with pytest.raises(InputError, match="line 4: 'Male' in sex is nearly 'male' on line 2"):
        read(table(sex=["male", "female", "Male"] * 8), features=["sex"])


def saved(name):
    return (ROOT / "tests/data/as_saved" / name).read_bytes()


@pytest.mark.parametrize("target", ["kind", None])
@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("object-numbers.csv", "(identifier): ImageNumber, ObjectNumber, Number_Object_Number"),
        ("index-x-sampled.csv", "(identifier): X"),
        ("two-header-rows.csv", "used: length, width\n"),
        ("null-as-gap.csv", "median: 3"),
        ("r-spaces.txt", "read as its name"),
    ],
)
def test_files_as_other_programs_save_them(read, name, said, target):
    given = read(saved(name), target)
    assert said in given.said
    assert sum("=" not in name for name in given.features.names) == 2
    assert sorted(given.classes) == (["ash", "elm", "oak"] if target else [])


def test_whole_numbers_that_measure_are_no_counters(read):
    rng = np.random.default_rng(0)
    x, y = rng.choice(500, (2, 24), replace=False)
    text = table(X=x, Y=y, copy_number=rng.integers(1, 4, 24), paid=np.arange(24) // 12)
    assert read(text).features.names[:4] == ["X", "Y", "copy_number", "paid"]


@pytest.mark.parametrize("features", [["Q1", "Q2", "Q3", "Q4"], ["Q1"]])
def test_a_surveys_further_headers_are_no_answers(read, features):
    with pytest.raises(InputError, match="line 2 and line 3 may belong to the header"):
        read(saved("survey-choice-text.csv"), "Q5", features=features)
    header, _, _, *rows = saved("survey-choice-text.csv").splitlines(True)
    given = read(b"".join([header, *rows]), "Q5", features=features)
    assert (len(given.rows), len(given.classes)) == (60, 3)


def test_values_below_a_limit_are_refused_however_many(read):
    with pytest.raises(InputError, match=re.escape("line 2: '<0.5' in width is not a number")):
        read(saved("mostly-below-limit.csv"))
    assert "median: 40" in read(saved("mostly-below-limit.csv"), missing=["<0.5"]).said


@pytest.mark.parametrize(("word", "missing"), [("#NULL!", []), ("#DIV/0!", []), ("lost", ["lost"])])
def test_an_error_value_or_a_given_word_is_a_gap_and_no_class(read, word, missing):
    text = table(width=with_cell(X[:, 1], 4, word), kind=with_cell(LABELS, 5, word))
    given = read(text, missing=missing)
    assert list(given.labels) == [label or None for label in LABELS]
    assert np.argwhere(np.isnan(given.features.X)).tolist() == [[4, 1]]
    assert read(saved("null-as-label.csv")).is_labelled.sum() == 6


def test_columns_added_to_rs_spaces_keep_their_places(read):
    given = read(saved("r-spaces.txt"))
    again = read(given.sheet.with_columns(["p", "q"], [(n, ("", "a b")) for n in given.lines]))
    assert [set(again.sheet.find(name, "")) for name in "pq"] == [{""}, {"a b"}]


def test_reading_takes_a_few_times_the_files_size(monkeypatch, tmp_path):
    monkeypatch.setattr("sslmc_cli.tables.sheet.BLOCK_CELLS", 600)
    values = np.random.default_rng(0).normal(size=(2500, 10))
    header = ",".join(f"x{n}" for n in range(10))
    np.savetxt(path := tmp_path / "big.csv", values, "%.6f", ",", header=header, comments="")
    tracemalloc.start()
    given = labelled_sheet(path, ReadOptions())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(given.features.X, values, atol=1e-6)
    assert peak < 6 * path.stat().st_size
