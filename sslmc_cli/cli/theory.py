"""sslmc verify and lk."""

from collections import Counter
from typing import Annotated, Any

import typer

from sslmc_cli.cli.console import say, say_note, say_table
from sslmc_cli.errors import InputError, about

Priors = Annotated[
    str | None, typer.Option(metavar="LIST", help="Each class's probability, as 0.5,0.3,0.2.")
]


def verify() -> None:
    """Recompute the papers' printed numbers and claims."""
    from sslmc_cli.replication import SECTIONS

    verdicts: Counter[str] = Counter()
    for title, section in SECTIONS.items():
        checks = list(section())
        say(title)
        say_table(
            ["verdict", "claim", "paper", "sslmc"],
            [(check.verdict, check.claim, check.paper, check.recomputed) for check in checks],
        )
        say()
        verdicts.update(check.verdict for check in checks)
    say("{confirmed} confirmed, {corrected} corrected, {MISMATCH} unexplained".format_map(verdicts))
    if verdicts["MISMATCH"]:
        raise typer.Exit(1)


def prior_list(text: str) -> list[Any]:
    """Split the text of --priors, with or without brackets, into one item for each class."""
    from sslmc_cli.config.typed_numbers import items

    return items(text.strip("[] "), always_split=True)


def lk(
    # In lower case, since Typer before 0.27 lowers an argument's name.
    k: Annotated[
        str | None,
        typer.Argument(metavar="[K]", help="The number of classes, if all are equally likely."),
    ] = None,
    priors: Priors = None,
) -> None:
    """Print l_K, the mean labels needed to see K − 1 of K classes."""
    from sslmc_cli.config.typed_numbers import count, number
    from sslmc_cli.models.priors import rounding_notes
    from sslmc_cli.theory.min_labels import min_labels

    if k is not None and priors is None:
        with about("K"):
            classes = count(k)
        value = min_labels(classes)
    elif priors is not None and k is None:
        with about("--priors"):
            weights = [*map(number, prior_list(priors))]
            value = min_labels(weights)
        for note in rounding_notes("priors", weights):
            say_note(note)
    else:
        raise InputError("give either K or --priors, as in: sslmc lk 6")
    say(f"{value:.12g}")
