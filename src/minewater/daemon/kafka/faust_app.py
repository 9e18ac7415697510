"""The Faust app: it shares out the partitions, recovers their table, and runs the agent."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import faust
from faust.types import TP

from minewater.core.errors import UserError
from minewater.daemon.kafka.connection import (
    BROKER_ERRORS,
    MAX_MESSAGE_BYTES,
    TIMEOUT_S,
    Broker,
    describe_error,
)
from minewater.daemon.kafka.messages import Snapshot, unpack

SHORTEST_SESSION_S = 6.0  # the least that a broker allows by default
QUEUED_ENVELOPES = 32
# A partition that one fetch leaves out must wait for it. Faust fixes that wait at 1.5 s.
FETCH_WAIT_MS = 100


class _App(faust.App):  # type: ignore[misc]
    logger = logging.getLogger("faust")

    async def on_first_start(self) -> None:
        """Faust would make data folders here. The table is in memory."""


class FaustApp:
    """Build it inside the running loop."""

    def __init__(
        self,
        broker: Broker,
        partitions: int,
        on_assigned: Callable[[set[int]], Awaitable[None]],
        on_message: Callable[[Any], Awaitable[None]],
    ) -> None:
        settings = broker.settings
        session_s = max(SHORTEST_SESSION_S, settings.stall_after.seconds / 6)
        self._inputs_topic = settings.topic("inputs")
        self._failure: Exception | None = None
        self._joined = self._busy = False
        self._app = _App(
            settings.topic("workers"),
            broker=[f"kafka://{server}" for server in settings.servers],
            broker_credentials=_credentials(broker.options),
            store="memory://",
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            topic_partitions=partitions,
            table_standby_replicas=0,
            stream_recovery_delay=0.1,
            stream_buffer_maxsize=QUEUED_ENVELOPES,
            stream_wait_empty=False,
            broker_session_timeout=session_s,
            broker_heartbeat_interval=session_s / 6,
            broker_rebalance_timeout=2 * session_s,
            broker_request_timeout=3 * session_s,
            producer_acks=-1,
            producer_max_request_size=MAX_MESSAGE_BYTES,
        )
        raw = {"key_type": bytes, "value_type": bytes, "partitions": partitions}
        unparsed = raw | {"key_serializer": "raw", "value_serializer": "raw", "allow_empty": True}
        changelog = self._app.topic(settings.topic("state"), acks=False, **unparsed)
        # Each entry is a whole partition, and replaces the last.
        self._table = self._app.Table(
            "stations", changelog_topic=changelog, recovery_buffer_size=2, **raw
        )
        self._stream: Any = None

        async def recovered() -> None:
            recovery = self._app.tables.recovery
            if recovery.signal_recovery_start.is_set():
                return  # Faust also calls this when a rebalance has cut recovery short
            self._joined = True
            with self._failure_kept():
                self._app.consumer._thread._consumer._fetcher._fetch_max_wait_ms = FETCH_WAIT_MS
                await on_assigned({tp.partition for tp in recovery.active_tps})

        async def engine(stream: Any) -> None:
            self._stream = stream
            async for event in stream.events():
                self._busy = True
                with self._failure_kept():
                    if not self._failure:
                        await on_message(event.message)
                self._busy = False

        self._table.on_recover(recovered)
        self._app.agent(self._app.topic(self._inputs_topic, acks=False, **unparsed))(engine)

    async def start(self) -> None:
        await self._app.start()

    async def stop(self) -> None:
        await self._app.stop()

    def check(self) -> None:
        if self._failure:
            raise self._failure
        if self._app.crashed:
            why = describe_error(self._app.crash_reason or RuntimeError("no reason"))
            raise UserError(f"Faust crashed, so the worker stops: {why}")

    @contextmanager
    def _failure_kept(self) -> Iterator[None]:
        """Faust would only log it, and go on with the next message."""
        try:
            yield
        except Exception as error:
            self._failure = self._failure or error

    @property
    def idle(self) -> bool:
        return not self._busy and (self._stream is None or self._stream.channel.queue.empty())

    @property
    def settling(self) -> object:
        """False when settled. Otherwise a value that changes for as long as recovery advances."""
        recovered = self._app.tables.recovery.active_offsets
        return not self._joined or (self._app.rebalancing and [dict(recovered)])

    async def seek(self, partition: int, offset: int) -> None:
        """It fails in a rebalance, which ends with another seek."""
        with suppress(*BROKER_ERRORS):
            seeking = self._app.consumer.seek_wait({TP(self._inputs_topic, partition): offset})
            await asyncio.wait_for(seeking, TIMEOUT_S)

    def get(self, partition: int) -> Snapshot:
        """Raises ValueError if it cannot be read, as starting afresh would forget its alarms."""
        saved, ends = (
            self._table.data.get(b"%d" % partition),
            self._app.tables.recovery.active_highwaters,
        )
        if saved or any(tp.partition == partition and end >= 0 for tp, end in ends.items()):
            return unpack(saved, Snapshot)
        return Snapshot(routed={})

    async def put(self, partition: int, value: bytes) -> None:
        """Setting a table's key would only queue the write, and merely log its failure."""
        sending = self._table.send_changelog(partition, b"%d" % partition, value)
        await asyncio.wait_for(sending, TIMEOUT_S)
        self._table.data[b"%d" % partition] = value


def _credentials(options: dict[str, Any]) -> Any:
    context = options.get("ssl_context")
    if "sasl_mechanism" not in options:
        return faust.SSLCredentials(context) if context else None
    return faust.SASLCredentials(
        username=options["sasl_plain_username"],
        password=options["sasl_plain_password"],
        mechanism=options["sasl_mechanism"],
        ssl_context=context,
    )
