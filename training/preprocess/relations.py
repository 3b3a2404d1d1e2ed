"""Finds the exact linear relations among y's columns.

Each column is regressed on the earlier ones. Where little is left, the regression proposes a
relation, which is kept only if every row obeys it and independent columns would not have. A sum,
a difference or a change of unit may miss by its cells' rounding; any other must be exact.
"""

from collections.abc import Iterator

import numpy as np

from fewpair.model.arrays import MAX_MAGNITUDE, Flags, Floats, Integers
from fewpair.model.columns.relations import PRECISION, Relation
from fewpair.training.data.selection import WIDE

_MAX_ROWS = 1000  # for proposing a relation; all rows check it
_SPARE_ROWS = 5  # beyond a regression's coefficients
# A column or a sum is nearly determined if its error is within this share of its deviation.
_DETERMINED = 0.1
_EVIDENCE = 10.0  # nats against chance, for a relation and for each term or digit of it
_DIGITS = 15  # of float64
_MAX_FLOAT32 = float(np.finfo(np.float32).max)


def find_relations(y: Floats) -> list[Relation]:
    """Independent relations among the columns of y [row, column], with NaN for missing values."""
    varying = np.flatnonzero(np.fmax.reduce(y) > np.fmin.reduce(y))
    y, width = y[:, varying], len(varying)
    found = _search(y) if width <= WIDE else []
    # It needs no regression, and so works with any number of rows.
    if not any(min(each.coefficients) > 0 for each in found):
        found += _new(_checked(y, np.ones(width), searched=False), found, width)
    return [e.model_copy(update={"columns": varying[e.columns].tolist()}) for e in found]


def _search(y: Floats) -> list[Relation]:
    width = y.shape[1]
    sample = y[:: len(y) // _MAX_ROWS + 1]
    left = np.array([_unexplained(sample, at) for at in range(width)])
    # In a smooth signal most channels follow from their neighbours, to within any rounding.
    if (left < _DETERMINED).sum() > width / 2 + _SPARE_ROWS:
        return []
    found: list[Relation] = []
    for target in np.flatnonzero(left < 0.5).tolist():
        dependent = {each.columns[-1] for each in found}
        earlier = [at for at in range(target) if at not in dependent]
        for coefficients in _proposals(sample, target, earlier):
            if new := _new(_checked(y, coefficients, searched=True), found, width):
                found += new
                break
    return found


def _new(relation: Relation | None, found: list[Relation], width: int) -> list[Relation]:
    """The relation, unless it follows from those already found."""
    if relation is None:
        return []
    matrix = np.zeros((len(found) + 1, width))
    for row, each in zip(matrix, [*found, relation], strict=True):
        row[each.columns] = each.coefficients
    matrix /= abs(matrix).max(axis=0) + 1e-300
    return [relation] if np.linalg.matrix_rank(matrix, PRECISION) > len(found) else []


def _filled(y: Floats, columns: Integers | list[int]) -> Flags:
    return np.asarray(~np.isnan(y[:, columns]).any(axis=1))


def _predictor_sets(y: Floats, target: int, earlier: list[int]) -> Iterator[list[int]]:
    """As many earlier columns as the complete rows allow, nearest first; then the best single."""
    filled = ~np.isnan(y)
    chosen: list[int] = []
    rows = filled[:, target]
    for at in reversed(earlier):
        kept, needed = rows & filled[:, at], len(chosen) + _SPARE_ROWS
        if kept.sum() >= max(needed, min(rows.sum(), 2 * needed)):
            chosen, rows = [*chosen, at], kept
    if not chosen:
        return
    yield chosen
    both = filled[:, earlier] & filled[:, [target]]
    first, second = (_centred(np.where(both, y[:, at], np.nan)) for at in (earlier, [target]))
    lengths = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0) + 1e-300
    correlations = abs((first * second).sum(axis=0)) / lengths * (both.sum(axis=0) >= _SPARE_ROWS)
    yield [earlier[correlations.argmax()]]


def _centred(values: Floats) -> Floats:
    """With 0 for a missing value."""
    counts = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    return np.nan_to_num(values - np.nansum(values, axis=0) / counts)


