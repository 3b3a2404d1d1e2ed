"""What a model keeps of each x column. Only a pair can show what a cell means for y."""

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells import UNSEEN, Spelling
from fewpair.model.columns import (
    AnyColumn,
    CategoryColumn,
    IgnoredColumn,
    NumberColumn,
    TimeColumn,
    Transform,
)
from fewpair.training.data.limits import MAX_CATEGORIES, may_be_identifier
from fewpair.training.data.rows import Side
from fewpair.training.preprocess.cycles import periods_of
from fewpair.training.preprocess.rough import numbers_of, rough_features, shared_scale, standardised
from fewpair.training.stats.effects import has_effect
from fewpair.training.stats.ridge import left_out_errors
from fewpair.training.stats.transforms import fit_transform


def describe_x(
    side: Side, paired_y: Floats, *, bend: bool, plain: bool, zone: str | None
) -> tuple[list[AnyColumn], Floats]:
    """The columns, and the side's cells as they would parse them."""
    pairs, cells = len(paired_y), side.cells.copy()
    errors = _residuals(side, paired_y)
    columns: list[AnyColumn] = []
    shared = None if side.scales or plain else shared_scale(numbers_of(side, len(cells)))
    for index, name in enumerate(side.names):
        values = cells[:, index]
        if np.isnan(values[:pairs]).all() and index not in side.scales:
            columns.append(IgnoredColumn(name=name))
        elif index in side.times:
            others, y = rough_features(side, pairs), standardised(paired_y)
            if periods := periods_of(values[:pairs], others, y):
                columns.append(
                    TimeColumn(name=name, periods=periods, day_first=side.times[index], zone=zone)
                )
            else:
                columns.append(IgnoredColumn(name=name))
        elif index in side.labels:
            column, cells[:, index] = _category(name, values, side.labels[index], errors)
            columns.append(column)
        else:
            columns.append(_number(side, index, pairs, bend, shared))
    return columns, cells


def _residuals(side: Side, paired_y: Floats) -> Floats:
    """What the other columns leave of y, for those that may be identifiers to explain."""
    pairs = len(paired_y)
    untested = [index for index in side.labels if may_be_identifier(side.cells[:pairs, index])]
    if not untested:
        return paired_y
    return left_out_errors(rough_features(side, pairs, without=untested), standardised(paired_y))


def _number(side: Side, index: int, pairs: int, bend: bool, shared: float | None) -> AnyColumn:
    empty, name = np.isnan(side.cells[:, index]), side.names[index]
    known, had_empty = side.cells[~empty, index], bool(empty[:pairs].any())
    transform = fit_transform(known, bend and index not in side.scales)
    if scale := side.scales.get(index, shared):
        transform = Transform(centre=known.mean(), scale=scale)
    elif known.min() == known.max() and not had_empty and index not in side.scales:
        return IgnoredColumn(name=name)
    return NumberColumn(
        name=name,
        transform=transform,
        spelling=side.spellings.get(index, Spelling()),
        sentinels=side.sentinels.get(index, []),
        span=(known.min(), known.max()),
        had_empty=had_empty,
    )


def _category(
    name: str, values: Floats, labels: list[str], errors: Floats
) -> tuple[AnyColumn, Floats]:
    """Each label that a pair has gets a coordinate, and no other label is kept."""
    codes = np.where(np.isnan(values), len(labels), values).astype(int)
    counts, paired = np.bincount(codes), codes[: len(errors)]
    in_pairs = np.bincount(paired, minlength=len(counts))
    order = np.argsort(-in_pairs, kind="stable")[: min(np.count_nonzero(in_pairs), MAX_CATEGORIES)]
    if np.count_nonzero(counts) < 2 or np.count_nonzero(in_pairs) == len(paired):
        return IgnoredColumn(name=name), values
    if may_be_identifier(paired) and not has_effect(paired, errors):
        return IgnoredColumn(name=name), values
    ranks = np.where(np.arange(len(counts)) < len(labels), UNSEEN, np.nan)
    ranks[order] = np.arange(len(order))
    column = CategoryColumn(
        name=name,
        categories=[[*labels, None][code] for code in order],
        shares=(counts[order] / counts[order].sum()).tolist(),
    )
    return column, ranks[codes]
