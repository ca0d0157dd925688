"""Configs as people type them, and as they mistype them."""

import json
import tracemalloc

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, ROOT

from sslmc_cli.config.schema import json_schema
from sslmc_cli.config.sources import read_overrides
from sslmc_cli.errors import InputError
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.pipeline import load
from sslmc_cli.results.manifest import resolved
from sslmc_cli.results.notes import notes_before

BASE = {"K": "3", "delta": "1", "l_max": "10"}
BUNDLED = sorted((ROOT / "configs").glob("*.yaml"))


@pytest.fixture
def typed(tmp_path):
    """Load BASE with these lines at its end, which replace the keys that they or drop name."""

    def read(lines, drop=""):
        keys = {line.partition(":")[0] for line in lines.splitlines()} | set(drop.split())
        base = "".join(f"{key}: {value}\n" for key, value in BASE.items() if key not in keys)
        (tmp_path / "x.yaml").write_text(base + lines + "\n", encoding="utf-8")
        return load(tmp_path / "x.yaml")

    return read


@pytest.mark.parametrize(
    "name",
    [
        "exponent",
        "thousands",
        "greek",
        "letter-case",
        "mathematica-names",
        "windows",
        "leading-zero",
        "dollars",
    ],
)
def test_files_that_mean_the_clean_one(name):
    assert load(DATA / f"as_typed/{name}.yaml").cases == load(DATA / "as_typed/clean.yaml").cases


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("decimal-comma", r"line 2: delta: .*0\.25.*list"),
        ("thousands-in-list", "line 4: nRep: .*comma"),
        ("duplicate-key", "line 4: delta: .*line 2"),
        ("typo", "line 2: .*'detla'; did you mean delta"),
        ("not-identifiable", "line 2: delta: .*components coincide"),
    ],
)
def test_files_that_are_refused(name, message):
    with pytest.raises(InputError, match=f"{name}.yaml, {message}"):
        load(DATA / f"as_typed/{name}.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "1e4",
        "1E+04",
        "10,000",
        "10 000",
        "10\u202f000",
        "10_000",
        "10'000",
        "10^4",
        "10⁴",
        "1×10^4",
        "10k",
        "10000.0",
        "+010000",
        "[1e4]",
        "１００００",
    ],
)
def test_ways_to_write_a_count(typed, text):
    assert typed(f"nRep: {text}").cases[0].nRep == 10_000
    assert load(BASE, read_overrides([f"n-rep={text}"])).cases[0].nRep == 10_000


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1/4", [0.25]),
        (".25", [0.25]),
        ("−25e-2", [-0.25]),
        ("0.25, 1, 5", [0.25, 1, 5]),
        ("0.25,1,5", [0.25, 1, 5]),
        ("[100,200,500]", [100, 200, 500]),
        ("[0.1..0.3 by 0.1, 7]", [0.1, 0.2, 0.3, 7]),
        ("[1, 1.0]", [1]),
    ],
)
def test_ways_to_write_a_sweep(typed, text, values):
    assert [case.bias for case in typed(f"bias: {text}").cases] == values


@pytest.mark.parametrize(
    "title", ["no", "010", "2026-02-30", "$5 vs $10", r"$\foo$", "1,5", "=1+1"]
)
def test_titles_stay_text(typed, title):
    assert typed(f"title: {title}").figure_settings.title == title
    assert (
        load(BASE, read_overrides([f"title={title}: #1"])).figure_settings.title == f"{title}: #1"
    )


def test_utf_16_and_anchors(tmp_path):
    text = "K: 3\nl_max: 5\ncases:\n- &a {δ: 1, nRep: 7}\n- {<<: *a, δ: 2, l: [4]}\n"
    (tmp_path / "x.yaml").write_text(text, encoding="utf-16")
    cases = load(tmp_path / "x.yaml").cases
    assert [(case.delta, case.nRep, len(case.ls)) for case in cases] == [(1, 7, 6), (2, 7, 1)]


def test_set_wins_over_the_cases():
    cases = load(ROOT / "configs/fig4.yaml", read_overrides(["l=[1, 2]"])).cases
    assert [case.ls for case in cases] == [(1, 2)] * 3


