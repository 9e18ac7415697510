"""The Faust app: it shares the partitions among workers, and brings each its saved state.

It has no agent. Faust's streams acknowledge messages that failed and skip some in a rebalance,
so each partition is read with a plain consumer, from the offset inside its own snapshot.
"""

import logging
import threading
from collections.abc import Callable
from typing import Any

import faust

from minewater.daemon.kafka.connection import MAX_MESSAGE_BYTES, Broker

SHORTEST_SESSION_S = 6.0  # the least that a broker allows by default


class _App(faust.App):  # type: ignore[misc]
    logger = logging.getLogger("faust")

    async def on_first_start(self) -> None:
        """Faust would make data folders here. The table is in memory."""


class StateTable:
    """Build it inside the running loop."""

    def __init__(self, broker: Broker, partitions: int, on_assigned: Callable[[set[int]], None]):
        settings = broker.settings
        session_s = max(SHORTEST_SESSION_S, settings.stall_after.seconds / 6)
        threading.excepthook = lambda _: None  # its thread's last words; `crash` tells the cause
        for name in ("faust", "mode", "aiokafka", "asyncio"):
            logging.getLogger(name).setLevel(logging.CRITICAL)  # they log every retry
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
            broker_session_timeout=session_s,
            broker_heartbeat_interval=session_s / 6,
            broker_rebalance_timeout=2 * session_s,
            broker_request_timeout=3 * session_s,
            producer_acks=-1,
            producer_max_request_size=MAX_MESSAGE_BYTES,
        )
        changelog = self._app.topic(
            settings.topic("state"),
            key_type=bytes,
            value_type=bytes,
            key_serializer="raw",
            value_serializer="raw",
            partitions=partitions,
            acks=False,
            allow_empty=True,
        )
        self._table = self._app.Table(
            "stations",
            key_type=bytes,
            value_type=bytes,
            partitions=partitions,
            changelog_topic=changelog,
            recovery_buffer_size=2,  # each entry is a whole partition, and replaces the last
        )

        async def recovered() -> None:
            on_assigned({part.partition for part in self._app.assignor.assigned_actives()})

        self._table.on_recover(recovered)

    async def start(self) -> None:
        await self._app.start()

    async def stop(self) -> None:
        await self._app.stop()

    @property
    def crash(self) -> BaseException | None:
        return (self._app.crash_reason or RuntimeError("no reason")) if self._app.crashed else None

    @property
    def settling(self) -> object:
        """False when settled. Otherwise a value that changes for as long as recovery advances."""
        return self._app.rebalancing and [dict(self._app.tables.recovery.active_offsets)]

    def has_changelog(self, partition: int) -> bool:
        highwaters = self._app.tables.recovery.active_highwaters
        return any(part.partition == partition and at >= 0 for part, at in highwaters.items())

    def get(self, partition: int) -> bytes | None:
        value: bytes | None = self._table.data.get(b"%d" % partition)
        return value

    async def put(self, partition: int, value: bytes) -> None:
        """Setting a table's key would only queue the write, and merely log its failure."""
        await self._table.send_changelog(partition, b"%d" % partition, value)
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
