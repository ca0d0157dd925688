"""A file's or a column's name is a name, whatever it starts with. Line ends change no data."""

import json
from hashlib import sha256
from pathlib import Path

import pandas as pd
import pytest
from support import DATA

from sslmc_cli.config.sources import read_overrides
from sslmc_cli.errors import InputError
from sslmc_cli.pipeline import load

pytestmark = pytest.mark.usefixtures("quick_figures")

TABLE = pd.read_csv(DATA / "as_saved/plain.csv")
CONFIG = {"experiment": "compare", "target": "kind", "methods": "supervised", "learner": "kmeans"}
CONFIG |= {"data": "t.csv", "l": 9, "fits": 2, "nRep": 4}
NAMES = ["2020_test", "2020", "-1st", ".5x", "1..3", "0 to 1", "10k", "5%ile", "~x", "#id", "&x"]
NAMES += ["*x", "@x", "!x", "%x", "{x}", "[x] y", "a: b", "-", "no", "'93 rows"]


@pytest.fixture
def config(cli):
    TABLE.to_csv("t.csv", index=False)
    Path("x.yaml").write_text(json.dumps(CONFIG))
    return "x.yaml"


def only_case(*assignments):
    (case,) = load("x.yaml", read_overrides(assignments)).cases
    return case, case.tables[str(case.data)].data


@pytest.mark.parametrize("name", NAMES)
def test_any_name_names_a_column(config, name):
    TABLE.assign(**{name: [0, 0, 1, 0, 1] * 18}).to_csv("t.csv", index=False)
    for key, features in [("groups", 2), ("ignore", 2), ("features", 1)]:
        assert only_case(f"{key}={name}")[1].x.shape[1] == features
    assert only_case(f"target={name}")[0].K == 2
    assert only_case(f"test={name}")[1].is_test.sum() == 36


@pytest.mark.parametrize("name", ["2020_test", "2020", "010", "-1st"])
def test_a_result_keeps_the_name_of_its_test_column(cli, config, name):
    TABLE.assign(**{name: [0, 0, 1, 0, 1] * 18}).to_csv("t.csv", index=False)
    Path(config).write_text(json.dumps(CONFIG).replace("{", f"{{test: [{name}, 0.3], ", 1))
    assert cli("run", config).status == 0
    assert [case.test for case in load("figures/x.json").cases] == [name, 0.3]
    assert cli("summary", "figures/x.csv").status == 0


@pytest.mark.parametrize(
    "typed", ["0.2, 0.4", "20%, 2/5", "0.2..0.4 by 0.2", "[.2..0.4 by .2]", "[0.2, 4e-1]"]
)
def test_shares_of_test_rows_are_swept(config, typed):
    cases = load(config, read_overrides([f"test={typed}"])).cases
    assert [case.test for case in cases] == [0.2, 0.4]


@pytest.mark.parametrize("typed", ["30", "0,3", "1", "-0.3"])
def test_a_mistyped_share_is_told_how_to_write_one(config, typed):
    for more in ([], ["data=", "target=", "K=3", "delta=1"]):
        with pytest.raises(InputError, match=r"test: .*written as 0\.3 or 30%"):
            only_case(f"test={typed}", *more)


@pytest.mark.parametrize("name", ["~data.csv", "~root", "~root/t.csv", "2020", "1..3", "[a] b.csv"])
def test_any_name_names_a_file(cli, config, name):
    Path(name).parent.mkdir(exist_ok=True)
    Path("t.csv").rename(name)
    assert cli("run", config, f"--set=data={name}").status == 0
    assert cli("run", "figures/x.json").status == 0
    assert cli("summary", "figures/x.csv").status == 0


def test_a_tilde_before_a_slash_is_the_home_folder(cli, config, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("~/t.csv", "~/t*.csv"):
        assert len(only_case(f"data={name}")[1].x) == 90
    for name, problem in [("~absent.csv", "No such file"), ("~absent/*.csv", "no file matches")]:
        with pytest.raises(InputError, match=problem):
            only_case(f"data={name}")


def test_a_name_that_yaml_would_drop_is_refused(config):
    Path(config).write_text("experiment: compare\ndata: t.csv\ntarget: kind\nignore: &a\n")
    with pytest.raises(InputError, match=r"line 4: ignore: &a has no value; .* write '&a'"):
        load(config)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_table_has_one_digest_whatever_its_line_ends(config, encoding):
    def digests(text):
        Path("t.csv").write_bytes(text.encode(encoding))
        case, _ = only_case(f"encoding={encoding}")
        return case.tables["t.csv"].digests

    text = TABLE.to_csv(index=False, lineterminator="\n").replace("oak", "chêne")
    texts = [text, text.replace("\n", "\r\n"), text.replace("\n", "\r")]
    raw = tuple(sha256(text.encode(encoding)).hexdigest() for text in texts)
    assert [digests(text) for text in texts] == [raw[:2], raw[:2], raw]
    assert not set(digests(text.replace("1", "2", 1))) & set(raw)


@pytest.mark.parametrize(("before", "now"), [("\n", "\r\n"), ("\r\n", "\n"), ("\r\n", "\r\n")])
def test_a_manifest_with_the_digest_of_raw_bytes_knows_its_table(cli, config, before, now):
    """Up to format 5, a manifest holds only that digest."""
    TABLE.to_csv("t.csv", index=False, lineterminator=before)
    tables = {"t.csv": {"sha256": sha256(Path("t.csv").read_bytes()).hexdigest()}}
    Path("x.json").write_text(json.dumps({"format_version": 5, "tables": tables, "config": CONFIG}))
    TABLE.to_csv("t.csv", index=False, lineterminator=now)
    assert load("x.json").notes == ()
    TABLE[1:].to_csv("t.csv", index=False, lineterminator=now)
    assert "t.csv has changed" in load("x.json").notes[0]
