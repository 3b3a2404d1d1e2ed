"""Routes for models and their versions."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from fewpair.app.http.context import ExampleName, Identifier, Service
from fewpair.app.http.errors import documented
from fewpair.app.serving.registry import LEASE_SECONDS
from fewpair.app.store.descriptions import Description, describe
from fewpair.app.store.models import MAX_VERSION, PROMOTE, ModelSummary, Version
from fewpair.model.errors import ModelFileError
from fewpair.model.file.archive import MAX_BYTES

router = APIRouter(prefix="/v1/models", tags=["models"], responses=documented(404))
Number = Annotated[int, Path(ge=1, le=MAX_VERSION)]
ExampleNumber = Annotated[int, Path(ge=1, le=MAX_VERSION, openapi_examples={"first": {"value": 1}})]
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
# The page comes from users' data, so it gets no scripts and none of this origin's rights.
_REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class ModelList(BaseModel):
    models: list[ModelSummary]


class ModelDetail(Description, ModelSummary):
    version: int = Field(description="The version described: the default, or else the newest.")


class Pin(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"version": 1}]})

    version: int = Field(ge=1, le=MAX_VERSION, strict=True)


async def _everywhere(change: Any, *arguments: Any, **options: Any) -> Any:
    """Make a change, and return once every replica must know of it."""
    result = await run_in_threadpool(change, *arguments, **options)
    await asyncio.sleep(LEASE_SECONDS)
    return result


@router.get("")
def list_models(service: Service) -> ModelList:
    return ModelList(models=[entry.summary for entry in service.store.models.catalogue().values()])


@router.get("/{name}")
def get_model(service: Service, name: ExampleName) -> ModelDetail:
    """Its versions, with the columns and report of the default one."""
    summary = service.store.models.summary(name)
    number = summary.default_version or summary.versions[-1].version
    return ModelDetail(**dict(service.store.models.version(name, number)) | dict(summary))


@router.delete("/{name}", status_code=204)
async def delete_model(service: Service, name: Identifier) -> None:
    """Deletes every version. Their numbers are never used again."""
    await _everywhere(service.store.models.delete, name)


@router.post(
    "/{name}/versions",
    status_code=201,
    responses=documented(413),
    openapi_extra={"requestBody": {"required": True, "content": _FILE}},
)
async def upload_version(
    service: Service,
    request: Request,
    name: Identifier,
    promote: Annotated[bool | None, Query(description=PROMOTE)] = None,
) -> Version:
    """The body is a `.fewpair` file. It is served from the moment of the reply."""
    content = await request.scope["fewpair.exchange"].body(MAX_BYTES)
    if not content.startswith(b"PK"):
        raise ModelFileError("the body is not a fewpair model: send it as curl --data-binary does")
    description = describe(await service.registry.parse(content, "the body"))
    publish = service.store.models.publish
    return await _everywhere(publish, name, content, description, promote=promote)


@router.get("/{name}/versions/{version}")
def get_version(service: Service, name: ExampleName, version: ExampleNumber) -> Version:
    return service.store.models.version(name, version)


@router.get(
    "/{name}/versions/{version}/file", response_class=Response, responses={200: {"content": _FILE}}
)
def download_version(service: Service, name: ExampleName, version: ExampleNumber) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}-{version}.fewpair"'}
    content = service.store.models.file(name, version)
    return Response(content, headers=headers, media_type="application/octet-stream")


@router.get(
    "/{name}/versions/{version}/report",
    response_class=Response,
    responses={200: {"content": {"text/html": {"schema": {"type": "string"}}}}},
)
def get_report(service: Service, name: ExampleName, version: ExampleNumber) -> Response:
    """The report as a page with plots, for a version that a job trained."""
    page = service.store.models.report_page(name, version)
    return HTMLResponse(page, headers={"Content-Security-Policy": _REPORT_POLICY})


@router.delete("/{name}/versions/{version}", status_code=204, responses=documented(409))
async def delete_version(service: Service, name: Identifier, version: Number) -> None:
    await _everywhere(service.store.models.delete, name, version)


@router.put("/{name}/pin", responses=documented(413))
async def pin_version(service: Service, name: ExampleName, pin: Pin) -> ModelSummary:
    """Makes a version the default, as to roll back, and keeps it so whatever is added later."""
    return await _everywhere(service.store.models.pin, name, pin.version)


@router.delete("/{name}/pin")
async def unpin_version(service: Service, name: ExampleName) -> ModelSummary:
    """The default follows the newest promoted version again."""
    return await _everywhere(service.store.models.pin, name, None)
