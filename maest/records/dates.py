"""Dates and times in their usual spellings."""

from __future__ import annotations

import re
from datetime import datetime, timedelta

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, len(name))
}
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "est": -5, "edt": -4}
_ZONE_HOURS |= {"cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CLOCK = re.compile(
    r"(?:t|at )?(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?"
    rf" ?({'|'.join(_ZONE_HOURS)})? ?(?:([-+])(\d\d?):?(\d\d)?)?"
)
_NOISE = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b")
_LONGEST = 80


def resembles_date(text: str) -> bool:
    """True also of a date with no year, or in another language."""
    has_month = not _MONTH_NUMBERS.keys().isdisjoint(re.findall(r"[a-z]+", text))
    return has_month or bool(re.match(r"\d\d?/\d\d?$|\d\d?\W+\w+\W+(19|20)\d\d\b", text))


def moment(text: str, order: str) -> datetime | None:
    """The time in lower-case `text`. `order`, such as 'dmy', settles what the spelling does not."""
    if len(text) > _LONGEST:
        return None
    clock = _CLOCK.search(text)
    date = _NOISE.sub(" ", text.replace(clock[0], " ") if clock else text).strip()
    try:
        return _day(date, order) + (_time_of_day(clock) if clock else timedelta())
    except (ValueError, OverflowError):
        return None


def _day(text: str, order: str) -> datetime:
    parts = re.findall(r"\d+|[a-z]+", text)
    digits = [part for part in parts if part.isdigit()]
    words = [part for part in parts if not part.isdigit()]
    has_year = any(len(part) == 4 for part in digits)
    if words == ["q"] and len(digits) == 2 and has_year:
        quarter, year = sorted(map(int, digits))
        return datetime(year, 3 * quarter - 2, 1)
    if words:
        if len(words) > 1 or words[0] not in _MONTH_NUMBERS:
            raise ValueError
        month = str(_MONTH_NUMBERS[words[0]])
        digits = ["1", *digits] if len(digits) == 1 and has_year else digits
        digits, order = [*digits[:1], month, *digits[1:]], "dmy"
    elif len(digits) == 2 and has_year and "." not in text:
        digits, order = ["1", *sorted(digits, key=len)], "dmy"
    elif "." in text:
        # 1.2.10 is a version; 01.02.10 has its day first, unless it is a version too.
        if not has_year and any(len(part) != 2 for part in digits):
            raise ValueError
        order = order.replace("mdy", "dmy")
    # Only 24-12-31 and 24.12.31 may have a short year first.
    if order == "ymd" and (has_year or "/" in text):
        order = "mdy" if "." not in text else "dmy"
    if digits and len(digits[0]) == 4:
        order = "ymd"
    fields = dict(zip(order, digits, strict=True))
    year = int(fields["y"])
    if len(fields["y"]) == 2:
        year += 2000 if year < 70 else 1900
    if year < 1900:
        raise ValueError
    return datetime(year, int(fields["m"]), int(fields["d"]))


def _time_of_day(clock: re.Match[str]) -> timedelta:
    hour, minute, second, half, zone, sign, zone_hours, zone_minutes = clock.groups("")
    if int(hour) > 24 or int(minute) > 59:
        raise ValueError
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    offset = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0))
    return timedelta(
        hours=hours - _ZONE_HOURS.get(zone, 0),
        minutes=int(minute),
        seconds=float(second.replace(",", ".") or 0),
    ) - (-offset if sign == "-" else offset)
