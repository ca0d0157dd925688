"""Blocks, budgets and checkpoints, inside one process."""

import tracemalloc
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import table

import sslmc_cli
from sslmc_cli.pipeline import compute, load
from sslmc_cli.runner import blocks
from sslmc_cli.runner.trials import Execution, Runner
from sslmc_cli.simulation.moments import Estimates, Moments

CONFIG = {"K": 3, "delta": 1, "l_max": 4, "nRep": 12_000}


@pytest.fixture
def run(tmp_path, monkeypatch, trials):
    """With checkpoints. Checks the bytes against a clean run, and returns the trials computed."""
    monkeypatch.setattr(blocks, "BUNDLE_BLOCKS", 1)

    def run(fresh=False, **changes):
        config = load(CONFIG | changes)
        expected = compute(config, Execution(jobs=1))._csv
        trials.clear()
        assert (
            compute(config, Execution(jobs=1, checkpoints=tmp_path, fresh=fresh))._csv == expected
        )
        return sum(trials)

    return run


def test_only_what_is_new_is_computed(run):
    assert run() == 12_000
    assert run() == run(title="Other") == 0
    assert run(nRep=23_000) == 13_000  # the short last block is done again
    assert run(nRep=23_000, delta=[2, 1]) == 23_000
    assert run(nRep=6000) == 6000
    assert run(nRep=23_000) == 0
    assert run(fresh=True) == 12_000


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"sigma": 2},
        {"bias": 1},
        {"l_max": 5},
        {"ties": "random"},
        {"methods": "pcssl"},
        {"priors": [0.5, 0.3, 0.2]},
        {"estimator": "importance"},
    ],
)
def test_other_settings_never_share_a_checkpoint(run, change, monkeypatch):
    run(nRep=300)
    assert run(nRep=300, **change) == 300


def test_another_version_never_shares_a_checkpoint(run, monkeypatch):
    run()
    monkeypatch.setattr(blocks, "code_fingerprint", lambda: "another")
    assert run() == 12_000


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:400] + bytes([b[400] ^ 1]) + b[401:]]
)
def test_a_damaged_checkpoint_is_recomputed(run, tmp_path, damage):
    run()
    (file,) = tmp_path.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert run() == 12_000


def test_targets_and_checkpoints_in_any_order(run):
    loose = run(nRep=10**6, target_stderr=1e-3)
    assert run(nRep=10**6, target_stderr=5e-4) > loose
    assert run(nRep=10**7, target_stderr=1e-3) == 0
    assert run(nRep=10**6, target_stderr=2e-3) < loose  # the checkpoints have gone past its stop
    run(nRep=loose + 100)
    assert run(nRep=loose + 100, target_stderr=1e-3) == 0


def test_target_stderr_stops_at_the_first_precise_block():
    rows = table(**CONFIG | {"nRep": 10**12, "target_stderr": 5e-4})
    assert (
        rows["stderr"].max()
        <= 5e-4
        < table(**CONFIG | {"nRep": rows["nRep"][0] - 5000})["stderr"].max()
    )


def test_no_failure_yet_is_not_precision():
    config = {"K": 3, "delta": 9, "l": 40, "nRep": 10**6, "target_stderr": 1e-4}
    assert table(**config)["nRep"][0] == 30_000
    with pytest.warns(UserWarning, match="target_stderr is not met|few or no trials fail") as notes:
        sslmc_cli.run(config | {"nRep": 5000})
    assert len(notes) == 2


def test_a_common_note_does_not_bury_a_rare_one():
    config = {"K": 3, "delta": [1, 2, 3, 4, 5, 9], "l": 3, "nRep": 5000, "target_stderr": 7e-4}
    with pytest.warns(UserWarning, match="not met|few or no") as caught:
        sslmc_cli.run(config | {"cases": [{}, {"delta": 9, "l": 40}]})
    *common, rare = (str(note.message) for note in caught)
    assert ["target_stderr is not met" in note for note in common] == [True] * 3
    assert sum(note.count("δ = ") for note in common) == 4  # two cases share one note
    assert common[-1].endswith(" (2 more cases have the same problem)")
    assert "few or no trials fail" in rare


def test_bundles_of_any_size_give_the_same_bytes_from_blocks_that_all_differ():
    simulation, name = load(CONFIG | {"nRep": 33_000}).cases[0].job(), ("excess", "voting")

    def merged(block_seconds):
        tally, bundles = blocks.Tally(simulation), []
        tally.block_seconds = block_seconds
        while bundle := tally.next_bundle():
            bundles.append(bundle)
        finished = [bundle.run() for bundle in reversed(bundles)][::-1]
        for part in finished:
            tally.add(part)
        return tally.estimates[name].mean.tobytes(), finished

    (together, few), (apart, singles) = merged(blocks.BUNDLE_SECONDS / 4), merged(1e3)
    assert together == apart
    assert [len(part) for part in few] == [4, 3]
    assert len({block[name].mean.tobytes() for part in singles for block in part.values()}) == 7


@given(st.lists(st.floats(-1, 1), min_size=3, max_size=30), st.integers(1, 2))
def test_pooled_moments_equal_those_of_all_the_values(values, cut):
    values = 1e-16 * np.array([values])
    pooled = Moments.of(values[:, :cut]) + Moments.of(values[:, cut:])
    assert pooled.mean == pytest.approx(values.mean(), abs=1e-30)
    assert pooled.stderr == pytest.approx(values.std(ddof=1) / values.size**0.5, abs=1e-23)


def wide_block(rng, trials):
    return Estimates.of({("excess", "rule"): rng.random((1000, trials))})


def test_memory_does_not_grow_with_the_trials(monkeypatch):
    """A block's moments take 16 kB."""
    monkeypatch.setattr(blocks, "BUNDLE_BLOCKS", 4)
    simulation = replace(load(CONFIG).cases[0].job(), engine=partial(wide_block), block_size=2)

    def peak(trials):
        tracemalloc.start()
        with closing(Runner(Execution(jobs=1))) as runner:
            list(runner.simulate({"x": [replace(simulation, trials=trials)]}))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(1000) < peak(100) + 200_000


def test_fits_are_resumed_topped_up_and_counted_as_fits(tmp_path, trials, monkeypatch):
    monkeypatch.setattr("sslmc_cli.runner.trials.REPORT_SECONDS", -1)
    said, counts = [], []
    how = Execution(jobs=1, checkpoints=tmp_path, resumed=said.append)
    how = replace(how, progress=lambda done, left, count="": counts.append(count))

    def config(fits):
        settings = {"data": "sklearn:iris", "learner": "kmeans", "l": 5, "u": 40}
        return load(settings | {"fits": fits, "nRep": 10 * fits})

    compute(config(2), how)
    resumed = compute(config(5), how)
    assert (trials, said) == ([1] * 5, ["2 fits come from checkpoints"])
    assert counts[-1] == "5 of 5 fits"
    assert resumed._csv == compute(config(5), Execution(jobs=1))._csv


def test_an_edited_table_never_shares_a_checkpoint(tmp_path, trials):
    def computed(first_cluster):
        X = np.array([[first_cluster, 0, 0, 1, 1, 1]]).T
        config = {"data": (X, [0, 0, 0, 1, 1, 1]), "memberships": ["0"], "l": 2, "nRep": 50}
        trials.clear()
        compute(load(config), Execution(jobs=1, checkpoints=tmp_path))
        return sum(trials)

    assert [computed(0), computed(0), computed(1)] == [50, 0, 50]
