"""The site's months, and when a limit's samples are due."""

from collections.abc import Iterable, Iterator
from datetime import date, tzinfo
from functools import lru_cache
from itertools import count, pairwise

from minewater.core.times import NEVER, day_start, site_day
from minewater.site.permit import Limit

# Shares of `sample_every`. A weekly sample is overdue on its eighth day, and it is missed once
# the next would be nearer to its time.
OVERDUE_AFTER, MISSED_AFTER = 1 / 7, 1 / 2


def month_of(day: int) -> int:
    """Months are counted from January of the year 0."""
    own = date.fromordinal(day)
    return 12 * own.year + own.month - 1


def month_name(month: int) -> str:
    return f"{month // 12:04}-{month % 12 + 1:02}"


def first_day(month: int) -> int:
    return date(month // 12, month % 12 + 1, 1).toordinal()


@lru_cache(maxsize=256)
def month_span(month: int, zone: tzinfo) -> tuple[float, float]:
    return day_start(first_day(month), zone), day_start(first_day(month + 1), zone)


def year_span(month: int, zone: tzinfo) -> tuple[float, float]:
    january = month - month % 12
    return month_span(january, zone)[0], month_span(january + 12, zone)[0]


def next_due(limit: Limit, last: float, zone: tzinfo) -> float:
    """After a sample. Out of season, the count starts again when the season does."""
    if not limit.sample_every:
        return NEVER
    every_s = limit.sample_every.seconds
    if not limit.season:
        return last + every_s
    first, due = site_day(last, zone), site_day(last + every_s, zone)
    if limit.applies_on(first) and limit.applies_on(due):
        return last + every_s
    closed = first if not limit.applies_on(first) else due
    opening = day_start(next(filter(limit.applies_on, count(closed))), zone)
    return opening + every_s if limit.applies_on(site_day(opening + every_s, zone)) else opening


def missed(
    limit: Limit, times: Iterable[float], start: float, end: float, zone: tzinfo
) -> Iterator[float]:
    """When each missed sample of a period was due. `times` are the samples', in order, between a
    time from which the count begins and one until which no other is known."""
    every_s = limit.sample_every.seconds if limit.sample_every else NEVER
    for last, following in pairwise(times):
        if following - last > every_s:
            due = last if limit.season else last + max((start - last) // every_s - 1, 0) * every_s
            until = min(end, following - MISSED_AFTER * every_s)
            while (due := next_due(limit, due, zone)) < until:
                if due >= start:
                    yield due
