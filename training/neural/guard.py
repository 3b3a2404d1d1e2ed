"""Notices a run that diverges, and takes it back to before it did, with lower rates.

The surrogate loss says nothing of the fit, so the guard compares draws with the data.
"""

from typing import Any

from torch import Tensor

from fewpair.model.errors import InputError
from fewpair.training.runtime.adam import Adam

MAX_ROLLBACKS = 5
# A collapse to one point has a mismatch of 1 or more.
_TOLERANCE = 0.25
# Beside images that hardly differ, the chains' own noise must not look like divergence.
_FLOOR = 0.01


class Guard:
    def __init__(self, adam: Adam, data: Tensor) -> None:
        self._adam = adam
        self._mean, self._deviation = data.mean(dim=0), data.std(dim=0)
        # Trouble starts before it shows, so the way back is two rounds long.
        self._states = [adam.state()] * 2
        self.rollbacks = 0

    @property
    def slowdown(self) -> float:
        """The factor on every learning rate."""
        return 0.5**self.rollbacks

    def mismatch(self, draws: Tensor) -> float:
        """The Fréchet distance from the data, column by column, over the data's variance."""
        gaps = (draws.mean(dim=0) - self._mean) ** 2 + (draws.std(dim=0) - self._deviation) ** 2
        return float(gaps.mean() / (self._deviation.square().mean() + _FLOOR))

    def accepts(self, starts: Tensor, ends: Tensor) -> bool:
        """Whether the chains of a round ended nearly as much like the data as they started."""
        finite = bool(self._adam.weights.isfinite().all())
        if finite and self.mismatch(ends) <= 2 * self.mismatch(starts) + _TOLERANCE:
            self._states = [self._states[1], self._adam.state()]
            return True
        if self.rollbacks == MAX_ROLLBACKS:
            raise InputError(
                f"training diverged by step {self._adam.steps}, even after {MAX_ROLLBACKS} "
                "rollbacks that each halved the learning rates: lower potential_learning_rate "
                "and learning_rate, use fewer langevin_steps, or use the mixture method",
                field="potential_learning_rate",
            )
        self.rollbacks += 1
        self._states[1] = self._states[0]
        self._adam.load(self._states[0])
        return False

    def state(self) -> dict[str, Any]:
        return {"states": self._states, "rollbacks": self.rollbacks}

    def load(self, state: dict[str, Any]) -> None:
        self._states, self.rollbacks = state["states"], state["rollbacks"]
        self._adam.load(self._states[1])
