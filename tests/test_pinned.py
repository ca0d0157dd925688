"""Small seeded tables of every engine, so that no change to a stored number goes unnoticed.

After a deliberate change, `python tests/test_pinned.py NAME` writes that table again.
"""

import sys

import numpy as np
import pandas as pd
import pytest
from support import DATA, assert_same_curves, majority, table

LINE = {"K": 3, "delta": 1, "l": [0, 1, 4, 30], "nRep": 600}
SHORT = {"l": [2, 9], "nRep": 300}
ALL = ["voting", "pcssl", "predictive"]
COVER = {"experiment": "castelli_cover", "eta": 0.3, "delta": 1, "u": 200} | SHORT
CONFIGS = {
    "listed": LINE | {"methods": ALL, "nRep": 5600},
    "subsets": LINE | {"K": 6, "delta": 2, "sigma": 3, "seed": 7},
    "priors": LINE | {"K": 4, "priors": [0.4, 0.3, 0.2, 0.1]},
    "wrong_model": LINE | {"bias": 0.7, "bias_in": ["both", "classification"]},
    "continuous": SHORT
    | {"components": [{"family": "gamma", "a": 2}, {"family": "uniform", "scale": 3}]},
    "discrete": SHORT | {"components": [{"family": "binom", "n": 4, "p": p} for p in (0.3, 0.7)]},
    "multivariate": SHORT
    | {"components": [{"family": "multivariate_normal", "mean": [i, i * i]} for i in range(3)]},
    "finite_u": SHORT | {"K": 2, "delta": 4, "u": 300},
    "scenarios": SHORT
    | {"K": 4, "delta": 2, "label_noise": 0.1, "sampling": ["per_class", "per_region"]}
    | {"methods": ["noise_aware", "centroid", "supervised", majority], "mismatch": True},
    "target_stderr": LINE | {"nRep": 10**6, "target_stderr": 8e-4},
    "random_ties": LINE | {"K": 10},
    "importance": LINE | {"estimator": "importance"},
    "castelli_cover": COVER | {"correspondence": ["known", "unknown"]},
    "waiting": {"experiment": "min_labels", "priors": [0.5, 0.3, 0.2], "nRep": 500},
    "random_priors": {"experiment": "min_labels", "K": 4, "samples": 200, "bins": 3},
}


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
    if not numpys_streams_are_as_pinned():
        pytest.skip(f"NumPy {np.__version__} draws other random numbers: pin the tables again")
    pinned = pd.read_csv(DATA / f"pinned/{name}.csv")
    ours = pd.DataFrame(table(**CONFIGS[name]))[list(pinned)]
    pd.testing.assert_frame_equal(ours, pinned, check_dtype=False, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("name", ["importance", "random_ties"])
def test_engines_whose_trials_may_change_repeat_released_numbers_within_their_errors(name):
    assert_same_curves(table(**CONFIGS[name]), pd.read_csv(DATA / f"pinned/released_{name}.csv"))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        pd.DataFrame(table(**CONFIGS[name])).to_csv(DATA / f"pinned/{name}.csv", index=False)
