import asyncio

import numpy as np

from fewpair.app.serving.batching import Batcher
from fewpair.model.errors import InputError


def gathered(model, requests):
    async def run():
        batcher = Batcher()
        futures = [batcher.draw(model, *request) for request in requests]
        return await asyncio.gather(*futures, return_exceptions=True)

    return asyncio.run(run())


def test_merged_draws_follow_their_own_rows(plain):
    rows = [[2.0, -2.0], [-2.0, 2.0]]
    requests = [([rows[0]], None, 1), ([rows[1]], None, 1), ([rows[1]], ["x1", "x0"], 1)]
    draws = np.array([each.samples[0, 0] for each in gathered(plain, requests * 3000)])
    expected = plain.conditional([rows[0], rows[1], rows[0]]).summary()
    errors = (draws.reshape(3000, 3, 2).mean(axis=0) - expected.mean) / expected.std
    assert np.abs(errors).max() < 6 / np.sqrt(3000)
    assert np.abs((expected.mean[0] - expected.mean[1]) / expected.std[0]).max() > 0.3


def test_a_bad_request_fails_alone_and_counts_its_own_rows(plain):
    good, bad = gathered(plain, [([[0, 0]] * 3, None, 2), ([[0, 0], [0]], None, 2)])
    assert good.samples.shape == (3, 2, 2)
    assert isinstance(bad, InputError) and bad.row == 1
