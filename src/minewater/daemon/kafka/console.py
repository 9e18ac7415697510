"""The console's runtime on Kafka: inputs go to the workers, and their reports come to the store.

It runs the engine itself only for the site's own alarms, which must work when no worker does.
"""

import asyncio
import logging
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

from aiokafka import TopicPartition
from msgspec.structs import astuple

from minewater.core.batch import Batch, batch_of
from minewater.core.errors import UserError
from minewater.core.events import SITE_STATION
from minewater.core.inputs import Input, Start, Tick
from minewater.core.times import MINUTE_S
from minewater.core.words import say
from minewater.daemon.clock import TICK_S, Ticker
from minewater.daemon.embedded import Embedded
from minewater.daemon.kafka.connection import (
    BROKER_ERRORS,
    POLL_S,
    RETRY_S,
    Broker,
    Sender,
    describe_error,
    together,
)
from minewater.daemon.kafka.layout import CONSOLE, Layout, fingerprint
from minewater.daemon.kafka.messages import WHOLE, Envelope, Position, Report, pack, unpack
from minewater.daemon.kafka.monitor import WorkerMonitor
from minewater.daemon.kafka.progress import POLL_EVERY_S, OffsetReader
from minewater.daemon.kafka.reconcile import Reconciler
from minewater.daemon.kafka.topics import BrokerUnreachable, ensure_topics
from minewater.daemon.runtime import DISK_FAULT, Status, Unavailable
from minewater.daemon.selection import select
from minewater.daemon.store.database import Bookmark, Receipt, Store
from minewater.daemon.store.disk import Disk
from minewater.processors.engine import Engine, Outcome
from minewater.processors.state import StationState
from minewater.site.kafka import Kafka

log = logging.getLogger(__name__)

# Timers wait for unrouted readings, lest a backlog look like silence, but not for ever.
LONGEST_TIMER_WAIT_S = 5 * MINUTE_S
LAST_STATES_S = 5.0


