"""A worker: runs the partitions that Faust gives it, and exits rather than sit stalled."""

import asyncio
import faulthandler
import logging
import os
import socket
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial

from minewater.core.errors import UserError
from minewater.daemon.kafka.applier import Applier
from minewater.daemon.kafka.connection import (
    BROKER_ERRORS,
    RETRY_S,
    Broker,
    Sender,
    describe_error,
    together,
)
from minewater.daemon.kafka.faust_app import StateTable
from minewater.daemon.kafka.layout import Layout, fingerprint
from minewater.daemon.kafka.messages import Snapshot, pack, unpack
from minewater.daemon.kafka.partition import Partition
from minewater.daemon.kafka.progress import POLL_EVERY_S, Progress, Surveyor, stuck_partitions
from minewater.daemon.kafka.router import Router
from minewater.daemon.kafka.topics import ensure_topics
from minewater.daemon.memory import collect_cycles, tune_allocator
from minewater.models.catalog import Catalog
from minewater.processors.engine import Engine
from minewater.site.file import Kafka, Site, reloaded

log = logging.getLogger(__name__)

LEAVE_S = 5.0


class Worker:
    def __init__(self, site: Site, settings: Kafka, load: Callable[[], Site]) -> None:
        tune_allocator()
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.broker = Broker(settings)
        self.stopping = False  # each applier then saves its state and ends
        self._load = load
        self._reloading: asyncio.Task[tuple[Site, Catalog, str]] | None = None
        self._site = site
        self._catalog = Catalog.load(site)
        self.fingerprint = fingerprint(site)
        self._stall_s = settings.stall_after.seconds
        self._layout = Layout(site, ensure_topics(settings, site.about.name).partitions)
        self._owned: set[int] | None = None
        self._snapshots: dict[int, bytes | None] = {}
        self._routed_to: dict[int, int] = {}  # by partition of readings, since we took it over
        self._appliers: dict[int, Applier] = {}
        self._tasks: dict[tuple[str, int], asyncio.Task[None]] = {}
        self._routed = Progress(0.0)
        self._applied = Progress(0.0)
        self._surveyed_at = time.monotonic()

    async def save(self, partition: int, snapshot: Snapshot) -> None:
        await self._table.put(partition, packed := pack(snapshot))
        self._snapshots[partition] = packed

    def routed_beside(self, partition: int) -> dict[int, int]:
        count = self._layout.partitions
        return {n: offset for n, offset in self._routed_to.items() if n % count == partition}

    async def run(self, stop: asyncio.Event) -> None:
        self._table = StateTable(self.broker, self._layout.partitions, self._assigned)
        try:
            async with self.broker.sender() as sender:
                self._start(("faust", 0), self._table.start())
                self._start(("survey", 0), self._retrying("read offsets", self._survey))
                self._start(("collect", 0), collect_cycles())
                await self._watch(sender, stop)
                await self._stop_appliers()
                for task in self._tasks.values():
                    task.cancel()
        except BROKER_ERRORS as error:
            raise UserError(f"the worker lost Kafka: {describe_error(error)}") from None
        finally:
            faulthandler.dump_traceback_later(4 * LEAVE_S, exit=True)
            with suppress(Exception):  # leaving the group spares the others a wait
                await asyncio.wait_for(self._table.stop(), LEAVE_S)

    def reload(self) -> None:
        def read() -> tuple[Site, Catalog, str]:
            site = reloaded(self._site, self._load())
            return site, Catalog.load(site), fingerprint(site)

        self._reloading = asyncio.create_task(asyncio.to_thread(read))

    async def _change_over(self, reloading: asyncio.Task[tuple[Site, Catalog, str]]) -> None:
        """The partitions stay ours, and start again from the state that they save now."""
        self._reloading = None
        if error := reloading.exception():
            log.error("not reloaded, so the worker's old settings still run: %s", error)
            return
        await self._stop_appliers()
        for key in [key for key in self._tasks if key[0] in ("apply", "route")]:
            self._tasks.pop(key).cancel()
        self._site, self._catalog, self.fingerprint = reloading.result()
        self._layout, self.stopping = Layout(self._site, self._layout.partitions), False
        log.info("worker %s reloaded the site file", self.name)

    async def _stop_appliers(self) -> None:
        self.stopping = True
        if saving := [task for (job, _), task in self._tasks.items() if job == "apply"]:
            await asyncio.wait(saving, timeout=LEAVE_S)

    def _assigned(self, partitions: set[int]) -> None:
        if partitions != self._owned:
            log.info("worker %s has partitions %s", self.name, sorted(partitions))
        for number in partitions - (self._owned or set()):
            for stale in self.routed_beside(number):
                del self._routed_to[stale]
            self._snapshots[number] = self._table.get(number)
            if self._snapshots[number] is None and self._table.has_changelog(number):
                del self._snapshots[number]  # starting afresh would forget its alarms
        self._owned = partitions

    async def _watch(self, sender: Sender, stop: asyncio.Event) -> None:
        settling, moved_at = None, time.monotonic()
        while not stop.is_set():
            # If this loop itself hangs, the interpreter prints where and exits.
            faulthandler.dump_traceback_later(self._stall_s, exit=True)
            if self._reloading and self._reloading.done():
                await self._change_over(self._reloading)
            self._staff(sender)
            for task in self._tasks.values():
                if task.done():
                    task.result()
            if crash := self._table.crash:
                raise UserError(f"Faust crashed, so the worker stops: {describe_error(crash)}")

            state = self._owned is None or self._table.settling
            if not state or state != settling:
                settling, moved_at = state, time.monotonic()
            if time.monotonic() - moved_at > self._stall_s:
                raise UserError("the worker could not join its group, so it stops")
            since = self._surveyed_at - self._stall_s
            stuck = stuck_partitions(self._routed, self._applied, self._layout.partitions, since)
            if stuck := stuck & (self._owned or set()):
                raise UserError(f"partitions {sorted(stuck)} have stalled, so the worker stops")
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), 0.1)

    def _staff(self, sender: Sender) -> None:
        """Start and end tasks to match the assignment. Overlap with another worker is harmless."""
        owned = self._owned or set()
        wanted = {("apply", n): partial(self._apply, n, sender) for n in owned} | {
            ("route", n): partial(self._route, n, sender)
            for n in self._routed.lag
            if n % self._layout.partitions in owned
        }
        for key in [key for key in self._tasks if key[0] in ("apply", "route")]:
            if key not in wanted:
                self._tasks.pop(key).cancel()
        for key in wanted.keys() - self._tasks.keys():
            self._routed.pardon()  # it was not ours to move
            self._start(key, self._retrying("{} partition {}".format(*key), wanted[key]))

    def _start(self, key: tuple[str, int], work: Coroutine[None, None, None]) -> None:
        self._tasks[key] = asyncio.create_task(work)

    async def _retrying(self, what: str, work: Callable[[], Coroutine[None, None, None]]) -> None:
        told = ""
        while True:
            try:
                return await together(work())
            except BROKER_ERRORS as error:
                if told != (told := describe_error(error)):
                    log.warning("cannot %s (%s); will keep trying", what, told)
                await asyncio.sleep(RETRY_S)

    async def _route(self, number: int, sender: Sender) -> None:
        saved = self._snapshot(number % self._layout.partitions).routed
        unread_from = self._routed_to.get(number, None if saved is None else saved.get(number, 0))
        router = Router(self._site, self._layout, self.broker, sender, self._routed_to)
        await router.run(number, unread_from)

    def _snapshot(self, number: int) -> Snapshot:
        try:
            saved = self._snapshots[number]
            return unpack(saved, Snapshot) if saved else Snapshot(routed={})
        except (KeyError, ValueError):
            raise UserError(f"the saved state of partition {number} could not be read") from None

    async def _apply(self, number: int, sender: Sender) -> None:
        """Each attempt starts from the last snapshot, never from what a failed one had reached."""
        snapshot = self._snapshot(number)
        engine = Engine(self._site, self._catalog, self._layout.stations(number))
        partition = Partition(number, self._layout, engine, self.fingerprint, snapshot)
        self._appliers[number] = Applier(number, partition, self, sender)
        await self._appliers[number].run()

    async def _survey(self) -> None:
        async with self.broker.consumer(self.broker.settings.topic("router")) as consumer:
            surveyor = Surveyor(self.broker.settings, consumer)
            self._routed.pardon()
            self._applied.pardon()
            while True:
                now = time.monotonic()
                self._routed.observe(now, *await surveyor.readings())
                owned = self._appliers.keys() & (self._owned or set())
                ends = await surveyor.input_ends(owned)
                self._applied.observe(now, ends, {n: self._appliers[n].next_offset for n in ends})
                self._surveyed_at = now
                await asyncio.sleep(POLL_EVERY_S)
