"""Each group of checks in sslmc verify can fail: break what it tests, and it must notice.

That they all pass on the unbroken code is tested with the command.
"""

from dataclasses import replace

import numpy as np
import pytest

from sslmc_cli.models import gaussian_line
from sslmc_cli.models.gaussian_line import GaussianLine
from sslmc_cli.models.spec import build
from sslmc_cli.replication import (
    castelli_cover,
    correct_model,
    error_theory,
    labels,
    printed_numbers,
    remarks,
    stage_two,
    wrong_model,
)
from sslmc_cli.rules import centroid, pcssl, voting
from sslmc_cli.rules.pcssl import PCSSL
from sslmc_cli.solvers.base import Weights
from sslmc_cli.stage1 import finite_u
from sslmc_cli.stage1.wrong_model import WrongModel
from sslmc_cli.theory import bounds, exponents, min_labels
from sslmc_cli.theory.castelli_cover import TwoGaussians
from sslmc_cli.theory.cycle_bound import CycleBound
from sslmc_cli.theory.swap_bound import SwapBound


def altered(owner, name, change):
    """A fault that passes each result of a function through change."""

    def fault(patch):
        right = getattr(owner, name)
        patch.setattr(owner, name, lambda *args, **keys: change(right(*args, **keys)))

    return fault


def scores_times(factor):
    return altered(GaussianLine, "log_joint", lambda scores: factor * scores)


def ties_go_to_the_identity(patch):
    for rule in (pcssl, voting):
        patch.setattr(rule, "best_assignment", lambda scores, rng: np.arange(len(scores)))


def pcssl_ignores_the_weights(patch):
    def evidence(self, batch, block):
        return Weights(
            batch.log_joint - np.log(batch.stage1.true.priors)[:, None, None], can_tie=True
        )

    patch.setattr(PCSSL, "evidence", evidence)


def pcssl_votes(patch):
    def evidence(self, batch, block):
        wins = batch.log_joint == batch.log_joint.max(axis=0)
        return Weights(wins.astype(float), can_tie=True)

    patch.setattr(PCSSL, "evidence", evidence)


def the_shift_reaches(matching_too):
    def fault(patch):
        learn = WrongModel.learn
        patch.setattr(
            WrongModel,
            "learn",
            lambda self, *args: learn(replace(self, in_matching=matching_too), *args),
        )

    return fault


def unlabelled_points_count_double(patch):
    patch.setattr(TwoGaussians, "information", lambda self, l, u: np.asarray(4.76 * l + 1.75 * u))


def more_points_do_not_help(patch):
    learn = finite_u.learn_models
    patch.setattr(finite_u, "learn_models", lambda model, u, *args: learn(model, 1000, *args))


a_mass_is_off = altered(gaussian_line, "normal_mass", lambda mass: 0.97 * mass)
regions_are_mirrored = altered(GaussianLine, "region_mass", lambda mass: mass[:, ::-1])
one_label_more = altered(min_labels, "for_equal_priors", lambda l_K: l_K + 1)
l_k_is_capped = altered(labels, "for_priors", lambda l_K: np.minimum(l_K, 1000))
eq_13_lags = altered(error_theory, "disjoint_error", lambda errors: np.roll(errors, 1))
upper_bound_says_nothing = altered(bounds, "margin", lambda margin: margin / 2)
upper_bound_is_too_low = altered(bounds, "margin", lambda margin: margin * 10)
floor_is_too_high = altered(bounds, "log_least_probability", lambda log: log / 10)
cycle_bound_is_too_low = altered(CycleBound, "log_excess", lambda log: log - 1)
swap_bound_is_too_high = altered(SwapBound, "log_excess", lambda log: log + 1)
overlaps_are_off = altered(GaussianLine, "log_bhattacharyya", lambda log: 1.2 * log)
theory_is_too_steep = altered(exponents, "_exponent", lambda exponent: 1.2 * exponent)
centroid_seeks_the_farthest = altered(centroid, "_distances", np.negative)


@pytest.mark.parametrize(
    ("group", "fault", "claim"),
    [
        (printed_numbers.checks, a_mass_is_off, "e_B for K = 3, δ = 1"),
        (stage_two.no_labels, ties_go_to_the_identity, "Thm 1"),
        (stage_two.one_label, pcssl_ignores_the_weights, "Eq. 8"),
        (stage_two.optimality, pcssl_votes, "Thm 2, as proved"),
        (stage_two.two_classes, pcssl_votes, "Footnote 7"),
        (labels.equal_priors, one_label_more, "Thm 3"),
        (labels.unequal_priors, l_k_is_capped, "l_3 as Var(η)"),
        (error_theory.assignments, regions_are_mirrored, "Lemma 1"),
        (error_theory.disjoint_components, eq_13_lags, "Thm 6"),
        (error_theory.upper_bound, upper_bound_says_nothing, "Thm 7"),
        (error_theory.upper_bound, upper_bound_is_too_low, "Thm 7"),
        (error_theory.decay, overlaps_are_off, "Cor. 2"),
        (error_theory.lower_bound, floor_is_too_high, "Thm 8 with the exact Φ"),
        (error_theory.close_bounds, cycle_bound_is_too_low, "7.2: the swap and cycle bounds,"),
        (error_theory.close_bounds, swap_bound_is_too_high, "7.2: the swap and cycle bounds,"),
        (correct_model.slopes, theory_is_too_steep, "Both rules' excess falls"),
        (correct_model.curves, scores_times(-1), "PC_SSL is never behind"),
        (correct_model.relative_gap, pcssl_votes, "Peak gap"),
        (wrong_model.as_computed, the_shift_reaches(True), "Error at v = 5"),
        (wrong_model.as_defined, the_shift_reaches(False), "Both stages shifted"),
        (remarks.unlabelled_data, more_points_do_not_help, "9.1: the excess left"),
        (remarks.labelled_data, scores_times(-1), "9.2: labels for"),
        (remarks.choice_of_rule, centroid_seeks_the_farthest, "9.3: the centroid"),
        (castelli_cover.checks, unlabelled_points_count_double, "Thm 1: excess at η"),
    ],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_a_fault_is_a_mismatch(group, fault, claim, monkeypatch, request):
    build.cache_clear()  # a model keeps what was computed from it
    request.addfinalizer(build.cache_clear)
    monkeypatch.setattr(correct_model, "CLASSES", (3,))  # enough for a fault to show
    fault(monkeypatch)
    assert next(check for check in group() if check.claim.startswith(claim)).verdict == "MISMATCH"
