"""Reads the record as events, for `minewater journal` and the page."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from minewater.core.events import Alarm, Event, decode_alarm
from minewater.core.readings import Rejected
from minewater.daemon.store.cells import changes, events_of, numbers
from minewater.daemon.store.history import Reader
from minewater.daemon.store.recent import COMPACTED, cursor, uncompacted
from minewater.daemon.store.schema import opened, snapshot
from minewater.daemon.store.steps import LAST_SEQ, Search, find_steps

__all__ = ["LAST_SEQ", "Search", "alarm_steps", "raised", "read_journal"]

STEPS_A_PAGE = 5000
SORTED_ROWS, UNPACKED_ROWS = 100_000, 2000  # at a time

decode_rejected = msgspec.msgpack.Decoder(Rejected).decode


def read_journal(folder: Path, alarms_only: bool, search: Search | None = None) -> Iterator[Event]:
    """Readings, signals and rejections, then the alarms. Each kind is in order of arrival."""
    with opened(folder, steps=True) as db, snapshot(db):
        if not alarms_only:
            yield from _compacted(folder, cursor(db, COMPACTED))
            for (rejected,) in db.execute("SELECT rejected FROM rejections ORDER BY seq"):
                yield decode_rejected(rejected)
            for commit in uncompacted(db):
                yield from commit.events
        yield from (alarm for _, alarm in find_steps(db, search or Search()))


def _compacted(folder: Path, last: int) -> Iterator[Event]:
    with opened(folder) as db:
        reader, after = Reader(folder, db, earlier=True), 0
        following = "SELECT max(min(first_seq) - 1, ?1) FROM parts WHERE last_seq > ?1"
        while (after := db.execute(following, (after,)).fetchall()[0][0]) is not None:
            if after >= last:
                return
            reader.seqs = after, (after := min(after + SORTED_ROWS, last))
            if tables := list(reader.tables(None, -LAST_SEQ, LAST_SEQ)):
                table = pa.concat_tables(tables).combine_chunks().sort_by("seq")
                firsts = np.flatnonzero(changes(numbers(table, "seq")))[::UNPACKED_ROWS].tolist()
                for first, end in zip(firsts, [*firsts[1:], len(table)], strict=True):
                    yield from events_of(table[first:end])


def alarm_steps(
    folder: Path, search: Search, before: int = LAST_SEQ, most: int | None = None
) -> list[tuple[int, Alarm]]:
    """The steps that were recorded before a place in the journal, newest first, with theirs."""
    with opened(folder, steps=True) as db:
        return list(islice(find_steps(db, search, before, newest_first=True), most))


def raised(folder: Path, after: int) -> tuple[int, list[Alarm]]:
    """The place that the next steps in the journal reach, and the raises among them."""
    query = "SELECT seq, state, alarm FROM steps WHERE seq > ? ORDER BY seq LIMIT ?"
    with opened(folder, steps=True) as db:
        (last,) = db.execute("SELECT coalesce(max(seq), 0) FROM steps").fetchone()
        rows = db.execute(query, (after, STEPS_A_PAGE)).fetchall()
    alarms = [decode_alarm(alarm) for _, state, alarm in rows if state == "raised"]
    return rows[-1][0] if rows else last, alarms
