"""A function that a user wrote: how it is known, called, and sent to a worker."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sslmc_cli.errors import RuleError
from sslmc_cli.models.arrays import Indices
from sslmc_cli.rules.fingerprint import fingerprint


@dataclass(frozen=True, repr=False, eq=False)
class UserFunction:
    role: str  # "rule" or "chooser"
    name: str
    function: Callable[..., Any] | None  # None where only its name is needed

    @cached_property
    def _fingerprint(self) -> str | None:
        return fingerprint(self.function)

    def __repr__(self) -> str:
        return f"UserFunction({self.name!r}, {self._fingerprint})"

    def __str__(self) -> str:
        return f"the {self.role} {self.name}"

    @cached_property
    def _pickled(self) -> bytes:
        """With its code, since a worker cannot import a notebook, or a file on another machine."""
        from sslmc_cli.rules.pickling import local_modules_by_value, with_source

        try:
            with local_modules_by_value():
                return with_source(self.function)
        except Exception as error:
            raise RuleError(
                f"{self} cannot be sent to a worker ({error}); run it with one job"
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.role, self.name, self._pickled)

    def ask(
        self, *arguments: Any, l: int, shape: dict[str, int], choices: int, meaning: str
    ) -> Indices:
        """Its answer, checked: an array with these axes, of numbers from 0 to choices − 1."""
        assert self.function
        try:
            returned = self.function(*arguments)
        except (Exception, SystemExit) as error:
            own_frames = error.__traceback__ and error.__traceback__.tb_next
            trace = "".join(traceback.format_exception(type(error), error, own_frames)).rstrip()
            raise RuleError(f"{self} failed at l = {l}:\n{trace}") from error
        axes, sizes = f"[{', '.join(shape)}]", tuple(shape.values())
        try:
            answer = np.asarray(returned)
        except ValueError:
            raise self._misbehaved(f"rows of unequal lengths, not {axes}") from None
        if answer.shape != sizes:
            shown = f"shape {answer.shape}" if answer.ndim else f"{answer}"[:60]
            raise self._misbehaved(f"{shown}, not {axes} = {sizes}")
        if answer.dtype.kind not in "biuf":
            raise self._misbehaved(f"values of type {answer.dtype}, not {meaning}")
        if not (valid := np.isin(answer, np.arange(choices))).all():
            raise self._misbehaved(f"{answer[~valid][0]}, not {meaning} from 0 to {choices - 1}")
        return answer.astype(int)

    def _misbehaved(self, what: str) -> RuleError:
        code = getattr(self.function, "__code__", None)
        place = f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""
        return RuleError(f"{self}{place} returned {what}")


def _unpickled(role: str, name: str, function: bytes) -> UserFunction:
    import pickle

    try:
        return UserFunction(role, name, pickle.loads(function))
    except ImportError as error:
        return UserFunction(role, name, _raising(error))


def _raising(error: Exception) -> Callable[..., Any]:
    """An error while unpickling would look like a dead worker, so it waits for the call."""

    def on_this_worker(*arguments: Any) -> Any:
        raise error

    return on_this_worker
