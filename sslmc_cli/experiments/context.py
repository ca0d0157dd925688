"""What a config can refer to beyond its own text: functions, tables and estimators."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sslmc_cli.errors import InputError, SettingError
from sslmc_cli.experiments.methods import RuleBook
from sslmc_cli.tables import arrays
from sslmc_cli.tables.truth import ReadTable, read_truth

BUNDLED_PREFIX = "sklearn:"
ARRAYS = "arrays"


@dataclass(frozen=True)
class Named:
    """A table or an estimator, under the name that it has in results and manifests."""

    name: str
    value: Any = field(default=None, compare=False)

    def __str__(self) -> str:
        return self.name


class Context:
    """One config's. Its cases share each table, which is read once."""

    def __init__(
        self, book: RuleBook, folder: Path = Path(), moved: Mapping[str, str] | None = None
    ) -> None:
        """moved has the path from a manifest to each table, by the name that was typed."""
        self.book, self._folder, self._moved = book, folder, moved or {}
        self._named: dict[str, Named] = {}
        self._tables: dict[tuple[Any, ...], ReadTable] = {}

    def named(self, name: str, value: Any) -> Named:
        """Different objects never share a name."""
        for number in range(1, len(self._named) + 2):
            own = name if number == 1 else f"{name} {number}"
            if (found := self._named.setdefault(own, Named(own, value))).value is value:
                break
        return found

    def path(self, typed: str) -> Path:
        path = Path(typed).expanduser()
        if getattr(typed, "where", "").startswith("--set") and path.exists():
            return path  # as the shell completed it
        if typed in self._moved and (moved := self._folder / self._moved[typed]).exists():
            return moved
        return self._folder / path

    def table(
        self,
        source: Named,
        target: str | None,
        features: tuple[str, ...],
        memberships: tuple[str, ...],
    ) -> ReadTable:
        key = source.name, target, features, memberships
        if key not in self._tables:
            try:
                self._tables[key] = _read(source, target, features, memberships)
            except SettingError:
                raise
            except InputError as error:
                raise SettingError("data", str(error)) from None
        return self._tables[key]


def _read(
    source: Named, target: str | None, features: tuple[str, ...], memberships: tuple[str, ...]
) -> ReadTable:
    if source.name.lower().startswith(BUNDLED_PREFIX):
        name = source.name.partition(":")[2].strip().lower()
        return ReadTable(data := arrays.bundled(name, features, memberships), data.digest)
    if not isinstance(path := source.value, Path):
        X, y = source.value
        return ReadTable(data := arrays.from_arrays(X, y, features, memberships), data.digest)
    if source.name.startswith(ARRAYS) and not path.suffix and not path.exists():
        raise InputError("this result came from (X, y), so run it from Python with them again")
    if target is None:
        raise SettingError("target", "this key is required with a file: its column of classes")
    return read_truth(path, target, features, memberships)
