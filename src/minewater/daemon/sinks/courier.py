"""Drains one sink's outbox. Each sink has its own courier, so none can delay another.

Waiting parcels are read once and then held in memory, so a disk that cannot record a delivery
causes no repeat, and an alarm that cannot be stored can still join them.
"""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice, tee

from minewater.core.events import Alarm
from minewater.core.times import MINUTE_S, NEVER
from minewater.daemon.sinks.sink import Outlook, Refused, Sink, Throttled, Unreachable
from minewater.daemon.sinks.triage import worst_first
from minewater.daemon.store.disk import Disk
from minewater.daemon.store.outbox import Parcel, lane_of

log = logging.getLogger(__name__)

# An inrush will not wait for the minutes and hours of the usual webhook schedule.
FIRST_RETRY_S = 0.25
LONGEST_RETRY_S = 10.0
LONGEST_RETRY_AFTER_S = 600.0
DISK_RETRY_S = 1.0
RECORD_EVERY_S = 0.1  # a burst's deliveries share a write
PATIENCE_S = MINUTE_S  # before a failing sink is an alarm
THROTTLED_PATIENCE_S = 3 * MINUTE_S
UNSTORED = 0  # the seq of a parcel that is not on disk


def retry_delay_s(failures: int) -> float:
    return min(FIRST_RETRY_S * 2.0 ** min(failures - 1, 16), LONGEST_RETRY_S)


