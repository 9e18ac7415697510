"""Reads trends from the journal when someone looks, a slice at a time, and keeps the last few."""

import sqlite3
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minewater.core.readings import CLOCK_SKEW_S
from minewater.daemon.store.journal import events_of, opened
from minewater.daemon.trend import Trend
from minewater.models.source.chemistry import factor_table
from minewater.models.source.figures import piper_points

MOST_TRENDS = 24
SLICE_S = 0.2  # of work for one request, so that a long journal delays neither page nor ingest
ROW_EVENTS = 2**32  # more than any row holds


@dataclass
class Reach:
    """A trend, and the rows of the journal that it has taken in."""

    trend: Trend
    oldest: int
    newest: tuple[int, float]  # its seq, and when it was stored
    reached: float  # when the oldest was stored


class TrendReader:
    def __init__(self, folder: Path, slice_s: float = SLICE_S) -> None:
        self._folder = folder
        self._slice_s = slice_s
        self._kept: dict[tuple[str, float], Reach] = {}  # the last looked at comes last
        self._lock = threading.Lock()

    def read(
        self, station: str, span_s: float, now: float, only: str | None = None
    ) -> dict[str, Any]:
        """Blocks, so call it off the event loop. Until it is `complete`, ask again for more."""
        with self._lock, opened(self._folder) as db:
            reach = self._kept.pop((station, span_s), None)
            if reach is None or not _still_there(db, reach.newest):
                row = db.execute("SELECT seq, stored FROM journal ORDER BY seq DESC LIMIT 1")
                newest = row.fetchone() or (0, 0.0)
                reach = Reach(Trend(span_s), newest[0] + 1, newest, now)
            since = reach.trend.move_to(now)
            complete = self._advance(db, station, reach, since)
            self._kept[station, span_s] = reach
            if len(self._kept) > MOST_TRENDS:
                del self._kept[next(iter(self._kept))]
            points = piper_points(factor_table([] if only else reach.trend.samples()))
            return {
                "since": since,
                "now": now,
                "bucket_s": reach.trend.bucket_s,
                "complete": complete,
                "read_back_to": since if complete else max(reach.reached, since),
                "series": reach.trend.series(only),
                "flow_days": reach.trend.flow_days(),
                "piper_paths": [part.round(4).tolist() for part in points],
            }

    def _advance(self, db: sqlite3.Connection, station: str, reach: Reach, since: float) -> bool:
        """Take in what is new, then go further back. Say whether there is no more."""
        deadline = time.monotonic() + self._slice_s
        # No reading is stored much before its own time, so older rows hold nothing for the span.
        query = "SELECT seq FROM journal WHERE stored >= ? ORDER BY stored LIMIT 1"
        if not (first := db.execute(query, (since - CLOCK_SKEW_S,)).fetchone()):
            return True
        rows = "SELECT seq, stored, events FROM journal WHERE seq BETWEEN ? AND ? ORDER BY seq"
        (last,) = db.execute("SELECT max(seq) FROM journal").fetchone()
        unread = (rows, max(reach.newest[0] + 1, first[0]), last)
        for order, low, high in (unread, (f"{rows} DESC", first[0], reach.oldest - 1)):
            for seq, stored, row in db.execute(order, (low, high)):
                for place, event in enumerate(events_of(station, row)):
                    reach.trend.add(event, seq * ROW_EVENTS + place)
                if seq > reach.newest[0]:
                    reach.newest = seq, stored
                else:
                    reach.oldest, reach.reached = seq, stored
                if time.monotonic() >= deadline:
                    return False
        return True


def _still_there(db: sqlite3.Connection, row: tuple[int, float]) -> bool:
    """Once retention has emptied the journal, its numbers start again."""
    return bool(db.execute("SELECT 1 FROM journal WHERE seq = ? AND stored = ?", row).fetchone())
