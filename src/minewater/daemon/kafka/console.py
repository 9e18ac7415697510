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
from typing import Any

from aiokafka import TopicPartition
from msgspec.structs import astuple

from minewater.core.batch import Batch, batch_of
from minewater.core.errors import UserError
from minewater.core.inputs import ClockStep, Health, Input, Start, Tick
from minewater.core.times import MINUTE_S
from minewater.daemon.clock import ClockWatch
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
from minewater.daemon.kafka.layout import CONSOLE, Layout, fingerprint, select
from minewater.daemon.kafka.messages import WHOLE, Envelope, Position, Report, decoded, pack, unpack
from minewater.daemon.kafka.oversight import Oversight
from minewater.daemon.kafka.progress import POLL_EVERY_S, Surveyor
from minewater.daemon.kafka.reconcile import fold
from minewater.daemon.kafka.topics import BrokerUnreachable, ensure_topics
from minewater.daemon.runtime import DISK_FAULT, Status, Unavailable
from minewater.daemon.store.database import Bookmark, Receipt, Store
from minewater.daemon.store.disk import Disk
from minewater.processors.engine import Engine, Outcome
from minewater.processors.state import StationState
from minewater.site.file import Kafka

log = logging.getLogger(__name__)

# Timers wait for unrouted readings, lest a backlog look like silence, but not for ever.
LONGEST_TIMER_WAIT_S = 5 * MINUTE_S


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
        self._clock, self._clock_watch = clock, ClockWatch()
        self._on_outcome = on_outcome
        self._broker = Broker(settings)
        self._topic_identity = ""
        self._own = Embedded(engine, disk, clock, on_outcome)
        self._setup = fingerprint(site)
        self._oversight = Oversight(self._setup, settings.stall_after.seconds, time.monotonic())
        self._stations: dict[str, StationState] = {}
        self._bookmarks: dict[int, Bookmark] = {}
        self._sender: Sender | None = None
        self._layout: Layout | None = None
        self._tried = asyncio.Event()
        self._disk_fault = ""
        logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs every retry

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
                raise Unavailable(f"Kafka did not take it: {describe_error(error)}") from None
        if own or receipt:
            await self._own.submit(own, receipt)

    def status(self) -> Status:
        status = self._oversight.status(time.monotonic())
        status.checked = status.checked and self._by_the_clock(status.checked)
        status.fault = self._own.status().fault or self._disk_fault or status.fault
        return status

    def stop(self) -> None:
        self._own.stop()

    async def run(self) -> None:
        await together(self._own.run(), self._follow())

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
        fault = f"cannot reach Kafka ({describe_error(error)})"
        fault = str(error) if isinstance(error, UserError) else fault
        if not self._oversight.broker_fault:
            log.error("%s; will keep trying", fault)
        self._oversight.broker_fault = fault
        self._tried.set()

    async def _connected(self, layout: Layout) -> None:
        async with AsyncExitStack() as clients:
            group = self._broker.settings.topic("router")
            sender = await clients.enter_async_context(self._broker.sender())
            reader = await clients.enter_async_context(self._broker.consumer())
            # It must see the readings that wait behind someone's open transaction.
            seeing_all = self._broker.consumer(group, isolation_level="read_uncommitted")
            surveyor = await clients.enter_async_context(seeing_all)
            if not self._bookmarks:
                await self._hand_over(layout, sender)
            start = Envelope(batch_of([Start(self._clock())]), console_setup=self._setup)
            await self._tell_all(layout, sender, start)
            self._sender = sender
            clients.callback(setattr, self, "_sender", None)
            self._tried.set()
            surveying = self._survey(layout, Surveyor(self._broker.settings, surveyor))
            await together(surveying, self._keep_time(layout, sender), self._read(layout, reader))

    async def _tell_all(self, layout: Layout, sender: Sender, envelope: Envelope) -> None:
        packed = pack(envelope)
        everywhere = {number: [packed] for number in range(layout.partitions)}
        await sender.send_all(self._broker.settings.topic("inputs"), everywhere)

    async def _hand_over(self, layout: Layout, sender: Sender) -> None:
        """On new topics, the stations carry on from the state folder: windows, alarms and all."""
        homes: dict[int, dict[str, StationState]] = defaultdict(dict)
        for name, state in self._stations.items():
            if name in self._site.stations or state.standing or state.unacknowledged:
                homes[layout.home_of(name)][name] = state
        packed = {home: layout.envelopes(Batch(), states) for home, states in homes.items()}
        await sender.send_all(self._broker.settings.topic("inputs"), packed)
        unread = Bookmark(0, *astuple(Position()))
        await self._commit(Outcome(), dict.fromkeys(range(layout.partitions), unread))

    async def _survey(self, layout: Layout, surveyor: Surveyor) -> None:
        oversight = self._oversight
        oversight.routed.pardon()
        oversight.applied.pardon()
        while True:
            now = time.monotonic()
            readings = await surveyor.readings()
            ends = await surveyor.input_ends(range(layout.partitions))
            done = {number: self._applied(number) for number in ends}
            oversight.routed.observe(now, *readings)
            oversight.applied.observe(now, ends, done)
            if oversight.broker_fault:
                log.info("Kafka answers again")
            oversight.surveyed_at, oversight.broker_fault = now, ""
            await asyncio.sleep(POLL_EVERY_S)

    def _by_the_clock(self, monotonic: float) -> float:
        """Oversight runs on monotonic time, so that a step of the clock looks like no stall."""
        return self._clock() - (time.monotonic() - monotonic)

    def _applied(self, partition: int) -> int:
        """The offset of the first input whose results are not all stored."""
        mark = self._bookmarks[partition]
        return mark.input_offset + (mark.input_part == WHOLE)

    async def _keep_time(self, layout: Layout, sender: Sender) -> None:
        """Send a tick where a timer is due. While the console is away posts cannot arrive, so
        the clock must stop with it, or every station that posts would look silent."""
        unapplied, topic = dict.fromkeys(range(layout.partitions), -1), self._broker.settings.topic
        while True:
            await asyncio.sleep(POLL_S)
            oldest = time.monotonic() - LONGEST_TIMER_WAIT_S
            until = self._by_the_clock(max(self._oversight.routed.done_until, oldest))
            if step_s := self._clock_watch.step_s():
                step = Envelope(batch_of([ClockStep(self._clock(), step_s)]))
                await self._tell_all(layout, sender, step)
                self._clock_watch.accept(step_s)
                continue
            due = {layout.home_of(name) for name, s in self._stations.items() if s.wake_at < until}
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
        total, marks, now = Outcome(), dict(self._bookmarks), self._clock()
        own: list[Input] = []
        for message in messages:
            number = message.partition
            mark = marks[number] = marks[number]._replace(next_offset=message.offset + 1)
            try:
                report = unpack(message.value, Report)
                part = Outcome(decoded(report.states), report.events, report.notices)
            except ValueError as error:
                log.error("passed over a message on %s: %s", message.topic, error)
                continue
            self._oversight.heard(number, report, time.monotonic())
            at = report.position
            if at is None or Position(*mark[1:]).covers(at):
                continue
            if 0 <= mark.input_offset < at.offset - 1:  # each input has a report
                fault = f"the results of {at.offset - 1 - mark.input_offset} messages are missing"
                own.append(Health(now, "lost", f"{fault} from {message.topic}/{number}"))
            marks[number] = Bookmark(mark.next_offset, *astuple(at))
            # A station's old partition may still be heard from after its new one.
            part.states = {s: v for s, v in part.states.items() if layout.home_of(s) == number}
            fold(total, part, self._stations, now)
            own += report.for_console
        if own:
            await self._own.submit(own)
        await self._commit(total, marks)

    async def _commit(self, outcome: Outcome, marks: dict[int, Bookmark]) -> None:
        """How far we have read is stored in the same transaction as what we read."""

        async def commit() -> None:
            now, topic = self._clock(), self._topic_identity
            await self._disk.run(lambda store: store.commit_read(topic, marks, outcome, now))
            self._bookmarks, self._stations = marks, self._stations | outcome.states
            self._disk_fault = ""
            self._on_outcome(outcome)

        committing = asyncio.create_task(commit())
        try:
            await asyncio.shield(committing)
        finally:
            # Cancelled half way, memory would fall behind the disk and read it all again.
            with suppress(sqlite3.OperationalError):
                await committing
