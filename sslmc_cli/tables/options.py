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
    features: Sequence[str] | None = ()  # empty for the default choice; None for no column
    ignore: Sequence[str] = ()
    clusters: Sequence[str] = ()  # a column of names, or one of probabilities for each cluster
    encoding: str = "utf-8"
    decimal: str | None = None
    missing: Sequence[str] = ()  # what marks a gap; "not 999" says that 999 does not
    embeddings: str | None = None  # the file, or the column of lists, that holds the features
    labels: Sequence[Path] = ()  # files of suggested rows, filled in
    target_may_be_new: bool = False  # the table may lack the target, as when files hold the labels
    groups: str | None = None  # a comparison's column of groups
    test: str | None = None  # a comparison's column that marks the test rows
    in_config: bool = False  # whether these came from a config's keys, or else a command's options

    @property
    def real_values(self) -> frozenset[str]:
        """The values that `missing` says are no gaps, as in "not 999" or "not NA"."""
        entries = (entry for entry in self.missing if entry.startswith("not "))
        return frozenset(entry.removeprefix("not ").strip() for entry in entries)

    def option(self, name: str) -> str:
        """Return a setting's name as the user types it: a config's key, or a --option."""
        if self.in_config:
            return "memberships" if name == "clusters" else name
        return f"--{name}"

    def written(self, name: str, value: str) -> str:
        """Return a setting with its value as the user would type it, in a config or a shell."""
        return f"{name}: {value}" if self.in_config else f"--{name}={shlex.quote(value)}"

    def wants_all(self, names: Collection[str]) -> bool:
        """Tell whether features is the word "all", and no column has that name."""
        return [feature.lower() for feature in self.features or ()] == [
            "all"
        ] and "all" not in names

    def hint(self, text: str) -> str:
        """Return the text for a command, and "" for a config, which lacks the option it offers."""
        return "" if self.in_config else text
