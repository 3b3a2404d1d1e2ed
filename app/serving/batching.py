"""Merges the small draws that arrive in one turn of the event loop. It never waits for more."""

import asyncio
from typing import Any, NamedTuple

from fewpair.model.answers.conditional import Conditional
from fewpair.model.arrays import Flags, Floats
from fewpair.model.errors import InputError
from fewpair.model.model import Model


class Drawn(NamedTuple):
    samples: Floats
    unfamiliar: Flags
    unseen: Flags


class Asked(NamedTuple):
    """A request's rows, as `Model.conditional` takes them."""

    x: Any
    columns: list[str] | None = None
    known: Any = None

    def of(self, model: Model) -> Conditional:
        return model.conditional(self.x, self.columns, known=self.known)


def draw(conditional: Conditional, n: int, seed: int | None, joint: bool = False) -> Drawn:
    return Drawn(conditional.sample(n, seed, joint), conditional.unfamiliar, conditional.unseen)


_Kind = tuple[int, tuple[str, ...] | None]
_Waiting = list[tuple[list[list[Any]], asyncio.Future[Drawn]]]


class Batcher:
    """For one model, and only for requests with no seed: a seed's draws depend on its rows."""

    def __init__(self) -> None:
        self._waiting: dict[_Kind, _Waiting] = {}

    def draw(
        self, model: Model, x: list[list[Any]], columns: list[str] | None, n: int
    ) -> asyncio.Future[Drawn]:
        loop = asyncio.get_running_loop()
        kind = n, None if columns is None else tuple(columns)
        if kind not in self._waiting:
            self._waiting[kind] = []
            loop.call_soon(lambda: _answer(model, self._waiting.pop(kind), columns, n))
        future: asyncio.Future[Drawn] = loop.create_future()
        self._waiting[kind].append((x, future))
        return future


def _answer(model: Model, waiting: _Waiting, columns: list[str] | None, n: int) -> None:
    waiting = [each for each in waiting if not each[1].done()]
    try:
        drawn = draw(model.conditional([row for x, _ in waiting for row in x], columns), n, None)
    except Exception as error:
        for each in waiting:
            # Alone, each gets its own answer, or an error that counts its own rows.
            if isinstance(error, InputError) and len(waiting) > 1:
                _answer(model, [each], columns, n)
            else:
                each[1].set_exception(error)
        return
    end = 0
    for x, future in waiting:
        rows = slice(end, end := end + len(x))
        future.set_result(Drawn(drawn.samples[rows], drawn.unfamiliar[rows], drawn.unseen[rows]))
