"""Dates as people write them: the whole column decides whether the day or month is first."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from dateutil import parser

from minewater.errors import quote
from minewater.formats.numbers import Undecided
from minewater.hints import DateOrder, setting
from minewater.times import local_time, parse_zone

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ](?!24)\d\d:\d\d[\d:.]*(?:Z|[+-][\d:]+)?)?")
_YEAR_LAST = re.compile(r"(?:[A-Za-z]+,? )?(\d{1,2})([-/. ]) ?(\d{1,2})\2 ?(\d{4}|\d\d)(?![\d:])")
_ZONE_WORD = re.compile(r"\b(?![AP]M\b|UTC$|GMT$)[A-Z]{2,5}[-+\d:]*$")
_OFFSET = re.compile(r"(?:UTC|GMT) ?([-+]\d\d?(?::?\d\d)?)?", re.IGNORECASE)
# What a spreadsheet or a database adds to a bare date, and to a bare time of day.
_ADDED_MIDNIGHT = re.compile(r"[T ]0?0:00(?::00)?$")
_ADDED_DAY = re.compile(r"^(?:1899-12-3[01]|190[04]-01-0[01]|(?:12/3[01]|3[01]/12)/1899)[T ]")
_CHINESE = str.maketrans({"年": "-", "月": "-", "日": " ", "时": ":", "分": "", "\uff1a": ":"})
# Only for the columns of American agencies: CST is a zone in China too.
_US_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8}
_US_HOURS |= {"PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10, "AST": -4, "ADT": -3}


class Dates:
    """`look_ahead` shows `learn` the rest of the column. It is called once at most."""

    def __init__(self, stated: DateOrder | None, shown: DateOrder | None = None) -> None:
        self.look_ahead: Callable[[], None] | None = None
        self._stated = stated
        self._shown: set[DateOrder] = {shown} if shown else set()

    @property
    def order(self) -> DateOrder | None:
        return self._stated or (next(iter(self._shown)) if len(self._shown) == 1 else None)

    def learn(self, cells: Iterable[str]) -> None:
        for match in filter(None, map(_YEAR_LAST.match, cells)):
            first, second = int(match[1]), int(match[3])
            if len(match[4]) == 4 and min(first, second) <= 12 < max(first, second) <= 31:
                self._shown.add("dmy" if first > 12 else "mdy")

    def iso(self, cell: str) -> str:
        """A cell that is no date stays as it is, to be rejected by itself."""
        if _ISO.fullmatch(cell):
            return cell
        match = None if self._stated else _YEAR_LAST.match(cell)
        # With a two-digit year, 27/03/01 could start with the year as well.
        if match and (len(match[4]) == 2 or int(match[1]) != int(match[3])):
            if not self._shown and self.look_ahead:
                self.look_ahead()
                self.look_ahead = None
            if len(match[4]) == 2 or not self.order:
                raise Undecided(
                    f"the date {quote(cell)} can be read in more than one order: "
                    f"give dmy, mdy or ymd with {setting('date_order')}"
                )
        return _iso(cell, self.order)


@lru_cache(maxsize=4096)
def _iso(cell: str, order: DateOrder | None) -> str:
    if re.fullmatch(r"1\d{9}(?:\d{3}|\.\d+)?", cell) and not cell.startswith("19"):
        seconds = float(cell)  # since 1970, or milliseconds; 19… may be a year
        return local_time(seconds / (1000 if seconds > 1e11 else 1), UTC).isoformat()
    text = cell.translate(_CHINESE)
    if re.fullmatch(r"[-+\d.,]*", text) and not re.fullmatch(
        r"\d{8}(?:\d{4}|\d{6})?|\d+([-.])\d+\1\d+\.?", text
    ):
        return cell  # a spreadsheet's day number, or 270301
    if end_of_day := re.fullmatch(r"(.+)[T ]24:00(?::00)?", text):
        day = _iso(end_of_day[1], order)
        try:
            return f"{date.fromisoformat(day) + timedelta(1)}T00:00:00"
        except (ValueError, OverflowError):
            return cell
    has_clock = ":" in text or (text.isdecimal() and len(text) > 8)
    if has_clock:  # dateutil would turn the sign of UTC+8 round
        text = _OFFSET.sub(lambda found: found[1] or "Z", text).replace(" Z", "+00:00")
    if len(text) > 60 or (has_clock and _ZONE_WORD.search(text.upper())):
        return cell
    short = _YEAR_LAST.match(text)
    if short and int(short[1 if order == "mdy" else 3]) > 12:
        return cell  # dateutil would swap the day and month to make it fit
    if short and order == "ymd" and len(short[4]) == 4:
        return cell
    try:
        # dateutil fills what is absent from its default, so two defaults show what was absent.
        one, other = (
            parser.parse(
                text,
                default=default,
                dayfirst=order == "dmy" and bool(short),
                yearfirst=order == "ymd",
                tzinfos=_named_zone,
            )
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
        )
        if one != other:
            return cell
        return one.isoformat() if has_clock or one.hour or one.minute else one.date().isoformat()
    except (ValueError, ArithmeticError):
        return cell


def _named_zone(name: str | None, offset_s: int | None) -> tzinfo | None:
    if name and offset_s is None:
        raise ValueError(name)
    return None if offset_s is None else timezone(timedelta(seconds=offset_s))


def stamp_of(labels: dict[str, str]) -> str:
    """A row's time, from whichever columns hold it."""
    if half := labels.get("am_pm"):
        stamp = stamp_of(labels | {"am_pm": ""})
        return f"{stamp} {half}" if re.search(r" (0?\d|1[0-2])(:\d\d)+$", stamp) else stamp
    if "timestamp" in labels:
        return labels["timestamp"]
    day, clock = labels.get("date"), labels.get("time", "")
    if day is None and "day" in labels:
        day = "-".join(labels.get(part, "").zfill(2) for part in ("year", "month", "day"))
    if day is None:
        return clock
    bare_day, clock = _ADDED_MIDNIGHT.sub("", day), _ADDED_DAY.sub("", clock)
    if bare_day and ":" not in bare_day:
        clock = clock or labels.get("hour", "")
    if len(clock) > len("12:00:00.000+08:00"):
        return clock
    if clock.isdecimal() and len(clock) <= 2:
        clock = f"{clock}:{labels.get('minute', '').zfill(2)}"
    elif clock.isdecimal() and len(clock) <= 4:
        clock = f"{clock[:-2]}:{clock[-2:]}"
    elif re.fullmatch(r"\d+[.,]\d+", clock):  # hours, a share of the day, or hours and minutes
        return f"{day} ({clock}: write it as hh:mm)"
    return f"{bare_day} {clock}".strip() if clock else day


