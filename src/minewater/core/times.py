"""Times are seconds since 1970 inside, and ISO 8601 with an offset outside."""

import re
from bisect import bisect_left
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from minewater.core.errors import UserError, quote
from minewater.core.words import say

MINUTE_S = 60.0
HOUR_S = 3600.0
DAY_S = 86400.0
NEVER = float("inf")
LONG_AGO = -1e10  # before any time that is accepted. Zero is not: it is 1970
INSTANT_S = 1e-3  # keeps two steps apart that would otherwise share a time, and so an id

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_YEAR, _LAST_YEAR = 1800, 2200
_UNIT_S = {"d": DAY_S, "h": HOUR_S, "m": MINUTE_S, "s": 1.0}
_DURATION_PART = r"(\d+(?:\.\d+)?) ?([dhms]) ?"


@cache
def parse_zone(name: str) -> tzinfo:
    """A named zone, or a fixed offset for a logger that ignores daylight saving.

    Rules come from the tzdata package. The system's may be years old, and differ between hosts.
    """
    if offset := re.fullmatch(r"(?:UTC)?([+-])([01]?\d)(?::?([0-5]\d))?", name):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-size if offset[1] == "-" else size)
    rules = files("tzdata")
    if name not in (rules / "zones").read_text("utf-8").split():
        raise ValueError(
            f"{quote(name)} is not a time zone: write one like Asia/Shanghai or -07:00"
        )
    with (rules / "zoneinfo" / name).open("rb") as file:
        return ZoneInfo.from_file(file, name)


def local_time(time_s: float, zone: tzinfo) -> datetime:
    """Use this in place of `datetime.fromtimestamp`, which on Windows fails before 1970."""
    return (_EPOCH + timedelta(0, time_s)).astimezone(zone)


@cache
def zone_offsets(zone: tzinfo) -> tuple[tuple[int, float], ...]:
    """The zone's rules as a table: each time when its offset changes, and the new offset."""

    def offset_s(time_s: int) -> float:
        return (local_time(time_s, zone).utcoffset() or timedelta()).total_seconds()

    first, last = (
        int(datetime(y, 1, 1, tzinfo=UTC).timestamp()) for y in (_FIRST_YEAR, _LAST_YEAR)
    )
    step_s = int(6 * DAY_S)  # no zone has changed its clocks twice in so short a time
    table = [(first, offset_s(first))]
    for end in range(first, last, step_s):
        if (new := offset_s(end)) != table[-1][1]:
            seconds = range(end - step_s, end + 1)
            table.append(
                (seconds[bisect_left(seconds, True, key=lambda s: offset_s(s) == new)], new)
            )
    return tuple(table)


def latest_of(*times: float | None) -> float:
    return max((time_s for time_s in times if time_s is not None), default=LONG_AGO)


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
        raise ValueError(say("time-not-iso", stamp=quote(text))) from None
    if not _FIRST_YEAR <= moment.year <= _LAST_YEAR:
        raise ValueError(
            say("time-out-of-years", stamp=quote(text), first=_FIRST_YEAR, last=_LAST_YEAR)
        )
    if moment.tzinfo:
        return moment.timestamp(), moment.timestamp(), False
    first = moment.replace(tzinfo=zone).timestamp()
    if len(text) <= len("2027-03-01"):
        return first, first, True
    return first, max(first, moment.replace(tzinfo=zone, fold=1).timestamp()), False


def parse_span(
    start: str | None, end: str | None, zone: tzinfo
) -> tuple[float | None, float | None]:
    """From one time up to another. A bare date at either end is included whole."""

    def instant(text: str, is_end: bool) -> float:
        try:  # a + that was not escaped in an address arrives as a space
            spelt = re.sub(r"(T[\d:.]+) (\d\d:?\d\d)$", r"\1+\2", text.strip())
            time, _, whole_day = parse_time(spelt, zone)
        except ValueError as error:
            raise UserError(f"`{'to' if is_end else 'from'}`: {error}") from None
        return day_start(site_day(time, zone) + 1, zone) if whole_day and is_end else time

    first = instant(start, is_end=False) if start else None
    last = instant(end, is_end=True) if end else None
    if first is not None and last is not None and first >= last:
        raise UserError(f"`from` ({start}) must be before `to` ({end})")
    return first, last


def format_time(time_s: float, zone: tzinfo) -> str:
    return local_time(time_s, zone).isoformat()


def site_day(time_s: float, zone: tzinfo) -> int:
    """The site's calendar day, as a date ordinal."""
    return local_time(time_s, zone).toordinal()


def day_start(day: int, zone: tzinfo) -> float:
    return datetime.combine(date.fromordinal(day), time(), zone).timestamp()


def format_day(day: int) -> str:
    return date.fromordinal(day).isoformat()
