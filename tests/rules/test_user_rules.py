"""A researcher's own rule, from Python and with --rules."""

import inspect
import os
import pickle
import re
import subprocess
import sys
import threading
import tracemalloc
from contextlib import closing
from functools import partial
from importlib import import_module
from importlib.metadata import distribution
from math import factorial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.io import loadmat, savemat
from scipy.special import softmax
from support import DATA, assert_close, likeliest, majority, sslmc, table

import sslmc_cli
from sslmc_cli.errors import RuleError
from sslmc_cli.pipeline import compute, load, run_all
from sslmc_cli.result_table import where
from sslmc_cli.rules import user_rule
from sslmc_cli.runner.trials import Execution, Runner
from sslmc_cli.user_function import UserFunction

pytestmark = pytest.mark.usefixtures("quick_figures", "own_imports")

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
    monkeypatch.setattr(user_rule, "HELD_BYTES", 1 << 20)
    monkeypatch.setattr(user_rule, "CALL_VALUES", 1 << 17)

    def peak(l):
        tracemalloc.start()
        rows = table(**config, l=[300, l])
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return rows, size

    (written, short), (_, long) = peak(2000), peak(6000)
    assert list(written["error"]) == list(held["error"])
    assert long < short + 2e6  # its further points alone take 16 MB


def nearest_the_border(sets, pool):
    return softmax(pool.log_joint, axis=-1).max(axis=-1).argmin(axis=-1)


def defined(source, name="rule"):
    """As in a notebook."""
    exec(source, namespace := {"__name__": "__main__", "np": np, "os": os})
    return namespace[name]


def test_functions_however_defined_give_the_same_bytes_and_errors_on_workers(tmp_path):
    (tmp_path / "neighbour.py").write_text("SHIFT = 0\ndef shifted(c): return (c + SHIFT) % 3")
    neighbour = import_module("neighbour")
    neighbour.SHIFT = 1  # a worker that imported it afresh would not know
    shifted = partial(lambda rule, sets: neighbour.shifted(rule(sets)), majority)
    shifted.__name__ = "shifted"
    guess = defined("def rule(sets): return sets.rng.integers(3, size=(len(sets.x), 3))")
    changes = {
        "rules": {"methods": [guess, majority, shifted], "nRep": 12_000},
        "chooser": {"sampling": nearest_the_border, "pool": 3, "nRep": 6000},
        "rule": {"methods": [defined("def rule(sets): return {}['absent']")]},
        "pick": {"sampling": defined("def pick(sets, pool): return {}['absent']", "pick")},
    }
    configs = {name: load(SMALL | change) for name, change in changes.items()}
    with closing(Runner(Execution(jobs=2))) as runner:
        *good, rule, pick = run_all(configs, runner, None)
    for done in good:
        assert done.result._csv == compute(configs[done.name], Execution(jobs=1))._csv
    for done, role in ((rule, "rule"), (pick, "chooser")):
        assert isinstance(done.error, RuleError)
        assert re.match(rf"(?s)the {role} {done.name} failed.*KeyError: 'absent'", str(done.error))


def test_a_rule_can_be_sent_where_numpy_was_installed_with_pip_target(tmp_path):
    """Outside site-packages, NumPy must not pass for a user's own module, which goes as code."""
    installed = distribution("numpy")
    for name in {file.parts[0] for file in installed.files} - {".."}:
        (tmp_path / name).symlink_to(installed.locate_file(name))
    program = f"""
import pickle, sys, numpy as np, sslmc_cli.runner.pickling
from sslmc_cli.user_function import UserFunction
assert np.__file__.startswith({str(tmp_path)!r})
sys.stdout.buffer.write(pickle.dumps(UserFunction("rule", "own", lambda x: np.tile(x, 2))))
"""
    sent = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    assert list(pickle.loads(sent).function([3])) == [3, 3]
    assert len(sent) < 2000


@pytest.fixture
def is_resumed(tmp_path):
    """Runs with checkpoints, and checks the bytes against a run without."""

    def run(**functions):
        said, config = [], load(SMALL | {"l": 2, "nRep": 5001} | functions)
        result = compute(config, Execution(jobs=1, checkpoints=tmp_path, resumed=said.append))
        assert result._csv == compute(config, Execution(jobs=1))._csv
        return bool(said)

    return run


SHIFTED = "\ndef rule(sets): return (sets.labels[:, :1] + np.arange(3) + shift()) % 3"


