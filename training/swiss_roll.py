"""The paper's Swiss-roll problem, in which y given x has two modes."""

import numpy as np

from fewpair.model.arrays import Floats

_BATCH = 64
_REGULARISATION = 0.05
_SINKHORN_STEPS = 100


def draw_x(rows: int, rng: np.random.Generator) -> Floats:
    return rng.standard_normal((rows, 2))


def draw_y(rows: int, rng: np.random.Generator) -> Floats:
    angle = rng.uniform(1.5 * np.pi, 4.5 * np.pi, (rows, 1))
    return (angle * np.c_[np.cos(angle), np.sin(angle)] + 0.8 * draw_x(rows, rng)) / 7.5


def draw_pairs(rows: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each pair is drawn from the Sinkhorn plan between fresh batches of x and y."""
    pairs = np.empty((2, rows, 2))
    for row in range(rows):
        x, y = draw_x(_BATCH, rng), draw_y(_BATCH, rng)
        turned = np.c_[-y[:, 1], y[:, 0]]
        cost = np.linalg.norm([x[:, None] - turned, x[:, None] + turned], axis=3).min(axis=0)
        kernel, scaling = np.exp(-cost / _REGULARISATION), np.ones(_BATCH)
        for _ in range(_SINKHORN_STEPS):
            scaling = 1 / (kernel.T @ (1 / (kernel @ scaling)))
        plan = kernel[0] * scaling
        pairs[:, row] = x[0], y[rng.choice(_BATCH, p=plan / plan.sum())]
    return pairs[0], pairs[1]


def table(pairs: int = 128, unpaired: int = 1024, seed: int = 0) -> dict[str, Floats]:
    """Columns x_1, x_2, y_1 and y_2: pairs, then rows with only x, then rows with only y."""
    rng = np.random.default_rng(seed)
    x, y = draw_pairs(pairs, rng)
    empty = np.full((unpaired, 2), np.nan)
    cells = np.c_[np.r_[x, draw_x(unpaired, rng), empty], np.r_[y, empty, draw_y(unpaired, rng)]]
    return dict(zip(["x_1", "x_2", "y_1", "y_2"], cells.T, strict=True))
