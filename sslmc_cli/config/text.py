"""Text that remembers where it was typed, so that an error can point there."""

from typing import Self

from sslmc_cli.errors import InputError


class TypedText(str):
    where: str  # such as "fig4.yaml, line 3"

    @classmethod
    def at(cls, value: str, where: str) -> Self:
        text = cls(value)
        text.where = where
        return text


class PlacedError(InputError):
    """A problem with one value, which may know its line."""

    def __init__(self, problem: str, value: object = None) -> None:
        super().__init__(problem)
        self.where: str | None = getattr(value, "where", None)
