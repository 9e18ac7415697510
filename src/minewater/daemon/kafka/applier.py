"""Drives a partition: read an envelope, apply it, report it, and only then snapshot."""

import asyncio
import time
from typing import Any, Protocol

from aiokafka import TopicPartition

from minewater.core.batch import batch_of, join
from minewater.core.errors import UserError
from minewater.core.inputs import Start
from minewater.core.readings import Rejected
from minewater.core.times import NEVER
from minewater.daemon.kafka.connection import POLL_S, TIMEOUT_S, Broker, Sender
from minewater.daemon.kafka.messages import (
    Envelope,
    Position,
    Report,
    Snapshot,
    pack,
    pack_in_parts,
    unpack,
)
from minewater.daemon.kafka.partition import Partition
from minewater.daemon.kafka.router import dead_letter, lost

SNAPSHOT_EVERY_S = 10.0
BEATS_TO_STALL = 6


class Crew(Protocol):
    """What an applier needs of its worker."""

    name: str
    fingerprint: str
    broker: Broker
    stopping: bool

    def routed_beside(self, partition: int) -> dict[int, int]: ...

    async def save(self, partition: int, snapshot: Snapshot) -> None: ...


class Applier:
    def __init__(self, number: int, partition: Partition, crew: Crew, sender: Sender) -> None:
        self._number = number
        self._partition = partition
        self._crew = crew
        self._sender = sender
        self._topic = crew.broker.settings.topic
        self._source = TopicPartition(self._topic("inputs"), number)
        self._beat_every_s = crew.broker.settings.stall_after.seconds / BEATS_TO_STALL
        self._reported_at = self._saved_at = -NEVER
        self._saved = partition.progress.position, partition.progress.routed

    @property
    def next_offset(self) -> int:
        return self._partition.progress.position.offset + 1

    async def run(self) -> None:
        async with self._crew.broker.consumer() as consumer:
            consumer.assign([self._source])
            consumer.seek(self._source, self.next_offset)
            start = pack(Envelope(batch_of([Start(time.time())])))
            if await self._sender.send(self._source.topic, self._number, start) < self.next_offset:
                raise UserError(
                    f"{self._source.topic} ends before the state that was saved from it, so it "
                    "was deleted or cut: move to a new `prefix` under [kafka]"
                )
            while not self._crew.stopping:
                fetched = await consumer.getmany(timeout_ms=POLL_S * 1000, max_records=16)
                for message in fetched.get(self._source, []):
                    await self._apply(message)
                await self._beat_and_save()
            await self._save()

    async def _apply(self, message: Any) -> None:
        received, missed = message.timestamp / 1000, message.offset - self.next_offset
        try:
            envelope = unpack(message.value, Envelope)
        except ValueError as error:
            reason = f"a message on {message.topic} is unusable: {error}"
            await dead_letter(self._sender, self._topic("dead-letters"), [(message, reason)])
            envelope = Envelope(batch_of([Rejected("format", reason, received=received)]))
        if missed > 0:
            envelope.inputs = join(
                [envelope.inputs, batch_of([lost(self._source, missed, received)])]
            )
        report, onward = self._partition.apply(
            envelope, Position(message.offset, message.timestamp)
        )
        await self._sender.send_all(self._source.topic, onward)
        await self._report(report)

    async def _beat_and_save(self) -> None:
        now = time.monotonic()
        if now - self._reported_at >= self._beat_every_s:
            await self._report(Report())
        if now - self._saved_at >= SNAPSHOT_EVERY_S:
            await self._save()

    async def _report(self, report: Report) -> None:
        report.worker, report.fingerprint = self._crew.name, self._crew.fingerprint
        await self._sender.send_all(self._topic("events"), {self._number: pack_in_parts(report)})
        self._reported_at = time.monotonic()

    async def _save(self) -> None:
        snapshot = self._partition.progress
        if routed := self._crew.routed_beside(self._number):
            snapshot.routed = (snapshot.routed or {}) | routed
        if (reached := (snapshot.position, snapshot.routed)) != self._saved:
            await asyncio.wait_for(
                self._crew.save(self._number, self._partition.snapshot()), TIMEOUT_S
            )
            self._saved, self._saved_at = reached, time.monotonic()
