"""The FastAPI application, and its OpenAPI document."""

import json
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.types import Lifespan

from fewpair.app import VERSION
from fewpair.app.http import datasets, health, inference, jobs, models, open_inference, tables
from fewpair.app.http.errors import error_response
from fewpair.model.errors import FewpairError

_ABOUT = (
    "The distribution of y given x, learned from a few pairs and many unpaired rows. "
    "The examples use the model and dataset that `fewpair serve --demo` makes."
)
# Inline styles and data: images are for the report, whose frame inherits this policy.
_PAGE_POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def create_api(lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    api = FastAPIOffline(
        redoc_url=None,
        static_url="/docs/static",
        title="fewpair",
        lifespan=lifespan,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for module in (models, tables, datasets, jobs, health, open_inference):
        api.include_router(module.router)
    api.mount("/page", StaticFiles(packages=[("fewpair.app.http", "page")]))
    api.add_api_route("/", page, include_in_schema=False)
    for kind in (FewpairError, HTTPException, RequestValidationError, Exception):
        api.add_exception_handler(kind, _refuse)
    api.openapi = lambda: _document(api)  # type: ignore[method-assign]
    return api


def page() -> Response:
    html = (files("fewpair.app.http") / "page" / "index.html").read_bytes()
    return HTMLResponse(html, headers={"Content-Security-Policy": _PAGE_POLICY})


async def _refuse(request: Request, error: Exception) -> Response:
    return error_response(error)


def _document(api: FastAPI) -> dict[str, Any]:
    if api.openapi_schema is None:
        document = get_openapi(
            title=api.title,
            version=VERSION,
            description=_ABOUT,
            routes=[*inference.router.routes, *api.routes],
            license_info={"name": "MIT", "identifier": "MIT"},
            separate_input_output_schemas=False,
        )
        note = "Needed unless the service listens on loopback alone, with no key set."
        key = {"type": "http", "scheme": "bearer", "description": note}
        document["components"]["securitySchemes"] = {"key": key}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                operation["security"] = [{"key": []}] if path.startswith("/v1/") else []
        api.openapi_schema = document
    return api.openapi_schema


if __name__ == "__main__":
    print(json.dumps(create_api().openapi(), indent=1))
