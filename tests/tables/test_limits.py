"""A table past the limits is refused by its count of numbers, before they are expanded."""

import tracemalloc
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from sslmc_cli.errors import InputError
from sslmc_cli.tables import columns, features, text
from sslmc_cli.tables.arrays import Arrays
from sslmc_cli.tables.options import ReadOptions
from sslmc_cli.tables.text import Text
from sslmc_cli.tables.truth import read_file, read_truth

OPTIONS = ReadOptions("y", in_config=True)


def npz_header(path, shape):
    """Only the header of X, so a reader that went on to its numbers would call the file damaged."""
    np.savez(path, y=[0, 1])
    header = {"descr": "|i1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := BytesIO(), header)
    with ZipFile(path, "a") as archive:
        archive.writestr("X.npy", file.getvalue())


def arff(path, kinds, rows):
    attributes = "".join(f"@attribute c{place} {kind}\n" for place, kind in enumerate(kinds))
    path.write_text(f"@relation t\n{attributes}@attribute y {{a, b}}\n@data\n" + "\n".join(rows))
    return path


def nominal_rows(rows, width, values):
    return [f"v{row % values}," * width + "ab"[row % 2] for row in range(rows)]


def nominal(values):
    return "{" + ",".join(f"v{value}" for value in range(values)) + "}"


def assert_refused_unexpanded(read, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read()
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((300_000, 1000), "300,000 rows of 1,000 columns are past the limit of 268,435,456"),
        ((10, 60_000), "60,000 columns are past the limit of 20,000"),
    ],
)
def test_an_array_is_refused_by_its_shape(tmp_path, shape, message):
    npz_header(tmp_path / "t.npz", shape)
    assert_refused_unexpanded(lambda: read_file(tmp_path / "t.npz", OPTIONS), message)
    for X in (sparse.csr_array(shape), np.broadcast_to(np.int8(1), shape)):
        assert_refused_unexpanded(lambda X=X: Arrays(X, np.zeros(len(shape)), ()), message)


def test_sparse_rows_count_in_full(tmp_path):
    path = arff(tmp_path / "t.arff", ["real"] * 19_999, ["{0 1}"] * 14_000)
    assert_refused_unexpanded(lambda: read_file(path, OPTIONS), "14,000 rows of 20,000 columns")


def test_short_rows_of_a_csv_count_in_full(tmp_path):
    header = "".join(f"c{place}," for place in range(299)) + "y\n"
    (path := tmp_path / "t.csv").write_text(header + ("1," * 299 + "a\n") * 3 + "1\n" * 999_997)
    assert_refused_unexpanded(lambda: read_file(path, OPTIONS), "1,000,000 rows of 300 columns")


def test_nominal_columns_are_refused_before_all_rows_are_read(tmp_path):
    rows = [*nominal_rows(9999, 400, 100), "a row that would be refused"]
    path = arff(tmp_path / "t.arff", [nominal(100)] * 400, rows)
    with pytest.raises(InputError, match="10,000 rows of 40,000 or more features"):
        read_file(path, OPTIONS)


def test_only_the_axes_that_are_used_count(tmp_path, monkeypatch):
    """Not those of an ignored column, of the classes, or of values that no row has."""
    path = arff(tmp_path / "t.arff", [nominal(50)] * 3, nominal_rows(40, 3, 5))
    monkeypatch.setattr(columns, "MAX_VALUES", 40 * 10)
    for keys in ({"ignore": ["c0"]}, {"features": ["c1", "c2"]}):
        assert read_file(path, ReadOptions("y", **keys)).data.x.shape == (40, 10)
    with pytest.raises(InputError, match="40 rows of 15 or more features"):
        read_file(path, OPTIONS)


def test_the_categories_of_a_csv_or_a_dataframe_count_by_their_axes(tmp_path, monkeypatch):
    frame = pd.DataFrame({"kind": list("pqrst") * 8, "size": np.arange(40) / 7, "y": [0, 1] * 20})
    frame.to_csv(tmp_path / "t.csv", index=False)
    options = ReadOptions("y", features=["all"])
    for read in (
        lambda: read_file(tmp_path / "t.csv", options),
        lambda: read_truth(Arrays(frame[["kind", "size"]], frame["y"], ()), options),
    ):
        monkeypatch.setattr(columns, "MAX_VALUES", 240)
        assert read().data.x.size == 240
        monkeypatch.setattr(columns, "MAX_VALUES", 239)
        with pytest.raises(InputError, match="40 rows of 6 or more features"):
            read()


def test_columns_of_words_are_refused_before_any_cell_is_parsed(monkeypatch):
    words = np.resize([f"word {value}" for value in range(100)], 2000)
    frame = pd.DataFrame({"a": words, "b": words, "c": words, "row id": words})
    for module in (columns, features):
        monkeypatch.setattr(module, "MAX_VALUES", 2000 * 300)
    options = ReadOptions(features=["all"])
    assert read_truth(Arrays(frame, [0, 1] * 1000, ()), options).data.x.shape == (2000, 300)
    monkeypatch.setattr(features, "read_measurements", None)
    with pytest.raises(InputError, match="2,000 rows of 400 or more features"):
        read_truth(Arrays(frame.assign(d=words), [0, 1] * 1000, ()), options)


CELLS = st.sampled_from(["", " ", "1", "é", '"a"', '"a\nb"', '"a\r\n\r\n""b"""', '"a,\n"'])


@given(st.lists(st.lists(CELLS, max_size=3), max_size=8), st.sampled_from(["\n", "\r\n", "\r"]))
def test_rows_are_counted_as_the_csv_module_reads_them(rows, line_end):
    content = Text(line_end.join(map(",".join, rows)).encode("utf-16"), "utf-16")
    expected = sum(any(map(str.strip, record.cells)) for record in content.records(","))
    for characters in (1, 5, 1000):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(text, "BLOCK_CHARACTERS", characters)
            assert content.count_rows(", ", has_long_cells=True) == expected
