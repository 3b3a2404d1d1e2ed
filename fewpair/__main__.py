"""Starts the `fewpair` command, so that Ctrl-C is quiet even while its libraries load."""

import gc
import signal
import sys
from types import FrameType


def main() -> None:
    interrupted = False

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    # A shell starts a background job with the signal ignored.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        from fewpair.app import cli

        cli.main()
    except (KeyboardInterrupt, Exception):
        # A library that is interrupted as it loads may raise an error of its own.
        if interrupted:
            sys.exit(128 + signal.SIGINT)
        raise
    finally:
        # Or Python spends half a second at exit in collecting torch's objects.
        gc.freeze()


if __name__ == "__main__":
    main()
