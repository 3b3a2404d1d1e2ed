import os

import bentoml

from fewpair.model.model import load

BATCH = int(os.environ["BATCH"])


@bentoml.service(logging={"access": {"enabled": False}}, metrics={"enabled": False})
class Sampler:
    def __init__(self) -> None:
        self.model = load(os.environ["MODEL"])

    # Its batching finds its own wait; the latency given is the point at which it refuses.
    @bentoml.api(batchable=BATCH > 1, max_batch_size=max(BATCH, 2), max_latency_ms=10_000)
    async def sample(self, x: list[list[float]]) -> list[list[list[float]]]:
        return self.model.conditional(x).sample().tolist()
