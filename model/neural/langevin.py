"""The neural model's sampler: pick a start by the cost, then take a few Langevin steps."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewpair.model.arrays import Floats, choose
from fewpair.model.errors import ModelFileError
from fewpair.model.file.archive import Archive
from fewpair.model.file.manifest import NeuralSpec
from fewpair.model.file.network import Device, Network
from fewpair.model.neural.proposal import Proposal, ProposalParameters

START = "start"
CONTEXT, KEY, GRADIENT = "context.onnx", "key.onnx", "gradient.onnx"
# The numbers held at once for a chunk of draws, and the most that one draw may need.
_CHUNK_NUMBERS, _MAX_NUMBERS = 2**21, 2**24


class Noise(NamedTuple):
    """All that is random in some draws."""

    components: Floats  # uniform [draw, candidate]
    normal: Floats  # [draw, candidate, z]
    pick: Floats  # uniform [draw]
    steps: Floats  # normal [step, draw, y]


class Langevin:
    """Works in the transformed space. Built from an archive, which it checks as untrusted."""

    def __init__(
        self, archive: Archive, spec: NeuralSpec, features: int, width: int, device: Device
    ) -> None:
        self.spec, self.chain, self.width = spec, spec.chain, width
        numbers = spec.chain.candidates * max(width, spec.axes, spec.components, spec.embedding)
        numbers += spec.chain.steps * width + spec.components * (spec.axes + spec.targets)
        if numbers > _MAX_NUMBERS:
            raise ModelFileError("one draw from it needs too much memory")
        self.chunk = max(1, _CHUNK_NUMBERS // numbers)
        shapes = {
            "centre": (width,),
            "axes": (spec.axes, width),
            "log_weights": (spec.components,),
            "means": (spec.components, spec.axes),
            "covariances": (spec.components, spec.axes, spec.axes),
            "directions": (spec.axes, spec.targets),
        }
        start = ProposalParameters(
            **{name: archive.array(f"{START}/{name}.npy", shapes[name]) for name in shapes}
        )
        try:
            with np.errstate(all="ignore"):
                self._start = Proposal(start)
                self._untilted = Proposal(replace(start, directions=np.zeros((spec.axes, 1))))
        except np.linalg.LinAlgError as error:
            raise ModelFileError(
                "its start has a covariance that is not positive definite"
            ) from error
        y, context = (
            {"y": (None, width)},
            {"targets": (None, spec.targets), "query": (None, spec.embedding)},
        )
        self.context_network, self.key_network, self.gradient_network = (
            Network(archive.entry(name), inputs, outputs, device)
            for name, inputs, outputs in (
                (CONTEXT, {"features": (None, features)}, context),
                (KEY, y, {"key": (None, spec.embedding)}),
                (GRADIENT, y | context, {"gradient": (None, width)}),
            )
        )

    def context(self, features: Floats) -> tuple[Floats, Floats]:
        """All that a draw needs of x: targets [row, target] and query [row, embedding]."""
        targets, query = self.context_network.by_rows({"features": features})
        return targets, query

    def noise(self, draws: int, rng: np.random.Generator) -> Noise:
        shape = draws, self.chain.candidates
        return Noise(
            rng.random(shape),
            rng.standard_normal((*shape, self.spec.axes), np.float32),
            rng.random(draws),
            rng.standard_normal((self.chain.steps, draws, self.width), np.float32),
        )

    def run(self, targets: Floats, query: Floats, noise: Noise) -> Floats:
        """One draw [row, y] for each row of a context."""
        chain = self.chain
        candidates = self._start.draw(targets, noise.components, noise.normal)
        candidates.clip(-chain.bound, chain.bound, out=candidates)
        (keys,) = self.key_network.by_rows({"y": candidates.reshape(-1, self.width)})
        logits = np.vecdot(keys.reshape(*noise.components.shape, -1), query[:, None])
        y = candidates[np.arange(len(query)), choose(chain.sharpness * logits.T, noise.pick)]
        for normal in noise.steps:
            (gradient,) = self.gradient_network.by_rows(
                {"y": y, "targets": targets, "query": query}
            )
            y = (y - chain.step_size * gradient + chain.noise * normal).clip(
                -chain.bound, chain.bound
            )
        return y

    def marginal(self, noise: Noise) -> Floats:
        """Draws [draw, y] of the start alone, for an x about which the cost knows nothing."""
        targets = np.zeros((len(noise.pick), 1))
        return self._untilted.draw(targets, noise.components[:, :1], noise.normal[:, :1])[:, 0]
