"""The state folder's outbox: what waits for each sink, and who has been told of what."""

import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from minewater.core.events import Alarm, AlarmState, Event, decode_alarm, decode_events, episode
from minewater.processors.alarms.annunciator import is_calling
from minewater.processors.state import StationState

INFLUXDB = "influxdb"  # the one sink that is fed from the record; all others get notices
# The steps that call for someone's attention. The others only follow them up.
CALLS: tuple[AlarmState, ...] = ("raised", "recurred", "worsened", "escalated", "unshelved")

_encode = msgspec.msgpack.Encoder().encode


class Addressee(NamedTuple):
    wants: Callable[[Alarm], bool] = lambda alarm: True
    # Each call opens an incident there, so a follow-up is sent once for each, as its `raised_id`.
    incident_per_call: bool = False


class Parcel(NamedTuple):
    seq: int
    lane: str
    events: list[Event]


class Backlog(NamedTuple):
    events: int
    oldest: float


def lane_of(alarm: Alarm) -> str:
    return f"{alarm.station}\n{alarm.key}"


def episodes(states: Iterable[StationState]) -> set[str]:
    return {episode(alarm) for state in states for alarm in state.standing.values()}


class Outbox:
    """`post_notices` joins the caller's transaction. Each other method is one of its own."""

    def __init__(self, db: sqlite3.Connection, sinks: Mapping[str, Addressee]) -> None:
        self._db = db
        self._sinks = sinks
        self._channels = [sink for sink in sinks if sink != INFLUXDB]

    def post_notices(self, notices: Sequence[Alarm], now: float) -> None:
        for alarm in notices:
            for sink in self._channels:
                self._address(sink, alarm, now)

    def parcels(self, sink: str, after_seq: int) -> list[Parcel]:
        """Those that wait for a sink, oldest first."""
        query = "SELECT seq, lane, events FROM outbox WHERE sink = ? AND seq > ? ORDER BY seq"
        rows = self._db.execute(query, (sink, after_seq))
        return [Parcel(seq, lane, decode_events(events)) for seq, lane, events in rows]

    def delivered(self, seqs: list[int]) -> None:
        with self._db:
            self._db.executemany("DELETE FROM outbox WHERE seq = ?", ((seq,) for seq in seqs))

    def backlogs(self) -> dict[str, Backlog]:
        rows = self._db.execute("SELECT sink, sum(size), min(stored) FROM outbox GROUP BY sink")
        return {sink: Backlog(size, oldest) for sink, size, oldest in rows}

    def waits(self) -> Callable[[Alarm], bool]:
        """A test of whether an alarm may still be undelivered."""
        lanes = {lane for (lane,) in self._db.execute("SELECT DISTINCT lane FROM outbox")}
        return lambda alarm: lane_of(alarm) in lanes

    def hand_over(self, states: Callable[[], dict[str, StationState]], now: float) -> None:
        """Follow a change of channels or routes.

        A new channel gets what a removed one had not delivered. One that is put back gets the
        clears that it missed. Any that now takes an alarm which nobody has answered is called.
        """
        with self._db as db:
            known = {name for (name,) in db.execute("SELECT name FROM sinks")}
            added = [sink for sink in self._channels if sink not in known]
            present = self._channels
            query = f"""SELECT seq, sink, stored, events FROM outbox
                WHERE sink NOT IN ({",".join("?" * len(present))}) ORDER BY seq"""
            left = db.execute(query, present).fetchall() if added else []
            stations = states().values()
            standing = episodes(stations)
            passed: dict[tuple[str, str], bool] = {}
            for seq, old, stored, events in left:
                (alarm,) = msgspec.msgpack.decode(events, type=list[Alarm])
                # One removed before the last run has missed what came since, clears included.
                stale = old not in known and episode(alarm) not in standing
                heirs = [new for new in added if _kind(new) == _kind(old)] or added
                for new in () if stale else heirs:
                    if (new, alarm.id) not in passed:
                        passed[new, alarm.id] = self._address(new, alarm, stored)
                if stale or any(passed[new, alarm.id] for new in heirs):
                    db.execute("DELETE FROM outbox WHERE seq = ?", (seq,))
            called = set(db.execute("SELECT sink, episode FROM calls"))
            for sink, missed in (c for c in called if c[0] in added and c[1] not in standing):
                self._send_clear(sink, missed, now)
            for alarm in (s.standing[r] for s in stations for r in s.standing if is_calling(s, r)):
                for sink in (sink for sink in self._channels if (sink, alarm.id) not in called):
                    self._address(sink, alarm, now)
            db.execute("DELETE FROM sinks")
            db.executemany("INSERT INTO sinks VALUES (?)", ((name,) for name in self._sinks))

    def _send_clear(self, sink: str, of_episode: str, now: float) -> None:
        query = "SELECT alarm FROM steps WHERE episode = ? AND state = 'cleared' ORDER BY seq"
        for (packed,) in self._db.execute(query, (of_episode,)).fetchall():
            self._address(sink, decode_alarm(packed), now)

    def _address(self, sink: str, alarm: Alarm, now: float) -> bool:
        """Whoever was called hears the rest, though the rule or the route has changed since."""
        db, lane, (wants, incident_per_call) = self._db, lane_of(alarm), self._sinks[sink]
        rows = db.execute("SELECT id, episode FROM calls WHERE sink = ? AND lane = ?", (sink, lane))
        calls = [call for call, of in rows if alarm.state == "cleared" or of == episode(alarm)]
        if not calls and not wants(alarm):
            return False
        copies = [alarm]
        if alarm.state in CALLS:
            call = sink, lane, alarm.id, episode(alarm)
            db.execute("INSERT OR IGNORE INTO calls VALUES (?, ?, ?, ?)", call)
        elif incident_per_call and calls:
            copies = [replace(alarm, raised_id=one) for one in calls]
        if alarm.state == "cleared":
            db.execute("DELETE FROM calls WHERE sink = ? AND lane = ?", (sink, lane))
        for copy in copies:
            row = sink, lane, now, _encode([copy])
            db.execute("INSERT INTO outbox VALUES (NULL, ?, ?, ?, 1, ?)", row)
        return True


def _kind(sink: str) -> str:
    return sink.partition(":")[0]