def zone_called(name: str, zone: tzinfo) -> tzinfo | None:
    """The fixed offset that a name such as MDT stands for, if it is one of this zone's."""
    for season in (datetime(2024, month, 1, tzinfo=zone) for month in (1, 7)):
        offset = season.utcoffset() or timedelta()
        if name == season.tzname() or _US_HOURS.get(name) == offset / timedelta(hours=1):
            return timezone(offset)
    return None


def stated_zone(text: str, american: bool = False) -> tzinfo | None:
    """The zone in a header such as "Time (UTC)", or in a column of zones."""
    if american and text.upper() in _US_HOURS:
        return timezone(timedelta(hours=_US_HOURS[text.upper()]))
    try:
        found = _OFFSET.search(text)
        if found:
            return parse_zone(found[1] or "UTC")
        found = re.search(r"^([-+][\d:]+|\w+/[\w/]+)$|[(\[](\w+/[\w/]+)", text)
        return parse_zone(found[1] or found[2]) if found else None
    except ValueError:
        return None


def in_zone(stamp: str, zone: tzinfo, standard_time: bool = False) -> str:
    """Give a time of day its offset, if it has none."""
    try:
        moment = datetime.fromisoformat(stamp)
    except ValueError:
        return stamp
    if moment.tzinfo or len(stamp) <= len("2027-03-01") or not 1 < moment.year < 9999:
        return stamp
    if standard_time:
        offsets = (zone.utcoffset(moment.replace(month=month, day=1)) for month in (1, 7))
        zone = timezone(min(offset or timedelta() for offset in offsets))
    return moment.replace(tzinfo=zone).isoformat()
