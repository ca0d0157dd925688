"""The failures that are reported as a message instead of a traceback."""

import errno
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from inspect import currentframe
from warnings import warn

CLOSE = 0.75  # the share of letters that a suggestion has in common with what was typed


class InputError(ValueError):
    """The input must be mended. Exit status 2."""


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
    """Users' text, with anything that a terminal would act on spelt out."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def quoted(value: object) -> str:
    """A value for a message, cut short if it is long."""
    text = repr(str(value))
    return text if len(text) <= 60 else text[:56] + "…" + text[0]


class RunError(RuntimeError):
    """The input was good, but the run failed. Exit status 1."""


class RuleError(RunError):
    """A user's own rule failed. The message holds its traceback."""


def explained(error: Exception) -> tuple[str, int]:
    """The message and the exit status. Only a fault in sslmc itself shows its traceback."""
    if isinstance(error, InputError):
        return str(error), 2
    if isinstance(error, RunError):
        return str(error), 1
    if isinstance(error, MemoryError):
        return "out of memory", 1
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        return text, 2 if error.errno in (errno.ELOOP, errno.ENAMETOOLONG) else 1
    return "sslmc itself failed:\n" + "".join(traceback.format_exception(error)).rstrip(), 1


def warn_caller(text: str) -> None:
    """A note, as a warning from the line that called sslmc."""
    level, frame = 1, currentframe()
    while frame and frame.f_back and str(frame.f_globals.get("__name__")).startswith("sslmc_cli."):
        level, frame = level + 1, frame.f_back
    warn(text, stacklevel=level)


def listed(names: Sequence[object], most: int = 40) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(" ".join(str(name).split())[:60] for name in names[:most]) + more


def suggest(word: str, known: Iterable[str]) -> str:
    """The likely mend for a misspelt word, or else the choices."""
    by_lower = {name.lower(): name for name in known}
    if close := get_close_matches(word[:100].lower(), by_lower, n=1, cutoff=CLOSE):
        return f"did you mean {by_lower[close[0]]}?"
    return f"choose from {listed(list(by_lower.values()))}"
