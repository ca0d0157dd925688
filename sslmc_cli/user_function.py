"""Identify and call a function that a user wrote, check its answers and report its failures."""

import pickle
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from numbers import Real
from types import CodeType, TracebackType
from typing import Any

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.errors import RuleError

MAX_SHOWN_CHARACTERS = 60  # of a wrong answer that a message quotes


def _code_content(value: object) -> object:
    """Return the content of compiled code, without its file name and line numbers, for hashing."""
    if isinstance(value, CodeType):
        return (
            value.co_code,
            value.co_names,
            [_code_content(constant) for constant in value.co_consts],
        )
    if isinstance(value, frozenset):  # its order differs between processes
        return sorted(map(repr, value))
    return value


def _is_in_sslmc(entry: TracebackType) -> bool:
    """Return whether this entry of a traceback is in sslmc's code rather than the user's."""
    module_name = str(entry.tb_frame.f_globals.get("__name__"))
    return module_name.startswith("sslmc_cli.")


@dataclass(frozen=True, repr=False, eq=False)
class UserFunction:
    """A user's rule, chooser, metric or estimator, with the name that messages give it.

    Its repr changes with its code, but not with anything that the code calls or reads. Such a
    change shows only in its answers.
    """

    role: str  # such as "rule" or "chooser"
    name: str
    function: Any  # or an object, such as an estimator; None where only its name is needed

    @cached_property
    def digest(self) -> str:
        """A hash of the function's code and, for an object, of its pickled settings."""
        code, settings = getattr(self.function, "__code__", None), b""
        if code is None:  # an object has settings, and may have a method that is called
            code = getattr(type(self.function).__call__, "__code__", None)
            with suppress(Exception):
                settings = pickle.dumps(self.function)
        return sha256(repr(_code_content(code)).encode() + settings).hexdigest()

    def __repr__(self) -> str:
        return f"UserFunction({self.name!r}, {self.digest})"

    def __str__(self) -> str:
        return f"the {self.role} {self.name}"

    def ask(
        self, *arguments: Any, l: int, shape: dict[str, int], choices: int, meaning: str
    ) -> Indices:
        """Call the user's function with these arguments, and return its checked answer.

        l, the number of labels, is for the message if it fails. `checked` describes the other
        keywords.
        """
        with self.blamed(l):
            returned = self.function(*arguments)
        return self.checked(returned, shape, choices, meaning)

    def score(self, true: Indices, predicted: Indices) -> Array:
        """Call the user's metric on each row of predicted[trial, point], and return [trial].

        The metric gets copies, so it may change them. A score that is not a finite number raises
        RuleError.
        """
        with self.blamed(None):
            scores = [
                self.function(true.copy(), prediction.astype(int)) for prediction in predicted
            ]
        for score in scores:
            if not (isinstance(score, Real) and np.isfinite(float(score))):
                shown = f"{score}"[:MAX_SHOWN_CHARACTERS]
                raise self._wrong_answer_error(f"{shown}, not a finite number")
        return np.array(scores, float)

    @contextmanager
    def blamed(self, l: int | None) -> Iterator[None]:
        """Turn an exception in the user's code into a RuleError that names the function.

        The message has the number of labels l, if given, and the traceback from the user's code on.
        """
        try:
            yield
        except (Exception, SystemExit) as error:
            frames = error.__traceback__
            while frames and _is_in_sslmc(frames):
                frames = frames.tb_next
            trace = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
            where = "" if l is None else f" at l = {l}"
            raise RuleError(f"{self} failed{where}:\n{trace}") from error

    def checked(self, returned: Any, shape: dict[str, int], choices: int, meaning: str) -> Indices:
        """Return a user's answer as an integer array, or raise RuleError if it is not valid.

        shape maps the name of each axis to its length. Each value must be from 0 to choices − 1.
        meaning says what a value stands for, such as "a class".
        """
        axes, sizes = f"[{', '.join(shape)}]", tuple(shape.values())
        try:
            answer = np.asarray(returned)
        except ValueError:
            raise self._wrong_answer_error(f"rows of unequal lengths, not {axes}") from None
        if answer.shape != sizes:
            shown = f"shape {answer.shape}" if answer.ndim else f"{answer}"[:MAX_SHOWN_CHARACTERS]
            raise self._wrong_answer_error(f"{shown}, not {axes} = {sizes}")
        if answer.dtype.kind not in "biuf":
            raise self._wrong_answer_error(f"values of type {answer.dtype}, not {meaning}")
        if not (valid := np.isin(answer, np.arange(choices))).all():
            raise self._wrong_answer_error(
                f"{answer[~valid][0]}, not {meaning} from 0 to {choices - 1}"
            )
        return answer.astype(int)

    def _wrong_answer_error(self, description: str) -> RuleError:
        """Build the error that says where the user's function is defined and what it returned."""
        code = getattr(self.function, "__code__", None)
        place = f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""
        return RuleError(f"{self}{place} returned {description}")
