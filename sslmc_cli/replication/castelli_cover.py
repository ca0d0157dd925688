"""Castelli and Cover's two theorems, and their Algorithm 1."""

from collections.abc import Iterator

from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.replication.check import Check, agrees, confirmed, table
from sslmc_cli.result_table import Table, where
from sslmc_cli.rules import RULES
from sslmc_cli.theory.castelli_cover import TwoGaussians


def _as_predicted(claim: str, rows: Table) -> Check:
    """The theorems are asymptotic, so 3% is allowed beside the standard error."""
    predicted, excess = rows["predicted"][0], rows["excess"][0]
    return confirmed(
        claim,
        f"{predicted:.3g}",
        f"{excess:.3g}",
        agrees(rows, "excess", predicted, 0.03 * predicted),
    )


def checks() -> Iterator[Check]:
    one = table(K=2, delta=1, l=1, methods="pcssl", nRep=200_000)
    expected = 2 * one["bayes_error"][0] * (1 - one["bayes_error"][0])
    claim = "Algorithm 1: 2e_B(1 − e_B) at l = 1, δ = 1"
    yield confirmed(
        claim, f"{expected:.4f}", f"{one['error'][0]:.4f}", agrees(one, "error", expected)
    )

    model = {"experiment": "castelli_cover", "eta": 0.3, "delta": 1, "nRep": 20_000}
    known = table(**model, l=[0, 500], u=[0, 5000])
    yield _as_predicted("Thm 1: η = 0.3, δ = 1, l = 500, u = 5000", where(known, l=500, u=5000))
    yield _as_predicted("Thm 1: no label is needed (l = 0)", where(known, l=0, u=5000))
    yield _as_predicted(
        f"Thm 1: a label is worth {known['label_worth'][0]:.2f} points (u = 0)",
        where(known, l=500, u=0),
    )

    unknown = table(**model, correspondence="unknown", l=[0, 5, 60], u=5000)
    blind = where(unknown, l=0)
    error = blind["excess"][0] + blind["bayes_error"][0]
    yield confirmed(
        "Thm 2: labels are needed (error at l = 0)", "0.5", f"{error:.4f}", abs(error - 0.5) < 1e-9
    )
    yield _as_predicted("Thm 2: exponential in l (l = 5, u = 5000)", where(unknown, l=5))
    yield _as_predicted("Thm 2: then of order 1/u (l = 60)", where(unknown, l=60))
    D = TwoGaussians(0.3, 1).exponent
    fitted = table(
        experiment="bounds", priors=[0.3, 0.7], delta=1, l="100..300 by 50", methods="pcssl"
    )["fitted_exponent"][0]
    same = (
        abs(fitted / D - 1) < 0.02
        and abs(RULES["pcssl"].exponent(build(MixtureSpec((0.3, 0.7), 1.0))) - D) < 1e-12
    )
    yield confirmed("Thm 2: the exponent D", f"{D:.5f}", f"{fitted:.5f}, fitted", same)
