"""Section 9: what unlabelled data buys, how many labels are needed, and which rule to use."""

from collections.abc import Iterator

import numpy as np

from sslmc_cli.replication.check import SIGMAS, Check, confirmed, listed, table
from sslmc_cli.result_table import where
from sslmc_cli.theory.min_labels import min_labels


def unlabelled_data() -> Iterator[Check]:
    """Check Section 9.1's claims that unlabelled points lower the error, and speed its fall."""
    model = {"K": 3, "delta": 1, "l": [100, 200, 400], "nRep": 3000}
    supervised = table(**model, methods="supervised")["excess"]
    pcssl = table(**model, methods="pcssl", estimator="importance")["excess"]
    supervised_fall, pcssl_fall = supervised[:-1] / supervised[1:], pcssl[:-1] / pcssl[1:]
    yield confirmed(
        "9.1: the excess's fall as l doubles to 200, 400",
        "faster than supervised",
        f"{pcssl_fall[0]:.0e}, {pcssl_fall[1]:.0e} times, against {listed(supervised_fall, 1)}",
        np.all(np.abs(supervised_fall - 2) < 0.5)
        and pcssl_fall[1] > 100 * pcssl_fall[0] > 100 * supervised_fall[0],
    )

    few_labels = table(
        K=6, delta=1, l=3, methods=["predictive", "supervised", "pcssl"], nRep=20_000
    )
    yield confirmed(
        "9.1: error of predictive, supervised, PC_SSL (K = 6, l = 3)",
        "unlabelled data helps",
        listed(few_labels["error"], 3),
        np.diff(few_labels["error"])
        > SIGMAS * np.hypot(few_labels["stderr"][1:], few_labels["stderr"][:-1]),
    )

    fitted_excess = table(K=3, delta=3, u=[1000, 100_000], l=60, methods="pcssl", nRep=1000)[
        "excess"
    ]
    yield confirmed(
        "9.1: the excess left at u = 1e3, 1e5 (δ = 3)",
        "a good fit removes it",
        f"{fitted_excess[0]:.0e}, {fitted_excess[1]:.0e}: as 1/u",
        80 < fitted_excess[0] / fitted_excess[1] < 125,
    )


def labelled_data() -> Iterator[Check]:
    """Check Section 9.2's claims on how many labels are needed, with and without overlap."""
    priors = [0.4, 0.3, 0.2, 0.1]
    disjoint = [{"family": "uniform", "loc": 2 * i} for i in range(4)]
    too_few_labels = int(min_labels(priors))
    cases = [{"components": disjoint}, {"delta": 0.25}, {"delta": 1}, {"delta": 5}]
    rows = table(priors=priors, cases=cases, l=too_few_labels, methods="pcssl")
    yield confirmed(
        "9.2: excess with fewer than l_K labels, unequal priors",
        "above 0",
        f"{rows['excess'].min():.3f} or more",
        rows["excess_low"] > 0.01,
    )

    chosen = table(priors=priors, components=disjoint, l=[2, 3], sampling="per_region", nRep=1000)
    error_at_two, error_at_three = where(chosen, l=2)["error"], where(chosen, l=3)["error"]
    yield confirmed(
        "9.2: error with K − 1 classes seen, disjoint",
        "0",
        f"{error_at_three.max():.0f}, with K − 1 chosen labels",
        error_at_three.max() < 1e-12 and error_at_two.min() > 0.1,
    )

    rows = table(K=3, delta=[5, 1, 0.25], l_max=150, methods="pcssl", nRep=4000)
    meets_target = rows["excess"].reshape(3, -1) < 0.01
    needed = meets_target.argmax(axis=1)
    yield confirmed(
        "9.2: labels for an excess of 0.01, δ = 5, 1, 0.25",
        "far above l_K = 2.5",
        listed(needed, 0),
        meets_target[:, -1].all()
        and np.all(np.diff(needed) > 0)
        and needed[-1] > 10 * min_labels(3),
    )


def choice_of_rule() -> Iterator[Check]:
    """Check Section 9.3's claims: PC_SSL is best, and the centroid rule finds the match too."""
    rows = table(K=4, delta=1, l=[20, 200], methods=["pcssl", "centroid", "voting"])
    early, late = where(rows, l=20), where(rows, l=200, method="centroid")
    yield confirmed(
        "9.3: excess of PC_SSL, centroid, Voting (l = 20)",
        "PC_SSL is the choice",
        listed(early["excess"], 3),
        early["gap"][1:] > SIGMAS * early["gap_stderr"][1:],
    )
    yield confirmed(
        "9.3: the centroid rule's excess at l = 200",
        "it finds the match",
        f"under {late['excess_high'][0]:.0e}",
        late["excess_high"] < 1e-3,
    )


def checks() -> Iterator[Check]:
    """Run the checks of Section 9, the paper's remarks on practice."""
    for group in (unlabelled_data, labelled_data, choice_of_rule):
        yield from group()
