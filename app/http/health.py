"""Routes for whoever runs the service."""

from typing import Literal

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field

from fewpair.app import VERSION
from fewpair.app.errors import UnavailableError
from fewpair.app.http.context import Service
from fewpair.app.http.errors import documented
from fewpair.app.http.metrics import exposition

router = APIRouter(tags=["health"], responses=documented())


class Liveness(BaseModel):
    status: Literal["live"]


class Readiness(BaseModel):
    status: Literal["ready", "degraded"] = Field(description="`degraded`: no worker is alive.")
    version: str
    device: str = Field(description="Where inference runs.")
    workers: int = Field(description="How many training workers are alive.")
    training_devices: list[str]


@router.get("/health/live")
async def live() -> Liveness:
    return Liveness(status="live")


@router.get("/health/ready")
def ready(service: Service) -> Readiness:
    """503 if the database is down, or if this server should have a worker and none is alive."""
    workers = service.store.workers.alive()
    if service.settings.train and not workers:
        raise UnavailableError("no training worker is alive")
    return Readiness(
        status="ready" if workers else "degraded",
        version=VERSION,
        # A model fails to load if CUDA was asked for and onnxruntime does not use it.
        device="cuda" if service.settings.device == "cuda" else "cpu",
        workers=len(workers),
        training_devices=sorted(set(workers.values())),
    )


@router.get("/metrics", include_in_schema=False)
def metrics(service: Service) -> Response:
    return Response(exposition(service.store), media_type=CONTENT_TYPE_LATEST)
