"""What a model keeps of each y column, and the interval that each cell of a number stands for."""

from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells import Spelling
from fewpair.model.columns import LabelColumn, NumberColumn, Outcomes, Transform
from fewpair.model.columns.outcomes import EMBEDDING, SPARE
from fewpair.model.columns.relations import Relation
from fewpair.training.data.limits import MIN_PAIRS
from fewpair.training.data.rows import Data
from fewpair.training.preprocess.ranges import Bounds, Shaped, is_designed, plain_y, shape_y
from fewpair.training.preprocess.relations import find_relations
from fewpair.training.preprocess.rough import (
    numbers_of,
    rough_features,
    shared_scale,
    standardised,
)
from fewpair.training.preprocess.transform_choice import choose_transforms
from fewpair.training.stats.ridge import left_out_errors
from fewpair.training.stats.transforms import forward


@dataclass(frozen=True)
class Described:
    outcomes: Outcomes
    shaped: list[Shaped]  # for each coordinate of u
    designed: list[int]  # the columns whose values were set by design
    bend_x: bool  # whether x may have asinh transforms


def describe_y(data: Data, *, plain: bool) -> Described:
    """With `plain`, numbers are only standardised."""
    side, y = data.y, data.y.cells
    numbers = [at for at in range(len(side.names)) if at not in side.labels]
    bounds = {at: data.bounds.get(at, (None, None)) for at in numbers}
    values = {at: y[~np.isnan(y[:, at]), at] for at in numbers}
    relations, designed, bend_x = [], [], not plain
    scale = None if plain else shared_scale(numbers_of(side, len(y)))
    shaped = {at: plain_y(side.names[at], values[at], bounds[at]) for at in numbers}
    shared = [Transform(centre=values[at].mean(), scale=scale) for at in numbers] if scale else []
    if len(shared) >= EMBEDDING:
        # Its columns mean nothing singly, so they get no bounds, levels or relations of their own.
        for at, transform in zip(numbers, shared, strict=True):
            points, column = forward(transform, values[at]), shaped[at].column
            column = column.model_copy(update={"transform": transform, "levels": None})
            shaped[at] = Shaped(column, points, points)
    elif numbers and not plain:
        relations = _relations(y, numbers)
        bounds |= _bounds_of_parts(relations, values) | data.bounds
        paired = y[: data.pairs, numbers]
        errors = _errors(rough_features(data.x, data.pairs), paired)
        by_numbers = _errors(standardised(numbers_of(data.x, data.pairs)), paired)
        for at, residuals in zip(numbers, by_numbers, strict=True):
            cells = values[at][: len(residuals)]
            designed += [at] * is_designed(cells, cells - residuals)
        transforms, bend_x = choose_transforms(data, numbers, raw=designed)
        for at, transform, residuals in zip(numbers, shared or transforms, errors, strict=True):
            residuals = residuals if len(residuals) else values[at] - values[at].mean()
            shaped[at] = (
                plain_y(side.names[at], values[at], bounds[at])
                if at in designed
                else shape_y(side.names[at], values[at], transform, residuals, bounds[at])
            )
    columns: list[NumberColumn | LabelColumn] = []
    for at, name in enumerate(side.names):
        if at in side.labels:
            columns.append(LabelColumn(name=name, categories=side.labels[at]))
        else:
            spelling, sentinels = side.spellings.get(at, Spelling()), side.sentinels.get(at, [])
            read = {"spelling": spelling, "sentinels": sentinels}
            columns.append(shaped[at].column.model_copy(update=read))
    intervals = [_with_missing(shaped[at], np.isnan(y[:, at])) for at in numbers]
    spare = _with_missing(Shaped(SPARE, np.zeros(0), np.zeros(0)), np.ones(len(y), bool))
    # Rescaling a draw must break nothing else that holds of y.
    unit_length = bool(scale) and not relations and all(_can_scale(shaped[at]) for at in numbers)
    outcomes = Outcomes(columns, relations, unit_length)
    return Described(outcomes, intervals or [spare], designed, bend_x)


def _can_scale(shaped: Shaped) -> bool:
    low, high = shaped.column.extremes
    is_free = (low == 0 or low <= -1) and (high == 0 or high >= 1)
    return is_free and (low == high or not (shaped.column.levels or shaped.column.whole))


def _relations(y: Floats, numbers: list[int]) -> list[Relation]:
    return [
        each.model_copy(update={"columns": [numbers[at] for at in each.columns]})
        for each in find_relations(y[:, numbers])
    ]


def _bounds_of_parts(relations: list[Relation], values: dict[int, Floats]) -> dict[int, Bounds]:
    """Columns that sum to a total, and are never negative, lie between 0 and that total."""
    return {
        at: (0.0, max(each.total, float(values[at].max())))
        for each in relations
        if set(each.coefficients) == {1} and all(values[at].min() >= 0 for at in each.columns)
        for at in each.columns
    }


def _errors(features: Floats, paired: Floats) -> list[Floats]:
    """A ridge's leave-one-out errors at each column's filled cells; none if those are too few."""
    if not np.isnan(paired).any():
        return list(left_out_errors(features, standardised(paired)).T * paired.std(axis=0)[:, None])
    return [
        _errors(features[rows], column[rows, None])[0] if rows.sum() >= MIN_PAIRS else np.zeros(0)
        for column, rows in zip(paired.T, ~np.isnan(paired.T), strict=True)
    ]


def _with_missing(shaped: Shaped, empty: np.ndarray) -> Shaped:
    """A missing value stands for any value."""
    lower, upper = np.outer([-np.inf, np.inf], np.ones(len(empty)))
    lower[~empty], upper[~empty] = shaped.lower, shaped.upper
    return replace(shaped, lower=lower, upper=upper)
