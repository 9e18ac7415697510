"""Dates as people write them: the whole column decides whether the day or month is first."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from dateutil import parser

from minewater.core.errors import quote
from minewater.core.times import local_time
from minewater.formats.numbers import Undecided
from minewater.site.hints import DateOrder, setting

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ](?!24)\d\d:\d\d[\d:.]*(?:Z|[+-][\d:]+)?)?")
_YEAR_LAST = re.compile(r"(?:[A-Za-z]+,? )?(\d{1,2})([-/. ]) ?(\d{1,2})\2 ?(\d{4}|\d\d)(?![\d:])")
_ZONE_WORD = re.compile(r"\b(?![AP]M\b|UTC$|GMT$)[A-Z]{2,5}[-+\d:]*$")
OFFSET = re.compile(r"(?:UTC|GMT) ?([-+]\d\d?(?::?\d\d)?)?", re.IGNORECASE)
# What a spreadsheet or a database adds to a bare date, and to a bare time of day.
_ADDED_MIDNIGHT = re.compile(r"[T ]0?0:00(?::00(?:\.0+)?)?$")
_ADDED_DAY = re.compile(r"^(?:1899-12-3[01]|190[04]-01-0[01]|(?:12/3[01]|3[01]/12)/1899)[T ]")
_CHINESE = str.maketrans({"年": "-", "月": "-", "日": " ", "时": ":", "分": "", "\uff1a": ":"})
_CLOCK = re.compile(r"(?:[01]?\d|2[0-4]):[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?")
_TIME_OF_DAY = re.compile(r"\d:\d\d|^\d{12}(?:\d\d)?$")
_DATE = re.compile(r"\d{1,4}([-/. ])\w{1,9}\1\d{2}|\d{4}[-/.年]\d\d?[-/.月]\d")
_PATTERN = re.compile(r"(?<![a-z])([dmy])\1{0,3}[-/.]([dm])\2{0,2}[-/.]([dy])\3{0,3}(?![a-z])")
_ORDERS: dict[str, DateOrder] = {"dmy": "dmy", "mdy": "mdy", "ymd": "ymd"}


def has_time_of_day(stamp: str) -> bool:
    return bool(_TIME_OF_DAY.search(stamp))


def without_midnight(stamp: str) -> str:
    return _ADDED_MIDNIGHT.sub("", stamp)


def is_clock(cell: str) -> bool:
    """Whether it is a time of day and no more."""
    return bool(_CLOCK.fullmatch(cell))


def looks_dated(cell: str) -> bool:
    """Whether it begins with a date, or is a time of day."""
    return bool(_DATE.match(cell)) or is_clock(cell)


def order_in(title: str) -> DateOrder | None:
    """The order that a title such as "Date (MM/DD/YYYY)" spells out."""
    match = _PATTERN.search(title.casefold())
    return _ORDERS.get("".join(match.groups())) if match else None


class Dates:
    """`look_ahead` shows `learn` the rest of the column. It is called once at most."""

    def __init__(
        self,
        stated: DateOrder | None,
        shown: DateOrder | None = None,
        titled: DateOrder | None = None,
    ) -> None:
        """The header's order, `titled`, holds unless the dates themselves show another."""
        self.look_ahead: Callable[[], None] | None = None
        self._stated, self._titled = stated, titled
        self._shown: set[DateOrder] = {shown} if shown else set()

    @property
    def is_shown(self) -> bool:
        return bool(self._shown)

    @property
    def order(self) -> DateOrder | None:
        orders = self._shown | {self._titled} if self._titled else self._shown
        return self._stated or (next(iter(orders)) if len(orders) == 1 else None)

    def learn(self, cells: Iterable[str]) -> None:
        for match in filter(None, map(_YEAR_LAST.match, cells)):
            first, second = int(match[1]), int(match[3])
            if first <= 12 < second <= 31:
                self._shown.add("mdy")
            elif second <= 12 < first <= 31 and len(match[4]) == 4:
                self._shown.add("dmy")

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
            settled = len(match[4]) == 4 or self.order in ("mdy", self._titled)
            if not self.order or not settled:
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
    has_clock = has_time_of_day(text)
    if has_clock:  # dateutil would turn the sign of UTC+8 round
        text = OFFSET.sub(lambda found: found[1] or "Z", text).replace(" Z", "+00:00")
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
    day, clock = labels.get("timestamp", labels.get("date")), labels.get("time", "")
    if day is not None and "timestamp" in labels and (has_time_of_day(day) or not is_clock(clock)):
        return day
    if day is None and "day" in labels:
        parts = [labels.get(part, "") for part in ("year", "month", "day")]
        day = "-".join(part.zfill(2) for part in parts) if any(parts) else ""
    elif day is None and "day_of_year" in labels:
        day = _day_of_year(labels.get("year", ""), labels["day_of_year"])
    if day is None:
        return clock
    bare_day, clock = without_midnight(day), _ADDED_DAY.sub("", clock)
    if bare_day and not has_time_of_day(bare_day):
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


def _day_of_year(year: str, number: str) -> str:
    if re.fullmatch(r"[12][0-9]{3} [0-9]{1,3}", f"{year} {number}"):
        day = date(int(year), 1, 1) + timedelta(int(number) - 1)
        if day.year == int(year):
            return day.isoformat()
    return f"(day {number} of the year {year})"
