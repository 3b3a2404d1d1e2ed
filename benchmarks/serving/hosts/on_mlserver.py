import asyncio
import os

import uvloop
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse

from fewpair.model.model import load


class Sampler(MLModel):
    async def load(self) -> bool:
        self.model = load(os.environ["MODEL"])
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        drawn = self.model.conditional(NumpyCodec.decode_input(payload.inputs[0])).sample()
        outputs = [NumpyCodec.encode_output("samples", drawn)]
        return InferenceResponse(model_name=self.name, outputs=outputs)


if __name__ == "__main__":
    # In one process, with no access log and no metrics: its fastest setting for a small model.
    settings = Settings(
        host="127.0.0.1",
        http_port=os.environ["PORT"],
        grpc_port=0,
        metrics_endpoint=None,
        parallel_workers=0,
        debug=False,
    )
    hosted = ModelSettings(
        name="m",
        implementation=Sampler,
        max_batch_size=os.environ["BATCH"],
        max_batch_time=float(os.environ["WAIT_MS"]) / 1000,
    )
    uvloop.install()
    asyncio.run(MLServer(settings).start([hosted]))
