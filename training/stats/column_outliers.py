"""The outliers and missing-value codes of one column, judged by that column alone.

The search runs over the distinct values, and looks for a gap with few of them beyond it. So a
code counts once however often it recurs, and outliers can't mask each other.
"""

import math
import re

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.training.stats.transforms import fit_transform, forward, without_knot

_RECURS = 3  # rows with one value
# The gap before an outlier, in ranges of the other values. One range is enough if the value recurs.
_GAP = 3.0
# Up to one value in so many may be in the wrong unit, if the gap before them is this wide.
_WRONG_UNIT_ONE_IN, _WRONG_UNIT_GAP = 7, 30.0
# With fewer values or rows, their range says little of where the next may fall.
_ENOUGH = 20
_DOSE_RATIO = 10.5  # tenfold, with room for rounding

_CODE = re.compile(r"-?(99+[78]?(\.\d\d?)?|3276[78]|65535|214748364[78])")
# Surveys use these too. They may as well be real, so they must be a whole range away.
_SURVEY_CODE = re.compile(r"([5-8])\1+|9+[5-8]")
_MAX_CODES = 5  # at each end of a column
# The gap before a code that recurs: in steps between the nearest values, and in their range.
_CODE_STEPS, _CODE_GAP = 6, 0.05
# Negative values in more of the rows are real, like the losses of bets at even odds.
_MAX_NEGATIVE_SHARE = 0.4


def find_outliers(values: Floats) -> tuple[Flags, Flags]:
    """The outlying cells, and those among them that are codes for a missing value."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    outlying = np.zeros(len(distinct), bool)
    # Codes and outliers each widen the range by which the other is judged, so the search for
    # codes is repeated without the outliers.
    code = _codes(distinct, counts, outlying)
    outlying[~code] = _beyond_gaps(distinct[~code], counts[~code])
    code |= _codes(distinct, counts, outlying)
    # A zero that recurs is a real amount, such as a dry day's rain.
    outlying &= (distinct != 0) | (counts < _RECURS)
    return np.isin(values, distinct[outlying | code]), np.isin(values, distinct[code])


def _codes(distinct: Floats, counts: Integers, outlying: Flags) -> Flags:
    """Values such as 999, or −1 among amounts, that stand clear of the others."""
    recurs, negative = counts >= _RECURS, distinct < 0
    candidate, surveys = np.zeros((2, len(distinct)), bool)
    for places in (np.flatnonzero(outlying), np.flatnonzero(~outlying)):
        for at in {*places[:_MAX_CODES], *places[-_MAX_CODES:]}:
            candidate[at] = bool(_CODE.fullmatch(text := f"{distinct[at]:.10g}"))
            surveys[at] = not candidate[at] and bool(_SURVEY_CODE.fullmatch(text))
    candidate |= _above_a_scale(distinct, recurs, surveys, candidate | outlying)
    # Among prices that end in .99, 99.99 is one more.
    cents = np.isclose(distinct % 1, 0.99)
    if cents.sum() > len(distinct) / 2:
        candidate &= ~cents
    signed = negative & ~candidate
    rare = counts[signed].sum() < _MAX_NEGATIVE_SHARE * counts.sum()
    if rare and signed.sum() <= _MAX_CODES and recurs[signed].all():
        candidate |= signed
    rest = distinct[~candidate & ~outlying]
    if len(rest) < 2:
        return np.zeros(len(distinct), bool)
    below, above = rest[0] - distinct, distinct - rest[-1]
    low, high = (np.diff(end).mean() for end in (rest[:_CODE_STEPS], rest[-_CODE_STEPS:]))
    ranges = np.where(recurs, np.where(negative & (rest[0] >= 0), 0.0, _CODE_GAP), _GAP)
    needed = np.maximum(_CODE_STEPS * np.where(below > 0, low, high), ranges * np.ptp(rest))
    return candidate & (np.maximum(below, above) > needed)


def _above_a_scale(distinct: Floats, recurs: Flags, surveys: Flags, others: Flags) -> Flags:
    """Those of the `surveys` codes that lie a range above a scale of whole numbers in a row."""
    rest = distinct[~surveys & ~others]
    if len(rest) < 2 or (rest % 1).any() or np.median(np.diff(rest)) > 1:
        return np.zeros(len(distinct), bool)
    return surveys & (distinct - rest[-1] > np.where(recurs, 1.0, _GAP) * np.ptp(rest))


def _beyond_gaps(distinct: Floats, counts: Integers) -> Flags:
    size = len(distinct)
    if size <= 2:
        return np.zeros(size, bool)
    # More values than this beyond a gap are a second mode, unless they are in the wrong unit.
    few = (1 + math.isqrt(size)) // 2
    most = max(few, size // _WRONG_UNIT_ONE_IN)
    # Each end is judged first without all that may be outlying at the other, then without what was.
    low = high = min(most, size - few - 2)
    for _ in range(2):
        low, high = (
            _count_beyond_gap(-distinct[::-1][high:], counts[::-1][high:], few, most),
            _count_beyond_gap(distinct[low:], counts[low:], few, most),
        )
    return (np.arange(size) < low) | (np.arange(size) >= size - high)


def _count_beyond_gap(ordered: Floats, counts: Integers, few: int, most: int) -> int:
    """How many of the last values lie beyond the innermost gap that is wide enough."""
    cuts = np.arange(min(most, len(ordered) - 2), 0, -1)
    gaps, ranges = ordered[-cuts] - ordered[-cuts - 1], ordered[-cuts - 1] - ordered[0]
    for cut in cuts[gaps > ranges].tolist():
        inner, outer = ordered[:-cut], ordered[-cut:]
        if _is_apart(inner, counts, outer[0]) and (cut <= few or _in_wrong_unit(inner, outer)):
            return cut
    return 0


def _is_apart(inner: Floats, counts: Integers, first: float) -> bool:
    """Whether `first` is far above `inner`, both as they are and with their skew removed."""
    recurs, many = counts[len(inner)] >= _RECURS, len(inner) >= _ENOUGH
    small_sample = max(1.0, (_ENOUGH / counts[: len(inner)].sum()) ** 2)
    ranges = 1.0 if recurs and many else _GAP * small_sample
    if first - inner[-1] <= ranges * np.ptp(inner):
        return False
    amounts = not many and inner[0] >= 0
    if amounts and first / inner[-1] <= max(_DOSE_RATIO, inner[-1] / inner[inner > 0][0]):
        return False  # the next of a series of doses, or of a few counts
    ends = forward(without_knot(fit_transform(inner, True)), np.array([inner[0], inner[-1], first]))
    # The transform compresses the tail, so one range there stands for the usual gap.
    return bool(ends[2] - ends[1] > ranges / _GAP * (ends[1] - ends[0]))


def _in_wrong_unit(inner: Floats, outer: Floats) -> bool:
    """A change of unit scales the spread too, which a second mode doesn't. Unlike a heavy tail,
    it leaves a gap that is wider than the values beyond it are spread."""
    gap = outer[0] - inner[-1]
    wide = np.ptp(outer) > _GAP * np.ptp(inner)
    return bool(wide and gap > max(_WRONG_UNIT_GAP * np.ptp(inner), np.median(outer) - outer[0]))
