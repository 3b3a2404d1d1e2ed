"""The inference routes. They run in plain ASGI, since FastAPI's own work on a request costs
more than a draw does; `router` only describes them."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import numpy as np
from fastapi import APIRouter
from pydantic import ValidationError

from fewpair.app.http import schemas
from fewpair.app.http.context import Context, ExampleName
from fewpair.app.http.encoding import WithNulls, encode
from fewpair.app.http.errors import documented, invalid
from fewpair.app.http.exchange import SMALL_BYTES, Exchange
from fewpair.app.http.metrics import count_rows
from fewpair.app.http.parsing import Body, loaded, validated
from fewpair.app.http.records import blamed_on_records, rows_of
from fewpair.app.serving.batching import Asked, Drawn
from fewpair.app.serving.registry import Served
from fewpair.model.answers.conditional import Conditional
from fewpair.model.errors import InputError, TooLargeError

# To parse a cell, and to hold it as Python objects.
_CELL_SECONDS, _CELL_BYTES = 2e-7, 160
_Y_FIELDS = set(schemas.YColumn.model_fields)


async def parsed(context: Context, exchange: Exchange, text: bytes, schema: type[Body]) -> Body:
    """The JSON `text` as a `schema`, once that is known to fit in memory."""
    if len(text) <= SMALL_BYTES:
        return schema.model_validate_json(text)
    cells, limit = text.count(b","), context.settings.max_numbers
    # The slack is for the request's other fields.
    if max(cells, text.count(b"[") // 2) > limit + 200_000:
        raise TooLargeError(f"the request has more than {limit:,} cells: split it", field="x")
    exchange.reserve(cells * _CELL_BYTES)
    seconds = cells * _CELL_SECONDS
    return await context.engine.admission.run("", seconds, lambda: validated(schema, text))


async def answer(context: Context, exchange: Exchange, name: str, route: str) -> None:
    operation = OPERATIONS[route]
    body = await exchange.body(context.settings.max_request_mb << 20)
    try:
        question = await parsed(context, exchange, body, operation.request)
    except ValidationError as error:
        raise invalid(error, await _column_names(context, name, body, error)) from None
    served = await context.registry.resolve(name, question.version)
    if question.x and not question.records:
        pieces = await operation.work(context, exchange, served, question)
    else:
        question.x = await _from_records(context, served, question)
        with blamed_on_records():
            pieces = await operation.work(context, exchange, served, question)
    await exchange.reply(pieces)


async def _from_records(context: Context, served: Served, asked: schemas.Question) -> schemas.Rows:
    if not (records := asked.records):
        raise InputError("x: give either x or records", field="x")
    if asked.x or asked.columns is not None:
        raise InputError("records goes with neither x nor columns", field="records")
    names, admission = served.model.x_columns, context.engine.admission
    seconds = 2 * _CELL_SECONDS * sum(map(len, records))
    if admission.fits_inline(seconds):
        return rows_of(records, names)
    return await admission.run("", seconds, lambda: rows_of(records, names))


async def _column_names(
    context: Context, name: str, body: bytes, error: ValidationError
) -> dict[str, list[str]]:
    """What the cells of x, y and known are called, if the fault is in one."""
    if len(error.errors(include_input=False)[0]["loc"]) < 3:
        return {"x": [], "y": [], "known": []}
    fields = await context.engine.admission.run("", 0, lambda: loaded(body))
    version, columns = fields.get("version"), fields.get("columns")
    model = (await context.registry.resolve(name, version if type(version) is int else None)).model
    named = [str(column)[:80] for column in columns] if type(columns) is list else model.x_columns
    return {"x": named, "y": model.y_columns, "known": model.y_columns}


def _written(served: Served, rows: Conditional | Drawn, **fields: Any) -> list[bytes]:
    pieces = encode(
        {
            **fields,
            "version": served.version,
            "y_columns": served.model.y_columns,
            "y_categories": served.model.y_categories,
            "unfamiliar_rows": rows.unfamiliar.nonzero()[0].tolist(),
            "unseen_category_rows": rows.unseen.nonzero()[0].tolist(),
        }
    )
    count_rows(served.name, rows.unfamiliar)
    return pieces


def _seconds(
    served: Served, operation: str, given: Conditional, times: float = 1, gapped: int = 0
) -> float:
    """How long an answer should take, now that the rows' fillings and known cells are counted."""
    model, fillings = served.model, int(given.fillings.sum())
    known = model.known_seconds(fillings, given.patterns + gapped)
    return model.seconds(operation, fillings) * times + 2 * known


def _sample(
    context: Context, exchange: Exchange, served: Served, asked: schemas.SampleRequest
) -> Awaitable[list[bytes]]:
    def write(drawn: Drawn) -> list[bytes]:
        return _written(served, drawn, samples=drawn.samples)

    rows = Asked(asked.x, asked.columns, asked.known)
    return context.engine.sample(served, rows, asked.n, asked.seed, exchange, write, asked.joint)


