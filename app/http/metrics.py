"""Prometheus metrics. With several processes, they share files in PROMETHEUS_MULTIPROC_DIR."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import get_args

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from fewpair.app.errors import UnavailableError
from fewpair.app.store.jobs import JobState
from fewpair.app.store.store import Store
from fewpair.model.arrays import Flags

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

_own = CollectorRegistry()
_requests = Counter("fewpair_requests", "Requests answered.", ["route", "status"], registry=_own)
_latency = Histogram(
    "fewpair_request_seconds", "Time to answer.", ["route"], buckets=_BUCKETS, registry=_own
)
_rows = Counter("fewpair_rows", "Rows of x answered.", ["model"], registry=_own)
_unfamiliar = Counter(
    "fewpair_unfamiliar_rows", "Rows of x unlike the training data.", ["model"], registry=_own
)


@cache
def _of_route(route: str, status: int) -> tuple[Counter, Histogram]:
    return _requests.labels(route, str(status)), _latency.labels(route)


@lru_cache(1024)
def _of_model(model: str) -> tuple[Counter, Counter]:
    return _rows.labels(model), _unfamiliar.labels(model)


def count_request(route: str, status: int, seconds: float) -> None:
    requests, latency = _of_route(route, status)
    requests.inc()
    latency.observe(seconds)


def count_rows(model: str, unfamiliar: Flags) -> None:
    rows, flagged = _of_model(model)
    rows.inc(len(unfamiliar))
    if count := np.count_nonzero(unfamiliar):
        flagged.inc(int(count))


class _Training(Collector):
    """Read from the database, so every replica gives the same figures."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with suppress(UnavailableError):
            counts = self._store.jobs.counts()
            jobs = GaugeMetricFamily("fewpair_jobs", "Jobs in each state.", labels=["state"])
            for state in get_args(JobState):
                jobs.add_metric([state], counts.get(state, 0))
            yield jobs
            alive = len(self._store.workers.alive())
            yield GaugeMetricFamily("fewpair_training_workers", "Live workers.", alive)


def exposition(store: Store) -> bytes:
    served = MultiProcessCollector(None) if SHARED_FOLDER in os.environ else _own
    return generate_latest(served) + generate_latest(_Training(store))
