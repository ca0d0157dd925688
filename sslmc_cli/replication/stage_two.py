"""Sections 2 to 5: what no label or one can do, and in what sense PC_SSL is the best rule."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.replication.check import SIGMAS, Check, agrees, confirmed, corrected, table
from sslmc_cli.result_table import where
from sslmc_cli.rules.matching import match_components

# Four-valued components, in twentieths, on which Voting beats PC_SSL with two labels.
COUNTER_EXAMPLE = ((5, 2, 9, 4), (7, 7, 3, 3), (8, 1, 5, 6), (1, 6, 8, 5))


def no_labels() -> Iterator[Check]:
    """Check Theorem 1: with no label the error is (K − 1)/K, whatever the priors.

    Each trial matches the components with no label, and classifies a fresh point.
    """
    model = build(MixtureSpec((0.6, 0.3, 0.1), 3.0))
    rng, trials = np.random.default_rng(0), 3000
    matches = np.array(
        [match_components(np.empty((0, 3)), [], random_state=rng) for _ in range(trials)]
    )
    classes, x = model.draw(rng, (1, trials))
    regions = model.log_joint(x)[:, 0].argmax(0)
    test_error = np.mean(matches[np.arange(trials), classes[0]] != regions)
    holds = abs(test_error - 2 / 3) < SIGMAS * np.sqrt(2 / 9 / trials)
    claim = "Thm 1: error with no label, priors 0.6, 0.3, 0.1"
    yield confirmed(claim, "2/3", f"{test_error:.2f} on test points", holds)


def one_label() -> Iterator[Check]:
    """Check the error after one label: the supervised bound, and the prior in PC_SSL's eq. 8."""
    rows = table(priors=[0.9, 0.1], delta=1, l=1, methods=["pcssl", "supervised"], nRep=200_000)
    supervised = where(rows, method="supervised")
    claim, text = (
        "Supervised error with one label ≤ 2η₁η₂, at η₁ = 0.9",
        f"{supervised['error'][0]:.3f}: the bound is reached",
    )
    yield confirmed(claim, "≤ 0.18", text, agrees(supervised, "error", 2 * 0.9 * 0.1))

    pcssl = where(rows, method="pcssl")
    bayes_error, error = pcssl["bayes_error"][0], pcssl["error"][0]
    # With the class's prior, which cancels, one label misleads whenever it passes the midpoint.
    printed = bayes_error + (1 - 2 * bayes_error) * ndtr(-0.5)
    yield corrected(
        "Eq. 8: error at η = 0.9, δ = 1, l = 1",
        f"{printed:.4f} with η_i",
        f"{error:.4f} with η_π(i)",
        agrees(pcssl, "error", 2 * bayes_error * (1 - bayes_error)) and error < printed,
    )


def optimality() -> Iterator[Check]:
    """Check Theorem 2: PC_SSL finds the true match most often, but another rule can err less."""
    components = [{"family": "table", "p": [n / 20 for n in row]} for row in COUNTER_EXAMPLE]
    rows = table(components=components, l=2, mismatch=True, nRep=400_000)
    pcssl, voting = where(rows, method="pcssl"), where(rows, method="voting")
    lead = voting["mismatch"][0] - pcssl["mismatch"][0]
    yield confirmed(
        "Thm 2, as proved: which rule finds the true match most often",
        "PC_SSL",
        f"PC_SSL, by {lead:.4f} (discrete example)",
        lead > SIGMAS * rows["mismatch_stderr"].sum(),
    )
    yield corrected(
        "Thm 2, as used: which matching rule has the least error",
        "PC_SSL",
        f"Voting, by {-voting['gap'][0]:.4f} (discrete example)",
        voting["gap"] < -SIGMAS * voting["gap_stderr"],
    )

    predictive = table(K=3, delta=1, l=1, methods="predictive", nRep=100_000)
    yield corrected(
        "Section 8: which procedure has the least error",
        "PC_SSL",
        f"predictive, by {-predictive['gap'][0]:.4f} (K = 3)",
        predictive["gap"] < -SIGMAS * predictive["gap_stderr"],
    )


def two_classes() -> Iterator[Check]:
    """Check footnote 7, that Voting equals PC_SSL for K = 2. It does at l = 1, but not at l = 5."""
    voting = table(K=2, delta=1, l=[1, 5], methods="voting", nRep=100_000)
    yield corrected(
        "Footnote 7: the rules' gap for K = 2",
        "0",
        f"0 at l = 1, {voting['gap'][1]:.4f} at l = 5",
        voting["gap"][0] == 0 and voting["gap"][1] > SIGMAS * voting["gap_stderr"][1],
    )


def checks() -> Iterator[Check]:
    """Run the checks of Sections 2 to 5, on the rules that match classes to components."""
    for group in (no_labels, one_label, optimality, two_classes):
        yield from group()
