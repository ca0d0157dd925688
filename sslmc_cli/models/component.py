"""One component of a mixture, as a config names it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Component:
    family: str
    parameters: tuple[tuple[str, Any], ...]  # sorted by name; numbers, or tuples of them

    @property
    def stream_key(self) -> str:
        return f"Component(family={self.family!r}, parameters={self.parameters!r})"

    def __str__(self) -> str:
        def text(value: Any) -> str:
            return (
                f"[{' '.join(map(text, value))}]" if isinstance(value, tuple) else f"{value:.12g}"
            )

        return f"{self.family}({' '.join(f'{k}={text(v)}' for k, v in self.parameters)})"
