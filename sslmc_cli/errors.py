"""The failures that are reported as a message instead of a traceback."""

import errno
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from inspect import currentframe
from warnings import warn

MIN_SIMILARITY = 0.75  # the share of letters that a suggestion has in common with what was typed
MAX_COMPARED = 100  # characters of a misspelt word that are compared with the known ones
MAX_SHOWN = 60  # characters of one value or name in a message


class InputError(ValueError):
    """The user's input is wrong and must be fixed. Exit status 2."""


class SettingError(InputError):
    """One setting is at fault. The config loader adds the file and the line."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Start the message of any InputError with the file, option or key that it concerns."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


def printable(text: str) -> str:
    """Escape the characters in a user's text that a terminal would act on, except newlines."""
    return "".join(
        char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text
    )


def quoted(value: object) -> str:
    """Put a value in quotation marks for a message, escaped, and cut short if it is long."""
    text = repr(str(value))
    if len(text) <= MAX_SHOWN:
        return text
    quotation_mark = text[0]
    return text[: MAX_SHOWN - 4] + "…" + quotation_mark


def shortened(value: object) -> str:
    """Escape a value for a message and cut it short if it is long, without quotation marks."""
    return quoted(value)[1:-1]


class RunError(RuntimeError):
    """The input was good, but the run failed. Exit status 1."""


class RuleError(RunError):
    """A rule that the user wrote has failed. The message holds its traceback."""


def explained(error: Exception) -> tuple[str, int]:
    """Return an error's message and exit status. Only a bug in sslmc shows its traceback."""
    if isinstance(error, InputError):
        return str(error), 2
    if isinstance(error, RunError):
        return str(error), 1
    if isinstance(error, MemoryError):
        return "out of memory", 1
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        is_bad_path = error.errno in (errno.ELOOP, errno.ENAMETOOLONG)
        return text, 2 if is_bad_path else 1
    return "sslmc itself failed:\n" + "".join(traceback.format_exception(error)).rstrip(), 1


def warn_caller(text: str) -> None:
    """Issue a note as a warning, attributed to the user's line that called sslmc."""
    level, frame = 1, currentframe()
    while frame and frame.f_back and str(frame.f_globals.get("__name__")).startswith("sslmc_cli."):
        level, frame = level + 1, frame.f_back
    warn(text, stacklevel=level)


def listed(names: Sequence[object], most: int = 40) -> str:
    """Join names with commas for a message. Those after the first `most` are only counted."""
    shown = [" ".join(str(name).split())[:MAX_SHOWN] for name in names[:most]]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(shown) + more


def suggest(word: str, known: Iterable[str]) -> str:
    """Return advice for a misspelt word: the closest known word, or else all the choices."""
    by_lower = {name.lower(): name for name in known}
    if close := get_close_matches(
        word[:MAX_COMPARED].lower(), by_lower, n=1, cutoff=MIN_SIMILARITY
    ):
        return f"did you mean {by_lower[close[0]]}?"
    return f"choose from {listed(list(by_lower.values()))}"
