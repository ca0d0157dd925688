"""A comma can part a list's items or a number's thousands."""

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


def test_lists_side_by_side_are_told_to_add_brackets(tmp_path):
    with pytest.raises(ValueError, match=r"add the outer brackets, as in \[\[1,2\],\[3,4\]\]$"):
        with_set("l=[1,2],[3,4]")
    (tmp_path / "x.yaml").write_text("K: 3\ncases: {delta: 1}, {delta: 2}  # two\nl: 4\n")
    with pytest.raises(ValueError, match=r"line 2: .* as in \[\{delta: 1\}, \{delta: 2\}\]$"):
        load(tmp_path / "x.yaml")


@pytest.mark.parametrize(
    ("typed", "readings"),
    [
        ("l=10,100", r"10100 for one number, or \[10, 100\]"),
        ("l=[2K]", "2k for thousands; for 2 × K"),
        ("l=1K..3K", "1k for thousands; for 1 × K"),
        ("l_max=2 K", "2k for thousands; for 2 × K"),
        ("bias=0.1..0.3", "0.1..0.3 by 0.1, or 0.1..0.3 by 1"),
        ("bias=[0, 0.5..2]", "0.5..2 by 0.5"),
    ],
)
def test_what_has_two_meanings_is_refused_with_both(typed, readings):
    with pytest.raises(ValueError, match=readings):
        with_set(typed)


@pytest.mark.parametrize(
    ("typed", "ls"), [("2k", (2000,)), ("10,000", (10_000,)), ("1..3", (1, 2, 3))]
)
def test_what_has_one_meaning_is_read(typed, ls):
    assert with_set(f"l={typed}").cases[0].ls == ls
