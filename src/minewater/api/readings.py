"""Readings from files and from the record, and what a site's rules make of them."""

from collections.abc import Sequence
from datetime import UTC, date
from pathlib import Path
from typing import NamedTuple, Unpack

import pyarrow as pa

from minewater.api.sources import (
    FileOptions,
    PathName,
    Source,
    as_file,
    hints_of,
    os_errors_explained,
    warn,
    without_scratch,
)
from minewater.core.batch import SIGNALS
from minewater.core.errors import UserError
from minewater.core.events import Alarm
from minewater.core.readings import Rejected
from minewater.core.times import local_time
from minewater.daemon.export.query import Query
from minewater.formats.arrow import Table, time_type, whole_table
from minewater.formats.by_time import ByTime
from minewater.formats.readings import is_companion, read_chunks, read_readings
from minewater.site.file import load_site
from minewater.site.last_good import running_site

_ALARM_TEXTS = "station", "rule", "state", "level", "message", "signal", "role", "id", "raised_id"


def read(path: Source, **options: Unpack[FileOptions]) -> Table:
    """Read a logger's, lab's or agency's file into standard names and units.

    Return a `pyarrow.Table` with `station`, `time` and a column for each quantity, in the file's
    order. A table may stand in for the path. What is left out gives a `LeftOut` warning.
    """
    hints = hints_of(options)
    with as_file(path) as file:
        whole = read_readings(file, hints, hints.zone or UTC)
        if not whole.readings:
            raise UserError(whole.rejected[0].reason)
    warn([*(rejected.reason for rejected in whole.rejected), *whole.notes])
    return whole_table([whole.readings], hints.zone or UTC)


def history(
    site: PathName,
    station: str | Sequence[str] | None = None,
    quantity: str | Sequence[str] | None = None,
    start: str | date | None = None,
    end: str | date | None = None,
    every: str | None = None,
    *,
    signals: bool = False,
    flags: bool = False,
) -> Table:
    """Read a site's record, while its daemon runs or not.

    Return a `pyarrow.Table` with `station`, `time` and a column for each quantity, in order of
    time. The arguments are those of `minewater export`. A date as `end` is included, and a time is
    not. `every`, such as "1h", "1d" or "1mo", gives means, and totals of rain.
    """
    stations, quantities = ([x] if isinstance(x, str) else x or () for x in (station, quantity))
    first, last = (x.isoformat() if isinstance(x, date) else x for x in (start, end))
    with os_errors_explained(), ByTime() as readings:
        settings = running_site(Path(site))
        query = Query(settings, stations, quantities, first, last, every, signals, flags)
        for batch in query.batches():
            readings.add(batch)
        return whole_table(readings, settings.zone, query.series)


class Replayed(NamedTuple):
    """What `replay` gives. Both are `pyarrow.Table`s."""

    alarms: Table  # a row for each step of an alarm
    signals: Table  # `station`, `time`, and a column for each of the models' signals


def replay(site: PathName, *sources: Source, **options: Unpack[FileOptions]) -> Replayed:
    """Run files or tables through a site's models and rules, merged by time.

    The clock is the readings' own. Nothing is sent or stored.
    """
    from minewater.models.catalog import Catalog
    from minewater.processors import replay as replaying
    from minewater.processors.engine import Engine

    with os_errors_explained():
        settings, hints = load_site(Path(site)), hints_of(options)
    engine, zone = Engine(settings, Catalog.load(settings)), settings.zone
    alarms: list[Alarm] = []
    reasons, signals = [], []
    with ByTime() as readings:
        for source in sources:
            with as_file(source) as file:
                if len(sources) > 1 and is_companion(file):
                    continue
                for chunk in read_chunks(file, hints, zone, settings.stations):
                    readings.add(chunk.readings)
                    reasons += [*(rejected.reason for rejected in chunk.rejected), *chunk.notes]
        if not readings.count:
            why = without_scratch(reasons[0]) if reasons else "give some files or tables"
            raise UserError(f"nothing to replay: {why}")
        for events in replaying.replay(engine, readings):
            alarms += events.each(Alarm)
            reasons += [rejected.reason for rejected in events.each(Rejected)]
            signals.append(events.take(events.rows["marks"] & SIGNALS > 0))
    warn(reasons)
    steps = {"time": pa.array([local_time(a.time, UTC) for a in alarms], time_type(zone))}
    steps |= {key: pa.array([getattr(a, key) for a in alarms], pa.string()) for key in _ALARM_TEXTS}
    return Replayed(pa.table(steps), whole_table(signals, zone))
