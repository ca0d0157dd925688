"""Tables that strain floating point, and every way in which sslmc can be given one.

Each check raises if a result holds NaN, or if a library warns. A refusal in words is allowed.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product

import numpy as np
import pandas as pd

import sslmc_cli
from sslmc_cli.errors import InputError
from sslmc_cli.labelling.label_table import label_table
from sslmc_cli.labelling.suggest_table import suggest_table
from sslmc_cli.learn import PCSSLClassifier
from sslmc_cli.tables.options import ReadOptions

K = 3
RULES = ("robust", "pcssl", "voting", "centroid")


def _one_cell(value, others):
    return lambda noise: np.where(np.arange(len(noise)) == 1, value, others * noise)


# Each makes a column from standard normal noise.
COLUMNS = {
    "constant": lambda noise: np.full(len(noise), 0.1),
    "empty": lambda noise: noise * np.nan,
    "one value and gaps": _one_cell(1, np.nan),
    "zeros and 1e-60": _one_cell(1e-60, 0),
    "zeros and 1e-160": _one_cell(1e-160, 0),
    "zeros and 5e-324": _one_cell(5e-324, 0),
    "zeros and 1e99": _one_cell(1e99, 0),
    "noise and 1e99": _one_cell(1e99, 1),
    "noise and 1e300": _one_cell(1e300, 1),
    "tiny noise and 1e99": _one_cell(1e99, 1e-250),
    "tiny": lambda noise: 1e-170 * noise,
    "subnormal": lambda noise: 1e-320 * noise,
    "huge": lambda noise: 1e99 * noise,
    "near the largest float": lambda noise: 1e308 * np.tanh(noise),
    "last digit": lambda noise: 1 + 2.0**-52 * (noise > 0),
    "large offset": lambda noise: 1e17 + 16 * np.round(noise),
    "all magnitudes": lambda noise: 10.0 ** (30 * noise.clip(-3, 3)),
    "two values": lambda noise: (noise > 0).astype(float),
}
# The rows, the labels, the ordinary columns, and the odd columns.
SHAPES = {
    "alone": (60, 9, 0, 1),
    "beside others": (60, 9, 2, 1),
    "wide": (30, 9, 0, 120),
    "three rows, one label": (3, 1, 1, 1),
    "every row labelled": (12, 12, 1, 2),
}
NEW_VALUES = (0.0, 0.5, -1e30, 9e99, 1e-300, np.nan)


def table(column, shape, seed):
    """Return X, with the odd columns first, and y, with −1 for no label."""
    (rows, labels, ordinary, odd), rng = SHAPES[shape], np.random.default_rng(seed)
    classes = np.arange(rows) % K
    columns = [COLUMNS[column](rng.normal(size=rows)) for _ in range(odd)]
    X = np.column_stack([*columns, rng.normal(size=(rows, ordinary)) + 6 * classes[:, None]])
    return X, np.where(np.arange(rows) < labels, classes, -1)


def new_rows(X):
    """Return rows of X whose first column holds each of NEW_VALUES."""
    rows = X[np.arange(len(NEW_VALUES)) % len(X)]
    rows[:, 0] = NEW_VALUES
    return rows


@contextmanager
def no_raw_warnings() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            yield
        except InputError as refusal:
            if "Input X" in str(refusal) or "failed" in str(refusal):  # a library's words
                raise
    # sslmc's own notes are plain UserWarnings, which point at the caller.
    raw = [w for w in caught if w.category is not UserWarning or w.filename != __file__]
    assert not raw, f"{raw[0].filename}:{raw[0].lineno}: {raw[0].message}"


def check_estimator(X, y, folder, rule="robust", embeddings=None):
    with no_raw_warnings():
        model = PCSSLClassifier(range(K), 0, rule=rule, embeddings=embeddings)
        model.fit(X, y)
        assert np.isfinite(model.accuracy_interval_).all()
        for probabilities in (model.label_distributions_, model.predict_proba(new_rows(X))):
            np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def _saved(X, y, folder, embeddings):
    """Write the table, and return its path and how to read it."""
    kinds = np.array([*"abc", ""])[y]
    pd.DataFrame(X).add_prefix("x").assign(kind=kinds).to_csv(folder / "in.csv", index=False)
    if not embeddings:
        return folder / "in.csv", ReadOptions("kind", list("abc"))
    np.save(file := folder / "rows.npy", X)
    return folder / "in.csv", ReadOptions("kind", list("abc"), None, embeddings=str(file))


def _no_progress(step):
    return None


def check_label(X, y, folder, rule="robust", plot=None, embeddings=False):
    with no_raw_warnings():
        printout = label_table(
            *_saved(X, y, folder, embeddings),
            out=folder / "out.csv",
            plot=plot and folder / plot,
            abstain=0,
            rule=rule,
            seed=0,
            force=True,
            progress=_no_progress,
        )
        assert "nan" not in " ".join(printout.below).split()
        written = pd.read_csv(folder / "out.csv").dropna(subset="predicted")
        assert written["probability"].between(0.333, 1).all()


def check_suggest(X, y, folder, embeddings=False):
    with no_raw_warnings():
        settings = {"count": 2, "at_random": False, "show": [], "out": None, "seed": 0}
        printout = suggest_table(
            *_saved(X, y, folder, embeddings), **settings, force=False, progress=_no_progress
        )
        assert printout.rows


def check_comparison(X, y, folder, scale="range"):
    """The test rows hold values that the pool has never seen."""
    test = new_rows(X)
    frame = pd.DataFrame(np.vstack([X, test])).add_prefix("x")
    frame["part"] = ["train"] * len(X) + ["test"] * len(test)
    config = {"experiment": "compare", "methods": "cluster_kernel", "l": K, "nRep": 4}
    config |= {"data": (frame, np.arange(len(frame)) % K), "test": "part"}
    with no_raw_warnings():
        result = sslmc_cli.run(config | {"scale": scale, "fits": 2})
        assert np.isfinite(result.table["error"]).all()


# Each is a check, and its options.
ROUTES = [
    *((check_estimator, {"rule": r, "embeddings": e}) for r, e in product(RULES, (None, True))),
    *((check_label, {"rule": rule}) for rule in RULES),
    (check_label, {"plot": "rows.svg"}),
    (check_label, {"embeddings": True}),
    (check_suggest, {}),
    (check_suggest, {"embeddings": True}),
    *((check_comparison, {"scale": scale}) for scale in ("range", "standard", "none")),
]
