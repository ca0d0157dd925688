"""For processes of sslmc's own, never for a user's."""

import atexit
import gc


def collect_less() -> None:
    """Searching the libraries' objects for garbage, again and again, takes a tenth of a figure."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, 10 * old)
    atexit.register(gc.freeze)
