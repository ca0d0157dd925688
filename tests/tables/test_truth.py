"""A table as the truth of a simulation."""

import re
from hashlib import sha256

import numpy as np
import pytest

from sslmc_cli.errors import InputError
from sslmc_cli.tables.options import ReadOptions
from sslmc_cli.tables.truth import read_file

TABLE = """\
id,length,width,kind,p,q,r,topic
1,1.5,7.25,oak,0.33,0.33,0.33,10
2,2.5,,ash,1,0,0,2
3,,,oak,0,0.5,0.5,2.0
4,4.5,9.25,,0.2,0.8,0,10
5,8.5,3.25,ash,0.1,0.1,0.8,-1
"""
PQR = ["p", "q", "r"]


@pytest.fixture
def read(tmp_path):
    def run(text=TABLE, target="kind", **keys):
        (tmp_path / "in.csv").write_bytes(text.encode())
        return read_file(
            tmp_path / "in.csv",
            ReadOptions(target, clusters=keys.pop("memberships", ()), in_config=True, **keys),
        )

    return run


def test_features_and_classes(read):
    table = read(features=["length", "width"])
    assert table.data.x.tolist() == [[1.5, 7.25], [2.5, 7.25], [4.5, 9.25], [8.5, 3.25]]
    assert table.data.classes.tolist() == [1, 0, -1, 0]
    assert table.sha256 == sha256(TABLE.encode()).hexdigest()
    assert "empty cells, which count as their column's median: 1" in table.feature_notes
    assert "lines skipped, with no features: 4" in table.notes


@pytest.mark.parametrize("text", [TABLE, TABLE.replace(",", ";").replace(".", ",")])
def test_probabilities_are_normalised_and_are_no_features(read, text):
    table = read(text, memberships=PQR)
    assert table.feature_notes[0] == "used: length, width, topic"
    np.testing.assert_allclose(table.data.memberships[:3], [[1 / 3] * 3, [1, 0, 0], [0, 0.5, 0.5]])
    assert not any("--" in note for note in table.notes + table.feature_notes)


def test_numbers_name_clusters_and_keep_a_row_without_features(read):
    table = read(features=["length"], memberships=["topic"])
    ten, two, also_two, also_ten, other = table.data.memberships
    assert (ten, two) == (also_ten, also_two)
    assert len({ten, two, other}) == 3


def test_clusters_need_no_features(read):
    table = read("kind,topic\noak,b\nash,a\n,b\nash,a\n", memberships=["topic"])
    assert (table.data.x.size, table.data.memberships.tolist()) == (0, [1, 0, 1, 0])
    assert not read(TABLE.replace("4.5", "<1"), memberships=["topic"]).data.x.size


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (TABLE, {"target": "kinds"}, "target: no column 'kinds'; did you mean kind?"),
        (TABLE, {"features": ["mass"]}, "features: no column 'mass'"),
        (TABLE, {"memberships": ["t"]}, "memberships: no column 't'"),
        (TABLE.replace("ash", "oak"), {}, "holds only the class oak"),
        (TABLE.replace("ash,1,", "ash,,"), {"memberships": PQR}, "line 3: '' in p is not a number"),
        (TABLE.replace("1,0,0", "1.1,-0.1,0"), {"memberships": PQR}, "'-0.1' in q is negative"),
        (TABLE.replace("1,0,0", "1,0.5,0"), {"memberships": PQR}, "p, q, r sum to 1.5"),
        (TABLE, {"memberships": ["p", "p"]}, "listed twice"),
        (TABLE.replace(",-1", ","), {"memberships": ["topic"]}, "'' in topic names no cluster"),
        (TABLE.replace("4.5", "<1"), {}, "line 5: '<1' in length is not a number"),
        (TABLE.replace("4.5", "45%"), {}, "line 5: '45%' in length is not in the unit"),
        (TABLE.replace("ash,1", "Ash,1"), {}, "differ only in letter case"),
        (TABLE.replace("ash,1", "NA,1"), {}, "is 'NA' a class"),
        ("x;y;kind\n1,250;3;a\n900;4;b\n7;9;\n", {}, "may hold a decimal mark or a thousands mark"),
        ("note,kind\nx,a\ny,b\n", {}, "in features to use them as categories"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_input_is_named_without_the_commands_options(read, text, keys, message):
    with pytest.raises(InputError, match=re.escape(message)) as error:
        read(text, **keys)
    assert "--" not in str(error.value).partition("in.csv")[2]
