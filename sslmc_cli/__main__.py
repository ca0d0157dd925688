"""The entry point. Before the command begins and after it ends, an interrupt simply exits."""

import gc
import os
import signal

# Imports and drawing make many objects and little garbage. Python's default is to look every 700.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main() -> None:
    """Run the command line, with Ctrl-C and SIGTERM exiting quietly during its imports."""
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, frame: os._exit(130))

    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)

    from sslmc_cli import cli

    try:
        cli.main()
    finally:
        gc.freeze()  # or Python would search all objects for garbage once more as it exits


if __name__ == "__main__":
    main()
