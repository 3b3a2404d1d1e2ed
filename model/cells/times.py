"""A column of dates or time stamps as seconds since 1970. A stamp is a date, and then a clock."""

import datetime
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells.labels import parse_labels
from fewpair.model.cells.missing import Missing
from fewpair.model.cells.text import (
    EMPTY_MARKERS,
    CellError,
    Cells,
    label,
    listed,
    quoted,
    respell,
    spell,
)
from fewpair.model.cells.zones import moments_at, offset_text, wall_clock, zone_of

DAY = 86400.0
_FLAGS = re.IGNORECASE | re.ASCII
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>[a-z]{3})[a-z]*\.?"
_FORMS = (
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)(?!\d)日?",
    r"(?P<first>\d\d?)[-/](?P<second>\d\d?)(?:[-/](?=\d{4})|/)(?P<year>\d{4}|\d\d)(?!\d)",
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})(?!\d)",
    # Only before a time of day, since 10.03.04 may itself be one.
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d\d)(?=,? )",
    rf"{_DAY}[- ]{_MONTH}[- ](?P<year>\d{{4}}|\d\d)(?!\d)",
    rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})(?!\d)",
    r"(?P<year>(?:19|20)\d\d)(?P<month>0[1-9]|1[0-2])(?P<day>0[1-9]|[12]\d|3[01])",
    r"(?P<year>\d{4})-(?P<month>0[1-9]|1[0-2])(?![-\d])",
)
_DATES = [re.compile(form, _FLAGS) for form in _FORMS]
_ANY_FORM = re.sub(r"\?P<\w+>", "?:", "|".join(_FORMS))
_STAMP = re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({_ANY_FORM})(.*)", _FLAGS)
_CLOCK = re.compile(
    r"(?:[T_:]|,? +)?(?P<hour>\d\d?)"
    r"(?:[:.]?(?P<minute>[0-5]\d)(?:[:.]?(?P<seconds>(?:[0-5]\d|60)(?:[.,]\d+)?))?)?"
    r" ?(?:(?P<half>[AP])\.?M\.?)? ?(?P<zone>Z|UTC|GMT|[-+][01]\d(?::?[0-5]\d)?)?",
    _FLAGS,
)
# These may as well be numbers or labels: 202401311430, 20240131_0001, 2023-11, 2024-01-31_02.
_DOUBTFUL = re.compile(r"[\d_]+|\d{4}-\d\d|[\d./-]+[_ ]\d+", re.ASCII)
_COMPACT = re.compile(rf"{_FORMS[-2]}(?:(?:[01]\d|2[0-4])(?:[0-5]\d){{0,2}})?", re.ASCII)
_NUMBER = re.compile(r"\d+(\.\d+)?(e\+?\d+)?", _FLAGS)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DAYS_TO_1970, _SPREADSHEET_DAYS = 25569, (2e4, 8e4)
_FIX = "as in 2024-01-31 or 2024-01-31 14:30"


def looks_like_time(text: str) -> bool:
    """Whether it could hardly be anything else."""
    found = _STAMP.fullmatch(text)
    return bool(found and _clock(found[2]) and not _DOUBTFUL.fullmatch(text))


def could_be_time(text: str) -> bool:
    """Also as bare digits, such as seconds since 1970: for a column that should hold times."""
    if _NUMBER.fullmatch(text):
        return bool(_COMPACT.fullmatch(text)) or _since_1970(float(text)) >= 1e9
    found = _STAMP.fullmatch(text)
    return bool(found and _clock(found[2]))


def could_be_day(text: str) -> bool:
    """Also as a spreadsheet's count of days, from 2000 to 2050: for a column that holds dates."""
    return could_be_time(text) or bool(_NUMBER.fullmatch(text) and 36526 <= float(text) < 55000)


def has_zone(text: str) -> bool | None:
    """None for seconds since 1970, which need none."""
    if _NUMBER.fullmatch(text) and not _COMPACT.fullmatch(text):
        return None if _since_1970(float(text)) > 0 else False
    found = _STAMP.fullmatch(text)
    return bool(found and (clock := _clock(found[2])) and clock[1])


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """None unless some date, such as 13/1/2024, shows it."""
    for found in filter(None, map(_STAMP.fullmatch, texts)):
        fields = _fields(found[1])
        if "first" in fields and max(int(fields["first"]), int(fields["second"])) > 12:
            return int(fields["first"]) > 12
    return None


def parse_times(
    cells: Cells, missing: Missing, usual: bool | None = None, zone: str | None = None
) -> Floats:
    """[row], with NaN for empty. A stamp with no zone is in `zone`, or else in UTC.

    Whether 1/2/2024 has its day first must show in another cell, or else be `usual`.
    """
    codes, texts = parse_labels(cells, missing)
    stamps = list(map(_STAMP.fullmatch, texts))
    dates = {found[1]: text for found, text in zip(stamps, texts, strict=True) if found}
    shown = day_comes_first(dates.values())
    day_first = usual if shown is None else shown
    numbers = set(filter(_NUMBER.fullmatch, texts))
    # 2022060100 is a date and an hour only if all the numbers are.
    numbers = set() if all(map(_COMPACT.fullmatch, numbers)) else numbers
    times: list[tuple[float, bool]] = []
    for text, found in zip(texts, stamps, strict=True):
        try:
            if text in EMPTY_MARKERS:
                times.append((np.nan, True))
            elif text in numbers:
                times.append(_counted(float(text)))
            elif found and (clock := _clock(found[2])):
                times.append((_midnight(found[1], day_first) + clock[0], clock[1]))
            else:
                raise ValueError(text)
        except ValueError as error:
            problem = f"must be a date {_FIX}, not {quoted(text)}"
            if isinstance(error, _AmbiguousError):
                problem = f"must be a date {_FIX}: {quoted(text)} could have its day or month first"
            raise CellError(int(np.argmax(codes == len(times))), problem) from None
    seconds, zoned = np.array([*times, (np.nan, True)]).T
    return np.where(zoned, seconds, moments_at(seconds, zone))[codes]


