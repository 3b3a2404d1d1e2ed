"""Child processes that take one message on stdin, and never outlive their parent."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from typing import NoReturn


@contextlib.contextmanager
def child(module: str, message: str, *, answers: bool = True) -> Iterator[subprocess.Popen[bytes]]:
    """Run `module` for the length of the block. The message is one line."""
    # -P: a user's own random.py in the working folder must not shadow a library.
    command = [sys.executable, "-P", "-m", module]
    stdout = subprocess.PIPE if answers else None
    # In a group of its own, Ctrl-C reaches only the parent, which then stops it in good order.
    with subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stdout=stdout, process_group=0
    ) as process:
        assert process.stdin is not None
        try:
            with contextlib.suppress(BrokenPipeError):
                process.stdin.write(message.encode() + b"\n")
            yield process
        finally:
            _kill_group(process.pid)


def _kill_group(leader: int) -> None:
    """A child, and the processes that it forked."""
    # macOS refuses a group that has only zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def die() -> NoReturn:
    """For a child: end at once, as if killed, and with its forks."""
    _kill_group(os.getpid())
    os._exit(1)


def receive(orphaned: Callable[[], object] = die) -> bytes:
    """The parent's message. `orphaned` is called when the parent is gone, however it went."""
    message = sys.stdin.buffer.readline()
    if not message.endswith(b"\n"):
        os._exit(1)

    def watch() -> None:
        os.read(0, 1)
        orphaned()

    threading.Thread(target=watch, daemon=True).start()
    return message
