"""What the user says about a table: which columns hold what, and how its cells are written."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

TEST_SHARE_HINT = "a share of the rows is between 0 and 1, written as 0.3 or 30%"


@dataclass(frozen=True)
class ReadOptions:
    target: str | None = None
    classes: Sequence[str] = ()
    features: Sequence[str] | None = ()  # empty for all that serve; None for no column
    ignore: Sequence[str] = ()
    clusters: Sequence[str] = ()  # a column of names, or one of probabilities for each cluster
    encoding: str = "utf-8"
    decimal: str | None = None
    missing: Sequence[str] = ()  # what marks a gap; "not 999" says that 999 does not
    embeddings: str | None = None  # the file, or the column of lists, that holds the features
    labels: Sequence[Path] = ()  # files of suggested rows, filled in
    target_may_be_new: bool = False  # as where the labels are typed into such files
    groups: str | None = None  # a comparison's column of groups,
    test: str | None = None  # and its column that marks the test rows
    in_config: bool = False

    def option(self, name: str) -> str:
        """As the user types it."""
        if self.in_config:
            return "memberships" if name == "clusters" else name
        return f"--{name}"

    def written(self, name: str, value: str) -> str:
        """An option with its value, as the user would type it."""
        return f"{name}: {value}" if self.in_config else f"--{name}={shlex.quote(value)}"

    def wants_all(self, names: Collection[str]) -> bool:
        """Whether features is the word all, and not a column of that name."""
        return [own.lower() for own in self.features or ()] == ["all"] and "all" not in names

    def hint(self, text: str) -> str:
        """The end of a message, which offers an option that only the commands have."""
        return "" if self.in_config else text
