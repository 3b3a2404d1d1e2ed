"""A quick look at how y follows x, for decisions that come before the fit."""

from collections.abc import Collection

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.training.data.rows import Side

# Levels of significance. The first is for adding to the model, and the second for judging rows.
FALSE_ALARM, UNLIKELY = 0.001, 0.01
_MAX_INDICATORS = 300


def standardised(values: Floats) -> Floats:
    """[row, column], with an empty cell at its column's mean."""
    filled = ~np.isnan(values)
    counts = np.maximum(filled.sum(axis=0), 1)
    centred = np.where(filled, values - np.nansum(values, axis=0) / counts, 0.0)
    deviations = np.sqrt((centred**2).sum(axis=0) / counts)
    return centred / np.where(deviations > 0, deviations, 1.0)


def numbers_of(side: Side, rows: int) -> Floats:
    """The first rows of the columns that hold numbers."""
    return np.delete(side.cells[:rows], [*side.labels, *side.times], axis=1)


def rough_features(side: Side, rows: int, without: Collection[int] = ()) -> Floats:
    """The first rows' standardised numbers, and indicators of the categories that repeat."""
    blocks = [standardised(numbers_of(side, rows))]
    if side.scales:
        # A block's components, which come last, keep their relative scales.
        scales, cells = np.array(list(side.scales.values())), side.cells[:rows, list(side.scales)]
        spreads = np.sqrt(np.nan_to_num(np.nanvar(cells, axis=0)))
        blocks[0][:, -len(scales) :] *= np.where(scales > 0, spreads / (scales + 1e-300), 1.0)
    for index in (each for each in side.labels if each not in without):
        codes, counts = np.unique(
            np.nan_to_num(side.cells[:rows, index], nan=-1), return_counts=True
        )
        common = codes[np.argsort(-counts)[: min(_MAX_INDICATORS, (counts > 1).sum())]]
        blocks.append((side.cells[:rows, index, None] == common).astype(float))
    return np.hstack(blocks)
