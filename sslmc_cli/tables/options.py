"""What the user says about a table: which columns hold what, and how its cells are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ReadOptions:
    target: str | None = None
    classes: Sequence[str] = ()
    features: Sequence[str] | None = ()  # empty for all that serve; None for no column
    ignore: Sequence[str] = ()
    clusters: Sequence[str] = ()  # a column of names, or one of probabilities for each cluster
    encoding: str = "utf-8"
    decimal: str | None = None
    missing: Sequence[str] = ()
    embeddings: str | None = None  # the file, or the column of lists, that holds the features
    labels: Sequence[Path] = ()  # files of suggested rows, filled in
    target_may_be_new: bool = False  # as where the labels are typed into such files
    in_config: bool = False

    def option(self, name: str) -> str:
        """As the user types it."""
        if self.in_config:
            return "memberships" if name == "clusters" else name
        return f"--{name}"

    def hint(self, text: str) -> str:
        """The end of a message, which offers an option that only the commands have."""
        return "" if self.in_config else text
