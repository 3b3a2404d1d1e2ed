"""What a model keeps of each y column, and the interval that each cell of a number stands for."""

from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells import Spelling
from fewpair.model.columns import LabelColumn, NumberColumn, Outcomes
from fewpair.model.columns.outcomes import SPARE
from fewpair.model.columns.relations import Relation
from fewpair.training.data.limits import MIN_PAIRS
from fewpair.training.data.rows import Data
from fewpair.training.preprocess.ranges import Shaped, is_designed, plain_y, shape_y
from fewpair.training.preprocess.relations import find_shares
from fewpair.training.preprocess.rough import numbers_of, rough_features, standardised
from fewpair.training.preprocess.straightness import choose_transforms
from fewpair.training.stats.ridge import left_out_errors

_LEAST_WHOLE_ROWS = 3


@dataclass(frozen=True)
class Described:
    outcomes: Outcomes
    shaped: list[Shaped]  # for each coordinate of u
    designed: list[int]  # the columns whose values were set by design
    bend_x: bool  # whether x may be bent


def describe_y(data: Data, *, plain: bool) -> Described:
    """With `plain`, numbers are only standardised."""
    side, y = data.y, data.y.cells
    numbers = [at for at in range(len(side.names)) if at not in side.labels]
    bounds = {at: data.bounds.get(at, (None, None)) for at in numbers}
    values = {at: y[~np.isnan(y[:, at]), at] for at in numbers}
    shares, designed, bend_x = [], [], not plain
    shaped = {at: plain_y(side.names[at], values[at], bounds[at]) for at in numbers}
    if numbers and not plain:
        shares = _shares(y, numbers)
        for each in shares:
            bounds |= {at: (0.0, each.total) for at in each.columns if at not in data.bounds}
        paired = y[: data.pairs, numbers]
        errors = _errors(rough_features(data.x, data.pairs), paired)
        by_numbers = _errors(standardised(numbers_of(data.x, data.pairs)), paired)
        for at, own in zip(numbers, by_numbers, strict=True):
            designed += [at] * is_designed(values[at][: len(own)], values[at][: len(own)] - own)
        transforms, bend_x = choose_transforms(data, numbers, straight=designed)
        for at, transform, own in zip(numbers, transforms, errors, strict=True):
            own = own if len(own) else values[at] - values[at].mean()
            shaped[at] = (
                plain_y(side.names[at], values[at], bounds[at])
                if at in designed
                else shape_y(side.names[at], values[at], transform, own, bounds[at])
            )
    columns: list[NumberColumn | LabelColumn] = []
    for at, name in enumerate(side.names):
        if at in side.labels:
            columns.append(LabelColumn(name=name, categories=side.labels[at]))
        else:
            spelling, sentinels = side.spellings.get(at, Spelling()), side.sentinels.get(at, [])
            read = {"spelling": spelling, "sentinels": sentinels}
            columns.append(shaped[at].column.model_copy(update=read))
    whole = [_with_gaps(shaped[at], np.isnan(y[:, at])) for at in numbers]
    spare = _with_gaps(Shaped(SPARE, np.zeros(0), np.zeros(0)), np.ones(len(y), bool))
    return Described(Outcomes(columns, shares), whole or [spare], designed, bend_x)


def _shares(y: Floats, numbers: list[int]) -> list[Relation]:
    whole = y[:, numbers][~np.isnan(y[:, numbers]).any(axis=1)]
    found = find_shares(whole) if len(whole) >= _LEAST_WHOLE_ROWS else []
    return [Relation(columns=[numbers[at] for at in e.columns], total=e.total) for e in found]


def _errors(features: Floats, paired: Floats) -> list[Floats]:
    """A rough regression's at each column's filled cells; none if those are too few."""
    if not np.isnan(paired).any():
        return list(left_out_errors(features, standardised(paired)).T * paired.std(axis=0)[:, None])
    return [
        _errors(features[own], column[own, None])[0] if own.sum() >= MIN_PAIRS else np.zeros(0)
        for column, own in zip(paired.T, ~np.isnan(paired.T), strict=True)
    ]


def _with_gaps(shaped: Shaped, empty: np.ndarray) -> Shaped:
    """An empty cell stands for any value."""
    lower, upper = np.outer([-np.inf, np.inf], np.ones(len(empty)))
    lower[~empty], upper[~empty] = shaped.lower, shaped.upper
    return replace(shaped, lower=lower, upper=upper)
