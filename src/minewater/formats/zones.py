"""Time zones as a header or a column states them."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from minewater.core.times import parse_zone
from minewater.formats.dates import OFFSET, has_time_of_day

# Only for the columns of American agencies: CST is a zone in China too.
_US_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8}
_US_HOURS |= {"PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10, "AST": -4, "ADT": -3}


def zone_called(name: str, zone: tzinfo) -> tzinfo | None:
    """The fixed offset that a name such as MDT stands for, if it is one of this zone's."""
    for season in (datetime(2024, month, 1, tzinfo=zone) for month in (1, 7)):
        offset = season.utcoffset() or timedelta()
        if name == season.tzname() or _US_HOURS.get(name) == offset / timedelta(hours=1):
            return timezone(offset)
    return None


@lru_cache(maxsize=256)
def stated_zone(text: str, american: bool = False) -> tzinfo | None:
    """The zone in a header such as "Time (UTC)", or in a column of zones."""
    if american and text.upper() in _US_HOURS:
        return timezone(timedelta(hours=_US_HOURS[text.upper()]))
    try:
        found = OFFSET.search(text)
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
    if moment.tzinfo or not has_time_of_day(stamp) or not 1 < moment.year < 9999:
        return stamp
    if standard_time:
        offsets = (zone.utcoffset(moment.replace(month=month, day=1)) for month in (1, 7))
        zone = timezone(min(offset or timedelta() for offset in offsets))
    return moment.replace(tzinfo=zone).isoformat()
