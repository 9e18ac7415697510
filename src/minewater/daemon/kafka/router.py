"""Moves the readings topic, where any producer writes with any key, to each station's partition."""

import asyncio
import time
from collections.abc import Sequence
from itertools import chain, groupby
from typing import Any

import numpy as np
from aiokafka import TopicPartition

from minewater.core.batch import Batch, batch_of, join
from minewater.core.gate import Gate
from minewater.core.inputs import Health, HistoryEnd, Input
from minewater.core.readings import Rejected
from minewater.core.words import say
from minewater.daemon import ingest
from minewater.daemon.kafka.connection import POLL_S, TIMEOUT_S, Broker, Sender
from minewater.daemon.kafka.faust_app import FaustApp
from minewater.daemon.kafka.layout import Layout
from minewater.daemon.kafka.messages import (
    HISTORY_HEADER,
    MAX_READINGS_MESSAGE_BYTES,
)
from minewater.daemon.kafka.partition import Partition
from minewater.daemon.selection import select
from minewater.site.file import Site

MOST_MESSAGES, FETCH_BYTES = 8000, 8 * 2**20
LONGEST_GATHER_S = 1.0
LONGEST_RENEWAL_S = 20.0  # a broker keeps an offset for a minute at the least


class Router:
    def __init__(
        self, site: Site, layout: Layout, broker: Broker, sender: Sender, app: FaustApp
    ) -> None:
        self._app = app
        self._site = site
        self._zone = site.zone
        self._layout = layout
        self._broker = broker
        self._sender = sender
        self._topic = broker.settings.topic
        self._renew_every_s = min(broker.settings.stall_after.seconds / 3, LONGEST_RENEWAL_S)

    async def run(self, partition: int, beside: Partition) -> None:
        """An offset is committed only after delivery. A repeat is known by its position.

        It is also saved with the partition `beside`, to stand in if the group's offset expires.
        """
        source = TopicPartition(self._topic("readings"), partition)
        async with self._broker.consumer(
            self._topic("router"), auto_offset_reset="none", max_partition_fetch_bytes=FETCH_BYTES
        ) as consumer:
            consumer.assign([source])
            unread_from = beside.routed.get(partition, 0 if beside.always_routed else None)
            await self._resume(consumer, source, unread_from)
            committed, committed_at = None, 0.0
            while True:
                # While the engine is busy, readings gather here, and make larger batches for it.
                gather_until = time.monotonic() + LONGEST_GATHER_S
                while not self._app.idle and time.monotonic() < gather_until:  # noqa: ASYNC110
                    await asyncio.sleep(0.005)
                fetched = await consumer.getmany(
                    timeout_ms=POLL_S * 1000, max_records=MOST_MESSAGES
                )
                await self._route(partition, fetched.get(source, []))
                # The position also passes the markers that a producer's transactions leave.
                position = await asyncio.wait_for(consumer.position(source), TIMEOUT_S)
                # The broker forgets an offset that is not committed again, by default in a week.
                if position != committed or time.monotonic() - committed_at >= self._renew_every_s:
                    await asyncio.wait_for(consumer.commit({source: position}), TIMEOUT_S)
                    beside.routed[partition] = committed = position
                    committed_at = time.monotonic()

    async def _resume(self, consumer: Any, source: Any, unread_from: int | None) -> None:
        """Seek by hand, because a consumer left to itself passes over lost messages in silence."""
        async with asyncio.timeout(TIMEOUT_S):
            first = (await consumer.beginning_offsets([source]))[source]
            end = (await consumer.end_offsets([source]))[source]
            committed = await consumer.committed(source)
        # Never to the saved offset, which may be of a topic that has since been made anew.
        consumer.seek(
            source, committed if first <= (committed or 0) <= end and committed else first
        )
        unread_from = unread_from if committed is None else committed
        if unread_from is not None and unread_from < first:
            alarm = batch_of([lost(source, first - unread_from, time.time())])
            home = source.partition % self._layout.partitions
            await self._sender.send_all(
                self._topic("inputs"), {home: self._layout.envelopes(alarm)}
            )

    async def _route(self, partition: int, messages: list[Any]) -> None:
        """All that was fetched is one batch, as making and splitting one has a fixed cost."""
        if not messages:
            return
        taken = [self._read(message) for message in messages]
        inputs = join(
            join(map(batch_of, group)) if kind is Batch else batch_of(chain.from_iterable(group))
            for kind, group in groupby(taken, type)
        )
        numbers = np.repeat(
            np.arange(len(messages)), list(map(len, taken))
        )  # of each one's message
        sources = np.array([(message.offset, message.timestamp) for message in messages])[numbers]
        origin, layout = f"readings/{partition}", self._layout
        packed = {
            home: layout.envelopes(select(inputs, chosen), None, origin, sources[chosen])
            for home, chosen in layout.split(inputs, partition % layout.partitions).items()
        }
        await self._sender.send_all(self._topic("inputs"), packed)
        reasons: dict[int, list[str]] = {}
        for count, (at, given) in enumerate(inputs.others):
            if isinstance(given, Rejected):
                reasons.setdefault(numbers[at + count], []).append(given.reason)
        letters = [(messages[number], "; ".join(own[:20])) for number, own in reasons.items()]
        await dead_letter(self._sender, self._topic("dead-letters"), letters)

    def _read(self, message: Any) -> Sequence[Input]:
        received, value = message.timestamp / 1000, message.value or b""
        history = dict(message.headers).get(HISTORY_HEADER)
        if history == b"end":
            return [HistoryEnd(received)]
        if len(value) > MAX_READINGS_MESSAGE_BYTES:
            reason = say("message-too-large", mib=MAX_READINGS_MESSAGE_BYTES >> 20)
            return [Rejected("size", reason, received=received)]
        gate = Gate(self._zone, self._site.stations, received, history == b"true")
        return ingest.take(value, gate, received).inputs


async def dead_letter(sender: Sender, topic: str, letters: list[tuple[Any, str]]) -> None:
    """Keep each message as it came, with where it was and what was wrong."""
    messages = (
        {
            "value": (message.value or b"")[:MAX_READINGS_MESSAGE_BYTES],
            "key": message.key and message.key[:1024],
            "headers": [
                ("reason", reason.encode()),
                ("origin", f"{message.topic}/{message.partition}@{message.offset}".encode()),
            ],
        }
        for message, reason in letters
    )
    await sender.send_many(topic, messages)


def lost(source: Any, count: int, now: float) -> Health:
    return Health(
        now,
        "lost",
        say("expired-unread", count=count, topic=source.topic, partition=source.partition),
    )
