"""Castelli and Cover's two theorems, and their Algorithm 1."""

from collections.abc import Iterator

from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.replication.check import Check, agrees, confirmed, table
from sslmc_cli.result_table import Table, where
from sslmc_cli.rules import RULES
from sslmc_cli.theory.castelli_cover import TwoGaussians

ASYMPTOTIC_SLACK = 0.03  # relative; the theorems hold only in the limit
LOGISTIC_PAIR = [{"family": "logistic"}, {"family": "logistic", "loc": 2}]


def _as_predicted(claim: str, rows: Table) -> Check:
    """Check that the first row's simulated excess risk agrees with the theorem's prediction."""
    predicted, excess = rows["predicted"][0], rows["excess"][0]
    return confirmed(
        claim,
        f"{predicted:.3g}",
        f"{excess:.3g}",
        agrees(rows, "excess", predicted, ASYMPTOTIC_SLACK * predicted),
    )


def checks() -> Iterator[Check]:
    """Check Castelli and Cover's Algorithm 1 and their two theorems against simulations."""
    one_label = table(K=2, delta=1, l=1, methods="pcssl", nRep=200_000)
    expected = 2 * one_label["bayes_error"][0] * (1 - one_label["bayes_error"][0])
    claim = "Algorithm 1: the error is 2e_B(1 − e_B) at l = 1, δ = 1"
    yield confirmed(
        claim,
        f"{expected:.4f}",
        f"{one_label['error'][0]:.4f}",
        agrees(one_label, "error", expected),
    )

    model = {"experiment": "castelli_cover", "eta": 0.3, "delta": 1, "nRep": 20_000}
    known = table(**model, l=[0, 500], u=[0, 5000])
    yield _as_predicted(
        "Thm 1: excess at η = 0.3, δ = 1, l = 500, u = 5000", where(known, l=500, u=5000)
    )
    yield _as_predicted("Thm 1: no label is needed (excess at l = 0)", where(known, l=0, u=5000))
    yield _as_predicted(
        f"Thm 1: a label is worth {known['label_worth'][0]:.2f} points (excess at u = 0)",
        where(known, l=500, u=0),
    )

    unknown = table(**model, correspondence="unknown", l=[0, 5, 60], u=5000)
    no_labels = where(unknown, l=0)
    error = no_labels["excess"][0] + no_labels["bayes_error"][0]
    yield confirmed(
        "Thm 2: labels are needed (error at l = 0)", "0.5", f"{error:.4f}", abs(error - 0.5) < 1e-9
    )
    yield _as_predicted(
        "Thm 2: the excess falls exponentially in l (l = 5, u = 5000)", where(unknown, l=5)
    )
    yield _as_predicted(
        "Thm 2: with many labels the excess is of order 1/u (l = 60)", where(unknown, l=60)
    )
    D = TwoGaussians(0.3, 1).exponent
    fitted = table(
        experiment="bounds", priors=[0.3, 0.7], delta=1, l="100..300 by 50", methods="pcssl"
    )["fitted_exponent"][0]
    pcssl_exponent = RULES["pcssl"].exponent(build(MixtureSpec((0.3, 0.7), 1.0)))
    exponents_agree = abs(fitted / D - 1) < 0.02 and abs(pcssl_exponent - D) < 1e-12
    yield confirmed(
        "Thm 2: the exponent D of the excess's fall in l",
        f"{D:.5f}",
        f"{fitted:.5f}, fitted",
        exponents_agree,
    )
    yield from other_densities()


def other_densities() -> Iterator[Check]:
    """Check both theorems on two logistic densities, under a uniform and a Beta prior on η."""
    model = {"experiment": "castelli_cover", "components": LOGISTIC_PAIR, "eta": 0.4}
    for a, b in (1, 1), (2, 5):
        setting = f"logistic densities, prior Beta({a}, {b})"
        known = table(**model, eta_prior=[a, b], l=500, u=1000, nRep=6000)
        yield _as_predicted(f"Thm 1: {setting} (l = 500, u = 1000)", known)
        unknown = table(
            **model, eta_prior=[a, b], correspondence="unknown", l=[8, 80], u=50_000, nRep=6000
        )
        yield _as_predicted(f"Thm 2: {setting}, swaps (l = 8)", where(unknown, l=8))
        yield _as_predicted(f"Thm 2: {setting}, order 1/u (l = 80)", where(unknown, l=80))
