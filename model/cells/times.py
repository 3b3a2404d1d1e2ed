"""A column of dates or time stamps as seconds since 1970. A time with no zone is taken as UTC."""

import datetime
import re
from collections.abc import Iterable, Sequence

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells.labels import parse_labels
from fewpair.model.cells.missing import Missing
from fewpair.model.cells.text import CellError, Cells, label, listed, quoted, respell, spell

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.,+Z-]*)?")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?:(?:[T_]|,? +)(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<seconds>\d\d(?:[.,]\d+)?))?"
    r" ?(?:(?P<half>[AP])\.?M\.?)? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>[a-z]{3})[a-z]*\.?"
_FORMS = [
    re.compile(_WEEKDAY + date + _CLOCK, re.IGNORECASE | re.ASCII)
    for date in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        # Only before a time of day, since 10.03.04 may itself be one.
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d\d)(?=,? )",
        r"(?P<first>\d\d?)[-/](?P<second>\d\d?)(?:[-/](?=\d{4})|/)(?P<year>\d{4}|\d\d)",
        rf"{_DAY}[- ]{_MONTH}[- ](?P<year>\d{{4}}|\d\d)",
        rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})",
    )
]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_ZONE = re.compile(r"\d:\d\d(?:[.,]\d+)? ?(?:[AP]M ?)?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$")
_NUMBER, _DAYS_TO_1970 = re.compile(r"\d+(\.\d+)?", re.ASCII), 25569
_FIX = "as in 2024-01-31 or 2024-01-31 14:30"


def looks_like_time(text: str) -> bool:
    return bool(_fields(text))


def is_zoned(text: str) -> bool:
    return bool(_ZONE.search(text))


def has_offset(text: str) -> bool:
    """Whether it has a zone other than UTC."""
    return bool((found := _ZONE.search(text)) and found[1].strip("+-0:ZUTCGM"))


def numbers_as_times(values: Floats) -> Floats:
    """A spreadsheet's days since 1900, or seconds or milliseconds since 1970; otherwise NaN."""
    kinds = [(values >= 2e4) & (values < 8e4), (values >= 1e8) & (values < 1e10)]
    kinds.append((values >= 1e11) & (values < 1e13))
    return np.select(kinds, [(values - _DAYS_TO_1970) * 86400, values, values / 1000], np.nan)


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """None unless some date, such as 13/1/2024, shows it."""
    return _day_first([_fields(text) for text in texts if not _ISO.fullmatch(text)])


def parse_times(cells: Cells, missing: Missing, usual: bool | None = None) -> Floats:
    """[row], with NaN for empty. Whether 1/2/2024 has its day first must show in another cell,
    or else be `usual`."""
    codes, texts = parse_labels(cells, missing)
    written = {text: _fields(text) for text in texts if not _ISO.fullmatch(text)}
    day_first = _day_first(list(written.values()))
    day_first = usual if day_first is None else day_first
    seconds = np.full(len(texts) + 1, np.nan)
    for code, text in enumerate(texts):
        fields = written.get(text)
        if _NUMBER.fullmatch(text) and not np.isnan(
            known := numbers_as_times(np.array(float(text)))
        ):
            seconds[code] = known
            continue
        if (
            fields
            and "first" in fields
            and day_first is None
            and fields["first"] != fields["second"]
        ):
            problem = f"must be a date {_FIX}: {quoted(text)} could have its day or month first"
            raise CellError(int(np.argmax(codes == code)), problem)
        try:
            moment = datetime.datetime.fromisoformat(
                text if fields is None else _iso(fields, bool(day_first))
            )
        except (ValueError, KeyError):
            problem = f"must be a date {_FIX}, not {quoted(text)}"
            raise CellError(int(np.argmax(codes == code)), problem) from None
        seconds[code] = (
            moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)
        ).timestamp()
    return seconds[codes]


def as_stamps(seconds: Floats) -> np.ndarray:
    """Times as text that reads one way only, with None for empty."""
    moments = (seconds * 1000).round().astype("M8[ms]")
    return np.array([spell(each) or None for each in moments.tolist()], object)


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
            stamps[row] = f"{date} {f'{hour}:00' if hour.isdigit() else spell(cells[1])}"
    return stamps


def _fields(text: str) -> dict[str, str]:
    return next((match.groupdict("") for form in _FORMS if (match := form.fullmatch(text))), {})


def _day_first(dates: Sequence[dict[str, str]]) -> bool | None:
    for fields in dates:
        if "first" in fields and max(int(fields["first"]), int(fields["second"])) > 12:
            return int(fields["first"]) > 12
    return None


def _iso(fields: dict[str, str], day_first: bool) -> str:
    if "first" in fields:
        day, month = fields["first"], fields["second"]
        day, month = (day, month) if day_first else (month, day)
    else:
        day, month = fields["day"], fields["month"]
    if month.isalpha():
        month = str(_MONTHS.index(month.lower()) + 1)
    year, hour = int(fields["year"]), int(fields["hour"] or 0)
    if year < 100:
        year += 2000 if year < 69 else 1900
    if fields["half"]:
        hour = hour % 12 + 12 * (fields["half"].upper() == "P")
    zone = "" if fields["zone"].isalpha() else fields["zone"]
    clock = f"{hour:02}:{fields['minute'] or '00'}:{fields['seconds'] or '00'}"
    return f"{year:04}-{month:0>2}-{day:0>2}T{clock}{zone}"