async def _log_prob(
    context: Context, exchange: Exchange, served: Served, asked: schemas.LogProbRequest
) -> list[bytes]:
    def work() -> list[bytes]:
        return _written(served, given, log_prob=given.log_prob(asked.y))

    engine, rows = context.engine, len(asked.x)
    seconds = served.model.seconds("log-prob", rows)
    own = Asked(asked.x, asked.columns, asked.known)
    given = await engine.conditional(served, own, seconds, rows, exchange)
    gapped = sum(None in row for row in asked.y) if rows <= len(asked.y) else 0
    seconds = _seconds(served, "log-prob", given, gapped=gapped)
    return await engine.run(served, seconds, rows, exchange, work)


async def _predict(
    context: Context, exchange: Exchange, served: Served, asked: schemas.PredictRequest
) -> list[bytes]:
    def work() -> list[bytes]:
        summary = given.summary(asked.quantiles)
        chances = {name: given.probabilities(name) for name in model.y_categories}
        return _written(
            served, given, **vars(summary), levels=asked.quantiles, probabilities=chances
        )

    engine, model, rows, levels = context.engine, served.model, len(asked.x), len(asked.quantiles)
    seconds, numbers = model.seconds("predict", rows), rows * (2 + levels) * len(model.y_columns)
    numbers += rows * sum(model.outcomes.sizes)
    own = Asked(asked.x, asked.columns, asked.known)
    given = await engine.conditional(served, own, seconds, numbers, exchange)
    if "mixture" in model.capabilities:
        # The model's estimate is for three quantiles, each of which is a search of its own.
        seconds = _seconds(served, "predict", given, times=max(1, levels / 3))
    return await engine.run(served, seconds, numbers, exchange, work)


async def _cdf(
    context: Context, exchange: Exchange, served: Served, asked: schemas.CdfRequest
) -> list[bytes]:
    def work() -> list[bytes]:
        return _written(served, given, cdf=given.cdf(asked.y).view(WithNulls))

    engine, model, rows = context.engine, served.model, len(asked.x)
    seconds, numbers = model.seconds("cdf", rows), rows * len(model.y_columns)
    own = Asked(asked.x, asked.columns, asked.known)
    given = await engine.conditional(served, own, seconds, numbers, exchange)
    if "mixture" in model.capabilities:
        seconds = _seconds(served, "cdf", given)
    return await engine.run(served, seconds, numbers, exchange, work)


async def _mixture(
    context: Context, exchange: Exchange, served: Served, asked: schemas.MixtureRequest
) -> list[bytes]:
    def work() -> list[bytes]:
        members = given.mixture()
        return _written(
            served,
            given,
            weights=np.concatenate([member.weights for member in members], axis=1),
            means=np.concatenate([member.means for member in members], axis=1),
            variances=np.concatenate([member.variances for member in members]),
            members=np.repeat(np.arange(len(members)), [len(each.variances) for each in members]),
            rotations=np.stack([member.rotation for member in members]),
            transforms=[
                column.model_dump(include=_Y_FIELDS) for column in model.outcomes.numbers.columns
            ],
        )

    engine, model = context.engine, served.model
    seconds = model.seconds("mixture", len(asked.x))
    rows, each = len(asked.x), len(model.y_columns) + 1
    numbers = rows * model.distribution.listed(rows) * each
    given = await engine.conditional(
        served, Asked(asked.x, asked.columns), seconds, numbers, exchange
    )
    fillings = int(given.fillings.max())
    numbers = rows * fillings * model.distribution.listed(rows * fillings) * each
    return await engine.run(served, seconds * fillings, numbers, exchange, work)


class Operation(NamedTuple):
    request: type[schemas.Question]
    reply: type[schemas.Answer]
    work: Callable[[Context, Exchange, Served, Any], Awaitable[list[bytes]]]
    summary: str


OPERATIONS = {
    "sample": Operation(schemas.SampleRequest, schemas.SampleReply, _sample, "Draw y given x"),
    "log-prob": Operation(
        schemas.LogProbRequest, schemas.LogProbReply, _log_prob, "The log-density of y given x"
    ),
    "predict": Operation(
        schemas.PredictRequest, schemas.PredictReply, _predict, "Means, deviations and quantiles"
    ),
    "cdf": Operation(
        schemas.CdfRequest, schemas.CdfReply, _cdf, "The chance that y is at most a limit"
    ),
    "mixture": Operation(
        schemas.MixtureRequest, schemas.MixtureReply, _mixture, "The Gaussian mixture itself"
    ),
}


def _described() -> APIRouter:
    described = APIRouter(tags=["inference"], responses=documented(404, 409, 413))
    for route, operation in OPERATIONS.items():

        def signature(name: ExampleName, body: operation.request) -> None: ...  # type: ignore[name-defined]

        described.add_api_route(
            f"/v1/models/{{name}}/{route}",
            signature,
            methods=["POST"],
            name=route.replace("-", "_"),
            operation_id=route.replace("-", "_"),
            summary=operation.summary,
            response_model=operation.reply,
        )
    return described


router = _described()
