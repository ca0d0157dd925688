"""Result tables, as sslmc writes them and as other programs save them again."""

import csv
import re

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from sslmc_cli.errors import InputError
from sslmc_cli.results.reading import read_result

WRITTEN = """\
K,delta,method,nRep,error,u,gap,name,priors,seed
3,0.25,voting,100000,0.666666666667,inf,,Total,0.4 0.6,123456789012345678901
3,1.125,pcssl,100000,1e-120,50,0.5,,1 100,100000
4,2,pcssl,100000,0.125,50,-0.25,7,,0
"""
AS_R = """\
"","K","delta","method","nRep","error","u","gap","name","priors","seed"
"1",3,0.25,"voting",1e+05,0.666666666667,Inf,NA,"Total","0.4 0.6",123456789012345678901
"2",3,1.125,"pcssl",1e+05,1e-120,50,0.5,NA,"1 100",1e+05
"3",4,2,"pcssl",1e+05,0.125,50,-0.25,"7",NA,0
"""
GERMAN = re.sub(r"\.(?!\d \d|6;1)", ",", WRITTEN.replace(",", ";"))
SAVED = {
    "as written": WRITTEN,
    "write.csv": AS_R,
    "write.table": AS_R.replace('"",', "").replace(",", "\t"),
    "semicolons": "\ufeff" + GERMAN.replace("\n", "\r\n") + ";;;;;;;;;\r\n",
    "formatted": WRITTEN.replace("l,100000", 'l,"100,000"').replace("0.125", "12.5%"),
}
EXPECTED = {
    "K": np.array([3, 3, 4]),
    "delta": np.array([0.25, 1.125, 2]),
    "method": np.array(["voting", "pcssl", "pcssl"], object),
    "nRep": np.array([100000] * 3),
    "error": np.array([0.666666666667, 1e-120, 0.125]),
    "u": np.array([np.inf, 50, 50]),
    "gap": np.array([np.nan, 0.5, -0.25]),
    "name": np.array(["Total", "", "7"], object),
    "priors": np.array(["0.4 0.6", "1 100", ""], object),
    "seed": np.array([123456789012345678901, 100000, 0], object),
}


@pytest.fixture
def read(tmp_path):
    def run(text, **options):
        (tmp_path / "result.csv").write_bytes(text.encode())
        return read_result(tmp_path / "result.csv", **options)

    return run


@pytest.mark.parametrize("way", SAVED)
def test_each_way_of_saving_gives_the_same_table(read, way):
    table = read(SAVED[way])
    assert list(table) == list(EXPECTED)
    for name, column in EXPECTED.items():
        np.testing.assert_array_equal(table[name], column, strict=True)


@pytest.mark.filterwarnings("ignore:The .float_precision")  # older pandas needs it
def test_the_committed_results_read_as_pandas_reads_them():
    for path in sorted((ROOT / "figures").glob("*.csv")):
        frame, table = pd.read_csv(path, float_precision="round_trip"), read_result(path)
        assert list(table) == list(frame)
        for name in frame.select_dtypes("number"):
            np.testing.assert_array_equal(table[name].astype(float), frame[name], f"{path}: {name}")


def test_no_row_is_taken_for_a_total(read):
    table = read("name,l,count\n" + "a,1,2\n" * 20 + "Total,20,40\n")
    assert table["count"].tolist() == [2] * 20 + [40]


def test_known_names_are_kept_as_they_are(read):
    table = read("K,l_K,name\n2,1,NA\n3,2.5, b\n", names=["NA", " b"])
    assert table["name"].tolist() == ["NA", " b"]


def test_text_among_estimates_is_named(read):
    with pytest.raises(InputError, match="line 4: '#VALUE!' in error is no number"):
        read(WRITTEN.replace("0.125", "#VALUE!"))


def test_a_long_cell_is_read_and_the_csv_modules_limit_stays(read):
    before = csv.field_size_limit()
    assert len(read(WRITTEN.replace("Total", "x" * (2**17 + 1)))["name"][0]) == 2**17 + 1
    with pytest.raises(InputError, match="never closed"):
        read(WRITTEN.replace("Total", '"Total'))
    assert csv.field_size_limit() == before