def as_stamps(seconds: Floats, zone: str | None = None) -> np.ndarray:
    """Times as text that reads one way only, with None for empty. With a zone, on its clock."""
    wall = wall_clock(seconds, zone)
    texts = _written((wall * 1000).round().astype("M8[ms]"))
    if zone:
        offsets, inverse = np.unique(np.nan_to_num(wall - seconds).round(), return_inverse=True)
        texts = np.strings.add(texts, np.array(list(map(offset_text, offsets)), str)[inverse])
    return np.where(np.isnan(seconds), np.array(None), texts.astype(object))


def typed_stamps(times: np.ndarray, *, zoned: bool) -> np.ndarray:
    """NumPy's times as `spell` writes them. If they are `zoned`, they are in UTC."""
    if not len(times):
        return np.empty(0, object)
    texts = _written(times)
    if zoned:
        texts = np.strings.add(texts, "+00:00")
    else:
        days = times.astype("M8[D]")
        texts[times == days] = np.datetime_as_string(days[times == days])
    return np.where(np.isnat(times), np.array(None), texts.astype(object))


def stamp_parts(name: str, names: Sequence[str]) -> list[str]:
    """The two of `names` that Date+Hour stands for, or none."""
    if name.count("+") != 1:
        return []
    parts = respell([part.strip() for part in name.split("+")], names)
    return parts if parts[0] != parts[1] and set(parts) <= set(names) else []


def put_together(dates: Cells, clocks: Cells, missing: Missing) -> np.ndarray:
    """Stamps from dates and times of day, which may be bare hours. Empty if either is."""
    stamps = np.full(len(dates), None)
    for row, cells in enumerate(zip(listed(dates), listed(clocks), strict=True)):
        date, hour = map(label, cells)
        if date and hour and not (missing.marks(date) or missing.marks(hour)):
            if hour.isdigit():
                # 1430 has its minutes too.
                hour = f"{hour[:-2]}:{hour[-2:]}" if hour[2:] else f"{hour}:00"
            else:
                hour = spell(cells[1])
            stamps[row] = f"{date} {hour}"
    return stamps


class _AmbiguousError(ValueError):
    """A date that could have its day or its month first."""


def _written(times: np.ndarray) -> np.ndarray:
    fine, whole = times.astype("M8[us]"), times.astype("M8[s]")
    texts = np.datetime_as_string(whole)
    if (has_fraction := fine > whole).any():
        texts = np.where(has_fraction, np.datetime_as_string(fine), texts)
    # Each text is a row of code points, in which the T is far quicker to replace.
    letters = texts.view(np.uint32)
    letters[letters == ord("T")] = ord(" ")
    return texts


def _since_1970(value: float) -> float:
    """From seconds, milliseconds, microseconds or nanoseconds. NaN if it is none of them."""
    ticks = (each for each in (1, 1e3, 1e6, 1e9) if 1e8 <= value / each < 1e10)
    return value / next(ticks, np.nan)


def _counted(value: float) -> tuple[float, bool]:
    """The time that a number stands for, and whether that is in UTC."""
    if _SPREADSHEET_DAYS[0] <= value < _SPREADSHEET_DAYS[1]:
        # To the second, which is no exact fraction of a day.
        return round((value - _DAYS_TO_1970) * DAY), False
    if np.isnan(seconds := _since_1970(value)):
        raise ValueError(value)
    return seconds, True


@lru_cache(maxsize=4096)
def _fields(date: str) -> dict[str, str]:
    return next(found.groupdict() for form in _DATES if (found := form.match(f"{date} ")))


@lru_cache(maxsize=4096)
def _midnight(date: str, day_first: bool | None) -> float:
    fields = _fields(date)
    if "first" in fields:
        day, month = fields["first"], fields["second"]
        if day_first is None and int(day) != int(month):
            raise _AmbiguousError
        day, month = (day, month) if day_first else (month, day)
    else:
        day, month = fields.get("day", "1"), fields["month"]
    number = _MONTHS.index(month.lower()) + 1 if month.isalpha() else int(month)
    if (year := int(fields["year"])) < 100:
        year += 2000 if year < 69 else 1900
    return datetime.datetime(year, number, int(day), tzinfo=datetime.UTC).timestamp()


@lru_cache(maxsize=4096)
def _clock(text: str) -> tuple[float, bool] | None:
    """Seconds after midnight, and whether that is UTC's. None if it is no time of day."""
    if not text:
        return 0.0, False
    if not (found := _CLOCK.fullmatch(text)):
        return None
    hour, minute, seconds, half, zone = found.groups("")
    hours = int(hour) % 12 + 12 * (half in "Pp") if half else int(hour)
    total = 3600 * hours + 60 * int(minute or 0) + float(seconds.replace(",", ".") or 0)
    offset = zone and zone_of(zone).utcoffset(None)
    # 24:00 ends the day.
    return (total - (offset.total_seconds() if offset else 0), bool(zone)) if total <= DAY else None
