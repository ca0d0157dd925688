"""A researcher's own rule, from Python and with --rules."""

import inspect
import os
import threading
import tracemalloc
from functools import partial
from importlib import import_module
from math import factorial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax
from sslmc_cli.rules.fingerprint import fingerprint
from support import DATA, assert_close, likeliest, majority, table

import sslmc_cli
from sslmc_cli.errors import RuleError
from sslmc_cli.rules import history, own
from sslmc_cli.tables.table import where

SMALL = {"K": 3, "delta": 1, "l": [1, 6], "nRep": 200}
MODELS = {
    "the paper's": {"K": 3, "delta": 2, "sigma": 2},
    "a wrong model": {"K": 3, "delta": 2, "bias": 0.7},
    "a finite u": {"K": 3, "delta": 4, "u": 200},
    "continuous": {"components": [stats.gamma(2), stats.norm(4), stats.cauchy(7)]},
    "a plane": {"components": [stats.multivariate_normal([i, i * i]) for i in range(3)]},
}


def identity(sets):
    trials, _, K = sets.log_joint.shape
    return np.tile(np.arange(K), (trials, 1))


def test_majority_matches_the_reference():
    reference = pd.read_csv(DATA / "scenarios.csv").query("method == 'majority'")
    for delta, expected in reference.query("label_noise == 0 and sampling == 'random'").groupby(
        "delta"
    ):
        rows = table(K=4, delta=delta, l=expected["l"], methods=[majority], nRep=30_000)
        assert_close(rows["error"], rows["stderr"], expected["error"], expected["stderr"], 1e-5)


@pytest.mark.parametrize("K", [2, 5, 40])
def test_a_rule_gains_nothing_by_preferring_the_identity(K):
    rows = table(K=K, delta=5, l=[0, 3], methods=[identity], mismatch=True, nRep=3000)
    assert_close(rows["error"], rows["stderr"], (K - 1) / K)
    assert np.isnan(rows["mismatch"][0])
    assert_close(rows["mismatch"][1], rows["mismatch_stderr"][1], 1 - 1 / factorial(K))


@pytest.mark.parametrize("model", MODELS)
def test_it_sees_the_labelled_sets_of_the_built_in_rules(model):
    rows = table(**MODELS[model], l=[40, 41], methods=[likeliest, "pcssl"], nRep=300)
    np.testing.assert_allclose(rows["gap"], 0, atol=1e-12)
    alone = table(**MODELS[model], l=[40, 41], methods="pcssl", nRep=300)
    assert list(where(rows, method="pcssl")["error"]) == list(alone["error"])


def test_it_gets_the_points_in_the_configs_units():
    seen = []

    def spy(sets):
        seen.append(sets)
        return identity(sets)

    table(priors=[0.2, 0.8], delta=30, sigma=10, l=[2, 5], methods=[spy], nRep=7)
    assert [sets.labels.shape for sets in seen] == [(7, 2), (7, 5)]
    expected = np.log([0.2, 0.8]) + stats.norm([0, 30], 10).logpdf(seen[1].x[..., None])
    np.testing.assert_allclose(softmax(seen[1].log_joint, -1), softmax(expected, -1), atol=1e-5)
    assert isinstance(seen[0], sslmc_cli.LabelledSets)


def test_a_long_curve_takes_bounded_memory_and_gives_the_same_numbers(monkeypatch):
    config = {"K": 2, "delta": 0.1, "methods": [majority], "nRep": 1000}
    held = table(**config, l=[300, 2000])
    monkeypatch.setattr(history, "HELD_BYTES", 1 << 20)
    monkeypatch.setattr(own, "CALL_VALUES", 1 << 17)

    def peak(l):
        tracemalloc.start()
        rows = table(**config, l=[300, l])
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return rows, size

    (written, short), (_, long) = peak(2000), peak(12_000)
    assert list(written["error"]) == list(held["error"])
    assert long < short + 5e6  # its points alone take 60 MB


def test_rules_however_defined_give_the_same_bytes_on_workers(tmp_path, monkeypatch):
    (tmp_path / "neighbour.py").write_text("SHIFT = 0\ndef shifted(c): return (c + SHIFT) % 3")
    monkeypatch.syspath_prepend(tmp_path)
    neighbour = import_module("neighbour")
    neighbour.SHIFT = 1  # a worker that imported it afresh would not know
    shifted = partial(lambda rule, sets: neighbour.shifted(rule(sets)), majority)
    shifted.__name__ = "shifted"
    notebook = {"__name__": "__main__", "np": np}
    exec("def guess(sets):\n    return sets.rng.integers(3, size=(len(sets.x), 3))", notebook)
    config = SMALL | {"methods": [notebook["guess"], majority, shifted], "nRep": 12_000}
    for jobs in (1, 2):
        with pytest.warns(UserWarning, match="no checkpoints are kept"):
            sslmc_cli.run(config, out=tmp_path / str(jobs), jobs=jobs)
    assert (tmp_path / "1/result.csv").read_bytes() == (tmp_path / "2/result.csv").read_bytes()


