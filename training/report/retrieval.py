"""For a wide y: whether a held-out pair's predicted mean finds its own y among many."""

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.training.preprocess.problem import Problem, WideY
from fewpair.training.report.contents import Retrieval

_CANDIDATES, _LEAST_CANDIDATES = 1000, 10


def retrieval_of(problem: Problem, means: tuple[Floats, Floats] | None) -> Retrieval | None:
    """`means` [pair, component] are out of fold: the fit's, and that of the pairs alone."""
    if (wide := problem.wide_y) is None or means is None:
        return None
    paired, unpaired = np.split(np.arange(len(wide.observed)), [problem.pairs])
    rows = np.r_[paired[:_CANDIDATES], unpaired[:_CANDIDATES]]
    u = wide.y.numbers.encode(wide.y.numbers_of(wide.observed[rows]))
    centre = np.nansum(u, axis=0) / np.isfinite(u).sum(axis=0).clip(min=1)
    candidates = np.nan_to_num(u - centre)
    candidates /= np.linalg.norm(candidates, axis=1, keepdims=True) + 1e-300
    # A prediction leans towards the pairs that it came from, so they are no fair rivals.
    blocks = problem.folds.blocks[:_CANDIDATES]
    rivals = np.ones((len(blocks), len(rows)), bool)
    rivals[:, : len(blocks)] = blocks[:, None] == blocks
    rivals &= rivals.cumsum(axis=1) <= _CANDIDATES
    count = int(np.median(rivals.sum(axis=1)))
    if count < _LEAST_CANDIDATES or not np.ptp(np.nan_to_num(u), axis=0).any():
        return None

    def top1(wide: WideY, components: Floats) -> float:
        predicted = wide.base + components @ wide.low_rank.loadings.T + wide.low_rank.centre
        scores = np.where(rivals, (predicted[:_CANDIDATES] - centre) @ candidates.T, -np.inf)
        # A copy of the right row is right too.
        return float(np.isclose(scores.diagonal(), scores.max(axis=1), 1e-9, 0).mean())

    return Retrieval(
        top1=top1(wide, means[0]),
        pairs_alone=top1(wide.pairs_alone or wide, means[1]),
        candidates=count,
    )
