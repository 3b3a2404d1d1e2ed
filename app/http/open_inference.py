"""The Open Inference Protocol v2 over HTTP, with Triton's binary tensors."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np
from fastapi import APIRouter

from fewpair.app import VERSION
from fewpair.app.http.context import Context, Identifier, Service
from fewpair.app.http.encoding import encode, require_finite
from fewpair.app.http.exchange import JSON, SMALL_BYTES, Exchange
from fewpair.app.http.inference import parsed
from fewpair.app.http.metrics import count_rows
from fewpair.app.http.tensor_frames import columns_of
from fewpair.app.http.tensors import InferRequest, as_bytes, asked_of, require_size
from fewpair.app.serving.batching import Asked, Drawn
from fewpair.app.serving.engine import Engine
from fewpair.app.serving.registry import Served
from fewpair.model.arrays import Flags
from fewpair.model.errors import InputError
from fewpair.model.model import Model

_HEADER = b"inference-header-content-length"
_DATATYPES = {"samples": "FP64", "unfamiliar": "BOOL", "unseen": "BOOL"}
_KINDS = {"f": "FP64", "b": "BOOL", "O": "BYTES"}
_Reply = tuple[list[bytes], list[tuple[bytes, bytes]]]

router = APIRouter(prefix="/v2", include_in_schema=False)


@router.get("")
async def v2_server() -> dict[str, Any]:
    return {"name": "fewpair", "version": VERSION, "extensions": ["binary_tensor_data"]}


@router.get("/health/live")
async def v2_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready")
def v2_ready(service: Service) -> dict[str, bool]:
    """This protocol does not train, so it does not ask for a worker."""
    service.store.models.revision()
    return {"ready": True}


@router.get("/models/{name}/ready")
@router.get("/models/{name}/versions/{version}/ready")
async def v2_model_ready(
    service: Service, name: Identifier, version: int | None = None
) -> dict[str, Any]:
    await service.registry.resolve(name, version)
    return {"name": name, "ready": True}


@router.get("/models/{name}")
@router.get("/models/{name}/versions/{version}")
async def v2_model(
    service: Service, name: Identifier, version: int | None = None
) -> dict[str, Any]:
    model = (await service.registry.resolve(name, version)).model
    has_text = any(column.kind in ("category", "time") for column in model.manifest.x_columns)
    x = {"datatype": "BYTES" if has_text else "FP64", "shape": [-1, len(model.x_columns)]}
    shapes = {"samples": [-1, -1, len(model.y_columns)], "unfamiliar": [-1], "unseen": [-1]}
    return {
        "name": name,
        "versions": list(map(str, (await service.registry.entry(name)).files)),
        "platform": "fewpair",
        "inputs": [{"name": "x", **x}],
        "outputs": [{"name": o, "datatype": _DATATYPES[o], "shape": shapes[o]} for o in shapes],
        "parameters": {
            "x_columns": model.x_columns,
            "y_columns": model.y_columns,
            "y_categories": model.y_categories,
        },
    }


async def infer(context: Context, exchange: Exchange, name: str, version: int | None) -> None:
    if exchange.headers.get(b"content-encoding", b"identity") != b"identity":
        raise InputError("compressed requests are not read: send it uncompressed")
    body = await exchange.body(context.settings.max_request_mb << 20)
    given = exchange.headers.get(_HEADER, b"%d" % len(body))
    if not (given.isdigit() and len(given) < 12 and int(given) <= len(body)):
        raise InputError("Inference-Header-Content-Length is not a length within the body")
    text, raw = body[: int(given)], memoryview(body)[int(given) :]
    asked = await parsed(context, exchange, text, InferRequest)
    served = await context.registry.resolve(name, version)
    require_size(asked.inputs, context.settings.max_numbers)
    exchange.reserve(
        sum(prod(each.shape) * (100 if each.datatype == "BYTES" else 32) for each in asked.inputs)
    )
    read = partial(asked_of, asked, raw, served.model)
    if len(body) <= SMALL_BYTES:
        rows = read()
        rows = rows._replace(x=rows.x.tolist())
    else:
        rows = await context.engine.admission.run("", 0, read)

    def replied(outputs: dict[str, np.ndarray], unfamiliar: Flags) -> _Reply:
        reply = _reply(asked, {"model_name": name, "model_version": str(served.version)}, outputs)
        count_rows(name, unfamiliar)
        return reply

    def write(drawn: Drawn) -> _Reply:
        require_finite(drawn.samples)
        return replied(_outputs(asked, drawn, served.model), drawn.unfamiliar)

    if any(output.name == "mean" for output in asked.outputs):
        reply = await _with_mean(context.engine, exchange, served, asked, rows, replied)
    else:
        n, seed = asked.parameters.n, asked.parameters.seed
        reply = await context.engine.sample(served, rows, n, seed, exchange, write)
    await exchange.reply(*reply)


async def _with_mean(
    engine: Engine,
    exchange: Exchange,
    served: Served,
    asked: InferRequest,
    rows: Asked,
    replied: Callable[[dict[str, np.ndarray], Flags], _Reply],
) -> _Reply:
    """It draws only if `samples` is named too."""
    model, names = served.model, [output.name for output in asked.outputs]
    n = asked.parameters.n * ("samples" in names)

    def seconds(count: int) -> float:
        return model.seconds("mean", count) + bool(n) * model.seconds("sample", count, n)

    def work() -> _Reply:
        found = {"mean": given.mean(), "unfamiliar": given.unfamiliar, "unseen": given.unseen}
        if n:
            found["samples"] = given.sample(n, asked.parameters.seed)
        for each in found.values():
            require_finite(each)
        return replied({name: found[name] for name in names}, given.unfamiliar)

    numbers = len(rows.x) * (1 + n) * len(model.y_columns)
    given = await engine.conditional(served, rows, seconds(len(rows.x)), numbers, exchange)
    fillings = int(given.fillings.sum())
    whole = seconds(fillings) + 2 * model.known_seconds(fillings, given.patterns)
    return await engine.run(served, whole, numbers, exchange, work)


def _outputs(asked: InferRequest, drawn: Drawn, model: Model) -> dict[str, np.ndarray]:
    """Those that are named. Otherwise all, in the form that the request's codec reads back."""
    names = [output.name for output in asked.outputs]
    if not names and asked.parameters.content_type == "pd":
        return columns_of(drawn, model)
    every = ["samples"] if asked.parameters.content_type == "np" else list(_DATATYPES)
    return {name: getattr(drawn, name) for name in names or every}


