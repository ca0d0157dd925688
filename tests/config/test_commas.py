"""A comma can part a list's items or a number's thousands."""

from pathlib import Path

import pytest

from sslmc_cli.config.sources import read_overrides
from sslmc_cli.pipeline import load


def with_set(assignment):
    return load({"K": 3, "delta": 1, "l_max": 5}, read_overrides([assignment]))


@pytest.mark.parametrize(
    ("text", "ls"),
    [
        ("5,10,100", (5, 10, 100)),
        ("10,20,50,100", (10, 20, 50, 100)),
        ("[10,100]", (10, 100)),
        ("10,000", (10_000,)),
        ("1,00,000", (100_000,)),
    ],
)
def test_what_has_one_meaning_needs_no_note(text, ls):
    config = with_set(f"l={text}")
    assert (config.cases[0].ls, config.notes) == (ls, ())


def test_any_key_takes_such_a_list():
    assert [case.K for case in with_set("K=2,10,100").cases] == [2, 10, 100]


@pytest.mark.usefixtures("quick_figures")
def test_what_could_be_a_list_stays_a_number_with_a_note(cli):
    assert with_set("l=10,100").cases[0].ls == (10_100,)
    Path("x.yaml").write_text("K: 3\ndelta: 1\nl: 1\nnRep: 1,200\nname: 1,200")
    notes = cli("run", "x.yaml").err.splitlines()
    assert notes == ["note: x.yaml, line 4: nRep: read as 1200; for a list, write [1,200]"]
    with pytest.raises(ValueError, match=r"past the limit .*; for a list, write \[100,200,500\]"):
        with_set("l=100,200,500")


def test_lists_side_by_side_are_told_to_add_brackets(tmp_path):
    with pytest.raises(ValueError, match=r"add the outer brackets, as in \[\[1,2\],\[3,4\]\]$"):
        with_set("l=[1,2],[3,4]")
    (tmp_path / "x.yaml").write_text("K: 3\ncases: {delta: 1}, {delta: 2}  # two\nl: 4\n")
    with pytest.raises(ValueError, match=r"line 2: .* as in \[\{delta: 1\}, \{delta: 2\}\]$"):
        load(tmp_path / "x.yaml")
