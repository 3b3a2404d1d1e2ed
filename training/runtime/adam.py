"""Adam on one flat vector, with a running average of the weights.

torch.optim imports the compiler, which takes longer than a quick fit, and its bookkeeping for
each tensor outweighs the arithmetic on networks this small.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor


class Adam:
    """`groups` pairs parameters with their learning rate. They become views of `weights`."""

    def __init__(
        self,
        groups: Sequence[tuple[Iterable[Tensor], float]],
        betas: tuple[float, float] = (0.9, 0.999),
    ) -> None:
        rated = [(parameter, rate) for parameters, rate in groups for parameter in parameters]
        self.parameters = [parameter for parameter, _ in rated]
        self.rates = torch.cat([each.new_full((each.numel(),), rate) for each, rate in rated])
        self.weights = torch.cat([each.detach().flatten() for each in self.parameters])
        torch.nn.utils.vector_to_parameters(self.weights, self.parameters)
        self.average = self.weights.clone()
        self._first, self._second = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self._betas = betas
        self.steps = 0

    def descend(self, loss: Tensor) -> None:
        self.step(torch.autograd.grad(loss, self.parameters, materialize_grads=True))

    def step(self, gradients: Sequence[Tensor]) -> None:
        gradient = torch.cat([each.flatten() for each in gradients])
        self.steps += 1
        first, second = self._betas
        self._first.lerp_(gradient, 1 - first)
        self._second.lerp_(gradient.square_(), 1 - second)
        scale = (self._second / (1 - second**self.steps)).sqrt_().add_(1e-8)
        self.weights.addcdiv_(self._first * self.rates, scale, value=-1 / (1 - first**self.steps))
        # About the last tenth of the steps so far.
        self.average.lerp_(self.weights, 1 / (1 + self.steps / 10))

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """The parameters hold the running average meanwhile."""
        kept = self.weights.clone()
        self.weights.copy_(self.average)
        try:
            yield
        finally:
            self.weights.copy_(kept)

    def _tensors(self) -> list[Tensor]:
        return [self.weights, self.average, self._first, self._second]

    def state(self) -> dict[str, Any]:
        return {"steps": self.steps, "tensors": [tensor.clone() for tensor in self._tensors()]}

    def load(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        for tensor, saved in zip(self._tensors(), state["tensors"], strict=True):
            tensor.copy_(saved)
