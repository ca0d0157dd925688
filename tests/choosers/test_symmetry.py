"""Neither the order of classes and clusters nor the way of choosing may fool a belief."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from support import DATA, assert_close, assert_same_curves, table

import sslmc_cli
from sslmc_cli.choosers import CHOOSERS
from sslmc_cli.rules import RULES

ALL_RULES = {"methods": list(RULES), "l": [1, 2, 5], "nRep": 2000}


@pytest.mark.parametrize("sampling", CHOOSERS)
@pytest.mark.parametrize(("delta", "noise"), [(30, 0.15), (1.5, 0)])
def test_the_order_of_the_classes_changes_no_result(sampling, delta, noise):
    config = ALL_RULES | {"delta": delta, "label_noise": noise, "sampling": sampling}
    priors = [0.8, 0.15, 0.05]
    assert_same_curves(table(**config, priors=priors), table(**config, priors=priors[::-1]), 1e-3)


@pytest.mark.parametrize("sampling", CHOOSERS)
@pytest.mark.parametrize("sharpness", [1, 200])
def test_the_order_of_the_membership_columns_changes_no_result(sampling, sharpness):
    frame, names = pd.read_csv(DATA / "clustered.csv"), ["p1", "p2", "p3", "p4"]
    sharp = frame[names].div(frame[names].max(axis=1), axis=0) ** sharpness
    X = frame[["length", "width"]].join(sharp.div(sharp.sum(axis=1), axis=0))
    y = frame["kind"].to_numpy()
    config = ALL_RULES | {"sampling": sampling, "label_noise": 0.15}
    one = table(**config, data=(X, y), memberships=names)
    other = table(**config, data=(X, -pd.factorize(y)[0] - 2), memberships=names[::-1], seed=1)
    assert_same_curves(one, other)


def test_equally_informative_points_are_equally_likely():
    config = {"delta": 30, "sampling": "informative", "label_noise": 0.15, "methods": "voting"}
    rows = table(**config, priors=[[0.8, 0.15, 0.05], [0.05, 0.15, 0.8]], l=1)
    assert_close(rows["error"], rows["stderr"], 0.279, 0.0005)


@pytest.mark.parametrize("priors", [[0.97, 0.03], [0.8, 0.15, 0.05]])
def test_stopping_keeps_its_confidence_however_the_points_are_chosen(priors):
    config = {"experiment": "stopping", "delta": 1, "priors": priors, "label_noise": [0, 0.1]}
    rows = table(**config, sampling=list(CHOOSERS), nRep=1000, pool=10)
    assert (rows["mismatch"] <= 0.05 + 3 * rows["mismatch_stderr"]).all()


def test_it_would_not_if_a_chosen_class_were_taken_for_a_random_one(monkeypatch):
    monkeypatch.setattr(type(CHOOSERS["per_class"]), "chooses_class", False)
    rows = table(experiment="stopping", delta=1, priors=[0.97, 0.03], sampling="per_class")
    assert rows["mismatch"] > 0.3


def test_the_likelihood_of_a_chosen_class_has_no_prior():
    config = {"delta": 1, "priors": [0.9, 0.1], "sampling": "per_class", "l": [1, 2, 3, 4]}
    rows = sslmc_cli.run(config | {"methods": ["pcssl", "noise_aware"], "nRep": 50_000}).table
    # The likelihood ratio of l labels is normal, so the swap wins with probability Φ(−δ√l / 2).
    exact = rows["bayes_error"] + (1 - 2 * rows["bayes_error"]) * ndtr(-np.sqrt(rows["l"]) / 2)
    assert exact[:4].round(3).tolist() == [0.346, 0.291, 0.254, 0.226]
    assert_close(rows["error"], rows["stderr"], exact)
