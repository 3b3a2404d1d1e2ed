"""How a fit tells its caller where it is, and keeps what it needs to continue after a crash."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float  # of the whole fit, from 0 to 1


class Monitor:
    """Does nothing. The command overrides `progress`, and a job the rest too."""

    # Seconds between checkpoints.
    interval = float("inf")

    def progress(self, progress: Progress) -> None:
        """Called often; must be quick."""

    def save(self, name: str, content: bytes) -> None:
        """Keep a checkpoint, whole or not at all."""

    def load(self, name: str) -> bytes | None:
        """The checkpoint of this name from an earlier try at the same fit."""
        return None
