"""The entry point. Before the command begins and after it ends, an interrupt simply exits."""

import os
import signal


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, frame: os._exit(130))

    from sslmc_cli import cli

    cli.main()


if __name__ == "__main__":
    main()
