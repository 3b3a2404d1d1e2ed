"""How people write one number: its decimal mark, separators, currency or unit."""

import re
from typing import Literal

Mark = Literal[".", ","]
PERCENT = "%"

_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE | re.ASCII)
_NUMBER = {
    mark: re.compile(
        rf"([-+]?)(\d*|[1-9]\d{{0,2}}([{group} '’\xa0\u202f\u2009])(?:\d{{2,3}}\3)*\d{{3}})"
        rf"(?:[{mark}](\d*))?([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
# Typeset minus signs, and the full-width forms of East Asian keyboards.
_ASCII = str.maketrans("−–－＋．，％０１２３４５６７８９", "---+.,%0123456789")
CURRENCY = re.compile(
    r"[A-Z]{0,2}[$€£¥₹₩₽₺₪฿₱₦]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL|MXN|ZAR"
    r"|(?:kr|Rs|Rp)\.?(?= |$)"
)
_WITH_UNIT = re.compile(
    rf"(?P<sign>[-+]?)(?:(?P<before>{CURRENCY.pattern})\s?)?"
    r"(?P<digits>[-+]?[.,]?\d(?:[\d.,'’\s]*\d)?(?:[eE][-+]?\d+)?)"
    r"\s?(?P<after>(?:[%‰°$€£¥₹₩₽₺]|[^\W\d_])[^\s\d.,]{0,11}"
    r"(?:(?<=/)100 ?[a-zA-Z]{1,2}|[23])?)?"
)
_LIMIT = re.compile(r"(?:([<≤＜])|[>≥＞])=?\s*")
# What a laboratory writes for a result below its limit, with no number.
NOT_DETECTED = re.compile(r"<? ?(n[./]?d\.?|b?[dq]l|b?lo[dq]|[mr][dr]?l|not detected)", re.I)
_LONGEST = 400


def number(text: str, mark: Mark) -> float | None:
    """The value of stripped `text` where `mark` is the decimal mark, or None if it has none."""
    if len(text) > _LONGEST:
        return None
    match = _NUMBER[mark].fullmatch(text if text.isascii() else text.translate(_ASCII))
    if match is None:
        return float(text) if _INFINITY.fullmatch(text) else None
    sign, whole, group, fraction, exponent = match.groups("")
    # 1.360E+03 has a decimal point, whatever the rest of the file uses.
    if not (whole or fraction) or (exponent and group):
        return None
    return float(f"{sign}{whole.replace(group, '')}.{fraction}{exponent}")


def split_limit(text: str) -> tuple[int, str]:
    """`<0.5` as (−1, "0.5") and `>300` as (1, "300"). Any other text is on side 0."""
    found = _LIMIT.match(text)
    return (-1 if found[1] else 1, text[found.end() :]) if found else (0, text)


def split_unit(text: str) -> tuple[str, str]:
    """`-$1,400` as ("-1,400", "$"). Text with no unit comes back whole."""
    negative = text.endswith("-") or (text.startswith("(") and text.endswith(")"))
    inner = (text[:-1].removeprefix("(") if negative else text).translate(_ASCII)
    match = _WITH_UNIT.fullmatch(inner) if len(text) <= _LONGEST else None
    if match is None or (match["before"] and match["after"]):
        return text, ""
    unit, digits = match["before"] or match["after"] or "", match["sign"] + match["digits"]
    if not negative:
        return (digits, unit) if unit else (text, "")
    # Accountants write (2.50) or 2.50-, but (1) and 1- are more likely labels.
    is_amount = CURRENCY.fullmatch(unit) if unit else not digits.isdigit()
    return ("-" + digits, unit) if is_amount else (text, "")


def any_number(text: str) -> float | None:
    """The value under either decimal mark, the point first."""
    value = number(text, ".")
    return number(text, ",") if value is None else value


def value_of(text: str) -> float | None:
    """As `any_number`, whatever the unit."""
    return any_number(split_unit(text)[0])
