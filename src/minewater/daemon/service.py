"""Puts the daemon together, starts its parts in order, and stops them in the reverse."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from msgspec.structs import replace

from minewater.core.events import SITE_STATION, describe
from minewater.core.inputs import Health, Input
from minewater.core.times import DAY_S
from minewater.core.words import say
from minewater.daemon.clock import ClockWatch
from minewater.daemon.embedded import Embedded
from minewater.daemon.feeds.feed import Inlet
from minewater.daemon.keeper import Keeper
from minewater.daemon.metrics import Metrics
from minewater.daemon.overview import Overview
from minewater.daemon.runtime import Runtime, Status, Unavailable
from minewater.daemon.self_check import self_check
from minewater.daemon.setup import Setup
from minewater.daemon.sinks import addressees, courier_for
from minewater.daemon.sinks.courier import PATIENCE_S
from minewater.daemon.sinks.coverage import unrouted
from minewater.daemon.sinks.disk_alarm import DiskAlarm
from minewater.daemon.sinks.sink import Outlook
from minewater.daemon.store import damage
from minewater.daemon.store.database import Receipt, Store, check_present
from minewater.daemon.store.disk import Disk
from minewater.daemon.store.outbox import INFLUXDB, Backlog
from minewater.daemon.store.schema import damage_reported
from minewater.processors.alarms.annunciator import called_id
from minewater.processors.alarms.rulebook import Rulebook
from minewater.processors.engine import Engine, Outcome
from minewater.site.built_in import DISK_FILLING, SITE_FILE

log = logging.getLogger(__name__)

SELF_CHECK_EVERY_S = 5.0
DISK_WATCH_EVERY_S = 0.25
LAST_DELIVERY_S = 3.0
HEALTHY_LAG_S = 60.0


class Daemon:
    def __init__(self, setup: Setup, clock: Callable[[], float] = time.time) -> None:
        site, sinks, catalog = setup.site, setup.sinks, setup.catalog
        self.site = site
        self.clock = clock
        self.access = setup.access
        self.feeds = setup.feeds
        self.site_fault = ""  # why older settings than the site file's are running
        self._pulse = setup.pulse
        self._spared: object = None
        self._disk = Disk(Store(site.about.state_dir, addressees(sinks)))
        self._disk_alarm = DiskAlarm(site.about.name, site.about.state_dir, clock())
        self._keeper = Keeper(site, self._disk, clock, self.submit)
        self._couriers = [
            courier_for(sink, site.about.state_dir, self._disk, self._outlook) for sink in sinks
        ]
        self._channels = [courier for courier in self._couriers if courier.sink.key != INFLUXDB]
        self._runtime: Runtime
        if site.kafka:
            from minewater.daemon.kafka.console import Console

            own = Engine(site, catalog, stations=())
            self._runtime = Console(own, site.kafka, self._disk, clock, self._on_outcome)
        else:
            self._runtime = Embedded(Engine(site, catalog), self._disk, clock, self._on_outcome)
        self.overview = Overview(Rulebook(site, catalog), lambda: self._runtime.states)
        self.overview.unstored = lambda: self._disk_alarm.standing
        self._metrics = Metrics(self.overview, self._couriers, self.feeds)

    async def submit(self, inputs: Sequence[Input], receipt: Receipt | None = None) -> None:
        await self._runtime.submit(inputs, receipt)

    async def keep_seep(self, seep: dict[str, object]) -> int:
        return await self._disk.run(lambda store: store.add_seep(seep))

    async def report_site_fault(self, fault: str) -> None:
        self.site_fault = fault
        if fault or SITE_FILE in self.overview.state(SITE_STATION).standing:
            with suppress(Unavailable):  # the self-check tries again
                await self.submit([Health(self.clock(), SITE_FILE, fault, news=bool(fault))])

    def status(self) -> Status:
        return self._runtime.status()

    def warnings(self) -> list[str]:
        faults = {courier.sink.name: courier.fault for courier in self._couriers}
        faults |= {feed.name: feed.fault for feed in self.feeds}
        faults["record"] = self._keeper.fault
        faults["heartbeat"] = self._pulse.fault if self._pulse else ""
        return [f"{name}: {fault}" for name, fault in faults.items() if fault]

    async def health(self) -> dict[str, list[dict[str, Any]]]:
        """How each feed and each sink is doing. Times are seconds since 1970."""
        backlogs, none = await self._disk.run(Store.backlogs), Backlog(0, self.clock())
        feeds = [
            {
                key: getattr(feed, key)
                for key in ("name", "fault", "readings", "rejected", "heard_at")
            }
            for feed in self.feeds
        ]
        sinks = [
            {"name": courier.sink.name, "fault": courier.fault, "failures": courier.failures}
            | {"waiting": backlogs.get(courier.sink.key, none).events}
            for courier in self._couriers
        ]
        return {"feeds": feeds, "sinks": sinks}

    async def metrics(self) -> bytes:
        status = self.status()
        backlogs = await self._disk.run(Store.backlogs)
        return await asyncio.to_thread(self._metrics.render, self.clock(), status, backlogs)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """If any part fails, all stop: a daemon must never sit looking healthy."""
        async with AsyncExitStack() as stack:
            stack.callback(self._disk.close)
            for courier in self._couriers:
                stack.push_async_callback(courier.sink.close)
            with damage_reported(self.site.about.state_dir):
                await self._runtime.start()

            async with asyncio.TaskGroup() as parts:
                runtime = parts.create_task(self._runtime.run())
                chores = [self._check_self(), self._watch_disk(), self._keeper.run()]
                inlet = Inlet(self.submit, self._disk, self.clock)
                chores += [feed.run(inlet) for feed in self.feeds]
                chores += [self._pulse.run(self._healthy)] if self._pulse else []
                keepers = [parts.create_task(chore) for chore in chores]
                couriers = [parts.create_task(courier.run()) for courier in self._couriers]
                for gap in unrouted(self.site):
                    log.warning("%s", gap)
                yield
                for keeper in keepers:
                    keeper.cancel()
                await asyncio.wait(keepers)
                self._runtime.stop()
                await runtime
                await self._keep_spare()
                for courier in self._couriers:
                    courier.stop()
                with suppress(TimeoutError):
                    await asyncio.wait_for(asyncio.gather(*couriers), LAST_DELIVERY_S)

    async def _check_self(self) -> None:
        watch, prune_from = ClockWatch(), 0.0
        while True:
            await asyncio.sleep(SELF_CHECK_EVERY_S)
            check_present(self.site.about.state_dir)
            await self._keep_spare()
            watch.accept(step_s := watch.step_s())
            if step_s > DAY_S:  # a wrong date must not empty the record
                prune_from = time.monotonic() + DAY_S
            with suppress(
                Unavailable, sqlite3.OperationalError, OSError
            ):  # the runtime's to report
                found, now = self.status().alarms | {SITE_FILE: self.site_fault}, self.clock()
                if time.monotonic() >= prune_from:
                    found["backlog"] = await self._disk.run(self._prune)
                warned = DISK_FILLING in self.overview.state(SITE_STATION).standing
                found |= await self._keeper.filling(warned)
                parts = self._disk, self._couriers, self.feeds
                if reports := await self_check(self.overview, *parts, found, now):
                    await self.submit(reports)

    async def _keep_spare(self) -> None:
        """So that what stands outlives even the loss of the whole database."""
        states = {name: state for name, state in self.overview.states() if state.standing}
        summary = [(name, state.standing, state.handling) for name, state in states.items()]
        if summary != self._spared:
            with suppress(OSError):  # the runtime reports a full disk
                await asyncio.to_thread(damage.keep_spare, self.site.about.state_dir, states)
                self._spared = summary

    def _prune(self, store: Store) -> str | None:
        """Return what the `backlog` alarm should say, or None to leave it as it is."""
        fails = any(c.fault for c in self._couriers if c.sink.key == INFLUXDB)
        if self._keeper.prune(store, fails):
            return say("influxdb-behind")
        waiting = store.record.backlogs().get(INFLUXDB)
        return None if waiting and self.clock() - waiting.oldest > PATIENCE_S else ""

    async def _watch_disk(self) -> None:
        while True:
            await asyncio.sleep(DISK_WATCH_EVERY_S)
            if alarm := self._disk_alarm.step(self.status().fault, self.clock()):
                log.warning("%s", describe(alarm, self.overview.zone))
                for courier in self._channels:
                    courier.tell(alarm)

    def _healthy(self) -> bool:
        """Whether a bad reading would now become an alarm that someone hears."""
        status = self.status()
        stuck = status.fault or status.alarms.get("stalled") or status.lag_s > HEALTHY_LAG_S
        unheard = self._channels and all(courier.overdue for courier in self._channels)
        return not (stuck or unheard or self._disk_alarm.standing)

    def _outlook(self) -> Outlook:
        standing = [
            replace(alarm, id=called_id(state, alarm))
            for alarm, state in self.overview.standing()
            if alarm.key not in state.held
        ]
        return Outlook(standing, self._healthy())

    def _on_outcome(self, outcome: Outcome) -> None:
        self._metrics.count(outcome.events)
        for courier in self._couriers:
            courier.wake()
        for alarm in outcome.notices:
            log.warning("%s", describe(alarm, self.overview.zone))