def _reply(asked: InferRequest, head: dict[str, Any], outputs: dict[str, np.ndarray]) -> _Reply:
    head |= {} if asked.id is None else {"id": asked.id}
    if not asked.outputs and asked.parameters.content_type in ("np", "pd"):
        head["parameters"] = {"content_type": asked.parameters.content_type}
    wishes: dict[str, bool | None] = {
        each.name: each.parameters.binary_data for each in asked.outputs
    }
    pieces, tensors = [encode(head)[0][:-1], b',"outputs":['], []
    for index, (name, array) in enumerate(outputs.items()):
        fields: dict[str, Any] = {
            "name": name,
            "datatype": _KINDS[array.dtype.kind],
            "shape": array.shape,
        }
        binary = wishes.get(name)
        if asked.parameters.binary_data_output if binary is None else binary:
            tensors.append(as_bytes(array))
            fields["parameters"] = {"binary_data_size": len(tensors[-1])}
        else:
            fields["data"] = array.ravel().tolist() if array.dtype == object else array.ravel()
        pieces += [b"," if index else b"", *encode(fields)]
    pieces.append(b"]}")
    if not tensors:
        return pieces, JSON
    length = b"%d" % sum(map(len, pieces))
    return pieces + tensors, [(b"content-type", b"application/octet-stream"), (_HEADER, length)]