def _regression(y: Floats, target: int, predictors: list[int]) -> tuple[Floats, Floats, float]:
    """Slopes, their t-statistics, and the error as a share of the target's deviation."""
    cells = _centred(y[_filled(y, [*predictors, target])][:, [*predictors, target]])
    lengths = np.linalg.norm(cells, axis=0)
    if not lengths[-1]:
        return np.zeros(len(predictors)), np.zeros(len(predictors)), 1.0
    lengths[lengths == 0] = 1.0
    features, response = cells[:, :-1] / lengths[:-1], cells[:, -1] / lengths[-1]
    inverse = np.linalg.pinv(features)
    slopes = inverse @ response
    freedom = max(len(cells) - len(predictors) - 1, 1)
    error = np.linalg.norm(response - features @ slopes) / np.sqrt(freedom) + 1e-14
    statistics = slopes / (error * np.linalg.norm(inverse, axis=1) + 1e-300)
    return slopes * lengths[-1] / lengths[:-1], statistics, float(error * np.sqrt(len(cells) - 1))


def _unexplained(y: Floats, target: int) -> float:
    sets = _predictor_sets(y, target, list(range(target)))
    return min((_regression(y, target, each)[2] for each in sets), default=1.0)


def _proposals(y: Floats, target: int, earlier: list[int]) -> Iterator[Floats]:
    """Coefficients [column] of relations that the target may be in, the simplest kind first."""
    for predictors in _predictor_sets(y, target, earlier):
        yield _improved(y, target, _signs(y, target, predictors))
        significant = abs(_regression(y, target, predictors)[1]) > _EVIDENCE
        if kept := np.array(predictors)[significant].tolist():
            coefficients = np.zeros(y.shape[1])
            coefficients[kept], coefficients[target] = -_regression(y, target, kept)[0], 1.0
            yield _shortened(y, coefficients)


def _signs(y: Floats, target: int, predictors: list[int]) -> Floats:
    """A regression with coefficients of −1, 0 or 1, by Babai's nearest-plane rounding."""
    cells = _centred(y[_filled(y, [*predictors, target])])
    # The widest column's coefficient is the surest, so it is rounded first.
    order = [*sorted(predictors, key=lambda at: cells[:, at].std()), target]
    triangle, signs = np.linalg.qr(cells[:, order], mode="r"), np.zeros(y.shape[1])
    signs[target] = 1.0
    for at, row in reversed(list(enumerate(triangle[: len(predictors)]))):
        pull = row @ signs[order] * row[at]
        signs[order[at]] = -np.sign(pull) * (abs(pull) > row[at] ** 2 / 2)
    return signs


def _improved(y: Floats, target: int, signs: Floats) -> Floats:
    """Adds or drops one term at a time, such as a trace that comes later or an idle column."""
    cells = _centred(y[_filled(y, np.flatnonzero(signs))])
    squares, signs = (cells**2).sum(axis=0), signs.copy()
    floor = (PRECISION**2) ** 2 * squares[target] + 1e-300
    options = np.array([[-1.0], [0.0], [1.0]])
    for _ in signs:
        misses, steps = cells @ signs, options - signs
        errors = misses @ misses + 2 * steps * (misses @ cells) + steps**2 * squares
        costs = len(cells) * np.log(np.maximum(errors, floor)) + _EVIDENCE * (
            abs(options) - abs(signs)
        )
        unchanged = costs[int(signs[target]) + 1, target]
        costs[:, target] = np.inf
        option, at = np.unravel_index(costs.argmin(), costs.shape)
        if costs[option, at] >= unchanged:
            break
        signs[at] = options[option, 0]
    return signs


def _rounded(values: Floats, digits: int) -> Floats:
    """To significant digits."""
    return np.array([float(f"{each:.{digits}g}") for each in values])


def _shortened(y: Floats, coefficients: Floats) -> Floats:
    """The shortest decimals that fit as well, with any one term's coefficient as 1."""
    columns = np.flatnonzero(coefficients)
    cells, fitted = _centred(y[_filled(y, columns)][:, columns]), coefficients[columns]
    allowed = (cells @ fitted).std() * np.exp(_EVIDENCE / len(cells) / 2)
    allowed += PRECISION**2 * abs(cells * fitted).max(initial=0)
    for digits in range(1, _DIGITS):
        for unit in fitted[::-1]:
            short = _rounded(fitted / unit, digits)
            if (cells @ short).std() * abs(unit) <= allowed:
                shortened = np.zeros(len(coefficients))
                shortened[columns] = short
                return shortened
    return coefficients


