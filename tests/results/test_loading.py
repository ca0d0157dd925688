"""A stored result gives the same answer wherever it went, or a refusal that names the cause."""

import shutil
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import SVC
from support import DATA, majority

import sslmc_cli
from sslmc_cli.config.fields import caption
from sslmc_cli.errors import InputError
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.pipeline import compute, load
from sslmc_cli.result_table import plain
from sslmc_cli.results.loading import load_result
from sslmc_cli.results.writing import Destination
from sslmc_cli.runner.trials import Execution

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

GAUSSIANS = {"K": 3, "delta": [1, 2], "nRep": 200}
IRIS = {"data": "sklearn:iris", "learner": "kmeans", "methods": "voting", "l": [3, 9]}
COMPARISON = {"experiment": "compare", "data": "sklearn:iris", "l": [6, 9], "fits": 3, "nRep": 6}
RARE = {"priors": [0.8, 0.1, 0.1]}
# A config of each experiment, and a change to it that as far as possible no column shows.
CONFIGS = {
    "error": (GAUSSIANS | {"l_max": 4}, {"seed": 1}),
    "bounds": (GAUSSIANS | {"l": [1, 5], "estimator": "plain"}, RARE),
    "castelli_cover": ({"delta": 1, "u": [5, 9], "l": [0, 4], "nRep": 20}, {"seed": 1}),
    "compare": (COMPARISON | {"methods": ["supervised", "nearest_neighbour"]}, {"seed": 1}),
    "disjoint": ({"K": [2, 3], "l_max": 3}, {"K": [3, 4]}),
    "labels_needed": (GAUSSIANS | {"target_excess": 0.05, "delta": 1}, RARE),
    "min_labels": ({"K": [3, 4], "samples": 200, "bins": 3}, {"seed": 1}),
    "regions": ({"K": 3, "delta": 2}, RARE),
    "stopping": (GAUSSIANS | {"confidence": 0.8}, {"seed": 1}),
}


def store(config, folder):
    """Write a result without its figure, and return its table's path."""
    destination = Destination(Path(folder))
    destination.prepare({"x": (loaded := load(config))})
    destination.write(compute(loaded, Execution(jobs=1)), "x", {})
    return Path(folder) / "x.csv"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    assert set(CONFIGS) == set(EXPERIMENTS)
    return {
        name: [
            store({"experiment": name} | config | change, tmp_path_factory.mktemp(name)).parent
            for change in ({}, other)
        ]
        for name, (config, other) in CONFIGS.items()
    }


def answer(table):
    """Return all that a figure or a summary reads: each case's settings, and its rows."""
    stored = load_result(table)
    lines = [
        (caption(case, vars(case)), *(plain(np.asarray(cell).tolist()) for cell in row))
        for case, rows in stored.result._curves
        for row in zip(*rows.values(), strict=True)
    ]
    return lines, stored.notes


