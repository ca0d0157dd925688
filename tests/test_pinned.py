"""Small seeded tables of every engine, so that no change to a stored number goes unnoticed.

After a deliberate change, `python tests/test_pinned.py NAME` writes that table again.
"""

import sys

import numpy as np
import pandas as pd
import pytest
from support import DATA, assert_same_curves, likeliest, majority, table

LINE = {"K": 3, "delta": 1, "l": [0, 1, 4, 30], "nRep": 600}
SHORT = {"l": [2, 9], "nRep": 300}
ALL = ["voting", "pcssl", "predictive"]
PLANE = [{"family": "multivariate_normal", "mean": [i, i * i]} for i in range(3)]
COVER = {"experiment": "castelli_cover", "eta": 0.3, "delta": 1, "u": 200} | SHORT
CONFIGS = {
    "listed": LINE | {"methods": ALL, "nRep": 5600},
    "subsets": LINE | {"K": 6, "delta": 2, "sigma": 3, "seed": 7},
    "priors": LINE | {"K": 4, "priors": [0.4, 0.3, 0.2, 0.1]},
    "wrong_model": LINE | {"bias": 0.7, "bias_in": ["both", "classification"]},
    "continuous": SHORT
    | {"components": [{"family": "gamma", "a": 2}, {"family": "uniform", "scale": 3}]},
    "discrete": SHORT | {"components": [{"family": "binom", "n": 4, "p": p} for p in (0.3, 0.7)]},
    "multivariate": SHORT | {"components": PLANE},
    "finite_u": SHORT | {"K": 2, "delta": 4, "u": 300},
    "scenarios": SHORT
    | {"K": 4, "delta": 2, "label_noise": 0.1, "sampling": ["per_class", "per_region"]}
    | {"methods": ["noise_aware", "centroid", "supervised", majority], "mismatch": True},
    "target_stderr": LINE | {"nRep": 10**6, "target_stderr": 8e-4},
    "random_ties": LINE | {"K": 10},
    "importance": LINE | {"estimator": "importance"},
    "castelli_cover": COVER | {"correspondence": ["known", "unknown"]},
    "waiting": {"experiment": "min_labels", "priors": [0.5, 0.3, 0.2], "nRep": 500},
    "samplings": LINE
    | {"K": 4, "sampling": ["random", "per_class", "per_region"], "label_noise": [0, 0.2]},
    "samplings_in_space": SHORT
    | {"components": PLANE, "sampling": ["per_class", "per_region"], "methods": ALL},
    "own_rule": SHORT
    | {"K": 3, "delta": 2, "sigma": 2, "bias": [0, 1], "mismatch": True}
    | {"methods": [majority, likeliest]},
    "importance_with_priors": SHORT
    | {"priors": [0.4, 0.3, 0.2, 0.1], "delta": 2, "l": [5, 200], "estimator": "importance"},
    "random_priors": {"experiment": "min_labels", "K": 4, "samples": 200, "bins": 3},
}
# These may draw other trials than a release did, and must repeat it within their intervals.
FITTED = LINE | {"delta": 4, "u": [100, 1000], "sampling": ["random", "per_region"]}
NEEDED = {"experiment": "labels_needed", "K": 3, "delta": 1, "target_excess": 0.01}
NEEDED |= {"label_noise": [0, 0.1], "methods": ["voting", "pcssl"]}


def numpys_streams_are_as_pinned():
    rng = np.random.Generator(np.random.SFC64(np.random.SeedSequence(0, spawn_key=(1, 2))))
    draws = [
        rng.integers(1000, size=9, dtype=np.uint16),
        rng.standard_normal(9, dtype=np.float32),
        rng.choice(3, 9, p=[0.2, 0.3, 0.5]),
        rng.multinomial(500, [0.2, 0.3, 0.5]),
        rng.standard_gamma(2, 9),
        rng.standard_exponential(9),
    ]
    return (np.concatenate(draws) ** 2).sum() == pytest.approx(2387888.69547, rel=1e-9)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_seeded_table_keeps_its_numbers(name):
    assert numpys_streams_are_as_pinned(), (
        f"NumPy {np.__version__} draws other random numbers, so stored manifests no longer repeat "
        "digit for digit: say so in the changelog, and pin the tables and the sum above again"
    )
    pinned = pd.read_csv(DATA / f"pinned/{name}.csv")
    ours = pd.DataFrame(table(**CONFIGS[name]))[list(pinned)]
    pd.testing.assert_frame_equal(ours, pinned, check_dtype=False, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("name", ["importance", "random_ties"])
def test_engines_whose_trials_may_change_repeat_released_numbers_within_their_errors(name):
    assert_same_curves(table(**CONFIGS[name]), pd.read_csv(DATA / f"pinned/released_{name}.csv"))


def test_a_finite_u_repeats_its_released_numbers_within_their_errors():
    assert_same_curves(table(**FITTED), pd.read_csv(DATA / "pinned/released_fitted.csv"))


def test_the_labels_needed_repeat_their_released_numbers_within_their_intervals():
    ours, released = table(**NEEDED), pd.read_csv(DATA / "pinned/released_labels_needed.csv")
    added = ["labels_necessary", "labels_sufficient", "case"]
    assert [key for key in ours if key not in added] == list(released)
    assert list(ours["basis"]) == list(released["basis"])
    assert np.all(ours["labels_low"] <= released["labels_high"])
    assert np.all(ours["labels_high"] >= released["labels_low"])


if __name__ == "__main__":
    for name in sys.argv[1:]:
        pd.DataFrame(table(**CONFIGS[name])).to_csv(DATA / f"pinned/{name}.csv", index=False)
