"""How to reach the broker. kafka-python and aiokafka take the same options."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError

from minewater.core.errors import UserError
from minewater.daemon.kafka.noise import filter_retries
from minewater.daemon.tls import tls_context
from minewater.site.kafka import Kafka

log = logging.getLogger(__name__)

# For minewater's own messages. The largest is the state of one partition's stations.
MAX_MESSAGE_BYTES = 32 * 2**20
TIMEOUT_S = 10.0
POLL_S = 0.25
RETRY_S = 1.0

BROKER_ERRORS = (KafkaError, TimeoutError, ConnectionError)

Result = TypeVar("Result")


def client_options(settings: Kafka) -> dict[str, Any]:
    """Reads the secrets and certificates, and connects to nothing."""
    filter_retries()
    options: dict[str, Any] = {"bootstrap_servers": settings.servers}
    options["security_protocol"] = "SSL" if settings.tls else "PLAINTEXT"
    if settings.tls:
        options["ssl_context"] = tls_context(settings)
    if settings.username:
        options |= {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.username,
            "sasl_plain_password": settings.secret("password"),
        }
    return options


def describe_error(error: BaseException) -> str:
    return str(error) or type(error).__name__


async def together(*jobs: Coroutine[Any, Any, Result]) -> Result:
    """Run jobs until one ends. aiokafka can leak a cancellation, which must count as a failure."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    if any(task.cancelled() for task in done):
        raise ConnectionError("the connection was dropped")
    results = [task.result() for task in done]
    return results[0]


async def retrying(what: str, work: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
    told = ""
    while True:
        try:
            return await together(work())
        except BROKER_ERRORS as error:
            if told != (told := describe_error(error)):
                log.warning("cannot %s (%s); will keep trying", what, told)
            await asyncio.sleep(RETRY_S)


@asynccontextmanager
async def _started(client: Any, connections: Any) -> AsyncIterator[Any]:
    try:
        async with asyncio.timeout(TIMEOUT_S):
            await client.start()
        yield client
    finally:
        with suppress(*BROKER_ERRORS):
            await asyncio.wait_for(together(client.stop()), 2)
        await connections.close()  # `stop` does not get this far if the broker is away


class Broker:
    """Opens clients. Every call through it ends within TIMEOUT_S, or raises."""

    def __init__(self, settings: Kafka) -> None:
        self.settings = settings
        self.options = client_options(settings)

    def consumer(self, group: str | None = None, **more: object) -> Any:
        """Partitions are assigned by hand, so a group is only a place to keep offsets."""
        consumer = AIOKafkaConsumer(
            **self.options,
            group_id=group,
            enable_auto_commit=False,
            request_timeout_ms=int(TIMEOUT_S * 1000),
            **{"auto_offset_reset": "earliest", "isolation_level": "read_committed"} | more,
        )
        return _started(consumer, consumer._client)

    async def first_offset(self, source: Any, least: int) -> int:
        """Of the messages that a partition has from there on. There must be one."""
        async with self.consumer(isolation_level="read_uncommitted") as consumer:
            consumer.assign([source])
            consumer.seek(source, least)
            return int((await asyncio.wait_for(consumer.getone(), TIMEOUT_S)).offset)

    @asynccontextmanager
    async def sender(self) -> AsyncIterator["Sender"]:
        producer = AIOKafkaProducer(
            **self.options,
            acks="all",
            max_request_size=MAX_MESSAGE_BYTES,
            request_timeout_ms=int(TIMEOUT_S * 1000),
        )
        async with _started(producer, producer.client):
            yield Sender(producer)


class Sender:
    def __init__(self, producer: Any) -> None:
        self._producer = producer

    async def send(self, topic: str, partition: int, value: bytes) -> int:
        """Return the message's offset, once the broker has it."""
        try:
            async with asyncio.timeout(TIMEOUT_S):
                receipt = await self._producer.send_and_wait(topic, value, partition=partition)
        except MessageSizeTooLargeError:
            raise UserError(
                f"partition {partition} has outgrown a message of {topic}: "
                "move to a new `prefix` with more `partitions`"
            ) from None
        return int(receipt.offset)

    async def send_many(self, topic: str, messages: Iterable[dict[str, Any]]) -> None:
        """Many messages in no particular order, with no round trip for each."""
        receipts = []
        for message in messages:
            async with asyncio.timeout(TIMEOUT_S):
                receipts.append(await self._producer.send(topic, **message))
        async with asyncio.timeout(TIMEOUT_S):
            await asyncio.gather(*receipts)

    async def send_all(self, topic: str, values: dict[int, list[bytes]]) -> None:
        """Partitions go side by side. Within one, each waits for the last, so none can overtake."""

        async def in_order(partition: int) -> None:
            for value in values[partition]:
                await self.send(topic, partition, value)

        for result in await asyncio.gather(*map(in_order, values), return_exceptions=True):
            if result is not None:
                raise result
