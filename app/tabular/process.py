"""The process that answers for a whole dataset. It writes one line, a `Head`, and then the reply.

It ends with status 0 only if the reply is whole.
"""

import os
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from threadpoolctl import threadpool_limits

from fewpair.app.children import receive
from fewpair.app.refusal import Refusal
from fewpair.app.scheduling import give_way
from fewpair.app.tabular.answers import Run, predicted, suggestions
from fewpair.app.tabular.comparison import Entrant, compared
from fewpair.app.tabular.estimates import estimates
from fewpair.app.tabular.filling import imputed, imputing
from fewpair.app.tabular.orders import Head, Order
from fewpair.app.tabular.reading import open_for
from fewpair.app.tabular.requests import EvaluateRequest, TableRequest
from fewpair.model.answers.tabular import LEVELS
from fewpair.model.model import Model, load
from fewpair.training.data.selection import match
from fewpair.training.tables import Table
from fewpair.training.tables.writing import csv_pieces

# How many rows there will be, and the file's pieces.
Rows = tuple[int, Iterator[bytes]]


def _predict(model: Model, table: Table, request: TableRequest) -> Rows:
    keep = match(request.keep or [], table.names, "keep")
    known = match(request.known or [], model.y_columns, "known")
    levels = LEVELS if request.quantiles is None else request.quantiles
    run = Run(model, table, request.samples, levels, known, request.seed)
    run.check()
    return table.rows * (request.samples or 1), csv_pieces(predicted(run, keep))


def _impute(model: Model, table: Table, request: TableRequest) -> Rows:
    run = imputing(model, table, request.samples or 1, request.seed)
    run.check()
    return table.rows * (request.samples or 1), imputed(run)


def _suggest(model: Model, table: Table, request: TableRequest) -> Rows:
    assert request.count
    return request.count, csv_pieces([suggestions(model, table, request.count)])


def _estimate(model: Model, table: Table, request: TableRequest) -> Rows:
    columns = estimates(imputing(model, table, 1, request.seed), request.asked)
    return len(columns[0][1]), csv_pieces([columns])


# Each finds any fault in the table before it returns, since a reply can't be taken back.
_ACTIONS = {"predict": _predict, "impute": _impute, "suggest": _suggest, "estimate": _estimate}


def _opened(order: Order, model: Model, dataset_id: str, action: str = "evaluate") -> Table:
    dataset, request = order.datasets[dataset_id], order.request
    path, sheet = order.dataset_file(dataset_id), request.sheet or dataset.sheet
    return open_for(model, path, request.missing, sheet, dataset.name, order.folder, action)


def _entrant(order: Order, request: EvaluateRequest, version: int) -> Entrant:
    model = load(order.model_file(version), order.device)
    tables = [_opened(order, model, dataset_id) for dataset_id in request.dataset_ids]
    return Entrant(model, tables[0], tables[-1])


def _answer(order: Order) -> tuple[Head, Iterator[bytes]]:
    if isinstance(request := order.request, EvaluateRequest):
        entrants = {version: _entrant(order, request, version) for version in order.versions}
        comparison = compared(order.versions, entrants, request.draws, request.seed)
        return Head(), iter([comparison.model_dump_json().encode()])
    [model] = (load(order.model_file(version), order.device) for version in order.versions)
    table = _opened(order, model, request.dataset, request.action)
    rows, pieces = _ACTIONS[request.action](model, table, request)
    return Head(rows=rows), chain([next(pieces)], pieces)


def _write(order: Order, pipe: BinaryIO) -> None:
    try:
        head, pieces = _answer(order)
    except Exception as error:
        head, pieces = Head(refusal=Refusal.of(error, "answer")), iter(())
    pipe.write(head.model_dump_json().encode() + b"\n")
    pipe.flush()
    try:
        pipe.writelines(pieces)
    except Exception as error:
        # For the log alone, where a traceback could quote a cell.
        Refusal.of(error, "answer")
        raise SystemExit(1) from None


def main() -> None:
    order = Order.model_validate_json(receive())
    give_way()
    threadpool_limits(1)
    with os.fdopen(os.dup(1), "wb") as pipe:
        # What a library prints must not get into the reply.
        os.dup2(2, 1)
        _write(order, pipe)


if __name__ == "__main__":
    main()