@pytest.mark.parametrize(
    "source",
    [
        "def shift(): return np.add(0, {})",
        "LIMIT = {}\ndef shift(): return [LIMIT for _ in 'a']",
        "TABLE = np.full(9999, {})\ndef shift(): return TABLE[0]",
        "def helper(): return {}\ndef shift(): return helper()",
        "def shift(*, power={}): return power",
        "def make(n): return lambda: n\nshift = make({})",
        "from functools import partial\nshift = partial(lambda n: n, {})",
        "np.save('weights', {})\ndef shift(): return np.load('weights.npy')",
        "os.environ['POWER'] = '{}'\ndef shift(): return int(os.environ['POWER'])",
        "import helpers\nhelpers.N = {}\ndef shift():\n    import helpers\n    return helpers.N",
        "class Model: power = {}\ndef shift(): return Model.power",
    ],
)
def test_an_edit_to_anything_that_a_rule_uses_is_seen(source, is_resumed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POWER", "0")
    Path("helpers.py").touch()
    rules = (defined(source.format(n) + SHIFTED) for n in (1, 1, 2))
    assert [is_resumed(methods=[rule]) for rule in rules] == [False, True, False]


def test_weights_from_loadmat_serve_only_until_their_file_changes(is_resumed, tmp_path):
    def weighted(sets):
        return (majority(sets) + loadmat(tmp_path / "weights.mat")["shift"].item()) % 3

    resumed = []
    for shift in (0, 0, 1):
        savemat(tmp_path / "weights.mat", {"shift": shift})
        resumed.append(is_resumed(methods=[weighted]))
    assert resumed == [False, True, False]


def test_an_edit_to_a_rules_own_code_is_seen_though_no_probe_would_show_it():
    source = "def rule(sets): return sets if len(sets.x) > 9 else {}"
    texts = (source.format(1), "\n# moved\n" + source.format(1), source.format(2))
    one, moved, edited = (repr(UserFunction("rule", "own", defined(text))) for text in texts)
    assert one == moved != edited


def test_a_rule_that_cannot_be_pickled_has_checkpoints_too(is_resumed):
    lock = threading.Lock()

    def locked(sets):
        with lock:
            return majority(sets)

    assert [is_resumed(methods=[locked]) for _ in range(2)] == [False, True]


def test_a_chooser_is_known_by_its_answers_too(is_resumed):
    source = "SIGN = {}\ndef pick(sets, pool): return (SIGN * pool.x).argmax(axis=1)"
    choosers = (defined(source.format(sign), "pick") for sign in (1, 1, -1))
    assert [is_resumed(sampling=pick, pool=3) for pick in choosers] == [False, True, False]


COMPILED = """
import numba, numpy as np

@numba.njit(cache=True)
def following(label):
    return (label + 1) % 3

def compiled(sets):
    return np.full((len(sets.x), 3), following(1))
"""


def test_a_rules_file_with_numbas_cache_runs_twice(cli):
    Path("x.yaml").write_text("K: 3\ndelta: 1\nl: 1\nnRep: 9\nmethods: compiled")
    Path("cached.py").write_text(COMPILED)
    assert cli("run", "x.yaml", "--rules", "cached.py").status == 0
    again = sslmc(
        "run",
        "x.yaml",
        "--rules",
        "cached.py",
        "--fresh",
        env=os.environ | {"NUMBA_DEBUG_CACHE": "1"},
    )
    assert again.returncode == 0, again.stderr
    assert "data loaded" in again.stdout


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("methods", "plurality"),
        ("methods", "soft_plurality"),
        ("sampling", "least_sure"),
        ("sampling", "informative"),
    ],
)
def test_a_function_in_a_file_wins_over_a_built_in_that_came_later(cli, key, name):
    Path("x.yaml").write_text(f"K: 3\ndelta: 1\nl: 2\nnRep: 9\n{key}: {name}")
    Path("later.py").write_text(f"def {name}(*shown):\n    raise KeyError('my own')")
    assert cli("run", "x.yaml").status == 0
    assert "KeyError: 'my own'" in cli("run", "x.yaml", "--rules", "later.py").err


@pytest.mark.parametrize(
    ("answer", "status", "message"),
    [
        ("[3] * 9", 0, ""),
        ("1 / 0", 1, 'picks.py", line 2, in pick'),
        ("pool.x", 1, "returned shape (9, 4), not [trial] = (9,)"),
        ("[4] * 9", 1, "returned 4, not a place in the pool from 0 to 3"),
    ],
)
def test_a_chooser_is_named_from_a_file_and_its_faults_as_a_rules(cli, answer, status, message):
    Path("x.yaml").write_text("K: 3\ndelta: 1\nl: 2\nnRep: 9\nsampling: pick\npool: 4")
    Path("picks.py").write_text(f"def pick(sets, pool):\n    return {answer}")
    result = cli("run", "x.yaml", "--rules", "picks.py")
    assert result.status == status
    assert ("the chooser pick" in result.err) == bool(status)
    assert message in result.err
    assert "sslmc_cli" not in result.err


@pytest.fixture
def mine(cli):
    Path("mine.yaml").write_text("K: 3\ndelta: 1\nl: [1, 6]\nnRep: 200\nmethods: [pcssl, majority]")
    Path("mine.py").write_text("import numpy as np\n\n" + inspect.getsource(majority))
    return cli("run", "mine.yaml", "--rules", "mine.py")


def test_a_rules_file_runs_draws_and_replays(mine, cli):
    assert mine.status == 0
    assert cli("run", "mine.yaml", "--rules", "mine.py", "--set", "nRep=5001").status == 0
    first = Path("figures/mine.csv").read_bytes()
    assert cli("run", "figures/mine.json", "--rules", "mine.py").status == 0
    assert Path("figures/mine.csv").read_bytes() == first
    assert cli("plot", "figures/mine.csv").status == 0
    replay = cli("run", "figures/mine.json")
    assert replay.status == 2
    assert "'majority'" in replay.err
    assert "--rules FILE.py" in replay.err
    Path("mine.py").write_text(Path("mine.py").read_text().replace("argmax", "argmin"))
    assert "from checkpoints" not in cli("run", "figures/mine.json", "--rules", "mine.py").err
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


def test_names_must_tell_the_rules_apart():
    def pcssl(sets):
        return identity(sets)

    users, built_in = table(**SMALL, methods=[pcssl]), table(**SMALL, methods=["pcssl"])
    assert users["error"][-1] > built_in["error"][-1] + 5 * users["stderr"][-1]
    with pytest.raises(ValueError, match="the built-in rule pcssl is listed too"):
        table(**SMALL, methods=["pcssl", pcssl])
    with pytest.raises(ValueError, match="two functions are named <lambda>"):
        table(**SMALL, cases=[{"methods": [lambda sets: 0]}, {"methods": [lambda sets: 1]}])