def handle(step, suffix, place, folder, foreign):
    """Do one thing to a result's files, and return the folder in which they are then."""
    if step in ("move", "copy"):
        target = folder.with_name(folder.name + "_")
        return (shutil.move if step == "move" else shutil.copytree)(folder, target)
    if not (file := folder / f"x.{suffix}").exists():
        return folder
    data = file.read_bytes()
    lines = data.splitlines(keepends=True)
    if step == "crlf":
        file.write_bytes(data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    elif step == "sort" and suffix != "json" and data.endswith(b"\n"):
        file.write_bytes(b"".join([lines[0], *sorted(lines[1:], reverse=place > 0.5)]))
    elif step == "cut lines":
        file.write_bytes(b"".join(lines[: int(place * len(lines))]))
    elif step == "cut bytes":
        file.write_bytes(data[: int(place * len(data))])
    elif step == "swap":
        shutil.copy(foreign / file.name, file)
    return folder


STEPS = st.tuples(
    st.sampled_from(["move", "copy", "crlf", "sort", "cut lines", "cut bytes", "swap"]),
    st.sampled_from(["csv", "json", "splits.csv"]),
    st.sampled_from([0.3, 0.55, 0.8, 0.97]),
)


@pytest.mark.parametrize("experiment", CONFIGS)
@settings(max_examples=15)
@given(steps=st.lists(STEPS, min_size=1, max_size=3))
def test_a_handled_result_gives_the_same_answer_or_a_refusal(
    results, tmp_path_factory, experiment, steps
):
    original, foreign = results[experiment]
    folder = shutil.copytree(original, tmp_path_factory.mktemp("handled") / "result")
    for step in steps:
        folder = Path(handle(*step, folder, foreign))
    kinds = {step for step, _, _ in steps}
    try:
        lines, notes = answer(folder / "x.csv")
    except InputError as refusal:
        assert kinds & {"cut lines", "cut bytes", "swap"}, refusal  # noqa: PT017
        assert str(folder / "x.") in str(refusal)  # noqa: PT017
        return
    is_foreign = any(step[:2] == ("swap", "json") for step in steps)
    expected, _ = answer((foreign if is_foreign else original) / "x.csv")
    if not notes:
        assert lines == expected
    elif "swap" not in kinds:  # a table that was cut at a line's end is one that was filtered
        assert set(lines) < set(expected)
        assert "has only" in notes[0]


@pytest.mark.parametrize("experiment", CONFIGS)
def test_another_runs_table_is_refused(results, tmp_path, experiment):
    original, foreign = results[experiment]
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    shutil.copy(foreign / "x.csv", tmp_path)
    with pytest.raises(InputError, match=r"x\.csv: .*(manifest)"):
        load_result(tmp_path / "x.csv")


@pytest.mark.parametrize("experiment", CONFIGS)
@pytest.mark.parametrize("digits", ["%.2f", "%.4f", "%.3g"])
def test_a_rounded_and_filtered_result_opens(results, tmp_path, experiment, digits):
    shutil.copytree(results[experiment][0], tmp_path, dirs_exist_ok=True)
    for file in tmp_path.glob("*.csv"):
        pd.read_csv(file).to_csv(file, float_format=digits, na_rep="NA")
    notes = load_result(tmp_path / "x.csv").notes
    assert ["seems rounded" in note for note in notes] == [True] * (experiment == "compare")
    table = pd.read_csv(tmp_path / "x.csv", index_col=0)
    table[1:].to_csv(tmp_path / "x.csv", index=False)
    note = load_result(tmp_path / "x.csv").notes[0]
    assert f"only {len(table) - 1:,} of the {len(table):,} rows" in note


@pytest.mark.parametrize(
    ("source", "change", "message"),
    [
        (0, lambda rows: rows.assign(error=100 * rows["error"]), "the mean error of voting"),
        (0, lambda rows: rows.replace({"voting": "pcssl", "pcssl": "voting"}), "the mean excess"),
        (1, lambda rows: rows[rows["l"] > 0], "the excess at l = 1"),
    ],
    ids=["in percent", "methods exchanged", "another run's, filtered"],
)
def test_edited_or_foreign_numbers_are_refused(results, tmp_path, source, change, message):
    shutil.copytree(results["error"][0], tmp_path, dirs_exist_ok=True)
    change(pd.read_csv(results["error"][source] / "x.csv")).to_csv(tmp_path / "x.csv", index=False)
    with pytest.raises(InputError, match=message):
        load_result(tmp_path / "x.csv")


def without_case_numbers(folder):
    for file in Path(folder).glob("*.csv"):
        pd.read_csv(file, dtype=str).drop(columns="case").to_csv(file, index=False)


@pytest.mark.parametrize("experiment", ["error", "compare"])
@pytest.mark.parametrize(
    ("sweep", "trials"),
    [
        ({"nRep": [50, 100]}, [60, 100]),
        ({"fits": 4, "nRep": [4, 400], "target_stderr": 1e-6}, [4, 400]),
    ],
)
def test_a_sweep_over_nRep_keeps_both_cases(tmp_path, experiment, sweep, trials):
    table = store({"experiment": experiment} | IRIS | sweep, tmp_path)
    for _ in ("format 6", "as format 5 has it"):
        result = load_result(table).result
        assert [(case.nRep, *set(rows["nRep"])) for case, rows in result._curves] == [
            *zip(sweep["nRep"], trials, strict=True)
        ]
        if "case" in pd.read_csv(table):
            without_case_numbers(tmp_path)
    assert len(result.figure.axes) == 2
    assert experiment == "error" or set(result.summary["nRep"]) == set(sweep["nRep"])


@pytest.mark.parametrize("version", [5, 6])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda splits: splits[:-1], "splits of"),
        (lambda splits: splits[splits["split"] > 0], "splits of"),
        (lambda splits: splits.assign(error=splits["error"] + 0.01), "have the mean"),
    ],
    ids=["cut", "filtered", "foreign"],
)
def test_splits_that_are_not_the_tables_are_refused(cli, version, change, message):
    shutil.copytree(DATA / f"format_{version}", ".", dirs_exist_ok=True)
    assert cli("summary", "stored.csv").status == 0
    change(pd.read_csv("stored.splits.csv")).to_csv("stored.splits.csv", index=False)
    done = cli("summary", "stored.csv")
    assert (done.status, "stored.splits.csv: " in done.err, message in done.err) == (2, True, True)


