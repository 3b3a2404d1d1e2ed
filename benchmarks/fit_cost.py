"""The time and memory of one fit, in a process of its own."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import fewpair

Arguments = Callable[[], dict[str, Any]]


def fit_cost(arguments: Arguments) -> tuple[float, float]:
    """Seconds, and the peak gigabytes of that process, with the data in it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(_measured, arguments).result()


def _measured(arguments: Arguments) -> tuple[float, float]:
    given = arguments()
    start = time.perf_counter()
    fewpair.fit(*given.pop("tables", ()), **given)
    seconds = time.perf_counter() - start
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
