"""What the Faust agent does for one partition: apply an envelope, report it, then checkpoint.

Faust may repeat or skip messages in a rebalance, and would acknowledge one that failed. So nothing
is acknowledged: the offset lies inside the partition's state, and only the next one is taken.
"""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from aiokafka import TopicPartition
from msgspec.structs import replace

from minewater.core.batch import batch_of, join
from minewater.core.errors import UserError
from minewater.core.inputs import Start
from minewater.core.readings import Rejected
from minewater.core.words import say
from minewater.daemon.kafka.connection import Broker, Sender, retrying
from minewater.daemon.kafka.faust_app import FaustApp
from minewater.daemon.kafka.messages import (
    Envelope,
    Position,
    Report,
    decoded,
    pack,
    pack_in_parts,
    unpack,
)
from minewater.daemon.kafka.partition import STATES_EVERY_S, VALUES_EVERY_S, Partition
from minewater.daemon.kafka.router import dead_letter, lost

IDLE_S = 0.1
# Each rebalance goes back to a checkpoint, and they may come one after another.
FIRST_CHECKPOINT_S, CHECKPOINT_S = 2.0, 10.0
THREAD_INPUTS = 200  # fewer are applied sooner than a thread is woken
HEARTBEATS_TO_STALL = 6

Onward = dict[int, list[bytes]]


class PartitionAgent:
    def __init__(
        self, partition: Partition, worker: str, app: FaustApp, broker: Broker, sender: Sender
    ) -> None:
        self.partition, self._worker = partition, worker
        self._app, self._broker, self._sender = app, broker, sender
        self._topic = broker.settings.topic
        self._source = TopicPartition(self._topic("inputs"), partition.number)
        self._heartbeat_s = broker.settings.stall_after.seconds / HEARTBEATS_TO_STALL
        self._turn = asyncio.Lock()
        self._sending: asyncio.Task[None] | None = None
        self._gap: tuple[int, int] = -1, -1  # an offset, and the first that the topic has
        self._reported_at = self._followed_up_at = self._states_at = time.monotonic()
        self._saved = partition.position, dict(partition.routed)
        self.stopping = False

    @property
    def next_offset(self) -> int:
        return self.partition.position.offset + 1

    async def take(self, message: Any) -> None:
        async with self._turn:
            if self.stopping or message.offset < self.next_offset:
                return
            if message.offset > self.next_offset and not await self._is_next(message.offset):
                return
            envelope, received = await self._open(message), message.timestamp
            if missed := message.offset - self.next_offset:
                alarm = batch_of([lost(self._source, missed, received)])
                envelope.inputs = join([envelope.inputs, alarm])
            at = Position(message.offset, round(received * 1000))
            await self._report(lambda: self.partition.apply(envelope, at), len(envelope.inputs))

    async def run(self) -> None:
        """Heartbeats, what the console is owed, and checkpoints; once `stopping`, the last."""
        start = pack(Envelope(batch_of([Start(time.time())])))
        topic, number = self._source
        offset = await retrying("start", lambda: self._sender.send(topic, number, start))
        if offset < self._saved[0].offset + 1:
            raise UserError(
                f"{self._source.topic} ends before the state that was saved from it, so it "
                "was deleted or cut: move to a new `prefix` under [kafka]"
            )
        last, checkpoint_s = False, FIRST_CHECKPOINT_S
        while not last:
            await asyncio.sleep(IDLE_S)
            async with self._turn:
                last, now = self.stopping, time.monotonic()
                quiet_s = now - self._reported_at
                idle = self._app.idle and quiet_s >= IDLE_S and self.partition.owes_values
                prompt = idle and now - self._followed_up_at >= VALUES_EVERY_S
                if last or prompt or quiet_s >= self._heartbeat_s:
                    whole = last or now - self._states_at >= STATES_EVERY_S
                    self._followed_up_at, self._states_at = now, now if whole else self._states_at
                    await self._report(partial(self._follow_up, whole))
                if last or self.partition.stations.checkpoint_due(time.time(), checkpoint_s):
                    await self._checkpoint()
                    checkpoint_s = CHECKPOINT_S
                elif self._sending and self._sending.done():
                    self._sending.result()

    def abandon(self) -> None:
        """The partition has gone to another worker, which makes the same reports."""
        self.stopping = True
        if self._sending:
            self._sending.cancel()

    async def _is_next(self, offset: int) -> bool:
        """Either Faust has skipped the messages before it, or the topic does not have them."""
        wanted = self.next_offset
        if self._gap[0] != wanted:
            first = await retrying("read", lambda: self._broker.first_offset(self._source, wanted))
            self._gap = wanted, first
            if first != offset:
                await self._app.seek(self._source.partition, wanted)
        return offset == self._gap[1]

    async def _open(self, message: Any) -> Envelope:
        try:
            envelope = unpack(message.value, Envelope)
            decoded(envelope.adopt)
            return envelope
        except ValueError as error:
            reason = say("message-unusable", topic=message.topic, why=error)
        letters, topic = [(message, reason)], self._topic("dead-letters")
        await retrying("write a dead letter", lambda: dead_letter(self._sender, topic, letters))
        return Envelope(batch_of([Rejected("format", reason, received=message.timestamp)]))

    def _follow_up(self, whole: bool) -> tuple[Report, Onward]:
        return self.partition.follow_up(whole), {}

    async def _report(self, make: Callable[[], tuple[Report, Onward]], size: int = 0) -> None:
        """It is sent while the agent goes on, but only once the one before has been delivered."""

        def work() -> tuple[list[bytes], Onward]:
            report, onward = make()
            return pack_in_parts(replace(report, worker=self._worker)), onward

        parts, onward = work() if size < THREAD_INPUTS else await asyncio.to_thread(work)
        self._reported_at = time.monotonic()

        async def send() -> None:
            await self._sender.send_all(self._source.topic, onward)
            await self._sender.send_all(self._topic("events"), {self._source.partition: parts})

        if await self._delivered():
            self._sending = asyncio.create_task(retrying("report", send))

    async def _delivered(self) -> bool:
        if self._sending:
            await asyncio.wait([self._sending])
            if self._sending.cancelled():
                return False
            self._sending.result()
        return True

    async def _checkpoint(self) -> None:
        partition = self.partition
        reached = partition.position, dict(partition.routed)
        if reached != self._saved and await self._delivered():
            packed = await asyncio.to_thread(pack, partition.snapshot())
            await retrying("save", lambda: self._app.put(partition.number, packed))
            self._saved = reached
        partition.stations.saved(time.time())
