"""A function that a user wrote: how it is known, and how it is called."""

import pickle
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from numbers import Real
from types import CodeType
from typing import Any

import numpy as np

from sslmc_cli.errors import RuleError
from sslmc_cli.models.arrays import Array, Indices


def _content(value: object) -> object:
    """Compiled code, without the file and the lines at which it stands."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_content(own) for own in value.co_consts]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value


@dataclass(frozen=True, repr=False, eq=False)
class UserFunction:
    """Its repr changes with its own code. Whatever else it depends on shows in its answers."""

    role: str  # such as "rule" or "chooser"
    name: str
    function: Any  # or an object, such as an estimator; None where only its name is needed

    @cached_property
    def digest(self) -> str:
        code, settings = getattr(self.function, "__code__", None), b""
        if code is None:  # an object has settings, and may have a method that is called
            code = getattr(type(self.function).__call__, "__code__", None)
            with suppress(Exception):
                settings = pickle.dumps(self.function)
        return sha256(repr(_content(code)).encode() + settings).hexdigest()

    def __repr__(self) -> str:
        return f"UserFunction({self.name!r}, {self.digest})"

    def __str__(self) -> str:
        return f"the {self.role} {self.name}"

    def ask(
        self, *arguments: Any, l: int, shape: dict[str, int], choices: int, meaning: str
    ) -> Indices:
        """Its answer, checked: an array with these axes, of numbers from 0 to choices − 1."""
        with self.blamed(l):
            returned = self.function(*arguments)
        return self.checked(returned, shape, choices, meaning)

    def score(self, true: Indices, predicted: Indices) -> Array:
        """[trial]: as a metric, for each row of predicted. It gets copies."""
        with self.blamed(None):
            scores = [self.function(true.copy(), own.astype(int)) for own in predicted]
        for score in scores:
            if not (isinstance(score, Real) and np.isfinite(float(score))):
                raise self._misbehaved(f"{f'{score}'[:60]}, not a finite number")
        return np.array(scores, float)

    @contextmanager
    def blamed(self, l: int | None) -> Iterator[None]:
        """A failure is reported with its name, l, and its traceback below the calls of sslmc."""
        try:
            yield
        except (Exception, SystemExit) as error:
            frames = error.__traceback__
            while frames and str(frames.tb_frame.f_globals.get("__name__")).startswith(
                "sslmc_cli."
            ):
                frames = frames.tb_next
            trace = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
            where = "" if l is None else f" at l = {l}"
            raise RuleError(f"{self} failed{where}:\n{trace}") from error

    def checked(self, returned: Any, shape: dict[str, int], choices: int, meaning: str) -> Indices:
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
