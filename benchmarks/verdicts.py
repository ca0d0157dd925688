"""Hold a comparison's verdicts to many tables on which two methods are equally good.

Usage: python benchmarks/verdicts.py [--tables N] [PROTOCOL...]
Each table has two halves, which are drawn alike. One method is the nearest class mean on the left
half, and the other that on the right. So every verdict is false, and the spread of the gap over the
tables shows how wide an interval needs to be. The status is 1 if a protocol fails.
"""

import argparse
import sys
import warnings
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binom

import sslmc_cli
from sslmc_cli.comparison.contenders import contests
from sslmc_cli.comparison.intervals import paired_gap, verdict
from sslmc_cli.comparison.table_rows import shared_rows_of
from sslmc_cli.models.real_table import FeatureScaling, TableData
from sslmc_cli.rules import CLASSIFIERS
from sslmc_cli.rules.classifier import Refitted
from sslmc_cli.solvers.base import Outcome

BUDGETS = [2, 8, 30]
AXES = 2  # in each half
HALVES = {"left": slice(AXES), "right": slice(AXES, None)}
SHIFT = 1.2  # between the two classes, on each axis
MOST_FALSE, MOST_WIDTH = 0.08, 2
FIRST_SEED = 50  # the interval's form and constants were chosen on the tables before this one
# These miss MOST_WIDTH with few labels; docs/findings/second-routes.md says why.
KNOWN_TOO_WIDE = ("one trial a split", "test: 0.7")


class NearestMeanOnHalf(Refitted):
    """Fit all trials at once, which an estimator of scikit-learn cannot."""

    def outcome(self, split, rows, labels, seeds):
        half = HALVES[self.name]
        given = np.eye(split.K)[labels].mT
        counts = given.sum(axis=2)
        means = given @ split.pool_x[rows, half] / counts.clip(min=1)[..., None]
        offsets = np.where(counts > 0, np.vecdot(means, means) / 2, np.inf)
        scores = means @ split.test_x[:, half].T - offsets[..., None]
        return Outcome(split.error_of_scores(scores, counts > 0))


class EMOnHalf(Refitted):
    """Learn from the unlabelled rows too, so that the whole pool bears on each score."""

    def outcome(self, split, rows, labels, seeds):
        pool, test = (
            TableData(part.x[:, HALVES[self.name]], part.classes)
            for part in (split.pool, split.test)
        )
        scaling = FeatureScaling.of(pool.x, "range")
        half = replace(split, pool=pool, test=test, scaling=scaling, _kept={})
        return CLASSIFIERS["em"].outcome(half, rows, labels, seeds)


METHODS = [NearestMeanOnHalf(name, name) for name in HALVES]


@dataclass(frozen=True)
class Protocol:
    rows: int | None  # None for a mixture
    settings: dict = field(default_factory=dict)
    groups: int = 0
    classed_share: float = 1  # of the rows; the others have no class
    second_class_share: float = 0.5

    def config(self, seed, right_shift=SHIFT):
        """Draw a table, and return the config that compares the two methods on it."""
        config = {"experiment": "compare", "methods": METHODS, "l": BUDGETS, "seed": seed}
        shifts = np.repeat([SHIFT, right_shift], AXES)
        if self.rows is None:
            means = (0 * shifts).tolist(), shifts.tolist()
            components = [{"family": "multivariate_normal", "mean": mean} for mean in means]
            return config | {"components": components} | self.settings
        rng = np.random.default_rng(seed)
        y = rng.random(self.rows) < self.second_class_share
        x = rng.normal(size=(self.rows, 2 * AXES)) + np.outer(y, shifts)
        columns = {}
        if self.groups:  # each moves its rows of each class in a way of its own
            group = columns["group"] = rng.integers(self.groups, size=self.rows)
            x += rng.normal(scale=0.5, size=(self.groups, 2, 2 * AXES))[group, y.astype(int)]
            config["groups"] = "group"
        if self.settings.get("test") == "is_test":
            columns["is_test"] = rng.random(self.rows) < 0.3
        frame = pd.DataFrame(x).add_prefix("x").assign(**columns)
        classes = np.where(rng.random(self.rows) < self.classed_share, y, np.nan)
        return config | {"data": (frame if columns else x, classes)} | self.settings


