import os
from typing import Any

import litserve

from fewpair.model.model import load

BATCH = int(os.environ["BATCH"])


class Sampler(litserve.LitAPI):
    def setup(self, device: str) -> None:
        self.model = load(os.environ["MODEL"])

    def decode_request(self, request: dict[str, Any]) -> list[float]:
        return request["x"][0]

    def batch(self, inputs: list[Any]) -> list[Any]:
        return inputs

    def predict(self, x: list[Any]) -> list[Any]:
        drawn = self.model.conditional(x if BATCH > 1 else [x]).sample().tolist()
        return drawn if BATCH > 1 else drawn[0]

    def encode_response(self, output: list[Any]) -> dict[str, Any]:
        return {"samples": [output]}


if __name__ == "__main__":
    api = Sampler(max_batch_size=BATCH, batch_timeout=float(os.environ["WAIT_MS"]) / 1000)
    litserve.LitServer(api, accelerator="cpu", fast_queue=True).run(
        host="127.0.0.1", port=os.environ["PORT"], log_level="warning", generate_client_file=False
    )
