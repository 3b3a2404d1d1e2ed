"""A quick look at how y follows x, for decisions that come before the fit."""

from collections.abc import Collection

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.training.data.rows import Side

UNLIKELY = 0.01  # the level of significance for judging rows
_MAX_INDICATORS, _SCALED_ROWS = 300, 5000
# How far a row's length may be from 1, as a share of the rows' spread. Half precision is within it.
_LENGTH_TOLERANCE = 0.02


def standardised(values: Floats) -> Floats:
    """[row, column], with an empty cell at its column's mean."""
    filled = ~np.isnan(values)
    counts = np.maximum(filled.sum(axis=0), 1)
    centred = np.where(filled, values - np.nansum(values, axis=0) / counts, 0.0)
    deviations = np.sqrt((centred**2).sum(axis=0) / counts)
    return centred / np.where(deviations > 0, deviations, 1.0)


def shared_scale(rows: Floats) -> float | None:
    """One deviation for all the columns, if every whole row has length 1.

    Such rows are directions, as embeddings are, and standardising would change their angles.
    """
    lengths = np.sqrt(np.vecdot(rows, rows))
    whole = np.flatnonzero(~np.isnan(lengths))
    some = rows[whole[:_SCALED_ROWS]]
    are_indicators = (some == some.round()).all()
    if len(whole) < 2 or rows.shape[1] < 2 or are_indicators:
        return None
    variances = some.var(axis=0)
    has_length_1 = abs(lengths[whole] - 1).max() < _LENGTH_TOLERANCE * np.sqrt(variances.sum())
    return float(np.sqrt(variances.mean())) if has_length_1 else None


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
