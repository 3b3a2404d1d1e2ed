import platform
import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the turns are Linux's")
SHOW = """
import os, subprocess
from fewpair.app import scheduling
{}()
print(open("/proc/self/sched").read(), "CHILD", flush=True)
subprocess.run(["cat", "/proc/self/sched"])
"""


def turns(call):
    """The length of a turn, as the kernel has it: of a process that calls this, and its child."""
    shown = subprocess.check_output([sys.executable, "-c", SHOW.format(call)], text=True)
    return list(map(int, re.findall(r"se\.slice\s*:\s*(\d+)", shown)))


def test_serving_has_shorter_turns_than_other_programs_and_training_longer():
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (6, 12):
        pytest.skip("this kernel has turns of one length")
    ordinary = turns("os.getpid")
    assert max(turns("scheduling.cut_in")) < ordinary[0] < min(turns("scheduling.give_way"))
