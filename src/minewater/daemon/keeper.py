"""Looks after the record while the daemon runs: compaction, expiry, damage and the disk's room."""

import asyncio
import logging
import math
import shutil
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from minewater.core.errors import Damaged
from minewater.core.inputs import Health, Input
from minewater.core.times import DAY_S, HOUR_S
from minewater.core.words import say
from minewater.daemon import memory
from minewater.daemon.store import compaction, damage, parquet
from minewater.daemon.store.compaction import Compactor, Unreadable
from minewater.daemon.store.database import Store
from minewater.daemon.store.disk import Disk
from minewater.daemon.store.record import Change
from minewater.daemon.store.schema import DAMAGE, opened
from minewater.site.built_in import DAMAGED, DISK_FILLING
from minewater.site.file import Site

log = logging.getLogger(__name__)

TURN_EVERY_S = 10.0

Result = TypeVar("Result")


class Keeper:
    def __init__(
        self,
        site: Site,
        disk: Disk,
        clock: Callable[[], float],
        submit: Callable[[Sequence[Input]], Awaitable[None]],
    ) -> None:
        self.fault = ""  # why the last turn failed
        self._site, self._folder = site, site.about.state_dir
        self._disk, self._clock, self._submit = disk, clock, submit
        self._expired = -math.inf
        self._reported = ""  # the last damaged file, whose repair may have to be tried again
        self._failing_since = math.inf
        self._stopped = threading.Event()

    async def run(self) -> None:
        check_at = 0.0
        while True:
            try:
                if not (busy := await self.turn()) and time.monotonic() >= check_at:
                    await self.look_for_damage()
                    check_at = time.monotonic() + DAY_S
                self.fault, self._failing_since = "", math.inf
            except Exception as error:  # the record waits in SQLite, and the mine stays watched
                why = (
                    await self._aside(self._examine)
                    if isinstance(error, (Damaged, *DAMAGE))
                    else ""
                )
                if why:
                    raise
                if str(error) != self.fault:
                    log.error("cannot compact the record (%s); will keep trying", error)
                busy, self.fault = False, str(error)
                self._failing_since = min(self._failing_since, time.monotonic())
            await asyncio.sleep(0 if busy else TURN_EVERY_S)

    async def turn(self) -> bool:
        """Say whether there was anything to do."""
        slack_s = min((self._site.about.keep_days or 0) * DAY_S / 10, DAY_S)
        try:
            if await self._change(lambda own: own.turn(self._clock(), self._expired, slack_s)):
                return True
        except Unreadable as error:
            await self._repair(error)
            return True
        await self._disk.run(lambda store: store.record.shrink())
        return False

    async def look_for_damage(self) -> None:
        """In what is seldom read too, before anyone needs it."""
        if why := await self._aside(self._examine):
            raise Damaged(why)
        day, stopped = int(self._clock() // DAY_S), self._stopped.is_set
        checks = compaction.unreadable(self._folder, day, stopped)
        for error in await self._aside(lambda: list(checks)):
            await self._repair(error)

    def prune(self, store: Store, influxdb_fails: bool) -> bool:
        """Drop what the site does not keep. Say whether InfluxDB had yet to get some of it."""
        about, influxdb, now, lost = self._site.about, self._site.influxdb, self._clock(), False
        if about.keep_days:
            waits_s = influxdb.backlog_days * DAY_S if influxdb and influxdb_fails else math.inf
            self._expired, lost = store.record.prune_values(
                now - about.keep_days * DAY_S, now - waits_s
            )
        if about.keep_alarm_days:
            store.prune_alarms(now - about.keep_alarm_days * DAY_S)
        return lost

    async def filling(self, warned: bool) -> dict[str, str]:
        """What the alarm for a filling disk should say, if anything."""
        free, now = shutil.disk_usage(self._folder).free, self._clock()
        days = await self._disk.run(lambda store: store.record.days_left(now, free, warned))
        if days is not None:
            code, count = ("disk-weeks", days / 7) if days >= 14 else ("disk-days", max(days, 1))
            return {DISK_FILLING: say(code, count=round(count))}
        stuck = time.monotonic() - self._failing_since > HOUR_S
        return {DISK_FILLING: say("not-compacted", why=self.fault) * stuck}

    async def _repair(self, error: Unreadable) -> None:
        """The alarm is stored first, so that no kill can hide the loss."""
        message = say("record-repaired", why=error)
        if error.name != self._reported:
            log.critical("%s", message)
            await self._submit([Health(self._clock(), DAMAGED, message, news=True)])
            self._reported = error.name
        await self._change(lambda own: own.repair(error.name))

    async def _change(self, make: Callable[[Compactor], Change | None]) -> bool:
        def drafted() -> Change | None:
            with opened(self._folder) as db:
                if change := make(Compactor(self._folder, db)):
                    parquet.sync_drafts(self._folder)
                    memory.hand_back()
                return change

        await self._settle()  # after a kill
        try:
            if change := await self._aside(drafted):
                await self._disk.run(lambda store: store.record.apply(change))
        except Exception:  # the drafts may be what has filled the disk
            with suppress(Exception):
                await self._settle()
            raise
        if change:
            await self._settle()
        return bool(change)

    async def _settle(self) -> None:
        if deleted := await self._aside(lambda: compaction.settle(self._folder)):
            await self._disk.run(lambda store: store.record.forget(deleted))

    def _examine(self) -> str:
        return damage.examine(self._folder, self._stopped.is_set)

    async def _aside(self, job: Callable[[], Result]) -> Result:
        """On another thread, which a stop waits for: the files may be about to be moved."""
        work = asyncio.create_task(asyncio.to_thread(job))
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            self._stopped.set()
            with suppress(Exception):
                await work
            raise
