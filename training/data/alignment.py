"""Decides the periods that logs are joined over, and refuses clocks that disagree."""

from itertools import product

import numpy as np

from fewpair.model.cells.periods import HOUR, Periods
from fewpair.model.cells.zones import offset_text, wall_clock
from fewpair.model.errors import InputError
from fewpair.training.data.clocks import Comparison, Fit
from fewpair.training.data.logs import Log
from fewpair.training.tables.dates import stated_zone

# How many times the squared error must be lower at another shift: to refuse, and to say so.
_FAR_BETTER, _BETTER = 2.0, 1.25


def shared_periods(xs: list[Log], ys: list[Log], *, sure: bool) -> tuple[Periods | None, list[str]]:
    """None is for the stamps as they are. Clocks that the user is `sure` of only get a note."""
    compared = [
        Comparison(x, y) for x, y in product(xs, ys) if x is not y and np.isfinite(x.step + y.step)
    ]
    if not compared:
        return None, _zone_notes([*xs, *ys], confirmed=False)
    scans, chosen = (
        [each.shifted() for each in compared],
        [each.best_periods() for each in compared],
    )
    # The kind of table that tells most decides. Another, such as the weather's, may really lead y.
    main = int(np.argmin([min(each.error for each in scan.values()) for scan in scans]))
    notes, confirmed = [], False
    for each, scan, (_, fit) in zip(compared, scans, chosen, strict=True):
        if each.x.table.names != compared[main].x.table.names:
            continue
        shift = min(scan, key=lambda shift: scan[shift].error)
        if shift and scan[shift].beats(fit, _BETTER):
            problem = _shift_found(each, shift, scan[shift], fit)
            if not sure and scan[shift].beats(fit, _FAR_BETTER):
                raise InputError(f"on: {problem}: {_shift_fix(each, shift)}", field="zone")
            notes.append(f"{problem}: check their clocks")
        rivals = [own for shift, own in scan.items() if abs(shift) >= HOUR]
        confirmed |= bool(rivals) and all(fit.beats(own, 1.0) for own in rivals)
    # Among periods of that length, only a finer log shows where they start.
    periods = chosen[main][0]
    for each, (own, _) in zip(compared, chosen, strict=True):
        is_alike = periods and own and own.seconds == periods.seconds
        if own and is_alike and each.fine.is_finer(own) and not compared[main].fine.is_finer(own):
            periods = own
    return periods, notes + _zone_notes([*xs, *ys], confirmed=confirmed)


def _zone_notes(logs: list[Log], *, confirmed: bool) -> list[str]:
    """Beside stamps with a zone, those with none are in UTC only if the readings confirm it."""
    stated = [stated_zone(log.table, log.time) for log in logs]
    if True not in stated or False not in stated:
        return []
    zoned, bare = (logs[stated.index(each)].table.name for each in (True, False))
    if not confirmed:
        fix = f"give its `zone`, as in --zone {bare}=Europe/Rome or {bare}=UTC"
        raise InputError(f"on: {zoned} has a time zone, but {bare} has none: {fix}", field="zone")
    return [f"{bare} has no time zone, and its readings show that it is in UTC"]


def _shift_found(logs: Comparison, shift: float, better: Fit, fit: Fit) -> str:
    way, ratio = "behind" if shift > 0 else "ahead of", np.sqrt(fit.error / better.error)
    return (
        f"the clock of {logs.x.table.name} seems to be {abs(shift) / HOUR:g} h {way} that of "
        f"{logs.y.table.name}, since the error is {ratio:,.1f} times lower with that shift"
    )


def _shift_fix(logs: Comparison, shift: float) -> str:
    """The zones that would undo it."""
    both, changes = (logs.x, logs.y), (-shift, shift)
    firsts = [log.times[~np.isnan(log.times)][:1] for log in both]
    offsets = [(wall_clock(t, log.table.zone) - t)[0] for t, log in zip(firsts, both, strict=True)]
    bare = [
        at for at, log in enumerate(both) if stated_zone(log.table, log.time, own=True) is False
    ]
    if not bare:
        return "correct the stamps or, if y really follows x so late, give each table `zone` UTC"
    # The likeliest slip leaves one of them in UTC.
    moved = min(bare, key=lambda at: min(abs(offsets[1 - at]), abs(offsets[at] + changes[at])))
    offsets[moved] += changes[moved]
    zones = (f"{log.table.name}={offset_text(own)}" for log, own in zip(both, offsets, strict=True))
    named = "(a name such as Europe/Rome, if it has daylight saving)"
    return f"give each table's `zone` {named}, as in --zone {' '.join(zones)}"
