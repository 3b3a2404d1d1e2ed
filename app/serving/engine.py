"""Runs a request's work where it belongs: merged with others, on the loop, or on a thread."""

from collections.abc import Callable
from typing import TypeVar

from fewpair.app.serving.admission import INLINE_SECONDS, Admission, Client
from fewpair.app.serving.batching import Asked, Drawn, draw
from fewpair.app.serving.registry import Served
from fewpair.app.settings import Settings
from fewpair.model.answers.conditional import Conditional
from fewpair.model.errors import TooLargeError
from fewpair.model.joint.draws import required

T = TypeVar("T")
# To write one number of an answer, and to hold it as arrays and as text.
_NUMBER_SECONDS, _NUMBER_BYTES = 6e-8, 48
_REQUEST_SECONDS = 4e-5


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.admission = Admission(settings)
        self._max_numbers, self._max_seconds = settings.max_numbers, settings.max_request_seconds

    def _check(self, seconds: float, numbers: int) -> None:
        if numbers > self._max_numbers:
            raise TooLargeError(
                f"the answer would hold {numbers:,} numbers, and the limit is "
                f"{self._max_numbers:,}: split the request",
                field="x",
            )
        if seconds > self._max_seconds:
            raise TooLargeError(
                f"the answer would take about {seconds:,.0f} s, and the limit is "
                f"{self._max_seconds:g} s: split the request",
                field="x",
            )

    async def run(
        self, served: Served, seconds: float, numbers: int, client: Client, work: Callable[[], T]
    ) -> T:
        """`work` takes about `seconds`, and gives an answer of `numbers`."""
        self._check(seconds, numbers)
        seconds += _REQUEST_SECONDS + numbers * _NUMBER_SECONDS
        client.reserve(numbers * _NUMBER_BYTES)
        if self.admission.fits_inline(seconds):
            return work()
        return await self.admission.run(served.name, seconds, work, client)

    async def conditional(
        self,
        served: Served,
        asked: Asked,
        seconds: float,
        numbers: int,
        client: Client,
    ) -> Conditional:
        """Read the rows, unless their answer is too large even if none of them has a gap."""
        self._check(seconds, numbers)
        model = served.model
        reading = model.seconds("sample", len(asked.x), 0)
        return await self.run(served, reading, 0, client, lambda: asked.of(model))

    async def sample(
        self,
        served: Served,
        asked: Asked,
        n: int,
        seed: int | None,
        client: Client,
        write: Callable[[Drawn], T],
        joint: bool = False,
    ) -> T:
        model, (x, columns, known) = served.model, asked
        seconds, numbers = model.seconds("sample", len(x), n), len(x) * n * len(model.y_columns)
        if known is not None or joint:
            given = await self.conditional(served, asked, seconds, numbers, client)
            variants = int(given.fillings.sum())
            if joint:
                seconds += required(model.joint, "joint").seconds(len(x), n)
                seconds += model.seconds("log-prob", variants)
            seconds += model.known_seconds(variants, given.patterns)
            return await self.run(
                served, seconds, numbers, client, lambda: write(draw(given, n, seed, joint))
            )
        if seed is None and type(x) is list and numbers <= self._max_numbers:
            # Merged requests share the fixed part of the cost.
            own = seconds - served.fixed_seconds + _REQUEST_SECONDS + numbers * _NUMBER_SECONDS
            if seconds < INLINE_SECONDS and self.admission.fits_inline(own):
                return write(await served.batcher.draw(model, x, columns, n))
        return await self.run(
            served, seconds, numbers, client, lambda: write(draw(asked.of(model), n, seed))
        )
