"""How far the readers of a topic have got."""

import asyncio
from collections import deque
from collections.abc import Iterable
from typing import Any

from aiokafka import TopicPartition

from minewater.daemon.kafka.connection import TIMEOUT_S
from minewater.site.kafka import Kafka

POLL_EVERY_S = 0.5
KEEP_SAMPLES = 7200

Offsets = dict[int, int]


class Progress:
    """Handed the time, each partition's end, and how far it has been read."""

    def __init__(self, now: float) -> None:
        self.lag: Offsets = {}
        self.done_until = now  # all that had been written by then has been read
        self._samples: deque[tuple[float, Offsets]] = deque()
        self._moved: dict[int, tuple[int, float]] = {}

    def observe(self, now: float, ends: Offsets, done: Offsets) -> None:
        self.lag = {number: max(end - done[number], 0) for number, end in ends.items()}
        self._moved = {
            number: self._moved[number]
            if lag and self._moved.get(number, (None,))[0] == done[number]
            else (done[number], now)
            for number, lag in self.lag.items()
        }
        if len(self._samples) >= KEEP_SAMPLES:
            self._samples.pop()
        self._samples.append((now, ends))
        while self._samples and all(
            done.get(n, end) >= end for n, end in self._samples[0][1].items()
        ):
            self.done_until = self._samples.popleft()[0]

    def stuck(self, since: float) -> list[int]:
        """The partitions that have had messages waiting, and not moved, since that time."""
        return [number for number, (_, moved_at) in self._moved.items() if moved_at < since]

    def reset_stalls(self) -> None:
        """While the broker was away, nothing could move."""
        self._moved = {}


def stuck_partitions(routed: Progress, applied: Progress, count: int, since: float) -> set[int]:
    """The readings topic may have more partitions, which the workers' `count` share."""
    return {*applied.stuck(since), *(number % count for number in routed.stuck(since))}


class OffsetReader:
    """Asks the broker for offsets, through a consumer of the routers' group."""

    def __init__(self, settings: Kafka, consumer: Any) -> None:
        self._topic = settings.topic
        self._consumer = consumer

    async def readings(self) -> tuple[Offsets, Offsets]:
        """Each partition's end, and how far it has been routed."""
        async with asyncio.timeout(TIMEOUT_S):
            name = self._topic("readings")
            # Fresh metadata, because partitions may be added to this topic at any time.
            cluster = await self._consumer._client.fetch_all_metadata()
            parts = [TopicPartition(name, n) for n in cluster.partitions_for_topic(name) or ()]
            if not parts:
                raise ConnectionError(f"the broker has no topic {name}")
            ends = await self._consumer.end_offsets(parts)
            starts = await self._consumer.beginning_offsets(parts)
            committed = await asyncio.gather(*map(self._consumer.committed, parts))
        done = {
            p.partition: max(at or 0, starts[p]) for p, at in zip(parts, committed, strict=True)
        }
        return {part.partition: end for part, end in ends.items()}, done

    async def input_ends(self, numbers: Iterable[int]) -> Offsets:
        parts = [TopicPartition(self._topic("inputs"), number) for number in numbers]
        ends = await asyncio.wait_for(self._consumer.end_offsets(parts), TIMEOUT_S) if parts else {}
        return {part.partition: end for part, end in ends.items()}