class Console:
    def __init__(
        self,
        engine: Engine,
        settings: Kafka,
        disk: Disk,
        clock: Callable[[], float],
        on_outcome: Callable[[Outcome], None],
    ) -> None:
        self._site = site = engine.site
        self._disk = disk
        self._clock, self._ticker = clock, Ticker(clock)
        self._on_outcome = on_outcome
        self._broker = Broker(settings)
        self._topic_identity = ""
        self._own = Embedded(engine, disk, clock, on_outcome)
        self._setup = fingerprint(site)
        self._monitor = WorkerMonitor(self._setup, settings.stall_after.seconds, time.monotonic())
        self._stations: dict[str, StationState] = {}
        self._bookmarks: dict[int, Bookmark] = {}
        self._sender: Sender | None = None
        self._layout: Layout | None = None
        self._tried = asyncio.Event()
        self._disk_fault = ""
        self._stopping = asyncio.Event()
        self._owed: dict[int, tuple[bool, bool]] = {}  # values and whole states, by partition

    @property
    def states(self) -> dict[str, StationState]:
        return self._stations | self._own.states

    async def start(self) -> None:
        """A site that has run before starts without its broker, so that it can say so."""
        self._stations = await self._own.start(site_only=True)
        try:
            await self._lay_out()
        except BrokerUnreachable as error:
            if not await self._disk.run(Store.has_read_kafka):
                raise
            self._failed(error)

    async def submit(self, inputs: Sequence[Input], receipt: Receipt | None = None) -> None:
        """Return once the broker has the inputs."""
        await self._tried.wait()
        layout = self._layout or Layout(self._site, 1)
        batch = batch_of(inputs)
        shares = {n: select(batch, chosen) for n, chosen in layout.split(batch, CONSOLE).items()}
        own = shares.pop(CONSOLE, ())
        if shares:
            if self._sender is None:
                raise Unavailable(self.status().fault)
            packed = {home: layout.envelopes(share) for home, share in shares.items()}
            try:
                await self._sender.send_all(self._broker.settings.topic("inputs"), packed)
            except (*BROKER_ERRORS, UserError) as error:
                raise Unavailable(say("kafka-refused", why=describe_error(error))) from None
        if own or receipt:
            await self._own.submit(own, receipt)

    def status(self) -> Status:
        status = self._monitor.status(time.monotonic())
        status.checked = status.checked and self._by_the_clock(status.checked)
        status.fault = self._own.status().fault or self._disk_fault or status.fault
        return status

    def stop(self) -> None:
        self._stopping.set()

    async def run(self) -> None:
        await together(self._own.run(), self._follow(), self._finish())

    async def _finish(self) -> None:
        """Leave the state folder with all that the stations have learned, if workers answer."""
        await self._stopping.wait()
        with suppress(*BROKER_ERRORS):
            async with asyncio.timeout(LAST_STATES_S):
                if self._sender and self._layout and any(map(any, self._owed.values())):
                    await self._tell_all(self._layout, self._sender, Envelope(wants_states=True))
                    while any(map(any, self._owed.values())):  # noqa: ASYNC110
                        await asyncio.sleep(0.02)
        self._own.stop()
        await asyncio.Future()

    async def _lay_out(self) -> Layout:
        settings, name = self._broker.settings, self._site.about.name
        topics = await asyncio.to_thread(ensure_topics, settings, name)
        self._layout, self._topic_identity = Layout(self._site, topics.partitions), topics.identity
        self._bookmarks = await self._disk.run(lambda store: store.bookmarks(topics.identity))
        if any(mark.next_offset < 0 for mark in self._bookmarks.values()):
            raise UserError(
                f"the site has run embedded since it used the topics {settings.topic('*')}, so "
                "they are out of date: set a new `prefix` under [kafka]"
            )
        return self._layout

    async def _follow(self) -> None:
        while True:
            try:
                await together(self._connected(await self._lay_out()))
            except (*BROKER_ERRORS, UserError) as error:
                self._failed(error)
            except (sqlite3.OperationalError, Unavailable) as error:
                self._disk_fault = f"{DISK_FAULT}: {error}"
                self._tried.set()
            await asyncio.sleep(RETRY_S)

    def _failed(self, error: BaseException) -> None:
        fault = say("kafka-unreachable", why=describe_error(error))
        fault = str(error) if isinstance(error, UserError) else fault
        if not self._monitor.broker_fault:
            log.error("%s; will keep trying", fault)
        self._monitor.broker_fault = fault
        self._tried.set()

    async def _connected(self, layout: Layout) -> None:
        async with AsyncExitStack() as clients:
            group = self._broker.settings.topic("router")
            sender = await clients.enter_async_context(self._broker.sender())
            reader = await clients.enter_async_context(self._broker.consumer())
            # It must see the readings that wait behind someone's open transaction.
            seeing_all = self._broker.consumer(group, isolation_level="read_uncommitted")
            offsets = await clients.enter_async_context(seeing_all)
            if not self._bookmarks:
                await self._hand_over(layout, sender)
            start = Envelope(batch_of([Start(self._clock())]), console_setup=self._setup)
            await self._tell_all(layout, sender, start)
            self._sender = sender
            clients.callback(setattr, self, "_sender", None)
            self._tried.set()
            polling = self._poll_offsets(layout, OffsetReader(self._broker.settings, offsets))
            await together(polling, self._keep_time(layout, sender), self._read(layout, reader))

    async def _tell_all(self, layout: Layout, sender: Sender, envelope: Envelope) -> None:
        packed = pack(envelope)
        everywhere = {number: [packed] for number in range(layout.partitions)}
        await sender.send_all(self._broker.settings.topic("inputs"), everywhere)

    async def _hand_over(self, layout: Layout, sender: Sender) -> None:
        """On new topics, the stations carry on from the state folder: windows, alarms and all."""
        homes: dict[int, dict[str, StationState]] = defaultdict(dict)
        stored = await self._disk.run(Store.states)  # those in memory may be summaries
        stored.pop(SITE_STATION, None)
        for name, state in stored.items():
            if name in self._site.stations or state.standing or state.unacknowledged:
                homes[layout.home_of(name)][name] = state
        packed = {home: layout.envelopes(Batch(), states) for home, states in homes.items()}
        await sender.send_all(self._broker.settings.topic("inputs"), packed)
        unread = Bookmark(0, *astuple(Position()))
        await self._commit(Reconciler({}, 0), dict.fromkeys(range(layout.partitions), unread), {})

    async def _poll_offsets(self, layout: Layout, offsets: OffsetReader) -> None:
        monitor = self._monitor
        monitor.routed.reset_stalls()
        monitor.applied.reset_stalls()
        while True:
            now = time.monotonic()
            readings = await offsets.readings()
            ends = await offsets.input_ends(range(layout.partitions))
            done = {number: self._applied(number) for number in ends}
            monitor.routed.observe(now, *readings)
            monitor.applied.observe(now, ends, done)
            if monitor.broker_fault:
                log.info("Kafka answers again")
            monitor.polled_at, monitor.broker_fault = now, ""
            await asyncio.sleep(POLL_EVERY_S)

    def _by_the_clock(self, monotonic: float) -> float:
        """The monitor runs on monotonic time, so that a step of the clock looks like no stall."""
        return self._clock() - (time.monotonic() - monotonic)

    def _applied(self, partition: int) -> int:
        """The offset of the first input whose results are not all stored and shown."""
        mark, (values_owed, _) = self._bookmarks[partition], self._owed.get(partition, (0, 0))
        return mark.input_offset + (mark.input_part == WHOLE and not values_owed)

    async def _keep_time(self, layout: Layout, sender: Sender) -> None:
        """Send a tick where a timer is due. While the console is away posts cannot arrive, so
        the clock must stop with it, or every station that posts would look silent."""
        unapplied, topic = dict.fromkeys(range(layout.partitions), -1), self._broker.settings.topic
        while True:
            await asyncio.sleep(TICK_S)
            oldest = time.monotonic() - LONGEST_TIMER_WAIT_S
            until = self._by_the_clock(max(self._monitor.routed.done_until, oldest))
            if steps := self._ticker.step():
                await self._tell_all(layout, sender, Envelope(batch_of(steps)))
                self._ticker.accept(steps)
                continue
            due = set(map(layout.home_of, self._ticker.due(self._stations, until)))
            for number, offset in unapplied.items():
                if number in due and self._applied(number) > offset:
                    tick = pack(Envelope(batch_of([Tick(until)])))
                    unapplied[number] = await sender.send(topic("inputs"), number, tick)

    async def _read(self, layout: Layout, reader: Any) -> None:
        parts = [
            TopicPartition(self._broker.settings.topic("events"), n)
            for n in range(layout.partitions)
        ]
        reader.assign(parts)
        for part in parts:
            reader.seek(part, self._bookmarks[part.partition].next_offset)
        while True:
            fetched = await reader.getmany(timeout_ms=POLL_S * 1000, max_records=64)
            if messages := [message for some in fetched.values() for message in some]:
                await self._take(layout, messages)

    async def _take(self, layout: Layout, messages: list[Any]) -> None:
        marks, owed = dict(self._bookmarks), dict(self._owed)
        total = Reconciler(self._stations, self._clock())
        for message in messages:
            number, source = message.partition, f"{message.topic}/{message.partition}"
            mark = marks[number] = marks[number]._replace(next_offset=message.offset + 1)
            try:
                report, is_home = unpack(message.value, Report), partial(layout.is_home, number)
                self._monitor.heard(number, report, time.monotonic())
                if at := total.take(report, Position(*mark[1:]), source, is_home):
                    marks[number] = Bookmark(mark.next_offset, *astuple(at))
                    owed[number] = report.owes_values, report.owes_states
            except ValueError as error:
                log.error("passed over a message on %s: %s", message.topic, error)
        if total.for_console:
            await self._own.submit(total.for_console)
        await self._commit(total, marks, owed)

    async def _commit(
        self, total: Reconciler, marks: dict[int, Bookmark], owed: dict[int, tuple[bool, bool]]
    ) -> None:
        """How far we have read is stored in the same transaction as what we read."""

        async def commit() -> None:
            now, topic, outcome = self._clock(), self._topic_identity, total.outcome()
            await self._disk.run(lambda store: store.commit_read(topic, marks, outcome, now))
            self._bookmarks, self._stations = marks, self._stations | total.shown
            self._owed, self._disk_fault = owed, ""
            self._on_outcome(outcome)

        committing = asyncio.create_task(commit())
        try:
            await asyncio.shield(committing)
        finally:
            # Cancelled half way, memory would fall behind the disk and read it all again.
            with suppress(sqlite3.OperationalError):
                await committing
