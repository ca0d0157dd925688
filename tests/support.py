"""Helpers that many tests share."""

import subprocess
import sys
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from sslmc_cli.labelling.commands import read_table
from sslmc_cli.replication.check import table

__all__ = ["table"]

DATA = Path(__file__).parent / "data"
ROOT = Path(__file__).parent.parent
SSLMC = [sys.executable, "-m", "sslmc_cli"]
SIGMAS = 4.5


def labelled_sheet(path, options):
    return read_table(path, options, lambda name: None)


def assert_close(estimate, stderr, expected, expected_stderr=0.0, slack=1e-12):
    """The one statistical check: within SIGMAS standard errors, at every point."""
    miss = np.abs(np.asarray(estimate) - expected)
    allowed = SIGMAS * np.hypot(stderr, expected_stderr) + slack
    assert np.all(miss <= allowed), f"off by {np.max(miss / allowed):.2f} times the tolerance"


def assert_same_curves(one, other, slack=1e-12):
    assert_close(one["error"], one["stderr"], other["error"], other["stderr"], slack)


def naive_mean_regret(scores, regret):
    """Score every assignment of one trial, and average over the best."""
    classes = np.arange(len(scores))
    assignments = np.array(list(permutations(classes)))
    totals = scores[classes, assignments].sum(axis=1)
    return regret[classes, assignments[totals >= totals.max() - 1e-9]].sum(axis=1).mean()


def majority(sets):
    """Give each region the class that it holds most often."""
    K = sets.log_joint.shape[-1]
    in_region = np.eye(K)[sets.log_joint.argmax(axis=-1)]
    return np.einsum("tnj,tnc->tjc", in_region, np.eye(K)[sets.labels]).argmax(axis=-1)


def likeliest(sets):
    """PC_SSL, as a user would write it."""
    K = sets.log_joint.shape[-1]
    scores = np.einsum("tnj,tnc->tjc", sets.log_joint, np.eye(K)[sets.labels])
    return [linear_sum_assignment(trial_scores, maximize=True)[1] for trial_scores in scores]


def sslmc(*arguments, **options):
    """Run the command in a process of its own."""
    command = [*SSLMC, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
