"""What a user should know about a result."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.table import Rows

MOST_OF_A_KIND = 3
MATERIAL = 0.1  # a smaller change leaves what a reader concludes as it is


@dataclass(frozen=True)
class Note:
    kind: str
    text: str


FEW_FAILURES = Note(
    "few failures",
    "where few or no trials fail, standard errors are too small: trust excess_low and excess_high",
)
GENERAL = {FEW_FAILURES.text}  # said once, for all cases and configs


def digest_of(notes: Iterable[tuple[str, Note]]) -> Iterator[str]:
    """From each note with its case's caption: a few of a kind, so that none buries a rare one."""
    by_kind: dict[str, dict[str, None]] = defaultdict(dict)
    for caption, note in notes:
        named = caption and note.text not in GENERAL
        by_kind[note.kind][f"{caption}: {note.text}" if named else note.text] = None
    for texts in by_kind.values():
        yield from list(texts)[:MOST_OF_A_KIND]
        if len(texts) > MOST_OF_A_KIND:
            yield f"and the like for {len(texts) - MOST_OF_A_KIND} more of the cases"


def few_failures(rows: Rows) -> list[Note]:
    """Where the interval reaches twice as far as the standard error suggests, and that matters.

    It matters beside the error itself, and beside the height of the whole curve.
    """
    above = rows["excess_high"] - rows["excess"]
    scale = np.minimum(rows["error" if "error" in rows else "excess"], rows["excess"].max())
    misleads = (above > 4 * rows["stderr"]) & (above > MATERIAL * scale)
    return [FEW_FAILURES] if misleads.any() else []


def places(l: Array) -> str:
    return f"at l = {l[0]}" if len(l) == 1 else f"at {len(l)} points from l = {l.min()}"
