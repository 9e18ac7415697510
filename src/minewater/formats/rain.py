"""Rain that did not fall in its row's own interval."""

import re
from datetime import date, timedelta

from minewater.core.errors import quote
from minewater.formats.cells import FALLS
from minewater.formats.dates import has_time_of_day
from minewater.formats.layout import Layout, Row
from minewater.formats.names import hinted
from minewater.formats.wide import Wide
from minewater.site.hints import setting

MOST_DAYS = 366

_SO_FAR = re.compile(r"daily|日", re.IGNORECASE)


def leave_out_counters(layout: Wide) -> None:
    """In a sub-daily table, "Daily Rain" is the total so far. Summed, it would count many times."""
    for column, found in list(layout.measured.items()):
        title = layout.header.names[column]
        if (
            found.name in FALLS
            and _SO_FAR.search(title)
            and not hinted(layout.hints.columns, title)
        ):
            layout.drop(
                column,
                "with several rows a day it is a running total: if it is each interval's, "
                f"give {quote(f'{title}={found.name}')} with {setting('columns')}",
            )


def share_over_days(row: Row, stamp: str, layout: Layout) -> list[tuple[Row, str]]:
    """A gauge that was not read for some days: a row for each earlier day, with an equal share."""
    if not (period := row.labels.get("period_days")):
        return []
    days = int(period) if re.fullmatch(r"[0-9]{1,3}", period) else 1
    fell = {n: v for n, v in row.values.items() if n in FALLS and isinstance(v, float)}
    if not (fell and 1 < days <= MOST_DAYS) or has_time_of_day(stamp):
        return []
    try:
        earlier = [str(date.fromisoformat(stamp) - timedelta(n)) for n in range(days - 1, 0, -1)]
    except (ValueError, OverflowError):
        return []  # the gate names the fault
    shares = {name: total / days for name, total in fell.items()}
    row.values |= shares
    layout.note("rain that was measured over several days is shared equally among them")
    return [(Row(row.line, row.labels, row.cells, {**shares}, results=set()), d) for d in earlier]