GAMMAS = "components: [{family: gamma, a: 2}, %s]"
PLANE = (
    "components: [{family: multivariate_normal, mean: [0, 0]}, {family: multivariate_normal, %s}]"
)


@pytest.mark.parametrize(
    ("lines", "drop", "message"),
    [
        ("K: 1", "", "line 3: K: must be at least 2"),
        ("K: 2.5", "", "K: expected a whole number"),
        ("K: yes", "", "K: expected a number"),
        ("nRep: -5", "", "line 4: nRep: must be at least 1"),
        ("nRep: 10.000", "", "nRep: the point in 10.000 is ambiguous"),
        ("delta: 1,000", "", "delta: the comma in 1,000 is ambiguous"),
        ("delta: 1,5E-03", "", "delta: the comma in 1,5E-03 is ambiguous"),
        ("delta: [0,25, 0,5]", "", "delta: in a list, the comma"),
        ("delta: .nan", "", "delta: expected a number"),
        ("delta: 1e999", "", "delta: .* too large"),
        ("delta: []", "", "delta: the list is empty"),
        ("sigma: 0", "", "sigma: must be above 0"),
        ("cases: [{nRep: 10,000}]", "", "nRep: inside braces, a comma"),
        ("cases:\n  - delta: 2\n  - detla: 3", "", "line 6: .*did you mean delta"),
        ("cases: [{title: x}]", "", "title: belongs outside cases"),
        ("distance: 2", "", r"line 4: distance: given twice \(also as delta on line 2"),
        ("l: [1]", "", "l: does not go with l_max"),
        ("", "l_max", "l_max: this key, or l, is required"),
        ("methods: [pcssl, votng]", "", "did you mean voting"),
        ("nRep:5\nseed: 1", "", "line 4: .*space after the colon"),
        ("nRep:\u00a05\nseed: 1", "", "line 4: .*non-breaking"),
        ("title: a: b", "", "line 4: .*quotes"),
        (r'title: "$\theta$"', "", "title: .*single quotes"),
        (r'title: "$\delta$"', "", "line 4: .*single quotes"),
        ("cases:\n\t- K: 3", "", "line 5: .*spaces, not tabs"),
        ("seed: !!python/name:os.system", "", "tags such as"),
        ("---\nK: 4", "", "second document"),
        ("eta: 0.3", "", "line 4: eta: experiment error does not support it"),
        ("experiment: castelli_cover\nu: 5", "", "line 1: K: experiment castelli_cover does not"),
        ("estimator: importance\nbias: 1", "", "line 5: bias: .*importance does not support"),
        ("u: 100\nmethods: predictive", "", "methods: predictive does not support u"),
        ("K: 20\nties: average", "", "ties: average needs"),
        ("methods: pcssl\nplot: difference", "", "plot: difference needs"),
        ("priors: [0.5, 0.3, 0.3]", "", "priors: the weights sum to 1.1"),
        ("priors: [0.5, 0.5]", "", "priors: lists 2, but there are 3"),
        (GAMMAS % "{family: expon}", "K", "delta: does not go with components"),
        (GAMMAS % "{family: gama}", "K delta", "component 2: .*did you mean gamma"),
        (GAMMAS % "{family: os.system}", "K delta", "unknown family"),
        (GAMMAS % "{family: ttest_ind}", "K delta", "unknown family"),
        (GAMMAS % "{family: norm, sigma: 2}", "K delta", "no parameter sigma; did you mean scale"),
        (GAMMAS % "{family: gamma}", "K delta", "gamma needs a"),
        (GAMMAS % "{family: gamma, a: -1}", "K delta", "not defined for a = -1"),
        (GAMMAS % "{family: chi2, df: 4, scale: 0.5}", "K delta", "components 1 and 2 coincide"),
        (GAMMAS % "{family: poisson, mu: 2}", "K delta", "component 2 is discrete"),
        (PLANE % "mean: [1, 1], cov: [[1, 2], [2, 1]]", "K delta", "not positive definite"),
        (GAMMAS % "{family: norm, loc: inf}", "K delta", "loc must be finite"),
        (
            "components: [{family: beta, a: 1, b: 0.1}, {family: beta, a: 1, b: 0.2}]",
            "K delta",
            "closer to 1 than floating point",
        ),
        (PLANE % "mean: [1, 1, 1]", "K delta", "component 2 is 3-dimensional"),
    ],
)
def test_mistakes_are_named(typed, lines, drop, message):
    with pytest.raises(InputError, match=f"x.yaml.*{message}"):
        typed(lines, drop)


