"""Fills a record, compacts it, and reads it back."""

import pandas as pd

from minewater.daemon.store.compaction import Compactor, settle
from minewater.daemon.store.history import read_history
from minewater.daemon.store.schema import opened
from minewater.processors.engine import Outcome

LATER = 4e9  # when anything is old enough to be compacted


def add(store, *events, stored=1e9):
    store.checkpoint(Outcome(events=list(events)), stored)


def compact(store, folder, now=LATER, **expiry):
    """Until there is no more to do."""
    while True:
        store.record.forget(settle(folder))
        with opened(folder) as db:
            if not (change := Compactor(folder, db).turn(now, **expiry)):
                return
        store.record.apply(change)


def rows(tables):
    """The station, time, series and value of each."""
    return [
        (row["station"], row["time"].timestamp(), row["series"], row["value"])
        for table in tables
        for row in table.to_pylist()
    ]


def history(folder, **asked):
    return rows(read_history(folder, **asked))


def in_pandas(folder, place="values"):
    """What someone gets who knows nothing but the folder."""
    if not any((path := folder / "record" / place).glob("*")):
        return []
    frame = pd.read_parquet(path)
    times = (time.timestamp() for time in frame.time)
    return sorted(zip(frame.station, times, frame.series, frame.value, strict=True))