PROTOCOLS = {
    "150 rows": Protocol(150),
    "1,000 rows": Protocol(1000),
    "5,000 rows": Protocol(5000),
    "5 splits": Protocol(1000, {"fits": 5, "nRep": 100}),
    "one trial a split": Protocol(1000, {"nRep": 20}),
    "test: 0.1": Protocol(1000, {"test": 0.1}),
    "test: 0.7": Protocol(1000, {"test": 0.7}),
    "a rare class": Protocol(
        1000, {"sampling": "per_class", "metric": "balanced_error"}, second_class_share=0.1
    ),
    "80% without a class": Protocol(1000, classed_share=0.2),
    "em, on 200 rows": Protocol(200, {"methods": [EMOnHalf(name, name) for name in HALVES]}),
    "6 groups": Protocol(600, groups=6),
    "60 groups": Protocol(600, groups=60),
    "u: 100 of 5,000 rows": Protocol(5000, {"u": 100}),
    "a mixture": Protocol(None, {"u": 200}),
    "test: COLUMN": Protocol(300, {"test": "is_test"}),
}


class Rates(NamedTuple):
    verdicts: int  # the tables that got `better` or `worse`
    tables: int
    width: float  # the intervals' mean width over that which covers 95% of the tables' gaps

    @property
    def has_too_many_verdicts(self):
        """Say whether the count would be rare, under 1 in 100, at the highest rate allowed."""
        return binom.sf(self.verdicts - 1, self.tables, MOST_FALSE) < 0.01

    @property
    def is_too_wide(self):
        """Allow two standard errors of the needed width."""
        return self.width > MOST_WIDTH * (1 + 2 / np.sqrt(2 * self.tables))

    def __str__(self):
        width = "no interval" if np.isnan(self.width) else f"{self.width:.2f}"
        return f"{self.verdicts / self.tables:.1%} ({width})"


def measure_gaps(config):
    """Return the gap and its interval at each budget, and last as `summary --area` finds them."""
    with warnings.catch_warnings(action="ignore"):
        result = sslmc_cli.run(config, jobs=1)
    keys, is_right = ("gap", "gap_low", "gap_high"), result.table["method"] == "right"
    (area,) = contests(result._curves, is_area=True)
    left, right = area.cells["left", 0], area.cells["right", 0]
    gap = paired_gap(right["paired"], left["paired"], shared_rows_of(right))
    return [np.append(result.table[key][is_right], gap[key]) for key in keys]


def measure_rates(protocol, tables, right_shift=SHIFT):
    """Return the Rates at each budget, and last those of the area."""
    seeds = range(FIRST_SEED, FIRST_SEED + tables)
    found = [measure_gaps(protocol.config(seed, right_shift)) for seed in seeds]
    rates = []
    for gaps, lows, highs in np.transpose(found):
        verdicts = sum(
            verdict(*ends) in ("better", "worse") for ends in zip(lows, highs, strict=True)
        )
        rates.append(Rates(verdicts, tables, np.mean(highs - lows) / (2 * 1.96 * gaps.std(ddof=1))))
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocols", nargs="*")
    parser.add_argument("--tables", type=int, default=150)
    arguments = parser.parse_args()
    print("| protocol |", *(f"l = {l} |" for l in BUDGETS), "`--area` | |\n" + "|---" * 6 + "|")
    has_failed = False
    for name in arguments.protocols or PROTOCOLS:
        rates = measure_rates(PROTOCOLS[name], arguments.tables)
        is_too_wide = any(rate.is_too_wide for rate in rates)
        is_too_bold = any(rate.has_too_many_verdicts for rate in rates)
        remark = "too many verdicts" if is_too_bold else "too wide" if is_too_wide else ""
        print("|", " | ".join(map(str, [name, *rates, remark])), "|", flush=True)
        has_failed |= is_too_bold or (is_too_wide and name not in KNOWN_TOO_WIDE)
    sys.exit(int(has_failed))


if __name__ == "__main__":
    main()
