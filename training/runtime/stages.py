"""One stage of a fit: its share of the progress bar, and its checkpoint.

Only checkpoints import torch, so that the regressions can start before it has loaded.
"""

import hashlib
import io
import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fewpair.training
from fewpair.training.runtime.monitor import Monitor, Progress

if TYPE_CHECKING:
    import torch


class Stage:
    def __init__(self, monitor: Monitor, name: str, start: float = 0.0, end: float = 1.0) -> None:
        self.monitor, self._name, self._start, self._end = monitor, name, start, end
        self._saved = time.monotonic()

    def report(self, fraction: float) -> None:
        overall = self._start + fraction * (self._end - self._start)
        self.monitor.progress(Progress(self._name, overall))

    def part(self, start: float, end: float) -> "Stage":
        """For work that takes this stretch of the stage, and reports from 0 to 1 itself."""
        size = self._end - self._start
        return Stage(self.monitor, self._name, self._start + start * size, self._start + end * size)

    def restore(self, device: "torch.device") -> dict[str, Any] | None:
        """The state that this code last saved on this device. Anything else means a fresh start."""
        content = self.monitor.load(self._name)
        if content is None or not content.startswith(label := _label(device)):
            return None
        import torch

        try:
            return torch.load(io.BytesIO(content.removeprefix(label)), "cpu", weights_only=True)
        except Exception:  # damaged bytes can fail in any way
            return None

    def checkpoint(
        self, state: Callable[[], dict[str, Any]], device: "torch.device", *, final: bool = False
    ) -> None:
        """Save the state if a checkpoint is due."""
        interval = self.monitor.interval
        if math.isfinite(interval) and (final or time.monotonic() - self._saved >= interval):
            import torch

            buffer = io.BytesIO()
            torch.save(state(), buffer)
            self.monitor.save(self._name, _label(device) + buffer.getvalue())
            self._saved = time.monotonic()


@cache
def _label(device: "torch.device") -> bytes:
    """Who made a checkpoint. It hashes the source, which may change under one version number."""
    digest = hashlib.sha256(device.type.encode())
    for path in sorted(Path(fewpair.training.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


UNWATCHED = Stage(Monitor(), "")


def stages(monitor: Monitor, shares: Sequence[tuple[str, float]]) -> Iterator[Stage]:
    """Stages by name, each with a part of the bar in proportion to its share."""
    total, done = sum(share for _, share in shares), 0.0
    for name, share in shares:
        stage = Stage(monitor, name, done / total, (done + share) / total)
        stage.report(0.0)
        yield stage
        done += share
