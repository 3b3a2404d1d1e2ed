"""Time zones, and the way between a moment and what a zone's clocks show. All are in seconds."""

import datetime
import re
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from pydantic import AfterValidator

from fewpair.model.arrays import Floats
from fewpair.model.cells.text import quoted

_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+])([01]?\d):?([0-5]\d)?", re.IGNORECASE | re.ASCII)
_QUARTER = 900  # clocks change only on the quarter of an hour
_EPOCH = datetime.datetime(1970, 1, 1)
_YEARS_2_TO_9998 = -6.2e10, 2.533e11


def zone_of(name: str) -> datetime.tzinfo:
    if name.upper() in ("Z", "UTC", "GMT"):
        return datetime.UTC
    if found := _OFFSET.fullmatch(name.replace("−", "-")):
        offset = datetime.timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return datetime.timezone(-offset if found[1] == "-" else offset)
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        message = f"{quoted(name)} is no time zone: write one as America/New_York, UTC or -05:00"
        raise ValueError(message) from None


def _checked(name: str) -> str:
    zone_of(name)
    return name


Zone = Annotated[str, AfterValidator(_checked)]


def wall_clock(moments: Floats, zone: str | None) -> Floats:
    return moments + _offsets(moments, zone, local=False) if zone else moments


def moments_at(wall: Floats, zone: str | None) -> Floats:
    """An hour that the clocks show twice is taken as the first."""
    return wall - _offsets(wall, zone, local=True) if zone else wall


def offset_text(seconds: float) -> str:
    hours, minutes = divmod(round(abs(seconds) / 60), 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}"


def _offsets(seconds: Floats, zone: str, *, local: bool) -> Floats | float:
    """How far the zone is ahead of UTC, at times on its own clock if they are `local`."""
    info = zone_of(zone)
    if (fixed := info.utcoffset(None)) is not None:
        return fixed.total_seconds()
    quarters = np.nan_to_num(seconds).clip(*_YEARS_2_TO_9998) // _QUARTER * _QUARTER
    distinct, inverse = np.unique(quarters, return_inverse=True)
    times = (_EPOCH + datetime.timedelta(seconds=each) for each in distinct.tolist())
    zoned = (each.replace(tzinfo=info) for each in times)
    offsets = ((each if local else info.fromutc(each)).utcoffset() for each in zoned)
    return np.array([each.total_seconds() if each else 0.0 for each in offsets])[inverse]