def _checked(y: Floats, coefficients: Floats, *, searched: bool) -> Relation | None:
    """The relation with these coefficients, if all the rows bear it out."""
    columns = np.flatnonzero(coefficients)
    cells, coefficients = y[:, columns][_filled(y, columns)], coefficients[columns]
    if min(cells.shape) < 2 or abs(np.log(abs(coefficients))).max() > np.log(MAX_MAGNITUDE):
        return None
    terms = cells * coefficients
    sums, sizes = terms.sum(axis=1), abs(terms).sum(axis=1)
    spread = np.sqrt(terms.var(axis=0).sum())
    if sums.std() >= _DETERMINED * spread or sizes.max() > MAX_MAGNITUDE:
        return None
    total = _shortest(sums.mean(), sums.std() + PRECISION**2 * sizes.mean())
    misses, is_sum = abs(sums - total), bool((abs(coefficients) == 1).all())
    # Small beside the spread too: in columns far from 0, such as times, any miss is a small share.
    exact = PRECISION * (sizes + sizes.mean()).clip(max=spread / np.sqrt(PRECISION))
    tolerance = 2 * misses.max()
    if (misses > exact).any():
        rounding = exact + _resolutions(cells) @ abs(coefficients) / 2
        if not (is_sum or len(columns) == 2) or (misses > rounding).any():
            return None
        tolerance = rounding.max()
    # A fitted coefficient uses up a row, and a repeated row does not test it again.
    tests = len(cells) - 1 if is_sum else len(np.unique(cells, axis=0)) - len(columns)
    tried = searched * min(len(columns) * np.log(2 * y.shape[1]), y.shape[1] * np.log(3))
    if -tests * np.log(_chance(terms, total, misses.max() + exact.min())) < _EVIDENCE + tried:
        return None
    sign = np.sign(np.sign(coefficients).sum()) or np.sign(coefficients[0])
    return Relation(
        columns=columns.tolist(),
        coefficients=(sign * coefficients).tolist(),
        total=sign * total + 0.0,
        tolerance=tolerance,
    )


def _shortest(value: float, slack: float) -> float:
    """The shortest decimal within `slack` of the value."""
    decimals = (float(f"{value:.{digits}g}") for digits in range(1, _DIGITS))
    return next((each for each in (0.0, *decimals) if abs(each - value) <= slack), value)


def _chance(terms: Floats, total: float, slack: float) -> float:
    """How often a row would obey the relation if its columns were independent."""
    rows = np.random.default_rng(0).integers(len(terms), size=(_MAX_ROWS, terms.shape[1]))
    obeyed = abs(np.take_along_axis(terms, rows, axis=0).sum(axis=1) - total) <= slack
    return float(obeyed.sum() + 1) / (_MAX_ROWS + 1)


def _resolutions(cells: Floats) -> Floats:
    """The step to which each cell [row, column] was rounded, or 0 if it shows none.

    A column has either one step, or a fixed number of significant digits.
    """
    sample, steps = cells[:_MAX_ROWS], np.zeros(cells.shape[1])
    decades = 10.0 ** np.floor(np.log10(abs(cells) + 1 / MAX_MAGNITUDE))
    top, relative = decades.max(axis=0), np.zeros(cells.shape[1])
    is_float32 = (sample.clip(-_MAX_FLOAT32, _MAX_FLOAT32).astype(np.float32) == sample).all(axis=0)
    precision = np.where(is_float32, np.finfo(np.float32).eps, PRECISION**2)

    def in_units(units: Floats) -> tuple[Integers, Flags]:
        """The nearest multiples, and whether each column is just those."""
        counts = sample / units
        nearest, slack = np.rint(counts), np.minimum(precision * abs(counts), _DETERMINED)
        return nearest.astype(np.int64), np.asarray((abs(counts - nearest) <= slack).all(axis=0))

    for digits in reversed(range(_DIGITS)):
        counts, fits = in_units(top / 10**digits)
        steps[fits] = (np.gcd.reduce(counts) * top / 10**digits)[fits]
        relative[in_units(decades[:_MAX_ROWS] / 10**digits)[1]] = 10.0**-digits
    return np.maximum(steps, decades * relative)