LAUGHS = "cases:\n- &a0 [1]\n" + "".join(f"- &a{n + 1} [{f'*a{n}, ' * 9}1]\n" for n in range(15))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("K: 1e9", "K: .*limit"),
        ("l_max: 1e12", "l_max: .*limit"),
        ("l_max: 1e7", "limit of 5,000,000 rows"),
        ("seed: 0..1e12", "more than 200,000"),
        ("seed: 1..1000\nbias: 1..1000", "limit of 10,000 cases"),
        ("seed: " + "[" * 50_000, "nest"),
        ("seed: " + "[" * 30 + "]" * 30, "nested more than 20"),
        (LAUGHS, "aliases expanded"),
        ("# " + "x" * 2**20, "limit of 1 MB"),
    ],
    ids=lambda value: value[:12],
)
def test_limits_are_refused_without_allocating(typed, lines, message):
    typed("")
    tracemalloc.start()
    with pytest.raises(InputError, match=message):
        typed(lines)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


KEYS = sorted(
    {key for kind in EXPERIMENTS.values() for key in kind.case.model_fields} | {"cases", "plot"}
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers(-5, 20)
    | st.text("0159.,e-/^ kx", max_size=6),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["family", "a", "K", 1]), inner)
    ),
    max_leaves=6,
)


@pytest.mark.parametrize("key", KEYS)
@given(value=VALUES)
def test_any_value_loads_or_is_refused_by_a_message(key, value):
    try:
        cases = load(BASE | {key: value}).cases
    except InputError:
        return
    assert all(case.row_count > 0 for case in cases)


@pytest.fixture(scope="module")
def schema():
    """The schema itself is checked once, below."""
    generated = json_schema(EXPERIMENTS)
    return jsonschema.validators.validator_for(generated)(generated)


@pytest.mark.parametrize("path", BUNDLED, ids=lambda path: path.stem)
def test_bundled_configs_fit_the_schema_and_survive_a_manifest(path, schema):
    schema.validate(yaml.safe_load(path.read_bytes()))
    config = load(path)
    again = load(json.loads(json.dumps(resolved(config))))
    assert resolved(again) == resolved(config)
    assert [vars(case) for case in again.cases] == [vars(case) for case in config.cases]


def test_the_shipped_schema_is_current_and_strict():
    shipped = json.loads((ROOT / "configs/schema.json").read_bytes())
    assert shipped == json_schema(EXPERIMENTS), "run make schema"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"detla": 1}, shipped)


def test_every_key_is_documented():
    reference = (ROOT / "docs/reference/configs.md").read_text(encoding="utf-8")
    models = [model for kind in EXPERIMENTS.values() for model in (kind.case, kind.figure_settings)]
    assert not {
        key for model in models for key in model.model_fields if f"`{key}`" not in reference
    }


@pytest.mark.parametrize(
    ("config", "idle"),
    [
        ({"experiment": "min_labels", "K": 3, "bins": 5, "seed": 1}, ["bins", "seed"]),
        ({"experiment": "min_labels", "K": 3, "seed": 1, "nRep": 9}, []),
        ({"experiment": "min_labels", "bins": 5, "cases": [{"K": 3}, {"K": 3, "samples": 9}]}, []),
        (BASE | {"bias_in": "classification"}, ["bias_in"]),
        (BASE | {"bias_in": "classification", "bias": [0, 1]}, []),
    ],
)
def test_a_setting_without_effect_gets_a_note(config, idle):
    notes = notes_before(load(config).cases)
    assert [note.split()[0] for note in notes if "has no effect" in note] == idle
