"""Times are seconds since 1970 inside, and ISO 8601 with an offset outside."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from minewater.errors import quote

MINUTE_S = 60.0
HOUR_S = 3600.0
DAY_S = 86400.0
NEVER = float("inf")
INSTANT_S = 1e-3  # keeps two steps apart that would otherwise share a time, and so an id

_UNIT_S = {"d": DAY_S, "h": HOUR_S, "m": MINUTE_S, "s": 1.0}
_DURATION_PART = r"(\d+(?:\.\d+)?) ?([dhms]) ?"


def parse_zone(name: str) -> tzinfo:
    """A named zone, or a fixed offset for a logger that ignores daylight saving."""
    if offset := re.fullmatch(r"(?:UTC)?([+-])([01]?\d)(?::?([0-5]\d))?", name):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-size if offset[1] == "-" else size)
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(
            f"{quote(name)} is not a time zone: write one like Asia/Shanghai or -07:00"
        ) from None


def parse_duration(text: object) -> float:
    if not isinstance(text, str) or not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise ValueError(f'{quote(text)} is not a duration: write one like "30s", "5m" or "1h30m"')
    return sum(float(count) * _UNIT_S[unit] for count, unit in re.findall(_DURATION_PART, text))


def format_duration(seconds: float) -> str:
    unit = next((unit for unit, size in _UNIT_S.items() if seconds >= 2 * size), "s")
    return f"{seconds / _UNIT_S[unit]:.3g}{unit}"


@lru_cache(maxsize=4096)
def parse_time(text: str, zone: tzinfo) -> tuple[float, float, bool]:
    """Return the earlier and later instant that the text can mean, and whether it is a bare date.

    The two differ only for a local time in the hour that repeats when clocks go back.
    """
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            f"the time {quote(text)} is not ISO 8601, like 2027-03-01 or 2027-03-01T06:00:00Z"
        ) from None
    if not 1800 <= moment.year <= 2200:
        raise ValueError(f"the time {quote(text)} is outside the years 1800 to 2200")
    if moment.tzinfo:
        return moment.timestamp(), moment.timestamp(), False
    first = moment.replace(tzinfo=zone).timestamp()
    if len(text) <= len("2027-03-01"):
        return first, first, True
    return first, max(first, moment.replace(tzinfo=zone, fold=1).timestamp()), False


def format_time(time_s: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(time_s, UTC).astimezone(zone).isoformat()


def site_day(time_s: float, zone: tzinfo) -> int:
    """The site's calendar day, as a date ordinal."""
    return datetime.fromtimestamp(time_s, UTC).astimezone(zone).toordinal()


def day_start(day: int, zone: tzinfo) -> float:
    return datetime.combine(date.fromordinal(day), time(), zone).timestamp()


def format_day(day: int) -> str:
    return date.fromordinal(day).isoformat()