@pytest.mark.parametrize("is_numbered", [True, False])
def test_rows_of_another_delta_are_not_drawn(cli, is_numbered):
    config = {"K": 3, "l": 1, "nRep": 9}
    shutil.copy(store(config | {"delta": 0.5}, "a"), store(config | {"delta": 2}, "b"))
    if not is_numbered:
        without_case_numbers("b")
    done = cli("plot", "b/x.csv")
    assert done.status == 2
    assert "line 2: '0.5' in delta is not in the manifest, whose case has delta = 2" in done.err


def named_rule(shift):
    def mine(sets):
        return (majority(sets) + shift) % sets.K

    return mine


@pytest.mark.parametrize(
    ("first", "second", "other_settings"),
    [
        (*(sslmc_cli.Classifier(SVC(C=C), "my_svm") for C in (0.01, 10)), {"nRep": 9}),
        (*(sslmc_cli.Classifier(SVC(C=C), "my_svm") for C in (0.01, 10)), {"l": 12}),
        ("em", sslmc_cli.Classifier(SVC(), "em"), {"nRep": 9}),
        (named_rule(0), named_rule(1), {"nRep": 9}),
    ],
    ids=["estimators", "estimators at other l", "a built-in", "closures"],
)
def test_two_methods_of_one_name_are_never_merged(cli, first, second, other_settings):
    tables = [
        store(COMPARISON | {"methods": [first]}, "a"),
        store(COMPARISON | {"methods": [second]} | other_settings, "b"),
    ]
    for order in (tables, tables[::-1]):
        done = cli("summary", *order)
        assert (done.status, "rename one" in done.err) == (2, True)


def test_of_one_method_in_two_results_that_with_more_trials_counts(cli):
    config = COMPARISON | {"methods": [sslmc_cli.Classifier(SVC(), "my_svm")]}
    tables = [store(config, "a"), store(config | {"nRep": 12}, "b")]
    for order in (tables, tables[::-1]):
        printed = pd.read_csv(StringIO(cli("summary", *order, "--format", "csv").out))
        np.testing.assert_allclose(printed["error"], pd.read_csv(tables[1])["error"])


@pytest.mark.parametrize(
    ("column", "is_filtered", "message"),
    [
        ("gap", False, "the mean gap of voting in case 1"),
        ("stderr", False, "the mean stderr of voting in case 1"),
        ("excess_high", False, "the mean excess_high of voting in case 1"),
        ("excess", True, "line 3: excess is below excess_low"),
    ],
)
def test_one_edited_cell_is_refused(tmp_path, column, is_filtered, message):
    table = pd.read_csv(path := store(GAUSSIANS | {"l_max": 12}, tmp_path))
    table.loc[2, column] /= 2
    table.query("l > 0" if is_filtered else "l >= 0").to_csv(path, index=False)
    with pytest.raises(InputError, match=message):
        load_result(path)


def test_a_table_opens_after_excel_has_kept_three_digits_of_its_small_numbers(tmp_path):
    config = GAUSSIANS | {"experiment": "bounds", "l": [50, 100, 200], "estimator": "importance"}
    table = pd.read_csv(path := store(config, tmp_path))
    assert table["excess"].max() > 1e-4 > table["excess"].median()
    table.to_csv(
        path, index=False, float_format=lambda x: f"{x:{'.2E' if abs(x) < 1e-4 else '.9g'}}"
    )
    assert not load_result(path).notes


def test_a_file_of_splits_is_not_taken_for_a_table(results):
    with pytest.raises(InputError, match=r"a comparison's splits; give its table, x\.csv"):
        load_result(results["compare"][0] / "x.splits.csv")


@pytest.mark.parametrize("column", ["gap", "excess"])
def test_a_filtered_table_cannot_contradict_its_own_errors(tmp_path, column):
    table = pd.read_csv(path := store(GAUSSIANS | {"l_max": 12}, tmp_path)).query("l == 2")
    table.to_csv(path, index=False)
    load_result(path)
    table.loc[2, column] -= 0.002  # within its interval
    table.to_csv(path, index=False)
    with pytest.raises(InputError, match=f"its {column} and error contradict"):
        load_result(path)
