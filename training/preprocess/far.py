"""The cells of one column that lie far from the rest of it.

The search runs over the distinct values, and looks for a gap with few of them beyond it. So a
sentinel counts once however often it recurs, and outliers can't hide each other.
"""

import re

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.training.preprocess.transforms import fit_transform, forward

REPEATS = 3
# A gap, in ranges of the values within it. A value that recurs needs less: chance doesn't repeat.
_GAP, _GAP_IF_REPEATED, _GAP_IF_MANY = 3.0, 1.0, 30.0
# With fewer values or rows, their range says little of where the next may fall.
_ENOUGH = 20
# The gap before a code, in steps between the nearest values.
_STEPS_TO_CODE = 6.0
_CODE = re.compile(r"-?(99+[78]?(\.\d\d?)?|3276[78]|65535|214748364[78])")


def far_cells(values: Floats) -> tuple[Flags, Flags]:
    """The cells that need explaining, and those of them that are codes, which nothing explains."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    far = np.zeros(len(distinct), bool)
    # A code may hide a slip, and a slip a code.
    code = _codes(distinct, counts, far)
    far[~code] = _beyond_gaps(distinct[~code], counts[~code])
    code |= _codes(distinct, counts, far)
    # Zero is an amount in its own right, as in a dry day.
    far &= (distinct != 0) | (counts < REPEATS)
    return np.isin(values, distinct[far | code]), np.isin(values, distinct[code])


def _codes(distinct: Floats, counts: Integers, far: Flags) -> Flags:
    """Values such as 999, or −1 among amounts, that stand clear of the others."""
    recurs, negative = counts >= REPEATS, distinct < 0
    looks = np.zeros(len(distinct), bool)
    for at in {*range(len(distinct))[:10], *range(len(distinct))[-10:]}:
        looks[at] = bool(_CODE.fullmatch(f"{distinct[at]:.10g}"))
    # Prices end in .99 too.
    cents = np.isclose(distinct % 1, 0.99)
    if cents.sum() > len(distinct) / 2:
        looks &= ~cents
    signs = negative & ~looks
    # A loss that is the rule, as in betting, is no code.
    if signs.sum() <= 5 and recurs[signs].all() and counts[signs].sum() < 0.4 * counts.sum():
        looks |= signs
    rest = distinct[~looks & ~far]
    if len(rest) < 2:
        return np.zeros(len(distinct), bool)
    below, above = rest[0] - distinct, distinct - rest[-1]
    steps = np.where(below > 0, np.diff(rest[:6]).mean(), np.diff(rest[-6:]).mean())
    ranges = np.where(recurs, np.where(negative & (rest[0] >= 0), 0.0, 0.05), _GAP)
    needed = np.maximum(_STEPS_TO_CODE * steps, ranges * np.ptp(rest))
    return looks & (np.maximum(below, above) > needed)


def _beyond_gaps(distinct: Floats, counts: Integers) -> Flags:
    size = len(distinct)
    if size < 3:
        return np.zeros(size, bool)
    few = min(int(max(2 + np.log2(size) / 2, size / 200)), size // 3)
    # Each end is judged first without all that may be far at the other, then without what was.
    low = high = min(max(few, size // 8), size - few - 2)
    for _ in range(2):
        low, high = (
            _cut(-distinct[::-1][high:], counts[::-1][high:], few),
            _cut(distinct[low:], counts[low:], few),
        )
    return (np.arange(size) < low) | (np.arange(size) >= size - high)


def _cut(ordered: Floats, counts: Integers, few: int) -> int:
    """How many of the last values lie beyond a gap: the innermost, which takes all beyond it."""
    cuts = np.arange(min(max(few, len(ordered) // 7), len(ordered) - 2), 0, -1)
    gaps, ranges = ordered[-cuts] - ordered[-cuts - 1], ordered[-cuts - 1] - ordered[0]
    for cut in cuts[gaps > _GAP_IF_REPEATED * ranges].tolist():
        inner, outer = ordered[:-cut], ordered[-cut:]
        if _apart(inner, counts, outer[0]) and (cut <= few or _slipped(inner, outer)):
            return cut
    return 0


def _apart(inner: Floats, counts: Integers, first: float) -> bool:
    """Whether `first` is far above `inner`, even for values of that skew."""
    repeated, many = counts[len(inner)] >= REPEATS, len(inner) >= _ENOUGH
    small_sample = max(1.0, (_ENOUGH / counts[: len(inner)].sum()) ** 2)
    reach = _GAP_IF_REPEATED if repeated and many else _GAP * small_sample
    if first - inner[-1] <= reach * np.ptp(inner):
        return False
    amounts = not many and inner[0] >= 0
    if amounts and first / inner[-1] <= max(10.5, inner[-1] / inner[inner > 0][0]):
        return False  # the next of a series of doses, or of a few counts
    ends = forward(fit_transform(inner, bend=True), np.array([inner[0], inner[-1], first]))
    return bool(ends[2] - ends[1] > reach / 3 * (ends[1] - ends[0]))


def _slipped(inner: Floats, outer: Floats) -> bool:
    """Whether many far values are in another unit. A second mode is narrow, and a tail has no
    gap before it that is wider than itself."""
    gap = outer[0] - inner[-1]
    wide = np.ptp(outer) > _GAP * np.ptp(inner)
    return bool(wide and gap > max(_GAP_IF_MANY * np.ptp(inner), np.median(outer) - outer[0]))
