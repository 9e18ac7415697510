"""Drains one sink's outbox. Each sink has its own courier, so none can delay another."""

import asyncio
import logging
import sqlite3
import time
from contextlib import suppress

from minewater.daemon.disk import Disk
from minewater.daemon.sinks.sink import Refused, Sink, Unreachable
from minewater.daemon.store import Parcel

log = logging.getLogger(__name__)

# An inrush will not wait for the minutes and hours of the usual webhook schedule.
FIRST_RETRY_S = 0.25
LONGEST_RETRY_S = 10.0
LONGEST_RETRY_AFTER_S = 600.0
FETCH_EVENTS = 64


def retry_delay_s(failures: int) -> float:
    return min(FIRST_RETRY_S * 2.0 ** min(failures - 1, 16), LONGEST_RETRY_S)


class Courier:
    def __init__(self, sink: Sink, disk: Disk) -> None:
        self.sink = sink
        self.failures = 0
        self.set_aside = 0
        self._disk = disk
        self._wake = asyncio.Event()
        self._stop = asyncio.Event()
        self._failures_in_a_row = 0
        self._refused: dict[str, tuple[int, float]] = {}  # lane → refusals, and when to retry
        self._last_error = ""

    @property
    def fault(self) -> str:
        """Why something is not getting through, if so."""
        return self._last_error if self._failures_in_a_row or self._refused else ""

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        """End once the outbox is empty or the sink fails. What is left waits on disk."""
        self._stop.set()
        self._wake.set()

    async def run(self) -> None:
        while True:
            self._wake.clear()
            try:
                if await self._round():
                    continue
                event, delay_s = self._wake, FIRST_RETRY_S if self._refused else None
            except (Unreachable, sqlite3.OperationalError) as error:
                self._failed(error)
                self._failures_in_a_row += 1
                asked_s = min(getattr(error, "retry_after_s", 0.0), LONGEST_RETRY_AFTER_S)
                event, delay_s = self._stop, max(retry_delay_s(self._failures_in_a_row), asked_s)
            if self._stop.is_set():
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(event.wait(), delay_s)

    async def _round(self) -> bool:
        """Send the oldest parcels, and say whether there were any."""
        resting = [lane for lane, (_, due) in self._refused.items() if due > time.monotonic()]
        most = max(self.sink.batch_events, FETCH_EVENTS)
        parcels = await self._disk.run(lambda store: store.parcels(self.sink.key, resting, most))
        if not parcels:
            return False
        done: list[int] = []
        try:
            for group in [parcels] if self.sink.batch_events > 1 else ([p] for p in parcels):
                if group[0].lane in resting:
                    continue
                if await self._send(group):
                    done += [parcel.seq for parcel in group]
                else:
                    resting.append(group[0].lane)
        finally:
            if done:
                await self._disk.run(lambda store: store.delivered(done))
        return True

    async def _send(self, group: list[Parcel]) -> bool:
        lane, was_failing = group[0].lane, bool(self.fault)
        try:
            self.set_aside += await self.sink.send([e for parcel in group for e in parcel.events])
        except Refused as error:
            self._failed(error)
            refusals = self._refused.get(lane, (0, 0.0))[0] + 1
            self._refused[lane] = refusals, time.monotonic() + retry_delay_s(refusals)
            return False
        self._failures_in_a_row = 0
        self._refused.pop(lane, None)
        if was_failing and not self.fault:
            log.info("%s: delivering again", self.sink.name)
        return True

    def _failed(self, error: Exception) -> None:
        if str(error) != self.fault:
            log.warning("%s: %s; will keep trying", self.sink.name, error)
        self.failures += 1
        self._last_error = str(error)