def defined(source):
    exec(source, namespace := {"__name__": "__main__", "np": np, "os": os, "softmax": softmax})
    return namespace["rule"]


@pytest.mark.parametrize(
    "source",
    [
        "def rule(sets): return np.add(sets, %d)",
        "LIMIT = %d\ndef rule(sets): return [softmax(LIMIT) for _ in sets]",
        "TABLE = np.full(9999, %d)\ndef rule(sets): return TABLE",
        "def helper(): return rule(%d)\ndef rule(sets): return helper()",
        "def rule(sets, *, power=%d): return power",
        "def make(n): return lambda sets: n\nrule = make(%d)",
        "from functools import partial\nrule = partial(lambda n, sets: n, %d)",
    ],
)
def test_an_edit_changes_the_fingerprint(source):
    one, same, edited = (fingerprint(defined(source % n)) for n in (1, 1, 2))
    assert None is not one == same != edited


@pytest.mark.parametrize(
    "source",
    [
        "def rule(sets): return np.load('weights.npy')",
        "from numpy import load as read\ndef rule(sets): return read('weights.npy')",
        "def rule(sets): return os.environ['POWER']",
        "def rule(sets):\n    import helpers\n    return helpers.decide(sets)",
        "class Model: power = 1\ndef rule(sets): return Model.power",
    ],
)
def test_what_cannot_be_followed_has_no_fingerprint(source):
    assert fingerprint(defined(source)) is None


def test_without_a_fingerprint_no_checkpoint_is_kept(tmp_path):
    lock = threading.Lock()

    def locked(sets):
        with lock:
            return majority(sets)

    with pytest.warns(UserWarning, match="no checkpoints are kept"):
        sslmc_cli.run(SMALL | {"methods": [locked]}, out=tmp_path)
    assert not list(tmp_path.rglob("*.moments"))


@pytest.fixture
def mine(cli):
    Path("mine.yaml").write_text("K: 3\ndelta: 1\nl: [1, 6]\nnRep: 200\nmethods: [pcssl, majority]")
    Path("mine.py").write_text("import numpy as np\n\n" + inspect.getsource(majority))
    return cli("run", "mine.yaml", "--rules", "mine.py")


def test_a_rules_file_runs_resumes_draws_and_replays(mine, cli):
    assert mine.status == 0
    first = Path("figures/mine.csv").read_bytes()
    assert "from checkpoints" in cli("run", "figures/mine.json", "--rules", "mine.py").err
    assert Path("figures/mine.csv").read_bytes() == first
    assert cli("plot", "figures/mine.csv").status == 0
    replay = cli("run", "figures/mine.json")
    assert replay.status == 2
    assert "'majority'" in replay.err
    assert "--rules FILE.py" in replay.err
    Path("mine.py").write_text(Path("mine.py").read_text().replace("argmax", "argmin"))
    assert "from checkpoints" not in cli("run", "mine.yaml", "--rules", "mine.py").err
    assert Path("figures/mine.csv").read_bytes() != first


@pytest.mark.usefixtures("mine")
@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        ("def majority(sets):\n    return 1 / 0", 1, 'mine.py", line 2, in majority'),
        ("def majority(sets):\n    pass", 1, "returned None, not [trial, K] = (200, 3)"),
        ("def majority(sets):\n    return sets.labels", 1, "returned shape (200, 1)"),
        ("def majority(sets):\n    return [[0, 1, 3]] * 200", 1, "3, not a class from 0 to 2"),
        ("def majority(sets):\n    return [[0, 1, 0.5]] * 200", 1, "0.5, not a class"),
        ("def majority(sets):\n    return [[0], [0, 1]]", 1, "rows of unequal lengths"),
        ("class majority:\n    pass", 2, "is a class; give a function"),
        ("def majority(sets)\n    pass", 2, 'mine.py", line 1'),
    ],
)
def test_a_faulty_rule_is_named_and_costs_no_result(cli, source, status, message):
    before = Path("figures/mine.csv").read_bytes()
    Path("mine.py").write_text(source)
    result = cli("run", "mine.yaml", "--rules", "mine.py")
    assert (result.status, Path("figures/mine.csv").read_bytes()) == (status, before)
    assert "majority" in result.err
    assert message in result.err
    assert "sslmc_cli" not in result.err


def test_a_rules_traceback_comes_back_from_a_worker():
    broken = defined("def rule(sets): return {}['absent']")
    with pytest.raises(RuleError, match=r"(?s)the rule rule failed.*KeyError: 'absent'"):
        sslmc_cli.run(SMALL | {"methods": [broken]}, jobs=2)


def test_names_must_tell_the_rules_apart():
    def voting(sets):
        return identity(sets)

    with pytest.raises(ValueError, match="voting is a built-in rule"):
        table(**SMALL, methods=[voting])
    with pytest.raises(ValueError, match="two functions are named <lambda>"):
        table(**SMALL, cases=[{"methods": [lambda sets: 0]}, {"methods": [lambda sets: 1]}])