class Courier:
    def __init__(
        self,
        sink: Sink,
        disk: Disk,
        outlook: Callable[[], Outlook],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.sink = sink
        self.failures = 0
        self.set_aside = 0
        self.reported = False  # whether the self-check has made an alarm of the present fault
        self._disk = disk
        self._outlook = outlook
        self._clock = clock
        self._wake = asyncio.Event()
        self._stopping = False

        self._waiting: list[Parcel] = []
        self._read_at = 0.0  # never, while the disk is known to have no more
        self._read_to = 0
        self._unrecorded: list[int] = []
        self._record_at = 0.0

        self._send_at = 0.0  # the rate limit, or the backoff
        self._refresh_at = 0.0 if sink.refresh_s else NEVER
        self._error: Exception | None = None
        self._failures_in_a_row = 0
        self._down_since = NEVER
        self._refused: dict[str, float] = {}  # lane → since when
        self._resting: set[str] = set()  # refused lanes that have had their turn
        self._rests = 0
        self._rest_until = NEVER

    @property
    def fault(self) -> str:
        """Why something is not getting through, if so."""
        failing = self._failures_in_a_row or self._refused
        return str(self._error) if failing else self.sink.onward_fault

    @property
    def overdue(self) -> bool:
        """Whether it has failed for long enough to be an alarm."""
        patience_s = THROTTLED_PATIENCE_S if isinstance(self._error, Throttled) else PATIENCE_S
        failing_s = self._clock() - min([self._down_since, *self._refused.values()])
        return failing_s >= patience_s or bool(self.sink.onward_fault)

    def wake(self) -> None:
        self._read_at = 0.0
        self._wake.set()

    def tell(self, alarm: Alarm) -> None:
        """Send an alarm that is not in the outbox."""
        self._waiting = worst_first([*self._waiting, Parcel(UNSTORED, lane_of(alarm), [alarm])])
        self._wake.set()

    def stop(self) -> None:
        """End once the outbox is empty or the sink fails. What is left waits on disk."""
        self._stopping = True
        self.wake()

    async def run(self) -> None:
        try:
            while True:
                self._wake.clear()
                delay_s = await self.turn() - self._clock()
                if delay_s > 0:
                    if self._stopping and (self.fault or self._work_at() > self._clock()):
                        return
                    with suppress(TimeoutError):
                        async with asyncio.timeout(None if delay_s == NEVER else delay_s):
                            await self._wake.wait()
        finally:
            await self._record()

    async def turn(self) -> float:
        """Send at most once, and return when there will next be something to do."""
        await self._read()
        if self._clock() >= self._send_at:
            if self._clock() >= self._rest_until:
                self._rests += 1
                self._end_rest()
            if group := self._next_group():
                await self._send(group)
            elif self._clock() >= self._refresh_at:
                await self._refresh()
        due = max(self._work_at(), self._send_at)
        if due > self._clock() or self._clock() >= self._record_at:
            await self._record()
        return min(due, self._clock() + DISK_RETRY_S) if self._unrecorded else due

    def _work_at(self) -> float:
        if any(parcel.lane not in self._resting for parcel in self._waiting):
            return 0.0
        return min(self._read_at, self._refresh_at, self._rest_until)

    async def _read(self) -> None:
        if self._clock() < self._read_at:
            return
        key, after = self.sink.key, self._read_to
        self._read_at = NEVER
        try:
            new = await self._disk.run(lambda store: store.outbox.parcels(key, after))
        except sqlite3.OperationalError as error:
            log.warning("%s: cannot read the outbox (%s)", self.sink.name, error)
            self._read_at = self._clock() + DISK_RETRY_S
            return
        if new:
            self._read_to = new[-1].seq
            self._waiting = worst_first(self._waiting + new)

    def _next_group(self) -> list[Parcel]:
        """What was refused goes alone, so that one bad alarm cannot hold up a burst."""
        first = next((p for p in self._waiting if p.lane not in self._resting), None)
        if first is None or first.lane in self._refused:
            return [first] if first else []
        fresh, to_fit = tee(p for p in self._waiting if p.lane not in self._refused)
        return list(islice(fresh, self.sink.fit(parcel.events[0] for parcel in to_fit)))

    async def _send(self, group: list[Parcel]) -> None:
        lanes = {parcel.lane for parcel in group}
        try:
            self.set_aside += await self.sink.send([e for parcel in group for e in parcel.events])
        except Refused as error:
            self._failed(error)
            self._answered()
            self._refused = dict.fromkeys(lanes, self._clock()) | self._refused
            self._resting |= lanes
            self._rest_until = self._clock() + retry_delay_s(self._rests + 1)
        except Unreachable as error:
            self._back_off(error)
        else:
            sent = set(map(id, group))
            self._waiting = [parcel for parcel in self._waiting if id(parcel) not in sent]
            self._unrecorded += [parcel.seq for parcel in group if parcel.seq != UNSTORED]
            self._refresh_at = 0.0 if self.sink.refresh_s else NEVER
            self._got_through(lanes)

    async def _refresh(self) -> None:
        try:
            await self.sink.refresh(self._outlook())
        except (Refused, Unreachable) as error:
            self._back_off(error)
        else:
            self._refresh_at = self._clock() + (self.sink.refresh_s or NEVER)
            self._got_through(set())

    async def _record(self) -> None:
        if seqs := self._unrecorded.copy():
            with suppress(sqlite3.OperationalError):  # the runtime reports a full disk
                await self._disk.run(lambda store: store.outbox.delivered(seqs))
                self._unrecorded.clear()
            self._record_at = self._clock() + RECORD_EVERY_S

    def _got_through(self, lanes: set[str]) -> None:
        was_failing = bool(self.fault)
        self._answered()
        if not lanes.isdisjoint(self._refused):  # it has changed its mind, so ask for the rest
            self._refused = {lane: t for lane, t in self._refused.items() if lane not in lanes}
            self._rests = 0
            self._end_rest()
        if was_failing and not self.fault:
            log.info("%s: delivering again", self.sink.name)

    def _answered(self) -> None:
        self._failures_in_a_row, self._down_since = 0, NEVER
        self._send_at = self._clock() + self.sink.gap_s

    def _end_rest(self) -> None:
        self._resting, self._rest_until = set(), NEVER

    def _back_off(self, error: Exception) -> None:
        self._failed(error)
        self._failures_in_a_row += 1
        self._down_since = min(self._down_since, self._clock())
        asked_s = min(getattr(error, "retry_after_s", 0.0), LONGEST_RETRY_AFTER_S)
        delay_s = max(retry_delay_s(self._failures_in_a_row), asked_s, self.sink.gap_s)
        self._send_at = self._clock() + delay_s

    def _failed(self, error: Exception) -> None:
        if str(error) != self.fault:
            log.warning("%s: %s; will keep trying", self.sink.name, error)
        self.failures += 1
        self._error = error
