"""What a user should know about a result."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sslmc_cli.arrays import Array

MOST_OF_A_KIND = 3


@dataclass(frozen=True)
class Note:
    kind: str
    text: str


def digest_of(notes: Iterable[tuple[str, Note]]) -> Iterator[str]:
    """From each note with its case's caption: a few of a kind, so that none buries a rare one."""
    by_kind = defaultdict(list)
    for caption, note in notes:
        by_kind[note.kind].append(f"{caption}: {note.text}" if caption else note.text)
    for texts in by_kind.values():
        yield from texts[:MOST_OF_A_KIND]
        if len(texts) > MOST_OF_A_KIND:
            yield f"and the like for {len(texts) - MOST_OF_A_KIND} more of the cases"


def places(l: Array) -> str:
    return f"at l = {l[0]}" if len(l) == 1 else f"at {len(l)} points from l = {l.min()}"
