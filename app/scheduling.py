"""How serving and training share the cores, with each other and with the rest of the machine.

A share of the CPU and a place in its line are separate things. Training keeps a fair share, so it
moves on a busy machine, but it takes long turns. Linux 6.12 and later let a thread with shorter
turns cut in as soon as it wakes; earlier ones do that for any thread that mostly sleeps.
"""

import ctypes
import os
import platform
import struct
import sys

# About a third of a core that one ordinary process also wants.
TRAINING_NICE = 3
# Linux's own turns are between these, whatever the number of cores.
_SHORT_TURN_NS, _LONG_TURN_NS = 500_000, 4_000_000
# Python has no wrapper for this system call, nor has glibc before 2.41.
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}


def give_way() -> None:
    """For training. Threads and processes that this thread starts later inherit it."""
    os.nice(TRAINING_NICE)
    if sys.platform == "linux":
        _take_turns(os.SCHED_BATCH, _LONG_TURN_NS)


def cut_in() -> None:
    """For serving. Later threads inherit it too, as the event loop may wait for their lock."""
    if sys.platform == "linux":
        _take_turns(os.SCHED_OTHER, _SHORT_TURN_NS)


def _take_turns(policy: int, nanoseconds: int) -> None:
    """Only a wish: a sandbox may refuse it, and a policy that the user chose stays."""
    number = _SCHED_SETATTR.get(platform.machine())
    if number and sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
        # struct sched_attr: its size, policy, flags, nice, priority, runtime, deadline and period.
        wish = struct.pack("IIQiIQQQ", 48, policy, 0, os.nice(0), 0, nanoseconds, 0, 0)
        ctypes.CDLL(None).syscall(ctypes.c_long(number), 0, wish, 0)
