"""Progress below a notebook's cell. A script shows none."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

from sslmc_cli.runner.heartbeat import Pace, Tell, beating

QUIET_SECONDS = 2.0  # a shorter run shows nothing


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


@contextmanager
def notebook_progress(name: str) -> Iterator[Tell]:
    if not _is_in_notebook():
        yield lambda *work: None
        return
    pace, said = Pace(), ""
    handle: Any = None

    def show() -> None:
        nonlocal handle, said
        text, share = f"{name}: {pace.status}", pace.share
        if pace.elapsed < QUIET_SECONDS or text == said:
            return
        bar = "<progress>" if share is None else f'<progress value="{share:.3f}">'
        forms = {"text/plain": text, "text/html": f"{bar}</progress> {escape(text)}"}
        if handle:
            handle.update(forms, raw=True)
        else:
            handle = sys.modules["IPython.display"].display(forms, raw=True, display_id=True)
        said = text

    try:
        with beating(show):
            yield pace.report
    finally:
        if handle:
            handle.update({"text/plain": "", "text/html": ""}, raw=True)
