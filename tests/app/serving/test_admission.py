import asyncio
import threading

import pytest

from fewpair.app.errors import BusyError
from fewpair.app.serving.admission import Admission
from fewpair.app.settings import Settings


def test_memory_is_refused_past_the_budget_unless_the_request_is_alone():
    admission = Admission(Settings(backlog_mb=1))
    admission.reserve(2**19, 0)
    admission.reserve(2**21, 2**19)
    with pytest.raises(BusyError):
        admission.reserve(1, 0)
    admission.release(2**19 + 2**21)
    admission.reserve(2**19, 0)
    admission.reserve(2**19, 0)


def test_a_slow_model_is_refused_more_work_and_holds_up_no_other():
    async def run():
        admission, go = Admission(Settings(workers=256)), threading.Event()
        slow = [asyncio.create_task(admission.run("slow", 15, go.wait)) for _ in range(2)]
        await asyncio.sleep(0)
        try:
            with pytest.raises(BusyError):
                await admission.run("slow", 1, int)
            assert await admission.run("slow", 0.01, lambda: 6) == 6
            assert await admission.run("other", 1, lambda: 7) == 7
        finally:
            go.set()
        await asyncio.gather(*slow)
        assert await admission.run("slow", 1, lambda: 8) == 8

    asyncio.run(run())


def test_waiting_work_is_dropped_if_its_client_has_gone():
    class Gone:
        async def is_gone(self):
            return True

    async def run():
        admission, done = Admission(Settings(workers=256)), []
        work = [admission.run("m", 1, lambda: done.append(1), Gone()) for _ in range(5)]
        await asyncio.gather(*work, return_exceptions=True)
        assert len(done) == 2

    asyncio.run(run())


def test_the_loop_takes_only_so_much_work_in_one_turn():
    async def run():
        admission = Admission(Settings())
        assert not admission.fits_inline(0.01)
        assert 40 < sum(admission.fits_inline(0.001) for _ in range(1000)) < 60
        await asyncio.sleep(0)
        assert admission.fits_inline(0.001)

    asyncio.run(run())
